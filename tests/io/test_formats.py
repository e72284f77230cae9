"""Each format, saved as cameras and other programs save it, gives the same frames."""

import av
import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from napari_holotomo import HolotomoError, Optics, open_recording


def tiff(**options):
    return lambda path, stack: tifffile.imwrite(path, stack, **options)


def tiff_by_page(path, stack):
    with tifffile.TiffWriter(path) as tif:
        for frame in stack:
            tif.write(frame)


def tiff_by_pillow(path, stack):
    first, *others = map(Image.fromarray, stack)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def hdf5(path, stack):
    with h5py.File(path, "w") as file:
        file.create_dataset("run 1/camera", data=stack, compression="gzip")


def hdf5_by_frame(path, stack):
    with h5py.File(path, "w") as file:
        for index, frame in enumerate(stack):
            file[f"frame_{index}"] = frame


def video(codec, pixels="gray", **options):
    def write(path, stack):
        container_options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
        with av.open(str(path), "w", options=container_options) as container:
            stream = container.add_stream(codec, rate=25, options=options)
            stream.codec_context.height, stream.codec_context.width = stack.shape[1:]
            stream.codec_context.pix_fmt = pixels
            for frame in stack:
                form = "gray" if stack.dtype == np.uint8 else "gray16le"
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=form)))
            container.mux(stream.encode())

    return write


WRITERS = {
    "plain.tif": tiff(),
    "Zelle ä 细胞.TIFF": tiff(compression="lzw", byteorder=">"),
    "big.btf": tiff(bigtiff=True, tile=(16, 16)),
    "imagej.tif": tiff(imagej=True),
    "imagej_over_4_gb.tif": tiff(imagej=True, truncate=True, byteorder=">"),
    "one_directory.tif": tiff(truncate=True),
    "series.ome.tif": tiff(metadata={"axes": "TYX"}),
    "pages.tif": tiff_by_page,
    "pillow.tif": tiff_by_pillow,
    "rgb.tif": lambda path, stack: tifffile.imwrite(path, np.stack([stack] * 3, -1)),
    "stack.npy": np.save,
    "fortran.npy": lambda path, stack: np.save(path, np.asfortranarray(stack)),
    "big_endian.npy": lambda path, stack: np.save(path, stack.astype(">u2")[:, None]),
    "stack.npz": np.savez_compressed,
    "stack.h5": hdf5,
    "frames.hdf5": hdf5_by_frame,
    "raw.avi": video("rawvideo"),
    "colour.avi": video("ffv1", "bgr0"),
    "lossless.mkv": video("ffv1"),
    "lossless.mov": video("png"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_frames_come_back_in_any_order(name, stack, tmp_path):
    WRITERS[name](tmp_path / name, stack)
    with open_recording(tmp_path / name) as recording:
        assert (recording.kind, recording.optics) == ("holograms", Optics())
        assert recording.reference is None and recording.angles is None and not recording.notes
        assert recording.frames.shape == stack.shape
        for index in (7, 2, -1, 0, 3):
            np.testing.assert_array_equal(recording.frames[index], stack[index])
        np.testing.assert_array_equal(recording.frames, stack)


# What finds the frames is at the end of these, or no frame is in one piece.
UNREADABLE_IF_CUT = ("fortran.npy", "stack.npz", "stack.h5", "frames.hdf5", "lossless.mov")


@pytest.mark.parametrize("name", WRITERS)
def test_cut_off_files_give_their_complete_frames_and_say_so(name, stack, tmp_path):
    path = tmp_path / name
    WRITERS[name](path, stack)
    whole, counts = path.read_bytes(), []
    for kept in (0.02, 0.3, 0.6, 0.85, 0.93, 0.97):
        path.write_bytes(whole[: int(kept * len(whole))])
        try:
            with open_recording(path) as recording:
                np.testing.assert_array_equal(recording.frames, stack[: len(recording)])
                assert len(recording) == 12 or f"{name} is cut short" in recording.notes[0]
                counts.append(len(recording))
        except HolotomoError as error:
            assert name in str(error) and "cut off" in str(error)
            counts.append(0)
    assert counts[0] == 0
    assert name in UNREADABLE_IF_CUT or (counts[2] >= 5 and counts[4] >= 10)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_video_with_reordered_frames_seeks_exactly(suffix, tmp_path):
    stack = np.broadcast_to(np.arange(10, 250, 6, np.uint8)[:, None, None], (40, 32, 48)).copy()
    path = tmp_path / f"flow{suffix}"
    video("mpeg4", "yuv420p", g="9", bf="2", qmax="2")(path, stack)
    with open_recording(path) as recording:
        assert len(recording) == 40
        for index in np.random.default_rng(0).permutation(40):
            assert recording.frames[index].mean() == pytest.approx(stack[index, 0, 0], abs=2.5)
    whole = path.read_bytes()
    for lost in range(900, 1100, 13):  # no frame may take the place of one that was stored later
        path.write_bytes(whole[:-lost])
        with open_recording(path) as recording:
            levels = recording.frames[:].mean(axis=(1, 2))
            assert recording.cut_short and len(levels) > 3
            np.testing.assert_allclose(levels, stack[: len(levels), 0, 0], atol=2.5)


def test_sixteen_bits_are_kept(stack, tmp_path):
    deep = stack.astype(np.uint16) * 4 + 1
    video("ffv1", "gray16le")(tmp_path / "deep.mkv", deep)
    Image.fromarray(deep[0]).save(tmp_path / "grey.png")
    (tmp_path / "rgb.png").write_bytes(imagecodecs.png_encode(np.stack([deep[0]] * 3, -1)))
    for path in tmp_path.iterdir():
        with open_recording(path) as recording:
            np.testing.assert_array_equal(recording.frames[0], deep[0])


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif", ".gif"])
def test_a_palette_is_looked_up(suffix, stack, tmp_path):
    greys = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(np.argsort(greys).astype(np.uint8)[stack[0]])
    image.putpalette(np.repeat(greys, 3).tobytes())
    image.save(tmp_path / f"palette{suffix}")
    with open_recording(tmp_path / f"palette{suffix}") as recording:
        np.testing.assert_array_equal(recording.frames, stack[:1])


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp"])
def test_cut_off_picture(suffix, stack, tmp_path):
    path = tmp_path / f"frame{suffix}"
    Image.fromarray(stack[0]).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(HolotomoError, match="cut off"):
        open_recording(path)


def test_three_frames_saved_as_colour_planes_stay_three_frames(stack, tmp_path):
    tifffile.imwrite(tmp_path / "three.tif", stack[:3], photometric="rgb", planarconfig="separate")
    with open_recording(tmp_path / "three.tif") as recording:
        np.testing.assert_array_equal(recording.frames, stack[:3])


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {}])
def test_channels_are_not_taken_for_frames(options, stack, tmp_path):
    path = tmp_path / "two channels.tif"
    tifffile.imwrite(path, stack.reshape(6, 2, 45, 62), metadata={"axes": "TCYX"}, **options)
    with pytest.raises(HolotomoError, match="hyperstack"):
        open_recording(path)


def ome(size, unit):
    sizes = {f"PhysicalSize{axis}": size for axis in "XY"}
    return {"ome": True, "metadata": sizes | {f"{name}Unit": unit for name in sizes}}


@pytest.mark.parametrize(
    ("options", "pixel_um"),
    [
        (ome(110, "nm"), 0.11),
        (ome(0.11, "µm"), 0.11),
        (ome(25_400 / 72, "µm"), None),
        (ome(25_400 / 300, "µm"), None),
        ({"imagej": True, "resolution": (8, 8), "metadata": {"unit": "\\u00B5m"}}, 0.125),
        ({"imagej": True, "resolution": (8, 8), "metadata": {"unit": "micron"}}, 0.125),
        ({"imagej": True, "resolution": (600, 600), "metadata": {"unit": "inch"}}, None),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
    ],
)
def test_only_a_calibration_is_a_pixel_size(options, pixel_um, stack, tmp_path):
    tifffile.imwrite(tmp_path / "frame.tif", stack[0], **options)
    with open_recording(tmp_path / "frame.tif") as recording:
        assert recording.optics == Optics(pixel_size_um=pixel_um)
