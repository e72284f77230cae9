"""The loops that run over every frame. Numba compiles them, so import this module only on use."""

import numpy as np

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath={"contract", "reassoc"})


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
            first, a, b = column * step + start, np.float32(0), np.float32(0)
            for x in range(first, first + tile):
                a, b = a + real[x], b + imaginary[x]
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
