"""A task's labels in and out."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.contents import rtdc_contents
from napari_holotomo.events.exchange.output import (
    Report,
    as_subset,
    chosen_suffix,
    export_record,
    protected_files,
    write_csv,
)
from napari_holotomo.events.exchange.sources import LABEL_FEATURE, are_labels, from_rtdc, from_table
from napari_holotomo.events.labels import Label
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.rtdc.writer import Contents, write_rtdc


def import_labels(
    events: Events,
    task: str,
    source: PathLike | Sequence[PathLike],
    feature: str | None = None,
    *,
    as_class: bool | None = None,
) -> Report:
    """Import labels from tables, or from DCTag's or YouLabel's files.

    All are imported as one undo step, or none is. Events that the source leaves unlabelled keep
    their labels.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the yes/no task.
    source : str, Path or a sequence of them
        Labelled .rtdc files, or tables with the columns `event` (counted from 0) and `label`.
    feature : str, optional
        DCTag's feature or the table's column, where there is more than one.
    as_class : bool, optional
        The class that a YouLabel file holds, where its name does not say.

    Returns
    -------
    Report
        `count` is the number of labels, and `message` is a sentence for the user.

    Raises
    ------
    HolotomoError
        If the labels are for another file, contradict each other, or are scores and not labels.
    """
    labels = events.labels(task)
    paths = [Path(p) for p in ([source] if isinstance(source, str | os.PathLike) else source)]
    codes, hows = np.full(len(events), Label.NONE, np.int8), []
    for path in paths:
        if path.suffix.lower() == ".rtdc":
            found = from_rtdc(events, labels.task, path, feature, as_class)
        else:
            found = from_table(events, labels.task, path, feature)
        if as_class is not None and found.how != "YouLabel":
            raise HolotomoError(f"{path}: This is not a YouLabel file. Leave out --class.")
        earlier = codes[found.rows]
        if (clash := found.rows[(earlier != Label.NONE) & (earlier != found.values)]).size:
            raise HolotomoError(
                f"{path}: It labels event {clash[0]} otherwise than the file before it. Import "
                "them one at a time; the last one counts."
            )
        codes[found.rows] = found.values
        hows.append(f"{path.name} ({found.how})")
    rows, before = np.flatnonzero(codes != Label.NONE), labels.codes
    if not len(rows):
        raise HolotomoError(f"{paths[0]}: No event is labelled in it. Choose another file.")
    labels.set(rows, codes[rows], how=f"import from {', '.join(hows)}")
    message = f'Imported {_tally(codes)} into "{labels.task}" from {", ".join(hows)}.'
    if changed := np.count_nonzero((before[rows] != Label.NONE) & (before[rows] != codes[rows])):
        message += f" Earlier labels that this changed: {changed:,}."
    return Report(len(rows), [], message)


def export_labels(
    events: Events,
    task: str,
    path: PathLike,
    feature: str | None = None,
    *,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Save a task's yes and no labels. Unsure events count as unlabelled.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the yes/no task.
    path : str or Path
        A .csv file gets the columns `event` and `label`. An .rtdc file gets all events, with the
        labels in one feature.
    feature : str, optional
        That feature, such as `ml_score_dbl` or `userdef1`. The default is the task's name if DCTag
        accepts it, and otherwise a free `userdefN`.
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
    path, (task, codes) = Path(path), _stored_task(events, task)
    rows = np.flatnonzero((codes == Label.YES) | (codes == Label.NO))
    message = f"{path}: {_tally(codes[rows])}"
    if chosen_suffix(path, ".csv", ".rtdc") == ".csv":
        if feature is not None:
            raise HolotomoError(f"{path}: --feature is for .rtdc files. Leave it out.")
        record = export_record("labels", events, table=True, task=task)
        write_csv(events, path, {"event": rows, "label": codes[rows]}, record, overwrite, progress)
    else:
        contents = rtdc_contents(events)
        feature = _label_feature(events, contents, task, feature)
        contents.scalars[feature] = lambda: np.array([0, 1, np.nan, np.nan])[codes]
        contents.scalars.pop("ml_class", None)  # dclab derives it from the scores
        record = export_record("labels", events, task=task, feature=feature)
        with atomic_outputs([path], overwrite=overwrite, inputs=protected_files(events)) as (
            draft,
        ):
            write_rtdc(draft, contents, np.arange(len(events)), record, progress)
        message += f" in {feature}, with all {len(events):,} events"
    if unsure := np.count_nonzero(codes == Label.UNSURE):
        message += f"; {unsure:,} unsure left unlabelled"
    return Report(len(rows), [path], message + ".")


def export_classes(
    events: Events,
    task: str,
    folder: PathLike,
    *,
    youlabel: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Report:
    """Save one .rtdc file of the yes events and one of the no events.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the yes/no task.
    folder : str or Path
        Where the files go. They are named after the measurement, the task and the class.
    youlabel : bool
        Add YouLabel's mask to each file, and end the names in `_True` and `_False`.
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
        If no event is yes or no, or if a file exists or cannot be written.
    """
    task, codes = _stored_task(events, task)
    stem = re.sub(r"[^\w.-]+", "_", f"{events.path.stem[:80]}_{task[:40]}")
    classes = {}
    for value, word in (
        (True, "True" if youlabel else "yes"),
        (False, "False" if youlabel else "no"),
    ):
        path = Path(folder) / f"{stem}_{word}.rtdc"
        if (codes == value).any() or path.exists():  # an earlier export must not stay behind
            classes[path] = value
    total, done = int(np.count_nonzero((codes == Label.YES) | (codes == Label.NO))), 0
    if not total:
        raise HolotomoError(f'{events.path}: No event is yes or no in "{task}". Label some first.')
    contents = rtdc_contents(events)
    with atomic_outputs(
        list(classes), overwrite=overwrite, inputs=protected_files(events)
    ) as drafts:
        for draft, value in zip(drafts, classes.values(), strict=True):
            rows = np.flatnonzero(mask := codes == value)
            report = part_of(progress, done, done + len(rows), total)
            record = export_record("events", events, task=task) | {"class": value}
            write_rtdc(draft, as_subset(contents), rows, record, report, mask if youlabel else None)
            done += len(rows)
    lines = [
        f"{path}: {np.count_nonzero(codes == v):,} of {len(events):,} events."
        for path, v in classes.items()
    ]
    return Report(total, list(classes), "\n".join(lines))


def _stored_task(events: Events, task: str) -> tuple[str, np.ndarray]:
    labels = events.labels(task)
    if labels.task not in (tasks := events.tasks):
        others = f"Its tasks are {', '.join(tasks)}." if tasks else "Nothing is labelled in it yet."
        raise HolotomoError(f'{events.path}: It has no task "{labels.task}". {others}')
    return labels.task, labels.codes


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


def _tally(codes: np.ndarray) -> str:
    yes, no, unsure = (np.count_nonzero(codes == c) for c in (Label.YES, Label.NO, Label.UNSURE))
    return f"{yes:,} yes and {no:,} no" + (f", and {unsure:,} unsure," if unsure else "")
