"""What all exports share: their record and report, and the files that they must not replace."""

import secrets
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.exchange.origin import origin
from napari_holotomo.events.labels import UNSURE, Labels
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import Inputs, provenance
from napari_holotomo.io.rtdc.writer import Contents


@dataclass(frozen=True)
class Report:
    """How many labels or events went in or out, the files written, and words for the user."""

    count: int
    paths: list[Path]
    message: str

    def __str__(self) -> str:
        return self.message


def as_subset(contents: Contents) -> Contents:
    """A part of a run needs its own identifier, or dclab could take it for the whole as a basin."""
    experiment = dict(contents.metadata.get("experiment", {}))
    run = experiment.get("run identifier", "")
    experiment["run identifier"] = f"{run}_holotomo-{secrets.token_hex(4)}".lstrip("_")
    return replace(contents, metadata=contents.metadata | {"experiment": experiment})


def export_record(
    kind: str, events: Events, inputs: Inputs | None = None, table: bool = False, **details: Any
) -> dict[str, Any]:
    if "emodulus" in events:
        details["elasticity"] = getattr(events, "elasticity", None)
    for name in events.added.names:
        about = {key: v for key, v in events.added.about(name).items() if key != "validation"}
        details.setdefault("computed_features", {})[name] = about
    inputs = {"measurement": events.path, **(inputs or {})}
    return provenance(kind, inputs, notes=events.notes, **details, **origin(events, table=table))


def protected_files(events: Events) -> list[PathLike]:
    files: list[PathLike] = [*events.files, events.store.path]
    if reference := events.store.documents("settings").get("phase", {}).get("reference"):
        files.append(reference)
    if reading := getattr(events, "reading", None):
        with reading() as dataset:
            files += _basin_files(dataset)
    return files


def _basin_files(dataset: Any) -> Iterator[PathLike]:
    for basin in dataset.basins:
        if basin.basin_type == "file":
            yield basin.location
            yield from _basin_files(basin.ds)


def stored_labels(events: Events, task: str, by: str | None = None) -> Labels:
    labels = events.labels(task, by=by)
    if labels.task not in (tasks := events.tasks):
        others = f"Its tasks are {', '.join(tasks)}." if tasks else "Nothing is labelled in it yet."
        raise HolotomoError(f'{events.path}: It has no task "{labels.task}". {others}')
    if labels.by and labels.by not in labels.people:
        raise HolotomoError(f'{events.path}: {labels.by} has no answers in "{labels.task}".')
    return labels


def tally(indices: np.ndarray, classes: list[str]) -> str:
    """Such as "3 yes and 5 no"."""
    counts = [f"{np.count_nonzero(indices == n):,} {name}" for n, name in enumerate(classes)]
    *first, last = counts[::-1] if classes == ["no", "yes"] else counts
    unsure = np.count_nonzero(indices == UNSURE)
    return f"{', '.join(first)} and {last}" + (f", and {unsure:,} unsure," if unsure else "")


def chosen_suffix(path: Path, *allowed: str) -> str:
    if path.suffix.lower() not in allowed:
        raise HolotomoError(f"{path}: End the name in {' or '.join(allowed)} to choose the format.")
    return path.suffix.lower()
