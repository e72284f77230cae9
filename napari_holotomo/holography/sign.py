"""Tell whether the objects in a phase map stand up from the background or hang below it.

Counting pixels fails in a crowd, where most of them are cells. But a cell's rim is its steepest
part, and it curves around the cell, however many cells there are. Straight walls have no vote.
"""

import numpy as np
from scipy import ndimage


def rim_vote(phase: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """For each `(frame, y, x)` map, the curvature of its contours, weighted by the slope squared.

    It is positive if the steep contours enclose high phase. `trust` weights the pixels.
    """
    smooth = ndimage.uniform_filter(phase, (0, 2, 2), mode="nearest")
    middle = smooth[:, 1:-1, 1:-1]
    up, down = smooth[:, :-2, 1:-1], smooth[:, 2:, 1:-1]
    left, right = smooth[:, 1:-1, :-2], smooth[:, 1:-1, 2:]
    dy, dx = down - up, right - left
    twist = smooth[:, 2:, 2:] + smooth[:, :-2, :-2] - smooth[:, 2:, :-2] - smooth[:, :-2, 2:]
    dy_squared, dx_squared, twice = dy * dy, dx * dx, 2 * middle
    bend = (
        dx * dy * twist / 2 - (up + down - twice) * dx_squared - (left + right - twice) * dy_squared
    )
    weight = np.broadcast_to(trust, phase.shape)[:, 1:-1, 1:-1]
    return (weight * bend / (np.sqrt(dy_squared + dx_squared) + 1e-9)).sum(axis=(1, 2), dtype=float)
