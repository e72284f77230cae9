"""Record which cells have a phase that cannot be trusted, and why.

`PhaseMaps.settings` lists points `[frame, y, x]` in them, under one key for each reason.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.maps import PhaseMaps

STEEP, SATURATED = "unresolved_at", "saturated_at"
REASONS = {STEEP: "rim too steep", SATURATED: "saturated"}  # as in the column `status`
_REFUSALS = {
    STEEP: (
        "The object's rim is steeper than the hologram resolves",
        "Whole turns of its phase are lost, so its mass would be far too low. Use a higher "
        "magnification, or a medium nearer to its refractive index.",
    ),
    SATURATED: (
        "The camera is saturated where the object's light falls",
        "Too little of the fringes is left to give its phase. Record with a shorter exposure.",
    ),
}
_LEAST_PIT_PX = 30
_HARMLESS = 0.05  # the share of a cell's views that may be wrong


def points_in(phase: np.ndarray, mask: np.ndarray) -> list[list[int]]:
    """The `[y, x]` of the phase's local peaks in a mask: at least one in each of its cells."""
    if not mask.any():
        return []
    height = np.where(mask, np.abs(phase), 0)
    tops = (height == ndimage.maximum_filter(height, 7)) & (height > 0.1 * np.abs(phase).max())
    return np.argwhere(tops).tolist()


def points_of(maps: PhaseMaps, frame: int, key: str) -> list[list[int]]:
    """The `[y, x]` that one frame has recorded for one reason."""
    return [[y, x] for row, y, x in maps.settings.get(key, []) if row == frame]


def with_doubts_of(settings: dict[str, Any], frames: Sequence[int]) -> dict[str, Any]:
    """The settings for maps that hold only these frames, which are then numbered from 0."""
    rows = {frame: row for row, frame in enumerate(frames)}
    return settings | {
        key: [[rows[frame], y, x] for frame, y, x in settings[key] if frame in rows]
        for key in REASONS
        if key in settings
    }


def outline_pits(labels: np.ndarray, phase: np.ndarray, points: list[list[int]]) -> np.ndarray:
    """Add, in place, an outline for each sunken cell at these points, so that it gets a row."""
    if sunken := [(y, x) for y, x in points if phase[y, x] < -1]:
        pits, _ = ndimage.label(ndimage.binary_fill_holes(phase < -0.5))
        for y, x in sunken:
            pit = pits == pits[y, x]
            if not labels[pit].any() and np.count_nonzero(pit) >= _LEAST_PIT_PX:
                labels[pit] = labels.max() + 1
    return labels


def refuse_doubtful_cell(maps: PhaseMaps) -> None:
    """Raise an error if these views of one cell, the tallest object in them, cannot be trusted."""
    for key, (status, advice) in _REFUSALS.items():
        frames = {
            frame
            for frame, y, x in maps.settings.get(key, [])
            if frame < len(maps)
            and abs(maps.phase[frame, y, x]) > 0.4 * np.abs(maps.phase[frame]).max()
        }
        if len(frames) > _HARMLESS * len(maps):
            raise HolotomoError(f"{status}. {advice}", status=status)
