"""Sums of waves whose frequencies lie on no grid (non-uniform Fourier transforms).

Each wave is spread over a few nodes of a grid by a Kaiser-Bessel kernel, and the kernel's own
transform is then divided out (Beatty et al., 2005). Frequencies are `(axis, view, point)`, in
radians a pixel.

The sums are real, so they are written with Hartley's cas = cos + sin. All steps are then products
of real matrices, which are faster than FFTs of this size.
"""

from functools import cache, lru_cache

import numpy as np
from scipy import special

from napari_holotomo.tomography.filters import separable

# Nodes for each pixel of the result, and the kernel's β for them. A point's spread needs fewer,
# because it is faint at the edges, where the error is largest. The errors are 0.2% and 0.7%.
_FINENESS, _BETA = 1.6, 8.3
_SPREAD_FINENESS, _SPREAD_BETA = 1.3, 8.0


def cas(phase: np.ndarray) -> np.ndarray:
    return np.cos(phase) + np.sin(phase)


@lru_cache(32)
def hartley_matrix(period: int, size: int) -> np.ndarray:
    """From `size` places to the frequencies of an odd `period`. Both have 0 in their middle."""
    phases = 2 * np.pi / period * np.outer(_centred(period), _centred(size))
    return (cas(phases) / np.sqrt(period)).astype(np.float32)


def sum_of_waves(frequencies: np.ndarray, amplitudes: np.ndarray, size: int) -> np.ndarray:
    """The real part of Σ amplitude × exp(i frequency · place), on a centred square or cube."""
    from napari_holotomo.tomography.solve import kernels

    amplitudes = amplitudes.astype(np.complex64, copy=False)
    grid = _spread(frequencies, amplitudes, _FINENESS * size, _BETA)
    matrices = [_to_places(size, grid.shape[-1])] * len(frequencies)
    volume = kernels.mix_mirrors(separable(grid, matrices))
    return volume if len(frequencies) == 3 else volume[0]


def spectrum_of_cosines(
    frequencies: np.ndarray, amplitudes: np.ndarray, period: int, fade_px: float = 0.0
) -> np.ndarray:
    """The spectrum of a point's spread, Σ amplitude × cos(frequency · place), with 0 in the middle.

    The spread fades out over the last `fade_px` before the faces of a cube of an odd `period`.
    """
    grid = _spread(frequencies, amplitudes, _SPREAD_FINENESS * period, _SPREAD_BETA)
    matrix = _regridding(period, len(grid), fade_px)
    half = separable(grid, [matrix[: period // 2 + 1], matrix, matrix])
    return np.concatenate([half, half[-2::-1, ::-1, ::-1]])


def _spread(
    frequencies: np.ndarray, amplitudes: np.ndarray, nodes_a_turn: float, beta: float
) -> np.ndarray:
    """The amplitudes of the cas waves on a grid that is just wide enough, with 0 in its middle."""
    from napari_holotomo.tomography.solve import kernels

    points, values = np.ascontiguousarray(frequencies, np.float32), np.ascontiguousarray(amplitudes)
    nodes_a_radian = np.float32(nodes_a_turn / (2 * np.pi))
    side = 2 * int(max(points.max(), -points.min()) * nodes_a_radian + 0.01) + 5
    grid = np.zeros((side if len(points) == 3 else 1, side, side), np.float32)
    kernels.spread(points, values, nodes_a_radian, _taps(beta), grid)
    return grid


@cache
def _taps(beta: float) -> np.ndarray:
    from napari_holotomo.tomography.solve.kernels import PLACES

    distances = np.arange(-1, 3) - (np.arange(PLACES)[:, None] + 0.5) / PLACES
    kernel = special.i0(beta * np.sqrt(1 - distances**2 / 4))
    return (kernel / kernel.sum(axis=1, keepdims=True)).astype(np.float32)


def _gains(turns: np.ndarray, beta: float) -> np.ndarray:
    """One over the kernel's transform. `turns` is the place over the nodes in a full turn."""
    root = np.sqrt(beta**2 - (4 * np.pi * turns) ** 2)
    return np.sinh(beta) / beta * root / np.sinh(root)


@lru_cache(64)
def _to_places(size: int, nodes: int) -> np.ndarray:
    """From the nodes to the places, without the kernel."""
    turns = _centred(size)[:, None] / (_FINENESS * size)
    phases = (2 * np.pi * turns * _centred(nodes)).astype(np.float32)
    return cas(phases) * _gains(turns, _BETA).astype(np.float32)


@lru_cache(32)
def _regridding(period: int, nodes: int, fade_px: float) -> np.ndarray:
    """From the nodes to the places, without the kernel, and on to the period's frequencies."""
    places = _centred(period)[:, None]
    turns = places / (_SPREAD_FINENESS * period)
    gains = _gains(turns, _SPREAD_BETA)
    if fade_px:
        gains *= np.sin(np.pi / 2 * np.clip((period / 2 - np.abs(places)) / fade_px, 0, 1)) ** 2
    to_places = np.sqrt(period) * gains * cas(2 * np.pi * turns * _centred(nodes))
    return hartley_matrix(period, period) @ to_places.astype(np.float32)


def _centred(count: int) -> np.ndarray:
    return np.arange(count) - (count - 1) / 2
