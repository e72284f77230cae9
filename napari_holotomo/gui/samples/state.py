"""What the sample list says of each sample, and the work that it starts."""

import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.wording import plural
from napari_holotomo.events.experiment.batch import Outcome
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.gui.events.details_state import Details
from napari_holotomo.gui.shell.workspace import Workspace

_SEARCHING_SHARE = 0.02  # of the time, as a folder may be large or on a slow drive


class SamplesState:
    """`lacking` says why a sample cannot be counted in the selected gate, or plotted.

    `new_paths` are the measurements that have come into the experiment's folders.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self.events = workspace, workspace.events
        jobs, events = workspace.jobs, workspace.events
        self.checking, self.editing = jobs.new(), jobs.new()
        self.running = jobs.new("Work on the ticked samples is still under way.")
        self.traces = Details(jobs, events, traces=True)
        self.lacking: dict[Sample, str] = {}
        self.message = ""
        self.new_paths: list[Path] = []
        self._searching, self._next_search = jobs.new(), 0.0
        workspace.polled.connect(self.look_for_new)
        events.arrived.connect(self._forget_new)
        self._ticked: list[Sample] = events.experiment.ticked
        for signal in (events.measurement_changed, events.population_changed):
            signal.connect(self._check)
        for signal in (events.features_changed, workspace.gates.view_changed):
            signal.connect(self._check)
        events.samples_changed.connect(self._on_samples_changed)
        self._was_running = False
        self._chosen_names: set[str] = set()  # of the settings that the user has ever changed
        self.running.changed.connect(self._after_running)
        self._check()

    @property
    def gate(self) -> str | None:
        """The selected gate, even if the current sample lacks its features."""
        gate = self.events.recall("gate")
        return gate if gate is not None and gate in self.events.experiment.gates else None

    def look_for_new(self) -> None:
        experiment, start = self.events.experiment, time.monotonic()
        if self._searching.doing or self.events.opening.doing or start < self._next_search:
            return

        def done(paths: list[Path]) -> None:
            self._next_search = start + min((time.monotonic() - start) / _SEARCHING_SHARE, 60)
            if experiment is self.events.experiment and paths != self.new_paths:
                self.new_paths = paths
                self.changed.emit()

        if experiment.samples or self.new_paths:
            self._searching.start("Searching", lambda _: experiment.new_measurements(), done)

    def add_new(self) -> None:
        self._workspace.add_samples(self.new_paths)
        self._forget_new()

    def ignore_new(self) -> None:
        if self._attempt(lambda: self.events.experiment.ignore(self.new_paths)):
            self._forget_new()

    def _forget_new(self) -> None:
        self._searching.cancel()
        if self.new_paths:
            self.new_paths = []
            self.changed.emit()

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
            self.say(f"Every change is now saved in {path.name}.")

    def set_optics(self, optics: Optics | None) -> None:
        if self._attempt(lambda: setattr(self.events.experiment, "optics", optics)):
            self.events.apply_optics()

    def read_design(self, path: Path) -> None:
        experiment = self.events.experiment

        def work(progress: Progress) -> str:
            named = experiment.read_design(path, progress=progress)
            others = [sample.name for sample in experiment.ticked if sample not in named]
            left = f" It does not name {', '.join(others)}." if others else ""
            return f"The table describes {len(named)} {plural('sample', len(named))}.{left}"

        self._run(f"Reading {path.name}", work)

    def find_missing(self, folder: Path) -> None:
        experiment = self.events.experiment

        def work(progress: Progress) -> str:
            missing = sum(sample.missing for sample in experiment.samples)
            found = experiment.find_missing(folder, progress=progress)
            return f"Found {len(found)} of {missing} missing {plural('file', missing)}."

        self._run("Looking for the files", work)

    def analyse(self, tomograms: bool) -> None:
        """Analyse the ticked videos as last time, but with what is chosen in the Flow dock."""
        from napari_holotomo.workflows.settings import AnalysisSettings  # slow to load

        experiment, chosen, usual = self.events.experiment, self._flow_choices(), AnalysisSettings()
        self._chosen_names |= {name for name in chosen if chosen[name] != getattr(usual, name)}
        options = {name: chosen[name] for name in self._chosen_names}

        def work(progress: Progress) -> Outcome:
            try:
                return experiment.analyse(tomograms=tomograms, progress=progress, **options)
            except OutputExistsError as error:
                raise HolotomoError(f"{error.conflict}. All samples need the same.") from None

        self._run("Analysing", work)

    def _flow_choices(self) -> dict[str, Any]:
        from napari_holotomo.workflows.settings import DEFAULT_ALGORITHM

        flow, holograms = self._workspace.flow.options, self._workspace.holograms
        method = holograms.method
        return {
            "algorithm": flow.algorithm if flow.algorithm != DEFAULT_ALGORITHM else None,
            "device": flow.device,
            "detector": flow.detector and flow.detector.path,
            "alpha_ml_per_g": holograms.alpha_ml_per_g,
            "method": method.name,
            "model": method.model_path if method.name == "can" else None,
        }

    def score(self) -> None:
        """Score the ticked samples with the model of the Classify dock."""
        experiment, classify = self.events.experiment, self._workspace.classify
        if (model := classify.model) is None:
            return
        confidence = classify.shown_confidence

        def work(progress: Progress) -> Outcome:
            from napari_holotomo.classify.samples import score_samples

            return score_samples(experiment, model, confidence=confidence, progress=progress)

        self._run("Scoring", work)

    def export(self, folder: Path, format: str) -> None:
        """Save the selected gate's cells, in a file for each ticked sample."""
        export = partial(self.events.experiment.export, folder, self.gate, format, overwrite=True)
        self._run("Exporting", lambda progress: export(progress=progress))

    def export_table(self, path: Path) -> None:
        """Save the selected gate's cells of all ticked samples, in one table."""
        experiment, gate, events = self.events.experiment, self.gate, self.events.current
        if events is None:
            return

        def work(progress: Progress) -> str:
            gated = [name for each in experiment.gates.lineage(gate) for name in each.features]
            features = list(dict.fromkeys([*events.values_at(0), *gated]))
            report = experiment.export_table(
                path, features, gate, overwrite=True, progress=progress
            )
            return f"Saved {report.count:,} cells in {path.name}."

        self._run("Exporting", work)

    def say(self, message: str) -> None:
        self.message = message
        self.changed.emit()

    def _run(self, doing: str, work: Callable[[Progress], Outcome | str]) -> None:
        def done(result: Outcome | str) -> None:
            if isinstance(result, Outcome) and result.failed:
                self.running.fail(str(result))
            else:
                self.say(str(result))

        if self.running.doing:
            self.editing.fail("Other work on the samples is under way. Wait, or cancel it.")
            return
        self.editing.cancel()
        self.say("")
        self.running.start(doing, work, done)

    def _after_running(self) -> None:
        """Even a run that was cancelled may have added features, or made a sample usable."""
        was_running, self._was_running = self._was_running, bool(self.running.doing)
        if was_running and not self._was_running:
            self.events.features_changed.emit()
            usable = (sample for sample in self.events.samples if not sample.problem)
            if self.events.current is None and (first := next(usable, None)):
                self.events.select(first)

    def _attempt(self, change: Callable[[], object]) -> bool:
        self.editing.cancel()
        self.say("")
        try:
            change()
        except HolotomoError as error:
            self.editing.fail(str(error))
        return not self.editing.error

    def _on_samples_changed(self) -> None:
        before, self._ticked = self._ticked, self.events.experiment.ticked
        if not set(self._ticked) <= set(before) and not self.events.opening.doing:
            self.events.open_labelled()
        self._check()

    def _check(self) -> None:
        experiment, gate = self.events.experiment, self.gate
        features = [axis.feature for axis in self._workspace.gates.axes]

        def work(progress: Progress) -> dict[Sample, str]:
            found = {}
            for sample in experiment.samples:
                progress(0, 0)
                is_known = sample.event_count is not None  # else opening it could take minutes
                found[sample] = sample.lacks(features, gate) if is_known else sample.problem
            return found

        def done(found: dict[Sample, str]) -> None:
            self.lacking = {sample: reason for sample, reason in found.items() if reason}
            self.changed.emit()

        self.checking.start("Checking the samples", work, done)
