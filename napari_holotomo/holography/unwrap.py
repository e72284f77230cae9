"""Phase unwrapping that changes each pixel by whole turns only."""

import math

import numpy as np

from napari_holotomo.core.arrays import Array, like, namespace, to_numpy
from napari_holotomo.holography.branch_cuts import cheapest_turns

_TURN = 2 * math.pi


def unwrap(wrapped: Array, amplitude: Array) -> Array:
    """Unwrap `(frame, y, x)` phase.

    Without residues every path gives the same answer, so a running sum is exact. Only frames with
    residues pay for placing branch cuts, which prefer to run where the amplitude is low.
    """
    xp = namespace(wrapped)
    turns_y = xp.round((wrapped[:, :-1, :] - wrapped[:, 1:, :]) / _TURN)
    turns_x = xp.round((wrapped[:, :, :-1] - wrapped[:, :, 1:]) / _TURN)
    residues = turns_x[:, :-1, :] + turns_y[:, :, 1:] != turns_x[:, 1:, :] + turns_y[:, :, :-1]
    for frame in np.flatnonzero(to_numpy(xp.any(residues, axis=(1, 2)))).tolist():
        down, across = cheapest_turns(
            to_numpy(wrapped[frame, ...]), to_numpy(amplitude[frame, ...])
        )
        turns_y[frame, ...], turns_x[frame, ...] = like(down, wrapped), like(across, wrapped)
    first_row = xp.cumulative_sum(turns_x[:, :1, :], axis=2, include_initial=True)
    turns = xp.cumulative_sum(xp.concat([first_row, turns_y], axis=1), axis=1)
    return wrapped + _TURN * turns
