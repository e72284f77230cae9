"""Images to patches: centred, resampled, and with their background at 0."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from napari_holotomo.classify.fringes import fringe_shift
from napari_holotomo.classify.patches import background
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.classifier.files import Preprocessing

_PIXEL_KEYS = {"phase": "qpi:pixel size proc", "hologram": "qpi:pixel size raw"}
_MOST_WINDOW_PX = 4096
_LEAST_HOLOGRAM_PX = 16


def prepare(
    image: np.ndarray,
    centre: tuple[float, float] | None,
    pixel_size_um: float | None,
    preprocessing: Preprocessing,
    outline: np.ndarray | None = None,
) -> np.ndarray:
    """One image's `(side, side)` patch. `centre` and `outline` are `(y, x)` in its pixels."""
    centres = np.array([centre if centre is not None else (np.nan, np.nan)])
    return prepare_many(image[None], centres, pixel_size_um, preprocessing, [outline])[0][0]


def prepare_many(
    images: np.ndarray,
    centres: np.ndarray,
    pixel_size_um: float | None,
    preprocessing: Preprocessing,
    outlines: Sequence[np.ndarray | None] = (),
) -> tuple[np.ndarray, np.ndarray]:
    """The patches of `(n, y, x)`, and their backgrounds' levels. A blank image gives NaN.

    Where a centre is NaN, the cell is sought along a channel, or taken to be in a crop's middle.
    """
    step = step_of(preprocessing, pixel_size_um)
    weights = _resampling(preprocessing.side_px, step, preprocessing.has_fringes)
    size = weights.shape[1]
    blank = np.ptp(images.reshape(len(images), -1), axis=1) == 0
    if images.dtype.kind == "f" and not (finite := np.isfinite(images)).all():
        blank |= ~finite.any((1, 2))
        fill = [np.median(i[f]) if f.any() else 0 for i, f in zip(images, finite, strict=True)]
        images = np.where(finite, images, np.reshape(fill, (-1, 1, 1)))
    in_channel = not preprocessing.has_fringes and background.shows_channel(images.shape)
    # Of a channel's bytes, only the part around the cell is worth converting.
    if images.dtype != np.uint8 or not in_channel or preprocessing.demodulated:
        images = images.astype(np.float32, copy=False)
    centres, channel = np.array(centres, float), None
    if in_channel:
        if preprocessing.demodulated:  # whole, so that the walls can be taken away
            images = np.array([fringe_shift(image) for image in images])
        channel = background.ChannelBackground(images)
    if (lost := np.isnan(centres).any(1)).any():
        middle = (np.array(images.shape[1:]) - 1) / 2
        centres[lost] = middle if channel is None else _locate(images[lost])
    corners = np.floor(centres - (size - 1) / 2 + 0.5).clip(-size, images.shape[1:]).astype(int)
    windows, seen = _windows(images, corners, size)
    blank |= ~seen.any((1, 2))

    if channel is not None:
        light = channel.shading(centres) if preprocessing.is_intensity else np.ones(len(images))
        levels = channel.level(centres) * light
        empty = channel.within(corners, (size, size), light)
    elif preprocessing.demodulated:
        blank |= ~_demodulate(windows, seen)
        levels = np.zeros(len(windows), np.float32)
        empty = levels[:, None, None]
    elif preprocessing.has_fringes:
        empty = background.illumination(windows, seen)
        levels = empty.mean((1, 2))
    else:
        levels = background.crop_level(images)
        empty = levels[:, None, None]
    windows -= empty
    if preprocessing.is_intensity and preprocessing.has_fringes:
        windows /= np.where(empty > 0, empty, 1)
    if preprocessing.masked:
        for mask, corner, outline in zip(seen, corners, outlines, strict=False):
            if outline is not None and len(outline) > 2:
                mask &= _inside(outline - corner, size)
    windows *= seen
    # One large product is faster than one for each window.
    patches = weights @ (windows.reshape(-1, size) @ weights.T).reshape(len(windows), size, -1)
    if preprocessing.is_intensity:
        blank |= levels <= 0
        if not preprocessing.has_fringes:  # after the resampling there is less to divide
            patches /= np.where(levels > 0, levels, 1)[:, None, None]
    if preprocessing.demodulated and channel is not None:  # the walls had decided the sign
        bell = np.hanning(preprocessing.side_px) ** 2
        patches[patches**3 @ bell @ bell < 0] *= -1
    patches[blank] = np.nan
    return patches, np.where(blank, np.nan, levels)


def step_of(preprocessing: Preprocessing, pixel_size_um: float | None) -> float:
    """The size of a patch's pixel, in the image's pixels."""
    if not preprocessing.pixel_size_um:
        return preprocessing.step_px
    if not pixel_size_um:
        key = _PIXEL_KEYS.get(preprocessing.channel or "", "imaging:pixel size")
        raise HolotomoError(
            "The model needs the images' pixel size, which this file does not state. For a "
            "recording, type it in the Holograms tab or give --pixel-size. In an .rtdc file, set "
            f"{key!r}."
        )
    step = preprocessing.pixel_size_um / pixel_size_um
    if not 2 <= step * preprocessing.side_px <= _MOST_WINDOW_PX:
        raise HolotomoError(
            f"Its pixels of {pixel_size_um:.3g} µm are too far from the model's, of "
            f"{preprocessing.pixel_size_um:.3g} µm. Check the pixel size, or train on this file."
        )
    return round(step, 4)


@lru_cache(8)
def _resampling(side: int, step: float, smooth: bool) -> np.ndarray:
    """`(side, window)`. Areas are averaged as larger camera pixels would; `smooth` stops moiré."""
    size = math.ceil(side * step - 0.01)
    places = (np.arange(side) - (side - 1) / 2) * step + (size - 1) / 2
    distance, width = np.abs(np.arange(size) - places[:, None]), max(step, 1)
    weights = (1 - distance / width if smooth else (width + 1) / 2 - distance).clip(0, 1)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32)


def _windows(images: np.ndarray, corners: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each square, and which of its pixels are in the image."""
    windows = np.zeros((len(images), size, size), np.float32)
    seen = np.zeros(windows.shape, bool)
    for i, (y, x) in enumerate(corners.tolist()):
        part = images[i, max(y, 0) : y + size, max(x, 0) : x + size]
        top, left = max(-y, 0), max(-x, 0)
        place = i, slice(top, top + part.shape[0]), slice(left, left + part.shape[1])
        windows[place], seen[place] = part, True
    return windows, seen


def _demodulate(windows: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Replace each hologram by its fringe shift. Return False where too little is in the image."""
    done = np.zeros(len(windows), bool)
    for i, (window, inside) in enumerate(zip(windows, seen, strict=True)):
        part = np.ix_(inside.any(1), inside.any(0))
        if min(window[part].shape) >= _LEAST_HOLOGRAM_PX:
            window[part], done[i] = fringe_shift(window[part]), True
    return done


def _inside(outline: np.ndarray, size: int) -> np.ndarray:
    from skimage.measure import grid_points_in_poly

    return np.asarray(grid_points_in_poly((size, size), outline))


def _locate(images: np.ndarray) -> np.ndarray:
    """The middle of the strongest object in each stretch of channel."""
    from scipy import ndimage

    count, height, width = images.shape
    empty = background.ChannelBackground(images).within(np.zeros((count, 2), int), (height, width))
    # What is left of a wall is in proportion to its steepness.
    steep = ndimage.maximum_filter1d(np.abs(np.gradient(empty, axis=1)), 5, axis=1)
    strengths = (np.abs(images - empty) - steep).clip(0)
    centres, blur = np.empty((count, 2)), height // 8 | 1
    for i, strength in enumerate(ndimage.uniform_filter(strengths, (1, blur, blur))):
        floor = np.median(strength)
        parts, _ = ndimage.label(strength >= floor + 0.35 * (strength.max() - floor))
        largest = np.bincount(parts.ravel(), strength.ravel())[1:].argmax()
        centres[i] = [(s.start + s.stop - 1) / 2 for s in ndimage.find_objects(parts)[largest]]
    return centres
