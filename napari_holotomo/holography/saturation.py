"""Restore the fringe crests that a saturated camera has cut off.

Clipping flattens the amplitude in the camera's plane. That would mislead the autofocus, and lower a
cell's mass by a tenth. A hologram fills only three discs of its spectrum, so the remaining pixels
determine the lost ones.
"""

from functools import reduce

import numpy as np
import scipy.fft
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, cg

from napari_holotomo.core.arrays import Array, count_each, like, namespace, to_numpy
from napari_holotomo.holography.carrier import Sideband

_TILE_PX = 16
_HARMLESS = 0.06  # the share of a tile that may be clipped without a notable error
_HARMLESS_PX = _HARMLESS * _TILE_PX**2
_ITERATIONS = 30
_HOPELESS = 0.6  # where this share is clipped, too little of each fringe is left to restore it


def restore_crests(holograms: Array, sideband: Sideband) -> tuple[Array, set[int]]:
    """`(frame, y, x)` holograms, with saturated pixels filled in where there are many.

    Also returns the frames in which that was needed.
    """
    xp = namespace(holograms)
    clipped = holograms == xp.max(holograms, axis=(1, 2), keepdims=True)
    restored, damaged = holograms, set()
    for frame in np.flatnonzero(count_each(clipped) > _HARMLESS_PX).tolist():
        mask = to_numpy(clipped[frame, ...])
        for window in _damaged_windows(mask):
            if restored is holograms:
                restored = xp.astype(holograms, xp.float32)
            image = restored[frame, *window]
            lost = _lost_light(to_numpy(image), mask[window], sideband)
            restored[frame, *window] = image + like(lost.astype(np.float32), image)
            damaged.add(frame)
    return restored, damaged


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


def _lost_light(image: np.ndarray, clipped: np.ndarray, sideband: Sideband) -> np.ndarray:
    """What to add to the clipped pixels to leave least power outside the discs."""
    # The margin is unknown too, which lets the fringes run out instead of wrapping around.
    shape = [scipy.fft.next_fast_len(n + _TILE_PX // 2, True) for n in image.shape]
    margins = [(0, p - n) for p, n in zip(shape, image.shape, strict=True)]
    unknown = np.pad(clipped, margins, constant_values=True)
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

    operator = LinearOperator(
        (unknown.size,) * 2, lambda v: gradient(v.reshape(shape)).ravel(), dtype=np.float32
    )
    wanted = -gradient(np.pad(image - image.mean(), margins)).ravel()
    lost = cg(operator, wanted, rtol=0.003, maxiter=_ITERATIONS)[0].reshape(shape)
    return np.maximum(lost[: image.shape[0], : image.shape[1]], 0)
