"""What the sample list says of each sample, and the work that it starts."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.gui.events.details_state import Details
from napari_holotomo.gui.shell.workspace import Workspace


class SamplesState:
    """`lacking` says why a sample cannot be counted in the selected gate, or in any."""

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.events = workspace, workspace.events
        jobs, events = workspace.jobs, workspace.events
        self.checking, self.editing = jobs.new(), jobs.new()
        self.running = jobs.new("Work on the ticked samples is still under way.")
        self.traces = Details(jobs, events, traces=True)
        self.lacking: dict[Sample, str] = {}
        self.message = ""
        self._ticked: list[Sample] = events.experiment.ticked
        for signal in (events.measurement_changed, events.population_changed):
            signal.connect(self._check)
        events.features_changed.connect(self._check)
        events.samples_changed.connect(self._on_samples_changed)
        self._check()

    def edit(self, edits: Mapping[Sample, Mapping[str, Any]]) -> None:
        self._attempt(lambda: self.events.experiment.edit(edits))

    def tick_all(self, ticked: bool) -> None:
        self.edit({sample: {"ticked": ticked} for sample in self.events.samples})

    def remove(self, samples: list[Sample]) -> None:
        self._attempt(lambda: self.events.remove_samples(samples))

    def save_as(self, path: Path) -> None:
        self.events.flush()
        if self._attempt(lambda: self.events.experiment.save_as(path, overwrite=True)):
            self.events.samples_changed.emit()
            self._say(f"Every change is now saved in {path.name}.")

    def _attempt(self, change: Callable[[], object]) -> bool:
        self.editing.cancel()
        self._say("")
        try:
            change()
        except HolotomoError as error:
            self.editing.fail(str(error))
        return not self.editing.error

    def _say(self, message: str) -> None:
        self.message = message
        self.changed.emit()

    def _on_samples_changed(self) -> None:
        before, self._ticked = self._ticked, self.events.experiment.ticked
        if not set(self._ticked) <= set(before) and not self.events.opening.doing:
            self.events.open_labelled()
        self._check()

    def _check(self) -> None:
        experiment, gate = self.events.experiment, self.events.recall("gate")
        gate = gate if gate is not None and gate in experiment.gates else None

        def work(progress: Progress) -> dict[Sample, str]:
            found = {}
            for sample in experiment.samples:
                progress(0, 0)
                is_known = sample.event_count is not None  # else opening it could take minutes
                found[sample] = sample.lacks((), gate) if is_known else sample.problem
            return found

        def done(found: dict[Sample, str]) -> None:
            self.lacking = {sample: reason for sample, reason in found.items() if reason}
            self.changed.emit()

        self.checking.start("Checking the samples", work, done)
