"""A file is called damaged only when its bytes are at fault."""

import errno

import av
import numpy as np
import pytest
import tifffile

from napari_holotomo import HolotomoError, open_recording
from tests.io.test_formats import video


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (TypeError("unexpected keyword argument"), "TypeError: unexpected keyword argument"),
        (AttributeError("no such attribute"), "AttributeError: no such attribute"),
        (ImportError("DLL load failed"), "ImportError: DLL load failed"),
        (OSError(errno.EMFILE, "Too many open files"), "Too many open files"),
    ],
)
def test_a_librarys_fault_is_named_as_it_is(error, said, stack, tmp_path, monkeypatch):
    video("rawvideo")(tmp_path / "good.avi", stack)
    monkeypatch.setattr(av, "open", failing(error))
    with pytest.raises(HolotomoError, match=f"good.avi.*{said}") as raised:
        open_recording(tmp_path / "good.avi")
    assert "damaged" not in str(raised.value)


def test_a_librarys_fault_does_not_cut_a_stack_short(stack, tmp_path, monkeypatch):
    tifffile.imwrite(tmp_path / "good.tif", stack, compression="zlib")
    decode = tifffile.TiffPage.asarray

    def decode_all_but_the_last(page, *arguments, **options):
        frame = decode(page, *arguments, **options)
        if np.array_equal(frame, stack[-1]):
            raise TypeError("unexpected keyword argument")
        return frame

    monkeypatch.setattr(tifffile.TiffPage, "asarray", decode_all_but_the_last)
    with open_recording(tmp_path / "good.tif") as recording:
        assert len(recording) == len(stack) and not recording.cut_short
        with pytest.raises(HolotomoError, match="TypeError"):
            recording.frames[-1]


def test_a_video_with_an_unknown_codec_is_not_called_damaged(stack, tmp_path):
    path = tmp_path / "camera.avi"
    video("ffv1")(path, stack)
    path.write_bytes(path.read_bytes().replace(b"FFV1", b"QQ17"))
    with pytest.raises(HolotomoError, match="codec is not known"):
        open_recording(path)


@pytest.mark.parametrize("suffix", [".avi", ".mkv"])
def test_a_video_opens_whatever_the_encoding_of_its_tags(suffix, stack, tmp_path):
    path = tmp_path / f"camera{suffix}"
    video("ffv1")(path, stack)
    assert b"Lavf" in path.read_bytes()  # the name of the program that wrote it
    path.write_bytes(path.read_bytes().replace(b"Lavf", "5 µm".encode("latin-1")))
    with open_recording(path) as recording:
        np.testing.assert_array_equal(recording.frames, stack)
