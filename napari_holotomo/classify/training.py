"""From the labels of one or more measurements to a classifier."""

import math
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.classify.patches import preprocessing_for, read_patches
from napari_holotomo.classify.patches.background import shows_channel
from napari_holotomo.classify.training_labels import LabelledSet, gather
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.events.base import Events
from napari_holotomo.events.opening import open_events
from napari_holotomo.io.output import PathLike, atomic_outputs, check_outputs
from napari_holotomo.io.provenance import json_ready, provenance
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import (
    KINDS,
    Classifier,
    ClassifierLike,
    Preprocessing,
    load_classifier,
)
from napari_holotomo.learning.classifier.metrics import by_class, classification_metrics
from napari_holotomo.learning.classifier.ranges import Augmentation, estimate

Measurements = Events | PathLike | Sequence[Events | PathLike]

_TICKS = 1000
_MOST_UNLABELLED = 3000


class Screening(NamedTuple):
    rates: np.ndarray
    losses: np.ndarray
    best: float


def train_classifier(
    measurements: Measurements,
    task: str,
    output: PathLike | None = None,
    *,
    architecture: str = "default",
    channel: str | None = None,
    start_from: ClassifierLike | None = None,
    learning_rate: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    on_epoch: Callable[[dict[str, Any]], None] = lambda epoch: None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Classifier:
    """Train one classifier for all classes of a task.

    Open disputes, unsure labels and labels that a model filled in are left out.

    Parameters
    ----------
    measurements : Events, path, or a sequence of them
        The labelled measurements. Whole ones are held out for validation where that is possible.
    task : str
        The task whose labels are learnt.
    output : str or path, optional
        The model file to write. Without it, nothing is saved.
    architecture : str
        "default" (two small CNNs), "lenet", "doublet", "four-block", "autoencoder", or an MLP named
        by its hidden layers, such as "mlp-96-80".
    channel : str, optional
        The channel of images to read. The default is the one that suits the architecture.
    start_from : Classifier, str or path, optional
        A model to train further. Its architecture and preprocessing are kept.
    learning_rate : float, optional
        Above 0 and at most 1. The default depends on the architecture.
    steps : int, optional
        The largest number of training steps. The default depends on the number of labels.
    seed : int
        The same seed, labels and settings give the same model.
    on_epoch : callable, optional
        Called with a dict of each epoch's losses and validation figures. Raise from it to cancel.
    overwrite : bool
        Whether to replace a file named `output`.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.

    Returns
    -------
    Classifier
        Its `record["validation"]` holds the accuracy, AUC and confusion matrix, and any notes.
        They come from events that had no part in training, stopping or calibration.

    Raises
    ------
    HolotomoError
        If fewer than two classes have 5 labels, a measurement is given twice, a setting is not
        valid, training diverges, or `output` is an input or exists without `overwrite`.
    """
    if learning_rate is not None and not 0 < learning_rate <= 1:
        raise HolotomoError(f"A learning rate is above 0 and at most 1, not {learning_rate:g}.")
    if steps is not None and steps < 1:
        raise HolotomoError(f"Training needs at least one step, not {steps}.")
    task = unicodedata.normalize("NFC", task).strip()
    start = None if start_from is None else load_classifier(start_from)
    with opened(measurements) as given:
        inputs, every = inputs_of(given, start_from), _labelled(given, task)
        if output is not None:
            check_outputs([output], overwrite=overwrite, inputs=inputs)
        architecture, preprocessing = _plan(every, architecture, channel, start)
        data = gather(every, task, preprocessing, start, seed, _stage(progress, 0, 0.08))
        left_out = [events.path.name for events in given if events not in every]
        data.notes += [f"{name} has no labels for {task!r}, and was left out." for name in left_out]
        function, extra = "classifier.training.fit", {}
        if architecture == "autoencoder":
            function = "autoencoder.training.fit"
            extra["unlabelled"] = _unlabelled(every, task, data, preprocessing, seed, progress)
        model = run.call(
            function,
            data.training,
            data.validation,
            architecture,
            preprocessing,
            start=start,
            augmentation=_augmentation(every, data, preprocessing),
            learning_rate=learning_rate,
            steps=steps,
            seed=seed,
            progress=_stage(progress, 0.1, 1),
            callbacks={"on_epoch": on_epoch},
            **extra,
        )
        model = replace(model, record=_record(model, every, task, data, start))
    if output is None:
        return model
    with atomic_outputs([output], overwrite=overwrite, inputs=inputs) as (draft,):
        draft.write_bytes(model.to_bytes())
    return replace(model, name=Path(output).name)


def screen_learning_rates(
    measurements: Measurements,
    task: str,
    *,
    architecture: str = "default",
    channel: str | None = None,
    start_from: ClassifierLike | None = None,
    seed: int = 0,
    progress: Progress = no_progress,
) -> Screening:
    """The loss while the learning rate rises, and the rate that this suggests."""
    start = None if start_from is None else load_classifier(start_from)
    with opened(measurements) as given:
        every = _labelled(given, task)
        architecture, preprocessing = _plan(every, architecture, channel, start)
        if architecture == "autoencoder":
            raise HolotomoError("The autoencoder trains in two stages, so it has no screening.")
        data = gather(every, task, preprocessing, start, seed, _stage(progress, 0, 0.2))
        augmentation = _augmentation(every, data, preprocessing)
    return Screening(
        *run.call(
            "classifier.training.screen",
            data.training,
            architecture,
            preprocessing,
            start=start,
            augmentation=augmentation,
            seed=seed,
            progress=_stage(progress, 0.2, 1),
        )
    )


@contextmanager
def opened(measurements: Measurements) -> Iterator[list[Events]]:
    """Open the measurements that are given as paths, and close only those afterwards."""
    several = isinstance(measurements, Sequence) and not isinstance(measurements, str)
    given: Any = measurements if several else [measurements]
    with ExitStack() as stack:
        known: list[Events] = []
        for one in given:
            events = one if isinstance(one, Events) else stack.enter_context(open_events(one))
            for other in known:
                if events.store.shares_events_with(other.store):
                    raise HolotomoError(
                        f"{events.path}: This is the same measurement as {other.path}, in whole "
                        "or in part, so its cells would validate themselves. Give it once."
                    )
            known.append(events)
        if not known:
            raise HolotomoError("There is no measurement to train on. Give at least one.")
        yield known


def inputs_of(given: Sequence[Events], start_from: ClassifierLike | None) -> list[Path]:
    """The files that a training reads, which its output must never replace."""
    start = [] if start_from is None or isinstance(start_from, Classifier) else [Path(start_from)]
    return [file for events in given for file in events.files] + start


def _labelled(given: list[Events], task: str) -> list[Events]:
    """The measurements with labels for the task. If none has any, all: `gather` reports that."""
    return [events for events in given if np.isfinite(events.labels(task).values).any()] or given


def _plan(
    every: list[Events], architecture: str, channel: str | None, start: Classifier | None
) -> tuple[str, Preprocessing]:
    if start is None:
        return architecture, preprocessing_for(every, architecture, channel)
    kind, name = start.preprocessing.kind, start.name or "The starting model"
    if architecture not in ("default", start.architecture):
        raise HolotomoError(
            f"{name}: Its architecture is {start.architecture}, which training further keeps. "
            "Choose no other, or train a new model."
        )
    if channel not in (None, channel_for(every[0], start.preprocessing)):
        raise HolotomoError(f"{name}: It reads {KINDS[kind]}. Choose no other channel.")
    for events in every:
        channel_for(events, start.preprocessing)
    return start.architecture, start.preprocessing


def _augmentation(every: list[Events], data: LabelledSet, patch: Preprocessing) -> Augmentation:
    shapes = [events.channel(channel_for(events, patch)).frames.shape for events in every]
    return estimate(data.training, patch, data.backgrounds, any(map(shows_channel, shapes)))


def _unlabelled(
    every: list[Events],
    task: str,
    data: LabelledSet,
    preprocessing: Preprocessing,
    seed: int,
    progress: Progress,
) -> np.ndarray:
    """Patches of unlabelled cells from the measurements that are used for training."""
    rng, parts = np.random.default_rng(seed), []
    numbers = np.unique(np.asarray(data.training.measurement))
    for done, events in enumerate(every[number] for number in numbers):
        cells = events.cells()
        free = np.flatnonzero(~np.isin(cells, cells[np.isfinite(events.labels(task).values)]))
        rows = rng.permutation(free)[: math.ceil(_MOST_UNLABELLED / len(numbers))]
        span = (0.08 + 0.02 * (done + end) / len(numbers) for end in (0, 1))
        patches = read_patches(events, rows, preprocessing, _stage(progress, *span))
        parts.append(patches[np.isfinite(patches[:, 0, 0])])
    return np.concatenate(parts)


def _record(
    model: Classifier, every: list[Events], task: str, data: LabelledSet, start: Classifier | None
) -> dict[str, Any]:
    scores, labels = run.score(model, data.report.patches), data.report.labels
    figures, notes = classification_metrics(scores, labels), list(data.notes)
    if figures["auc"] is not None and figures["auc"] < 0.65:
        notes.append("The model hardly tells the classes apart. Check the labels, or add more.")
    if model.record["training"].get("kept_epoch") == 0 and start:
        notes.append("Training made the starting model worse, so its weights were kept.")
    validation = figures | {"by": data.by, "held_out": data.held_out, "biased": data.biased}
    validation |= {"scores": scores.astype(np.float32), "labels": labels, "notes": notes}
    validation["predicted"] = by_class(scores).argmax(1)
    # In the order of the labels, so that a box of the confusion matrix can open its cells.
    validation["cells"] = [
        {
            "file": events.path.name,
            "fingerprint": events.fingerprint,
            "count": len(rows),
            "events": events.encode_rows(rows),
        }
        for number, events in enumerate(every)
        if len(rows := data.report_rows[data.report.measurement == number])
    ]
    trained = [
        {
            "file": events.path.name,
            "fingerprint": fingerprint,
            "events": events.encode_rows(there[rows][there[rows] >= 0]),
        }
        for number, events in enumerate(every)
        if len(rows := data.used["row"][data.used["measurement"] == number])
        for fingerprint, there in events.known_as().items()
    ]
    files = {f"measurement {number}": events.path for number, events in enumerate(every, 1)}
    made = provenance("classifier", files, task=task)
    pixels = [e.channel(channel_for(e, model.preprocessing)).pixel_size_um for e in every]
    own = {
        "coarsest_pixel_um": max(filter(None, pixels), default=None),
        "validation": model.record.get("validation", {}) | validation,
        "trained_on": [*(start.record.get("trained_on", []) if start else []), *trained],
        "started_from": start and {"name": start.name, "digest": start.digest},
    }
    return dict(json_ready(model.record | made | own))


def _stage(progress: Progress, begin: float, end: float) -> Progress:
    return part_of(progress, round(_TICKS * begin), round(_TICKS * end), _TICKS)
