"""From a table of scores and truth to a saved threshold curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.cytometry.threshold import ThresholdCurve, threshold_curve
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.reader import read_table
from napari_holotomo.io.tables.values import UNSURE, Table, are_class_names, folded, is_no_class
from napari_holotomo.io.tables.writer import as_text, saving_table, write_columns

ALL_TRAINED = (
    "The model has trained on these cells, so they cannot judge it. Label more cells, or score "
    "another measurement."
)


def read_curve(
    path: PathLike,
    score: str,
    truth: str,
    share: float | None,
    targets: Sequence[str] = (),
    low: bool = False,
) -> tuple[ThresholdCurve, int]:
    """`score` and `truth` name columns. Rows that are unlabelled or unsure are left out.

    So are labelled rows that the score's model trained on, as our own tables mark them. Their
    number is returned too. `targets` are the classes to sort for, if that is not yes.
    """
    table = read_table(path, [score, truth], optional=[f"{score}_trained", "filled"])
    scores, labels = table.numbers(score), _truth(table, truth, targets)
    if table[score] is table[truth]:
        raise HolotomoError(f"{path}: The score and the truth are the same column. Name two.")
    if truth.casefold() == "label" and "filled" in table:
        labels[table.labels("filled") == 1] = np.nan  # a model's label is no truth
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
        curve = threshold_curve(scores[~trained], labels[~trained], share, low=low)
    return curve, int(trained.sum())


def _truth(table: Table, column: str, targets: Sequence[str]) -> np.ndarray:
    """1 for the targets, 0 for the other classes, and NaN for no class."""
    cells, wanted = table[column], {folded(as_text(name)) for name in targets}
    names = {cell: folded(as_text(cell)) for cell in dict.fromkeys(cells) if not is_no_class(cell)}
    is_numbered = {"0", "1"} < set(names.values()) and all(map(str.isdigit, names.values()))
    if not are_class_names(list(names)) and not (targets and is_numbered):
        labels = table.labels(column)
        labels[labels == UNSURE] = np.nan
        if wanted in ({"no"}, {"0"}, {"false"}):
            return 1 - labels
        if wanted in (set(), {"yes"}, {"1"}, {"true"}):
            return labels
        raise HolotomoError(f'{table.path}: "{column}" has yes and no. Give one as --target.')
    if not wanted or wanted - set(names.values()):
        raise HolotomoError(
            f'{table.path}: The column "{column}" has the classes {", ".join(names)[:300]}. Name '
            "one of them with --target, and repeat the option for more."
        )
    return np.array([names[cell] in wanted if cell in names else np.nan for cell in cells], float)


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
