"""The inner loops of a channel's background. Importing this loads numba."""

import numpy as np

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath={"reassoc", "contract", "nsz"})


@_compiled
def block_means(images: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    """Fill `(n, block, y)` with each row's means between the `edges`."""
    for n in range(out.shape[0]):
        for y in range(out.shape[2]):
            for block in range(out.shape[1]):
                start, stop, total = edges[block], edges[block + 1], np.float32(0)
                for x in range(np.uint64(start), np.uint64(stop)):  # unsigned indices are faster
                    total += images[n, y, x]
                out[n, block, y] = total / np.float32(stop - start)


@_compiled
def interpolate(profiles: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
    """Fill `(n, k, size)` with `(n, k or 1, y)`, from `starts` on. The end values go on forever."""
    size, last = out.shape[2], profiles.shape[2] - 1
    for n in range(out.shape[0]):
        for k in range(out.shape[1]):
            profile, line = profiles[n, k % profiles.shape[1]], out[n, k]
            whole = int(np.floor(starts[n, k]))
            part = np.float32(starts[n, k] - whole)
            low, high = min(max(-whole, 0), size), min(max(last - whole, 0), size)
            for i in range(low):
                line[i] = profile[0]
            taken, inside = profile[whole + low :], line[low:]
            for i in range(high - low):
                inside[i] = taken[i] + part * (taken[i + 1] - taken[i])
            for i in range(high, size):
                line[i] = profile[last]


@_compiled
def wall_moves(blocks: np.ndarray, gap: int, out: np.ndarray) -> None:
    """Fill `(n, block)` with the shift along y from each block to the one `gap` further on."""
    last = blocks.shape[2] - 1
    for n in range(out.shape[0]):
        for block in range(out.shape[1]):
            a, b = blocks[n, block], blocks[n, block + gap]
            top = a[1] + b[1] - a[0] - b[0]
            bottom = a[last] + b[last] - a[last - 1] - b[last - 1]
            # The slopes are four times the true ones. At the ends they are one-sided.
            change = 2 * (top * (a[0] - b[0]) + bottom * (a[last] - b[last]))
            steepness = 4 * (top * top + bottom * bottom)
            for y in range(last - 1):
                slope = a[y + 2] + b[y + 2] - a[y] - b[y]
                change += slope * (a[y + 1] - b[y + 1])
                steepness += slope * slope
            out[n, block] = 4 * change / (steepness + 1.6e-11)
