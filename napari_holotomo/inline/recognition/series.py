"""Find the organism that a series of frames follows."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from napari_holotomo.inline.sections import Organism

_MIN_FRAMES = 5
_MIN_SHARE_IN_PLACE = 0.6  # the share of the frames in which the main organism must be at one place
_REACH = 2.0  # in its radii
_MAX_GAP = 2  # frames that it may be missed in


def followed(
    found: Mapping[int, Sequence[Organism]], pixel_size_um: float
) -> dict[int, list[Organism]]:
    """Reorder each frame's organisms, so that the one that stays in place comes first.

    In a tracker's crops, that is the tracked one, even while a stronger neighbour passes.
    """
    ordered = {frame: list(organisms) for frame, organisms in found.items()}
    mains = [(o[0].y_px, o[0].x_px, o[0].radius_um) for o in ordered.values() if o]
    if len(mains) < _MIN_FRAMES:
        return ordered
    y, x, radius_um = np.median(mains, axis=0)
    reach_px = _REACH * radius_um / pixel_size_um

    def distance_px(organism: Organism) -> float:
        return math.hypot(organism.y_px - y, organism.x_px - x)

    count_in_place = sum(distance_px(o[0]) <= reach_px for o in ordered.values() if o)
    if count_in_place < _MIN_SHARE_IN_PLACE * len(mains):
        return ordered
    nearest = {
        frame: min(organisms, key=distance_px) for frame, organisms in ordered.items() if organisms
    }
    in_place = {
        frame: organism for frame, organism in nearest.items() if distance_px(organism) <= reach_px
    }
    for frame in nearest:
        before, after = (
            [
                in_place[frame + side * n]
                for n in range(1, _MAX_GAP + 1)
                if frame + side * n in in_place
            ]
            for side in (-1, 1)
        )
        # A neighbour's rings can hide it from the search, though it is still there.
        subject = in_place.get(frame) or (before[0] if before and after else None)
        if subject is not None:
            ordered[frame] = [subject, *(o for o in ordered[frame] if o is not subject)]
    return ordered
