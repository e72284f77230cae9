"""Reading labels from tables and from DCTag's and YouLabel's files. Nothing is stored here."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.wording import folded
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.contents import rtdc_contents
from napari_holotomo.events.exchange.origin import record_of, rows_now
from napari_holotomo.events.labels import Label
from napari_holotomo.events.tasks.classes import MOST_CLASSES
from napari_holotomo.events.tasks.steps import YES_NO
from napari_holotomo.io.output import file_names
from napari_holotomo.io.rtdc.export_source import own_record
from napari_holotomo.io.rtdc.reader import dclab_reading, open_dataset
from napari_holotomo.io.rtdc.writer import Contents
from napari_holotomo.io.tables.reader import read_table
from napari_holotomo.io.tables.values import Table, are_class_names, is_no_class
from napari_holotomo.io.tables.writer import as_text

LABEL_FEATURE = re.compile(r"ml_score_[a-z0-9]{3}|userdef[0-9]")

# What no program rewrites in a copy. dclab clips fluorescence, and renumbers `index`.
_COMPARED = (
    *("frame", "pos_x", "pos_y", "size_x", "size_y", "area_cvx", "area_msd", "area_um"),
    *("circ", "deform", "qpi_dm", "qpi_dm_avg"),
)
_CLASS_ENDING = re.compile(r"[_ .-](?:(true|yes|class[_ -]?1)|false|no|class[_ -]?0)$", re.I)
_YES_NO = list(YES_NO)
_BY_NUMBER = np.array([*_YES_NO, Label.UNSURE, None], object)


class Found(NamedTuple):
    """`labels` are class names or `Label.UNSURE`. `how` goes into the labels' history.

    `classes` are those that the source lists, in its order. `features` are DCTag's that were read.
    """

    rows: np.ndarray
    labels: np.ndarray
    how: str
    classes: Sequence[str] = ()
    filled: np.ndarray | bool = False
    features: Sequence[str] = ()


def recorded_classes(table: Path) -> list[str]:
    return list((record_of(table) or {}).get("classes", []))


def are_labels(values: np.ndarray) -> bool:
    return bool(np.all(np.isnan(values) | (values == 0) | (values == 1)))


def from_table(
    events: Events, task: str, path: Path, classes: list[str] | None, column: str | None
) -> Found:
    """`classes` are the task's, or None if it is new."""
    names = [column] if column else list(dict.fromkeys(["label", "labels", task.casefold()]))
    table = read_table(path, ["event", *names, "index", "filled"])
    if "event" not in table and "index" in table:
        raise HolotomoError(
            f'{path}: It has "index", which dclab counts from 1, and no column "event", which '
            'counts from 0. Add a column "event"; from dclab, that is the index minus 1.'
        )
    named = [name for name in names if name in table and name != "event"] or names[:1]
    if len(named) > 1:
        raise HolotomoError(
            f"{path}: Both {' and '.join(named)} could be the labels. Remove one column, or "
            "choose with --feature."
        )
    numbers, recorded = table.numbers("event", whole=True), recorded_classes(path)
    values = _labels_in(table, named[0], classes, recorded)
    now, used = rows_now(events, path), np.array([value is not None for value in values], bool)

    def refuse(wrong: np.ndarray, advice: str) -> None:
        if wrong.any():
            raise table.fault("event", int(wrong.argmax()), advice)

    refuse(
        (numbers != np.floor(numbers)) & (used | ~np.isnan(numbers)), "Put a whole number there."
    )
    outside = (numbers < 0) | (numbers >= len(now))
    from_one = not (numbers < 1).any() and not (numbers > len(now)).any()
    advice = "If the table counts from 1, as dclab's index does, subtract 1."
    refuse(
        outside,
        f"The events of {events.path.name} are numbered from 0 to {len(now) - 1}. "
        + (advice if from_one else "Are these labels for another file?"),
    )
    rows = np.where(used, now[np.nan_to_num(numbers).astype(int)], 0)
    refuse(rows < 0, "The present analysis no longer finds that cell. Remove the line.")
    first = np.full(len(events), None, object)
    first[rows[used][::-1]] = values[used][::-1]
    refuse(used & (first[rows] != values), "An earlier line labels it otherwise. Remove one.")
    filled = table.labels("filled")[used] == 1 if "filled" in table else False
    return Found(rows[used], values[used], "table", recorded, filled)


def _labels_in(
    table: Table, column: str, classes: list[str] | None, recorded: list[str]
) -> np.ndarray:
    """A class's name, `Label.UNSURE` or None for each line."""
    cells = table[column]
    distinct = list(dict.fromkeys(cells))
    names = classes or recorded
    words = [cell for cell in distinct if not is_no_class(cell)]
    if not names and are_class_names(words):
        names = [re.sub(r"^'(?=[-=+@])", "", word) for word in words]  # as we write such text
    if names in ([], _YES_NO):
        return _BY_NUMBER[np.nan_to_num(table.labels(column), nan=3).astype(int)]
    spelt = {folded(form): name for name in names[::-1] for form in (as_text(name), name)}
    if len(set(spelt.values())) > MOST_CLASSES:
        raise HolotomoError(
            f'{table.path}: The column "{column}" has over {MOST_CLASSES} different words, so they '
            "are not classes. Choose another with --feature."
        )
    meaning: dict[str, Any] = {}
    for cell in distinct:
        if folded(cell) in spelt:
            meaning[cell] = spelt[folded(cell)]
        elif is_no_class(cell):
            meaning[cell] = Label.UNSURE if folded(cell) == "unsure" else None
        else:
            advice = f"A label is one of {', '.join(names)}, or empty for unlabelled."
            raise table.fault(column, cells.index(cell), advice)
    return np.array([meaning[cell] for cell in cells], object)


def from_rtdc(
    events: Events,
    task: str,
    path: Path,
    classes: list[str] | None,
    features: list[str],
    as_class: bool | str | None,
) -> Found:
    ours = rtdc_contents(events)
    with dclab_reading(path), open_dataset(path) as theirs:
        record = own_record(theirs)
        if not features and "label" in theirs.h5file.get("events", ()):
            return _from_youlabel(events, ours, theirs, record, classes, as_class)
        by_class = _features_of_classes(theirs, record, classes, features)
        if not by_class:
            recorded = record.get("feature") if record.get("task") == task else None
            by_class = {"yes": _choose_feature(theirs, task, next(iter(features), recorded))}
        columns = np.array([_label_column(theirs, name) for name in by_class.values()])
        if not path.samefile(events.path) and not _same(ours, theirs, np.arange(len(events))):
            raise _other_file(events)
    columns, used = columns[:, : len(events)], list(by_class.values())
    how = f"DCTag {', '.join(used)}"
    if len(used) == 1:
        rows = np.flatnonzero(~np.isnan(columns[0]))
        return Found(rows, _BY_NUMBER[columns[0, rows].astype(int)], how, features=used)
    if (several := np.flatnonzero((columns == 1).sum(axis=0) > 1)).size:
        raise HolotomoError(
            f"{path}: Event {several[0]} is yes in more than one of {', '.join(used)}, so they are "
            "not the classes of one task. Import each into a yes/no task of its own."
        )
    indices, rows = np.nonzero(columns == 1)
    return Found(rows, np.array(list(by_class), object)[indices], how, list(by_class), False, used)


def _features_of_classes(
    dataset: Any, record: dict[str, Any], classes: list[str] | None, features: list[str]
) -> dict[str, str]:
    """By class, the feature that DCTag has for it. Empty if yes and no are wanted."""
    if classes in (None, _YES_NO) and len(features) == 1:
        return {}
    if features:
        names = classes or [name.removeprefix("ml_score_") for name in features]
        if len(names) != len(features):
            raise HolotomoError(f"Name one feature for each class, in order: {', '.join(names)}.")
        return {n: _choose_feature(dataset, "", f) for n, f in zip(names, features, strict=True)}
    if classes == _YES_NO:
        return {}
    if "features" in record or classes is None:
        return dict(record.get("features", {}))
    found = {name: f"ml_score_{name.lower().removeprefix('ml_score_')}" for name in classes}
    if not set(found.values()) <= set(dataset.features_scalar):
        raise HolotomoError(f"Give --feature once for each class, in order: {', '.join(classes)}.")
    return found


def _label_column(dataset: Any, feature: str) -> np.ndarray:
    if not are_labels(values := np.asarray(dataset[feature], dtype=float)):
        raise HolotomoError(
            f"{feature} holds predictions or measurements, not labels of 1 and 0, and they "
            "are never rounded. Choose a threshold for it instead, and label that gate."
        )
    return values


def _choose_feature(dataset: Any, task: str, feature: str | None) -> str:
    offered = [name for name in dataset.features_scalar if LABEL_FEATURE.fullmatch(name)]
    if not offered:
        raise HolotomoError(
            "It holds no labels: neither DCTag's ml_score_xxx or userdefN, nor YouLabel's mask. "
            "Choose the file that was labelled."
        )
    if feature is not None and feature not in offered:
        raise HolotomoError(f"It has no labels in {feature!r}. Choose {' or '.join(offered)}.")
    named = [name for name in offered if task.lower() in (name, name.removeprefix("ml_score_"))]
    labelled = [name for name in offered if are_labels(np.asarray(dataset[name], dtype=float))]
    choice = [feature] if feature else named or labelled or offered[:1]
    if len(choice) > 1:
        raise HolotomoError(
            f"It has labels in {', '.join(choice)}. Choose one with --feature, or give the task "
            "that feature's name."
        )
    return choice[0]


def _from_youlabel(
    events: Events,
    ours: Contents,
    theirs: Any,
    record: dict[str, Any],
    classes: list[str] | None,
    as_class: bool | str | None,
) -> Found:
    """The mask covers the original file, and marks this file's events.

    In YouLabel 0.1 it marks the true events, so the file of false ones holds all the others.
    """
    mask, recorded = theirs.h5file["events/label"][()], record.get("class")
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all():
        raise HolotomoError('Its "label" is not the mask that YouLabel saves. Choose another file.')
    if len(mask) not in (len(events), len(events.images) if events.channels else None):
        raise _other_file(events)
    if not _same(ours, theirs, rows := np.flatnonzero(mask)):
        if not _same(ours, theirs, rows := np.flatnonzero(mask == 0)):
            raise _other_file(events)
        recorded = False
    stem = Path(theirs.path).stem
    if recorded is None and classes not in (None, _YES_NO):
        endings = zip(classes or [], file_names(classes or []), strict=True)
        named = [n for n, end in endings if re.search(rf"[_ .-]{re.escape(end)}$", stem, re.I)]
        recorded = max(named, key=len, default=None)
    elif recorded is None and (ending := _CLASS_ENDING.search(stem)):
        recorded = bool(ending[1])
    if (value := recorded if as_class is None else as_class) is None:
        raise HolotomoError(
            "YouLabel does not store which class a file holds. End the file's name in _True or "
            "_False, or name the class with --class."
        )
    name = value if isinstance(value, str) else _YES_NO[bool(value)]
    labels, filled = np.full(len(rows), name, object), record.get("filled", False)
    return Found(rows, labels, "YouLabel", record.get("classes", ()), filled)


def _same(ours: Contents, theirs: Any, rows: np.ndarray) -> bool:
    """Whether their events are ours at `rows`, by the features and a few of the images."""
    stored = {*theirs.features_innate, *theirs.features_basin}
    names = [name for name in _COMPARED if name in ours.scalars and name in stored]
    pictures = [name for name in ("image", "qpi_oah") if name in ours.stacks and name in stored]
    if not names and not pictures:
        names = [n for n in ours.scalars if n in stored and not LABEL_FEATURE.fullmatch(n)]
    for name in names:
        mine, other = ours.scalars[name]()[rows], np.asarray(theirs[name])
        if mine.shape != other.shape or not np.allclose(mine, other, 1e-6, 0, equal_nan=True):
            return False
    if set(names) - {"frame"}:
        return True
    for name in pictures:
        with ours.reading():
            shown = rows[rows < len(ours.stacks[name])]
            if len(theirs[name]) != len(shown):
                return False
            for n in np.unique(np.linspace(0, len(shown) - 1, min(5, len(shown))).astype(int)):
                if not np.array_equal(ours.stacks[name][int(shown[n])], theirs[name][int(n)]):
                    return False
    return bool(names or pictures)


def _other_file(events: Events) -> HolotomoError:
    return HolotomoError(
        f"These labels are for another file: its events are not those of {events.path.name}. "
        "Open the measurement that was labelled, and import them there."
    )
