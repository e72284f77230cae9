"""Grow `(frame, y, x)` masks, many times as fast as `scipy.ndimage` does."""

from functools import lru_cache

import numpy as np


def dilated(mask: np.ndarray) -> np.ndarray:
    """Each frame's mask, one pixel larger to each side."""
    # NumPy is slow on short rows, so each frame is shifted as one long row.
    width, flat = mask.shape[2], mask.reshape(len(mask), -1)
    in_one_row, grown = _joined_to_next(*mask.shape[1:]), flat.copy()
    grown[:, width:] |= flat[:, :-width]
    grown[:, :-width] |= flat[:, width:]
    grown[:, 1:] |= flat[:, :-1] & in_one_row
    grown[:, :-1] |= flat[:, 1:] & in_one_row
    return grown.reshape(mask.shape)


def closed(mask: np.ndarray) -> np.ndarray:
    """Each frame's mask with its narrowest gaps filled. The frame's edge takes nothing from it."""
    return ~dilated(~dilated(mask))


@lru_cache(maxsize=8)
def _joined_to_next(height: int, width: int) -> np.ndarray:
    return np.arange(1, height * width) % width > 0
