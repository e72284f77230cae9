"""A gate: a named region of one or two features."""

import math
import re
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache
from typing import Any, Protocol, Self

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.polygons import inside_polygon, straightened

FORMAT_VERSION = 2
FAR = 1e150  # stands for "no limit" in a polygon; products of two such numbers are still finite
_SIZES = {"polygon": (2, 3), "rectangle": (2, 2), "range": (1, 2), "above": (1, 1)}
NO_AVALANCHE = "No avalanche"
TIME_GAP = "time_gap_ms"
_OPPOSITE = {">": "≤", "≥": "<", "<": "≥", "≤": ">"}


class Columns(Protocol):
    """Events, or a dict of arrays."""

    def __getitem__(self, feature: str, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Gate:
    """A named region of one or two features, which selects events.

    Make one with `polygon`, `rectangle`, `range` or `above`. These also take `log`, `inverted`
    and `parent` as keywords. A gate is immutable: change it with `dataclasses.replace`.

    An event with NaN or infinity in one of the features is unmeasured. No gate holds it, whether
    inverted or not.

    Parameters
    ----------
    name
        The gate's name. Show users the `label`, which also says whether it is inverted.
    shape
        "polygon", "rectangle", "range" or "above".
    features
        The names of its one or two features.
    points
        Points with a value for each feature, in that feature's unit: a polygon's corners, the
        lowest and highest corner of a rectangle or range (included), or a threshold (excluded).
    log
        For each feature, whether a polygon's edges are straight on a log axis.
    inverted
        Whether it holds the events outside the region.
    parent
        The `id` of the gate that events must pass first, if any.
    id
        A unique key. The default is a new one.
    named_inverted
        What `inverted` was when the gate got its name, or None if that is not known.
    linear_widths
        For a polygon whose edges are straight on a biexponential axis, each axis's `linear_width`,
        with 0 for an axis of another scale.

    Raises
    ------
    HolotomoError
        If the points do not fit the shape, a limit is NaN, or a polygon's corner is infinite or,
        on a log axis, not above zero.

    Examples
    --------
    >>> gate = ht.Gate.range("area_um", 25, 120, "cells")
    >>> gate.contains({"area_um": [10, 50]}).tolist()
    [False, True]
    """

    name: str
    shape: str
    features: tuple[str, ...]
    points: tuple[tuple[float, ...], ...]
    log: tuple[bool, ...] = ()
    inverted: bool = False
    parent: str | None = None
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    named_inverted: bool | None = None
    linear_widths: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        points = [tuple(map(float, point)) for point in self.points]
        log = tuple(map(bool, self.log)) or (False,) * len(self.features)
        widths = tuple(map(float, self.linear_widths)) if any(self.linear_widths) else ()
        object.__setattr__(self, "linear_widths", widths)
        width, min_points = _SIZES.get(self.shape, (0, 0))
        if len(points) < min_points:
            raise HolotomoError(f"The gate {self.name!r} needs at least {min_points} points.")
        if {len(self.features), len(log), len(widths or log), *map(len, points)} != {width}:
            raise HolotomoError(f"The gate {self.name!r} is no valid {self.shape}.")
        if any(math.isnan(value) for point in points for value in point):
            raise HolotomoError(f"The gate {self.name!r} has a limit that is not a number.")
        if self.shape != "polygon":
            points = [tuple(map(float, point)) for point in np.sort(points, axis=0)]
        elif np.abs(points).max() > FAR:
            raise HolotomoError(f"The gate {self.name!r} has a corner at infinity.")
        elif (np.array(points)[:, list(log)] <= 0).any():
            raise HolotomoError(f"On log axes, the gate {self.name!r} must stay above zero.")
        for name, value in (("points", points), ("log", log), ("features", self.features)):
            object.__setattr__(self, name, tuple(value))
        object.__setattr__(self, "inverted", bool(self.inverted))
        if stated := self._threshold_name():
            object.__setattr__(self, "name", stated)
        is_avalanche_gate = self.features == (TIME_GAP,) and self.name.startswith(NO_AVALANCHE)
        if stated or (self.named_inverted is None and (is_avalanche_gate or not self.inverted)):
            object.__setattr__(self, "named_inverted", self.inverted)

    def _threshold_name(self) -> str | None:
        """Update a name such as "score > 0.5" to what the gate holds. None for other names."""
        pattern = rf"{re.escape(self.features[0])} [<>≤≥] (-?\d+\.?\d*(e[+-]?\d+)?)"
        limits = [point[0] for point in self.points if abs(point[0]) < FAR]
        named = re.fullmatch(pattern, self.name)
        if not named or len(self.features) > 1 or len(limits) != 1:
            return None
        limit, number = limits[0], named[1]
        if not math.isclose(float(number), limit, rel_tol=5e-4, abs_tol=1e-300):  # it was moved
            number = f"{limit:.4g}"
        included = self.shape == "range" and float(number) == limit
        signs = (">", "≥") if limit == self.points[0][0] else ("<", "≤")
        sign = _OPPOSITE[signs[included]] if self.inverted else signs[included]
        return f"{self.features[0]} {sign} {number}"

    @classmethod
    def polygon(cls, x: str, y: str, corners: Any, name: str = "Polygon", **more: Any) -> Self:
        """Select the events inside `corners`, which are pairs of the features `x` and `y`."""
        return cls(name, "polygon", (x, y), corners, **more)

    @classmethod
    def rectangle(
        cls,
        x: str,
        y: str,
        x_limits: Sequence[float],
        y_limits: Sequence[float],
        name: str = "Rectangle",
        **more: Any,
    ) -> Self:
        """Select the events within the `(low, high)` limits of `x` and `y`, both included."""
        return cls(name, "rectangle", (x, y), tuple(zip(x_limits, y_limits, strict=True)), **more)

    @classmethod
    def range(cls, feature: str, low: float, high: float, name: str = "Range", **more: Any) -> Self:
        """Select the events with `low <= feature <= high`."""
        return cls(name, "range", (feature,), ((low,), (high,)), **more)

    @classmethod
    def above(cls, feature: str, threshold: float, name: str = "", **more: Any) -> Self:
        """Select the events with `feature > threshold`."""
        name = name or f"{feature} > {threshold:.4g}"
        return cls(name, "above", (feature,), ((threshold,),), **more)

    @property
    def label(self) -> str:
        """The name, with "not" if the gate has been inverted since it was named."""
        if self.named_inverted is None:
            return f"{self.name} (outside)"
        return self.name if self.inverted == self.named_inverted else f"not {self.name}"

    @property
    def region(self) -> tuple[Any, ...]:
        """All that decides which events it keeps, apart from its parent."""
        return self.shape, self.features, self.points, self.log, self.inverted, self.linear_widths

    def contains(self, columns: Columns) -> np.ndarray:
        """Return a mask of the events that this gate holds, ignoring its parent.

        `columns` is opened events, or a dict of arrays.
        """
        values = [np.asarray(columns[feature]) for feature in self.features]
        if self.shape == "polygon":
            inside = inside_polygon(values[0], values[1], self._outline, self.log)
        else:
            inside = np.ones(len(values[0]), bool)
            for column, ends in zip(values, self._outline[::2].T.tolist(), strict=False):
                low, beyond = _rounded_up(*ends, column.dtype)
                inside &= column >= low
                inside &= column < beyond
        return ~inside & self.measured(columns) if self.inverted else inside

    def measured(self, columns: Columns) -> np.ndarray:
        """Which events have a value for each of the gate's features."""
        measured = np.ones(len(columns[self.features[0]]), bool)
        # The first event has no time gap, as nothing came before it. It still counts as measured.
        for feature in set(self.features) - {TIME_GAP}:
            measured &= np.isfinite(columns[feature])
        return measured

    def outline(self) -> np.ndarray:
        """The polygon with straight edges in linear units that keeps the same events.

        A gate on one feature becomes a square on that feature against itself.
        """
        return self._outline.copy()

    @cached_property
    def _outline(self) -> np.ndarray:
        points = np.array(self.points)
        if self.shape == "polygon":
            return straightened(points, self.log, self.linear_widths)
        # A polygon leaves out its upper and right edge.
        if self.shape == "above":
            limits = [np.nextafter(points[0], np.inf), [FAR]]
        else:
            limits = [points[0], np.nextafter(points[1], np.inf)]
        (left, bottom), (right, top) = np.broadcast_to(np.clip(limits, -FAR, FAR), (2, 2))
        return np.array([(left, bottom), (right, bottom), (right, top), (left, top)])

    def to_json(self) -> dict[str, Any]:
        """Return a versioned record of the gate, which can be saved as JSON."""
        points = [[v if math.isfinite(v) else str(v) for v in point] for point in self.points]
        return asdict(self) | {"points": points, "version": FORMAT_VERSION}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        """Read a record of `to_json`. One from a newer release raises `HolotomoError`."""
        if record["version"] > FORMAT_VERSION:
            raise HolotomoError("A gate is from a newer napari-holotomo. Update the plugin.")
        return cls(**{key: value for key, value in record.items() if key != "version"})


@lru_cache(maxsize=64)  # the samples of an experiment share their gates
def _rounded_up(low: float, beyond: float, dtype: np.dtype) -> np.ndarray:
    """Limits that part a column's values exactly as these do, without widening the column."""
    limits = np.array([low, beyond])
    if dtype != np.float32:
        return limits
    with np.errstate(over="ignore"):
        nearest = limits.astype(dtype)
        return np.where(nearest < limits, np.nextafter(nearest, dtype.type(np.inf)), nearest)


def lineages(gates: Iterable[Gate]) -> dict[str, tuple[Gate, ...]]:
    """Map each gate's id to its ancestors and itself, in tree order. Orphans are left out."""
    children: dict[str | None, list[Gate]] = {}
    for gate in gates:
        children.setdefault(gate.parent, []).append(gate)
    found: dict[str, tuple[Gate, ...]] = {}
    waiting: list[tuple[Gate, ...]] = [(gate,) for gate in reversed(children.get(None, []))]
    while waiting:
        line = waiting.pop()
        found[line[-1].id] = line
        waiting += [(*line, child) for child in reversed(children.get(line[-1].id, []))]
    return found


def lineage_name(line: Sequence[Gate]) -> str:
    """Such as "cells / large"."""
    return " / ".join(gate.label for gate in line) or "All events"


def lineages_named(name: str, lines: Sequence[tuple[Gate, ...]]) -> list[tuple[Gate, ...]]:
    """Those with this `lineage_name`, or else those whose last gate has this name."""
    found = [line for line in lines if name == lineage_name(line)]
    return found or [line for line in lines if name in (line[-1].name, line[-1].label)]
