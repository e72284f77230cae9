"""Reading labels from tables and from DCTag's and YouLabel's files. Nothing is stored here."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.contents import rtdc_contents
from napari_holotomo.events.exchange.origin import rows_now
from napari_holotomo.io.rtdc.reader import dclab_reading, open_dataset
from napari_holotomo.io.rtdc.writer import RECORD_LOG, Contents
from napari_holotomo.io.tables.reader import read_table

LABEL_FEATURE = re.compile(r"ml_score_[a-z0-9]{3}|userdef[0-9]")

# What no program rewrites in a copy. dclab clips fluorescence, and renumbers `index`.
_COMPARED = (
    *("frame", "pos_x", "pos_y", "size_x", "size_y", "area_cvx", "area_msd", "area_um"),
    *("circ", "deform", "qpi_dm", "qpi_dm_avg"),
)
_CLASS_ENDING = re.compile(r"[_ .-](?:(true|yes|class[_ -]?1)|false|no|class[_ -]?0)$", re.I)


class Found(NamedTuple):
    """`values` are 1, 0, or 2 for unsure. `how` goes into the labels' history."""

    rows: np.ndarray
    values: np.ndarray
    how: str


def are_labels(values: np.ndarray) -> bool:
    return bool(np.all(np.isnan(values) | (values == 0) | (values == 1)))


def from_table(events: Events, task: str, path: Path, column: str | None) -> Found:
    names = [column] if column else list(dict.fromkeys(["label", "labels", task.casefold()]))
    table = read_table(path, ["event", *names, "index"])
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
    numbers, values = table.numbers("event", whole=True), table.labels(named[0])
    now, used = rows_now(events, path), ~np.isnan(values)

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
    first = np.full(len(events), np.nan)
    first[rows[used][::-1]] = values[used][::-1]
    refuse(used & (first[rows] != values), "An earlier line labels it otherwise. Remove one.")
    return Found(rows[used], values[used], "table")


def from_rtdc(
    events: Events, task: str, path: Path, feature: str | None, as_class: bool | None
) -> Found:
    ours = rtdc_contents(events)
    with dclab_reading(path), open_dataset(path) as theirs:
        record = json.loads("".join(theirs.logs[RECORD_LOG])) if RECORD_LOG in theirs.logs else {}
        if feature is None and "label" in theirs.h5file.get("events", ()):
            return _from_youlabel(events, ours, theirs, record.get("class"), as_class)
        if feature is None and record.get("task") == task:
            feature = record.get("feature")
        feature = _choose_feature(theirs, task, feature)
        values = np.asarray(theirs[feature], dtype=float)
        if not are_labels(values):
            raise HolotomoError(
                f"{feature} holds predictions or measurements, not labels of 1 and 0, and they "
                "are never rounded. Choose a threshold for it instead, and label that gate."
            )
        if not path.samefile(events.path) and not _same(ours, theirs, np.arange(len(events))):
            raise _other_file(events)
    rows = np.flatnonzero(~np.isnan(values[: len(events)]))
    return Found(rows, values[rows], f"DCTag {feature}")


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
    events: Events, ours: Contents, theirs: Any, recorded: bool | None, as_class: bool | None
) -> Found:
    """The mask covers the original file, and marks this file's events.

    In YouLabel 0.1 it marks the true events, so the file of false ones holds all the others.
    """
    mask = theirs.h5file["events/label"][()]
    if mask.ndim != 1 or not np.isin(mask, (0, 1)).all():
        raise HolotomoError('Its "label" is not the mask that YouLabel saves. Choose another file.')
    if len(mask) not in (len(events), len(events.images) if events.channels else None):
        raise _other_file(events)
    if not _same(ours, theirs, rows := np.flatnonzero(mask)):
        if not _same(ours, theirs, rows := np.flatnonzero(mask == 0)):
            raise _other_file(events)
        recorded = False
    if recorded is None and (ending := _CLASS_ENDING.search(Path(theirs.path).stem)):
        recorded = bool(ending[1])
    if (value := recorded if as_class is None else as_class) is None:
        raise HolotomoError(
            "YouLabel does not store which class a file holds. End the file's name in _True or "
            "_False, or give --class yes or --class no."
        )
    return Found(rows, np.full(len(rows), float(value)), "YouLabel")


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
