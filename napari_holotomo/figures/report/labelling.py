"""What the report says of the labels, and of the classifiers that counted the classes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.intervals import wilson_interval
from napari_holotomo.events.agreement import Agreement, agreement, agreement_text
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.events.labels import DISPUTED


@dataclass(frozen=True)
class TaskSummary:
    """A task's labels in all ticked samples. `filled` of the `counts` are a model's."""

    task: str
    counts: Counter[str]
    filled: int
    disputed: int
    agreement: Agreement | None

    @classmethod
    def of(cls, task: str, measurements: Sequence[Events]) -> "TaskSummary":
        labels, agreed = [events.labels(task) for events in measurements], None
        counts: Counter[str] = Counter()
        for each in labels:
            counts.update(each.class_counts)
        with suppress(HolotomoError):  # nobody has checked them
            agreed = agreement(measurements, task)
        filled = sum(int(each.filled.sum()) for each in labels)
        disputed = sum(int((each.indices == DISPUTED).sum()) for each in labels)
        return cls(task, counts, filled, disputed, agreed)

    @property
    def table(self) -> tuple[list[str], list[list[str]]]:
        return ["Class", "Labelled cells"], [[name, f"{n:,}"] for name, n in self.counts.items()]

    @property
    def notes(self) -> list[str]:
        notes = ["No second person has checked these labels."]
        if self.agreement is not None:
            notes = [agreement_text(self.agreement)]
        if self.disputed:
            notes.append(f"Disagreements that are not settled, and in no class: {self.disputed:,}.")
        if self.filled:
            notes.append(f"A model filled in {self.filled:,} of these labels.")
        return notes

    @property
    def method(self) -> str:
        text = f"In “{self.task}”, {self.counts.total() - self.filled:,} cells were labelled."
        if (agreed := self.agreement) is None or np.isnan(agreed.kappa):
            return text
        kind = "Cohen's" if len(agreed.people) == 2 else "Fleiss's"
        low, high = agreed.interval
        return (
            f"{text} On {agreed.count:,} cells that more than one person labelled, {kind} kappa "
            f"was {agreed.kappa:.2f} (95% confidence interval {low:.2f} to {high:.2f})."
        )


def task_summaries(study: Experiment, progress: Progress) -> list[TaskSummary]:
    samples = [sample for sample in study.ticked if not sample.problem]
    by_task: dict[str, list[Events]] = {}
    with ExitStack() as stack:
        for done, sample in enumerate(samples if study.tasks else ()):
            progress(done, len(samples))
            with sample.opened() as events:
                for task in filter(events.is_labelled, events.tasks):
                    by_task.setdefault(task, []).append(stack.enter_context(sample.opened()))
        return [TaskSummary.of(task, measurements) for task, measurements in by_task.items()]


def accuracy_text(samples: Sequence[Sample], score: str) -> str:
    """How often the model behind this score was right on the cells that were held out."""
    with next(sample for sample in samples if score in sample.models).opened() as events:
        confusion = np.array(events.added.about(score)["errors"]["confusion"])
    right, total = int(np.trace(confusion)), int(confusion.sum())
    low, high = wilson_interval(right, total)
    return (
        f"The classifier was right on {right:,} of {total:,} labelled cells that it had not learnt "
        f"from (95% confidence interval {100 * low:.0f} to {high:.0%})."
    )
