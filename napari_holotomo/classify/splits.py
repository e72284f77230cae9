"""Choose the labelled events for validation, so that no cell is also used for training."""

import hashlib
from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.learning.classifier.files import Preprocessing

_HELD_OUT = 0.2
_LEAST_TRAINED = 0.3  # of each class, for a split by measurement to be of use
_LEAST_HELD = 2  # events of each class
_TRIES = 400


def hold_out(
    labels: np.ndarray, measurement: np.ndarray, cell: np.ndarray, seen: np.ndarray, seed: int = 0
) -> tuple[np.ndarray, str] | None:
    """A mask of about a fifth of each class, and whether it is by "measurement" or by "cell".

    Events that share a `cell` number stay together. Those that a model has `seen` before are never
    held out. None if both classes cannot be on both sides.
    """
    rng, yes = np.random.default_rng(seed), labels.astype(bool)
    if (held := _by_measurement(yes, measurement, seen, rng)) is not None:
        return held, "measurement"
    held = _by_cell(yes, cell, seen, rng)
    return (held, "cell") if all(len(set(yes[side])) == 2 for side in (held, ~held)) else None


def _by_measurement(
    yes: np.ndarray, measurement: np.ndarray, seen: np.ndarray, rng: np.random.Generator
) -> np.ndarray | None:
    """Hold out whole files, near a fifth of the events, with both classes on both sides."""
    _, number = np.unique(measurement, return_inverse=True)
    counts = np.column_stack([np.bincount(number, side) for side in (~yes, yes)])
    free, files = np.bincount(number, seen) == 0, len(counts)
    drawn = rng.random((_TRIES, files)) < rng.uniform(0.1, 0.5, (_TRIES, 1))
    choices = np.concatenate([np.eye(files, dtype=bool), drawn]) & free
    held = choices @ counts
    shares = held / counts.sum(0)
    usable = ((held >= _LEAST_HELD) & (shares <= 1 - _LEAST_TRAINED)).all(1)
    if not usable.any():
        return None
    miss = np.abs(shares - _HELD_OUT).sum(1)
    return choices[np.where(usable, miss, np.inf).argmin()][number]


def _by_cell(
    yes: np.ndarray, cell: np.ndarray, seen: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    _, number = np.unique(cell, return_inverse=True)
    counts = np.column_stack([np.bincount(number, side) for side in (~yes, yes)])
    free, held = np.bincount(number, seen) == 0, np.zeros(len(counts), bool)
    rare = int(counts.sum(0).argmin())
    for label, pool in ((rare, counts[:, rare] > 0), (1 - rare, counts[:, rare] == 0)):
        wanted = _HELD_OUT * counts[:, label].sum() - counts[held, label].sum()
        order = rng.permutation(np.flatnonzero(pool & free))
        if len(order) and wanted > 0:
            taken = np.abs(np.cumsum(counts[order, label]) - wanted).argmin() + 1
            held[order[:taken]] = True
    return held[number]


def find_copies(
    measurements: Sequence[Events],
    number: np.ndarray,
    rows: np.ndarray,
    preprocessing: Preprocessing,
    progress: Progress,
) -> np.ndarray:
    """Find events whose image is also in an earlier measurement, as `(2, pair)` indices.

    Event `i` is row `rows[i]` of measurement `number[i]`, and `number` must be sorted. Such copies
    come from exporting a gate, or from joining measurements.
    """
    first: dict[bytes, int] = {}
    pairs = []
    for place in np.flatnonzero(_possible_copies(measurements, number, rows)).tolist():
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


def merge_groups(groups: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """The events' groups, numbered anew so that both events of each pair are in one."""
    size = int(groups.max(initial=0)) + 1
    links = coo_array((np.ones(pairs.shape[1]), tuple(groups[pairs])), (size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups])


def _possible_copies(
    measurements: Sequence[Events], number: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """A copy keeps its position, so where all files have one, few images need to be read."""
    used, places = np.unique(number), np.zeros(len(rows), np.float32)
    if all("pos_x" in measurements[n] for n in used):
        for n in used:
            places[number == n] = measurements[n]["pos_x"][rows[number == n]]
    _, first, alike = np.unique(np.nan_to_num(places), return_index=True, return_inverse=True)
    return np.isin(alike, alike[number != number[first][alike]])
