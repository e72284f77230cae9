"""Count events into the bins of a plot."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.polygons import CHUNK

SCATTER_CELLS = 220  # a side; about two screen pixels each
MOST_DOTS = 8000  # more events than this are drawn as bins
_SAMPLE_SIZE = 100_000
_OUTSIDE, _NOT_POSITIVE, _NO_VALUE = range(3)  # extra bins, after those of the plot


@dataclass(frozen=True)
class Cloud:
    """Some events on a plot: `counts` by bin, as `(y, x)` or a histogram's `(x,)`.

    `dots` are the places `(event, 2)` where there are few. The last three count what the plot
    does not show: beyond its limits, at or below zero on a log axis, and without a value.
    """

    counts: np.ndarray
    dots: np.ndarray | None
    shades: np.ndarray | None  # crowding from 0 to 1: of each dot, or of each bin (NaN if empty)
    outside: int
    not_positive: int
    no_value: int

    @property
    def total(self) -> int:
        return int(self.counts.sum()) + self.outside + self.not_positive + self.no_value


class Grid:
    """Stores each event's bin, so that drawing any population only needs counting."""

    def __init__(
        self,
        axes: Sequence[Axis],
        columns: Sequence[np.ndarray],
        edges: Sequence[np.ndarray] | None = None,
    ) -> None:
        self.axes, self.columns = tuple(axes), tuple(columns)
        if edges is None and len(axes) == 1:
            edges = [_histogram_edges(axes[0], columns[0])]
        self.edges = edges or [np.linspace(*axis.ends, SCATTER_CELLS + 1) for axis in axes]
        self._shape = tuple(len(edges) - 1 for edges in reversed(self.edges))
        self._size = int(np.prod(self._shape))
        self._bins = np.empty(len(columns[0]), np.uint16)
        for start in range(0, len(self._bins), CHUNK):
            self._bins[start : start + CHUNK] = self._find_bins(slice(start, start + CHUNK))

    @cached_property
    def placed(self) -> np.ndarray:
        """Which events have a finite place, within the limits or beyond them."""
        placed = self._bins < self._size
        beyond = np.flatnonzero(self._bins == self._size + _OUTSIDE)
        placed[beyond] = np.isfinite(self.places(beyond)).all(axis=1)
        return placed

    def places(self, rows: Any) -> np.ndarray:
        """The coordinates of these events, as `(event, axis)`."""
        pairs = zip(self.axes, self.columns, strict=True)
        return np.column_stack([axis.place(column[rows]) for axis, column in pairs])

    def nearest(self, mask: np.ndarray, place: np.ndarray, reach: np.ndarray) -> int | None:
        """The closest of these events, if one is within `reach`, which is given for each axis."""
        close = np.ones((), bool)
        for edges, middle, radius in zip(self.edges, place, reach, strict=False):
            near = (edges[1:] >= middle - radius) & (edges[:-1] <= middle + radius)
            close = np.logical_and.outer(near, close)
        rows = np.flatnonzero(np.append(close, [False] * 3)[self._bins] & mask)
        count = len(self.axes)
        distances = (((self.places(rows) - place[:count]) / reach[:count]) ** 2).sum(axis=1)
        return int(rows[distances.argmin()]) if len(rows) and distances.min() <= 1 else None

    def _find_bins(self, part: slice) -> np.ndarray:
        bins: Any = 0
        missing = np.zeros((3, len(self._bins[part])), bool)
        for axis, column, edges in reversed(
            [*zip(self.axes, self.columns, self.edges, strict=True)]
        ):
            values, count = column[part], len(edges) - 1
            with np.errstate(over="ignore"):
                at = (axis.place(values) - edges[0]) * (count / (edges[-1] - edges[0]))
            within = (at >= 0) & (at < count)
            bins = bins * count + np.where(within, at, 0).astype(np.int32)
            missing[_OUTSIDE] |= ~within
            missing[_NOT_POSITIVE] |= axis.log and values <= 0
            missing[_NO_VALUE] |= np.isnan(values)
        for cause, events in enumerate(missing):
            bins[events] = self._size + cause
        return bins


def cloud_of(populations: Sequence[tuple[Grid, np.ndarray]]) -> Cloud:
    """Count the events in each mask together. All grids have the same edges."""
    size, shape = populations[0][0]._size, populations[0][0]._shape
    found = np.zeros(size + 3, np.int64)
    for grid, mask in populations:
        for start in range(0, len(mask), 4 * CHUNK):
            part = slice(start, start + 4 * CHUNK)
            found += np.bincount(grid._bins[part].compress(mask[part]), minlength=len(found))
    counts = found[:size].reshape(shape)
    dots = shades = None
    if counts.ndim == 2:
        smooth = _smoothed(counts)
        shades = np.where(counts > 0, np.sqrt(smooth / (smooth.max() or 1)), np.nan)
        if counts.sum() <= MOST_DOTS:
            rows = [(g, np.flatnonzero(mask & (g._bins < size))) for g, mask in populations]
            dots = np.concatenate([grid.places(own) for grid, own in rows])
            shades = shades.ravel()[np.concatenate([grid._bins[own] for grid, own in rows])]
    return Cloud(counts, dots, shades, *map(int, found[size:]))


def _smoothed(counts: np.ndarray) -> np.ndarray:
    """A density by Scott's rule, with the spread taken from the quartiles."""
    total, blurs = max(counts.sum(), 1), []
    for other in (1, 0):
        low, high = np.searchsorted(np.cumsum(counts.sum(axis=other)), [total / 4, 3 * total / 4])
        blurs.append(max(0.8, (high - low) / 1.35 * total ** (-1 / 6)))
    return gaussian_filter(counts.astype(np.float32), blurs, mode="constant")


def _histogram_edges(axis: Axis, values: np.ndarray) -> np.ndarray:
    low, high = axis.ends
    count = int(np.clip(2 * np.sqrt(len(values)), 12, 120))
    sample = values[:: len(values) // _SAMPLE_SIZE | 1]
    sample = sample[np.isfinite(sample)]
    whole = len(sample) and (sample == np.round(sample)).all()
    if axis.scale == "linear" and 1 < high - low < 1e9 and whole:
        # Give each bin equally many whole numbers, or the histogram would look like a comb.
        width = np.ceil((high - low) / count)
        return np.arange(np.floor(low + 0.5) - 0.5, high + width, width)
    return np.linspace(low, high, count + 1)
