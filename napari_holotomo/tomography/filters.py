"""Gaussian filters as matrix products, which are many times faster than SciPy's."""

from functools import lru_cache

import numpy as np

from napari_holotomo.core.threads import on_all_cores, one_blas_thread

_BAND_ROWS = 16
_LARGE_VALUES = 250_000
_ENOUGH_VALUES = 100_000  # to give an SD to half a percent


@lru_cache(64)
def gaussian_matrix(size: int, sigma_px: float, step: int = 1) -> np.ndarray:
    """Rows of weights that each sum to 1, centred on every `step`-th pixel."""
    centres = np.linspace(0, size - 1, -(-size // step))
    distance = np.abs(centres[:, None] - np.arange(size)) / sigma_px
    weights = np.where(distance < 4.5, np.exp(-(np.minimum(distance, 5) ** 2) / 2), 0)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def separable(stack: np.ndarray, matrices: list[np.ndarray]) -> np.ndarray:
    """Multiply the axes of a volume, or the two of each image in a stack, by their matrices."""
    stack = np.ascontiguousarray(stack, np.float32)
    *through, down, across = matrices
    count = len(through[0]) if through else len(stack)
    result = np.empty((count, len(down), len(across)), np.float32)
    # A large volume goes in slabs that fit in the cache. The zeros of a narrow filter are left out.
    is_large, whole = max(stack.size, result.size) > _LARGE_VALUES, [(slice(None), slice(None))]
    slabs = _bands(through[0] if through else np.eye(count)) if is_large else whole
    strips, columns = (
        _bands(matrix, rows) if is_large and np.mean(matrix != 0) < 0.25 else whole
        for matrix, rows in ((down, _BAND_ROWS), (across, 2 * _BAND_ROWS))
    )

    def fill(slab: tuple[slice, slice]) -> None:
        new, old = slab
        planes = stack[old]
        if through:
            planes = through[0][new, old] @ planes.reshape(len(planes), -1)
            planes = planes.reshape(-1, *stack.shape[1:])
        rows = np.empty((len(planes), len(down), stack.shape[2]), np.float32)
        for part, used in strips:
            np.matmul(down[part, used], planes[:, used], out=rows[:, part])
        flat, out = rows.reshape(-1, stack.shape[2]), result[new].reshape(-1, len(across))
        for part, used in columns:
            np.matmul(flat[:, used], across[part, used].T, out=out[:, part])

    with one_blas_thread():
        on_all_cores(fill, slabs)
    return result


def _bands(matrix: np.ndarray, rows: int = _BAND_ROWS) -> list[tuple[slice, slice]]:
    """Blocks of rows, each with the columns in which it is not zero."""
    starts = range(0, len(matrix), rows)
    used = np.logical_or.reduceat(matrix != 0, starts)
    firsts, ends = used.argmax(axis=1), matrix.shape[1] - used[:, ::-1].argmax(axis=1)
    return [
        (slice(start, start + rows), slice(first, end))
        for start, first, end in zip(starts, firsts, ends, strict=True)
    ]


def blur(volume: np.ndarray, sigma_px: float, step: int = 1) -> np.ndarray:
    """A float32 Gaussian blur, sampled about every `step` voxels."""
    return separable(volume, [gaussian_matrix(size, sigma_px, step) for size in volume.shape])


def rough_blur(volume: np.ndarray, sigma_px: float) -> np.ndarray:
    """A blur to within about 1%. A wide one is made on a coarser grid, which is faster."""
    if (step := min(int(sigma_px / 1.3), min(volume.shape) // 4)) < 2:
        return blur(volume, sigma_px)
    narrower_px = (sigma_px**2 - step**2 / 6) ** 0.5  # interpolation blurs too
    return resized(blur(volume, narrower_px, step), volume.shape)


def resized(volume: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Linear interpolation, which undoes the sampling of `blur`."""
    matrices = [
        np.maximum(1 - np.abs(np.linspace(0, old - 1, new)[:, None] - np.arange(old)), 0)
        for old, new in zip(volume.shape, shape, strict=True)
    ]
    return separable(volume, [matrix.astype(np.float32) for matrix in matrices])


def extreme_nearby(volume: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """The `np.minimum` or the `np.maximum` of the 3 × 3 × 3 voxels around each."""
    result = np.pad(volume, 1, "edge")
    for axis in range(3):
        along = result.swapaxes(0, axis)
        result = extreme(extreme(along[:-2], along[1:-1]), along[2:]).swapaxes(0, axis)
    return result


def robust_sd(values: np.ndarray) -> float:
    """The standard deviation of the bulk of `values`, whatever their outliers."""
    values = values.ravel()[:: 1 + values.size // _ENOUGH_VALUES]
    return 1.4826 * float(np.median(np.abs(values - np.median(values))))
