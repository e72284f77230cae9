"""Sorting millions of events, by a feature or by a model."""

import numpy as np

_BLOCK = 2**15  # values whose working copies stay in the processor's cache


def sorted_rows(values: np.ndarray, descending: bool) -> np.ndarray:
    """The rows sorted by value. In both directions, ties keep their order and NaN is last.

    Each value's leading bits and its row share one integer. Sorting those is many times faster
    than a stable `argsort`, which jumps about in memory.
    """
    sign, row_bits = -1.0 if descending else 1.0, (1 << len(values).bit_length()) - 1
    keys, rounded = np.empty(len(values), np.int64), False
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK].astype(float) * sign + 0.0  # -0 becomes 0
        block[np.isnan(block)] = np.nan  # one with a sign would come first
        size = np.abs(block).view(np.int64)
        rounded = rounded or bool((size & row_bits).any())
        leading = np.where(block < 0, -size, size) & ~row_bits
        keys[start : start + _BLOCK] = leading | np.arange(start, start + len(block))
    keys.sort()
    rows, tied = np.empty(len(keys), np.int32), np.zeros(len(keys), bool)
    for start in range(0, len(keys), _BLOCK):
        rows[start : start + _BLOCK] = keys[start : start + _BLOCK] & row_bits
        if rounded:
            leading = keys[start : start + _BLOCK + 1] & ~row_bits
            first = start + np.flatnonzero(leading[1:] == leading[:-1])
            tied[first] = tied[first + 1] = True
    if rounded:  # neighbours with the same leading bits may differ in the rest
        places = np.flatnonzero(tied)
        close = values[rows[places]].astype(float) * sign
        if (close[1:] < close[:-1]).any():
            rows[places] = rows[places][np.argsort(close, kind="stable")]
    return rows


def rearranged(rows: np.ndarray, kept: int, ranked: np.ndarray, count: int) -> np.ndarray:
    """Reorder `rows` as in `ranked`. The first `kept` rows and unranked rows do not move."""
    is_ranked, is_free = np.zeros((2, count), bool)
    is_ranked[ranked] = True
    places = kept + np.flatnonzero(is_ranked[rows[kept:]])
    is_free[rows[places]] = True
    result = rows.copy()
    result[places] = ranked[is_free[ranked]]
    return result
