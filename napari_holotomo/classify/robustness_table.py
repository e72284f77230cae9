"""The rows of a robustness table, their intervals, and their file."""

import math
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.cytometry.intervals import wilson_interval
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import Inputs, provenance
from napari_holotomo.io.tables.writer import saving_table, write_rows
from napari_holotomo.learning.classifier.metrics import by_class, classification_metrics

HEADINGS = ("Condition", "Accuracy [%]", "Change [points]", "AUC")


@dataclass(frozen=True)
class Row:
    """Fractions, with 95% intervals. `change` is from the accuracy as recorded.

    What is not known is NaN, and a row that does not apply has no events.
    """

    condition: str
    accuracy: float = math.nan
    accuracy_low: float = math.nan
    accuracy_high: float = math.nan
    change: float = math.nan
    change_low: float = math.nan
    change_high: float = math.nan
    auc: float = math.nan
    events: int = 0
    note: str = ""

    def texts(self) -> tuple[str, str, str, str]:
        """For reading, under `HEADINGS`."""
        if not self.events:
            return self.condition, self.note, "", ""
        accuracy = 100 * np.array([self.accuracy, self.accuracy_low, self.accuracy_high])
        change = np.round(100 * np.array([self.change, self.change_low, self.change_high]), 1) + 0
        return (
            self.condition,
            "{:.1f} ({:.1f} to {:.1f})".format(*accuracy),
            "" if math.isnan(self.change) else "{:+.1f} ({:+.1f} to {:+.1f})".format(*change),
            "" if math.isnan(self.auc) else f"{self.auc:.3f}",
        )


@dataclass(frozen=True)
class RobustnessTable:
    """The first row is of the images as recorded. `files` are those that it must never replace."""

    rows: list[Row]
    notes: list[str]
    about: dict[str, Any]
    inputs: Inputs
    files: list[Path]

    def __str__(self) -> str:
        lines = [HEADINGS, *(row.texts() for row in self.rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """As CSV, with its provenance beside it."""
        record = provenance("robustness", self.inputs, **self.about, notes=self.notes)
        inputs = [*self.files, *filter(None, self.inputs.values())]
        with saving_table(path, record, overwrite=overwrite, inputs=inputs) as draft:
            write_rows(draft, [field.name for field in fields(Row)], map(asdict, self.rows))


def row_of(
    condition: str,
    scores: np.ndarray,
    recorded: np.ndarray | None,
    labels: np.ndarray,
    cells: int,
) -> Row:
    """`recorded` holds the same events' undisturbed scores, for any row but their own.

    One cell's frames are no independent trials, so the intervals count `cells`, not events.
    """
    scores = by_class(scores)
    wrong = 1 - np.eye(scores.shape[1])[labels]
    scores = np.where(np.isnan(scores), wrong, scores)  # an image that was lost is an error
    figures = classification_metrics(scores, labels)
    accuracy, auc = figures["accuracy"], figures["auc"]
    low, high = map(float, wilson_interval(accuracy * cells, cells))
    change = math.nan, math.nan, math.nan
    if recorded is not None:
        before, after = (each.argmax(1) == labels for each in (by_class(recorded), scores))
        change = paired_change(before, after, cells)
    auc = math.nan if auc is None else auc
    return Row(condition, accuracy, low, high, *change, auc=auc, events=len(labels))


def paired_change(before: np.ndarray, after: np.ndarray, trials: int) -> tuple[float, float, float]:
    """The change in accuracy, with Bonett and Price's adjusted Wald interval."""
    won, lost = float(np.mean(after & ~before)), float(np.mean(before & ~after))
    up, down = ((share * trials + 1) / (trials + 2) for share in (won, lost))
    half = 1.96 * math.sqrt((up + down - (up - down) ** 2) / (trials + 2))
    return won - lost, max(-1.0, up - down - half), min(1.0, up - down + half)
