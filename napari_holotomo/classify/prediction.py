"""A classifier's scores for events: as an array, a feature or a table, and the model as ONNX."""

import itertools
import re
import string
import unicodedata
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.classify.patches import patch_blocks
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.origin import note_table, origin
from napari_holotomo.io.output import PathLike, atomic_outputs, check_outputs
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.tables.writer import saving_table, table_outputs, write_columns
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import Classifier, ClassifierLike, load_classifier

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
        A score from 0 (no) to 1 (yes) for each row, and NaN for an event with no image.

    Raises
    ------
    HolotomoError
        If the model cannot be read, or was trained on another kind of image.
    """
    model = load_classifier(model)
    rows = np.arange(len(events)) if rows is None else np.asarray(rows)
    rows = np.flatnonzero(rows) if rows.dtype == bool else rows
    scores = np.full(len(rows), np.nan)
    for places, patches in patch_blocks(events, rows, model.preprocessing, progress):
        scores[places] = run.score(model, patches)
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


def add_scores(events: Events, model: ClassifierLike, progress: Progress = no_progress) -> str:
    """Score every event with a classifier, and store the scores as a feature.

    Parameters
    ----------
    events : Events
        The measurement, from `open_events`.
    model : Classifier, str or path
        A model, its file, or "doublets" for the bundled one.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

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
    return store_scores(events, model, predict(events, model, progress=progress))


def store_scores(events: Events, model: Classifier, scores: np.ndarray) -> str:
    task, validation = model.record.get("task", ""), model.record.get("validation", {})
    name = score_name(events, model)
    about = {"kind": "classifier", "task": task, "model": model.name, "digest": model.digest}
    if "scores" in validation:
        about["validation"] = {key: validation[key] for key in ("scores", "labels", "by", "biased")}
    title = f"Score for {task} ({name})" if task else name
    events.added.put({name: scores}, {name: title}, about, trained_on(events, model))
    if events.shared:
        events.shared.add_model(model.digest, {"name": model.name, "feature": name})
    return name


def save_scores(
    events: Events,
    model: ClassifierLike,
    output: PathLike,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Write `event,score` for every event, with its provenance beside it, and return the scores."""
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
        without_image=np.isnan(scores).sum(),
        trained_on=np.flatnonzero(trained_on(events, model)),
        notes=[*events.notes, *notes_on(events, model)],
        **origin(events, table=True),
    )
    with saving_table(output, record, overwrite=overwrite, inputs=inputs) as table:
        write_columns(table, {"event": np.arange(len(events)), "score": scores})
    note_table(events)
    return scores


def export_onnx(model: ClassifierLike, path: PathLike, overwrite: bool = False) -> None:
    """Save a classifier as an ONNX model, for use in other programs.

    The model takes "patches", float32 `(n, 1, side, side)`, and gives "score", `(n,)`. Its metadata
    says how to cut the patches.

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
