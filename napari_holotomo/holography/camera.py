"""Undo what cameras and their software do to a hologram's values: signed counts, and stamps."""

import numpy as np
import scipy.fft

_STAMP_ROWS = 24  # time stamps and counters lie within this many rows of the top or the bottom
_FOREIGN = 0.2  # of the picture's range: a value this far outside it is no light


def as_recorded(stack: np.ndarray) -> np.ndarray:
    """The frames as unsigned counts, if 16 bits were saved as signed and have wrapped around.

    Wrapping breaks the fringes and spreads their spectrum, so the sparser reading is right.
    """
    if stack.dtype.kind != "i" or stack.dtype.itemsize != 2 or stack.min() > -30_000:
        return stack
    counts = stack.astype(np.uint16)
    unsigned, signed = (
        np.abs(scipy.fft.rfft2(values.astype(np.float32))[:, 1:]).mean(axis=(1, 2), keepdims=True)
        for values in (counts, stack)
    )
    return np.where(unsigned < signed, counts, stack)


def without_stamps(stack: np.ndarray) -> np.ndarray:
    """Replace the stamped rows of `(frame, y, x)` holograms, in place, by nearby fringes."""
    rows = min(_STAMP_ROWS, stack.shape[1] // 8)
    inner = stack[:, rows:-rows:7]
    low, high = inner.min(axis=(1, 2)).astype(float), inner.max(axis=(1, 2)).astype(float)
    limits = high + _FOREIGN * (high - low)
    for side in (stack, stack[:, ::-1]):
        for index in np.flatnonzero(side[:, :rows].max(axis=(1, 2)) > limits):
            if (box := _stamp(side[index, :rows], limits[index])) is not None:
                _continue_fringes(side[index], *box)
    return stack


def _stamp(rows: np.ndarray, limit: float) -> tuple[int, slice] | None:
    """The number of rows and the columns of a stamp. None if the bright pixels are light."""
    y, x = np.nonzero(rows > limit)
    values = rows[y, x]
    # A defocused cell is bright too, but over several rows, and with many values.
    is_text = np.ptp(values) == 0 and values.size >= 12
    is_data = y.max() < 2 and values.max() > 2 * limit
    if not (is_text or is_data):
        return None
    return int(y.max()) + 1, slice(max(0, int(x.min()) - 8), int(x.max()) + 9)


def _continue_fringes(frame: np.ndarray, rows: int, columns: slice) -> None:
    """Fill the first rows from further in, at the shift at which the fringes repeat best."""
    height, width = frame.shape
    x = np.arange(width)[columns]
    known = frame[rows : rows + 4, x].astype(float)

    def shifted(first: int, count: int, shift: tuple[int, int]) -> np.ndarray:
        return frame[
            first + shift[0] : first + shift[0] + count, np.clip(x + shift[1], 0, width - 1)
        ]

    shifts = [
        (dy, dx) for dy in range(rows, min(rows + 10, height - rows - 4)) for dx in range(-4, 5)
    ]
    best = min(shifts, key=lambda shift: float(np.abs(shifted(rows, 4, shift) - known).sum()))
    frame[:rows, columns] = shifted(0, rows, best)
