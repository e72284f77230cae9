"""Moving views and volumes from one grid to another. All grids share their middle."""

from functools import cache

import numpy as np

from napari_holotomo.tomography.filters import blur, extreme_nearby, gaussian_matrix, separable


def resample(stack: np.ndarray, size: int, axes: int = 2) -> np.ndarray:
    """Square maps, or with 3 `axes` a cube, on another grid over the same field."""
    if stack.shape[-1] == size:
        return stack
    if np.iscomplexobj(stack):
        result = np.empty((len(stack), size, size), np.complex64)
        result.real, result.imag = resample(stack.real, size), resample(stack.imag, size)
        return result
    return separable(stack, [_resampling(stack.shape[-1], size)] * axes)


@cache
def _resampling(old: int, new: int) -> np.ndarray:
    apart = (np.arange(new)[:, None] + 0.5) / new - (np.arange(old) + 0.5) / old
    waves = sum(np.cos(2 * np.pi * k * apart) for k in range(1, (min(old, new) + 1) // 2))
    return np.asarray((1 + 2 * waves) / old, np.float32)


def turned(
    volume: np.ndarray, rotations: np.ndarray, slice_px: int = 1, radius_px: float = np.inf
) -> np.ndarray:
    """The ball in a cube as the lab sees it, in slices across the beam: `(slice, y, x, view)`."""
    from napari_holotomo.tomography.solve import kernels

    size = len(volume)
    radius_px = min(radius_px, size / 2)
    result = np.zeros((round(2 * radius_px / slice_px), size, size, len(rotations)), np.float32)
    padded = np.zeros((size + 2,) * 3, np.float32)
    padded[1:-1, 1:-1, 1:-1] = slice_px * volume
    rotations = np.ascontiguousarray(rotations, np.float32)
    kernels.sample_turned(padded, rotations, slice_px, float(radius_px), result)
    return result


def moved(
    volume: np.ndarray,
    by_px: np.ndarray,
    shape: tuple[int, ...],
    old_voxel_px: float = 1.0,
    new_voxel_px: float = 1.0,
) -> np.ndarray:
    """The volume moved by (x, y, z) and put on another grid, by sinc interpolation."""
    return separable(volume, _moving(volume.shape, by_px, shape, old_voxel_px, new_voxel_px))


def _moving(
    old_shape: tuple[int, ...],
    by_px: np.ndarray,
    new_shape: tuple[int, ...],
    old_voxel_px: float,
    new_voxel_px: float,
) -> list[np.ndarray]:
    matrices = []
    for old, new, shift in zip(old_shape, new_shape, by_px[::-1], strict=True):
        places = (np.arange(new) - (new - 1) / 2) * new_voxel_px - shift
        apart = places[:, None] - (np.arange(old) - (old - 1) / 2) * old_voxel_px
        coarser = max(old_voxel_px, new_voxel_px)
        inside = np.abs(places[:, None]) < old * old_voxel_px / 2
        weights = np.sinc((apart / coarser).astype(np.float32)) * inside
        matrices.append(weights * np.float32(old_voxel_px / coarser))
    return matrices


def onto_the_maps(
    cube: np.ndarray, centre_px: np.ndarray, shape: tuple[int, ...], voxel_px: float
) -> tuple[np.ndarray, tuple[slice, ...]]:
    """The solver's cube on the grid of the maps with its middle at (x, y, z), and its box there.

    Where that grid is finer than light resolves, plain interpolation would blur a membrane and
    ring beside it. So steps are kept steep, within the range of the voxels around them.
    """
    matrices = _moving(cube.shape, centre_px, shape, voxel_px, 1.0)
    rows = [np.asarray(matrix.any(axis=1)) for matrix in matrices]
    box = tuple(slice(used.argmax(), len(used) - used[::-1].argmax()) for used in rows)
    placing = [matrix[part] for matrix, part in zip(matrices, box, strict=True)]
    if voxel_px < 1.25:
        return separable(cube, placing), box
    steep = separable(2 * cube - blur(cube, 0.8), placing)
    for extreme, bound in ((np.minimum, np.maximum), (np.maximum, np.minimum)):
        bound(steep, separable(extreme_nearby(cube, extreme), placing), out=steep)

    # No mass may be gained or lost. What was added is smooth, so a coarser grid holds it.
    smoothing = gaussian_matrix(len(cube), 1.5)
    coarse = len(cube) // 2
    down, up = _resampling(len(cube), coarse) @ smoothing, _resampling(coarse, len(cube))
    added = separable(steep, [down @ matrix.T / voxel_px for matrix in placing])
    added -= separable(cube, [down] * 3)
    steep -= separable(added, [matrix @ up for matrix in placing])
    return steep, box
