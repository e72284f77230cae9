import struct
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_holotomo import HolotomoError, Optics, open_recording


@pytest.fixture
def folder(stack, tmp_path):
    for index, frame in enumerate(stack):
        Image.fromarray(frame).save(tmp_path / f"Frame {index}.PNG")
    for stray in ("Thumbs.db", "._Frame 1.PNG", "notes.txt"):
        (tmp_path / stray).write_bytes(b"stray")
    return tmp_path


def test_folders_and_lists_are_in_natural_order(folder, stack):
    for given in (folder, sorted(folder.glob("Frame*"))):
        with open_recording(given) as recording:
            assert recording.path == folder
            np.testing.assert_array_equal(recording.frames, stack)


def test_a_folder_of_stacks_is_one_recording(stack, tmp_path):
    tifffile.imwrite(tmp_path / "part_9.tif", stack[:7])
    tifffile.imwrite(tmp_path / "part_10.tif", stack[7:])
    with open_recording(tmp_path) as recording:
        np.testing.assert_array_equal(recording.frames, stack)


def test_a_bad_frame_in_a_folder_is_named_when_it_is_read(folder, stack):
    Image.fromarray(stack[0, :20]).save(folder / "Frame 3.PNG")
    (folder / "Frame 5.PNG").write_bytes(b"")
    with open_recording(folder) as recording:
        with pytest.raises(HolotomoError, match=r"Frame 3.PNG is 62 × 20 px"):
            recording.frames[3]
        with pytest.raises(HolotomoError, match=r"Frame 5.PNG: The file is cut off"):
            recording.frames[5]
        np.testing.assert_array_equal(recording.frames[4], stack[4])


def test_frames_index_like_an_array_from_many_threads(stack, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack)
    keys = np.s_[3, -2, 2:9:3, ::-1, 5:5, [4, 0], (1, 2), np.s_[:, 3:9, ::2], np.s_[..., 4], ...]
    with open_recording(tmp_path / "a.tif") as recording, ThreadPoolExecutor(8) as pool:
        for key, found in zip(
            keys * 9, pool.map(recording.frames.__getitem__, keys * 9), strict=True
        ):
            np.testing.assert_array_equal(found, stack[key], strict=True)
        with pytest.raises(IndexError):
            recording.frames[12]
    with pytest.raises(HolotomoError, match="closed"):
        recording.frames[0]


def test_long_npz_members_are_streamed(stack, tmp_path, monkeypatch):
    monkeypatch.setattr("napari_holotomo.io.recordings.numpy_files._KEPT_BYTES", 0)
    np.savez_compressed(tmp_path / "a.npz", data=stack, bg_data=stack[::-1])
    with open_recording(tmp_path / "a.npz") as recording:
        for index in (5, 1, 11):
            np.testing.assert_array_equal(recording.frames[index], stack[index])
            np.testing.assert_array_equal(recording.reference[index], stack[11 - index])


def test_npz_states_optics_angles_and_reference(stack, tmp_path):
    degrees = 30.0 * np.arange(12)
    extras = {"wavelength_nm": 532, "pixel_size_um": 0, "note": np.array({}, object)}
    np.savez(tmp_path / "a.npz", holograms=stack, reference=stack[0], angles=degrees, **extras)
    with open_recording(tmp_path / "a.npz") as recording:
        assert recording.optics == Optics(wavelength_nm=532)
        np.testing.assert_allclose(recording.angles, np.radians(degrees))
        np.testing.assert_array_equal(recording.reference, stack[0], strict=True)


def claims_too_much(path, stack):
    tifffile.imwrite(path, stack[0], metadata=None, compression="zlib")
    data = bytearray(path.read_bytes())
    for entry in (10, 22):  # width and height
        struct.pack_into("<I", data, entry + 8, 1_000_000)
    path.write_bytes(data)


def huge_hdf5(path, stack):
    with h5py.File(path, "w") as file:
        file.create_dataset("data", (5, 10**6, 10**6), "u1", chunks=(1, 64, 64))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("absent.tif", lambda path, stack: None, "no such file"),
        ("empty.h5", lambda path, stack: path.touch(), "is empty"),
        ("run 7", lambda path, stack: path.mkdir(), "holds no images"),
        ("notes.docx", lambda path, stack: path.write_text("text"), "cannot be opened"),
        ("text.avi", lambda path, stack: path.write_text("text"), "damaged"),
        ("pickle.npy", lambda path, stack: np.save(path, np.array([{}])), "pickled"),
        ("line.npy", lambda path, stack: np.save(path, stack[0, 0]), "shape"),
        ("none.npy", lambda path, stack: np.save(path, stack[:0]), "no frames"),
        ("mask.npy", lambda path, stack: np.save(path, stack > 9), "not grey levels"),
        ("two.npz", lambda path, stack: np.savez(path, a=stack, b=stack), "several sets"),
        ("bg.npz", lambda path, s: np.savez(path, data=s, bg_data=s[0, 1:]), "62 × 44 px"),
        ("grey.npz", lambda path, stack: np.savez(path, phase=stack), "float radians"),
        ("huge.tif", claims_too_much, "limits"),
        ("huge.h5", huge_hdf5, "limits"),
    ],
)
def test_bad_files_get_one_message(name, write, message, stack, tmp_path):
    write(tmp_path / name, stack)
    with pytest.raises(HolotomoError, match=message) as error:
        open_recording(tmp_path / name)
    assert str(error.value).count(name) == 1


def test_real_rtdc_has_the_holograms_pixel_size(real_data):
    path = real_data / "rtdc/red_cells_holograms.rtdc"
    with open_recording(path) as recording, h5py.File(path) as file:
        assert recording.optics.pixel_size_um == pytest.approx(0.15064, abs=1e-5)
        assert (recording.optics.wavelength_nm, recording.optics.medium_index) == (520, 1.337)
        np.testing.assert_array_equal(recording.frames, file["events/qpi_oah"])
        np.testing.assert_array_equal(recording.reference, file["events/qpi_oah_bg"])
    with pytest.raises(HolotomoError, match="no holograms"):
        open_recording(real_data / "rtdc/blood_2021.rtdc")


def test_real_holograms_state_only_what_they_know(real_data):
    for path in (real_data / "off_axis").iterdir():
        with open_recording(path) as recording:
            assert recording.kind == "holograms"
            assert bool(recording.optics.missing()) == (path.name != "sphere_series.h5")
            assert (recording.reference is not None) == (path.suffix == ".npz")
