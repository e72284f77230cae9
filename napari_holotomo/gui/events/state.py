"""The open experiment: adding, opening and closing its samples."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment, open_experiment
from napari_holotomo.gui.events.loading import (
    OpenSample,
    add_paths,
    earlier_experiment,
    first_sample,
    labelled_samples,
    read_again,
)
from napari_holotomo.gui.events.memory import ViewMemory
from napari_holotomo.gui.events.selection import Selection
from napari_holotomo.gui.shell.jobs import Job, Jobs

T = TypeVar("T")
Opener = Callable[[Progress], Events]

_OWN_OPTICS = ("rtdc", "tomograms", "table")  # kinds whose features are stored in the file
_MOST_OPEN = 12  # samples without labels; a system allows only so many open files
_LIST_KINDS = {"sample", "summary", "nudge", "correction", "formula", "model"}


class EventsState(Selection):
    """There is always an `experiment`, at first an empty one."""

    grew = Signal(object)  # `current` has further rows, and replaces these earlier events
    samples_changed = Signal()  # which there are, their names, design, ticks, features or nudges
    arrived = Signal()  # all that was asked for has opened

    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.opening, self.selecting, self.reading_labels = jobs.new(), jobs.new(), jobs.new()
        self._polling = jobs.new()
        self._jobs = jobs
        self.unrelated_jobs: list[Job] = []  # they read no events, and may run for hours
        self.has_unsaved_work: Callable[[Events], bool] = lambda _: False  # then it stays open
        self._is_announcing = self._is_adding = False
        self._waiting: list[Callable[[], None]] = []  # what was dropped during an `add`
        self._use(open_experiment())
        self.opening.changed.connect(self._take_next_request)

    @property
    def has_traces(self) -> bool:
        return self.sample in self._open and self._open[self.sample].has_traces

    @property
    def measurements(self) -> list[Events]:
        """The open events of ticked samples and of the current one. All labelled ones are open."""
        wanted = (s for s in self.samples if s in self._open and (s.ticked or s is self.sample))
        return [self._open[sample].events for sample in wanted]

    def is_open(self, events: Events | None) -> bool:
        """Whether these are the open events of a sample, ticked or not."""
        return any(opened.events is events for opened in self._open.values())

    def open(self, opener: Opener, doing: str = "Opening") -> None:
        """Add one measurement as a sample, and show it. If it is one already, it is read anew."""
        if self._must_wait(partial(self.open, opener, doing)):
            return
        is_blank = self._is_blank

        def work(progress: Progress) -> tuple[Events, Experiment | None]:
            events = opener(progress)
            return events, earlier_experiment([events.path]) if is_blank else None

        def done(result: tuple[Events, Experiment | None]) -> None:
            events, earlier = result
            if earlier is not None:
                self._replace_experiment(earlier)
            try:
                sample = self.experiment.add_events(events, close=self._close_later)
                self._keep(OpenSample(sample))
            except HolotomoError as error:
                events.close()
                self.opening.fail(str(error))
            else:
                self._show(sample)
                self.arrived.emit()

        self.flush()
        self.opening.start(doing, work, done)

    def grow(self, events: Events) -> None:
        """Go on with a longer reading of the current sample. The view stays as it is."""
        self.flush()
        earlier, self.current = self.current, events
        self._keep(OpenSample(self.experiment.add_events(events, close=self._close_later)))
        self.grew.emit(earlier)

    def add(self, paths: Sequence[Path]) -> None:
        """Add files and folder trees as samples. One that fails does not stop the others."""
        if self._must_wait(partial(self.add, paths)):
            return
        experiment, is_blank = self.experiment, self._is_blank

        def work(progress: Progress) -> tuple[Experiment, OpenSample | None, list[str]]:
            if is_blank and (earlier := earlier_experiment(paths)):
                return earlier, first_sample(earlier, progress), []
            added, errors = add_paths(experiment, paths, progress)
            return experiment, first_sample(experiment, progress, added), errors

        self.flush()
        self.start_adding("Adding the samples", work, lambda result: self._arrive(*result))

    def start_adding(
        self, doing: str, work: Callable[[Progress], T], done: Callable[[T], None]
    ) -> None:
        """Start `opening` for work that a later drop must wait for, and not stop."""
        if not self._must_wait(partial(self.start_adding, doing, work, done)):
            self._is_adding = True
            self.opening.start(doing, work, done)

    def apply_optics(self) -> None:
        """Measure the open recordings again with the experiment's optics, like closed ones."""
        experiment = self.experiment
        samples = [s for s, opened in self._open.items() if opened.events.kind not in _OWN_OPTICS]

        def done(found: list[Events]) -> None:
            for sample, events in zip(samples, found, strict=True):
                if sample not in self.samples:
                    events.close()
                    continue
                self._keep(OpenSample(experiment.add_events(events, close=self._close_later)))
                if sample is self.sample:
                    self._show(sample)
            self.features_changed.emit()
            self.gates_edited()

        if samples:
            self.flush()
            work = partial(read_again, samples, experiment.optics)
            self.start_adding("Measuring with the new optics", work, done)

    def open_experiment(self, path: Path | None = None, template: Path | None = None) -> None:
        """Go on where that experiment was left. Without a path, start a new one."""

        def work(progress: Progress) -> tuple[Experiment, OpenSample | None, list[str]]:
            if path is not None and not path.exists():  # or an empty one would be made there
                raise HolotomoError(f"{path}: This experiment is no longer there.")
            experiment = open_experiment(path, template=template)
            return experiment, first_sample(experiment, progress), []

        self.flush()
        self.opening.start("Opening the experiment", work, lambda result: self._arrive(*result))

    def select(self, sample: Sample) -> None:
        """Show a sample, once its file has opened."""

        def done(opened: OpenSample) -> None:
            if sample in self.samples:
                self._keep(opened)
                self._show(sample)

        if sample in self._open:
            self.selecting.cancel()
            self._show(sample)
        else:
            self.selecting.start(f"Opening {sample.name}", partial(OpenSample, sample), done)

    def choose(self, events: Events) -> None:
        """Show the sample whose open events these are."""
        self._show(self._sample_of(events))

    def remove(self, events: Events) -> None:
        self.remove_samples([self._sample_of(events)])

    def remove_samples(self, samples: Sequence[Sample]) -> None:
        """A training or an export that reads one of them goes on to its end."""
        if set(samples) >= set(self.samples) and not self.experiment.is_named:
            self._replace_experiment(open_experiment())  # the old one stays among the recent work
        else:
            self.experiment.remove(*samples)
            self._follow_samples()

    def release(self, events: Events) -> None:
        """Close a sample's file, which is about to be replaced. The sample stays in the list."""
        self._close(self._sample_of(events))
        if events is self.current:
            self._show(None)

    def poll(self) -> None:
        """Take in what another window or a script has changed in the experiment."""

        def done(changed: bool) -> None:
            if changed:
                self.features_changed.emit()
                self.gates_edited()

        if self.samples and not self._polling.doing:
            self._polling.start("Looking for changes", lambda _: self.experiment.refresh(), done)

    def open_labelled(self) -> None:
        """Open the ticked samples that have labels, because a classifier learns from them all."""
        closed = [sample for sample in self.experiment.ticked if sample not in self._open]

        def done(found: list[OpenSample]) -> None:
            for opened in found:
                if opened.sample in self.samples and opened.sample not in self._open:
                    self._open[opened.sample] = opened
                else:
                    opened.close()
            self.labels_changed.emit()

        if closed and self.experiment.tasks:
            self.reading_labels.start("Reading the labels", partial(labelled_samples, closed), done)

    def close(self) -> None:
        self.flush()
        for opened in self._open.values():
            opened.close()
        self.experiment.close()

    @property
    def _is_blank(self) -> bool:
        """Whether the experiment holds nothing, not even what a template gave it."""
        return not self.experiment.path.exists()

    def _use(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._memory = ViewMemory(experiment.view, experiment.view.update)
        experiment.subscribe(self._on_stored)

    def _replace_experiment(self, experiment: Experiment) -> None:
        self.flush()
        self.reading_labels.cancel()
        self.selecting.cancel()
        for sample in list(self._open):
            self._close(sample)
        self._jobs.afterwards(self.experiment.close)
        self._use(experiment)
        self._show(None)
        self.samples_changed.emit()

    def _arrive(self, experiment: Experiment, first: OpenSample | None, errors: list[str]) -> None:
        if experiment is not self.experiment:
            self._replace_experiment(experiment)
        if first is not None:
            self._keep(first)
            self._show(first.sample)
        self.open_labelled()
        self.arrived.emit()
        if errors:
            self.opening.fail("\n".join(errors))

    def _must_wait(self, request: Callable[[], None]) -> bool:
        """Queue a request while samples are being added, as it would otherwise stop that."""
        self._is_adding = self._is_adding and bool(self.opening.doing)
        if self._is_adding:
            self._waiting.append(request)
        return self._is_adding

    def _take_next_request(self) -> None:
        if self._waiting and not self.opening.doing:
            self._waiting.pop(0)()

    def _keep(self, opened: OpenSample) -> None:
        """Hold a sample's file open, and close others if there are too many."""
        sample, others = opened.sample, [s for s in self._open if s is not self.sample]
        if sample in self._open and self._open[sample].events is opened.events:
            opened.close()  # it is held already
            return
        if sample in self._open:
            self._close(sample)
        self._open[sample] = opened
        for other in others[:-_MOST_OPEN]:
            held = self._open[other]
            if not (other is sample or held.has_labels or self.has_unsaved_work(held.events)):
                self._close(other)

    def _close(self, sample: Sample) -> None:
        opened = self._open.pop(sample)
        opened.memory.flush()
        self._jobs.afterwards(opened.close, self.unrelated_jobs)

    def _close_later(self, events: Events) -> None:
        self._jobs.afterwards(events.close, self.unrelated_jobs)

    def _on_stored(self, kinds: set[str]) -> None:
        """Called on any thread. Many changes in a row are announced once."""
        if kinds & _LIST_KINDS and not self._is_announcing:
            self._is_announcing = True
            self._jobs.post(self._follow_samples)

    def _follow_samples(self) -> None:
        self._is_announcing = False
        samples = self.samples
        for sample in self._open.keys() - set(samples):
            self._close(sample)
        if self.sample is not None and self.sample not in samples:
            self._show(next(reversed(self._open), None))
            if self.sample is None and (usable := [s for s in samples if not s.problem]):
                self.select(usable[0])
        self.samples_changed.emit()

    def _sample_of(self, events: Events) -> Sample:
        return next(sample for sample, opened in self._open.items() if opened.events is events)
