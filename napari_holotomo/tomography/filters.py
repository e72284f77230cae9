"""Gaussian filters as matrix products, whose cost does not grow with their width."""

import numpy as np

from napari_holotomo.core.threads import one_blas_thread


def gaussian_matrix(size: int, sigma_px: float, step: int = 1) -> np.ndarray:
    """Rows of weights that each sum to 1, centred on every `step`-th pixel."""
    centres = np.linspace(0, size - 1, -(-size // step))
    distance = np.abs(centres[:, None] - np.arange(size)) / sigma_px
    weights = np.where(distance < 4.5, np.exp(-(np.minimum(distance, 5) ** 2) / 2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def separable(stack: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Multiply the axes of a volume, or the two of each image in a stack, by their matrices."""
    result = stack.astype(np.float32, copy=False)
    with one_blas_thread():
        if len(matrices) == 3:
            result = (matrices[0] @ result.reshape(len(result), -1)).reshape(-1, *stack.shape[1:])
        result = matrices[-2] @ result
        return (result.reshape(-1, stack.shape[2]) @ matrices[-1].T).reshape(*result.shape[:2], -1)


def blur(volume: np.ndarray, sigma_px: float, step: int = 1) -> np.ndarray:
    """A float32 Gaussian blur, sampled about every `step` voxels."""
    return separable(volume, [gaussian_matrix(size, sigma_px, step) for size in volume.shape])


def robust_sd(values: np.ndarray) -> float:
    """The standard deviation of the bulk of `values`, whatever their outliers."""
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))
