"""The views' angles: are they usable, and how much does each view count?

At the angle θ, the point (z, x) of the volume appears in the map at x cos θ + z sin θ from the
centre, and lies z cos θ − x sin θ further along the beam.
"""

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError

LARGEST_GAP_DEG = 30.0


def check_angles(angles: ArrayLike, phase: np.ndarray) -> np.ndarray:
    """The angles as a float vector, unless they cannot give a tomogram of these views."""
    frames = len(phase)
    try:
        values = np.atleast_1d(np.array(angles, float).squeeze())
    except (TypeError, ValueError):
        raise HolotomoError("The angles must be numbers, one for each frame.") from None
    if values.ndim != 1:
        raise HolotomoError(f"The angles have the shape {values.shape}. Give one for each frame.")
    if len(values) != frames:
        raise HolotomoError(
            f"There are {len(values)} angles for {frames} frames. Give one angle for each frame."
        )
    if not np.isfinite(values).all():
        raise HolotomoError(
            f"The angle of frame {np.argmin(np.isfinite(values))} is NaN or infinite. "
            "Give its angle, or leave that frame out."
        )
    fewest = round(180 / LARGEST_GAP_DEG)
    if frames < fewest:
        raise HolotomoError(
            f"A tomogram needs at least {fewest} views, and there are {frames}. "
            "Give a series in which the cell rolls through half a turn or more."
        )
    if _are_degrees(values, phase):
        raise HolotomoError(
            f"The angles run from {values.min():g} to {values.max():g}, which looks like degrees: "
            f"in radians it is {np.ptp(values) / (2 * np.pi):.0f} turns, and the views do not "
            "follow them. Give them in radians."
        )
    gap_deg = np.degrees(gaps(values)[1].max())
    if gap_deg > LARGEST_GAP_DEG + 0.5:
        raise HolotomoError(
            f"The angles cover too little: {gap_deg:.0f}° of the half turn that a tomogram needs "
            f"has no view, and at most {LARGEST_GAP_DEG:.0f}° can be bridged. Check the angles and "
            "their unit, or give more views over a longer roll."
        )
    return values


def _are_degrees(angles: np.ndarray, phase: np.ndarray) -> bool:
    """Many turns are possible, so the views decide: those at close angles must look alike."""
    if np.ptp(angles) < 6 * np.pi:
        return False
    step = max(1, min(phase.shape[1:]) // 48)
    views = phase[:, ::step, ::step]
    as_degrees, as_radians = (
        float(np.sum(np.diff(views[np.argsort(angles % turn)], axis=0) ** 2))
        for turn in (360, 2 * np.pi)
    )
    return as_degrees < 0.9 * as_radians


def gaps(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The views in order of direction (modulo π), and the gap that follows each."""
    order = np.argsort(angles % np.pi, kind="stable")
    directions = angles[order] % np.pi
    return order, np.diff(directions, append=directions[0] + np.pi)


def view_weights(angles: np.ndarray) -> np.ndarray:
    """Each view's share of the half turn. Views of one direction share equally."""
    steps = 1 << 14
    ticks = np.rint(angles / np.pi * steps).astype(int) % steps
    directions, which, repeats = np.unique(ticks, return_inverse=True, return_counts=True)
    after = np.diff(directions, append=directions[0] + steps) * np.pi / steps
    return ((after + np.roll(after, 1)) / 2 / repeats)[which]


def coverage(angles: np.ndarray) -> dict[str, float]:
    """How far the cell rolled, and the widest range of directions with no view."""
    return {
        "angular_coverage_deg": round(float(np.degrees(np.ptp(angles))), 2),
        "largest_gap_deg": round(float(np.degrees(gaps(angles)[1].max())), 2),
    }
