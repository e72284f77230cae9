"""All that one gating plot shows, worked out from the events."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.boxes import Box, box_of
from napari_holotomo.cytometry.contours import contours
from napari_holotomo.cytometry.density import Cloud, Grid, cloud_of
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.events.gates import Lineage

# Of compared measurements. They read on dark and light, and apart for colour-blind users.
COLOURS = ("#2fa4e7", "#f28e2b", "#20b28a", "#d77fb4", "#b5a822", "#e15759", "#9c82e0", "#8a9aa6")
LEAST_FOR_CONTOURS = 300  # fewer events are compared as dots
_USUAL_AXES = (("area_um", "deform"), ("dry_mass_pg", "sphericity"), ("area_um2", "dry_mass_pg"))
_NONE = np.empty(0)
_COUNTERS = ("index", "cell", "frame", "first_frame", "last_frame")


@dataclass(frozen=True)
class Statistics:
    """A gate's numbers. `medians` are of the plot's features.

    `unmeasured` counts the parent's events without a value on the gate's axes, and `percent` is of
    the parent's other events. `percent_of_all` multiplies the shares of the gate and its ancestors.
    """

    count: int | None = None
    percent: float = np.nan
    percent_of_all: float = np.nan
    medians: tuple[float, ...] = ()
    problem: str = ""  # why there is no count
    unmeasured: int | None = None


@dataclass(frozen=True)
class Compared:
    """One measurement under another's gate. `cloud` is None if it lacks a feature."""

    events: Events
    name: str
    statistics: Statistics
    cloud: Cloud | None = None
    contours: list[np.ndarray] = field(default_factory=list)


@dataclass(frozen=True)
class Picture:
    """`cloud` is the selected gate's events. `backdrop` is all that the plot shows: the events of
    the gate's parent where the gate itself lies on these axes, and else the same again.
    """

    events: Events
    grid: Grid
    lineages: Mapping[str, Lineage]
    selected: Lineage
    shown: Lineage  # of the backdrop
    cloud: Cloud
    backdrop: Cloud
    statistics: dict[str | None, Statistics]
    compared: list[Compared]
    isoelastics: list[tuple[float | None, np.ndarray]]
    boxes: list[tuple[str, Box]]  # with a histogram: the selected gate in each measurement
    with_trained: bool = False  # shows the events that an axis's model trained on
    trained: int = 0  # of those that would be plotted

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.grid.axes

    @property
    def gates(self) -> list[Gate]:
        """Those to draw: on these axes, and cut from the events shown. The selected one is last."""
        parents = {line[-1].id if line else None for line in (self.shown, self.selected)}
        gates = [line[-1] for line in self.lineages.values()]
        gates = [gate for gate in gates if gate.parent in parents and lies_on(gate, self.axes)]
        return sorted(gates, key=lambda gate: gate in self.selected)

    def plotted(self, events: Events) -> np.ndarray:
        """The mask of this measurement's backdrop, or of a compared one's."""
        return _plotted(events, self.shown, self.axes, self.with_trained)

    @property
    def unseen(self) -> str:
        """A sentence on the events that the plot cannot show, if there are any."""
        clouds = [each.cloud for each in self.compared if each.cloud] or [self.backdrop]
        causes = (
            (0 if self.with_trained else self.trained, "that the model trained on"),
            (sum(cloud.not_positive for cloud in clouds), "at or below 0 (log axis)"),
            (sum(cloud.no_value for cloud in clouds), "without a value"),
            (sum(cloud.outside for cloud in clouds), "beyond the axes"),
        )
        parts = [f"{count:,} {cause}" for count, cause in causes if count]
        return f"Not shown: {', '.join(parts)}." if parts else ""


class Plotter:
    """Draws one picture after another, and keeps what the next one can use again."""

    def __init__(self) -> None:
        self._grids: dict[Events, tuple[Any, Grid]] = {}
        self._clouds: dict[Any, tuple[list[np.ndarray], Cloud]] = {}

    def draw(
        self,
        events: Events,
        axes: Sequence[Axis],
        lineages: Mapping[str, Lineage],
        selected: str | None = None,
        *,
        compare: Sequence[Events] = (),
        isoelastics: bool = False,
        with_trained: bool = False,
        progress: Progress = no_progress,
    ) -> Picture:
        """A scatter plot, or with one axis a histogram. `lineages` need not be stored yet.

        A model's scores of its own training events flatter it, so they need `with_trained`.
        """
        self._grids = {e: kept for e, kept in self._grids.copy().items() if e in (events, *compare)}
        features = [axis.feature for axis in axes]
        statistics: dict[str | None, Statistics] = {}
        for id, line in ((None, ()), *lineages.items()):
            progress(0, 0)
            statistics[id] = statistics_of(events, line, features)
        usable = selected is not None and not statistics[selected].problem
        chosen = lineages[selected] if selected and usable else ()
        shown = chosen[:-1] if chosen and lies_on(chosen[-1], axes) else chosen
        grid = self._grid(events, tuple(axes), compare)
        earlier = self._clouds
        clouds: dict[Any, tuple[list[np.ndarray], Cloud]] = {}

        def cloud(events: Events, grid: Grid, line: Lineage) -> Cloud:
            key = (grid, with_trained, *(gate.region for gate in line))
            columns = [events[feature] for gate in line for feature in gate.features]
            known = clouds.get(key) or earlier.get(key)
            if known is None or not _same(known[0], columns):
                known = columns, cloud_of([(grid, _plotted(events, line, axes, with_trained))])
            clouds[key] = known
            return known[1]

        compared = []
        for other, name in zip(compare, names_of(compare), strict=True):
            progress(0, 0)
            numbers = statistics_of(other, chosen, features)
            if numbers.problem or not all(feature in other for feature in features):
                compared.append(Compared(other, name, numbers))
                continue
            own = grid if other is events else self._grid(other, grid.axes, edges=grid.edges)
            theirs = cloud(other, own, shown)
            many = len(axes) == 2 and theirs.counts.sum() >= LEAST_FOR_CONTOURS
            rows = own.placed & _plotted(other, shown, axes, with_trained)
            lines = [x for c in contours(own.places(rows)) for x in c.lines] if many else []
            compared.append(Compared(other, name, numbers, theirs, lines))
        stiffness = []
        if isoelastics and len(axes) == 2 and hasattr(events, "isoelastics"):
            stiffness = events.isoelastics(*features)
        mine = cloud(events, grid, chosen), cloud(events, grid, shown)
        self._clouds = clouds
        boxes = _boxes(compare or [events], chosen, axes[0], with_trained) if len(axes) == 1 else []
        trained = sum(
            int(np.count_nonzero(mask & each.gates.select(shown)))
            for each in [each.events for each in compared if each.cloud] or [events]
            if (mask := _trained(each, axes)) is not None
        )
        parts = *mine, statistics, compared, stiffness, boxes
        return Picture(events, grid, lineages, chosen, shown, *parts, with_trained, trained)

    def _grid(
        self,
        events: Events,
        axes: tuple[Axis, ...],
        others: Sequence[Events] = (),
        edges: Sequence[np.ndarray] | None = None,
    ) -> Grid:
        columns = [events[axis.feature] for axis in axes]
        request = axes, tuple(others), [e.tobytes() for e in edges or ()]
        kept = self._grids.get(events)
        if kept is None or kept[0] != request or not _same(kept[1].columns, columns):
            fitted = [_fitted(axis, {events, *others}) for axis in axes]
            kept = self._grids[events] = request, Grid(fitted, columns, edges)
        return kept[1]


def statistics_of(events: Events, line: Lineage, features: Sequence[str]) -> Statistics:
    gates = events.gates
    try:
        gates.check(line)
    except HolotomoError as error:
        return Statistics(medians=(np.nan,) * len(features), problem=str(error))
    shares = [gates.percent(line[:depth]) / 100 for depth in range(len(line) + 1)]
    return Statistics(
        gates.count(line),
        gates.percent(line),
        0.0 if 0 in shares else 100 * float(np.prod(shares)),
        tuple(gates.median(line, f) if f in events else np.nan for f in features),
        unmeasured=gates.count_unmeasured(line),
    )


def lies_on(gate: Gate, axes: Sequence[Axis]) -> bool:
    return set(gate.features) <= {axis.feature for axis in axes}


def usual_axes(events: Events) -> tuple[Axis, ...]:
    """The features to plot at first."""
    others = sorted(events.features, key=lambda feature: feature in _COUNTERS)[:2]
    pair = next((pair for pair in _USUAL_AXES if all(f in events for f in pair)), others)
    return tuple(Axis(feature) for feature in pair)


def names_of(measurements: Sequence[Events]) -> list[str]:
    """File names, with their folders where names alone do not tell them apart."""
    names = [events.path.stem for events in measurements]
    return [
        name if names.count(name) == 1 else f"{events.path.parent.name}/{name}"
        for name, events in zip(names, measurements, strict=True)
    ]


def _trained(events: Events, axes: Sequence[Axis]) -> np.ndarray | None:
    """The events that the model of an axis has trained on, if there are any."""
    masks = [mask for axis in axes if (mask := events.added.trained(axis.feature)).any()]
    return np.logical_or.reduce(masks) if masks else None


def _plotted(events: Events, line: Lineage, axes: Sequence[Axis], with_trained: bool) -> np.ndarray:
    mask, trained = events.gates.select(line), None if with_trained else _trained(events, axes)
    return mask if trained is None else mask & ~trained


def _boxes(
    measurements: Sequence[Events], line: Lineage, axis: Axis, with_trained: bool
) -> list[tuple[str, Box]]:
    """Each one's name, and the box of its events in the gate: empty if it lacks a feature."""
    needed = [axis.feature, *(name for gate in line for name in gate.features)]
    values = (
        e[axis.feature][_plotted(e, line, [axis], with_trained)]
        if all(f in e for f in needed)
        else _NONE
        for e in measurements
    )
    return list(zip(names_of(measurements), map(box_of, values), strict=True))


def _fitted(axis: Axis, measurements: set[Events]) -> Axis:
    return axis.fitted(*(e[axis.feature] for e in measurements if axis.feature in e))


def _same(columns: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> bool:
    return all(a is b for a, b in zip(columns, others, strict=True))
