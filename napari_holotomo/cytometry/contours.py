"""Lines that enclose stated shares of the events, and the density of one feature.

The density is a sum of Gaussians, each as wide as its event's neighbourhood (Breiman et al. 1977),
so a tight cluster stays tight beside a wide one. A line's level is a quantile of the density at the
events themselves (Hyndman 1996). So it holds its share however well the density is estimated, and
whatever part of it the plot shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from napari_holotomo.core.imports import import_in_turn

SHARES = (0.5, 0.9)
MOST_EVENTS = 50_000  # a random choice of this many gives a share within 0.5 points
_MOST_KERNELS = 6000
_MOST_NEIGHBOURS = 600
_GRID_LINES = 70  # at equal distances, and as many again at equal numbers of events


@dataclass(frozen=True)
class Contour:
    """Closed `lines` of places `(point, 2)`. A line within another one is a hole.

    `held` is the share of the events that is inside. It differs from the `share` that was asked
    for if many events have the very same values.
    """

    share: float
    held: float
    lines: list[np.ndarray]


def contours(places: np.ndarray, shares: Sequence[float] = SHARES) -> list[Contour]:
    """Enclose the densest `shares` of these finite places `(event, 2)`."""
    from skimage.measure import find_contours

    places = _random_choice(places)
    grid, density = _density(places)
    indices = [np.arange(len(lines)) for lines in grid]
    at = [np.interp(places[:, n], grid[n], indices[n]) for n in (0, 1)]
    own = np.sort(map_coordinates(density, at, order=1))[::-1]
    # Levels lie between two densities, so that no event is on a line.
    steps = np.unique(np.append(own, 0))
    levels = (steps[1:] + steps[:-1]) / 2
    held = np.searchsorted(-own, -levels) / len(own)
    found = []
    for share in shares:
        best = np.abs(held - share).argmin()
        lines = [
            np.column_stack([np.interp(line[:, n], indices[n], grid[n]) for n in (0, 1)])
            for line in find_contours(density, levels[best])
        ]
        found.append(Contour(share, float(held[best]), lines))
    return found


def profile(places: np.ndarray) -> np.ndarray:
    """A violin's outline as `(point, 2)`: places, and the density as a share of its peak."""
    (grid,), density = _density(_random_choice(places)[:, None])
    within = (grid >= places.min()) & (grid <= places.max())
    return np.column_stack([grid, density / density.max()])[within]


def _random_choice(places: np.ndarray) -> np.ndarray:
    count = min(len(places), MOST_EVENTS)
    return places[np.random.default_rng(0).choice(len(places), count, replace=False)]


def _density(places: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Grid lines along each axis, and the density where they cross. It is 0 on the border."""
    centres, others = places[:_MOST_KERNELS], places[:_MOST_NEIGHBOURS]
    low, high = np.quantile(centres, [0.1, 0.9], axis=0)
    units = np.where(high > low, high - low, np.ptp(centres, axis=0))
    units = np.where(units > 0, units, 1e-3 * np.maximum(np.abs(low), 1e-9))
    neighbour = min(len(others), round(np.sqrt(len(others))) + 1)
    tree = import_in_turn("scipy.spatial").KDTree(others / units)  # slow to load
    distances = tree.query(centres / units, [neighbour])[0][:, 0]
    grid, kernels = [], []
    for values, unit in zip(centres.T, units, strict=True):
        # Along one axis the neighbours lie much closer. Scott's rule is the upper limit.
        widths = distances * unit * (0.6 if len(units) == 2 else 8)
        widths = np.minimum(widths, values.std() * len(values) ** (-1 / (4 + len(units))))
        widths = np.maximum(widths, 1e-3 * unit)
        reach = np.concatenate([values - 2 * widths, values + 2 * widths])
        first, last = np.quantile(reach, [0.002, 0.998])
        even = np.linspace(first, last, _GRID_LINES)
        crowded = np.quantile(np.append(values, reach), np.linspace(0, 1, _GRID_LINES))
        lines = np.unique(np.concatenate([even, crowded, [values.min(), values.max()]]))
        widths = np.maximum(widths, np.interp(values, lines, np.gradient(lines)) / 2) / unit
        offsets = ((lines - values[:, None]) / (unit * widths[:, None])).astype(np.float32)
        kernel = np.exp(-np.minimum(offsets**2 / 2, 30)) / widths[:, None].astype(np.float32)
        kernel[:, [0, -1]] = 0
        grid.append(lines)
        kernels.append(kernel)
    density = kernels[0].T @ kernels[1] if len(kernels) == 2 else kernels[0].sum(axis=0)
    return grid, density.astype(float)
