"""Area, mean phase and dry mass of each cell in one phase map."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.maps import PhaseMaps, cell_methods
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha, dry_mass_pg
from napari_holotomo.holography.clumps import find_clumps
from napari_holotomo.holography.doubts import REASONS, STEEP, outline_pits, points_of
from napari_holotomo.holography.outlines import background_level, find_outlines
from napari_holotomo.holography.regions import Regions

# Values of the column `status`. Only rows that are OK belong in statistics of single cells.
OK = "ok"
CLUMP = "clump"
CUT_OFF = "cut off"

_RING_SHARE = 0.15  # of the ring around a cell: this much gives its ground in full
_NOT_LABELS = (
    "The outlines must be whole numbers: 0 for the background, and a number for each cell."
)


@dataclass(frozen=True)
class PhaseCells:
    """`labels` numbers the cells from 1, as the column `cell` of `table` does."""

    labels: np.ndarray
    table: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.table["cell"])


def measure_cells(
    maps: PhaseMaps,
    frame: int = 0,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    *,
    outlines: ArrayLike | None = None,
    confirmed: Sequence[int] = (),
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
    outlines
        A `(y, x)` image of the frame's size, with 0 for the background and a whole number for
        each cell, such as a napari Labels layer or a mask from cellpose. The cells keep their
        numbers. By default, the cells are found in the phase.
    confirmed
        The numbers of outlines that you know to hold one cell each. They are never clumps.

    Returns
    -------
    PhaseCells
        Its `labels` is a `(y, x)` image that numbers the cells from 1. Its `table` has the
        columns `cell`, `y_um`, `x_um`, `area_um2`, `mean_phase_rad`, `dry_mass_pg`, `at_edge`
        and `status`.

        - Without a pixel size, it has `y_px`, `x_px` and `area_px` instead.
        - The dry mass needs both the pixel size and the wavelength.
        - `at_edge` marks cells that the frame cuts, whose area and mass are too low.
        - `status` is "ok" for a whole single cell, "cut off" for one that is `at_edge`, and
          "clump" for cells that cannot be parted. Any other text says why phase and mass are NaN,
          such as "rim too steep".
        - With the neural network, `method` is "can" or "classical": whose phase the cell has.

    Raises
    ------
    HolotomoError
        If `alpha_ml_per_g` is not between 0.02 and 1, or `outlines` do not fit the frame.
    IndexError
        If there is no such frame.
    """
    check_alpha(alpha_ml_per_g)
    phase = maps.phase[frame]
    given = (
        outline_pits(find_outlines(phase), phase, points_of(maps, frame, STEEP))
        if outlines is None
        else _checked(outlines, phase.shape)
    )
    numbers = np.unique(given[given > 0])
    labels = np.searchsorted(numbers, given, side="right")  # numbered without gaps
    regions = Regions(labels)
    ripple = background_level(ndimage.gaussian_filter(phase, 1.0, output=np.float32))[1]
    phase = phase - np.float32(background_level(phase)[0])  # smoothing would fill narrow gaps
    area_px = regions.area
    rows = np.column_stack([regions.centres().T[1:], _mean_and_sum(phase, labels, ripple)])

    is_clump = find_clumps(labels, phase) & ~np.isin(numbers, confirmed)
    at_edge = regions.at_edge()[1:]
    status = np.select([is_clump, at_edge], [CLUMP, CUT_OFF], OK).astype(object)
    for key, reason in REASONS.items():
        for y, x in points_of(maps, frame, key):
            if labels[y, x]:
                rows[labels[y, x] - 1, 2:] = np.nan
                status[labels[y, x] - 1] = reason

    table: dict[str, np.ndarray] = {"cell": numbers.astype(np.int64)}
    if (pixel_um := maps.optics.pixel_size_um) is None:
        table |= {"y_px": rows[:, 0], "x_px": rows[:, 1], "area_px": area_px[1:]}
    else:
        table |= {"y_um": (rows[:, 0] + 0.5) * pixel_um, "x_um": (rows[:, 1] + 0.5) * pixel_um}
        table["area_um2"] = area_px[1:] * pixel_um**2
    table["mean_phase_rad"] = rows[:, 2]
    if not maps.optics.missing("wavelength_nm", "pixel_size_um"):
        table["dry_mass_pg"] = rows[:, 3] * dry_mass_pg(1.0, maps.optics, alpha_ml_per_g)
    table["at_edge"] = at_edge
    table["status"] = status.astype(str)
    if maps.classical_mask is not None:
        table["method"] = cell_methods(maps.classical_mask[frame], labels)
    return PhaseCells(given, table)


def _mean_and_sum(phase: np.ndarray, labels: np.ndarray, ripple: float) -> np.ndarray:
    """For each cell: its mean phase, and its phase summed with the rim, above a ring around it."""
    cells = Regions(labels)
    if not labels.any():
        return np.zeros((0, 2))
    distance, nearest = ndimage.distance_transform_edt(labels == 0, return_indices=True)
    nearest = np.ravel_multi_index(nearest, labels.shape)
    owner = labels.ravel()[nearest]
    radius_px = np.sqrt(cells.area / np.pi)
    rim_px = np.clip(2.5 * _tail_px(phase, labels), 2 + 0.25 * radius_px, 2 + radius_px)
    beyond_rim = distance - rim_px[owner]
    rim, ring = beyond_rim <= 0, (beyond_rim > 0) & (beyond_rim <= rim_px[owner] + 2)
    # A neighbour without an outline is neither background nor this cell's rim.
    foreign = ring & (phase > np.maximum(0.4 * cells.mean(phase), 6 * ripple)[owner])
    blocked = np.zeros(labels.size, bool)
    blocked[nearest[foreign & (beyond_rim <= 2)]] = True
    rim &= ~blocked[nearest] | (labels > 0)
    rings = Regions(owner * (ring & ~foreign), len(cells.area))
    # In a crowd only scraps of the ring are left, which say less than the frame's own level.
    whole_ring_px = np.pi * (rim_px + 2) * (2 * radius_px + 3 * rim_px + 2)
    ground = rings.median(phase) * np.clip(rings.area / (_RING_SHARE * whole_ring_px), 0, 1) ** 2
    with_rim = Regions(owner * rim)
    total = with_rim.sum(phase) - ground * with_rim.area
    return np.column_stack([cells.mean(phase) - ground, total])[1:]


def _tail_px(phase: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each label, how far beyond its outline the phase would reach 0 at its slope there."""
    edges = Regions(labels * ~ndimage.binary_erosion(labels, border_value=1), labels.max() + 1)
    return edges.sum(phase) / np.maximum(edges.sum(np.hypot(*np.gradient(phase))), 1e-9)


def _checked(outlines: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Outlines from another tool, as whole numbers. A black and white mask is numbered here."""
    labels = np.asarray(outlines)
    if labels.shape != shape:
        raise HolotomoError(
            f"The outlines have {' × '.join(map(str, labels.shape))} pixels, but the phase map has "
            f"{shape[0]} × {shape[1]}. Draw them on the phase map."
        )
    if labels.dtype == bool:
        return ndimage.label(labels)[0]
    if labels.dtype.kind not in "iuf" or not np.all((labels >= 0) & (labels < 2**53)):
        raise HolotomoError(_NOT_LABELS)
    whole = labels.astype(np.int64 if labels.dtype.kind == "f" else labels.dtype)  # a copy
    if not np.array_equal(whole, labels):
        raise HolotomoError(_NOT_LABELS)
    return whole
