"""The loops that run over every frame. Numba compiles them, so import this module only on use.

Each replaces many short NumPy calls, after each of which a thread waits for Python's lock.
"""

import numpy as np

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath={"contract", "reassoc"}, error_model="numpy")


@_compiled
def fit_tiles(
    frame: np.ndarray, weights: np.ndarray, step: int, start: int, out: np.ndarray
) -> None:
    """Two weighted sums of each tile, into `out` `(row, column, 2)`.

    `weights` `(2, tile, x)` repeat along the whole width, so that the inner loop is a long one.
    """
    _, tile, width = weights.shape
    real, imaginary = np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(out.shape[0]):
        real[:], imaginary[:] = 0, 0
        for y in range(tile):
            line, for_real, for_imaginary = (
                frame[row * step + start + y],
                weights[0, y],
                weights[1, y],
            )
            for x in range(width):
                grey = np.float32(line[x])
                real[x] += grey * for_real[x]
                imaginary[x] += grey * for_imaginary[x]
        for column in range(out.shape[1]):
            first, a, b = np.uint64(column * step + start), np.float32(0), np.float32(0)
            for place in range(first, first + np.uint64(tile)):  # unsigned indices are faster
                a, b = a + real[place], b + imaginary[place]
            out[row, column, 0], out[row, column, 1] = a, b


@_compiled
def capped_mean(values: np.ndarray, cap: float) -> np.ndarray:
    """The mean of the 3 × 3 values around each, none taken above `cap`. The edge is repeated."""
    height, width = values.shape
    out, sums, most = np.empty_like(values), np.empty(width + 2, np.float32), np.float32(cap)
    for y in range(height):
        above, here, below = values[max(y - 1, 0)], values[y], values[min(y + 1, height - 1)]
        for x in range(width):
            sums[x + 1] = min(above[x], most) + min(here[x], most) + min(below[x], most)
        sums[0], sums[width + 1] = sums[1], sums[width]
        for x in range(width):
            out[y, x] = (sums[x] + sums[x + 1] + sums[x + 2]) / np.float32(9)
    return out


@_compiled
def compare_fields(
    here: np.ndarray, there: np.ndarray, lit: np.ndarray, slopes: np.ndarray, points: np.ndarray
) -> None:
    """Describe `here` / `there`.

    `slopes` `(2, y, x)` gets the steps of its phase from above and from the left. `points` gets a
    column for each `lit` point, with its y, x, phase and gain.
    """
    count = 0
    for y in range(here.shape[0]):
        for x in range(here.shape[1]):
            ratio = here[y, x] * np.conj(there[y, x])
            for axis in range(2):
                before = max(y - 1 + axis, 0), max(x - axis, 0)
                turn = ratio * np.conj(here[before]) * there[before]
                slopes[axis, y, x] = np.arctan2(turn.imag, turn.real)
            if lit[y, x]:
                points[0, count], points[1, count] = y, x
                points[2, count] = np.arctan2(ratio.imag, ratio.real)
                points[3, count] = abs(here[y, x]) / abs(there[y, x])
                count += 1


@_compiled
def mean_offset(points: np.ndarray, down: float, across: float) -> float:
    """The circular mean of the phase of `compare_fields`' points, without this tilt."""
    cosines = sines = 0.0
    for i in range(points.shape[1]):
        phase = np.float32(points[2, i] - down * points[0, i] - across * points[1, i])
        cosines, sines = cosines + np.cos(phase), sines + np.sin(phase)
    return np.arctan2(sines, cosines)


@_compiled
def plane_equations(points: np.ndarray, plane: np.ndarray, limit: float, out: np.ndarray) -> None:
    """Add to `out` `(3, 4)` the normal equations for a correction of `plane`, as (1, y, x).

    Only those of `compare_fields`' points count whose phase lies within `limit` of the plane.
    """
    for i in range(points.shape[1]):
        y, x = points[0, i], points[1, i]
        residual = points[2, i] - plane[0] - plane[1] * y - plane[2] * x
        residual -= 2 * np.pi * np.rint(residual / (2 * np.pi))
        if abs(residual) < limit:
            terms = 1.0, y, x, residual
            for row in range(3):
                for column in range(4):
                    out[row, column] += terms[row] * terms[column]


@_compiled
def number_regions(values: np.ndarray, level: float, labels: np.ndarray) -> int:
    """Number the regions above `level` in `labels`, which is zero, and count them.

    As in `scipy.ndimage.label` with eight neighbours, but a nearly empty map takes little time.
    """
    height, width = values.shape
    count, waiting = 0, np.empty((height * width, 2), np.int32)
    for top in range(height):
        for left in range(width):
            if not values[top, left] > level or labels[top, left]:
                continue
            count, size = count + 1, 1
            labels[top, left], waiting[0, 0], waiting[0, 1] = count, top, left
            while size:
                size -= 1
                row, column = waiting[size, 0], waiting[size, 1]
                for y in range(max(row - 1, 0), min(row + 2, height)):
                    for x in range(max(column - 1, 0), min(column + 2, width)):
                        if values[y, x] > level and not labels[y, x]:
                            labels[y, x], waiting[size, 0], waiting[size, 1] = count, y, x
                            size += 1
    return count


@_compiled
def sum_regions(labels: np.ndarray, out: np.ndarray) -> None:
    """A row of `out`, which is zero, for each label: area, sums of y and x, and the box.

    The box is top, left, bottom and right, of which the last two lie outside the region.
    """
    for y in range(labels.shape[0]):
        for x in range(labels.shape[1]):
            n = labels[y, x]
            if n > 0:
                if not out[n, 0]:
                    out[n, 3], out[n, 4] = y, x
                out[n, 0], out[n, 1], out[n, 2] = out[n, 0] + 1, out[n, 1] + y, out[n, 2] + x
                out[n, 4], out[n, 5], out[n, 6] = min(out[n, 4], x), y + 1, max(out[n, 6], x + 1)
