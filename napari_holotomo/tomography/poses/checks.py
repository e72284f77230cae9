"""Checking the angles, poses or travel that a user gives."""

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.tomography.poses.geometry import (
    LARGEST_GAP_DEG,
    LEAST_COVERAGE,
    coverage,
    gaps,
)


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


def check_poses(poses: ArrayLike, frames: int) -> np.ndarray:
    """The poses as exact rotation matrices, unless they cannot give a tomogram."""
    try:
        values = np.array(poses, float)
    except (TypeError, ValueError):
        raise HolotomoError("The poses must be numbers: a 3 × 3 matrix for each frame.") from None
    if values.shape != (frames, 3, 3):
        raise HolotomoError(
            f"The poses have the shape {values.shape}. Give a 3 × 3 rotation matrix for each of "
            f"the {frames} frames."
        )
    values = np.nan_to_num(values, posinf=0, neginf=0)
    wrong = np.abs(values @ values.mT - np.eye(3)).max(axis=(1, 2)) > 0.02
    if (wrong := wrong | (np.linalg.det(values) < 0)).any():
        raise HolotomoError(
            f"The pose of frame {np.argmax(wrong)} is not a rotation. Give matrices whose rows "
            "have the length 1 and are at right angles, with no mirroring."
        )
    left, _, right = np.linalg.svd(values)
    rotations = left @ right
    if (share := coverage(rotations)) < LEAST_COVERAGE:
        raise HolotomoError(
            f"The poses cover too little: they show {share:.0%} of the directions in the cell, and "
            f"a tomogram needs {LEAST_COVERAGE:.0%}. Give more views over a longer turn."
        )
    return rotations


def intervals_of(travel: ArrayLike | None, frames: int) -> np.ndarray:
    """How far the cell went between frames. Without `travel`, frames count as evenly spaced."""
    if travel is None:
        return np.ones(frames - 1)
    values = np.asarray(travel, float)
    if values.shape != (frames,) or not np.isfinite(values).all() or np.ptp(values) == 0:
        raise HolotomoError("The travel must be a changing number, one for each frame.")
    intervals = np.abs(np.diff(values))
    return np.maximum(intervals, 0.3 * intervals.mean())
