"""Pick a few evenly spaced items from many."""

import numpy as np


def spread(count: int, most: int) -> list[int]:
    """Return up to `most` indices below `count`, evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(int)).tolist()
