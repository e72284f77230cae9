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

LEAST_LABELS = 5  # of a class, for it to be on both sides of a split
_HELD_OUT = 0.2
_STEERING, _MOST_STEERING = 0.125, 600  # of the events that are not held out
_LEAST_TRAINED = 0.3  # of each class, for a split by measurement to be of use
_LEAST_HELD = 2  # events of each class
_TRIES = 400


def hold_out(
    labels: np.ndarray, measurement: np.ndarray, cell: np.ndarray, seen: np.ndarray, seed: int = 0
) -> tuple[np.ndarray, str] | None:
    """A mask of about a fifth of each class, and whether it is by "measurement" or by "cell".

    Events that share a `cell` number stay together. Those that a model has `seen` before are never
    held out. None if a class with `LEAST_LABELS` cannot be on both sides.
    """
    rng, labels = np.random.default_rng(seed), np.unique(labels, return_inverse=True)[1]
    common = np.bincount(labels) >= LEAST_LABELS
    if (held := _by_measurement(labels, common, measurement, seen, rng)) is not None:
        return held, "measurement"
    held = _by_cell(labels, cell, seen, _HELD_OUT, rng)
    return (held, "cell") if np.bincount(labels, held)[common].all() else None


def steering(labels: np.ndarray, cell: np.ndarray, seen: np.ndarray, seed: int = 0) -> np.ndarray:
    """A mask of the few cells that stop the training and calibrate the scores.

    They are new to the starting model, if any cells are.
    """
    share = min(_STEERING, _MOST_STEERING / len(labels))
    return _by_cell(labels, cell, seen & ~seen.all(), share, np.random.default_rng(seed))


def _counts(labels: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each event's group, numbered from 0, and the `(group, class)` counts."""
    _, number = np.unique(groups, return_inverse=True)
    counts = np.zeros((number.max() + 1, labels.max() + 1), int)
    np.add.at(counts, (number, labels), 1)
    return number, counts


def _by_measurement(
    labels: np.ndarray,
    common: np.ndarray,
    measurement: np.ndarray,
    seen: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray | None:
    """Hold out whole files, near a fifth of the events, with the `common` classes on both sides."""
    number, counts = _counts(labels, measurement)
    free, files = np.bincount(number, seen) == 0, len(counts)
    drawn = rng.random((_TRIES, files)) < rng.uniform(0.1, 0.5, (_TRIES, 1))
    choices = np.concatenate([np.eye(files, dtype=bool), drawn]) & free
    held = choices @ counts
    shares = held / counts.sum(0)
    usable = (((held >= _LEAST_HELD) | ~common) & (shares <= 1 - _LEAST_TRAINED)).all(1)
    if not usable.any():
        return None
    miss = np.abs(shares - _HELD_OUT).sum(1)
    return choices[np.where(usable, miss, np.inf).argmin()][number]


def _by_cell(
    labels: np.ndarray, cell: np.ndarray, seen: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """About this share of each class, the rarest first. Each class keeps at least one cell."""
    number, counts = _counts(labels, cell)
    free, held = np.bincount(number, seen) == 0, np.zeros(len(counts), bool)
    totals = counts.sum(0)
    for label in np.argsort(totals, kind="stable"):
        has = counts[:, label] > 0
        wanted = share * totals[label] - counts[held, label].sum()
        order = rng.permutation(np.flatnonzero(has & free))[: np.count_nonzero(has & ~held) - 1]
        if len(order) and wanted > 0 and share * totals[label] >= 0.5:
            taken = np.abs(np.cumsum(counts[order, label]) - wanted).argmin() + 1
            held[order[:taken]] = True
        free &= ~has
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
