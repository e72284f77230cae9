"""Labels that come in: from other programs, and from another computer's label file."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.output import Report, tally
from napari_holotomo.events.exchange.pictures import from_folder
from napari_holotomo.events.exchange.sources import (
    LABEL_FEATURE,
    Found,
    are_labels,
    from_rtdc,
    from_table,
)
from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE, Label, Labels
from napari_holotomo.events.tasks.classes import plain_name
from napari_holotomo.io.output import PathLike

_IMPORTED = "imported"  # the kind of the documents that name DCTag's features that were taken in


class DctagLabels(NamedTuple):
    """A `feature` that holds DCTag's labels, a name for its `task`, and its numbers of labels."""

    feature: str
    task: str
    yes: int
    no: int


def find_dctag_labels(events: Events) -> list[DctagLabels]:
    """Find the labels that DCTag has stored in the open file, and that were not imported yet.

    Parameters
    ----------
    events : Events
        What `open_events` returned.

    Returns
    -------
    list of DctagLabels
        Each has `feature`, `task`, `yes` and `no`. To take one in, call
        `import_labels(events, found.task, events.path, found.feature)`.
    """
    names = list(filter(LABEL_FEATURE.fullmatch, events.own_features))
    if events.kind != "rtdc" or not names:
        return []
    imported, found = events.store.documents(_IMPORTED), []
    for name in names:
        values = np.asarray(events[name], float)
        yes, no = int((values == 1).sum()), int((values == 0).sum())
        is_in_use = yes or 0 < no < len(values)  # a column of zeros is nobody's work
        if is_in_use and are_labels(values) and imported.get(name) != [yes, no]:
            found.append(DctagLabels(name, name.removeprefix("ml_score_"), yes, no))
    return found


def import_labels(
    events: Events,
    task: str,
    source: PathLike | Sequence[PathLike],
    feature: str | Sequence[str] | None = None,
    *,
    as_class: bool | str | None = None,
    by: str | None = None,
) -> Report:
    """Import labels from tables, from DCTag's or YouLabel's files, or from exported pictures.

    All are imported as one undo step, or none is. Labels that a model filled in are a second step.
    Events that the source leaves unlabelled keep their labels. A new task gets the classes that
    the source has.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    source : str, Path or a sequence of them
        Labelled .rtdc files, tables with the columns `event` (counted from 0) and `label`, or a
        folder from `export_pictures`.
    feature : str or sequence of str, optional
        DCTag's feature or the table's column, where there is more than one. For several classes,
        give DCTag's feature for each class, in their order.
    as_class : bool or str, optional
        The class that a YouLabel file holds, where its name does not say.
    by : str, optional
        Import the labels as this person's second opinion.

    Returns
    -------
    Report
        `count` is the number of labels, and `message` is a sentence for the user.

    Raises
    ------
    HolotomoError
        If the labels are for another file, contradict each other, or are scores and not labels.
    """
    labels = events.labels(task, by=by)
    is_new = labels.is_new
    known = None if is_new else labels.classes
    paths = [Path(p) for p in ([source] if isinstance(source, str | os.PathLike) else source)]
    features = [feature] if isinstance(feature, str) else list(feature or [])
    sources = [_read(events, labels.task, path, known, features, as_class) for path in paths]
    classes = known or _classes_in(sources)
    indices, filled = np.full(len(events), NONE, np.int8), np.zeros(len(events), bool)
    for path, found in zip(paths, sources, strict=True):
        new, earlier = _indices(path, found, classes), indices[found.rows]
        if (clash := found.rows[(earlier != NONE) & (earlier != new)]).size:
            raise HolotomoError(
                f"{path}: It labels event {clash[0]} otherwise than the file before it. Import "
                "them one at a time; the last one counts."
            )
        indices[found.rows], filled[found.rows] = new, found.filled
    if by:
        indices[filled] = NONE  # a model's label is not this person's opinion
    if not len(rows := np.flatnonzero(indices != NONE)):
        raise HolotomoError(f"{paths[0]}: No event is labelled in it. Choose another file.")
    if is_new and classes != labels.classes:
        events.labels(task, classes)
    hows = ", ".join(f"{p.name} ({found.how})" for p, found in zip(paths, sources, strict=True))
    changed = _store(labels, indices, filled, f"import from {hows}")
    for path, found in zip(paths, sources, strict=True):
        if found.features and path.samefile(events.path):
            counts = {f: [int((events[f] == n).sum()) for n in (1, 0)] for f in found.features}
            events.store.put(_IMPORTED, counts)
    message = f'Imported {tally(indices, classes)} into "{labels.task}" from {hows}.'
    if changed:
        message += f" Earlier labels that this changed: {changed:,}."
    return Report(len(rows), [], message)


def merge_labels(events: Events, path: PathLike) -> Report:
    """Take in a label file from another computer, with all its tasks, people and history.

    Nothing is overwritten, and the order of merging does not matter. The other file is only read.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    path : str or Path
        A `.holotomo.sqlite` file of the same measurement, or of a copy of it.

    Returns
    -------
    Report
        `count` is the number of steps that were new, and `message` is a sentence for the user.

    Raises
    ------
    HolotomoError
        If the file has no labels for these events, or if they cannot be stored.
    """
    count = events.store.merge_file(Path(path))
    message = f"{path}: New labelling steps: {count:,}."
    for task in events.tasks:
        if disputed := np.count_nonzero(events.labels(task).indices == DISPUTED):
            message += f' Open disputes in "{task}": {disputed:,}.'
    return Report(count, [], message)


def _read(
    events: Events,
    task: str,
    path: Path,
    classes: list[str] | None,
    features: list[str],
    as_class: bool | str | None,
) -> Found:
    if path.is_dir():
        found = from_folder(events, path)
    elif path.suffix.lower() == ".rtdc":
        found = from_rtdc(events, task, path, classes, features, as_class)
    elif len(features) > 1:
        raise HolotomoError(f"{path}: A table has its labels in one column. Name only that one.")
    else:
        found = from_table(events, task, path, classes, next(iter(features), None))
    if as_class is not None and found.how != "YouLabel":
        raise HolotomoError(f"{path}: This is not a YouLabel file. Leave out --class.")
    return found


def _classes_in(sources: list[Found]) -> list[str]:
    names: dict[str, str] = {}
    for found in sources:
        for name in (*found.classes, *sorted(set(found.labels) - {Label.UNSURE})):
            names.setdefault(plain_name(name).casefold(), plain_name(name))
    if names.keys() <= {"no", "yes"}:
        return ["no", "yes"]
    if len(names) < 2:
        raise HolotomoError(
            f"These labels have only the class “{next(iter(names.values()))}”. Start the task with "
            "all its classes, and import them again."
        )
    return list(names.values())


def _indices(path: Path, found: Found, classes: list[str]) -> np.ndarray:
    index_of = {name.casefold(): index for index, name in enumerate(classes)}
    known = {Label.UNSURE: UNSURE}
    for name in sorted(set(found.labels) - {Label.UNSURE}):
        if (index := index_of.get(plain_name(name).casefold())) is None:
            raise HolotomoError(
                f"{path}: It has the class “{name}”, and the task has {', '.join(classes)}. Add "
                "that class to the task, or import into a new task."
            )
        known[name] = index
    return np.array([known[label] for label in found.labels], np.int8)


def _store(labels: Labels, indices: np.ndarray, filled: np.ndarray, how: str) -> int:
    """Returns the number of earlier labels that changed."""
    before = labels.indices
    for is_filled in (False, True):
        if len(rows := np.flatnonzero((indices != NONE) & (filled == is_filled))):
            labels.set(rows, indices[rows], how, filled=is_filled)
    return int(np.count_nonzero((before != NONE) & (before != labels.indices)))
