"""Moving views and volumes from one grid to another. All grids share their middle."""

from functools import cache

import numpy as np

from napari_holotomo.tomography.filters import blur, extreme_nearby, separable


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


def turned(volume: np.ndarray, rotations: np.ndarray, slice_px: int = 1) -> np.ndarray:
    """A cube as the lab sees it in each pose, in slices across the beam: `(slice, view, y, x)`."""
    from napari_holotomo.tomography.solve import kernels

    size = len(volume)
    result = np.zeros((size // slice_px, len(rotations), size, size), np.float32)
    padded = np.zeros((size + 1,) * 3, np.float32)
    padded[:-1, :-1, :-1] = slice_px * volume
    kernels.sample_turned(padded, np.ascontiguousarray(rotations, float), result)
    return result


def moved(
    volume: np.ndarray,
    by_px: np.ndarray,
    shape: tuple[int, ...],
    old_voxel_px: float = 1.0,
    new_voxel_px: float = 1.0,
) -> np.ndarray:
    """The volume moved by (x, y, z) and put on another grid, by sinc interpolation."""
    matrices = []
    for old, new, shift in zip(volume.shape, shape, by_px[::-1], strict=True):
        places = (np.arange(new) - (new - 1) / 2) * new_voxel_px - shift
        apart = places[:, None] - (np.arange(old) - (old - 1) / 2) * old_voxel_px
        coarser = max(old_voxel_px, new_voxel_px)
        inside = np.abs(places[:, None]) < old * old_voxel_px / 2
        matrices.append((np.sinc(apart / coarser) * inside * old_voxel_px / coarser).astype("f4"))
    return separable(volume, matrices)


def onto_the_maps(
    cube: np.ndarray, centre_px: np.ndarray, shape: tuple[int, ...], voxel_px: float
) -> np.ndarray:
    """The solver's cube on the grid of the maps, with its middle at (x, y, z).

    Where that grid is finer than light resolves, plain interpolation would blur a membrane and
    ring beside it. So steps are kept steep, within the range of the voxels around them.
    """

    def placed(volume: np.ndarray) -> np.ndarray:
        return moved(volume, centre_px, shape, old_voxel_px=voxel_px)

    if voxel_px < 1.25:
        return placed(cube)
    lowest, highest = (placed(extreme_nearby(cube, f)) for f in (np.minimum, np.maximum))
    steep = np.clip(placed(2 * cube - blur(cube, 0.8)), lowest, highest)
    added = moved(steep, -centre_px, cube.shape, new_voxel_px=voxel_px) - cube
    return steep - placed(blur(added, 1.5))  # no mass is gained or lost
