"""Compiled inner loops of the solver. Import it where it is used: numba loads slowly."""

import numpy as np
from numpy import float32, uintp  # numba does not check an unsigned index for being negative

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath=True, error_model="numpy")
_BLOCK = 64  # points of a view. The next view has them in nearly the same place, still in the cache


@_compiled
def spread(points: np.ndarray, values: np.ndarray, taps: np.ndarray, grid: np.ndarray) -> None:
    """Add `values` `(view, point)` to the 4 nodes around their points along each axis of `grid`.

    `points` is `(axis, view, point)`, in radians, with 2 axes if `grid` is only one plane. Node i
    is at 2π (i − 1) / (side − 3). `taps` holds the 4 weights for each place between two nodes.
    """
    side, (views, count) = grid.shape[2], values.shape
    flat, axes = grid.reshape(-1), len(points)
    for start in range(0, count, _BLOCK):
        for view in range(views):
            for point in range(start, min(start + _BLOCK, count)):
                z, along_z = _node(points[0, view, point], side - 3, len(taps))
                y, along_y = _node(points[axes - 2, view, point], side - 3, len(taps))
                x, along_x = _node(points[axes - 1, view, point], side - 3, len(taps))
                value = values[view, point]
                a, b = value * taps[along_x, 0], value * taps[along_x, 1]
                c, d = value * taps[along_x, 2], value * taps[along_x, 3]
                for k in range(4 if axes == 3 else 1):
                    plane, share = (z + k, taps[along_z, k]) if axes == 3 else (0, float32(1))
                    for j in range(4):
                        at, weight = (plane * side + y + j) * side + x, share * taps[along_y, j]
                        flat[uintp(at)] += a * weight
                        flat[uintp(at + 1)] += b * weight
                        flat[uintp(at + 2)] += c * weight
                        flat[uintp(at + 3)] += d * weight


@_compiled
def _node(radians: float, nodes: int, places: int) -> tuple[int, int]:
    """The node before a point, and the point's place between that one and the next."""
    turns = radians * (0.5 / np.pi)
    exact = (turns - np.floor(turns)) * nodes
    node = min(int(exact), nodes - 1)
    return node, min(int((exact - node) * places), places - 1)


@_compiled
def sample_turned(padded: np.ndarray, rotations: np.ndarray, result: np.ndarray) -> None:
    """Fill the zeros `(slice, view, y, x)` from a cube with one more voxel at each axis's end."""
    slices, views, size, _ = result.shape
    middle, flat, side = (size - 1) / 2, padded.reshape(-1), size + 1
    for view in range(views):
        r = rotations[view]
        for index in range(slices):
            depth = (index - (slices - 1) / 2) * (size // slices)
            for row in range(size):
                x0 = middle + r[0, 2] * depth + r[0, 1] * (row - middle) - r[0, 0] * middle
                y0 = middle + r[1, 2] * depth + r[1, 1] * (row - middle) - r[1, 0] * middle
                z0 = middle + r[2, 2] * depth + r[2, 1] * (row - middle) - r[2, 0] * middle
                for column in range(size):
                    x, y, z = x0 + r[0, 0] * column, y0 + r[1, 0] * column, z0 + r[2, 0] * column
                    if min(x, min(y, z)) >= 0 and max(x, max(y, z)) <= size - 1:
                        at = (int(z) * side + int(y)) * side + int(x)
                        u, v, w = float32(x - int(x)), float32(y - int(y)), float32(z - int(z))
                        near = _bilinear(flat, at, side, u, v)
                        far = _bilinear(flat, at + side * side, side, u, v)
                        result[index, view, row, column] = near + w * (far - near)


@_compiled
def _bilinear(flat: np.ndarray, at: int, side: int, u: float32, v: float32) -> float32:
    a, b = flat[uintp(at)], flat[uintp(at + 1)]
    c, d = flat[uintp(at + side)], flat[uintp(at + side + 1)]
    upper = a + u * (b - a)
    return upper + v * (c + u * (d - c) - upper)


@_compiled
def add_divergence(
    volume: np.ndarray, flux: np.ndarray, lowest: float32, result: np.ndarray
) -> None:
    """result = max(volume + div flux, lowest). `flux` is `(3, voxel)`, and 0 at each axis's end."""
    side, values, out = len(volume), volume.reshape(-1), result.reshape(-1)
    along_z, along_y, along_x = flux[0], flux[1], flux[2]
    for i in range(len(values)):
        at = uintp(i + side * side)  # `flux` starts with one plane of zeros
        leaving = along_z[at] + along_y[at] + along_x[at]
        entering = along_z[i] + along_y[at - uintp(side)] + along_x[at - uintp(1)]
        out[i] = max(values[i] + leaving - entering, lowest)


@_compiled
def add_gradient(level: np.ndarray, step: float32, longest: float32, flux: np.ndarray) -> None:
    """Add `step` × the gradient of `level` to `flux`, and shorten its vectors to `longest`."""
    side = len(level)
    for z in range(side):
        for y in range(side):
            here = level[z, y]
            behind, below = level[min(z + 1, side - 1), y], level[z, min(y + 1, side - 1)]
            at = ((z + 1) * side + y) * side
            along_z, along_y, along_x = flux[0][at:], flux[1][at:], flux[2][at:]
            for x in range(side - 1):
                along_x[x] += step * (here[x + 1] - here[x])
            for x in range(side):
                along_z[x] += step * (behind[x] - here[x])
            for x in range(side):
                along_y[x] += step * (below[x] - here[x])
    along_z, along_y, along_x = flux[0], flux[1], flux[2]
    for i in range(len(along_z)):
        a, b, c = along_z[i], along_y[i], along_x[i]
        scale = longest / max(np.sqrt(a * a + b * b + c * c), longest)
        along_z[i], along_y[i], along_x[i] = a * scale, b * scale, c * scale
