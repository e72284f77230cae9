"""From a table of scores and truth to a saved threshold curve."""

from typing import Any

import numpy as np

from napari_holotomo.cytometry.threshold import ThresholdCurve, threshold_curve
from napari_holotomo.errors import HolotomoError, about
from napari_holotomo.io.columns import UNSURE, read_columns
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import provenance, write_json
from napari_holotomo.io.tables import sidecar, write_columns


def read_curve(path: PathLike, score: str, truth: str, share: float | None) -> ThresholdCurve:
    """`score` and `truth` name columns. Rows that are unlabelled or unsure are left out."""
    table = read_columns(path, [score, truth])
    scores, labels = table.numbers(score), table.labels(truth)
    if table[score] is table[truth]:
        raise HolotomoError(f"{path}: The score and the truth are the same column. Name two.")
    labels[labels == UNSURE] = np.nan
    if (undefined := ~np.isfinite(scores) & ~np.isnan(labels)).any():
        raise table.fault(
            score,
            int(undefined.argmax()),
            f"Labelled rows whose score is missing, NaN or infinite: {undefined.sum():,}. Give "
            "them a score, or remove them.",
        )
    with about(path):
        return threshold_curve(scores, labels, share)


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
    with atomic_outputs([path, sidecar(path)], overwrite=overwrite, inputs=[table]) as drafts:
        write_columns(drafts[0], columns)
        write_json(drafts[1], record)
