"""The plots side by side, and each gate's numbers, kept up to date in the background."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.gate_shapes import axes_of
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.events.label_features import is_label_feature
from napari_holotomo.events.plotting.numbers import Statistics, statistics_of
from napari_holotomo.events.plotting.picture import Picture
from napari_holotomo.events.plotting.plotter import gate_tree
from napari_holotomo.events.plotting.sources import Source, sources_of
from napari_holotomo.events.plotting.spec import FEATURE, LABEL, TWO_AXES, Plot
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.gates.plot_state import (
    FORMAT_VERSION,
    THIS_SAMPLE,
    PlotState,
    overlay_of,
    plot_of,
    read_view,
    usual_features,
)
from napari_holotomo.gui.shell.jobs import Jobs

MOST_PLOTS = 6
_VERSION_1_KEY = "gating plot"


class PlotGridState:
    """All `plots` show the selected gate. The `active` one is changed by the form, and drawn on."""

    view_changed = Signal()
    picture_changed = Signal()
    counted = Signal()

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.events = events
        self.loading, self.counting, self.picking = jobs.new(), jobs.new(), jobs.new()
        self._slots = [PlotState(jobs.new(), self._drawn) for _ in range(MOST_PLOTS)]
        self.plots: list[PlotState] = []
        self.active: PlotState | None = None
        self.isoelastics, self.with_trained = True, False
        self.dragged: Gate | None = None  # shown and counted, but not stored yet
        self._statistics: dict[str | None, Statistics] = {}
        self._counted_features: list[str] = []
        self._count_again = False
        events.features_changed.connect(self._show)
        events.labels_changed.connect(self._follow_labels)
        for signal in (events.gates_changed, events.population_changed, events.samples_changed):
            signal.connect(self._redraw)

    @property
    def selected(self) -> Gate | None:
        current, id = self.events.current, self.events.gate
        return current.gates[id] if current is not None and id and id in current.gates else None

    @property
    def nudged(self) -> set[str]:
        """The ids of the gates that have their own points in the current sample."""
        return self.events.sample.nudged if self.events.sample else set()

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.active.plot.axes if self.active else ()

    @property
    def picture(self) -> Picture | None:
        return self.active.picture if self.active else None

    @property
    def statistics(self) -> dict[str | None, Statistics]:
        """Each gate's numbers in the current sample. Medians of earlier axes are left out."""
        if self._counted_features == [axis.feature for axis in self.axes]:
            return self._statistics
        return {id: replace(numbers, medians=()) for id, numbers in self._statistics.items()}

    def activate(self, own: PlotState) -> None:
        if own is not self.active and own in self.plots:
            self.active = own
            self._count()
            self.view_changed.emit()

    def add_plot(self) -> None:
        """The same features again: of all ticked samples, or with one sample as a histogram."""
        if self.active is not None and len(self.plots) < MOST_PLOTS:
            several = len(self.events.experiment.ticked) > 1
            self._add(
                overlay_of(self.axes, self._overlay_colour) if several else plot_of(self.axes[:1])
            )
            self._show()

    def remove_plot(self, own: PlotState) -> None:
        if own in self.plots and len(self.plots) > 1:
            self.plots.remove(own)
            own.close()
            self.active = self.active if self.active in self.plots else self.plots[-1]
            self._show()

    def set_axes(self, axes: Sequence[Axis]) -> None:
        """A second axis, or the loss of it, also changes the kind of plot."""
        if self.active is not None:
            same = len(axes) == len(self.axes)
            self._change(self.active.plot.kind if same else plot_of(axes).kind, axes)

    def set_kind(self, kind: str) -> None:
        if (events := self.events.current) is None or not (axes := self.axes):
            return
        others = (f for f in (*usual_features(events), *events.features) if f != axes[0].feature)
        axes = (*axes, Axis(next(others, axes[0].feature)))[: 2 if kind in TWO_AXES else 1]
        self._change(kind, axes)

    def set_samples(self, samples: tuple[str, ...] | None) -> None:
        if self.active is not None:
            self._change(self.active.plot.kind, self.axes, samples=samples)

    def set_colour(self, colour: str) -> None:
        """A density has its own colours, and only dots can show a feature's."""
        if self.active is not None:
            kind = self.active.plot.kind
            dots = kind == "density" or colour.startswith(FEATURE)
            self._change("scatter" if dots else kind, self.axes, colour=colour)

    def fit(self) -> None:
        """Fit the active plot to the selected gate."""
        self.set_axes([Axis(axis.feature, axis.scale) for axis in self.axes])

    def show_isoelastics(self, shown: bool) -> None:
        self.isoelastics = shown
        self._show()

    def show_trained(self, shown: bool) -> None:
        """On a plot of a model's scores, show or hide the events that it was trained on."""
        self.with_trained = shown
        self._show()

    def show_gate(self, gate: Gate) -> None:
        """Go to the axes that the gate was drawn on."""
        if self.events.current is not None and all(f in self.events.current for f in gate.features):
            self.set_axes(axes_of(gate))

    def drag(self, gate: Gate | None) -> None:
        """Count the gate where it is now, without storing it. None lets go of it."""
        self.dragged = gate
        self._draw([self.active] if self.active else [])  # the others follow when it is stored

    def pick(self, place: np.ndarray, reach: np.ndarray) -> None:
        """Go to the current sample's event that is nearest to a click."""
        events, parts = self.events.current, self.picture.parts if self.picture else []
        if (part := next((p for p in parts if p.source.data is events), None)) is None:
            return

        def work(progress: Progress) -> int | None:
            return part.grid.nearest(part.shown, place, reach)

        def done(event: int | None) -> None:
            if event is not None and events is self.events.current:
                self.events.go_to(event)

        self.picking.start("Finding the event", work, done)

    def follow_growth(self) -> None:
        for own in self.plots:
            own.has_new_events = True
        self._redraw()

    def restore_view(self) -> None:
        """Show the stored plots for the sample that is now current."""
        for own in self._slots:
            if self.events.current is None:
                own.close()
            else:
                own.clear()
        self.loading.cancel()
        self.counting.cancel()
        number = self.plots.index(self.active) if self.active else 0
        self.plots, self.active, self._statistics = [], None, {}
        self.dragged, self.with_trained = None, False
        if (events := self.events.current) is not None:
            view = self.events.recall(self._key) or self.events.recall(_VERSION_1_KEY) or {}
            self.isoelastics = view.get("isoelastics", True)
            for plot in (read_view(view) or self._first_plots(events))[:MOST_PLOTS]:
                self._add(plot)
            for own, automatic in zip(self.plots, view.get("automatic", ()), strict=False):
                own.automatic = automatic
            self.active = self.plots[number if number < len(self.plots) else 0]
        self.view_changed.emit()
        self._redraw()

    @property
    def _key(self) -> str:
        """Samples of another kind have other features, so each kind has its own plots."""
        return f"plots of {self.events.current.kind}" if self.events.current is not None else ""

    @property
    def _overlay_colour(self) -> str:
        return "condition" if len(self.events.experiment.conditions) > 1 else "sample"

    def _first_plots(self, events: Events) -> list[Plot]:
        axes = [Axis(feature) for feature in usual_features(events)] or [Axis("")]
        several = len(self.events.experiment.ticked) > 1
        return (
            [plot_of(axes), overlay_of(axes, self._overlay_colour)] if several else [plot_of(axes)]
        )

    def _add(self, plot: Plot) -> None:
        self.active = next(slot for slot in self._slots if slot not in self.plots)
        self.active.plot = plot
        self.active.automatic = not any(axis.limits for axis in plot.axes)
        self.plots.append(self.active)

    def _change(self, kind: str, axes: Sequence[Axis], **fields: Any) -> None:
        assert self.active is not None
        old = self.active.plot
        if kind != "scatter" and old.colour_feature:
            fields.setdefault("colour", "sample")
        if [(a.feature, a.scale) for a in axes] != [(a.feature, a.scale) for a in old.axes]:
            self.active.clear()
            self.dragged = None
        elif tuple(axes) != old.axes:
            self.active.automatic = False
        fields |= {"kind": kind, "x": axes[0], "y": axes[1] if len(axes) > 1 else None}
        self.active.plot = replace(old, **fields)
        self._remember()
        self.view_changed.emit()
        self._draw([self.active])

    def _remember(self) -> None:
        if self.plots:
            plots = [own.plot.to_json() for own in self.plots]
            view = {"plots": plots, "isoelastics": self.isoelastics, "version": FORMAT_VERSION}
            view["automatic"] = [own.automatic for own in self.plots]
            self.events.remember(self._key, view)

    def _show(self) -> None:
        self._remember()
        self.view_changed.emit()
        self._redraw()

    def _drawn(self) -> None:
        self._remember()
        self.picture_changed.emit()

    def _follow_labels(self) -> None:
        gates = self.events.current.gates if self.events.current is not None else ()
        shown = (*(own.plot for own in self.plots), *gates)
        if any(is_label_feature(feature) for each in shown for feature in each.features):
            self._redraw()
        elif coloured := [own for own in self.plots if own.plot.colour.startswith(LABEL)]:
            self._draw(coloured)

    def _redraw(self) -> None:
        self._draw(self.plots)

    def _draw(self, plots: Sequence[PlotState]) -> None:
        events, sample = self.events.current, self.events.sample
        if events is None or sample not in self.events.samples or not self._has_read(events):
            return
        self._count()
        experiment, gate = self.events.experiment, self.selected
        current = replace(sources_of(experiment, [sample.id])[0], data=events)
        for own in plots:
            sources = [current]
            if own.plot.samples != THIS_SAMPLE:  # the current one first, as its gates are drawn
                others = [source for source in sources_of(experiment) if source.data is not sample]
                sources = [current, *others] if sample.ticked else others
            own.draw(
                gate.id if gate else None,
                sources,
                dragged=self.dragged if current in sources[:1] else None,
                isoelastics=self.isoelastics and len(sources) == 1,
                with_trained=self.with_trained,
            )

    def _has_read(self, events: Events) -> bool:
        """If not, read the next feature in a job of its own: a derived one can take minutes."""
        needed = [
            f for each in (*(p.plot for p in self.plots), *events.gates) for f in each.features
        ]
        if unread := [f for f in needed if f in events and not events.has_read(f)]:
            if (doing := f"Reading {events.title_of(unread[0])}") != self.loading.doing:
                self.loading.start(doing, lambda _: events[unread[0]], lambda _: self._redraw())
            return False
        if self.loading.doing or self.loading.error:  # of a feature that is no longer needed
            self.loading.cancel()
        return True

    def _count(self) -> None:
        """As with a drawing, a running count finishes first."""
        self._count_again = bool(self.counting.doing)
        if (events := self.events.current) is None or self._count_again:
            return
        source, features = Source(events, ""), [axis.feature for axis in self.axes]
        lines = [(None, ()), *gate_tree(source, self.dragged).items()]

        def done(statistics: dict[str | None, Statistics]) -> None:
            self._statistics, self._counted_features = statistics, features
            self.counted.emit()
            if self._count_again:
                self._count()

        def work(_: Progress) -> dict[str | None, Statistics]:
            return {id: statistics_of(source, line, features) for id, line in lines}

        self.counting.start("Counting", work, done)
