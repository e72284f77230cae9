"""A TIFF is read as it declares: its grey scale, its other files, and its pixel sizes."""

import numpy as np
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.workflows.batch import separate_recordings

STACK = np.random.default_rng(0).integers(1, 250, (6, 16, 20), np.uint8)
NAMES = ["c.ome.tif", "a.ome.tif", "b.ome.tif"]  # in the order of time


def frames_of(path):
    with ht.open_recording(path) as recording:
        return recording.frames[:]


@pytest.mark.parametrize(("dtype", "black"), [("u1", 255), ("u2", 65535), ("i2", -1)])
def test_zero_may_be_white(tmp_path, dtype, black):
    tifffile.imwrite(tmp_path / "x.tif", black - STACK.astype(dtype), photometric="miniswhite")
    np.testing.assert_array_equal(frames_of(tmp_path / "x.tif"), STACK)


def test_a_folder_may_mix_both_grey_scales(tmp_path):
    tifffile.imwrite(tmp_path / "0.tif", STACK[0])
    tifffile.imwrite(tmp_path / "1.tif", 255 - STACK[1], photometric="miniswhite")
    np.testing.assert_array_equal(frames_of(tmp_path), STACK[:2])


def test_floats_with_white_as_zero_are_ambiguous(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", STACK / 2, photometric="miniswhite")
    with pytest.raises(ht.HolotomoError, match="zero is white"):
        frames_of(tmp_path / "x.tif")


def ome(body, uuid):
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{space}" UUID="urn:uuid:{uuid}">{body}</OME>'


def image(places, pixel_um=0.1):
    """`places` holds each frame's file and page."""
    parts = "".join(
        f'<TiffData FirstT="{time}" IFD="{page}" PlaneCount="1">'
        f'<UUID FileName="{name}">urn:uuid:{name[0]}</UUID></TiffData>'
        for time, (name, page) in enumerate(places)
    )
    return (
        f'<Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="20" SizeY="16" SizeC="1" '
        f'SizeZ="1" SizeT="{len(places)}" PhysicalSizeX="{pixel_um}" PhysicalSizeY="{pixel_um}">'
        f"{parts}</Pixels></Image>"
    )


def write(path, frames, body):
    description = ome(body, path.name[0])
    tifffile.imwrite(path, frames, description=description, metadata=None, photometric="minisblack")


def write_set(folder, companion=False, interleaved=False):
    times = np.arange(6).reshape(2, 3).T if interleaved else np.arange(6).reshape(3, 2)
    places = [np.argwhere(times == time)[0] for time in range(6)]
    body = image([(NAMES[file], page) for file, page in places])
    if companion:
        (folder / "set.companion.ome").write_text(ome(body, "set"))
        body = '<BinaryOnly MetadataFile="set.companion.ome" UUID="urn:uuid:set"/>'
    for name, own in zip(NAMES, times, strict=True):
        write(folder / name, STACK[own], body)


@pytest.mark.parametrize("layout", [{}, {"companion": True}, {"interleaved": True}])
def test_a_data_set_opens_whole_and_in_its_own_order(tmp_path, layout):
    write_set(tmp_path, **layout)
    files = [tmp_path / name for name in NAMES]
    for given in (tmp_path, files, *files):
        with ht.open_recording(given) as recording:
            np.testing.assert_array_equal(recording.frames[:], STACK)
            assert (recording.files, recording.notes) == (files, [])
            assert recording.optics.pixel_size_um == 0.1
    assert separate_recordings(files) == []


def test_renamed_files_of_a_set_are_found(tmp_path):
    write_set(tmp_path)
    for name in NAMES:
        (tmp_path / name).rename(tmp_path / f"day1_{name}")
    np.testing.assert_array_equal(frames_of(tmp_path / "day1_a.ome.tif"), STACK)


@pytest.mark.parametrize(("gone", "kept"), [(1, [0, 1, 4, 5]), (2, [0, 1, 2, 3])])
def test_a_missing_file_of_a_set_is_named(tmp_path, gone, kept):
    write_set(tmp_path)
    (tmp_path / NAMES[gone]).unlink()
    with ht.open_recording(tmp_path / NAMES[0]) as recording:
        np.testing.assert_array_equal(recording.frames[:], STACK[kept])
        assert NAMES[gone] in recording.notes[0]
        assert recording.cut_short == (gone == 2)


def test_each_position_has_its_own_file_and_pixel_size(tmp_path):
    sizes = {"a.ome.tif": 0.1, "b.ome.tif": 0.2}
    body = "".join(image([(name, 0), (name, 1)], size) for name, size in sizes.items())
    for name, size in sizes.items():
        write(tmp_path / name, STACK[:2], body)
        with ht.open_recording(tmp_path / name) as recording:
            assert (len(recording), recording.optics.pixel_size_um) == (2, size)


def calibration(pixel_um):
    return {"PhysicalSizeX": pixel_um, "PhysicalSizeY": pixel_um}


@pytest.mark.parametrize("second_um", [0.5, 0.25, 1.0])
def test_series_must_share_their_pixel_size(tmp_path, second_um):
    path = tmp_path / "x.ome.tif"
    with tifffile.TiffWriter(path) as tif:
        tif.write(STACK[0], metadata=calibration(0.5))
        tif.write(STACK[1], metadata=calibration(second_um))
    if second_um == 0.5:
        np.testing.assert_array_equal(frames_of(path), STACK[:2])
    else:
        with pytest.raises(ht.HolotomoError, match=f"sizes .0.5 and {second_um:g} µm"):
            frames_of(path)


@pytest.mark.parametrize("odd", [1, 2])
def test_files_must_share_their_pixel_size(tmp_path, odd):
    for i in range(3):
        metadata = calibration(1.0 if i == odd else 0.5)
        tifffile.imwrite(tmp_path / f"{i}.ome.tif", STACK[i], metadata=metadata)
    with pytest.raises(ht.HolotomoError, match=f"{odd}.ome.tif has pixels of 1 µm, but 0.ome"):
        frames_of(tmp_path)
