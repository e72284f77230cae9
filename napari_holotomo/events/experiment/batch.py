"""Do one job for many samples, here or on a Dask cluster."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError, cause_of
from napari_holotomo.core.progress import Progress, part_of
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.settings import Settings
from napari_holotomo.io.output import file_names
from napari_holotomo.workflows import cluster

Work = Callable[[Sample, Progress], Any]  # it may run on a worker, so it must be picklable
_STEPS = 1000  # of the progress, for each sample


@dataclass
class Outcome:
    """The names of the samples that were `done`, or `kept` from an earlier run.

    `failed` gives the reason for each of the others.
    """

    done: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        counts = {"done": self.done, "done before": self.kept, "failed": self.failed}
        summary = ", ".join(f"{len(names):,} {word}" for word, names in counts.items() if names)
        reasons = (f"{name}: {reason}" for name, reason in self.failed.items())
        return "\n".join([f"{summary or 'Nothing to do'}.", *reasons])


def run_batch(
    outcome: Outcome,
    jobs: Mapping[Sample, Work],
    keep: Callable[[Sample, Any], None],
    scheduler: str | None,
    progress: Progress,
) -> Outcome:
    """Call `keep` here with each result as it comes, so that a stopped run loses none.

    A sample that fails does not stop the others.
    """
    samples = list(jobs)

    def take(number: int, answer: tuple[Any] | str) -> None:
        sample = samples[number]
        if isinstance(answer, str):
            outcome.failed[sample.name] = answer
        else:
            keep(sample, answer[0])
            outcome.done.append(sample.name)

    with cluster.connected(scheduler if jobs else None) as client:
        if client:
            tasks = [partial(_on_worker, s.experiment_path, s.id, jobs[s]) for s in samples]
            cluster.run(client, tasks, progress, take)
        else:
            for number, sample in enumerate(samples):
                part = part_of(progress, number * _STEPS, (number + 1) * _STEPS, len(jobs) * _STEPS)
                part(0, 1)
                take(number, _attempt(sample, jobs[sample], part))
    return outcome


def output_names(samples: Sequence[Sample]) -> dict[Sample, str]:
    """A file name for each sample's output. Of a long name, the end tells the most."""
    return dict(zip(samples, file_names([sample.name[-80:] for sample in samples]), strict=True))


def _attempt(sample: Sample, work: Work, progress: Progress) -> tuple[Any] | str:
    """The result in a tuple, or else why there is none."""
    try:
        return (work(sample, progress),)
    except HolotomoError as error:
        return cause_of(error, sample.path)


def _on_worker(experiment: Path, id: str, work: Work, progress: Progress) -> tuple[Any] | str:
    file = ExperimentFile(experiment, detached=True)
    if id not in file["sample"]:
        return "The worker cannot see the experiment. Save it in a folder that the cluster shares."
    return _attempt(Sample(Settings(file, lambda: None), id), work, progress)
