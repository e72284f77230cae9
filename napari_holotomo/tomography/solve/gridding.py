"""Sums of waves whose frequencies lie on no grid (non-uniform FFTs).

Each wave is spread over a few nodes of a grid by a Kaiser-Bessel kernel, and the kernel's own
transform is then divided out (Beatty et al., 2005). Frequencies are `(axis, view, point)`, in
radians a pixel.
"""

from functools import cache

import numpy as np
from scipy import fft, special

from napari_holotomo.tomography.cores import in_blocks
from napari_holotomo.tomography.filters import separable

# Nodes for each pixel of the result, and the kernel's β for them. A point's spread needs fewer,
# because it is faint at the edges, where the error is largest. The errors are 0.2% and 0.7%.
_FINENESS, _BETA = 1.6, 8.3
_SPREAD_FINENESS, _SPREAD_BETA = 1.3, 8.0
_PLACES = 1024  # between two nodes, at which the kernel is tabulated
_DISTANCES = np.arange(-1, 3) - (np.arange(_PLACES)[:, None] + 0.5) / _PLACES


def sum_of_waves(frequencies: np.ndarray, amplitudes: np.ndarray, size: int) -> np.ndarray:
    """Σ amplitude × exp(i frequency · place) on a square or a cube, with 0 at index `size // 2`."""
    nodes = fft.next_fast_len(int(_FINENESS * size))
    grid = _spread(frequencies, amplitudes.astype(np.complex64, copy=False), nodes, _BETA)
    if grid.ndim == 2:
        return _to_places(_to_places(grid, 1, size), 0, size)
    planes = in_blocks(lambda part: _to_places(_to_places(grid[part], 2, size), 1, size), grid)
    return _to_places(planes, 0, size)


def spectrum_of_cosines(
    frequencies: np.ndarray, amplitudes: np.ndarray, size: int, fade_px: float = 0.0
) -> np.ndarray:
    """The FFT of a point's spread, Σ amplitude × cos(frequency · place), for z frequencies ≥ 0.

    The spread fades out over the last `fade_px` before the cube's faces.
    """
    nodes = int(_SPREAD_FINENESS * size)
    grid = _spread(frequencies, amplitudes, nodes, _SPREAD_BETA)
    matrix = _regridding(size, nodes, fade_px)
    return separable(grid + grid[::-1, ::-1, ::-1], [matrix[: size // 2 + 1] / 2, matrix, matrix])


def _spread(frequencies: np.ndarray, amplitudes: np.ndarray, nodes: int, beta: float) -> np.ndarray:
    from napari_holotomo.tomography.solve import kernels

    grid = np.zeros((nodes + 3,) * len(frequencies), amplitudes.dtype)
    points, values = np.ascontiguousarray(frequencies, np.float32), np.ascontiguousarray(amplitudes)
    kernels.spread(points, values, _taps(beta), grid.reshape(-1, nodes + 3, nodes + 3))
    return grid


def _to_places(grid: np.ndarray, axis: int, size: int) -> np.ndarray:
    """Transform one axis of `grid`, which is overwritten, and divide out the kernel."""
    along, nodes = grid.swapaxes(axis, -1), grid.shape[axis] - 3
    along[..., :3] += along[..., nodes:]
    along = fft.ifft(along[..., :nodes], norm="forward", overwrite_x=True)
    places = np.concatenate([along[..., nodes - size // 2 :], along[..., : size - size // 2]], -1)
    places *= _complex_gains(size, nodes)
    return places.swapaxes(axis, -1)


@cache
def _complex_gains(size: int, nodes: int) -> np.ndarray:
    turns = (np.arange(size) - size // 2) / nodes
    from_node_1 = np.exp(-2j * np.pi * turns)  # which is the frequency 0
    return (_gains(turns, _BETA) * from_node_1).astype(np.complex64)


@cache
def _taps(beta: float) -> np.ndarray:
    kernel = special.i0(beta * np.sqrt(1 - _DISTANCES**2 / 4))
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def _gains(turns: np.ndarray, beta: float) -> np.ndarray:
    """One over the kernel's transform. `turns` is the place over the number of nodes."""
    root = np.sqrt(beta**2 - (4 * np.pi * turns) ** 2)
    return np.sinh(beta) / beta * root / np.sinh(root)


@cache
def _regridding(size: int, nodes: int, fade_px: float) -> np.ndarray:
    """From the nodes to the places, without the kernel, and on to the frequencies of an FFT."""
    places = fft.fftfreq(size, 1 / size)
    gains = _gains(places / nodes, _SPREAD_BETA)
    if fade_px:
        gains *= np.sin(np.pi / 2 * np.clip((size / 2 - np.abs(places)) / fade_px, 0, 1)) ** 2
    to_places = np.exp(2j * np.pi * np.outer(places, np.arange(-1, nodes + 2)) / nodes)
    return fft.fft(to_places * gains[:, None], axis=0).real.astype(np.float32)
