"""From a table of scores and truth to a saved threshold curve."""

from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.cytometry.threshold import ThresholdCurve, threshold_curve
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.reader import read_table
from napari_holotomo.io.tables.values import UNSURE
from napari_holotomo.io.tables.writer import saving_table, write_columns

ALL_TRAINED = (
    "The model has trained on these cells, so they cannot judge it. Label more cells, or score "
    "another measurement."
)


def read_curve(
    path: PathLike, score: str, truth: str, share: float | None
) -> tuple[ThresholdCurve, int]:
    """`score` and `truth` name columns. Rows that are unlabelled or unsure are left out.

    So are labelled rows that the score's model trained on, as our own tables mark them. Their
    number is returned too.
    """
    table = read_table(path, [score, truth], optional=[f"{score}_trained"])
    scores, labels = table.numbers(score), table.labels(truth)
    if table[score] is table[truth]:
        raise HolotomoError(f"{path}: The score and the truth are the same column. Name two.")
    labels[labels == UNSURE] = np.nan
    trained = np.zeros(len(labels), bool)
    if (marks := f"{score}_trained") in table:
        trained = (table.labels(marks) == 1) & ~np.isnan(labels)
    if {0, 1} <= set(np.unique(labels)) and not {0, 1} <= set(np.unique(labels[~trained])):
        raise HolotomoError(f"{path}: {ALL_TRAINED}")
    if (undefined := ~np.isfinite(scores) & ~np.isnan(labels) & ~trained).any():
        raise table.fault(
            score,
            int(undefined.argmax()),
            f"Labelled rows whose score is missing, NaN or infinite: {undefined.sum():,}. Give "
            "them a score, or remove them.",
        )
    with about(path):
        return threshold_curve(scores[~trained], labels[~trained], share), int(trained.sum())


def save_curve(
    path: PathLike, curve: ThresholdCurve, table: PathLike, *, overwrite: bool, **details: Any
) -> None:
    counts = {name: getattr(curve, name) for name in ("targets", "others", "unlabelled", "share")}
    record = provenance("curve", {"table": table}, **details, **counts)
    columns = {
        "threshold": curve.threshold,
        "concentration": curve.concentration,
        "yield": curve.yield_,
    }
    with saving_table(path, record, overwrite=overwrite, inputs=[table]) as draft:
        write_columns(draft, columns)
