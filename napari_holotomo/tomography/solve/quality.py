"""How fine a detail a volume holds, and how well it explains its views."""

import numpy as np
from scipy import ndimage

from napari_holotomo.core.sampling import spread
from napari_holotomo.tomography.solve.grids import resample, turned
from napari_holotomo.tomography.solve.spectra import Caps

_AGREEMENT = 0.143  # Rosenthal and Henderson (2003)
SMALL_PX = 32


def resolution_px(caps: Caps, values: np.ndarray) -> float:
    """The finest period on which two halves of the views agree (Fourier shell correlation)."""
    side = caps.size | 1
    bins, middle = caps.bins(side), side**3 // 2
    # The volume is real, so the second half of its spectrum mirrors the first.
    values = np.where(bins > middle, values.conj(), values)
    bins, halves = middle - np.abs(bins - middle), []
    for half in (slice(0, None, 2), slice(1, None, 2)):
        sums, counts = np.zeros(middle + 1, np.complex64), np.zeros(middle + 1, np.float32)
        np.add.at(sums, bins[half].ravel(), values[half].ravel())
        np.add.at(counts, bins[half].ravel(), np.float32(1))
        halves.append(sums * (1 / np.maximum(counts, 1)))
    squares = (np.arange(side, dtype=np.float32) - side // 2) ** 2
    radii = np.sqrt(squares[: side // 2 + 1, None, None] + squares[:, None] + squares)
    shells = np.rint(radii).astype(int).ravel()[: middle + 1]
    # Sums over three shells, because a round cell has next to no signal in some.
    shared, first, second = (
        ndimage.uniform_filter1d(np.bincount(shells, (a * b.conj()).real)[: side // 2 + 1], 3)
        for a, b in (halves, [halves[0]] * 2, [halves[1]] * 2)
    )
    agrees = shared > _AGREEMENT * np.sqrt(np.abs(first * second))
    finest = len(agrees) - 1 if agrees.all() else max(int(np.argmin(agrees)) - 0.5, 1)
    return (side - 1) / finest


def view_error(delay: np.ndarray, phase: np.ndarray, rotations: np.ndarray) -> float:
    """‖projected − measured‖ / ‖measured‖, over views that are smoothed beyond diffraction's reach.

    `delay` is a cube of the phase in each voxel, and `phase` its square, centred views.
    """
    size = min(len(delay), SMALL_PX)
    small, chosen = resample(delay, size, 3) * (len(delay) / size), spread(len(phase), 16)
    projected = turned(small, rotations[chosen]).sum(axis=0).transpose(2, 0, 1)
    projected, measured = (
        ndimage.gaussian_filter(views, (0, 1.2, 1.2))
        for views in (projected, resample(phase[chosen], size))
    )
    return round(float(np.linalg.norm(projected - measured) / np.linalg.norm(measured)), 4)
