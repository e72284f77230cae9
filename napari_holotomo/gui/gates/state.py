"""The gating plot of the current measurement, and every change to its gates."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.wording import plural
from napari_holotomo.cytometry.density import Axis
from napari_holotomo.cytometry.gate_shapes import axes_of, covers, drawn
from napari_holotomo.cytometry.gates import Gate, lineages
from napari_holotomo.events.base import Events
from napari_holotomo.events.plots import Picture, Plotter, lies_on, usual_axes
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.io.rtdc.poly import read_poly

_VIEW_KEY, _VERSION = "gating plot", 1


class GatesState:
    """`axes` are the user's choice: one for a histogram. `picture` follows in the background,
    and is None while it would show other features. `message` says what was last done.
    """

    view_changed = Signal()
    picture_changed = Signal()
    message_changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.events = events
        self.loading, self.drawing, self.picking, self.editing = (jobs.new() for _ in range(4))
        self.saving = jobs.new_save()
        self.axes: tuple[Axis, ...] = ()
        self.isoelastics = True
        self.comparing = self.with_trained = False
        self.picture: Picture | None = None
        self.dragged: Gate | None = None  # shown and counted, but not stored yet
        self.message = ""
        self._plotter = Plotter()
        self._outdated = False
        self.drawing.changed.connect(self._report_failure)
        events.features_changed.connect(self.restore_view)
        events.gates_changed.connect(self._redraw)
        events.population_changed.connect(self._redraw)

    @property
    def selected(self) -> Gate | None:
        current, id = self.events.current, self.events.gate
        return current.gates[id] if current is not None and id and id in current.gates else None

    @property
    def compared(self) -> list[Events]:
        measurements = self.events.measurements
        return measurements if self.comparing and len(measurements) > 1 else []

    def set_axes(self, axes: Sequence[Axis]) -> None:
        if [(a.feature, a.log) for a in axes] != [(a.feature, a.log) for a in self.axes]:
            self._clear()
        self.axes = tuple(axes)
        self._show()

    def fit(self) -> None:
        self.set_axes([replace(axis, limits=None) for axis in self.axes])

    def set_options(self, isoelastics: bool, comparing: bool) -> None:
        self.isoelastics, self.comparing = isoelastics, comparing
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
        self._redraw()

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

    def differing_copies(self) -> list[Events]:
        """The measurements whose own version of the selected gate `copy_to_all` would replace."""
        line = self.events.current.gates.lineage(self.events.gate) if self.events.current else ()
        return [
            other
            for other in self.events.measurements
            if any(gate.id in other.gates and other.gates[gate.id] != gate for gate in line)
        ]

    def copy_to_all(self) -> None:
        """Store the selected gate and its ancestors with every open measurement."""

        def change(events: Events) -> None:
            line = events.gates.lineage(self.events.gate)
            others = [other for other in self.events.measurements if other is not events]
            for other in others:
                other.gates.check(line)
            for other in others:
                other.gates.put(*line)
            self.say(f"All {len(others) + 1} measurements now have this gate.")

        if self.selected is not None:
            self._edit(change)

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
        """Go to the event nearest to a click."""
        if (picture := self.picture) is None:
            return

        def work(progress: Progress) -> int | None:
            return picture.grid.nearest(picture.plotted(picture.events), place, reach)

        def done(event: int | None) -> None:
            if event is not None and picture.events is self.events.current:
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

    def restore_view(self) -> None:
        self._clear()
        self.editing.cancel()
        self.say("")
        self.axes, self.with_trained = (), False
        if (events := self.events.current) is None:
            self._plotter = Plotter()
        else:
            kept = self.events.recall(_VIEW_KEY) or {}
            with suppress(KeyError, TypeError):  # nothing is kept yet, or it is a newer release's
                self.axes = tuple(Axis(**a) for a in kept["axes"])
                self.isoelastics = kept["isoelastics"]
            if not self.axes or any(axis.feature not in events for axis in self.axes):
                self.axes = usual_axes(events)
        self.view_changed.emit()
        self._redraw()

    def _clear(self) -> None:
        self.picture = self.dragged = None
        self.drawing.cancel()
        self.loading.cancel()
        self.picture_changed.emit()

    def _show(self) -> None:
        view = {"axes": [asdict(axis) for axis in self.axes], "isoelastics": self.isoelastics}
        self.events.remember(_VIEW_KEY, view | {"version": _VERSION})
        self.view_changed.emit()
        self._redraw()

    def _redraw(self) -> None:
        """Draw the plot. A running drawing finishes first, or a drag would never show one."""
        self._outdated = bool(self.drawing.doing)
        if (events := self.events.current) is None or not self.axes or self._outdated:
            return
        gates = {gate.id: gate for gate in events.gates}
        if self.dragged is not None:
            gates[self.dragged.id] = self.dragged
        lines = lineages(gates.values())
        selected = self.events.gate if self.events.gate in lines else None
        needs = [(events, f) for gate in gates.values() for f in gate.features]
        for each in self.compared or [events]:
            needs += [(each, axis.feature) for axis in self.axes]
            needs += [(each, f) for gate in lines.get(selected or "", ()) for f in gate.features]
        for each, feature in needs:
            if feature in each and not each.has_read(feature):
                self._load(each, feature)
                return
        if self.loading.doing or self.loading.error:  # of a feature that is no longer needed
            self.loading.cancel()
        options: dict[str, Any] = {"compare": self.compared, "isoelastics": self.isoelastics}
        options["with_trained"] = self.with_trained
        draw = partial(self._plotter.draw, events, self.axes, lines, selected, **options)
        self.drawing.start("Drawing", lambda progress: draw(progress=progress), self._drawn)

    def _load(self, events: Events, feature: str) -> None:
        """Read a feature in a separate job, because a derived feature can take minutes."""
        doing = f"Reading {events.title_of(feature)}"
        if doing != self.loading.doing:
            self.loading.start(doing, lambda _: events[feature], lambda _: self._redraw())

    def _report_failure(self) -> None:
        if self.drawing.error:
            self.editing.fail(self.drawing.error)

    def _drawn(self, picture: Picture) -> None:
        self.picture = picture
        self.picture_changed.emit()
        if self._outdated:
            self._redraw()
