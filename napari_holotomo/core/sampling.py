"""Taking a few of many."""

import numpy as np


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of `count` frames, evenly from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist()
