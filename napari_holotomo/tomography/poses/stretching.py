"""The rival explanation: a cell that does not turn, and is only stretched and squeezed.

Its outline changes just as that of a rolling oval cell does, but what lies inside keeps its place.
"""

import numpy as np
from scipy import ndimage

from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.prepare.views import Views


def stretching_residuals(views: Views, moments: Moments, chosen: np.ndarray) -> np.ndarray:
    """What is left of the `chosen` views if each is one picture, stretched to that view's shape."""
    maps, places = views.small[0][chosen], views.small[1]
    maps /= maps.sum(axis=(1, 2), keepdims=True)
    points = np.stack(
        np.meshgrid(*[np.arange(len(places)) - (len(places) - 1) / 2] * 2, indexing="ij")
    )
    masses = np.maximum(maps - 0.05 * maps.max(axis=(1, 2), keepdims=True), 0)
    shapes = np.tensordot(masses, points[:, None] * points, ((1, 2), (2, 3)))
    shapes /= masses.sum(axis=(1, 2))[:, None, None]

    # The stretch without any turn that takes the average shape to each view's.
    root = _square_root(shapes.mean(axis=0))
    stretches = np.linalg.inv(root) @ _square_root(root @ shapes @ root) @ np.linalg.inv(root)

    picture = _stretched(maps, stretches).mean(axis=0, keepdims=True)
    predicted = _stretched(picture, np.linalg.inv(stretches))
    return moments.values[:, chosen] - Moments.of(views, moments.highest_order, predicted).values


def _stretched(pictures: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """One picture, or one a matrix, read where each matrix takes its pixels. Mass is kept."""
    from napari_holotomo.tomography.poses import kernels

    size = pictures.shape[1]
    to_spline = ndimage.spline_filter1d(np.eye(size), axis=0, mode="mirror")
    to_spline = np.pad(to_spline, ((2, 2), (0, 0)), "reflect")
    result = np.zeros((len(matrices), size, size))
    kernels.sample_splines(to_spline @ pictures @ to_spline.T, matrices, result)
    return result * np.linalg.det(matrices)[:, None, None]


def _square_root(matrices: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrices)
    return vectors * np.sqrt(np.maximum(values, 1e-6))[..., None, :] @ vectors.mT
