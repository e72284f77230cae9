"""Count events into the bins of a plot, on linear or log axes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import gaussian_filter

from napari_holotomo.cytometry.polygons import CHUNK

SCATTER_CELLS = 160  # a side; about two screen pixels each
MOST_DOTS = 8000  # more events than this are drawn as bins
_SAMPLE_SIZE = 100_000
_OUTSIDE, _NOT_POSITIVE, _NO_VALUE = range(3)  # extra bins, after those of the plot


@dataclass(frozen=True)
class Axis:
    """One axis of a plot.

    A "place" is a coordinate on the axis: a value or, on a log axis, its logarithm. `limits` are
    places; None means that they are still to be fitted to the data.
    """

    feature: str
    log: bool = False
    limits: tuple[float, float] | None = None

    @property
    def ends(self) -> tuple[float, float]:
        return self.limits or (0.0, 1.0)

    def place(self, values: Any) -> np.ndarray:
        """Where values lie on this axis. On a log axis, zero and below are at minus infinity."""
        values = np.asarray(values, np.float64)
        with np.errstate(divide="ignore"):
            return np.log10(np.maximum(values, 0)) if self.log else values

    def value(self, places: Any) -> np.ndarray:
        """Convert places on this axis back to values."""
        places = np.asarray(places, np.float64)
        return 10 ** np.clip(places, -150, 150) if self.log else places

    def fitted(self, values: np.ndarray) -> "Axis":
        """Return the axis with limits around most values, ignoring far outliers."""
        if self.limits:
            return self
        for step in (len(values) // _SAMPLE_SIZE | 1, 1):  # all of them, if the sample has too few
            places = self.place(values[::step])
            if len(places := places[np.isfinite(places)]) > 1000:
                break
        if not len(places):
            return replace(self, limits=(0.0, 1.0))
        places.sort()
        skip = max(len(places) // 200, int(len(places) >= 10))
        low, high = places[skip], places[-1 - skip]
        reach = (high - low) * (0.5 if len(places) > 200 else 10) or np.inf
        near = places[(places >= low - reach) & (places <= high + reach)]
        share = 0.05 if len(places) > 60 else 0.15  # room to draw a gate around single dots
        margin = share * (near[-1] - near[0]) or 0.1 * abs(near[0]) or 0.5
        return replace(self, limits=(float(near[0] - margin), float(near[-1] + margin)))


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

    @property
    def percents(self) -> np.ndarray:
        return 100 * self.counts / max(self.total, 1)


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

    def cloud(self, mask: np.ndarray) -> Cloud:
        """Count the events in `mask`."""
        found = np.zeros(self._size + 3, np.int64)
        for start in range(0, len(mask), 4 * CHUNK):
            part = slice(start, start + 4 * CHUNK)
            found += np.bincount(self._bins[part].compress(mask[part]), minlength=len(found))
        counts = found[: self._size].reshape(self._shape)
        dots = shades = None
        if counts.ndim == 2:
            smooth = _smoothed(counts)
            shades = np.where(counts > 0, np.sqrt(smooth / (smooth.max() or 1)), np.nan)
            if counts.sum() <= MOST_DOTS:
                rows = np.flatnonzero(mask & (self._bins < self._size))
                dots, shades = self.places(rows), shades.ravel()[self._bins[rows]]
        return Cloud(counts, dots, shades, *map(int, found[self._size :]))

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


def contours(cloud: Cloud, grid: Grid, shares: Sequence[float] = (0.5, 0.9)) -> list[np.ndarray]:
    """Lines, as places `(point, 2)`, around the densest `shares` of the events shown."""
    from skimage.measure import find_contours

    smooth = _smoothed(cloud.counts)
    order = np.argsort(-smooth, axis=None)
    held = np.cumsum(cloud.counts.ravel()[order])
    levels = smooth.ravel()[order[np.searchsorted(held, np.multiply(shares, held[-1]))]]
    origin, step = np.array([(e[0], e[1] - e[0]) for e in grid.edges]).T
    lines = [line for level in levels for line in find_contours(smooth, level)]
    return [origin + (line[:, ::-1] + 0.5) * step for line in lines]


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
    if not axis.log and 1 < high - low < 1e9 and len(sample) and (sample == np.round(sample)).all():
        # Give each bin equally many whole numbers, or the histogram would look like a comb.
        width = np.ceil((high - low) / count)
        return np.arange(np.floor(low + 0.5) - 0.5, high + width, width)
    return np.linspace(low, high, count + 1)
