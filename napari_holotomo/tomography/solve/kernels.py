"""Compiled inner loops of the solver. Import it where it is used: numba loads slowly."""

import numpy as np
from numpy import float32, uintp  # numba does not check an unsigned index for being negative

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath=True, error_model="numpy")
PLACES = 1024  # between two nodes, at which the spreading kernel is tabulated
_BLOCK = 64  # points of a view. The next view has them in nearly the same place, still in the cache


@_compiled
def spread(
    points: np.ndarray, values: np.ndarray, scale: float32, taps: np.ndarray, grid: np.ndarray
) -> None:
    """Add the waves `(view, point)` to the 4 nodes around their points along each axis of `grid`.

    The real part of a wave is one cas wave at its own point, and one at the opposite point.
    `points` × `scale` is `(axis, view, point)` in nodes from the middle, with 2 axes if `grid` is
    only one plane. `taps` holds the 4 weights for each place between two nodes.
    """
    side, (views, count) = grid.shape[2], values.shape
    flat, axes = grid.reshape(-1), len(points)
    for start in range(0, count, _BLOCK):
        for view in range(views):
            for point in range(uintp(start), uintp(min(start + _BLOCK, count))):
                z, along_z = _node(points[0, view, point] * scale, side)
                y, along_y = _node(points[axes - 2, view, point] * scale, side)
                x, along_x = _node(points[axes - 1, view, point] * scale, side)
                value = values[view, point] * float32(0.5)
                u, v = float32(value.real - value.imag), float32(value.real + value.imag)
                a, b, c, d = taps[along_x, 0], taps[along_x, 1], taps[along_x, 2], taps[along_x, 3]
                own, opposite = (u * a, u * b, u * c, u * d), (v * d, v * c, v * b, v * a)
                for k in range(4 if axes == 3 else 1):
                    plane, share = (z + k, taps[along_z, k]) if axes == 3 else (0, float32(1))
                    for j in range(4):
                        at, weight = (plane * side + y + j) * side + x, share * taps[along_y, j]
                        _add_four(flat, at, own, weight)
                        _add_four(flat, len(flat) - 4 - at, opposite, weight)


@_compiled
def _add_four(flat: np.ndarray, at: int, four: tuple[float32, ...], weight: float32) -> None:
    flat[uintp(at)] += four[0] * weight
    flat[uintp(at + 1)] += four[1] * weight
    flat[uintp(at + 2)] += four[2] * weight
    flat[uintp(at + 3)] += four[3] * weight


@_compiled
def _node(from_middle: float32, side: int) -> tuple[int, uintp]:
    """The first of a point's 4 nodes, and the point's place between the second and the third."""
    exact = int((from_middle + float32(side // 2 - 1)) * float32(PLACES))
    exact = min(max(exact, 0), (side - 3) * PLACES - 1)
    return exact // PLACES, uintp(exact % PLACES)


@_compiled
def mix_mirrors(volume: np.ndarray) -> np.ndarray:
    """The sum of mirror images that turns one Hartley transform for each axis into the 3D one.

    It is its own inverse. For a volume of one plane, it gives the 2D transform.
    """
    depth, height, width = volume.shape
    result = np.empty_like(volume)
    for z in range(depth):
        for y in range(height):
            here, opposite = volume[z, y], volume[depth - 1 - z, height - 1 - y]
            behind, below = volume[depth - 1 - z, y], volume[z, height - 1 - y]
            row = result[z, y]
            for x in range(width):
                back = uintp(width - 1 - x)
                row[x] = float32(0.5) * (behind[x] + below[x] + here[back] - opposite[back])
    return result


@_compiled
def sample_turned(
    padded: np.ndarray, rotations: np.ndarray, slice_px: int, radius_px: float, result: np.ndarray
) -> None:
    """Fill a ball in the zeros `(slice, y, x, view)`. The cube has one more voxel at each face."""
    slices, size, _, views = result.shape
    flat, side, middle = padded.reshape(-1), size + 2, float32((size + 1) / 2)
    for index in range(slices):
        for row in range(size):
            for column in range(size):
                across, down = float32(column - (size - 1) / 2), float32(row - (size - 1) / 2)
                deep = float32((index - (slices - 1) / 2) * slice_px)
                if across**2 + down**2 + deep**2 > radius_px**2:
                    continue
                samples = result[index, row, column]
                for view in range(views):
                    r = rotations[view]
                    x = middle + r[0, 0] * across + r[0, 1] * down + r[0, 2] * deep
                    y = middle + r[1, 0] * across + r[1, 1] * down + r[1, 2] * deep
                    z = middle + r[2, 0] * across + r[2, 1] * down + r[2, 2] * deep
                    at = (int(z) * side + int(y)) * side + int(x)
                    u, v, w = x - np.floor(x), y - np.floor(y), z - np.floor(z)
                    near = _bilinear(flat, at, side, u, v)
                    far = _bilinear(flat, at + side * side, side, u, v)
                    samples[view] = near + w * (far - near)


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
