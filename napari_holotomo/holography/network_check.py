"""Check a network's phase against the measured field, cell by cell."""

import numpy as np
from scipy import ndimage

from napari_holotomo.holography.outlines import find_outlines

_MASS_TOLERANCE = 0.03
_MAX_MISFIT = 0.15  # of a cell's RMS phase
_MAX_STEP_RAD = 1.15 * np.pi  # a step of 2π would not show in the measured field
_MAX_OTHER_TURN = 0.05  # of a cell's area
_RIM_PX = 4  # two outlines of one cell differ by less than this
_MAX_NEW_AREA = 0.25  # of a cell's outline, beyond that rim
_LOWEST_CELL_RAD, _LOWEST_MARGIN_RAD = 0.08, 0.015  # a little below what is ever outlined
_MARGIN_PX = 6  # of background that goes with a rejected cell, since its mass is taken against it


def rejected_area(
    phase: np.ndarray, residual: np.ndarray, classical: np.ndarray, outlines: np.ndarray
) -> np.ndarray:
    """Mask the objects whose `(y, x)` phase has not the measured mass and shape.

    `residual` is the measured phase minus the network's, and `outlines` are the classical cells.
    If objects fail and no cell passes, the whole frame is rejected.
    """
    # From differences, so that a large cell that was missed cannot pass for noise.
    noise = 1.05 * float(np.median(np.abs(np.diff(residual[::2, ::3]))))
    size = np.maximum(np.abs(phase), np.abs(phase + residual) - 4 * noise)
    tallest = min(float(size.max()), float(np.abs(classical).max()))
    steep = _too_steep(phase)
    objects, cells = _objects(steep | (size > max(0.1 * tallest, 0.1)), outlines)
    inside = objects > 0
    numbers = objects[inside] - 1

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(numbers, values[inside], objects.max())

    area, mass, energy = total(inside), total(np.abs(phase)), total(phase**2)
    # A cell is judged as if it were alone. Specks far lighter than a cell change no result.
    is_cell = np.arange(len(area)) < cells
    heaviest, strongest = (np.where(is_cell, v, v.max(initial=0)) for v in (mass, energy))
    chance = 12 * noise * np.sqrt(area) + 0.01 * heaviest  # noise is correlated over several pixels
    passes = np.abs(total(residual)) <= _MASS_TOLERANCE * mass + chance
    allowed = _MAX_MISFIT**2 * (energy + 0.1 * strongest) + 3 * noise**2 * area
    passes &= total(residual**2) <= allowed
    passes &= total(steep) == 0
    # The field cannot tell whole turns, so these must be the classical method's.
    passes &= total(np.abs(phase - classical) > np.pi) <= _MAX_OTHER_TURN * area

    if passes.all():
        return np.zeros(phase.shape, bool)
    if not passes[is_cell].any():
        return np.ones(phase.shape, bool)
    distance, nearest = ndimage.distance_transform_edt(~inside, return_indices=True)
    return np.asarray(~passes[objects[*nearest] - 1] & (distance <= _MARGIN_PX))


def misleading_background(
    phase: np.ndarray, smooth: np.ndarray, outlines: np.ndarray
) -> np.ndarray:
    """Mask all but the classical cells, if the `phase` would be outlined with other cells.

    What the network leaves of strong fringes stands out from a smoothed background, and could pass
    for a cell or a margin. `smooth` is the phase, slightly blurred.
    """
    away = ~ndimage.maximum_filter(outlines > 0, 2 * _RIM_PX + 1)
    # Outlining is slow, and finds nothing new unless something is high or wide enough.
    beyond, areas = smooth[away], np.bincount(outlines.ravel())[1:]
    could_be_margin = areas.size and np.sum(beyond > _LOWEST_MARGIN_RAD) > 0.2 * areas.min()
    if not could_be_margin and not (beyond > _LOWEST_CELL_RAD).any():
        return np.zeros(phase.shape, bool)
    found = find_outlines(phase).ravel()
    is_new = np.bincount(found, away.ravel()) > _MAX_NEW_AREA * np.bincount(found)
    return np.asarray(away & is_new[1:].any())


def _objects(raised: np.ndarray, outlines: np.ndarray) -> tuple[np.ndarray, int]:
    """Number each cell with its rim, then what else is `raised`. Also returns the cells' count."""
    islands, count = ndimage.label(ndimage.maximum_filter(raised | (outlines > 0), 5))
    cells = int(outlines.max())
    if not cells:
        return islands, 0
    has_cell = np.bincount(islands[outlines > 0], minlength=count + 1) > 0
    owners: np.ndarray | int = 1
    if cells > 1:
        owners = outlines[*ndimage.distance_transform_edt(outlines == 0, None, False, True)]
    others = cells + np.cumsum(~has_cell) - 1
    others[0] = 0
    return np.where(has_cell[islands], owners, others[islands]), cells


def _too_steep(phase: np.ndarray) -> np.ndarray:
    """The pixels on both sides of each step that is too high."""
    steep = np.zeros(phase.shape, bool)
    for values, marks in ((phase, steep), (phase.T, steep.T)):
        high = np.abs(np.diff(values, axis=0)) > _MAX_STEP_RAD
        marks[1:] |= high
        marks[:-1] |= high
    return steep
