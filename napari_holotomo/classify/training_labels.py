"""The labelled events of several measurements, sorted into training, validation and audit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.classify.patches import read_with_backgrounds
from napari_holotomo.classify.prediction import trained_on
from napari_holotomo.classify.splits import (
    LEAST_LABELS,
    find_copies,
    hold_out,
    merge_groups,
    steering,
)
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events import audit
from napari_holotomo.events.base import Events
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.files import YES_NO, Classifier, Preprocessing

_MOST_BYTES = 2**29  # of training patches
_MOST_HELD_OUT = 5000
_LEAST_AUDITED = 20
_FEW_HELD_OUT = 10  # of a class
# Measurements that share events have one "origin".
_ROW = np.dtype(
    [(name, np.int64) for name in ("measurement", "origin", "row", "cell", "label")]
    + [(name, bool) for name in ("seen", "audited", "biased", "reviewed")]
)


@dataclass
class LabelledSet:
    """`validation` steers training. The stated accuracy rests on `report`, which steers nothing."""

    training: Examples
    validation: Examples
    report: Examples
    used: np.ndarray  # the "measurement" and "row" of each event that trains or steers
    report_rows: np.ndarray  # the row of each event of the report in its measurement
    backgrounds: np.ndarray
    held_out: list[str]  # the files, where whole ones are
    by: str
    biased: bool
    notes: list[str] = field(default_factory=list)


def gather(
    measurements: Sequence[Events],
    task: str,
    preprocessing: Preprocessing,
    start: Classifier | None,
    seed: int,
    progress: Progress,
) -> LabelledSet:
    rng = np.random.default_rng(seed)
    notes: list[str] = []
    classes = _classes(measurements, task, start)
    table = _table(measurements, task, classes, preprocessing, start, notes)
    copies = find_copies(measurements, table["measurement"], table["row"], preprocessing, progress)
    table["origin"], table["cell"] = (
        merge_groups(table[by], copies) for by in ("measurement", "cell")
    )
    table["seen"] = np.isin(table["cell"], table["cell"][table["seen"]])
    if copies.size:
        notes.append(
            f"{copies.shape[1]:,} labelled events are also in another of the files. Such files "
            "count as one measurement, so that no cell validates itself."
        )
    usable = ~np.isin(table["cell"], table["cell"][table["audited"]])
    if known := np.count_nonzero(table["audited"] & table["seen"]):
        notes.append(
            f"The starting model has trained on {known:,} of the audit's events, so the rest are "
            "no longer a random sample. Train a new model for figures that hold."
        )
    audited, table = table[table["audited"] & ~table["seen"]], table[usable]
    counts = np.bincount(table["label"], minlength=len(classes))
    _check_counts(counts, classes, measurements, task, len(audited))
    split = hold_out(table["label"], table["origin"], table["cell"], table["seen"], seed)
    if split is None:
        new = " that the starting model has not trained on" if start else ""
        raise HolotomoError(
            f"{_names(measurements)}: No cells are left to validate {task!r} on, as one cell's "
            f"frames stay together. Label more different cells{new}, of each class."
        )
    held, by = split
    notes += _split_notes(table, by)
    most = _MOST_BYTES // (4 * preprocessing.side_px**2)
    files = np.unique(table["measurement"][held]) if by == "measurement" else np.array([], int)
    # Where whole files are held out, so should the audit's events be.
    if np.count_nonzero(apart := np.isin(audited["measurement"], files)) >= _LEAST_AUDITED:
        audited = audited[apart]
    biased, judged = bool(table["biased"][held].any()), table[held]
    if biased and len(audited) >= _LEAST_AUDITED:
        by, biased, judged, steers = "audit", bool(known), audited, held
    elif biased:
        notes.append(
            "The labels were gathered in a model's order, so these figures do not hold for the "
            f"whole sample. Label a random audit of at least {_LEAST_AUDITED}, and train again."
        )
    if by != "audit":
        table = table[~held]
        steers = steering(table["label"], table["cell"], table["seen"], seed)
    trains = _limit_evenly(table[~steers], most, rng)
    parts = [trains, _sample(table[steers], rng), _sample(judged, rng)]
    read = _read(measurements, parts, classes, preprocessing, progress)
    (training, trains, backgrounds), (validation, steers, _), (report, judged, _) = read
    if blank := sum(map(len, parts)) - sum(len(examples) for examples, *_ in read):
        notes.append(f"{blank:,} labelled events have no image, and were left out.")
    if not len(report) or not len(validation) or np.count_nonzero(training.counts) < 2:
        raise HolotomoError(
            f"{_names(measurements)}: Too few different cells have a label and an image. Label "
            f"{LEAST_LABELS} more of each class."
        )
    if reviewed := np.count_nonzero(judged["reviewed"]):
        points = 100 * reviewed / len(judged)
        notes.append(
            f"You labelled {reviewed:,} of the held-out cells again after a model had doubted "
            f"them. So the accuracy may be up to {points:.1f} points too high."
        )
    notes += _advice(report.counts, counts, classes, by)
    names = [measurements[number].path.name for number in files]
    used = np.concatenate([trains, steers])
    return LabelledSet(
        training, validation, report, used, judged["row"], backgrounds, names, by, biased, notes
    )


def no_labels(measurements: Sequence[Events], task: str) -> HolotomoError:
    tasks = dict.fromkeys(name for events in measurements for name in events.tasks)
    known = f" There are the tasks {', '.join(map(repr, tasks))}." if tasks else ""
    return HolotomoError(
        f"{_names(measurements)}: There are no labels for {task!r}.{known} Label some events, "
        "or import labels with 'holotomo labels import'."
    )


def _classes(
    measurements: Sequence[Events], task: str, start: Classifier | None
) -> tuple[str, ...]:
    """The task's classes in all these files. They are matched by name, in any order."""
    names = {name.casefold(): name for name in (start.classes if start else ())}
    every = [events.labels(task) for events in measurements]
    every = [labels for labels in every if np.isfinite(labels.values).any()]
    if len({labels.is_yes_no for labels in every}) > 1:
        raise HolotomoError(
            f"{_names(measurements)}: The task {task!r} is a yes/no task in only some of these "
            "files. Give its classes the same names in all of them."
        )
    for name in (name for labels in every for name in labels.classes):
        names.setdefault(name.casefold(), name)
    if start and len(names) > len(start.classes):
        raise HolotomoError(
            f"{start.name or 'The starting model'}: It has the classes {', '.join(start.classes)}, "
            f"and {task!r} has others. Train a new model."
        )
    return tuple(names.values())


def _table(
    measurements: Sequence[Events],
    task: str,
    classes: tuple[str, ...],
    preprocessing: Preprocessing,
    start: Classifier | None,
    notes: list[str],
) -> np.ndarray:
    """Every labelled event with an image."""
    parts, first_cell, imageless = [], 0, 0
    for number, events in enumerate(measurements):
        values = events.labels(task).seen_values
        rows = np.flatnonzero(np.isfinite(values))
        if not len(rows):
            continue
        known = [name.casefold() for name in classes]
        index = np.array([known.index(name.casefold()) for name in events.labels(task).classes])
        pictured = rows < len(events.channel(channel_for(events, preprocessing)).frames)
        rows, imageless = rows[pictured], imageless + int((~pictured).sum())
        part = np.zeros(len(rows), _ROW)
        part["measurement"], part["row"] = number, rows
        part["label"] = index[values[rows].astype(int)]
        part["cell"] = first_cell + np.unique(events.cells()[rows], return_inverse=True)[1]
        part["seen"] = trained_on(events, start)[rows] if start else False
        part["reviewed"] = audit.reviewed(events.labels(task))[rows]
        if audit.is_biased(events, task):
            part["biased"], part["audited"] = True, audit.audited(events, task)[rows]
        parts.append(part)
        first_cell += len(rows)
    if not parts:
        raise no_labels(measurements, task)
    if imageless:
        notes.append(f"{imageless:,} labelled events come after the last image, and were left out.")
    return np.concatenate(parts)


def _check_counts(
    counts: np.ndarray,
    classes: tuple[str, ...],
    measurements: Sequence[Events],
    task: str,
    audited: int,
) -> None:
    if np.count_nonzero(counts >= LEAST_LABELS) < 2:
        fault = "one class only" if np.count_nonzero(counts) == 1 else "too few labels"
        aside = f", besides {audited:,} that are kept for the audit" if audited else ""
        order = (1, 0) if classes == YES_NO else np.argsort(-counts, kind="stable")[:2]
        has = " and ".join(f"{counts[n]:,} {classes[n]}" for n in order)
        more = {classes[n]: LEAST_LABELS - counts[n] for n in order}
        raise HolotomoError(
            f"{_names(measurements)}: The task {task!r} has {fault}: {has}{aside}. Label at least "
            f"{_more(more)}. About 50 of each class give steady figures."
        )


def _advice(held: np.ndarray, counts: np.ndarray, classes: tuple[str, ...], by: str) -> list[str]:
    """How many more labels it takes until `_FEW_HELD_OUT` cells judge each class."""
    if not (few := np.flatnonzero(held < _FEW_HELD_OUT)).size:
        return []
    if by == "audit":
        more = math.ceil(held.sum() * (_FEW_HELD_OUT / max(1, held.min()) - 1))
        advice = f"Audit about {max(more, _LEAST_AUDITED):,} more cells"
    else:
        per_held = np.where(held > 0, counts / np.maximum(held, 1), LEAST_LABELS)
        wanted = np.ceil((_FEW_HELD_OUT - held) * per_held).astype(int)
        advice = f"Label about {_more({classes[n]: wanted[n] for n in few})}"
    return [f"Few cells judge the model, so its figures are rough. {advice}, and train again."]


def _more(wanted: dict[str, int]) -> str:
    return ", ".join(f"{count:,} more “{name}”" for name, count in wanted.items() if count > 0)


def _split_notes(table: np.ndarray, by: str) -> list[str]:
    files = [set(table["origin"][table["label"] == n].tolist()) for n in np.unique(table["label"])]
    if by == "measurement" or len(set.union(*files)) == 1:
        return []
    if sum(map(len, files)) > len(set.union(*files)):
        return [
            "No measurement could be held out whole with each class on both sides, so cells "
            "were. The model may do worse on a new measurement."
        ]
    return [
        "Each measurement holds one class and none could be held out whole, so the model may have "
        "learnt the measurement and not the cells. Add a second measurement of each class."
    ]


def _sample(table: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return table[np.sort(rng.permutation(len(table))[:_MOST_HELD_OUT])]


def _limit_evenly(table: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Keep at most `most` events, by dropping those of the largest classes and measurements."""
    if len(table) <= most:
        return table
    group = (table["label"].max() + 1) * table["measurement"] + table["label"]
    order = np.lexsort([rng.random(len(table)), group])
    rank = np.arange(len(table)) - np.searchsorted(group[order], group[order])
    return table[np.sort(order[np.argsort(rank, kind="stable")[:most]])]


def _read(
    measurements: Sequence[Events],
    parts: list[np.ndarray],
    classes: tuple[str, ...],
    preprocessing: Preprocessing,
    progress: Progress,
) -> list[tuple[Examples, np.ndarray, np.ndarray]]:
    """Each part's examples, table and backgrounds, in one pass through each file."""
    table, side, done = np.concatenate(parts), preprocessing.side_px, 0
    patches, levels = np.empty((len(table), side, side), np.float32), np.empty(len(table))

    def report(more: int, _: int) -> None:
        progress(done + more, len(table))

    for number, events in enumerate(measurements):
        if (own := table["measurement"] == number).any():
            rows = table["row"][own]
            patches[own], levels[own] = read_with_backgrounds(events, rows, preprocessing, report)
            done += len(rows)
    part = np.repeat(np.arange(len(parts)), [len(p) for p in parts])
    return [
        (
            Examples(patches[m], table["label"][m], table["measurement"][m], classes),
            table[m],
            levels[m],
        )
        for m in ((part == number) & np.isfinite(levels) for number in range(len(parts)))
    ]


def _names(measurements: Sequence[Events]) -> str:
    others = len(measurements) - 1
    return f"{measurements[0].path}{f' and {others} more' if others else ''}"
