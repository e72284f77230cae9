"""Area, mean phase and dry mass of each cell in one phase map."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha, dry_mass_pg
from napari_holotomo.holography.background import BackgroundFitter

_OUTLINE_LEVELS = np.arange(0.2, 0.61, 0.025)  # as fractions of a cell's height
_MIN_HEIGHT_RAD = 0.1
_MIN_AREA_PX = 12


@dataclass(frozen=True)
class PhaseCells:
    """`labels` numbers the cells from 1, as the column `cell` of `table` does."""

    labels: np.ndarray
    table: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.table["cell"])


def measure_cells(
    maps: PhaseMaps, frame: int = 0, alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G
) -> PhaseCells:
    """Find the cells in one phase map, and measure each.

    Area and mean phase are taken inside the outline. Dry mass also counts the blurred rim
    outside it.

    Parameters
    ----------
    maps
        The phase maps, such as those of `reconstruct_phase`.
    frame
        The frame to measure, counted from 0.
    alpha_ml_per_g
        The refractive-index increment α in mL/g, which converts phase to dry mass.

    Returns
    -------
    PhaseCells
        Its `labels` is a `(y, x)` image that numbers the cells from 1. Its `table` has the
        columns `cell`, `y_um`, `x_um`, `area_um2`, `mean_phase_rad`, `dry_mass_pg` and `at_edge`.

        - Without a pixel size, it has `y_px`, `x_px` and `area_px` instead.
        - The dry mass needs both the pixel size and the wavelength.
        - `at_edge` marks cells that the frame cuts, whose area and mass are too low.
        - Phase and mass are NaN for a cell whose rim is steeper than the hologram resolves.

    Raises
    ------
    HolotomoError
        If `alpha_ml_per_g` is not between 0.02 and 1.
    IndexError
        If there is no such frame.
    """
    check_alpha(alpha_ml_per_g)
    phase = maps.phase[frame]
    labels = _outlines(phase)
    count = int(labels.max())
    distance, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    owner = labels[*nearest]
    area_px = np.bincount(labels.ravel(), minlength=count + 1)
    radius_px = np.sqrt(area_px / np.pi)
    rim_px = np.clip(2.5 * _tail_px(phase, labels), 2 + 0.25 * radius_px, 2 + radius_px)
    rows = np.zeros((count, 4))
    for cell, box in enumerate(ndimage.find_objects(labels), start=1):
        margin = int(2 * rim_px[cell]) + 3
        box = tuple(slice(max(0, s.start - margin), s.stop + margin) for s in box)
        nearest_to_cell, inside = owner[box] == cell, labels[box] == cell
        beyond = distance[box] - rim_px[owner[box]]
        around = nearest_to_cell & (beyond > 0) & (beyond <= rim_px[cell] + 2)
        local = phase[box] - (np.median(phase[box][around]) if around.sum() > 8 else 0.0)
        y, x = np.argwhere(inside).mean(axis=0) + np.array([s.start for s in box])
        rows[cell - 1] = (
            y,
            x,
            local[inside].mean(),
            local[nearest_to_cell & (beyond <= 0)].sum(dtype=float),
        )

    for row, y, x in maps.settings.get("unresolved_at", []):  # turns were lost at these rims
        if row == frame and labels[y, x]:
            rows[labels[y, x] - 1, 2:] = np.nan

    table: dict[str, np.ndarray] = {"cell": np.arange(1, count + 1)}
    if (pixel_um := maps.optics.pixel_size_um) is None:
        table |= {"y_px": rows[:, 0], "x_px": rows[:, 1], "area_px": area_px[1:]}
    else:
        table |= {"y_um": (rows[:, 0] + 0.5) * pixel_um, "x_um": (rows[:, 1] + 0.5) * pixel_um}
        table["area_um2"] = area_px[1:] * pixel_um**2
    table["mean_phase_rad"] = rows[:, 2]
    if not maps.optics.missing("wavelength_nm", "pixel_size_um"):
        table["dry_mass_pg"] = rows[:, 3] * dry_mass_pg(1.0, maps.optics, alpha_ml_per_g)
    border = np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    table["at_edge"] = np.isin(table["cell"], border)
    return PhaseCells(labels, table)


def _tail_px(phase: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each label, how far beyond its outline the phase would reach 0 at its slope there."""
    edges = np.where(ndimage.binary_erosion(labels, border_value=1), 0, labels).ravel()
    height = np.bincount(edges, (phase - np.median(phase[labels == 0])).ravel(), labels.max() + 1)
    slope = np.bincount(edges, np.hypot(*np.gradient(phase)).ravel(), labels.max() + 1)
    return height / np.maximum(slope, 1e-9)


def _outlines(phase: np.ndarray) -> np.ndarray:
    """Label the cells. Each is thresholded by its own height, so faint ones are found too."""
    fitter = BackgroundFitter(phase.shape, max_degree=2)
    smooth = ndimage.gaussian_filter(phase, 1.0)
    around = smooth[fitter.enlarge(fitter.fit(phase[None]).clear[0])]
    level = float(np.median(around))
    ripple = 1.48 * float(np.median(np.abs(around - level)))
    smooth, phase = smooth - level, phase - level
    least = max(6 * ripple, _MIN_HEIGHT_RAD, 0.1 * float(smooth.max()))
    islands, _ = ndimage.label(smooth > max(2.5 * ripple, 0.25 * least))
    slope = np.hypot(*np.gradient(smooth))
    labels, count = np.zeros(phase.shape, np.int32), 0
    for number, box in enumerate(ndimage.find_objects(islands), start=1):
        island = islands[box] == number
        if smooth[box][island].max() < least:
            continue
        level = _rim_level(smooth[box][island], slope[box][island])
        body = island & (phase[box] > level)
        # Fill a red cell's dimple first, so that the cell is not split there.
        solid = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(body, 2), iterations=2))
        parts = _split_touching(solid)[2:-2, 2:-2] * island
        for part in range(1, parts.max() + 1):
            cell = parts == part
            if cell.sum() >= _MIN_AREA_PX and smooth[box][cell].max() >= least:
                count += 1
                labels[box][cell] = count
    return labels


def _rim_level(phase: np.ndarray, slope: np.ndarray) -> float:
    """The foot of the steepest part of the rim, which leaves out a halo around the cell."""
    height = float(np.percentile(phase, 98))
    near = np.abs(phase / height - _OUTLINE_LEVELS[:, None]) < 0.07
    steepness = (near @ slope) / np.maximum(near.sum(axis=1), 1)
    return float(_OUTLINE_LEVELS[np.argmax(steepness >= 0.75 * steepness.max())]) * height


def _split_touching(body: np.ndarray) -> np.ndarray:
    """Split touching cells where their common outline narrows."""
    depth = ndimage.distance_transform_edt(body)
    # Cutting the tops off joins equal peaks along a long cell's ridge, which `h_maxima` would not.
    centres = local_maxima(reconstruction(depth - max(1.0, 0.2 * depth.max()), depth)) & body
    seeds, _ = ndimage.label(centres, np.ones((3, 3)))
    return watershed(-depth, seeds, mask=body)
