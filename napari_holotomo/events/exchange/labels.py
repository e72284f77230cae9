"""A task's labels as tables and as .rtdc files."""

import re
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.contents import rtdc_contents
from napari_holotomo.events.exchange.origin import note_table
from napari_holotomo.events.exchange.output import (
    Report,
    as_subset,
    chosen_suffix,
    export_record,
    protected_files,
    stored_labels,
    tally,
)
from napari_holotomo.events.exchange.sources import LABEL_FEATURE, are_labels
from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE, Labels
from napari_holotomo.io.output import PathLike, atomic_outputs, file_names
from napari_holotomo.io.rtdc.writer import Contents, write_rtdc
from napari_holotomo.io.tables.writer import saving_table, write_columns


def export_labels(
    events: Events,
    task: str,
    path: PathLike,
    feature: str | None = None,
    *,
    by: str | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Save a task's labels. Unsure and disputed events count as unlabelled.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    path : str or Path
        A .csv file gets the columns `event` and `label`, and `filled` if a model filled in some.
        An .rtdc file, for DCTag, gets all events and the labels that people gave: in one feature
        for a yes/no task, and otherwise in one feature for each class.
    feature : str, optional
        For a yes/no task, that feature, such as `ml_score_dbl` or `userdef1`. The default is the
        task's name if DCTag accepts it, and otherwise a free `userdefN`.
    by : str, optional
        Save this person's own answers, and not the settled labels.
    overwrite : bool
        Replace a file that exists. An input is never replaced.
    progress : callable
        Called as `progress(done, total)` while the work goes on.

    Returns
    -------
    Report
        `count` is the number of labels, `paths` are the files written, and `message` is a sentence
        for the user.

    Raises
    ------
    HolotomoError
        If there is no such task, if the feature cannot hold the labels, or if the file exists or
        cannot be written.
    """
    path, labels = Path(path), stored_labels(events, task, by)
    indices, filled, inputs = labels.indices, labels.filled, protected_files(events)
    about = {"task": labels.task, "classes": labels.classes} | ({"by": by} if by else {})
    left_out = {"unsure": indices == UNSURE, "disputed": indices == DISPUTED}
    if chosen_suffix(path, ".csv", ".rtdc") == ".csv":
        if feature is not None:
            raise HolotomoError(f"{path}: --feature is for .rtdc files. Leave it out.")
        rows = np.flatnonzero(indices >= 0)
        names = np.arange(2) if labels.is_yes_no else np.array(labels.classes, object)
        columns = {"event": rows, "label": names[indices[rows]]}
        columns |= {"filled": filled[rows]} if filled.any() else {}
        record = export_record("labels", events, None, True, **about)
        with saving_table(path, record, overwrite=overwrite, inputs=inputs) as draft:
            write_columns(draft, columns, progress)
        note_table(events)
        where = f", of which a model filled in {filled.sum():,}" if filled.any() else ""
    else:
        # DCTag has no way to tell them from a person's.
        left_out["that a model filled in"], indices[filled] = filled, NONE
        contents, rows = rtdc_contents(events), np.flatnonzero(indices >= 0)
        features = _dctag_features(events, contents, labels, feature)
        for index, name in features.items():
            contents.scalars[name] = partial(_ones_for, index, indices)
        contents.scalars.pop("ml_class", None)  # dclab derives it from the scores
        by_class = {labels.classes[index]: name for index, name in features.items()}
        named: dict[str, Any] = (
            {"feature": features[1]} if labels.is_yes_no else {"features": by_class}
        )
        record = export_record("labels", events, None, False, **about, **named)
        with atomic_outputs([path], overwrite=overwrite, inputs=inputs) as (draft,):
            write_rtdc(draft, contents, np.arange(len(events)), record, progress)
        where = f" in {', '.join(features.values())}, with all {len(events):,} events"
    parts = [f"{path}: {tally(indices[rows], labels.classes)}{where}"]
    parts += [f"{m.sum():,} {word} left unlabelled" for word, m in left_out.items() if m.any()]
    return Report(len(rows), [path], "; ".join(parts) + ".")


def export_classes(
    events: Events,
    task: str,
    folder: PathLike,
    *,
    youlabel: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Save one .rtdc file for each class, for DCscope, AIDeveloper or YouLabel.

    Events whose label a model filled in get files of their own, with `filled` in the name.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    folder : str or Path
        Where the files go. They are named after the measurement, the task and the class.
    youlabel : bool
        Add YouLabel's mask to each file, and name yes and no `True` and `False`.
    overwrite : bool
        Replace a file that exists. An input is never replaced.
    progress : callable
        Called as `progress(done, total)` while the work goes on.

    Returns
    -------
    Report
        `count` is the number of events, `paths` are the files written, and `message` is a sentence
        for the user.

    Raises
    ------
    HolotomoError
        If no event has a class, or if a file exists or cannot be written.
    """
    labels = stored_labels(events, task)
    indices, filled, classes = labels.indices, labels.filled, labels.classes
    if not (total := int(np.count_nonzero(indices >= 0))):
        which = "is yes or no" if labels.is_yes_no else "has a class"
        raise HolotomoError(f'{events.path}: No event {which} in "{task}". Label some first.')
    stem = re.sub(r"[^\w.-]+", "_", f"{events.path.stem[:80]}_{labels.task[:40]}")
    words = ["False", "True"] if youlabel and labels.is_yes_no else classes
    endings = file_names([*words, *(f"filled_{word}" for word in words)])
    order = [1, 0] if labels.is_yes_no else range(len(classes))
    files = {}
    for is_filled, index in product((False, True), order):
        path = Path(folder) / f"{stem}_{endings[is_filled * len(classes) + index]}.rtdc"
        mask = (indices == index) & (filled == is_filled)
        if mask.any() or path.exists():  # an earlier export must not stay behind
            name = bool(index) if labels.is_yes_no else classes[index]
            files[path] = mask, {"class": name, "classes": classes, "filled": is_filled}
    contents, inputs, done = rtdc_contents(events), protected_files(events), 0
    with atomic_outputs(list(files), overwrite=overwrite, inputs=inputs) as drafts:
        for draft, (mask, about) in zip(drafts, files.values(), strict=True):
            rows = np.flatnonzero(mask)
            report = part_of(progress, done, done + len(rows), total)
            record = export_record("events", events, task=labels.task) | about
            write_rtdc(draft, as_subset(contents), rows, record, report, mask if youlabel else None)
            done += len(rows)
    lines = [f"{path}: {m.sum():,} of {len(events):,} events." for path, (m, _) in files.items()]
    return Report(total, list(files), "\n".join(lines))


def _ones_for(index: int, indices: np.ndarray) -> np.ndarray:
    return np.where(indices >= 0, indices == index, np.nan)


def _dctag_features(
    events: Events, contents: Contents, labels: Labels, feature: str | None
) -> dict[int, str]:
    """By class index, the feature that gets 1 for that class. No is only ever 0."""
    if labels.is_yes_no:
        return {1: _label_feature(events, contents, labels.task, feature)}
    if feature is not None:
        raise HolotomoError("Each class gets a feature of its own. Leave out --feature.")
    features: dict[int, str] = {}
    for index, name in enumerate(labels.classes):
        letters = re.sub("[^a-z0-9]", "", name.lower())[:3]
        wished = (f"ml_score_{end}" for end in (letters, *(f"c{n:02}" for n in range(index, 100))))
        taken = {*contents.scalars, *contents.extras, *features.values()}
        features[index] = next(f for f in wished if LABEL_FEATURE.fullmatch(f) and f not in taken)
    return features


def _label_feature(events: Events, contents: Contents, task: str, feature: str | None) -> str:
    if feature is None:
        free = (name for n in "1234567890" if (name := f"userdef{n}") not in contents.scalars)
        feature = task if LABEL_FEATURE.fullmatch(task) else next(free, "")
    if not LABEL_FEATURE.fullmatch(feature):
        raise HolotomoError(
            f'dclab would not see a feature named "{feature}". Use ml_score_ and three small '
            "letters or digits, such as ml_score_dbl, or userdef0 to userdef9."
        )
    if feature in contents.scalars and not are_labels(contents.scalars[feature]()):
        raise HolotomoError(
            f"{events.path}: Its {feature} holds predictions or measurements, which the labels "
            "would replace. Choose another feature."
        )
    return feature
