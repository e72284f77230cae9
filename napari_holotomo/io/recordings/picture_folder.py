"""A folder with a picture of a cell in each file. Their sizes and channels may differ."""

import os
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.imports import collector_paused
from napari_holotomo.core.optics import Optics
from napari_holotomo.io.listing import image_names
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.frame_order import in_frame_order
from napari_holotomo.io.recordings.frames import Frames, Source
from napari_holotomo.io.recordings.images import read_image
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.recordings.stored_phase import edge_level
from napari_holotomo.io.recordings.tiff import same_pixel

Item = TypeVar("Item")
MOST_CHANNELS = 12  # a file with more pages is a recording
_SAMPLE = 300
_COLOURS = ("red", "green", "blue")


class Picture:
    """One file. `planes` are its colours or its pages, as `(channel, y, x)`."""

    def __init__(self, path: Path) -> None:
        with closing(Source(path, watched=False)) as source, reading(path):
            contents = read_image(source)
            frames = contents.frames
            if len(frames) > MOST_CHANNELS or contents.provenance:
                raise HolotomoError("This is no picture of one cell. Open it on its own.")
            if frames.is_colour:
                self.planes = np.moveaxis(frames.stored(0)[..., :3], -1, 0)
            else:
                self.planes = frames[:]
        self.path, self.pixel_size_um = path, contents.optics.pixel_size_um
        self.channels = [f"channel {n + 1}" for n in range(len(self.planes))]
        if len(self.planes) == 1:
            self.channels = []
        elif frames.is_colour:
            self.channels = list(_COLOURS)

    def plane(self, channel: str | None = None) -> np.ndarray:
        """One channel, or the mean of all. A grey picture is the same in all colours."""
        if channel is None or (channel in _COLOURS and not self.channels):
            return self.planes.mean(0, np.float32)
        if channel not in self.channels:
            raise HolotomoError(f"{self.path}: It has no {channel}.")
        return self.planes[self.channels.index(channel)]


class PictureFolder(Recording):
    """Each frame is a picture in the middle of a field that all of them share."""

    @collector_paused()
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        files = in_frame_order([folder / name for name in names])[0]
        sample = some_pictures(files, _SAMPLE) or [Picture(files[0])]  # which says what is wrong
        sizes = np.array([picture.planes.shape[1:] for picture in sample])
        # One overview among the cells must not make all of them tiny.
        shape = tuple(np.minimum(sizes.max(0), 4 * np.median(sizes, 0)).astype(int).tolist())
        pixel_um = sample[0].pixel_size_um
        stated = [picture.pixel_size_um for picture in sample]
        if pixel_um and not all(each and same_pixel(each, pixel_um) for each in stated):
            pixel_um = None

        def read(index: int) -> np.ndarray:
            return fitted(Picture(files[index]).plane(), shape)

        source = Source(folder)
        frames = Frames(source, read, len(files), shape, np.float32)
        # As "phase", the grey levels are left as they are.
        contents = Contents(frames, kind="phase", optics=Optics(pixel_size_um=pixel_um))
        super().__init__(source, contents, files)


def picture_names(folder: Path) -> list[str]:
    with reading(folder):
        return image_names(folder)


def names_within(folder: Path, files: Sequence[Path]) -> list[str]:
    """Each file's name with its subfolders, such as "debris/12.png"."""
    start = len(str(folder / "x")) - 1  # on text, which is faster than on paths
    return [str(file)[start:].replace(os.sep, "/") or file.name for file in files]


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count` items, evenly spaced from the first to the last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def some_pictures(files: Sequence[Path], count: int) -> list[Picture]:
    """An even sample of the files, without those that cannot be read."""
    pictures = []
    for file in spread(files, count):
        with suppress(HolotomoError):
            pictures.append(Picture(file))
    return pictures


def fitted(picture: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The picture on a field at the level of its edge. One that does not fit is scaled down."""
    picture = picture.astype(np.float32)
    if (scale := min(np.divide(shape, picture.shape))) < 1:
        from skimage.transform import resize

        picture = resize(picture, np.maximum(np.multiply(picture.shape, scale).astype(int), 1))
    field = np.full(shape, edge_level(picture), np.float32)
    top, left = np.subtract(shape, picture.shape) // 2
    field[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return field
