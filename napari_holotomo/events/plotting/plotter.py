"""Work out a plot's picture from the events."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.density import Grid, cloud_of
from napari_holotomo.cytometry.gates import Gate, lineages
from napari_holotomo.events.gates import Lineage
from napari_holotomo.events.plotting.picture import Part, Picture, lies_on
from napari_holotomo.events.plotting.series import series_of, split
from napari_holotomo.events.plotting.sources import Source
from napari_holotomo.events.plotting.spec import TWO_AXES, Plot

T = TypeVar("T")
_WITH_BACKDROP = (*TWO_AXES, "histogram")
_FITTED_EVENTS = 500_000  # of all samples together


class Plotter:
    """Draws one picture after another, and keeps what the next one can use again."""

    def __init__(self) -> None:
        self._kept: dict[Any, tuple[Sequence[Any], Sequence[np.ndarray], Any]] = {}
        self._used: set[Any] = set()

    def draw(
        self,
        plot: Plot,
        sources: Sequence[Source],
        *,
        dragged: Gate | None = None,
        isoelastics: bool = False,
        with_trained: bool = False,
        progress: Progress = no_progress,
    ) -> Picture:
        """Draw these sources, with the gates of the first. `dragged` replaces one of its gates.

        A model's scores of its own training events flatter it, so they need `with_trained`.
        Sources that lack something are left out. If all do, `HolotomoError` says why.
        """
        usable, left_out = [], {}
        for source in sources:
            progress(0, 0)
            if reason := source.lacks(plot.features, plot.gate):
                left_out[source.name] = reason
            else:
                usable.append(source)
        if not usable:
            reasons = [f"{name}: {reason}" for name, reason in left_out.items()]
            raise HolotomoError(reasons[0] if reasons else "There is no sample to plot. Tick one.")
        self._used = set()
        trees = [gate_tree(source, None if n else dragged) for n, source in enumerate(usable)]
        lines = [tree[plot.gate] if plot.gate else () for tree in trees]
        selected = lines[0]
        depth = _backdrop_depth(plot, selected)
        plot = _fitted(plot, usable, lines, depth, progress)
        parts: list[Part] = []
        for source, tree, line in zip(usable, trees, lines, strict=True):
            progress(0, 0)
            grid = self._grid(plot, source, parts[0].grid.edges if parts else None)
            inside = source.gates.select(line)
            shown = source.gates.select(line[:depth]) if depth < len(line) else inside
            trained, count = self._trained(source, grid), 0
            if trained is not None:
                count = int(np.count_nonzero(shown & trained))
                if not with_trained:
                    inside, shown = inside & ~trained, shown & ~trained
            parts.append(Part(source, grid, tree, inside, shown, count))

        grids = [part.grid for part in parts]

        def cloud(name: str, masks: list[np.ndarray]) -> Any:
            return self._keep(
                name, grids, masks, lambda: cloud_of([*zip(grids, masks, strict=True)])
            )

        inner = cloud("selected", [part.selected for part in parts])
        outer = cloud("shown", [part.shown for part in parts]) if depth < len(selected) else inner
        series, groups = [], [] if plot.kind == "density" else split(plot, parts)
        for group in groups:
            progress(0, 0)
            own = [part for part, _, _ in group.masks]
            key = plot.kind, plot.colour, plot.shares, group.name, group.colour, len(groups)
            objects: list[Any] = [part.grid for part in own]
            objects += [part.source.columns[f] for part in own for f in plot.features[2:]]
            masks = [mask for _, *both in group.masks for mask in both]
            compute = partial(series_of, plot, group, len(groups), inner.total)
            series.append(self._keep((key, inner.total), objects, masks, compute))
        stiffness = []
        if isoelastics and plot.y and usable[0].data.kind == "rtdc":
            with usable[0].opened() as events:
                stiffness = cast(Any, events).isoelastics(plot.x.feature, plot.y.feature)
        self._kept = {key: kept for key, kept in self._kept.copy().items() if key in self._used}
        populations = selected, selected[:depth], inner, outer
        return Picture(plot, parts, *populations, series, stiffness, left_out, with_trained)

    def _grid(self, plot: Plot, source: Source, edges: Sequence[np.ndarray] | None) -> Grid:
        columns = [source.columns[axis.feature] for axis in plot.axes]
        key = "grid", source.data, plot.axes, *(each.tobytes() for each in edges or ())
        return self._keep(key, columns, (), lambda: Grid(plot.axes, columns, edges))

    def _trained(self, source: Source, grid: Grid) -> np.ndarray | None:
        found = [
            self._keep(("trained", source.data, f), [column], (), partial(source.trained, f))
            for f, column in zip((axis.feature for axis in grid.axes), grid.columns, strict=True)
        ]
        masks = [mask for mask in found if mask is not None]
        return np.logical_or.reduce(masks) if masks else None

    def _keep(
        self,
        key: Any,
        objects: Sequence[Any],
        masks: Sequence[np.ndarray],
        compute: Callable[[], T],
    ) -> T:
        """The last result for `key`, if it came from the very same objects and equal masks."""
        self._used.add(key)
        kept = self._kept.get(key)
        if (
            kept is None
            or list(map(id, kept[0])) != list(map(id, objects))
            or not all(map(np.array_equal, kept[1], masks))
        ):
            kept = self._kept[key] = objects, masks, compute()
        return kept[2]


def gate_tree(source: Source, dragged: Gate | None) -> dict[str, tuple[Gate, ...]]:
    return lineages(dragged if dragged and dragged.id == g.id else g for g in source.gates)


def _backdrop_depth(plot: Plot, line: Lineage) -> int:
    """How many gates of the line lead to the population that is shown behind the selected one."""
    on_axes = [depth for depth, gate in enumerate(line) if lies_on(gate, plot.axes)]
    return on_axes[-1] if on_axes and plot.kind in _WITH_BACKDROP else len(line)


def _fitted(
    plot: Plot, sources: Sequence[Source], lines: Sequence[Lineage], depth: int, progress: Progress
) -> Plot:
    """Fit the axes to the selected gate: to its events, and to its outline if that is drawn."""
    axes: list[Axis] = []
    gate = lines[0][-1] if depth == len(lines[0]) - 1 else None
    for axis in plot.axes:
        if axis.limits and (axis.linear_width or not axis.width):
            axes.append(axis)
            continue
        populations = []
        for source, line in zip(sources, lines, strict=True):
            progress(0, 0)
            column = source.columns[axis.feature]
            values = column.compress(source.gates.select(line)) if line else column
            populations.append(values[:: len(values) * len(sources) // _FITTED_EVENTS | 1].copy())
        if not any(map(len, populations)):
            populations = [sources[0].columns[axis.feature]]
        fitted = axis.fitted(*populations)
        if gate and axis.feature in gate.features and not axis.limits:
            corners = np.array(gate.points)[:, gate.features.index(axis.feature)]
            low, high = fitted.ends
            near = np.abs(fitted.place(corners) - (low + high) / 2) < 2 * (high - low)
            fitted = replace(fitted, limits=None).fitted(*populations, including=corners[near])
        axes.append(fitted)
    return replace(plot, **dict(zip("xy", axes, strict=False)))  # type: ignore[arg-type]
