"""Events that stand in several files, as after exporting a gate or joining measurements."""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.learning.classifier.files import Preprocessing


def find_copies(
    measurements: Sequence[Events],
    number: np.ndarray,
    rows: np.ndarray,
    preprocessing: Preprocessing,
    progress: Progress,
) -> np.ndarray:
    """`(2, pair)`: the places of events whose image is also one of an earlier measurement.

    Each event is row `rows` of the measurement `number`, which ascends.
    """
    first: dict[bytes, int] = {}
    pairs = []
    for place in np.flatnonzero(_suspects(measurements, number, rows)).tolist():
        progress(0, 0)
        events = measurements[number[place]]
        # A hologram is quicker to read than its phase.
        name = "hologram" if "hologram" in events.channels else channel_for(events, preprocessing)
        frames = events.channel(name).frames
        if rows[place] < len(frames) and np.ptp(image := frames[int(rows[place])]) > 0:
            other = first.setdefault(hashlib.sha256(image.tobytes()).digest(), place)
            if number[other] != number[place]:
                pairs.append((other, place))
    return np.array(pairs, int).reshape(-1, 2).T


def joined(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The events' groups, numbered anew so that both events of each pair are in one."""
    size = int(groups.max(initial=0)) + 1
    links = coo_array((np.ones(pairs.shape[1]), tuple(groups[pairs])), (size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups])


def _suspects(measurements: Sequence[Events], number: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy keeps its position, so where all files have one, few images need to be read."""
    used, places = np.unique(number), np.zeros(len(rows), np.float32)
    if all("pos_x" in measurements[n] for n in used):
        for n in used:
            places[number == n] = measurements[n]["pos_x"][rows[number == n]]
    _, first, alike = np.unique(np.nan_to_num(places), return_index=True, return_inverse=True)
    return np.isin(alike, alike[number != number[first][alike]])
