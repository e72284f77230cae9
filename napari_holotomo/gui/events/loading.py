"""Open samples and experiments for the window. All of this runs off the main thread."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.discovery import find_samples
from napari_holotomo.events.experiment.file import SUFFIX
from napari_holotomo.events.experiment.recent import files_key, recent_experiments
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment, open_experiment
from napari_holotomo.events.opening import open_events
from napari_holotomo.gui.events.memory import ViewMemory
from napari_holotomo.io.store.places import beside


class OpenSample:
    """Holds a sample's file open, with what the first look at it needs."""

    def __init__(self, sample: Sample, progress: Progress = no_progress) -> None:
        self.sample = sample
        with ExitStack() as stack:
            self.events = events = stack.enter_context(sample.opened(progress))
            stack.callback(sample.release)  # so that it closes when its last holder lets go
            store = events.store
            self.memory = ViewMemory(store.documents("view"), partial(store.put, "view"))
            events.gates.refresh()
            if task := self.memory.get("task") or next(iter(events.tasks), None):
                events.labels(task)
            self.has_traces = bool(events.traces(0))
            self.close = stack.pop_all().close

    @property
    def has_labels(self) -> bool:
        with suppress(HolotomoError):  # showing the sample reports it
            return bool(self.events.store.tasks())
        return False


def earlier_experiment(paths: Sequence[Path]) -> Experiment | None:
    """The last experiment of exactly these files, so that dropping them again resumes it."""
    with suppress(HolotomoError):  # adding them reports it
        files = [Path(os.path.normpath(path.absolute())) for path in find_samples(paths)]
        key = files_key(files)
        for recent in recent_experiments(limit=None):
            if recent.files_key == key and (len(files) > 1 or not recent.is_named):
                return open_experiment(recent.path)
        if len(paths) == 1:
            return _experiment_in(paths[0], files)
    return None


def _experiment_in(folder: Path, files: Sequence[Path]) -> Experiment | None:
    """The newest experiment that was saved with these files, as after a move of their folder."""
    for path in sorted(folder.glob(f"[!.]*{SUFFIX}"), key=os.path.getmtime, reverse=True):
        experiment = open_experiment(path)
        if any(sample.path in files for sample in experiment.samples):
            return experiment
        experiment.close()
    return None


def add_paths(
    experiment: Experiment, paths: Sequence[Path], progress: Progress
) -> tuple[list[Sample], list[str]]:
    """The samples of these files and folders, and the errors of those that gave none."""
    samples, errors = [], []
    for done, path in enumerate(paths):
        progress(done, len(paths))
        try:
            samples += experiment.add(path, progress=progress)
        except HolotomoError as error:
            errors.append(str(error))
    return samples, errors


def first_sample(
    experiment: Experiment, progress: Progress, among: Sequence[Sample] | None = None
) -> OpenSample | None:
    """The first sample that opens. By default, the one that was shown last is tried first."""
    if among is None:
        last = experiment.view.get("sample")
        among = sorted(experiment.samples, key=lambda sample: sample.id != last)
    for sample in among:
        if not sample.problem:
            with suppress(HolotomoError):  # the sample list says what is wrong with it
                return OpenSample(sample, progress)
    return None


def read_again(
    samples: Sequence[Sample], optics: Optics | None, progress: Progress
) -> list[Events]:
    with ExitStack() as if_stopped:
        found = [
            if_stopped.enter_context(open_events(s.path, optics, progress=progress))
            for s in samples
        ]
        if_stopped.pop_all()
    return found


def labelled_samples(samples: Sequence[Sample], progress: Progress) -> list[OpenSample]:
    """Open those that have labels."""
    found = []
    with ExitStack() as if_cancelled:
        for done, sample in enumerate(samples):
            progress(done, len(samples))
            # Finding a recording's cells takes long, and it has no labels before that.
            if sample.event_count is None and not beside(sample.path).exists():
                continue
            with suppress(HolotomoError):  # the sample list says what is wrong with it
                if (opened := OpenSample(sample)).has_labels:
                    if_cancelled.callback(opened.close)
                    found.append(opened)
                else:
                    opened.close()
        if_cancelled.pop_all()
    return found
