"""Match RT-DC events with those of a copy that has other features or fewer events."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

MOST_FEATURES = 4  # with 16 bits each, an event's mark fits one 64-bit number
ABSENT, AMBIGUOUS = -1, -2
_RAW = ["frame low", "frame high"]  # for a raw recording, which has frames but no measured cells
# So many events agree by chance, and in the same order, once in millions.
_MIN_MATCHING_EVENTS = 10


class Marks(NamedTuple):
    """`hashes` has a row for each event, and a column for each of the `features`.

    `run` names the recording that the events come from. It is empty if the file does not say.
    """

    run: str
    features: list[str]
    hashes: np.ndarray


def mark(run: str, columns: Mapping[str, np.ndarray], count: int) -> Marks:
    """Hash each event's features. Stored labels depend on this hash, so it must never change."""
    if list(columns) == ["frame"]:
        frames = np.asarray(columns["frame"][:count]).astype("<u4")
        return Marks(run, _RAW, frames.view("<u2").reshape(count, 2))
    hashes = np.empty((count, len(columns)), "<u2")
    for number, values in enumerate(columns.values()):
        # dclab's tools may save float64 as float32.
        bits = np.nan_to_num(np.asarray(values[:count], "<f4")).view("<u4")
        hashes[:, number] = (bits * np.uint32(0x9E3779B1)) >> 16
    return Marks(run, list(columns), hashes)


def match(theirs: Marks, ours: Marks) -> np.ndarray | None:
    """Our row for each of their events, or ABSENT or AMBIGUOUS. None if that cannot be told."""
    shared = [name for name in ours.features if name in theirs.features]
    is_same_run = bool(ours.run) and ours.run == theirs.run
    if is_same_run and {"frame", "pos_x", "deform"} <= set(shared):
        # These suffice. An area is often calculated, and its last bit depends on the program.
        shared = ["frame", "pos_x", "deform"]
    # Frames are numbered alike in any two runs, so they alone prove nothing.
    measured = [name for name in shared if name not in ("frame", *_RAW)]
    their_keys, our_keys = _keys(theirs, shared), _keys(ours, shared)
    is_same = np.array_equal(their_keys, our_keys)
    rows = np.arange(len(our_keys)) if is_same else _find(their_keys, our_keys)
    has_places = len(shared) > 2 and {"frame", "pos_x"} <= set(shared)
    if is_same_run and (has_places or shared == _RAW):
        return rows  # the same shape in the same place of the same frame is the same cell

    # Two cells can have the same size and shape. So one file must lie whole within the other.
    fewer, more = sorted((their_keys, our_keys), key=len)
    found = rows[rows >= 0]
    if (
        len(np.unique(_keys(ours, measured)[found])) >= _MIN_MATCHING_EVENTS
        and np.all(np.diff(found) > 0)
        and np.isin(fewer, more).all()
    ):
        return rows
    return None


def _keys(marks: Marks, features: list[str]) -> np.ndarray:
    keys = np.zeros((len(marks.hashes), MOST_FEATURES), "<u2")
    keys[:, : len(features)] = marks.hashes[:, [marks.features.index(f) for f in features]]
    return keys.view("<u8")[:, 0]


def _find(theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    """Events with equal keys are told apart by their neighbours, as copies keep the order."""
    rows = _find_single(theirs, ours)
    anchors = np.flatnonzero(rows >= 0)
    their_ends, our_ends = np.r_[-1, anchors, len(theirs)], np.r_[-1, rows[anchors], len(ours)]
    if np.any(np.diff(our_ends) <= 0):
        return rows
    for gap in np.unique(np.searchsorted(anchors, np.flatnonzero(rows == AMBIGUOUS))):
        between = slice(their_ends[gap] + 1, their_ends[gap + 1])
        first = our_ends[gap] + 1
        found = _find_single(theirs[between], ours[first : our_ends[gap + 1]])
        rows[between] = np.where(found >= 0, found + first, found)
    return rows


def _find_single(theirs: np.ndarray, ours: np.ndarray) -> np.ndarray:
    if not len(ours):
        return np.full(len(theirs), ABSENT)
    keys, first, our_counts = np.unique(ours, return_index=True, return_counts=True)
    wanted, back, their_counts = np.unique(theirs, return_inverse=True, return_counts=True)
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    rows = np.where((our_counts[at] == 1) & (their_counts == 1), first[at], AMBIGUOUS)
    return np.where(keys[at] == wanted, rows, ABSENT)[back]
