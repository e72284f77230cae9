"""Every change to the gates and the features that the Gates dock makes."""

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
from napari_holotomo.cytometry.gate_shapes import covers, drawn
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.events.plotting.picture import lies_on
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.gates.plot_grid_state import PlotGridState
from napari_holotomo.gui.shell.jobs import Job, Jobs
from napari_holotomo.io.rtdc.poly import read_poly


class GatesState(PlotGridState):
    """`message` says what was last done, and `editing.error` why it could not be done."""

    message_changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        super().__init__(jobs, events)
        self.editing, self.saving = jobs.new(), jobs.new_save()
        self.message = ""
        for job in (self.counting, *(slot.drawing for slot in self._slots)):
            job.changed.connect(partial(self._report_failure, job))

    def restore_view(self) -> None:
        self.editing.cancel()
        super().restore_view()
        self.say("")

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

    def _report_failure(self, job: Job) -> None:
        if job.error:
            self.editing.fail(job.error)
