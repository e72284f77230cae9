"""The differential count of an experiment's samples, from a classifier's stored scores."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.wording import left_out_notes
from napari_holotomo.cytometry.differential import Shares, corrected_shares
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.predictions import predicted_classes, stored_scores
from napari_holotomo.events.tasks.steps import YES_NO
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.writer import saving_table, write_rows

COLUMNS = ("sample", "condition", "replicate", "class", "cells", "percent", "low", "high")
SHARE_OF = "percent "  # before a class's name, it names that class's share in a comparison


@dataclass(frozen=True)
class Differential:
    """The classes' shares in each sample, corrected for the classifier's errors.

    Attributes
    ----------
    rows : list of dict
        For each sample and class: "sample", "condition", "replicate", "class", the sample's
        "cells", and "percent" with its 95% interval from "low" to "high".
    notes : list of str
        What was left out, and why.
    """

    rows: list[dict[str, Any]]
    notes: list[str]
    inputs: dict[str, Path]
    details: dict[str, Any]

    def text(self, only: str | None = None) -> tuple[list[str], list[list[str]]]:
        """Give the headings and the rows of a table to read.

        Parameters
        ----------
        only : str, optional
            The one class to list. The default is all.
        """
        rows = [
            [row["sample"], row["class"], _percent_text(row), f"{row['cells']:,}"]
            for row in self.rows
            if only in (None, row["class"])
        ]
        return ["Sample", "Class", "% (95% interval)", "Cells"], rows

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the rows as a CSV file, with its provenance beside it."""
        record = provenance("differential", self.inputs, notes=self.notes, **self.details)
        with saving_table(path, record, overwrite=overwrite, inputs=self.inputs.values()) as draft:
            write_rows(draft, COLUMNS, self.rows)


def count_samples(
    samples: Sequence[Sample], score: str, gate: str | None, progress: Progress = no_progress
) -> Differential:
    """`score` is the feature of the model, as in `Experiment.models`."""
    rows: list[dict[str, Any]] = []
    left_out: dict[str, str] = {}
    for done, sample in enumerate(samples):
        progress(done, len(samples))
        if reason := sample.lacks([score], gate):
            left_out[sample.name] = reason
            continue
        classes, shares, cells = pooled_shares([sample], score, gate)
        for name, *percent in zip(classes, *(100 * np.array(shares)).tolist(), strict=True):
            values = sample.name, sample.condition, sample.replicate, name, cells, *percent
            rows.append(dict(zip(COLUMNS, values, strict=True)))
    notes = left_out_notes(left_out)
    if not rows:
        raise HolotomoError(" ".join(["No sample can be counted.", *notes]))
    if unknown := dict.fromkeys(r["class"] for r in rows if r["cells"] and np.isnan(r["percent"])):
        notes.append(
            f"There is no share for {', '.join(unknown)}, as too few labelled cells show that the "
            "model can tell them apart. Label about 50 more of each, and train again."
        )
    inputs = {f"sample {sample.name}": sample.path for sample in samples}
    return Differential(rows, notes, inputs, {"score": score, "gate": gate})


def pooled_shares(
    samples: Sequence[Sample], score: str, gate: str | None
) -> tuple[list[str], Shares, int]:
    """The classes, their shares in these samples together, and the number of cells."""
    tallies = []
    for sample in samples:
        mask = sample.mask(gate)
        with sample.opened() as events:
            about = events.added.about(score)
            if "errors" not in about:
                raise HolotomoError(
                    f"{sample.name}: The errors of {score} are not known. Score it again, with a "
                    "model that was trained on your labels."
                )
            _refuse_circular_gate(sample, events, score, gate)
            classes = list(about.get("classes", YES_NO))
            tallies.append(_tally(events, score, classes, mask))
    if about["errors"]["biased"]:
        raise HolotomoError(
            "The model was judged on cells that a model chose, so its errors in a whole sample are "
            "not known. Label a random audit, and train again."
        )
    # A class with no labels is never predicted, so nothing can be said of it.
    learnt = np.array(about["errors"]["labelled"] or [1, 1]) > 0
    called, known = np.sum(tallies, 0)[:, learnt]
    confusion = np.array(about["errors"]["confusion"])[learnt][:, learnt]
    shares = np.full((3, len(classes)), np.nan)
    shares[:, learnt] = corrected_shares(called, confusion, known)
    return classes, Shares(*shares), int(called.sum() + known.sum())


def class_named(samples: Sequence[Sample], feature: str) -> tuple[str, int]:
    """The score and the class's index for "percent CLASS", or "percent CLASS (ml_score_t4x)"."""
    for sample in samples:
        if not sample.lacks():
            sample.summary(fresh=True)  # a script may have scored it meanwhile
    found, wanted = {}, feature.removeprefix(SHARE_OF).strip().casefold()
    for score, model in models_of(samples).items():
        for index, name in enumerate(model["classes"]):
            if wanted in (name.casefold(), f"{name.casefold()} ({score})"):
                found[f'"{SHARE_OF}{name} ({score})"'] = score, index
    if len(found) != 1:
        cause = "More than one" if found else "No"
        advice = f"Choose from: {', '.join(found)}." if found else "Check the name, or score them."
        raise HolotomoError(f"{cause} model with a class “{wanted}” scored these samples. {advice}")
    return next(iter(found.values()))


def share_titles(samples: Sequence[Sample]) -> dict[str, str]:
    """The title of each class's share, by its name in a comparison. No file is opened."""
    models = models_of(samples)
    uses = Counter(name.casefold() for model in models.values() for name in model["classes"])
    titles = {}
    for score, model in models.items():
        for name in model["classes"]:
            which = f" ({score})" if uses[name.casefold()] > 1 else ""
            titles[SHARE_OF + name + which] = f"Share of “{name}” in {model['task']}{which} [%]"
    return titles


def models_of(samples: Sequence[Sample]) -> dict[str, dict[str, Any]]:
    """As `Sample.models`, for those that have scored any of these samples."""
    return {score: model for sample in samples for score, model in sample.models.items()}


def _percent_text(row: Mapping[str, Any]) -> str:
    if np.isnan(row["percent"]):
        return "not known"
    return f"{row['percent']:.1f} ({row['low']:.1f} to {row['high']:.1f})"


def _refuse_circular_gate(sample: Sample, events: Events, score: str, gate: str | None) -> None:
    """The known errors are those of all cells, and not of cells that a score or a label chose."""
    task = events.task_once_called(events.added.about(score)["task"])

    def tells_class(feature: str) -> bool:
        if formula := events.formula_of(feature):
            return any(map(tells_class, formula.features))
        if feature in events.label_features:
            return events.label_features.source(feature)[0].task == task
        about = events.added.about(feature) if feature in events.added else {}
        return "task" in about and events.task_once_called(about["task"]) == task

    for each in sample.gates.lineage(gate):
        if any(map(tells_class, each.features)):
            raise HolotomoError(
                f"The gate “{each.label}” chooses cells by their score or label in “{task}”, so "
                "the classifier's errors within it are not known. Choose another gate."
            )


def _tally(events: Events, score: str, classes: list[str], mask: np.ndarray) -> np.ndarray:
    """The counts of the model's calls, and of the cells whose class is known.

    On the cells that it trained on, the model errs less than its confusion matrix says. So those
    count by their labels.
    """
    called, known = predicted_classes(stored_scores(events, score)), np.full(len(events), np.nan)
    if (trained := events.added.trained(score)).any():
        labels = events.labels(events.task_once_called(events.added.about(score)["task"]))
        values, renamed = labels.seen_values, labels.earlier_names
        today = [renamed.get(name, name).casefold() for name in classes]
        for index, name in enumerate(labels.classes):
            if today.count(name.casefold()) == 1:  # a merged class could be either of the model's
                known[trained & (values == index)] = today.index(name.casefold())
    called[np.isfinite(known)] = np.nan
    parts = (each[mask & np.isfinite(each)].astype(int) for each in (called, known))
    return np.array([np.bincount(part, minlength=len(classes)) for part in parts])
