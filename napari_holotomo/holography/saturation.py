"""Restore the fringe crests that a saturated camera has cut off.

Clipping flattens the amplitude in the camera's plane. That would mislead the autofocus, and lower a
cell's mass by a tenth. A hologram fills only three discs of its spectrum, so the remaining pixels
determine the lost ones.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import reduce

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.arrays import Array, count_each, like, namespace, to_numpy
from napari_holotomo.holography.carrier import Sideband

_TILE_PX = 16
_HARMLESS = 0.06  # the share of a tile that may be clipped without a notable error
_HARMLESS_PX = _HARMLESS * _TILE_PX**2
_ITERATIONS, _TOLERANCE = 30, 0.003
_BATCH_PX = 30_000  # stay in a core's own cache
_HOPELESS = 0.6  # where this share is clipped, too little of each fringe is left to restore it


def restore_crests(holograms: Array, sideband: Sideband) -> tuple[Array, set[int]]:
    """`(frame, y, x)` holograms, with saturated pixels filled in where there are many.

    Also returns the frames in which that was needed.
    """
    xp = namespace(holograms)
    clipped = holograms == xp.max(holograms, axis=(1, 2), keepdims=True)
    # Windows of one size are solved together, which is much faster.
    by_size: dict[tuple[int, ...], list[tuple]] = defaultdict(list)
    for frame in np.flatnonzero(count_each(clipped) > _HARMLESS_PX).tolist():
        mask = to_numpy(clipped[frame, ...])
        for window in _damaged_windows(mask):
            image = to_numpy(holograms[frame, *window]).astype(np.float32)
            by_size[image.shape].append(((frame, *window), image, mask[window]))
    restored = xp.astype(holograms, xp.float32) if by_size else holograms
    for shape, windows in by_size.items():
        count = max(1, _BATCH_PX // math.prod(shape))
        for start in range(0, len(windows), count):
            places, images, masks = zip(*windows[start : start + count], strict=True)
            mended = np.stack(images) + _lost_light(np.stack(images), np.stack(masks), sideband)
            for place, image in zip(places, mended, strict=True):  # windows may overlap
                restored[place] = xp.maximum(restored[place], like(image, restored))
    return restored, {place[0] for windows in by_size.values() for place, _, _ in windows}


def beyond_repair(hologram: np.ndarray, sideband: Sideband) -> np.ndarray:
    """The `(y, x)` of the pixels around which too much is clipped to be restored."""
    width = round(2.5 / np.hypot(sideband.fy, sideband.fx))
    clipped = hologram == hologram.max()
    places = [np.empty((0, 2), int)]
    for window in _damaged_windows(clipped):
        share = ndimage.uniform_filter(clipped[window].astype(np.float32), width)
        places.append(np.argwhere(share > _HOPELESS) + [side.start for side in window])
    return np.concatenate(places)


def _damaged_windows(clipped: np.ndarray) -> list[tuple[slice, ...]]:
    rows, columns = (-(-size // _TILE_PX) for size in clipped.shape)
    y, x = np.divmod(np.flatnonzero(clipped), clipped.shape[1])
    tiles = y // _TILE_PX * columns + x // _TILE_PX
    counts = np.bincount(tiles, minlength=rows * columns).reshape(rows, columns)
    groups, _ = ndimage.label(ndimage.binary_dilation(counts > _HARMLESS_PX, np.ones((3, 3))))
    return [
        tuple(slice(tiles.start * _TILE_PX, tiles.stop * _TILE_PX) for tiles in box)
        for box in ndimage.find_objects(groups)
    ]


def _lost_light(images: np.ndarray, clipped: np.ndarray, sideband: Sideband) -> np.ndarray:
    """What to add to each image's clipped pixels to leave least power outside the discs."""
    # The margin is unknown too, which lets the fringes run out instead of wrapping around.
    _, height, width = images.shape
    shape = [scipy.fft.next_fast_len(n + _TILE_PX // 2, True) for n in (height, width)]
    margins = (0, 0), (0, shape[0] - height), (0, shape[1] - width)
    unknown = np.pad(clipped, margins, constant_values=True).astype(np.float32)
    fy, fx = scipy.fft.fftfreq(shape[0])[:, None], scipy.fft.rfftfreq(shape[1])

    def distance_to(orders: tuple[int, ...]) -> np.ndarray:
        offsets = ((fy - k * sideband.fy, fx - k * sideband.fx) for k in orders)
        squares = (sum(np.float32(f - f.round()) ** 2 for f in pair) for pair in offsets)
        return np.sqrt(reduce(np.minimum, squares))

    nearest, overtone = distance_to((-1, 0, 1)), distance_to((-4, -3, -2, 2, 3, 4))
    penalty = np.clip(nearest / sideband.radius - 0.4, 0, 1) ** 2
    # With about three or four pixels a fringe, the overtones of clipping fall inside the discs.
    penalty += 0.1 * (nearest / (nearest + overtone + 1e-9)) ** 4

    def gradient(values: np.ndarray) -> np.ndarray:
        return scipy.fft.irfft2(scipy.fft.rfft2(values) * penalty, shape) * unknown

    wanted = -gradient(np.pad(images - images.mean(axis=(1, 2), keepdims=True), margins))
    return np.maximum(_conjugate_gradients(gradient, wanted)[:, :height, :width], 0)


def _conjugate_gradients(
    operator: Callable[[np.ndarray], np.ndarray], wanted: np.ndarray
) -> np.ndarray:
    """Solve `operator(x) = wanted` for each image of a stack. SciPy solves one at a time."""

    def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.vecdot(a.reshape(len(a), -1), b.reshape(len(b), -1))[:, None, None]

    found, residual, direction = np.zeros_like(wanted), wanted.copy(), wanted.copy()
    square = dot(residual, residual)
    enough = _TOLERANCE**2 * square
    for _ in range(_ITERATIONS):
        if not (unsolved := square > enough).any():
            break
        change = operator(direction)
        step = unsolved * square / (dot(direction, change) + 1e-30)
        found += step * direction
        residual -= step * change
        square, last = dot(residual, residual), square
        direction *= unsolved * square / (last + 1e-30)
        direction += residual
    return found
