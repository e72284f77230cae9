"""Test which points lie in a polygon, with exactly the same results as dclab."""

import numpy as np

CHUNK = 1 << 16  # events at a time: the temporaries then stay in the processor's cache
_GRID_SIZE = 256
_MARGIN = 4  # cells around the polygon; everything further out falls into the outermost
_ON_EDGE = 2
_MAX_DEVIATION = 1 / 2000  # of the polygon's extent on a log axis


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
    drawn = np.column_stack([np.log(v) if on else v for v, on in zip(vertices.T, log, strict=True)])
    low, span = drawn.min(axis=0), np.ptp(drawn, axis=0)
    precise = span > 1e-9 * np.maximum(np.abs(drawn).max(axis=0), log)  # cells far above rounding
    if len(x) < 4 * _GRID_SIZE or not precise.all():
        return _crossings_odd(x, y, vertices)
    scale = (_GRID_SIZE - 2 * _MARGIN) / span
    origin = low - _MARGIN / scale
    grid = _edge_cells((drawn - origin) * scale) * np.uint8(_ON_EDGE)
    centres = origin + (np.arange(_GRID_SIZE)[:, None] + 0.5) / scale
    centres[:, list(log)] = np.exp(centres[:, list(log)])
    grid |= _crossings_odd(
        np.tile(centres[:, 0], _GRID_SIZE), np.repeat(centres[:, 1], _GRID_SIZE), vertices
    )
    inside = np.empty(len(x), bool)
    for block in range(0, len(x), 16 * CHUNK):
        xs, ys = x[block : block + 16 * CHUNK], y[block : block + 16 * CHUNK]
        found = np.empty(len(xs), np.uint8)
        for start in range(0, len(xs), CHUNK):
            part = slice(start, start + CHUNK)
            cell = _cell(ys[part], log[1], origin[1], scale[1]) * _GRID_SIZE
            cell += _cell(xs[part], log[0], origin[0], scale[0])
            found[part] = grid.take(cell)
        near = np.flatnonzero(found >= _ON_EDGE)
        found[near] = _crossings_odd(xs[near], ys[near], vertices)
        inside[block : block + len(xs)] = found
    return inside


def _cell(values: np.ndarray, log: bool, origin: float, scale: float) -> np.ndarray:
    place = values.astype(np.float64)
    with np.errstate(all="ignore"):
        if log:
            np.log(place, out=place)
        place -= origin
        place *= scale
    np.fmin(np.fmax(place, 0, out=place), _GRID_SIZE - 1, out=place)  # fmax turns NaN into 0
    return place.astype(np.int32)


def _edge_cells(vertices: np.ndarray) -> np.ndarray:
    """The flattened grid, true in each cell that an edge may touch."""
    closed = np.vstack([vertices, vertices[:1]])
    along = np.append(0, np.cumsum(np.abs(np.diff(closed, axis=0)).max(axis=1)))
    stops = np.arange(0, along[-1] + 0.5, 0.5)
    columns, rows = (np.interp(stops, along, values).astype(int) for values in closed.T)
    cells = np.zeros((_GRID_SIZE, _GRID_SIZE), bool)
    for down in (-1, 0, 1):
        for right in (-1, 0, 1):
            cells[rows + down, columns + right] = True
    return cells.ravel()


def _crossings_odd(x: np.ndarray, y: np.ndarray, vertices: np.ndarray) -> np.ndarray:
    """Sorted by y, the points level with an edge are one slice, so many edges cost little."""
    order = np.argsort(y)
    x, y = x[order].astype(np.float64), y[order].astype(np.float64)
    levels = np.searchsorted(y, vertices[:, 1]).tolist()
    odd = np.zeros(len(x), bool)
    with np.errstate(all="ignore"):
        for i, (xi, yi) in enumerate(vertices):
            xj, yj = vertices[i - 1]
            level = slice(*sorted((levels[i], levels[i - 1])))
            if level.start < level.stop:
                # The order of these operations decides points on an edge: do not rearrange it.
                odd[level] ^= x[level] < (xj - xi) * (y[level] - yi) / (yj - yi) + xi
    inside = np.empty_like(odd)
    inside[order] = odd
    return inside
