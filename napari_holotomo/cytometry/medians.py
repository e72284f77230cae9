"""The median of the events in a gate, quickly enough to follow a gate that is being dragged."""

import numpy as np

from napari_holotomo.cytometry.polygons import CHUNK

_SAMPLE_SIZE = 20_000
_REACH_SD = 4  # of the median's rank in the sample


def median_of(column: np.ndarray, mask: np.ndarray) -> float:
    """The exact median of `column[mask]` without its NaN, or NaN if nothing is left.

    A sample gives two values close below and above it. Events beyond those are only counted.
    """
    step = len(column) // _SAMPLE_SIZE | 1
    sample = _known(column[::step], mask[::step])
    middle, reach = len(sample) // 2, round(_REACH_SD * len(sample) ** 0.5 / 2)
    if step > 1 and middle > reach + 1:
        low, high = np.sort(sample)[[middle - reach, middle + reach]]
        below, above, pieces = 0, 0, []
        for start in range(0, len(column), 2 * CHUNK):
            values, chosen = column[start : start + 2 * CHUNK], mask[start : start + 2 * CHUNK]
            from_low, to_high = (values >= low) & chosen, (values <= high) & chosen
            pieces.append(values.compress(from_low & to_high))
            below += int(np.count_nonzero(to_high)) - len(pieces[-1])
            above += int(np.count_nonzero(from_low)) - len(pieces[-1])
        between = np.concatenate(pieces)
        if abs(above - below) < len(between):  # else the sample was misleading
            return _middle(between, len(between) + above - below)
    values = _known(column, mask)
    return _middle(values, len(values)) if len(values) else np.nan


def _known(column: np.ndarray, mask: np.ndarray) -> np.ndarray:
    values = column.compress(mask)
    return values[~np.isnan(values)]


def _middle(values: np.ndarray, count: int) -> float:
    """The median of `count` values, whose lower half begins with the smallest of these."""
    values.partition(count // 2)
    upper = float(values[count // 2])
    return upper if count % 2 else (float(values[: count // 2].max()) + upper) / 2
