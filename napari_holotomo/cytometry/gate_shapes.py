"""Gates as they appear on a plot's axes, and how they change when dragged there.

Places are `(x, y)` on the axes. A histogram has one axis, and ignores y.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.gates import Gate

Axes = Sequence[Axis]
_CURVE_STEPS = 150  # points across the plot, for edges that its scales make curved
_INFINITY_WIDTHS = 3  # plot widths; what lies at infinity is drawn here


def drawn(shape: str, places: np.ndarray, axes: Axes, name: str) -> Gate:
    """Make a gate from corners that were drawn on the plot. A range uses the x axis."""
    axes = axes[:1] if shape == "range" else axes
    points = np.column_stack([axis.value(places[:, n]) for n, axis in enumerate(axes)])
    features, log = (tuple(getattr(axis, key) for axis in axes) for key in ("feature", "log"))
    widths = tuple(axis.width for axis in axes)
    return Gate(name, shape, features, tuple(points), log, linear_widths=widths)


def axes_of(gate: Gate) -> tuple[Axis, ...]:
    """The axes that the gate was drawn on, without limits."""
    widths = gate.linear_widths or (0,) * len(gate.features)
    return tuple(
        Axis(feature, "biexponential" if width else "log" if log else "linear", None, width or None)
        for feature, log, width in zip(gate.features, gate.log, widths, strict=True)
    )


def outline_on(gate: Gate, axes: Axes) -> np.ndarray:
    """The closed border `(point, 2)` of exactly what the gate keeps, on whatever scales."""
    if gate.shape != "polygon":
        (left, bottom), (right, top) = _box(gate, axes)
        return np.array(
            [(left, bottom), (right, bottom), (right, top), (left, top), (left, bottom)]
        )
    axis_indices, vertices = _axis_indices(gate, axes), gate.outline()
    closed = np.vstack([vertices, vertices[:1]])
    scales = [(axes[index].log, axes[index].width) for index in axis_indices]
    if scales != [(axis.log, axis.width) for axis in axes_of(gate)]:
        # These axes bend the edges, so follow each wherever it crosses a fine grid on the plot.
        stops = [corners := np.arange(len(closed))]
        for values, axis_index in zip(closed.T, axis_indices, strict=True):
            lines = axes[axis_index].value(np.linspace(*axes[axis_index].ends, _CURVE_STEPS))
            with np.errstate(all="ignore"):
                shares = (lines[:, None] - values[:-1]) / np.diff(values)
            stops.append((corners[:-1] + shares)[(shares > 0) & (shares < 1)])
        along = np.sort(np.concatenate(stops))
        closed = np.column_stack([np.interp(along, corners, values) for values in closed.T])
    return _places(closed, axis_indices, axes)


def handles_on(gate: Gate, axes: Axes) -> np.ndarray:
    """The places `(handle, 2)` that `with_handle` moves."""
    axis_indices = _axis_indices(gate, axes)
    points = np.array(gate.points)
    if gate.shape == "rectangle":
        points = np.vstack([points, [points[0, 0], points[1, 1]], [points[1, 0], points[0, 1]]])
    return _places(points, axis_indices, axes)


def with_handle(gate: Gate, axes: Axes, handle: int, place: np.ndarray) -> Gate:
    """Return the gate with one handle dragged to `place`."""
    points = np.array(gate.points)
    value = [axes[axis_index].value(place[axis_index]) for axis_index in _axis_indices(gate, axes)]
    if gate.shape == "rectangle":
        points[[(0, 0), (1, 1), (0, 1), (1, 0)][handle], (0, 1)] = value
    else:
        points[handle] = value
    return replace(gate, points=tuple(points))


def moved(gate: Gate, axes: Axes, start: np.ndarray, end: np.ndarray) -> Gate:
    """Return the gate after it is dragged from `start` to `end`."""
    points = np.array(gate.points)
    for column, axis_index in zip(points.T, _axis_indices(gate, axes), strict=True):
        before, after = axes[axis_index].value([start[axis_index], end[axis_index]])
        if axes[axis_index].log and (column > 0).all():
            column *= after / before
        elif (axis := axes[axis_index]).width:
            column[:] = axis.value(axis.place(column) + end[axis_index] - start[axis_index])
        else:
            column += after - before
    return replace(gate, points=tuple(points))


def with_corner_toggled(gate: Gate, axes: Axes, place: np.ndarray, reach: np.ndarray) -> Gate:
    """A polygon without the corner at `place`, or with a new one if an edge is there."""
    distances = np.hypot(*((handles_on(gate, axes) - place) / reach).T)
    points = list(gate.points)
    if distances.min() <= 1 and len(points) > 3:
        del points[distances.argmin()]
    elif distances.min() > 1 and distance_to(outline_on(gate, axes), place, reach) <= 1:
        edges = [
            replace(gate, points=(a, b, b))
            for a, b in zip(points, [*points[1:], points[0]], strict=True)
        ]
        edge = np.argmin([distance_to(outline_on(each, axes), place, reach) for each in edges])
        value = tuple(
            float(axes[axis_index].value(place[axis_index]))
            for axis_index in _axis_indices(gate, axes)
        )
        points.insert(int(edge) + 1, value)
    return replace(gate, points=tuple(points))


def covers(gate: Gate, axes: Axes, place: np.ndarray) -> bool:
    """Whether the gate would keep an event at this place."""
    event = {axis.feature: axis.value([place[n]]) for n, axis in enumerate(axes)}
    return bool(gate.contains(event)[0])


def distance_to(line: np.ndarray, place: np.ndarray, reach: np.ndarray) -> float:
    """The distance from a place to a polyline, in units of `reach`."""
    points = (line - place) / reach
    start, step = points[:-1], np.diff(points, axis=0)
    share = -(start * step).sum(axis=1) / np.maximum((step**2).sum(axis=1), 1e-12)
    return float(np.hypot(*(start + np.clip(share, 0, 1)[:, None] * step).T).min())


def ends_of(axes: Axes) -> np.ndarray:
    """The plot's lowest and highest place. A histogram's y runs from 0 to 1."""
    return np.array([axes[0].ends, axes[1].ends if len(axes) > 1 else (0, 1)]).T


def _axis_indices(gate: Gate, axes: Axes) -> list[int]:
    """Which axis shows each of the gate's features."""
    features = [axis.feature for axis in axes]
    if list(gate.features) == features:
        return list(range(len(axes)))
    return [features.index(feature) for feature in gate.features]


def _places(points: np.ndarray, axis_indices: list[int], axes: Axes) -> np.ndarray:
    low, high = ends_of(axes)
    places = np.tile((low + high) / 2, (len(points), 1))
    for column, axis_index in zip(points.T, axis_indices, strict=True):
        places[:, axis_index] = axes[axis_index].place(column)
    finite = np.where(np.isfinite(places), places, low)
    lowest = np.minimum(finite.min(axis=0), low) - _INFINITY_WIDTHS * (high - low)
    return np.clip(
        places, lowest, np.maximum(finite.max(axis=0), high) + _INFINITY_WIDTHS * (high - low)
    )


def _box(gate: Gate, axes: Axes) -> np.ndarray:
    low, high = ends_of(axes)
    box = np.array([low - _INFINITY_WIDTHS * (high - low), high + _INFINITY_WIDTHS * (high - low)])
    limits = np.array([*gate.points, (np.inf,)] if gate.shape == "above" else gate.points)
    axis_indices = _axis_indices(gate, axes)
    box[:, axis_indices] = np.clip(_places(limits, axis_indices, axes), *box)[:, axis_indices]
    return box
