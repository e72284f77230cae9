"""Single images, and folders or lists of them."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.reading import DAMAGED, DamagedFileError, reading
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.cut_short import drop_unfinished
from napari_holotomo.io.recordings.frames import Frames, Source, check_size, size_text
from napari_holotomo.io.recordings.ome_planes import Plane
from napari_holotomo.io.recordings.tiff import read_tiff, same_pixel

_PICTURE_FORMATS = ("PNG", "JPEG", "BMP", "PPM", "GIF", "TIFF")
_FIRST_TRIED = 4


def read_image(source: Source) -> Contents:
    with source.path.open("rb") as stream:
        is_tiff = stream.read(2) in (b"II", b"MM")
    return read_tiff(source) if is_tiff else _read_picture(source)


def _read_picture(source: Source) -> Contents:
    stream = source.handles.enter_context(source.path.open("rb"))
    try:
        image = Image.open(stream, formats=_PICTURE_FORMATS)
    except Image.DecompressionBombError:
        raise HolotomoError("It claims more pixels than any camera has. Export it again.") from None
    check_size(1, image.size[::-1])
    # A camera's JPEG may carry a preview as a second picture.
    count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    is_grey = image.mode in ("L", "I", "F") or image.mode.startswith("I;16")

    def read(index: int) -> np.ndarray:
        image.seek(index)
        if image.format == "PNG" and image.mode in ("RGB", "RGBA") and count == 1:
            import imagecodecs  # Pillow would drop the low byte of 16-bit colour

            stream.seek(0)
            return imagecodecs.png_decode(stream.read())
        return np.asarray(image if is_grey else image.convert("RGBA"))

    first = read(0)
    frames = Frames(source, lambda i: read(i) if i else first, count, first.shape, first.dtype)
    return Contents(frames)


class ImageFiles:
    """Opens the files of one recording in turn, and checks that they are alike.

    `first` is the contents of the first of the `files` that is not damaged. Only the file being
    read is kept open.
    """

    def __init__(self, source: Source, files: Sequence[Path]) -> None:
        self._open: tuple[Source, Contents] | None = None
        # One damaged frame must not cost the whole video.
        tried = files[: _FIRST_TRIED if len(files) > 2 * _FIRST_TRIED else 0]
        self._model = next(itertools.filterfalse(self.is_damaged, tried), files[0])
        self.first = self._opened(self._model)[1]
        self._calibrated = self._model, self.first.declared_pixel_um
        source.handles.callback(self.release)

    def release(self) -> None:
        """Close the open file. It is read anew when it is needed again."""
        if self._open is not None:
            self._open[0].close()
            self._open = None

    def is_damaged(self, path: Path) -> bool:
        try:
            self._opened(path)
        except HolotomoError as error:
            return isinstance(error, DamagedFileError)
        return False

    def is_cut_short(self, path: Path) -> bool:
        return self._opened(path)[0].cut_short

    def frames(self, path: Path, is_last: bool) -> Frames:
        """The frames of one file. Only the last file may be cut short."""
        contents, like = self._opened(path)[1], self.first.frames
        if contents.provenance:
            raise HolotomoError(
                f"{path} is a saved result, not a frame. Open it alone, or move it out of the "
                "folder."
            )
        frames = contents.frames
        if self.is_cut_short(path) and not is_last:  # later frames would be misnumbered
            raise DamagedFileError(f"{path}: {DAMAGED}")
        kinds = {(f.shape[1:], f.dtype, f.is_colour) for f in (frames, like)}
        if len(kinds) > 1:
            raise HolotomoError(
                f"{path} is {size_text(frames.shape)} of {frames.dtype}, but {self._model.name} is "
                f"{size_text(like.shape)} of {like.dtype}. Keep frames of one kind together."
            )
        other, pixel_um = self._calibrated
        if not same_pixel(contents.declared_pixel_um, pixel_um):
            raise HolotomoError(
                f"{path} has pixels of {contents.declared_pixel_um:g} µm, but {other.name} has "
                f"{pixel_um:g} µm. Keep frames of one pixel size together."
            )
        if not pixel_um:
            self._calibrated = path, contents.declared_pixel_um
        return frames

    def _opened(self, path: Path) -> tuple[Source, Contents]:
        if self._open is None or self._open[0].path != path:
            self.release()
            with reading(path):
                member = Source(path, watched=False)
                self._open = member, read_image(member)
        return self._open


def read_sequence(source: Source, files: Sequence[Path], planes: Sequence[Plane] = ()) -> Contents:
    """Image files as one recording: these `planes` of them, or else all in turn."""
    images = ImageFiles(source, files)
    first, like = images.first, images.first.frames

    def checked(path: Path) -> Frames:
        return images.frames(path, is_last=path == files[-1])

    def recording(read: Callable[[int], np.ndarray], count: int) -> Contents:
        frames = Frames(source, read, count, like.stored_shape, like.stored_dtype)
        drop_unfinished(source, frames)
        return Contents(frames, optics=first.optics)

    def read_plane(index: int) -> np.ndarray:
        path, page = planes[index]
        if page >= len(frames := checked(path)):
            raise DamagedFileError(f"{path}: {DAMAGED}")
        return frames.stored(page)

    if planes:
        return recording(read_plane, len(planes))
    while images.is_damaged(files[-1]):
        files, source.cut_short = files[:-1], True
    # Opening every file of a long recording takes minutes, so only stacks are counted.
    stacks = max(len(like), len(checked(files[-1]))) > 1
    source.cut_short |= images.is_cut_short(files[-1])
    counts = [len(checked(path)) if stacks else 1 for path in files]
    starts = [0, *itertools.accumulate(counts)]

    def read(index: int) -> np.ndarray:
        number = bisect.bisect_right(starts, index) - 1
        frames = checked(files[number])
        if len(frames) != counts[number]:
            raise HolotomoError(
                f"{files[number]} is a stack among single images. Move it out of the folder."
            )
        return frames.stored(index - starts[number])

    return recording(read, starts[-1])
