"""How fine a detail a volume holds, and how well it explains its views."""

import numpy as np
from scipy import ndimage

from napari_holotomo.core.sampling import spread
from napari_holotomo.tomography.solve.grids import resample, turned
from napari_holotomo.tomography.solve.spectra import Caps

_AGREEMENT = 0.143  # Rosenthal and Henderson (2003)
_SMALL_PX = 32


def resolution_px(caps: Caps, field: np.ndarray) -> float:
    """The finest period on which two halves of the views agree (Fourier shell correlation)."""
    side = caps.size | 1
    bins, values = caps.bins(side).reshape(caps.views, -1), caps.values(field)
    halves = []
    for half in (slice(0, None, 2), slice(1, None, 2)):
        where, what = bins[half].ravel(), values[half].ravel()
        real, imaginary, counts = (
            np.bincount(where, v, side**3) for v in (what.real, what.imag, None)
        )
        sums = np.stack([real + real[::-1], imaginary - imaginary[::-1]])  # the volume is real
        halves.append(sums / np.maximum(counts + counts[::-1], 1))
    squares = (np.arange(side) - side // 2) ** 2
    shells = (
        np.rint(np.sqrt(squares[:, None, None] + squares[:, None] + squares)).astype(int).ravel()
    )
    # Sums over three shells, because a round cell has next to no signal in some.
    shared, first, second = (
        ndimage.uniform_filter1d(np.bincount(shells, (a * b).sum(axis=0))[: side // 2 + 1], 3)
        for a, b in (halves, [halves[0]] * 2, [halves[1]] * 2)
    )
    agrees = shared > _AGREEMENT * np.sqrt(np.abs(first * second))
    finest = len(agrees) - 1 if agrees.all() else max(int(np.argmin(agrees)) - 0.5, 1)
    return (side - 1) / finest


def view_error(delay: np.ndarray, phase: np.ndarray, rotations: np.ndarray) -> float:
    """‖projected − measured‖ / ‖measured‖, over views that are smoothed beyond diffraction's reach.

    `delay` is a cube of the phase in each voxel, and `phase` its square, centred views.
    """
    size = min(len(delay), _SMALL_PX)
    small, chosen = resample(delay, size, 3) * (len(delay) / size), spread(len(phase), 16)
    projected = np.array([turned(small, rotations[view]).sum(axis=0) for view in chosen])
    projected, measured = (
        ndimage.gaussian_filter(views, (0, 1.2, 1.2))
        for views in (projected, resample(phase[chosen], size))
    )
    return round(float(np.linalg.norm(projected - measured) / np.linalg.norm(measured)), 4)
