"""The cell's surface: automatic, at a chosen level, or as corrected with a brush."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from skimage.measure import marching_cubes

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.tomography.filters import blur, rough_blur
from napari_holotomo.tomography.readout.locate import Located, locate, main_object
from napari_holotomo.tomography.readout.regions import bounding_box
from napari_holotomo.tomography.readout.rim import boundary_pairs
from napari_holotomo.tomography.tomogram import Tomogram


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A closed surface at the RI `level`, and the voxels inside it.

    `vertices` are voxel coordinates (z, y, x). `share` is the fraction of each voxel's dry mass
    that is the cell's: 1 in `mask`, and fading out over the blurred rim around it.
    """

    level: float
    mask: np.ndarray
    vertices: np.ndarray
    faces: np.ndarray
    share: np.ndarray
    rim_width_px: float


def segment(
    tomogram: Tomogram, level: float | None = None, mask: ArrayLike | None = None
) -> Segmentation:
    """The surface of the main cell, at the RI `level` if given.

    A `mask` (non-zero inside) overrules it wherever the two differ. Where it was left untouched,
    the surface keeps its sub-voxel position, so the readouts change only by what was painted.
    """
    cell, medium = locate(tomogram), tomogram.medium_index
    painted = None if mask is None else checked_mask(mask, tomogram)
    if level is None:
        height = cell.rim.level if painted is None else _level_behind(painted, cell)
    else:
        height = cell.sign * (level - medium)
    highest = float(cell.smooth[cell.body].max())
    if not 0 < height < highest:
        raise HolotomoError(
            f"There is no surface at a level of {medium + cell.sign * height:g}. Choose an RI "
            f"between the medium's {medium:g} and the cell's {medium + cell.sign * highest:.4f}."
        )
    automatic = main_object(cell.smooth, height, cell.body)
    inside = automatic if painted is None else painted

    near = bounding_box(inside | automatic, 5)
    field = (cell.smooth[near] - np.float32(height)) / np.float32(cell.rim.plateau)
    vertices, faces = _mesh(field, automatic[near], inside[near])
    vertices += np.array([part.start for part in near], np.float32)
    # A level above the rim outlines something within the cell, and the rim is not part of that.
    on_rim = float(np.clip(4 * (1 - height / cell.rim.plateau), 0, 1))
    share = np.zeros(inside.shape, np.float32)
    box = bounding_box(inside | automatic, int(3 * cell.rim.width_px) + 3)
    above = cell.smooth[box] > height
    rim_share = _rim_share(above, automatic[box], inside[box], cell.rim.width_px)
    np.maximum(on_rim * rim_share, inside[box], out=share[box])
    return Segmentation(
        medium + cell.sign * height, inside, vertices, faces, share, cell.rim.width_px
    )


def checked_mask(mask: ArrayLike, tomogram: Tomogram) -> np.ndarray:
    """A cell's mask, which may not be empty."""
    painted = painted_mask(mask, tomogram)
    if not painted.any():
        raise HolotomoError("The mask is empty. Paint the cell, or reset the surface.")
    return painted


def painted_mask(mask: ArrayLike, tomogram: Tomogram) -> np.ndarray:
    """True where a mask of the tomogram's shape is not zero."""
    painted = np.asarray(mask) != 0
    if painted.shape != tomogram.ri.shape:
        raise HolotomoError(
            f"The mask has the shape {painted.shape} and the tomogram {tomogram.ri.shape}. "
            "Give a mask of this tomogram."
        )
    return painted


def _level_behind(painted: np.ndarray, cell: Located) -> float:
    """The level that a mask was drawn at before it was painted on, or else the automatic one."""
    high, low = (np.sort(cell.smooth[tuple(side)]) for side in boundary_pairs(painted))
    levels = np.append(cell.rim.level, (low[:-1] + low[1:]) / 2)
    explained = np.searchsorted(low, levels) - np.searchsorted(high, levels)
    best = int(np.argmax(explained))
    clear = explained[best] > max(1.01 * explained[0], 0.6 * len(low))
    clear &= 0 < levels[best] < cell.smooth[cell.body].max()
    return float(levels[best if clear else 0])


def _mesh(
    field: np.ndarray, automatic: np.ndarray, inside: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The zero surface of `field`, moved to the mask's own smooth outline where it was painted."""
    field, overruled = np.clip(field, -0.5, 0.5), automatic != (field > 0)
    field[overruled] = automatic[overruled] - 0.5
    if (edited := inside != automatic).any():
        outline = blur(inside, 1.0) - 0.5
        # A stroke in a single slice is thinner than the blur, and must not vanish in it.
        thin = np.where(inside, outline < -0.06, outline > 0.06)
        outline[thin] = np.where(inside[thin], 0.25, -0.25)
        field += np.minimum(10 * blur(edited, 1.0), 1) * (outline - field)
    doubtful = (inside != (field > 0)) | (np.abs(field) < 1e-4)
    field[doubtful] = np.where(inside[doubtful], 1e-4, -1e-4)
    box = bounding_box(inside, 1)
    vertices, faces, _, _ = marching_cubes(np.pad(field[box], 1, constant_values=-0.5), 0)
    return vertices + np.array([part.start - 1 for part in box], np.float32), faces


def _rim_share(
    above: np.ndarray, automatic: np.ndarray, inside: np.ndarray, width_px: float
) -> np.ndarray:
    """How much of each voxel outside the surface is blur from the part of the cell that is kept."""
    objects, width_px = above | automatic, max(width_px, 3.0)
    kept = rough_blur(objects & inside, width_px)
    share = np.clip(kept * 50, 0, 1)
    if (objects & ~inside).any():
        share *= kept / (rough_blur(objects, width_px) + 1e-12)
    return share * ~objects
