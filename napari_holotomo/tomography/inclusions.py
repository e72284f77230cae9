"""Small, bright bodies in a cell, such as lipid droplets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage.segmentation import watershed

from napari_holotomo.tomography.filters import blur, robust_sd
from napari_holotomo.tomography.locate import bounding_box
from napari_holotomo.tomography.segment import checked_mask
from napari_holotomo.tomography.tomogram import Tomogram

_LEAST_EXCESS = 0.012  # RI above the surroundings; less is the cytoplasm's own texture
_LIPID_EXCESS = 0.05  # more than any nucleus, so such a body may be larger
_LARGEST, _LARGEST_LIPID = 0.33, 0.55  # radii, as fractions of the cell's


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
    radius_px = (3 * np.count_nonzero(inside) / (4 * np.pi)) ** (1 / 3)
    sigma_px = max(0.6, 0.1 / tomogram.voxel_size_um)
    smooth = blur(tomogram.ri[box] - np.float32(tomogram.medium_index), sigma_px)
    least = max(_LEAST_EXCESS, 8 * robust_sd((smooth - blur(smooth, 2 * sigma_px))[inside]))

    bright = inside & (smooth > np.quantile(smooth[inside], 0.4) + least)
    peaks = np.argwhere(bright & (smooth == ndimage.maximum_filter(smooth, 3)))
    bodies, seeds = np.zeros(inside.shape, bool), np.zeros(inside.shape, np.int32)
    count = 0
    for peak in peaks[np.argsort(-smooth[tuple(peaks.T)], kind="stable")]:
        reach = int(2 * _LARGEST_LIPID * radius_px)
        window = tuple(slice(max(at - reach, 0), at + reach + 1) for at in peak)
        centre = tuple(at - part.start for at, part in zip(peak, window, strict=True))
        body = _body(smooth[window], inside[window], centre, least, radius_px)
        if body is not None:
            count += 1
            bodies[window] |= body
            seeds[tuple(peak)] = count

    labels = np.zeros(cell.shape, np.int32)
    if count:
        labels[box] = watershed(-smooth, seeds, mask=bodies)
    sizes = np.bincount(labels[box].ravel(), minlength=count + 1)[1:]
    return Inclusions(labels, count, sizes * tomogram.voxel_size_um**3)


def _body(
    smooth: np.ndarray, inside: np.ndarray, peak: tuple[int, ...], least: float, radius_px: float
) -> np.ndarray | None:
    """The inclusion around a local maximum, unless it is a ripple or a nucleus."""

    def above(level: float) -> np.ndarray:
        labels, _ = ndimage.label(inside & (smooth >= level))
        return labels == labels[peak]

    top = float(smooth[peak])
    around = float(np.median(smooth[::2, ::2, ::2][inside[::2, ::2, ::2]]))
    summit = above(top - max(0.25 * (top - around), least / 2))
    if np.count_nonzero(smooth[summit] >= top) > 1 and smooth[summit].max() > top:
        return None  # a shoulder of a higher peak
    # What surrounds it may be the nucleus rather than the cytoplasm.
    near = bounding_box(summit, max(3, int(np.count_nonzero(summit) ** (1 / 3))))
    around = max(around, float(np.median(smooth[near][inside[near]])))
    if top - around < least:
        return None
    body = above((top + around) / 2)
    largest = _LARGEST_LIPID if top - around > _LIPID_EXCESS else _LARGEST
    return body if np.count_nonzero(body) < 4 / 3 * np.pi * (largest * radius_px) ** 3 else None
