"""A cell's numbers, from its tomogram."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha
from napari_holotomo.tomography.errors import CUT_OFF
from napari_holotomo.tomography.filters import blur
from napari_holotomo.tomography.readout.locate import bounding_box
from napari_holotomo.tomography.readout.segment import Segmentation, segment
from napari_holotomo.tomography.tomogram import Tomogram


@dataclass(frozen=True)
class CellReadouts:
    """dry mass = (mean RI − medium) × volume / α, so it is negative for a bubble."""

    dry_mass_pg: float
    sphericity: float
    volume_fl: float
    surface_um2: float
    equivalent_radius_um: float
    mean_ri: float
    ri_sd: float


READOUT_LABELS = {
    "dry_mass_pg": ("Dry mass", "pg"),
    "sphericity": ("Sphericity", ""),
    "volume_fl": ("Volume", "fL"),
    "surface_um2": ("Surface", "µm²"),
    "equivalent_radius_um": ("Equivalent radius", "µm"),
    "mean_ri": ("Mean RI", ""),
    "ri_sd": ("SD of RI", ""),
}


def measure(
    tomogram: Tomogram,
    *,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    level: float | None = None,
    mask: ArrayLike | None = None,
) -> CellReadouts:
    """The main cell's readouts. `level` and `mask` correct its surface, as in `segment`."""
    return measure_segmentation(tomogram, segment(tomogram, level, mask), alpha_ml_per_g)


def measure_segmentation(
    tomogram: Tomogram, surface: Segmentation, alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G
) -> CellReadouts:
    """The readouts inside a surface that is already at hand."""
    alpha = check_alpha(alpha_ml_per_g)
    voxel_um, medium = tomogram.voxel_size_um, tomogram.medium_index
    _check_whole(surface.mask, tomogram.settings.get("axis"))

    # Volume and area are those of one closed mesh, so the sphericity cannot exceed 1.
    corners = surface.vertices.astype(float)[surface.faces] * voxel_um
    doubled_areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    area = float(np.linalg.norm(doubled_areas, axis=1).sum()) / 2
    volume = abs(float((corners[:, 0] * doubled_areas).sum())) / 6

    box = bounding_box(surface.share > 0)
    contrast, mask = tomogram.ri[box] - np.float32(medium), surface.mask[box]
    path_fl = float(np.sum(contrast * surface.share[box], dtype=float)) * voxel_um**3
    # The rim's slope is the microscope's blur, not variation within the cell.
    core = mask & (blur(mask, surface.rim_width_px / 2.5) > 0.97)
    return CellReadouts(
        dry_mass_pg=path_fl / alpha,
        sphericity=(36 * np.pi * volume**2) ** (1 / 3) / area,
        volume_fl=volume,
        surface_um2=area,
        equivalent_radius_um=(3 * volume / (4 * np.pi)) ** (1 / 3),
        mean_ri=medium + path_fl / volume,
        ri_sd=float(np.std(contrast[core if core.any() else mask], dtype=float)),
    )


def _check_whole(mask: np.ndarray, axis: str | None) -> None:
    """Refuse a cell that the edge of the field cuts through."""
    edge = np.ones(mask.shape, bool)
    edge[1:-1, 1:-1, 1:-1] = False
    if axis is not None:
        z, y, x = np.ogrid[tuple(slice(-(size - 1) / 2, size / 2) for size in mask.shape)]
        edge |= np.abs(np.hypot(z, x if axis == "y" else y) - len(mask) / 2) < 0.5
    if np.count_nonzero(mask & edge) > 0.25 * np.count_nonzero(mask) ** (2 / 3):
        raise HolotomoError(
            "The cell's surface runs into the edge of the field, so part of the cell is missing. "
            "Give frames that hold the whole cell in every view, with some medium around it.",
            status=CUT_OFF,
        )
