"""Compiled inner loops of the search for poses. Import it where it is used: numba loads slowly."""

import numpy as np

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath=True, error_model="numpy")


@_compiled
def fill_harmonics(
    xyz: np.ndarray, highest: int, even: np.ndarray, odd: np.ndarray, scratch: np.ndarray
) -> None:
    """The tables of `harmonics.harmonics`, for directions `(3, n)`. `scratch` is `(4, n)`."""
    x, y, z = xyz[0], xyz[1], xyz[2]
    cos, sin, last, before = scratch[0], scratch[1], scratch[2], scratch[3]
    for i in range(len(z)):
        cos[i], sin[i] = 1.0, 0.0
    first = 1.0
    for m in range(highest + 1):
        for i in range(len(z)):
            last[i], before[i] = first, 0.0
        for degree in range(m, highest + 1):
            table, row = odd if degree % 2 else even, degree * (degree - 1) // 2 + m
            with_cos, with_sin = table[row], table[row + degree]
            for i in range(len(z)):
                with_cos[i] = last[i] * cos[i]
            for i in range(len(z) if m else 0):
                with_sin[i] = last[i] * sin[i]
            # The recurrence of the associated Legendre functions.
            gain = np.sqrt((2 * degree + 1) * (2 * degree + 3) / ((degree + 1) ** 2 - m * m))
            lag = np.sqrt((degree * degree - m * m) / abs(4 * degree * degree - 1))
            for i in range(len(z)):
                last[i], before[i] = gain * (z[i] * last[i] - lag * before[i]), last[i]
        first *= np.sqrt(1 + 0.5 / (m + 1)) if m else np.sqrt(3.0)
        for i in range(len(z)):
            cos[i], sin[i] = cos[i] * x[i] - sin[i] * y[i], cos[i] * y[i] + sin[i] * x[i]


@_compiled
def solve_lower_banded(bands: np.ndarray, rows: np.ndarray) -> None:
    """Forward substitution in place. LAPACK's takes one column at a time, and is much slower."""
    for index in range(len(rows)):
        row = rows[index]
        for band in range(1, min(len(bands), index + 1)):
            earlier, factor = rows[index - band], bands[band, index - band]
            for i in range(len(row)):
                row[i] -= factor * earlier[i]
        factor = 1 / bands[0, index]
        for i in range(len(row)):
            row[i] *= factor


@_compiled
def sample_splines(splines: np.ndarray, matrices: np.ndarray, result: np.ndarray) -> None:
    """Read square cubic splines at the places to which each matrix takes the pixels.

    Places count from the middle. The splines have a margin of 2; `result` starts as zeros.
    """
    size = result.shape[1]
    middle = (size - 1) / 2
    for view in range(len(result)):
        spline, matrix = splines[view % len(splines)], matrices[view]
        for row in range(size):
            for column in range(size):
                y = matrix[0, 0] * (row - middle) + matrix[0, 1] * (column - middle) + middle
                x = matrix[1, 0] * (row - middle) + matrix[1, 1] * (column - middle) + middle
                if 0 <= y <= size - 1 and 0 <= x <= size - 1:
                    top, left = int(y), int(x)
                    along_y, along_x = _cubic_weights(y - top), _cubic_weights(x - left)
                    value = 0.0
                    for j in range(4):
                        for i in range(4):
                            value += along_y[j] * along_x[i] * spline[top + 1 + j, left + 1 + i]
                    result[view, row, column] = value


@_compiled
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    u = 1 - t
    return u * u * u / 6, 2 / 3 - t * t * (1 - t / 2), 2 / 3 - u * u * (1 - u / 2), t * t * t / 6
