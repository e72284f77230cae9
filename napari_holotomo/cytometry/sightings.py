"""Detect which cells in different frames of a recording are the same cell."""

import numpy as np

_GAPS = (1, 2, 3)  # frames; a cell may be missed in one or two
_REACH_RADII = 12
_MASS_NOISE = 0.03  # of the mass, from one frame to the next


def same_cells(
    frame: np.ndarray, centre: np.ndarray, radius: np.ndarray, mass: np.ndarray, at_edge: np.ndarray
) -> np.ndarray:
    """Number the detections, so that those of one cell share a number.

    When in doubt it joins them, because its job is to keep a cell from being used for both training
    and testing. `frame` must ascend. `centre` is `(detection, 2)`, in the units of `radius`. The
    mass of a cell `at_edge` of the frame is ignored.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(frame)
    log_mass = np.where(at_edge, np.nan, np.log(np.maximum(np.abs(mass), 1e-12)))
    next_change, steadiness = _mass_change_and_steadiness(log_mass, centre, *_pairs(frame, 1))
    distant_change, _ = _mass_change_and_steadiness(
        log_mass, centre, *_pairs(frame, max(2, int(np.ptp(frame)) // 2))
    )
    # In a video a cell keeps its mass, or at least its heading. Else each frame has other cells.
    keeps_mass = next_change < _MASS_NOISE / 2 or (
        next_change < _MASS_NOISE and not next_change > distant_change / 2
    )
    if not (keeps_mass or steadiness > 0.6):
        return np.arange(count)
    first, second = np.concatenate([_pairs(frame, gap) for gap in _GAPS], axis=1)
    step = centre[second] - centre[first]
    alike = ~(np.abs(log_mass[second] - log_mass[first]) > max(5 * next_change, 3 * _MASS_NOISE))
    reach = np.maximum(radius[first], radius[second])
    alike &= np.hypot(*step.T) < _REACH_RADII * reach * (frame[second] - frame[first])
    across = step @ _across_flow(step[alike])
    joined = alike & (np.abs(across) < 0.6 * reach)
    links = coo_array((np.ones(joined.sum()), (first[joined], second[joined])), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def _pairs(frame: np.ndarray, gap: int) -> np.ndarray:
    """Every sighting with every one that is `gap` frames later, as two rows."""
    start, stop = (np.searchsorted(frame, frame + gap, side) for side in ("left", "right"))
    counts = stop - start
    first = np.repeat(np.arange(len(frame)), counts)
    return np.stack([first, np.arange(len(first)) + np.repeat(stop - counts.cumsum(), counts)])


def _mass_change_and_steadiness(
    log_mass: np.ndarray, centre: np.ndarray, first: np.ndarray, second: np.ndarray
) -> tuple[float, float]:
    """Match each cell to the one with the nearest mass in the other frame.

    Returns the median difference in log mass, and how well the directions of the moves agree, from
    0 to 1.
    """
    difference = np.abs(log_mass[second] - log_mass[first])
    order = np.lexsort((difference, first))
    best = order[np.unique(first[order], return_index=True)[1]]
    if not len(best := best[np.isfinite(difference[best])]):
        return np.nan, 0.0
    steps = (centre[second[best]] - centre[first[best]]) @ np.array([1, 1j])
    directions = np.exp(1j * np.angle(steps[steps != 0]))
    return float(np.median(difference[best])), float(abs(directions.sum())) / len(best)


def _across_flow(steps: np.ndarray) -> np.ndarray:
    """The unit vector across the commonest direction of travel."""
    angles = np.arctan2(*steps.T) % np.pi
    counts, edges = np.histogram(angles, 60, (0, np.pi))
    best = np.argmax(counts + np.roll(counts, 1) + np.roll(counts, -1))
    flow = edges[best] + np.pi / 120
    return np.array([np.cos(flow), -np.sin(flow)])
