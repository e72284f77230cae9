"""The phase of simulated cells and debris, placed in a field that wraps around at its edges.

Lengths are half map pixels. A shape is a function of `(u, v)`, which are 1 at the cell's rim.
"""

import math

import numpy as np
from numpy.random import Generator

_MOST_CELLS = 90


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def cell_layers(rng: Generator, size: int, radius: float, band: float) -> np.ndarray:
    """The phase `(2, y, x)` of two groups of cells: most are in the first.

    `radius` is that of a typical cell, and `band` the aperture in cycles per pixel.
    """
    layers = np.zeros((2, size, size), np.float32)
    shapes = (_round_cell, _red_cell, _spread_cell)
    usual = rng.choice(3, p=(0.62, 0.24, 0.14) if radius < 44 else (0.78, 0.05, 0.17))
    height, variety = rng.uniform(0.02, 1) ** 0.7, rng.uniform(0.05, 0.5)
    for number, (y, x, own) in enumerate(_places(rng, size, radius, variety)):
        shape = shapes[usual if rng.random() < 0.88 else rng.integers(3)]
        stretch = 1 + rng.random() ** 4 * (own < 50) * 1.1 + rng.uniform(0, 0.12)
        # No taller than the band can follow at the rim.
        tallest = min(1.0 * own / stretch * band + 1.5, 12)
        peak = tallest * height * log_uniform(rng, 1 - variety, 1.1)
        if rng.random() < 0.06:  # a faint cell among the others
            peak *= rng.uniform(0.1, 0.5)
        rows, columns, u, v = _patch(rng, size, y, x, own, stretch)
        layers[int(number > 0 and rng.random() < 0.3)][rows, columns] += peak * shape(rng, u, v)
    for _ in range(rng.poisson(size**2 / 10_000) * (rng.random() < 0.45)):  # debris
        y, x = rng.uniform(0, size, 2)
        rows, columns, u, v = _patch(rng, size, y, x, rng.uniform(0.5, 1.8) / band, 1.2)
        speck = _dome(_rim(rng, u, v, 0.12), 0.7)
        layers[rng.integers(2)][rows, columns] += log_uniform(rng, 0.3, 5) * speck
    return layers


def _places(rng: Generator, size: int, radius: float, variety: float) -> np.ndarray:
    """Each cell's y, x and radius. Cells of a crowd touch, and now and then overlap."""
    cover = rng.uniform(0.15, 0.75) if rng.random() < 0.35 else rng.uniform(0, 0.1)
    wanted = min(1 + int(cover * size**2 / (math.pi * radius**2) + rng.random() ** 2), _MOST_CELLS)
    first = size / 2 + rng.uniform(-1, 1, 2) * log_uniform(rng, 0.03, 0.4) * size
    places = np.array([[*first, radius]])
    for _ in range(8 * wanted):
        if len(places) == wanted:
            break
        own, centre = radius * log_uniform(rng, 1 - variety, 1.1), rng.uniform(0, size, 2)
        if rng.random() < 0.5:  # against another cell
            other, turn = places[rng.integers(len(places))], rng.uniform(0, 2 * math.pi)
            gap = (other[2] + own) * rng.uniform(0.86, 1.15)
            centre = other[:2] + gap * np.array([math.sin(turn), math.cos(turn)])
        gaps = np.hypot(*((places[:, :2] - centre + size / 2) % size - size / 2).T)
        if (gaps > (0.85 if rng.random() < 0.96 else 0.5) * (places[:, 2] + own)).all():
            places = np.vstack([places, [*centre, own]])
    return places


def _patch(
    rng: Generator, size: int, y: float, x: float, radius: float, stretch: float
) -> tuple[np.ndarray, ...]:
    """The rows and columns around a cell, and their `(u, v)`."""
    half = min(int(1.5 * radius * stretch) + 2, (size - 1) // 2)
    rows, columns = (np.arange(-half, half + 1) + round(centre) for centre in (y, x))
    dy, dx = ((d / radius).astype(np.float32) for d in (rows[:, None] - y, columns - x))
    turn = rng.uniform(0, 2 * math.pi)
    u = (dx * math.cos(turn) + dy * math.sin(turn)) / stretch
    v = (dy * math.cos(turn) - dx * math.sin(turn)) * stretch
    v /= 1 + rng.random() ** 3 * 0.6 * u.clip(-1, 1)  # a teardrop, as in flow
    return rows[:, None] % size, columns % size, u, v


def _rim(rng: Generator, u: np.ndarray, v: np.ndarray, wobble: float) -> np.ndarray:
    """The squared distance from the centre, as a share of the way to an uneven rim."""
    around, rim = np.arctan2(v, u), np.ones_like(u)
    for lobes in (3, 4, 5, 8):
        rim += wobble * rng.normal() * 3 / lobes * np.cos(lobes * around + rng.uniform(0, 7))
    return (u**2 + v**2) / rim.clip(0.4, 1.45) ** 2


def _dome(squared: np.ndarray, power: float = 0.5) -> np.ndarray:
    return np.maximum(1 - squared, 0) ** power


def _round_cell(rng: Generator, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    squared = _rim(rng, u, v, log_uniform(rng, 0.002, 0.08))
    body = _dome(squared, 0.5 if rng.random() < 0.65 else log_uniform(rng, 0.25, 1.5))
    shape = body.copy()
    if rng.random() < 0.15:  # a dead cell is hollow
        shape -= rng.uniform(0.4, 1) * np.sqrt(np.maximum(rng.uniform(0.1, 0.7) - squared, 0))
    # A nucleus and droplets: their sizes, their contrasts over the body's, and their chances.
    parts = [((0.3, 0.65), (-0.4, 0.9), 0.65), *[((0.06, 0.2), (-1, 3.5), rng.random())] * 7]
    for sizes, contrasts, share in parts if rng.random() < 0.85 else []:
        if rng.random() < share:
            part = rng.uniform(*sizes)
            du, dv = ((0.95 - part) * rng.uniform(-0.7, 0.7) for _ in range(2))
            dome = _dome(((u - du) ** 2 + (v - dv) ** 2) / part**2)
            shape += rng.uniform(*contrasts) * part * dome * (squared < 1)
    for _ in range(rng.integers(1, 5) * (rng.random() < 0.15)):  # blebs
        turn, part = rng.uniform(0, 7), rng.uniform(0.15, 0.35)
        bleb = _dome(
            ((u - 0.95 * math.cos(turn)) ** 2 + (v - 0.95 * math.sin(turn)) ** 2) / part**2
        )
        shape = np.maximum(shape, part * bleb)
    return shape


def _red_cell(rng: Generator, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """A ring with a steep rim, and a dimple of any depth."""
    squared = _rim(rng, u, v, log_uniform(rng, 0.003, 0.04))
    centre = rng.uniform(0.1, 1.3)
    shape = _dome(squared, rng.uniform(0.3, 0.6)) * (centre + 2 * squared - 1.12 * squared**2)
    shape *= 1 + rng.uniform(0, 0.3) * u
    return shape / max(float(shape.max()), 0.1)


def _spread_cell(rng: Generator, u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """A low body in a thin, wide margin."""
    margin = _rim(rng, u, v, rng.uniform(0.05, 0.2))
    core = rng.uniform(0.35, 0.8)
    body = _dome(_rim(rng, (u - rng.uniform(0, 0.2)) / core, v / core, 0.06), rng.uniform(0.8, 2))
    return 0.45 * (body + log_uniform(rng, 0.04, 0.3) * _dome(margin, rng.uniform(0.3, 1.2)))
