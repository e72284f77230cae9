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


def read_sequence(source: Source, files: Sequence[Path], planes: Sequence[Plane] = ()) -> Contents:
    """Image files as one recording: these `planes` of them, or else all in turn.

    Only the file being read is kept open.
    """
    current: dict[Path, tuple[Source, Contents]] = {}

    def release() -> None:
        while current:
            current.popitem()[1][0].close()

    def opened(path: Path) -> Contents:
        if path not in current:
            release()
            with reading(path):
                member = Source(path, watched=False)
                current[path] = member, read_image(member)
        return current[path][1]

    source.handles.callback(release)

    def is_damaged(path: Path) -> bool:
        try:
            opened(path)
        except HolotomoError as error:
            return isinstance(error, DamagedFileError)
        return False

    # One damaged frame must not cost the whole video.
    tried = files[: _FIRST_TRIED if len(files) > 2 * _FIRST_TRIED else 0]
    model = next(itertools.filterfalse(is_damaged, tried), files[0])
    first = opened(model)
    like = first.frames
    calibrated = model, first.declared_pixel_um

    def checked(path: Path) -> Frames:
        nonlocal calibrated
        contents = opened(path)
        if contents.provenance:
            raise HolotomoError(
                f"{path} is a saved result, not a frame. Open it alone, or move it out of the "
                "folder."
            )
        frames = contents.frames
        if current[path][0].cut_short and path != files[-1]:  # later frames would be misnumbered
            raise DamagedFileError(f"{path}: {DAMAGED}")
        kinds = {(f.shape[1:], f.dtype, f.is_colour) for f in (frames, like)}
        if len(kinds) > 1:
            raise HolotomoError(
                f"{path} is {size_text(frames.shape)} of {frames.dtype}, but {model.name} is "
                f"{size_text(like.shape)} of {like.dtype}. Keep frames of one kind together."
            )
        other, pixel_um = calibrated
        if not same_pixel(contents.declared_pixel_um, pixel_um):
            raise HolotomoError(
                f"{path} has pixels of {contents.declared_pixel_um:g} µm, but {other.name} has "
                f"{pixel_um:g} µm. Keep frames of one pixel size together."
            )
        if not pixel_um:
            calibrated = path, contents.declared_pixel_um
        return frames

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
    while is_damaged(files[-1]):
        files, source.cut_short = files[:-1], True
    # Opening every file of a long recording takes minutes, so only stacks are counted.
    stacks = max(len(like), len(checked(files[-1]))) > 1
    source.cut_short |= current[files[-1]][0].cut_short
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
