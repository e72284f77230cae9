"""How a model's accuracy holds up when its images are disturbed."""

import unicodedata
from collections.abc import Callable
from dataclasses import asdict

import numpy as np
from scipy import ndimage

from napari_holotomo.classify.channels import camera_pixels, channel_for
from napari_holotomo.classify.disturbances import DISTURBANCES, RawImage
from napari_holotomo.classify.patches import on_grid, prepare, read_patches
from napari_holotomo.classify.prediction import trained_on
from napari_holotomo.classify.robustness_table import RobustnessTable, Row, row_of
from napari_holotomo.classify.training import Measurements, opened
from napari_holotomo.classify.training_labels import no_labels
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events import audit
from napari_holotomo.events.base import Events
from napari_holotomo.holography.carrier import find_sideband, has_fringes
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import Classifier, ClassifierLike, load_classifier
from napari_holotomo.learning.classifier.metrics import by_class

MOST_EVENTS = 2000
_FEWEST_EVENTS, _FEWEST_AUDITED, _FEW_CELLS = 5, 20, 100
_BATCH = 32


def robustness(
    measurements: Measurements,
    task: str | None,
    model: ClassifierLike,
    progress: Progress = no_progress,
    *,
    seed: int = 0,
) -> RobustnessTable:
    """Measure a classifier's accuracy under changes of brightness, speckle and rotation.

    Only labelled events that the model has not trained on are used, and at most 2,000 of them.

    Parameters
    ----------
    measurements : Events, path, or a sequence of them
        The labelled measurements.
    task : str or None
        The task whose labels are the truth. None means the model's own. Its classes are matched
        with the model's by name.
    model : Classifier, str or path
        A model, its file, or "doublets" for the bundled one.
    progress : callable, optional
        Called with `(done, total)`. Raise from it to cancel.
    seed : int
        The seed of the random disturbances.

    Returns
    -------
    RobustnessTable
        A row for the images as recorded, and one for each disturbance. Accuracies are fractions,
        with 95% intervals.

    Raises
    ------
    HolotomoError
        If the model is for another kind of image or for other classes, a measurement is given
        twice, or fewer than 5 labelled events are new to the model.
    """
    file = None if isinstance(model, Classifier) else model
    model = load_classifier(model)
    task = unicodedata.normalize("NFC", task or model.record.get("task") or "").strip()
    rng = np.random.default_rng(seed)
    with opened(measurements) as every:
        chosen, notes = _test_events(every, task, model, rng)
        scorers = [
            _Scorer(e, rows, model) for e, rows in zip(every, chosen, strict=True) if len(rows)
        ]
        fringes = all(scorer.fringes for scorer in scorers)
        total, done, parts = sum(map(len, chosen)), 0, []

        def report(more: int) -> None:
            progress(done + more, total)

        for scorer in scorers:
            parts.append(scorer.scores(fringes, rng, report))
            done += len(scorer.rows)
        progress(total, total)
        labels = np.concatenate([_truth(s.events, task, model)[s.rows] for s in scorers])
        cells = np.concatenate(
            [s.events.cells()[s.rows] * len(scorers) + i for i, s in enumerate(scorers)]
        )
        inputs = {f"measurement {n}": events.path for n, events in enumerate(every, 1)}
        files = [path for events in every for path in events.files]
    scores = np.concatenate(parts, axis=1)
    if not (pictured := np.isfinite(scores[0, :, 0])).any():
        raise HolotomoError(f"{every[0].path}: No labelled event has an image. Label some that do.")
    scores, labels = scores[:, pictured], labels[pictured]
    count, lit = len(np.unique(cells[pictured])), all(s.light for s in scorers)
    rows = [
        row_of(how.name(fringes), own, None if how == DISTURBANCES[0] else scores[0], labels, count)
        if lit or not how.alters_light
        else Row(how.name(fringes), note="does not apply")
        for how, own in zip(DISTURBANCES, scores, strict=True)
    ]
    notes += _notes(model, labels, count, lit, fringes)
    about = {"task": task, "model": model.name, "digest": model.digest, "seed": seed}
    about |= {"preprocessing": asdict(model.preprocessing), "cells": count}
    counts = np.bincount(labels, minlength=len(model.classes))
    about |= {"yes": counts[1]} if model.is_yes_no else {}
    about |= {"classes": model.classes, "class_counts": counts}
    return RobustnessTable(rows, notes, about, inputs | {"model": file}, files)


class _Scorer:
    """One measurement's events. `light` is the channel that is disturbed, if it has one."""

    def __init__(self, events: Events, rows: np.ndarray, model: Classifier) -> None:
        self.events, self.rows, self._model = events, rows, model
        self._name = channel_for(events, model.preprocessing)
        self._preprocessing = on_grid(model.preprocessing, events, self._name)
        kind, hologram = model.preprocessing.kind, events.channels.get("hologram")
        self.light = None if kind in ("phase", "refractive index") else self._name
        if kind == "phase" and hologram and len(hologram.frames) > rows.max():
            self.light = "hologram"
        self.fringes, self._radius = False, 0.0
        if self.light:
            frames = events.channel(self.light).frames
            sample = (frames[int(row)] for row in rows[:: len(rows) // 8 + 1])
            if (example := next(filter(has_fringes, sample), None)) is not None:
                self.fringes, self._radius = True, find_sideband(example).radius
        if self.light != self._name and not self.fringes:
            self.light = None

    def scores(
        self, fringes: bool, rng: np.random.Generator, report: Callable[[int], None]
    ) -> np.ndarray:
        """`(disturbance, event, class)`. Without `fringes` to rotate, the cell is rotated."""
        parts = []
        for start in range(0, len(self.rows), _BATCH):
            patches = []
            for done, event in enumerate(self.rows[start : start + _BATCH].tolist(), start):
                report(done)
                patches += self._patches(event, fringes, rng)
            parts.append(by_class(run.score(self._model, np.array(patches))))
        return np.concatenate(parts).reshape(len(self.rows), len(DISTURBANCES), -1).swapaxes(0, 1)

    def _patches(self, event: int, fringes: bool, rng: np.random.Generator) -> list[np.ndarray]:
        """The image and its outline are read once, as either may have to be reconstructed."""
        events, name, preprocessing = self.events, self._name, self._preprocessing
        channel = events.channel(name)
        image, centre = channel.frames[event], events.centre(event, name)
        outline = events.outline(event, name) if preprocessing.masked else None
        raw = RawImage(events.channel(self.light).frames[event], fringes) if self.light else None
        patches, angle = [], rng.uniform(-1, 1)
        for how in DISTURBANCES:
            degrees, altered = angle * how.degrees, image
            if raw and (how.alters_light or degrees):
                altered = raw.disturbed(how, degrees, rng)
                if self.light != name:
                    change = raw.phase_change(altered, degrees, self._radius)
                    altered = image + self._on_map(change, event)
            patch = prepare(altered, centre, channel.pixel_size_um, preprocessing, outline)
            if degrees and not fringes and np.isfinite(patch).all():
                patch = ndimage.rotate(patch, degrees, reshape=False, mode="nearest")
            patches.append(patch)
        return patches

    def _on_map(self, change: np.ndarray, event: int) -> np.ndarray:
        """From the hologram's grid to the phase map's."""
        names = self._name, "hologram"
        phase, hologram = map(self.events.channel, names)
        step = camera_pixels(self.events, self._name)
        here, there = (
            np.array(self.events.centre(event, name) or np.subtract(own.frames.shape[1:], 1) / 2)
            for name, own in zip(names, (phase, hologram), strict=True)
        )
        shape = phase.frames.shape[1:]
        return ndimage.affine_transform(
            change, np.eye(2) * step, there - step * here, shape, order=1
        )


def _truth(events: Events, task: str, model: Classifier) -> np.ndarray:
    """Each event's index in the model's classes. It is -1 for no label or another class."""
    labels, known = events.labels(task), [name.casefold() for name in model.classes]
    index = [known.index(n) if n in known else -1 for n in map(str.casefold, labels.classes)]
    if max(index) < 0:
        raise HolotomoError(
            f"{events.path}: The task {task!r} has the classes {', '.join(labels.classes)}, and "
            f"the model has {', '.join(model.classes)}. Choose a task with the model's classes."
        )
    return np.array([*index, -1])[np.nan_to_num(labels.seen_values, nan=-1).astype(int)]


def _test_events(
    every: list[Events], task: str, model: Classifier, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[str]]:
    """Each measurement's rows, and what should be known of how they were chosen."""
    chosen, notes, labelled, seen = [], [], 0, 0
    for events in every:
        usable = np.isfinite(events.labels(task).seen_values)
        if not usable.any():
            chosen.append(np.empty(0, int))
            continue
        read_patches(events, [], model.preprocessing)  # which refuses another kind of image
        labelled += int(usable.sum())
        if others := np.count_nonzero(usable & ~(known := _truth(events, task, model) >= 0)):
            notes.append(
                f"Of {events.path.name}, the events of classes that the model lacks are left out: "
                f"{others:,}."
            )
        usable &= known
        learnt = trained_on(events, model) & usable
        seen += int(learnt.sum())
        usable &= ~learnt
        usable[len(events.channel(channel_for(events, model.preprocessing)).frames) :] = False
        if audit.is_biased(events, task):
            audited = audit.audited(events, task)
            if np.count_nonzero(audited & usable) >= _FEWEST_AUDITED:
                usable &= audited
                notes.append(f"Of {events.path.name}, only the random audit is used.")
            else:
                notes.append(
                    f"The labels of {events.path.name} were gathered in a model's order, so these "
                    "figures do not hold for the whole sample. Label a random audit."
                )
        chosen.append(np.flatnonzero(usable))
    if not labelled:
        raise no_labels(every, task)
    if (count := sum(map(len, chosen))) < _FEWEST_EVENTS:
        raise HolotomoError(
            f"{every[0].path}: Only {count} labelled events with an image are new to the model. "
            "Label more, best in a measurement that it has not trained on."
        )
    if seen:
        notes.append(f"Labelled events that the model trained on are left out: {seen:,}.")
    if count > MOST_EVENTS:
        notes.append(f"{MOST_EVENTS:,} of {count:,} events were drawn at random.")
        drawn = np.split(rng.permutation(count) < MOST_EVENTS, np.cumsum([len(c) for c in chosen]))
        chosen = [rows[mask] for rows, mask in zip(chosen, drawn, strict=False)]
    return chosen, notes


def _notes(
    model: Classifier, labels: np.ndarray, cells: int, lit: bool, fringes: bool
) -> list[str]:
    notes = []
    if not lit:
        notes.append(
            "Brightness and speckle do not apply: these maps cannot be traced to a raw off-axis "
            "hologram to disturb."
        )
    elif model.preprocessing.kind == "phase":
        notes.append("Each hologram was disturbed, and the change of its phase added to its map.")
    if not fringes:
        notes.append("There are no fringes to rotate, so the cell was rotated.")
    if (share := np.bincount(labels).max() / len(labels)) == 1:
        notes.append("The events are all of one class, so there is no AUC. Add some of another.")
    elif share > 0.7:
        notes.append(f"{share:.0%} of the events are of one class: go by the AUC.")
    if cells < _FEW_CELLS:
        notes.append(f"These are only {cells} cells, so the intervals are wide.")
    return notes
