"""Cut cells from any channel into the square pictures that `descriptors` describes."""

import numpy as np
from scipy.ndimage import uniform_filter

from napari_holotomo.classify.fringes import fringe_shift
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.cropping import cut
from napari_holotomo.holography.carrier import has_fringes

_SIDE_PX = 48  # larger crops are shrunk to this


class CellPictures:
    """What kind of image the channel holds is read from the events of `sample`."""

    def __init__(
        self, events: Events, channel: str, sample: np.ndarray, progress: Progress
    ) -> None:
        self._events, self._channel = events, channel
        self._frames = events.channel(channel).frames
        height, width = self._frames.shape[1:]
        self._is_strip = width > 1.5 * height  # a flow channel, with the cell anywhere in it
        self._side = _side(events, channel, self._is_strip)
        self._is_light = channel in ("image", "hologram")
        images = [image for row in sample[:: -(-len(sample) // 12)] for image in self._image(row)]
        few = images[:5]
        self._fringed = self._is_light and 2 * sum(map(has_fringes, few)) > len(few)
        self._walls = None  # each row's usual value, as the channel's walls run along the rows
        if self._is_strip and images and not self._fringed:
            self._walls = np.median(np.hstack(images), axis=1, keepdims=True).astype(np.float32)
            self._level = np.median(self._walls)
        crops, _ = self._crops(sample, progress)
        if not len(crops):
            raise HolotomoError(f"{events.path}: Its images are blank, or cannot be read.")
        self._is_light = self._is_light and not self._fringed and bool(np.median(crops) > 0)
        third = crops.shape[1] // 3
        middle = crops[:, third:-third, third:-third].mean((1, 2))
        self._sign = 1.0 if np.median(middle - np.median(_border(crops), axis=1)) > 0 else -1.0

    def read(self, rows: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        """The pictures, and which of `rows` have one."""
        crops, found = self._crops(rows, progress)
        if not len(crops):
            return crops, found
        # Neighbours reach into the border, so lean away from the cells' side of it.
        level = np.percentile(_border(crops), 50 - 25 * self._sign, axis=1)[:, None, None]
        scale = np.where(level > 0, level, 1) if self._is_light else 1
        return (self._sign * (crops - level) / scale).astype(np.float32), found

    def _image(self, row: int) -> list[np.ndarray]:
        """The event's image, or nothing if it is missing, blank or damaged."""
        if row >= len(self._frames):
            return []
        try:
            image = self._frames[int(row)]
        except HolotomoError:
            return []
        if image.dtype.kind == "f":
            image = np.nan_to_num(image, posinf=0, neginf=0)
        return [image] if image.min() < image.max() else []

    def _crops(self, rows: np.ndarray, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        crops, found = [], np.zeros(len(rows), bool)
        for index, row in enumerate(rows.tolist()):
            progress(0, 0)
            for image in self._image(row):
                crops.append(self._crop(image, self._events.centre(row, self._channel)))
                found[index] = True
        return _shrunk(np.array(crops, np.float32).reshape(-1, self._side, self._side)), found

    def _crop(self, image: np.ndarray, centre: tuple[float, ...] | None) -> np.ndarray:
        if self._walls is not None:
            image = image - self._walls
            image[[0, -1]] = 0  # cameras write their counters there
            if centre is None:
                centre = _find_cell(image, self._side // 3)
            image += self._level
        centre = centre or tuple((size - 1) / 2 for size in image.shape)
        shape = self._side, self._side
        if not self._fringed:
            return cut(image, centre, shape)
        half = (self._side - 1) / 2  # fringes do not go on beyond the frame
        inside = np.clip(centre, half, np.subtract(image.shape, 1 + half))
        phase = fringe_shift(cut(image, tuple(inside), shape))
        if self._is_strip:
            phase -= np.median(phase[:, [1, 2, 3, -4, -3, -2]], axis=1, keepdims=True)
        return cut(phase, tuple(half - inside + centre), shape)


def _side(events: Events, channel: str, is_strip: bool) -> int:
    """A picture size that fits a large cell or two typical ones, if the file gives cell sizes."""
    whole, pixel_um = (
        min(events.channel(channel).frames.shape[1:]),
        events.channel(channel).pixel_size_um,
    )
    if pixel_um and "size_x" in events and "size_y" in events:
        step = max(1, len(events) // 2000)
        sizes = np.nan_to_num(np.maximum(events["size_x"][::step], events["size_y"][::step]))
        usual, large = np.percentile(sizes, [50, 90]) / pixel_um
        if usual > 0:
            return min(whole, max(16, round(max(1.9 * usual, 1.3 * large))))
    return round(0.75 * whole) if is_strip else whole


def _find_cell(image: np.ndarray, size: int) -> tuple[float, float]:
    """The middle of the patch that differs most from the rest of its rows."""
    coarse = image[::2, ::2]
    differs = np.abs(coarse - np.median(coarse[:, ::4], axis=1, keepdims=True))
    smooth = uniform_filter(differs, max(1, size // 2), mode="constant")
    peak = np.unravel_index(smooth.argmax(), smooth.shape)
    y, x = np.nonzero(smooth > (smooth.max() + smooth.mean()) / 2)
    near = np.hypot(y - peak[0], x - peak[1]) <= size / 2
    return (2 * y[near].mean(), 2 * x[near].mean()) if near.any() else (0.0, 0.0)


def _border(crops: np.ndarray) -> np.ndarray:
    width = max(1, crops.shape[1] // 10)
    frame = np.ones(crops.shape[1:], bool)
    frame[width:-width, width:-width] = False
    return crops[:, frame]


def _shrunk(crops: np.ndarray) -> np.ndarray:
    if (side := crops.shape[1]) <= _SIDE_PX:
        return crops
    apart = (np.arange(side) + 0.5) * _SIDE_PX / side - (np.arange(_SIDE_PX)[:, None] + 0.5)
    weights = np.maximum(1 - np.abs(apart), 0).astype(np.float32)
    weights /= weights.sum(1, keepdims=True)
    return np.asarray(weights @ crops @ weights.T)
