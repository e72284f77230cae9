"""Compiled inner loops of the search for poses. Import it where it is used: numba loads slowly."""

import math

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
def compare_lines(
    moments: np.ndarray, before: np.ndarray, after: np.ndarray, lag: int, costs: np.ndarray
) -> None:
    """Add the squared differences between a view's line `before` and a later one's `after`.

    `moments` is `(line, order, view)`, and `costs` has the shape of `before`, and then the views.
    """
    for i in range(before.shape[0]):
        for j in range(before.shape[1]):
            cost = costs[i, j]
            for order in range(moments.shape[1]):
                first, second = moments[before[i, j], order], moments[after[i, j], order, lag:]
                for view in range(len(cost)):
                    cost[view] += (first[view] - second[view]) * (first[view] - second[view])


@_compiled
def turn_on(rotations: np.ndarray, steps: np.ndarray) -> None:
    """In each series, every pose after the first becomes the last one, turned by its step."""
    for series in range(steps.shape[0]):
        for view in range(steps.shape[1]):
            x, y, z = steps[series, view, 0], steps[series, view, 1], steps[series, view, 2]
            angle = math.sqrt(x * x + y * y + z * z) + 1e-30
            x, y, z, cos, sin = x / angle, y / angle, z / angle, math.cos(angle), math.sin(angle)
            for row in range(3):  # Rodrigues' formula
                last, new = rotations[series, view, row], rotations[series, view + 1, row]
                along = (1 - cos) * (last[0] * x + last[1] * y + last[2] * z)
                new[0] = cos * last[0] + sin * (last[1] * z - last[2] * y) + along * x
                new[1] = cos * last[1] + sin * (last[2] * x - last[0] * z) + along * y
                new[2] = cos * last[2] + sin * (last[0] * y - last[1] * x) + along * z


@_compiled
def fill_steps(turns: np.ndarray, steps: np.ndarray) -> None:
    """The rotation vector of each rotation matrix."""
    for index in range(len(turns)):
        turn = turns[index]
        x, y, z = turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1]
        sines = math.sqrt(x * x + y * y + z * z) + 1e-30
        gain = math.atan2(sines, turn[0, 0] + turn[1, 1] + turn[2, 2] - 1) / sines
        steps[index, 0], steps[index, 1], steps[index, 2] = gain * x, gain * y, gain * z


@_compiled
def fill_slopes(
    turning: np.ndarray,
    sliding: np.ndarray,
    rotations: np.ndarray,
    lines: np.ndarray,
    gains: np.ndarray,
    slopes: np.ndarray,
) -> None:
    """`slopes` `(view, parameter, order − 1, line)` for turns in the lab, and for any shifts.

    `turning` is `(order, cell's axis, view, line)`, and `sliding` is `(order, view, line)`.
    """
    for view in range(len(slopes)):
        for order in range(1, len(gains)):
            gain = gains[order]
            for axis in range(3):
                x, y, z = (
                    rotations[view, 0, axis],
                    rotations[view, 1, axis],
                    rotations[view, 2, axis],
                )
                for line in range(len(lines)):
                    slopes[view, axis, order - 1, line] = gain * (
                        x * turning[order, 0, view, line]
                        + y * turning[order, 1, view, line]
                        + z * turning[order, 2, view, line]
                    )
            for axis in range(slopes.shape[1] - 3):
                for line in range(len(lines)):
                    along = sliding[order, view, line] * lines[line, axis]
                    slopes[view, 3 + axis, order - 1, line] = -gain * along


@_compiled
def add_equations(
    slopes: np.ndarray,
    errors: np.ndarray,
    places: np.ndarray,
    stride: int,
    bands: np.ndarray,
    descent: np.ndarray,
) -> None:
    """Add `slopes` `(view, place, error)` to banded normal equations.

    The rising `places` count from a view's first parameter, and a view has `stride` of them.
    """
    for view in range(len(slopes)):
        for first in range(len(places)):
            row, column, total = slopes[view, first], view * stride + places[first], 0.0
            for i in range(len(row)):
                total += row[i] * errors[view, i]
            descent[column] += total
            for second in range(first, len(places)):
                total = 0.0
                for i in range(len(row)):
                    total += row[i] * slopes[view, second, i]
                bands[column, places[second] - places[first]] += total


@_compiled
def solve_lower_banded(
    bands: np.ndarray, rows: np.ndarray, solved: np.ndarray, recent: np.ndarray
) -> None:
    """Forward substitution. LAPACK's takes one column at a time, and is much slower.

    `recent` holds one row for each band in double precision, so that errors do not add up.
    """
    reach = len(recent)
    for index in range(len(rows)):
        row = recent[index % reach]
        for i in range(len(row)):
            row[i] = rows[index, i]
        for band in range(1, min(reach, index + 1)):
            earlier, factor = recent[(index - band) % reach], bands[index - band, band]
            for i in range(len(row) if factor else 0):
                row[i] -= factor * earlier[i]
        factor = 1 / bands[index, 0]
        for i in range(len(row)):
            row[i] *= factor
            solved[index, i] = row[i]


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
