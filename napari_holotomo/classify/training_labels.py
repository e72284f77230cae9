"""The labelled events of several measurements, sorted into training, validation and audit."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from napari_holotomo.classify.channels import channel_for
from napari_holotomo.classify.patches import read_with_backgrounds
from napari_holotomo.classify.prediction import trained_on
from napari_holotomo.classify.splits import find_copies, hold_out, merge_groups
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events import audit
from napari_holotomo.events.base import Events
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing

LEAST_LABELS = 5  # of each class
_MOST_BYTES = 2**29  # of training patches
_MOST_HELD_OUT = 5000
_LEAST_AUDITED = 20
_FEW_HELD_OUT = 10  # of a class
# Measurements that share events have one "origin".
_ROW = np.dtype(
    [(name, np.int64) for name in ("measurement", "origin", "row", "cell", "label")]
    + [(name, bool) for name in ("seen", "audited", "biased")]
)


@dataclass
class LabelledSet:
    """`validation` steers training. `report` is what the stated accuracy rests on."""

    training: Examples
    validation: Examples
    report: Examples
    trained_rows: np.ndarray  # each training example's row in its measurement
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
    table = _table(measurements, task, preprocessing, start, notes)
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
    _check_counts(table["label"], measurements, task, len(audited))
    split = hold_out(table["label"], table["origin"], table["cell"], table["seen"], seed)
    if split is None:
        new = " that the starting model has not trained on" if start else ""
        raise HolotomoError(
            f"{_names(measurements)}: No cells are left to validate {task!r} on, as one cell's "
            f"frames stay together. Label more different cells{new}, of both classes."
        )
    held, by = split
    notes += _split_notes(table, by)
    most = _MOST_BYTES // (4 * preprocessing.side_px**2)
    parts = [_limit_evenly(table[~held], most, rng), _sample(table[held], rng)]
    files = np.unique(table["measurement"][held]) if by == "measurement" else np.array([], int)
    # Where whole files are held out, so should the audit's events be.
    if np.count_nonzero(apart := np.isin(audited["measurement"], files)) >= _LEAST_AUDITED:
        audited = audited[apart]
    biased = bool(parts[1]["biased"].any())
    if biased and len(audited) >= _LEAST_AUDITED:
        parts.append(_sample(audited, rng))
        by, biased = "audit", bool(known)
    elif biased:
        notes.append(
            "The labels were gathered in a model's order, so these figures do not hold for the "
            f"whole sample. Label a random audit of at least {_LEAST_AUDITED}, and train again."
        )
    read = _read(measurements, parts, preprocessing, progress)
    (training, rows, backgrounds), (validation, *_), (report, *_) = read[0], read[1], read[-1]
    if blank := sum(map(len, parts)) - sum(len(examples) for examples, *_ in read):
        notes.append(f"{blank:,} labelled events have no image, and were left out.")
    if not len(report) or any(len(set(side.labels)) < 2 for side in (training, validation)):
        raise HolotomoError(
            f"{_names(measurements)}: Too few of the labelled events have an image. Label more."
        )
    if (fewest := int(np.bincount(report.labels, minlength=2).min())) < _FEW_HELD_OUT:
        notes.append(f"Only {fewest} of the rarer class validate it, so the figures are rough.")
    names = [measurements[number].path.name for number in files]
    return LabelledSet(training, validation, report, rows, backgrounds, names, by, biased, notes)


def no_labels(measurements: Sequence[Events], task: str) -> HolotomoError:
    tasks = dict.fromkeys(name for events in measurements for name in events.tasks)
    known = f" There are the tasks {', '.join(map(repr, tasks))}." if tasks else ""
    return HolotomoError(
        f"{_names(measurements)}: There are no labels for {task!r}.{known} Label some events, "
        "or import labels with 'holotomo labels import'."
    )


def _table(
    measurements: Sequence[Events],
    task: str,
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
        events.labels(task).require_yes_no()
        pictured = rows < len(events.channel(channel_for(events, preprocessing)).frames)
        rows, imageless = rows[pictured], imageless + int((~pictured).sum())
        part = np.zeros(len(rows), _ROW)
        part["measurement"], part["row"], part["label"] = number, rows, values[rows]
        part["cell"] = first_cell + np.unique(events.cells()[rows], return_inverse=True)[1]
        part["seen"] = trained_on(events, start)[rows] if start else False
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
    labels: np.ndarray, measurements: Sequence[Events], task: str, audited: int
) -> None:
    no, yes = np.bincount(labels, minlength=2)
    if min(no, yes) < LEAST_LABELS:
        fault = "one class only" if min(no, yes) == 0 < max(no, yes) else "too few labels"
        aside = f", besides {audited:,} that are kept for the audit" if audited else ""
        raise HolotomoError(
            f"{_names(measurements)}: The task {task!r} has {fault}: {yes:,} yes and {no:,} no"
            f"{aside}. Label at least {LEAST_LABELS} of each, and better 50."
        )


def _split_notes(table: np.ndarray, by: str) -> list[str]:
    files = [set(table["origin"][table["label"] == label].tolist()) for label in (0, 1)]
    if by == "measurement" or len(files[0] | files[1]) == 1:
        return []
    if files[0] & files[1]:
        return [
            "No measurement could be held out whole with both classes on both sides, so cells "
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
    group = 2 * table["measurement"] + table["label"]
    order = np.lexsort([rng.random(len(table)), group])
    rank = np.arange(len(table)) - np.searchsorted(group[order], group[order])
    return table[np.sort(order[np.argsort(rank, kind="stable")[:most]])]


def _read(
    measurements: Sequence[Events],
    parts: list[np.ndarray],
    preprocessing: Preprocessing,
    progress: Progress,
) -> list[tuple[Examples, np.ndarray, np.ndarray]]:
    """Each part's examples, rows and backgrounds, in one pass through each file."""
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
            Examples(patches[m], table["label"][m], table["measurement"][m]),
            table["row"][m],
            levels[m],
        )
        for m in ((part == number) & np.isfinite(levels) for number in range(len(parts)))
    ]


def _names(measurements: Sequence[Events]) -> str:
    others = len(measurements) - 1
    return f"{measurements[0].path}{f' and {others} more' if others else ''}"
