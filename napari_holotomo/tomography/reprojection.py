"""How well a volume explains the views that it was made from."""

import numpy as np
from scipy import sparse

from napari_holotomo.tomography.filters import gaussian_matrix, separable

_VIEWS = 16
_SMALL_PX = 32


def view_error(delay: np.ndarray, phase: np.ndarray, angles: np.ndarray) -> float:
    """‖projected − measured‖ / ‖measured‖, over views that are smoothed beyond diffraction's reach.

    `delay` is the phase per voxel `(z, y, x)`, and the roll is about y.
    """
    width, height, _ = delay.shape
    step = max(1, width // _SMALL_PX)
    along_y, along_x = (gaussian_matrix(size, 1.2 * step, step) for size in (height, width))
    chosen = np.unique(np.linspace(0, len(angles) - 1, _VIEWS).astype(int))
    measured = separable(phase[chosen], [along_y, along_x])
    small = separable(delay, [along_x, along_y, along_x]).transpose(0, 2, 1)
    size = len(small)
    x = np.arange(size) - (size - 1) / 2
    cos, sin = (f(angles[chosen])[:, None, None] for f in (np.cos, np.sin))
    place = (x * cos + x[:, None] * sin + (size - 1) / 2).reshape(len(chosen), -1)
    place = np.clip(place, 0, size - 1.001)
    left = place.astype(int) + size * np.arange(len(chosen))[:, None]
    voxel = np.broadcast_to(np.arange(size**2), left.shape).ravel()
    shape = (len(chosen) * size, size**2)
    project = sparse.coo_array(((1 - place % 1).ravel(), (left.ravel(), voxel)), shape)
    project += sparse.coo_array(((place % 1).ravel(), (left.ravel() + 1, voxel)), shape)
    projected = project @ small.reshape(size**2, -1) * (width - 1) / (size - 1)
    error = projected.reshape(len(chosen), size, -1).swapaxes(1, 2) - measured
    return round(float(np.linalg.norm(error) / np.linalg.norm(measured)), 4)
