"""A cell's numbers, from its tomogram."""

from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha
from napari_holotomo.tomography.errors import CUT_OFF
from napari_holotomo.tomography.filters import rough_blur
from napari_holotomo.tomography.readout.compartments import find_compartments
from napari_holotomo.tomography.readout.inclusions import Inclusions, find_inclusions
from napari_holotomo.tomography.readout.nucleus import find_nucleus
from napari_holotomo.tomography.readout.regions import bounding_box
from napari_holotomo.tomography.readout.segment import Segmentation
from napari_holotomo.tomography.tomogram import Tomogram


def _readout(words: str, unit: str = "", form: str = ".1f") -> Any:
    """A field that is also a column: its name and unit for people, and its format in text."""
    return field(metadata={"label": (words, unit), "form": form})


@dataclass(frozen=True)
class CellReadouts:
    """A cell's numbers. Each is also a column of cells.csv.

    Attributes
    ----------
    dry_mass_pg
        Of the cell with its blurred rim. It is negative for a bubble.
    sphericity, volume_fl, surface_um2, equivalent_radius_um
        Of the cell's closed surface.
    mean_ri
        The RI that the whole mass gives to this volume, so that
        dry mass = (`mean_ri` − medium) × volume / α.
    ri_sd
        The SD of the voxels inside the cell, without its blurred rim.
    inclusion_count, inclusion_volume_fl, inclusion_dry_mass_pg
        Totals over the small, dense bodies, such as lipid droplets.
    mean_ri_inside
        The mean of the voxels inside the surface. The blur moves some mass out of the surface, so
        it is closer to the medium than `mean_ri` is.
    nucleus_volume_fl, nucleus_dry_mass_pg, nucleus_mean_ri
        Of the voxels in the nucleus. All of the nucleus's readouts are NaN where none is seen.
    nucleus_volume_fraction, nucleus_mass_fraction
        The nucleus's share of the cell, from 0 to 1.
    nucleus_ri_difference
        The nucleus's median RI less the cytoplasm's: positive if it is denser, negative if thinner.
    """

    dry_mass_pg: float = _readout("Dry mass", "pg")
    sphericity: float = _readout("Sphericity", form=".3f")
    volume_fl: float = _readout("Volume", "fL")
    surface_um2: float = _readout("Surface", "µm²")
    equivalent_radius_um: float = _readout("Equivalent radius", "µm", ".2f")
    mean_ri: float = _readout("RI from mass", form=".4f")
    ri_sd: float = _readout("SD of RI", form=".4f")
    inclusion_count: int = _readout("Inclusions", form="d")
    inclusion_volume_fl: float = _readout("Inclusion volume", "fL")
    inclusion_dry_mass_pg: float = _readout("Inclusion dry mass", "pg", ".2f")
    mean_ri_inside: float = _readout("Mean RI inside", form=".4f")
    nucleus_volume_fl: float = _readout("Nucleus volume", "fL")
    nucleus_dry_mass_pg: float = _readout("Nucleus dry mass", "pg")
    nucleus_mean_ri: float = _readout("Nucleus mean RI", form=".4f")
    nucleus_volume_fraction: float = _readout("Nucleus share of volume", form=".1%")
    nucleus_mass_fraction: float = _readout("Nucleus share of mass", form=".1%")
    nucleus_ri_difference: float = _readout("Nucleus RI − cytoplasm", form="+.4f")


READOUT_LABELS = {each.name: each.metadata["label"] for each in fields(CellReadouts)}
READOUT_FORMS = {each.name: each.metadata["form"] for each in fields(CellReadouts)}


def measure(
    tomogram: Tomogram,
    *,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    level: float | None = None,
    mask: ArrayLike | None = None,
    nucleus: ArrayLike | None = None,
    inclusions: ArrayLike | None = None,
) -> CellReadouts:
    """Measure the main cell of a tomogram, with its nucleus and its inclusions.

    Every mask has the shape of `tomogram.ri`, and is not zero inside.

    Parameters
    ----------
    tomogram
        A reconstructed or an opened tomogram.
    alpha_ml_per_g
        The refractive-index increment for dry mass, in mL/g.
    level
        The RI at the cell's surface. By default it is fitted to the cell's rim.
    mask
        The cell, as corrected by hand. It overrules the surface only where the two differ.
    nucleus
        A mask of the nucleus, in place of the automatic one. An empty mask says that there is none.
    inclusions
        A mask or labels of the inclusions, in place of the automatic ones. Each connected part of
        one value is an inclusion.

    Returns
    -------
    CellReadouts
        Their names end in their unit, as in `volume_fl`. Those of the nucleus are NaN where none
        is seen.

    Raises
    ------
    HolotomoError
        If no cell stands out, the edge of the field cuts through it, there is no surface at
        `level`, or a mask has another shape.
    """
    parts = find_compartments(
        tomogram, level=level, mask=mask, nucleus=nucleus, inclusions=inclusions
    )
    return measure_segmentation(
        tomogram, parts.surface, alpha_ml_per_g, parts.nucleus, parts.inclusions
    )


def measure_segmentation(
    tomogram: Tomogram,
    surface: Segmentation,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    nucleus: np.ndarray | None = None,
    inclusions: Inclusions | None = None,
) -> CellReadouts:
    """The readouts inside a surface that is already at hand.

    `nucleus` is from `find_nucleus` and `inclusions` from `find_inclusions`, or are found here.
    """
    alpha = check_alpha(alpha_ml_per_g)
    voxel_um, medium = tomogram.voxel_size_um, tomogram.medium_index
    _check_whole(surface.mask, tomogram.settings.get("axis"))
    if inclusions is None:
        inclusions = find_inclusions(tomogram, surface.mask)
    if nucleus is None:
        nucleus = find_nucleus(tomogram, surface, inclusions)

    # Volume and area are those of one closed mesh, so the sphericity cannot exceed 1.
    vertices = np.array(surface.vertices.T, float, order="C") * voxel_um
    first, second, third = (vertices.take(corners, axis=1) for corners in surface.faces.T)
    (a, b, c), (d, e, f) = second - first, third - first
    doubled_areas = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    area = float(np.linalg.norm(doubled_areas, axis=0).sum()) / 2
    volume = abs(float((first * doubled_areas).sum())) / 6

    # Single precision is enough for the sum of one row.
    rows = np.vecdot(tomogram.ri - np.float32(medium), surface.share)
    path_fl = float(rows.sum(dtype=float)) * voxel_um**3
    box = bounding_box(surface.mask, int(2 * surface.rim_width_px) + 1)
    contrast, mask = tomogram.ri[box] - np.float32(medium), surface.mask[box]
    # The rim's slope is the microscope's blur, not variation within the cell.
    core = mask & (rough_blur(mask, surface.rim_width_px / 2.5) > 0.97)
    core = core if core.any() else mask
    in_nucleus = contrast[nucleus[box]]
    nucleus_fl = in_nucleus.size * voxel_um**3 or np.nan
    nucleus_path_fl = float(np.sum(in_nucleus, dtype=float)) * voxel_um**3 or np.nan
    return CellReadouts(
        dry_mass_pg=path_fl / alpha,
        sphericity=(36 * np.pi * volume**2) ** (1 / 3) / area,
        volume_fl=volume,
        surface_um2=area,
        equivalent_radius_um=(3 * volume / (4 * np.pi)) ** (1 / 3),
        mean_ri=medium + path_fl / volume,
        ri_sd=float(np.std(contrast[core], dtype=float)),
        inclusion_count=inclusions.count,
        inclusion_volume_fl=float(inclusions.volumes_fl.sum()),
        inclusion_dry_mass_pg=float(inclusions.dry_masses_pg(alpha).sum()),
        mean_ri_inside=medium + float(np.mean(contrast[mask], dtype=float)),
        nucleus_volume_fl=nucleus_fl,
        nucleus_dry_mass_pg=nucleus_path_fl / alpha,
        nucleus_mean_ri=medium + nucleus_path_fl / nucleus_fl,
        nucleus_volume_fraction=nucleus_fl / volume,
        nucleus_mass_fraction=nucleus_path_fl / path_fl,
        nucleus_ri_difference=_median(in_nucleus) - _median(contrast[core & ~nucleus[box]]),
    )


def _median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else np.nan


def _check_whole(mask: np.ndarray, axis: str | None) -> None:
    """Refuse a cell that the edge of the field cuts through."""
    inner = mask[1:-1, 1:-1, 1:-1]
    if axis is not None:
        z, y, x = np.ogrid[tuple(slice(-(size - 3) / 2, size / 2 - 1) for size in mask.shape)]
        inner = inner & (np.abs(np.hypot(z, x if axis == "y" else y) - len(mask) / 2) >= 0.5)
    voxels = np.count_nonzero(mask)
    if voxels - np.count_nonzero(inner) > 0.25 * voxels ** (2 / 3):
        raise HolotomoError(
            "The cell's surface runs into the edge of the field, so part of the cell is missing. "
            "Give frames that hold the whole cell in every view, with some medium around it.",
            status=CUT_OFF,
        )
