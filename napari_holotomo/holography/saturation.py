"""Restoring the fringe crests that a saturated camera has cut off.

Clipping flattens the amplitude in the camera's plane, which would mislead the autofocus and cost
a cell a tenth of its mass. A hologram fills only three discs of its spectrum, so the pixels that
are left determine the lost ones.
"""

import numpy as np
import scipy.fft
from scipy import ndimage
from scipy.sparse.linalg import LinearOperator, cg

from napari_holotomo.holography.carrier import Sideband

_TILE_PX = 16
_HARMLESS = 0.06  # share of a tile: so few crests lose next to nothing
_ITERATIONS = 20


def restore_crests(holograms: np.ndarray, sideband: Sideband) -> np.ndarray:
    """`(frame, y, x)` holograms, with saturated pixels filled in where there are many."""
    clipped = holograms == holograms.max(axis=(1, 2), keepdims=True)
    restored = holograms
    for frame, mask in enumerate(clipped):
        for window in _damaged_windows(mask):
            if restored is holograms:
                restored = holograms.astype(np.float32)
            image = restored[frame][window]
            image += _lost_light(image, mask[window], sideband)
    return restored


def _damaged_windows(clipped: np.ndarray) -> list[tuple[slice, ...]]:
    least = _HARMLESS * _TILE_PX**2
    if np.count_nonzero(clipped) <= least:
        return []
    counts = clipped.view(np.uint8)
    for axis in (0, 1):
        starts = np.arange(0, clipped.shape[axis], _TILE_PX)
        counts = np.add.reduceat(counts, starts, axis=axis, dtype=np.uint16)
    groups, _ = ndimage.label(ndimage.binary_dilation(counts > least, np.ones((3, 3))))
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
    nearest = np.min(
        [
            np.hypot((fy - k * sideband.fy + 0.5) % 1 - 0.5, (fx - k * sideband.fx + 0.5) % 1 - 0.5)
            for k in (-1, 0, 1)
        ],
        axis=0,
    )
    penalty = np.clip(nearest / sideband.radius - 0.4, 0, 1).astype(np.float32) ** 2

    def gradient(values: np.ndarray) -> np.ndarray:
        return scipy.fft.irfft2(scipy.fft.rfft2(values) * penalty, shape) * unknown

    operator = LinearOperator(
        (unknown.size,) * 2, lambda v: gradient(v.reshape(shape)).ravel(), dtype=np.float32
    )
    wanted = -gradient(np.pad(image - image.mean(), margins)).ravel()
    lost = cg(operator, wanted, rtol=0.01, maxiter=_ITERATIONS)[0].reshape(shape)
    return np.maximum(lost[: image.shape[0], : image.shape[1]], 0)
