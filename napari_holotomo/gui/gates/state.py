"""The plots side by side, and every change to the gates."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.wording import plural
from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.gate_shapes import axes_of, covers, drawn
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.events.label_features import is_label_feature
from napari_holotomo.events.plotting.numbers import Statistics, statistics_of
from napari_holotomo.events.plotting.picture import Picture, lies_on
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
from napari_holotomo.gui.shell.jobs import Job, Jobs
from napari_holotomo.io.rtdc.poly import read_poly

MOST_PLOTS = 6
_VERSION_1_KEY = "gating plot"


class GatesState:
    """All `plots` show the selected gate. The `active` one is changed by the form, and drawn on.

    `statistics` are each gate's numbers in the current sample. `message` says what was last done.
    """

    view_changed = Signal()
    picture_changed = Signal()
    counted = Signal()
    message_changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.events = events
        self.loading, self.counting, self.picking, self.editing = (jobs.new() for _ in range(4))
        self.saving = jobs.new_save()
        self._slots = [PlotState(jobs.new(), self._drawn) for _ in range(MOST_PLOTS)]
        self.plots: list[PlotState] = []
        self.active: PlotState | None = None
        self.statistics: dict[str | None, Statistics] = {}
        self.isoelastics, self.with_trained = True, False
        self.dragged: Gate | None = None  # shown and counted, but not stored yet
        self.message = ""
        self._count_again = False
        for job in (self.counting, *(slot.drawing for slot in self._slots)):
            job.changed.connect(partial(self._report_failure, job))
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

    def activate(self, own: PlotState) -> None:
        if own is not self.active and own in self.plots:
            self.active = own
            self._count()
            self.view_changed.emit()

    def add_plot(self) -> None:
        """The same features again: of all ticked samples, or with one sample as a histogram."""
        if self.active is not None and len(self.plots) < MOST_PLOTS:
            several = len(self.events.experiment.ticked) > 1
            self._add(overlay_of(self.axes, self._by) if several else plot_of(self.axes[:1]))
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

    def add(self, shape: str, places: np.ndarray) -> None:
        """A gate within the selected one; or beside it, if it is drawn outside it."""
        if (picture := self.picture) is None:
            return

        def change(events: Events) -> None:
            gate = drawn(shape, places, picture.axes, events.gates.free_name("Gate"))
            parent = self.selected
            if parent is not None:
                beside = lies_on(parent, picture.axes) and not covers(
                    parent, picture.axes, places.mean(axis=0)
                )
                gate = replace(gate, parent=parent.parent if beside else parent.id)
            self.events.select_gate(events.gates.put(gate).id)

        self._edit(change)

    def drag(self, gate: Gate | None) -> None:
        """Count the gate where it is now, without storing it. None lets go of it."""
        self.dragged = gate
        self._draw([self.active] if self.active else [])  # the others follow when it is stored

    def put(self, gate: Gate) -> None:
        self._edit(lambda events: events.gates.put(gate))

    def change(self, **fields: Any) -> None:
        """Change these fields of the selected gate."""
        if (gate := self.selected) is not None:
            self._edit(lambda events: events.gates.put(replace(gate, **fields)))

    def delete(self) -> None:
        if (gate := self.selected) is None:
            return

        def change(events: Events) -> None:
            before = len(events.gates)
            events.gates.remove(gate.id)
            count = before - len(events.gates)
            self.events.select_gate(gate.parent)
            self.say(f"Deleted {count} {plural('gate', count)}. Undo takes that back.")

        self._edit(change)

    def undo(self) -> None:
        self._edit(lambda events: events.gates.undo())

    def import_gates(self, paths: Sequence[Path]) -> None:
        def change(events: Events) -> None:
            gates = [gate for path in paths for gate in read_poly(path)]
            events.gates.check(gates)
            self.events.select_gate(events.gates.put(*gates).id)
            self.show_gate(gates[-1])
            self.say(f"Imported {len(gates)} {plural('gate', len(gates))}.")

        if self.events.current is None:
            self.editing.fail("Open a measurement first, and then its gates.")
        self._edit(change)

    def set_nudged(self, nudged: bool) -> None:
        """Let the current sample have its own points for the selected gate, or drop them."""
        if (gate := self.selected) is None or (sample := self.events.sample) is None:
            return
        self._edit(lambda _: sample.nudge(gate) if nudged else sample.reset_gate(gate.id))

    def define(self, name: str, formula: str | None) -> None:
        """Define a feature and plot it, or delete it. A mistake raises `HolotomoError`."""
        experiment = self.events.experiment
        before = experiment.formulas
        experiment.define(name, formula)
        changed = [f for f, text in experiment.formulas.items() if text != before.get(f)]
        self.events.features_changed.emit()
        self.events.gates_edited()
        if changed and changed[0] not in (axis.feature for axis in self.axes):
            self.set_axes([*self.axes[:-1], Axis(changed[0])])
        elif changed:
            self.fit()

    def set_elasticity(self, medium: str, temperature_c: float | None) -> None:
        def change(events: Any) -> None:
            events.set_elasticity(medium, temperature_c)
            self.events.features_changed.emit()
            if "emodulus" not in events:
                raise HolotomoError(
                    f"{events.path}: Young's modulus also needs the temperature, the channel "
                    "width, the flow rate and the pixel size, and a measurement in the channel."
                )
            self.say("Young's modulus is among the features.")

        self._edit(change)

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

    def save(self, path: Path, work: Callable[[Progress], Any]) -> None:
        self.editing.cancel()
        self.say("")
        self.saving.save(path, work, lambda _: self.say(f"Saved {path.name}."))

    def say(self, message: str) -> None:
        self.message = message
        self.message_changed.emit()

    def _edit(self, change: Callable[[Events], Any]) -> None:
        self.dragged = None
        if (events := self.events.current) is None:
            return
        self.editing.cancel()
        self.say("")
        try:
            change(events)
        except HolotomoError as error:
            self.editing.fail(str(error))
        self.events.gates_edited()

    def follow_growth(self) -> None:
        for own in self.plots:
            own.has_new_events = True
        self._redraw()

    def restore_view(self) -> None:
        """Show the stored plots for the sample that is now current."""
        for own in self._slots:
            own.close() if self.events.current is None else own.clear()
        for job in (self.editing, self.loading, self.counting):
            job.cancel()
        number = self.plots.index(self.active) if self.active else 0
        self.plots, self.active, self.statistics = [], None, {}
        self.dragged, self.with_trained = None, False
        self.say("")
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
    def _by(self) -> str:
        return "condition" if len(self.events.experiment.conditions) > 1 else "sample"

    def _first_plots(self, events: Events) -> list[Plot]:
        axes = [Axis(feature) for feature in usual_features(events)] or [Axis("")]
        several = len(self.events.experiment.ticked) > 1
        return [plot_of(axes), overlay_of(axes, self._by)] if several else [plot_of(axes)]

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

    def _report_failure(self, job: Job) -> None:
        if job.error:
            self.editing.fail(job.error)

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
            self.statistics = statistics
            self.counted.emit()
            if self._count_again:
                self._count()

        def work(_: Progress) -> dict[str | None, Statistics]:
            return {id: statistics_of(source, line, features) for id, line in lines}

        self.counting.start("Counting", work, done)
