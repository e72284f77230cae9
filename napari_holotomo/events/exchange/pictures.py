"""A folder of pictures for each class: saving one, and reading it back after it was sorted anew."""

import re
import shutil
import tempfile
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.origin import note_table, rows_now
from napari_holotomo.events.exchange.output import (
    Report,
    export_record,
    stored_labels,
)
from napari_holotomo.events.exchange.sources import Found, recorded_classes
from napari_holotomo.io.output import PathLike, file_names, writing
from napari_holotomo.io.provenance import write_json
from napari_holotomo.io.tables.writer import sidecar, write_rows

_TABLE = "labels.csv"
_SEEN, _FILLED = "seen", "filled"
_PICTURE = re.compile(r".*_event_(\d+)\.(png|tif)")


def export_pictures(
    events: Events,
    task: str,
    folder: PathLike,
    channel: str | None = None,
    *,
    progress: Progress = no_progress,
) -> Report:
    """Save a folder of pictures for each class, and the table `labels.csv` that lists them.

    If a model filled in some labels, the classes' folders are inside `seen` and `filled`.

    Parameters
    ----------
    events : Events
        What `open_events` returned.
    task : str
        The name of the task.
    folder : str or Path
        A new or empty folder. Pictures of 8 bits are saved as PNG, and all others as TIFF.
    channel : str, optional
        A name in `events.channels`. The default is the first.
    progress : callable
        Called as `progress(done, total)` while the work goes on.

    Returns
    -------
    Report
        `count` is the number of pictures, and `message` is a sentence for the user.

    Raises
    ------
    HolotomoError
        If no event with a picture has a class, or if the folder is not empty or cannot be written.
    """
    folder, labels = Path(folder), stored_labels(events, task)
    if channel is not None and channel not in events.channels:
        raise HolotomoError(f"{events.path}: It has no channel {channel!r}.")
    events.channel(channel)  # raises for events without images
    indices, filled, classes = labels.indices, labels.filled, labels.classes
    rows = np.flatnonzero(indices >= 0)
    names, apart = file_names(classes), bool(filled[rows].any())
    stem, lines = file_names([events.path.stem])[0], []
    with writing(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise HolotomoError(f"{folder}: This is not an empty folder. Name a new one.")
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        # Written beside its place and then moved there, so that it appears whole or not at all.
        with tempfile.TemporaryDirectory(prefix=".", dir=folder.resolve().parent) as scratch:
            draft = Path(scratch, "pictures")
            for done, row in enumerate(rows.tolist()):
                progress(done, len(rows))
                if (picture := events.crop(row, channel)) is None:
                    continue
                part = (_FILLED if filled[row] else _SEEN) if apart else ""
                place = draft / part / names[indices[row]]
                path = _save(place, f"{stem}_event_{row}", picture)
                line = {"file": path.relative_to(draft).as_posix(), "event": row}
                lines.append(line | {"label": classes[indices[row]], "filled": filled[row]})
            if not lines:
                raise HolotomoError(
                    f'{events.path}: No picture has a class in "{task}". Label some first.'
                )
            write_rows(draft / _TABLE, list(lines[0]), lines)
            record = export_record("labels", events, table=True, task=labels.task, classes=classes)
            write_json(sidecar(draft / _TABLE), record)
            if folder.exists():
                folder.resolve().rmdir()
            shutil.move(draft, folder.resolve())
    note_table(events)
    progress(len(rows), len(rows))
    used = {line["label"] for line in lines}
    message = f"{folder}: {len(lines):,} pictures in {len(used)} classes."
    if left_out := len(rows) - len(lines):
        message += f" Labelled events that have no picture in this channel: {left_out:,}."
    return Report(len(lines), [folder], message)


def from_folder(events: Events, folder: Path) -> Found:
    """Each picture of an export has the class of the folder that it lies in now."""
    table = folder / _TABLE
    if not sidecar(table).is_file():
        raise HolotomoError(
            f"{folder}: It has no {sidecar(table).name}, so it is not known which events these "
            "pictures show. Choose a folder that was exported from this measurement."
        )
    now, classes = rows_now(events, table), recorded_classes(table)
    class_of = dict(zip(file_names(classes), classes, strict=True))
    found: dict[int, tuple[str, bool]] = {}
    for path in sorted(folder.glob("*/**/*_event_*")):
        if path.name.startswith(".") or not (named := _PICTURE.fullmatch(path.name)):
            continue
        if (number := int(named[1])) >= len(now) or now[number] < 0:
            raise HolotomoError(f"{path}: {events.path.name} has no such event now. Remove it.")
        name = class_of.get(path.parent.name, path.parent.name)
        label = name, path.parent.parent == folder / _FILLED
        if found.setdefault(int(now[number]), label) != label:
            raise HolotomoError(f"{path}: This picture is in two folders. Remove one.")
    names = [name for name, _ in found.values()]
    filled = np.array([is_filled for _, is_filled in found.values()], bool)
    return Found(np.array(list(found), int), np.array(names, object), "pictures", classes, filled)


def _save(folder: Path, stem: str, picture: np.ndarray) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    if picture.dtype == np.uint8 and picture.shape[2:] in ((), (3,)):
        Image.fromarray(picture).save(path := folder / f"{stem}.png")
    else:
        tifffile.imwrite(path := folder / f"{stem}.tif", picture)
    return path
