"""Small, bright bodies in a cell, such as lipid droplets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import flood, watershed

from napari_holotomo.tomography.filters import blur, robust_sd
from napari_holotomo.tomography.readout.locate import bounding_box
from napari_holotomo.tomography.readout.segment import checked_mask
from napari_holotomo.tomography.tomogram import Tomogram

_LEAST_EXCESS = 0.006  # RI above the surroundings; less is the cytoplasm's own texture
_LIPID_EXCESS = 0.04  # more than a nucleus has, so such a body may be larger
_LARGEST, _LARGEST_LIPID = 0.3, 0.5  # radii, as fractions of the cell's


@dataclass(frozen=True, eq=False)
class Inclusions:
    """`labels` is int32 `(z, y, x)`: 0, or 1 to `count` in the order of `volumes_fl`."""

    labels: np.ndarray
    count: int
    volumes_fl: np.ndarray


def find_inclusions(tomogram: Tomogram, mask: ArrayLike) -> Inclusions:
    """The bodies in `mask` that stand out from their surroundings, outlined at half height."""
    cell = checked_mask(mask, tomogram)
    box = bounding_box(cell, 2)
    inside = cell[box]
    sigma_px = max(0.6, 0.1 / tomogram.voxel_size_um)
    smooth = blur(tomogram.ri[box] - np.float32(tomogram.medium_index), sigma_px)
    usual = float(np.median(smooth[inside]))
    noise = robust_sd((smooth - blur(smooth, 2 * sigma_px))[inside])
    # Ringing grows with the cell's contrast, and with that of its brightest droplet.
    least = max(_LEAST_EXCESS, 0.3 * abs(usual), 0.2 * (smooth[inside].max() - usual), 8 * noise)

    bright = inside & (smooth > usual + least)
    peaks = np.argwhere(bright & (smooth == ndimage.maximum_filter(smooth, 3)))
    bodies, seen = np.zeros((2, *inside.shape), bool)
    seeds, count = np.zeros(inside.shape, np.int32), 0
    smooth_inside = np.where(inside, smooth, np.float32(-1))
    for peak in map(tuple, peaks[np.argsort(-smooth[tuple(peaks.T)], kind="stable")]):
        if seen[peak]:
            continue
        top = float(smooth[peak])
        summit = _above(smooth_inside, peak, top - max(0.18 * (top - usual), least / 2))
        shoulder = (seen & summit).any()
        seen |= summit
        if shoulder:
            continue
        # What surrounds it may be the nucleus rather than the cytoplasm.
        near = bounding_box(summit, max(3, int(np.count_nonzero(summit) ** (1 / 3))))
        excess = top - max(usual, float(np.median(smooth[near][inside[near]])))
        if excess < least:
            continue
        body = _above(smooth_inside, peak, top - excess / 2)
        largest = _LARGEST_LIPID if excess > _LIPID_EXCESS else _LARGEST
        if np.count_nonzero(body) < largest**3 * np.count_nonzero(inside):
            count += 1
            bodies |= body
            seeds[peak] = count

    labels = np.zeros(cell.shape, np.int32)
    if count:
        labels[box] = watershed(-smooth, seeds, mask=bodies)
    sizes = np.bincount(labels[box].ravel(), minlength=count + 1)[1:]
    return Inclusions(labels, count, sizes * tomogram.voxel_size_um**3)


def _above(smooth: np.ndarray, peak: tuple[int, ...], level: float) -> np.ndarray:
    """The voxels that connect to `peak` without dipping below `level`."""
    return flood(smooth >= level, peak, connectivity=1)
