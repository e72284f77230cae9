"""Test which points lie in a polygon, with exactly the same results as dclab."""

import weakref
from functools import lru_cache
from typing import NamedTuple

import numpy as np

CHUNK = 1 << 16  # events at a time: the temporaries then stay in the processor's cache
_EXACT_CHUNK = 4096  # the same for the exact test, which has more temporaries
_GRID_SIZE = 256
_MARGIN = 4  # cells around the polygon; everything further out falls into the outermost
_ROOM = 24  # cells around the polygon in a new grid, so that it can move
_ON_EDGE = 2
_MAX_DEVIATION = 1 / 2000  # of the polygon's extent on a log axis

_Bounds = list[tuple[float, float]]


def straightened(
    corners: np.ndarray, log: tuple[bool, ...], linear_widths: tuple[float, ...] = ()
) -> np.ndarray:
    """Vertices in linear units whose edges look straight on the axes that they were drawn on.

    These are logarithmic where `log` says so, and biexponential where they have a linear width.
    """
    widths = np.array(linear_widths or (0, 0))
    logs, biexponential = np.array(log), widths > 0
    if not (axes := logs | biexponential).any():
        return corners
    drawn = corners.copy()
    drawn[:, logs] = np.log(drawn[:, logs])
    drawn[:, biexponential] = np.arcsinh(drawn[:, biexponential] / widths[biexponential])
    # A chord across a step d of the logarithm strays by d² / 8.
    longest = np.sqrt(8 * _MAX_DEVIATION * np.ptp(drawn[:, axes], axis=0))
    pieces = []
    for corner, start, step in zip(corners, drawn, np.roll(drawn, -1, 0) - drawn, strict=True):
        count = int(np.ceil(np.max(np.abs(step[axes]) / longest))) if step.all() else 1
        between = start + np.arange(1, count)[:, None] / count * step
        between[:, logs] = np.exp(between[:, logs])
        between[:, biexponential] = np.sinh(between[:, biexponential]) * widths[biexponential]
        pieces += [corner[None], between]
    return np.concatenate(pieces)


def inside_polygon(
    x: np.ndarray, y: np.ndarray, vertices: np.ndarray, log: tuple[bool, ...] = (False, False)
) -> np.ndarray:
    """The even-odd rule. Left and lower edges are inside; NaN and infinity are outside.

    A coarse grid settles most points, and only those near an edge get the exact test. `log`
    names the axes that the vertices were `straightened` for; it changes only the speed.
    """
    polygon = np.asarray(vertices, float).tobytes(), tuple(log)
    if len(x) < 4 * _GRID_SIZE or (bounds := _bounds(*polygon)) is None:
        return _crossings_odd(x, y, vertices)
    frame, cells = _cells_of(x, y, bounds, polygon[1])
    grid, inside = _grid(polygon[0], frame), np.empty(len(x), bool)
    for start in range(0, len(x), 4 * CHUNK):
        part = slice(start, start + 4 * CHUNK)
        found = grid.take(cells[part], mode="wrap")  # which is the quickest
        near = (found >= _ON_EDGE).nonzero()[0]
        found[near] = _crossings_odd(x[part].take(near), y[part].take(near), vertices)
        inside[part] = found.view(bool)
    return inside


class _Frame(NamedTuple):
    """Where a grid lies: for each axis, its start and its cells per unit, as they are drawn."""

    origin: tuple[float, ...]
    scale: tuple[float, ...]
    log: tuple[bool, ...]

    @classmethod
    def around(cls, bounds: _Bounds, log: tuple[bool, ...]) -> "_Frame":
        scale = tuple((_GRID_SIZE - 2 * _ROOM) / (high - low) for low, high in bounds)
        origin = tuple(low - _ROOM / each for (low, _), each in zip(bounds, scale, strict=True))
        return cls(origin, scale, log)

    def suits(self, bounds: _Bounds) -> bool:
        """Whether a polygon lies well within the grid, and fills enough of it."""
        for (low, high), origin, scale in zip(bounds, self.origin, self.scale, strict=True):
            first, last = (low - origin) * scale, (high - origin) * scale
            if first < _MARGIN or last > _GRID_SIZE - _MARGIN or last - first < _GRID_SIZE / 2:
                return False
        return True


# The last grid and cells of each pair of read-only columns, by their ids, while they exist.
_KNOWN_CELLS: dict[tuple[int, int], tuple[_Frame, np.ndarray]] = {}


def _cells_of(
    x: np.ndarray, y: np.ndarray, bounds: _Bounds, log: tuple[bool, ...]
) -> tuple[_Frame, np.ndarray]:
    """A grid and each point's cell in it. Both are kept while a gate moves only a little."""
    key = id(x), id(y)
    known = _KNOWN_CELLS.get(key)
    if known and known[0].log == log and known[0].suits(bounds):
        return known
    frame, cells = _Frame.around(bounds, log), np.empty(len(x), np.uint16)
    for start in range(0, len(x), CHUNK):
        part = slice(start, start + CHUNK)
        rows = _cell(y[part], log[1], frame.origin[1], frame.scale[1])
        cells[part] = rows * _GRID_SIZE + _cell(x[part], log[0], frame.origin[0], frame.scale[0])
    if not x.flags.writeable and not y.flags.writeable:
        _KNOWN_CELLS[key] = frame, cells
        if known is None:
            for column in (x, y):
                weakref.finalize(column, _KNOWN_CELLS.pop, key, None)
    return frame, cells


def _drawn(vertices: np.ndarray, log: tuple[bool, ...]) -> np.ndarray:
    return np.column_stack([np.log(v) if on else v for v, on in zip(vertices.T, log, strict=True)])


@lru_cache(maxsize=64)
def _bounds(packed_vertices: bytes, log: tuple[bool, ...]) -> _Bounds | None:
    """A polygon's ends on each axis. None if a grid's cells would be as small as rounding."""
    drawn = _drawn(np.frombuffer(packed_vertices).reshape(-1, 2), log)
    precise = np.ptp(drawn, axis=0) > 1e-9 * np.maximum(np.abs(drawn).max(axis=0), log)
    return [(float(axis.min()), float(axis.max())) for axis in drawn.T] if precise.all() else None


@lru_cache(maxsize=64)  # the samples of an experiment share their polygons
def _grid(packed_vertices: bytes, frame: _Frame) -> np.ndarray:
    """For each cell: 0 outside, 1 inside, and at least `_ON_EDGE` where an edge may touch it."""
    vertices = np.frombuffer(packed_vertices).reshape(-1, 2)
    origin, scale, log = np.array(frame.origin), np.array(frame.scale), frame.log
    grid = _edge_cells((_drawn(vertices, log) - origin) * scale, any(log)) * np.uint8(_ON_EDGE)
    centres = origin + (np.arange(_GRID_SIZE)[:, None] + 0.5) / scale
    centres[:, list(log)] = np.exp(centres[:, list(log)])
    # A row's cells between two edges are all inside or all outside, so one of them is tested.
    first = np.flatnonzero(np.diff(grid, prepend=_ON_EDGE))
    rows, columns = np.divmod(first, _GRID_SIZE)
    inside = _crossings_odd(centres[columns, 0], centres[rows, 1], vertices)
    return grid | np.repeat(inside, np.diff(first, append=len(grid)))


def _cell(values: np.ndarray, log: bool, origin: float, scale: float) -> np.ndarray:
    place = values.astype(np.float64)
    with np.errstate(all="ignore"):
        if log:
            np.log(place, out=place)
        place -= origin
        place *= scale
    np.fmin(np.fmax(place, 0, out=place), _GRID_SIZE - 1, out=place)  # fmax turns NaN into 0
    return place.astype(np.int32)


def _edge_cells(vertices: np.ndarray, straightened: bool) -> np.ndarray:
    """The flattened grid, true in each cell that an edge may touch."""
    closed = np.vstack([vertices, vertices[:1]])
    along = np.append(0, np.cumsum(np.abs(np.diff(closed, axis=0)).max(axis=1)))
    stops = np.arange(0, along[-1] + 0.25, 0.25)
    columns, rows = (np.interp(stops, along, values) for values in closed.T)
    cells = np.zeros((_GRID_SIZE, _GRID_SIZE), bool)
    # Half of a step, and what a straightened edge strays from its line on a log axis.
    reach = 0.13 + straightened * 2 * _MAX_DEVIATION * _GRID_SIZE
    for down in (-reach, reach):
        for right in (-reach, reach):
            cells[(rows + down).astype(int), (columns + right).astype(int)] = True
    return cells.ravel()


def _crossings_odd(x: np.ndarray, y: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Sorted by y, the points level with an edge are one run, so many edges cost little."""
    inside, before = np.empty(len(x), bool), np.arange(-1, len(vertices) - 1)
    edges = np.concatenate([vertices, vertices[before] - vertices], axis=1).T
    for start in range(0, len(x), _EXACT_CHUNK):
        order = start + np.argsort(y[start : start + _EXACT_CHUNK])
        sorted_x, sorted_y = x[order].astype(np.float64), y[order].astype(np.float64)
        levels = sorted_y.searchsorted(vertices[:, 1])
        ends, counts = np.maximum(levels, levels[before]), np.abs(levels - levels[before])
        # Each edge is paired with each point of its run.
        points = (ends - counts.cumsum()).repeat(counts)
        points += np.arange(len(points))
        x0, y0, dx, dy = edges.repeat(counts, axis=1)
        with np.errstate(all="ignore"):
            # The order of these operations decides points on an edge: do not rearrange it.
            crosses = sorted_x[points] < dx * (sorted_y[points] - y0) / dy + x0
        inside[order] = np.bincount(points.compress(crosses), minlength=len(order)) & 1
    return inside
