"""A classifier's scores for events: as an array, a feature or a table, and the model as ONNX."""

import itertools
import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.classify.patches import patch_blocks
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import one_blas_thread, thread_pool
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.origin import note_table, origin
from napari_holotomo.events.predictions import (
    UNSURE,
    check_confidence,
    class_score_name,
    predicted_classes,
    store_classes,
)
from napari_holotomo.io.output import PathLike, atomic_outputs, check_outputs
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.writer import saving_table, table_outputs, write_columns, write_rows
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import Classifier, ClassifierLike, load_classifier
from napari_holotomo.learning.classifier.metrics import by_class

_COARSER = 1.3  # than the model's pixels, where it is worth a note


def predict(
    events: Events,
    model: ClassifierLike,
    rows: np.ndarray | Sequence[int] | None = None,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Score events with a classifier, without storing the scores.

    Parameters
    ----------
    events : Events
        The measurement, from `open_events`.
    model : Classifier, str or path
        A model, its file, or "doublets" for the bundled one.
    rows : array of int or bool, optional
        The numbers of the events to score, or a mask. The default is every event.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    numpy.ndarray
        For a yes/no model, a score from 0 (no) to 1 (yes) for each row. For any other model,
        `(rows, classes)` scores that sum to 1, in the order of its `classes`. An event with no
        image gets NaN.

    Raises
    ------
    HolotomoError
        If the model cannot be read, or was trained on another kind of image.
    """
    model = load_classifier(model)
    rows = np.arange(len(events)) if rows is None else np.asarray(rows)
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    scores = np.full(len(rows) if model.is_yes_no else (len(rows), len(model.classes)), np.nan)

    def score(places: np.ndarray, patches: np.ndarray) -> None:
        scores[places] = run.score(model, patches)

    # One block is scored while the next is read and cut.
    with one_blas_thread(), thread_pool(1) as pool:
        scoring = pool.submit(lambda: None)
        for block in patch_blocks(events, rows, model.preprocessing, progress):
            scoring.result()
            scoring = pool.submit(score, *block)
        scoring.result()
    return scores


def trained_on(events: Events, model: ClassifierLike) -> np.ndarray:
    """A mask of the events whose cell trained this model, or a model that it started from."""
    mask, known = np.zeros(len(events), bool), events.known_as()
    for entry in load_classifier(model).record.get("trained_on", []):
        if (there := known.get(entry["fingerprint"])) is not None:
            mask |= np.isin(there, events.decode_rows(entry["events"], int(there.max()) + 1))
    if not mask.any():
        return mask
    cells = events.cells()
    return np.isin(cells, cells[mask])


def held_out_cells(events: Events, model: Classifier, label: int, predicted: int) -> np.ndarray:
    """The rows of this measurement that are in one box of the model's confusion matrix."""
    validation, start = model.record.get("validation", {}), 0
    for entry in validation.get("cells", []):
        own = slice(start, start := start + entry["count"])
        if entry["fingerprint"] == events.fingerprint:
            rows = events.decode_rows(entry["events"])
            pairs = np.column_stack([validation["labels"][own], validation["predicted"][own]])
            return np.asarray(rows[(pairs == (label, predicted)).all(1) & (rows >= 0)])
    return np.empty(0, int)


def notes_on(events: Events, model: Classifier) -> list[str]:
    """Why this model's scores may be less sure on these events."""
    own = events.channel(channel_for(events, model.preprocessing)).pixel_size_um
    wanted = model.preprocessing.pixel_size_um
    trained = model.record.get("coarsest_pixel_um") or 0  # a patch may be finer than its image
    if wanted is None:
        return ["The model's files stated no pixel size, so it assumes their magnification."]
    if own and own > _COARSER * max(wanted, trained):
        return [
            f"Its pixels of {own:.3g} µm show less detail than the model's, of {wanted:.3g} µm. "
            "Check the scores against some labels."
        ]
    return []


def add_scores(
    events: Events,
    model: ClassifierLike,
    progress: Progress = no_progress,
    *,
    confidence: float = 0.0,
) -> str:
    """Score every event with a classifier, and store the scores as a feature.

    For a model with named classes, that feature ("ml_score_t4x") is the highest score. Each class's
    score is stored too ("ml_score_t4x_0" and so on), and the predicted class's index
    ("ml_class_t4x").

    Parameters
    ----------
    events : Events
        The measurement, from `open_events`.
    model : Classifier, str or path
        A model, its file, or "doublets" for the bundled one.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.
    confidence : float
        Where the highest score is below this, the predicted class is -1, for unsure.

    Returns
    -------
    str
        The feature's name, such as "ml_score_d4x". Its values run from 0 (no) to 1 (yes), and are
        NaN for events with no image.

    Raises
    ------
    HolotomoError
        If the model cannot be read, or was trained on another kind of image.
    """
    model = load_classifier(model)
    check_confidence(confidence)
    return store_scores(events, model, predict(events, model, progress=progress), confidence)


def store_scores(
    events: Events, model: Classifier, scores: np.ndarray, confidence: float = 0.0
) -> str:
    task, validation = model.record.get("task", ""), model.record.get("validation", {})
    name, trained = score_name(events, model), trained_on(events, model)
    about = {"kind": "classifier", "task": task, "model": model.name, "digest": model.digest}
    if "confusion" in validation:
        about["errors"] = {"confusion": validation["confusion"], "biased": validation.get("biased")}
        about["errors"]["labelled"] = model.record.get("training", {}).get("class_counts")
    tag = f"model {name.removeprefix('ml_score_')}"  # tells the scores of two models apart
    if model.is_yes_no:
        title = f"Score for {task} ({tag})" if task else name
        events.added.put({name: scores}, {name: title}, about | _held_out(model, 1), trained)
    else:
        for index, each in enumerate(model.classes):
            own = {"kind": "class score", "task": task, "class": each, "model": model.name}
            feature = class_score_name(name, index)
            titles = {feature: f"Score for {each} ({tag})"}
            own |= _held_out(model, index)
            events.added.put({feature: scores[:, index]}, titles, own, trained)
        about["classes"] = list(model.classes)
        store_classes(events, name, about, scores, confidence, trained)
        # This comes last, as it tells that the file has been scored.
        titles = {name: f"Confidence in {task} ({tag})"}
        events.added.put({name: scores.max(1)}, titles, about, trained)
    if events.shared:
        events.shared.add_model(model.digest, {"name": model.name, "feature": name})
    return name


def _held_out(model: Classifier, index: int) -> dict[str, Any]:
    """The held-out cells' scores for one class, and whether they are of it, for thresholds."""
    if "scores" not in (validation := model.record.get("validation", {})):
        return {}
    scores = by_class(np.array(validation["scores"]))[:, index].tolist()
    labels = [int(label == index) for label in validation["labels"]]
    kept = {"by": validation["by"], "biased": validation["biased"]}
    return {"validation": {"scores": scores, "labels": labels, **kept}}


def save_scores(
    events: Events,
    model: ClassifierLike,
    output: PathLike,
    *,
    confidence: float = 0.0,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Write a table of every event's scores, with its provenance beside it, and return them.

    It has `event,score` for a yes/no model, and otherwise `event,class,score_CLASS...`.
    """
    check_confidence(confidence)
    file = None if isinstance(model, Classifier) else model
    inputs = [*events.files, *([file] if file else [])]
    model = load_classifier(model)
    check_outputs(table_outputs(output), overwrite=overwrite, inputs=inputs)
    scores = predict(events, model, progress=progress)
    record = provenance(
        "scores",
        {"events": events.path, "model": file},
        task=model.record.get("task"),
        architecture=model.architecture,
        digest=model.digest,
        preprocessing=asdict(model.preprocessing),
        events=len(events),
        classes=model.classes,
        confidence=confidence,
        without_image=np.isnan(by_class(scores)[:, 0]).sum(),
        trained_on=np.flatnonzero(trained_on(events, model)),
        notes=[*events.notes, *notes_on(events, model)],
        **origin(events, table=True),
    )
    with saving_table(output, record, overwrite=overwrite, inputs=inputs) as table:
        if model.is_yes_no:
            write_columns(table, {"event": np.arange(len(events)), "score": scores})
        else:
            columns = ["event", "class", *(f"score_{name}" for name in model.classes)]
            names = dict(enumerate(model.classes)) | {UNSURE: "unsure"}
            called = map(names.get, predicted_classes(scores, confidence).tolist())
            lines = zip(itertools.count(), called, *scores.T)
            write_rows(table, columns, (dict(zip(columns, line, strict=True)) for line in lines))
    note_table(events)
    return scores


def export_onnx(model: ClassifierLike, path: PathLike, overwrite: bool = False) -> None:
    """Save a classifier as an ONNX model, for use in other programs.

    The model takes "patches", float32 `(n, 1, side, side)`, and gives "score": `(n,)` for a
    yes/no model, and otherwise `(n, classes)`. Its metadata names the classes, and says how to cut
    the patches.

    Parameters
    ----------
    model : Classifier, str or path
        A model, its file, or "doublets" for the bundled one.
    path : str or path
        The file to write.
    overwrite : bool
        Whether to replace a file of that name.

    Raises
    ------
    HolotomoError
        If the model cannot be read, or `path` is the model's file or exists without `overwrite`.
    """
    inputs = [] if isinstance(model, Classifier) else [model]
    model = load_classifier(model)
    with atomic_outputs([path], overwrite=overwrite, inputs=inputs) as (draft,):
        draft.write_bytes(run.call("classifier.onnx_export.to_onnx", model))


def score_name(events: Events, model: Classifier) -> str:
    """The feature for this model's scores. In an experiment, it is the same in every sample."""
    if events.shared is None or (name := events.shared.score_name(model.digest)) is None:
        return _feature_name(events, model.record.get("task", ""), model.digest)
    if name in events and events.added.about(name).get("digest") != model.digest:
        raise HolotomoError(
            f"{events.path}: It has scores of another model under the name {name}, which this "
            "model has in the experiment. Use the file that it was exported from."
        )
    return name


def _feature_name(events: Events, task: str, digest: str) -> str:
    """Name a score by the task's initial and two characters from the model's digest.

    A name then means the same model in every file, so a copied gate never selects on another
    model's scores.
    """
    for name in events.added.names:
        if name.startswith("ml_score_") and events.added.about(name).get("digest") == digest:
            return name
    initial = re.sub("[^a-z0-9]", "", unicodedata.normalize("NFKD", task).lower() + "x")[0]
    pairs = [a + b for a, b in itertools.product(string.digits + string.ascii_lowercase, repeat=2)]
    first = int(digest, 16) % len(pairs)
    names = (f"ml_score_{initial}{pair}" for pair in pairs[first:] + pairs[:first])
    taken = {*events.features, *(name for gate in events.gates for name in gate.features)}
    return next(name for name in names if name not in taken)
