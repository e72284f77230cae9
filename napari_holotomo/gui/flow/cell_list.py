"""The cells of a results folder as the Flow dock lists them, and where that folder goes."""

import hashlib
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.events.base import Events
from napari_holotomo.events.sources.kinds import is_population
from napari_holotomo.events.sources.results import ResultEvents
from napari_holotomo.io.output import bare_name
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.store.places import can_write, data_folder
from napari_holotomo.io.tables.writer import saving_table, write_rows
from napari_holotomo.workflows.cells import columns_of


@dataclass(eq=False)
class CellList:
    """`tracks` has rows (frame, y, x) for each of the `rows`. Both grow during a run.

    While `replacing`, the folder still holds the earlier run's cells, not these.
    """

    folder: Path
    record: dict[str, Any] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)
    tracks: list[np.ndarray] = field(default_factory=list)
    finished: bool = False
    replacing: bool = False

    @classmethod
    def read(cls, folder: Path) -> "CellList":
        cells = results.read_cells(folder)
        rows, tracks = [row for row, _ in cells], [trail.path for _, trail in cells]
        record = results.read_record(folder) or {}
        return cls(folder, record, rows, tracks, results.is_complete(folder))

    @classmethod
    def of(cls, events: Events | None) -> "CellList | None":
        if not is_population(events):
            return None
        rows, tracks = list(events.rows), list(events.tracks)
        return cls(events.path, events.record, rows, tracks, events.finished)

    @property
    def statuses(self) -> list[tuple[str, int]]:
        """The measured cells first, then the commonest reason."""
        counts = Counter(row["status"] for row in self.rows)
        return sorted(counts.items(), key=lambda pair: (pair[0] != "ok", -pair[1]))

    def same_as(self, events: ResultEvents) -> bool:
        """Whether the open `events` are these cells, and all of them."""
        same_run = not self.record or self.record.get("run") == events.record.get("run")
        return same_run and (len(events), events.finished) == (len(self.rows), self.finished)

    def video(self) -> Path | None:
        """Where the video was, or else where it is if it has moved along with the results."""
        if not (name := self.record.get("inputs", {}).get("recording", {}).get("path")):
            return None
        was = Path(name)
        places = (was, self.folder.parent / was.name, self.folder / was.name)
        return next(filter(os.path.exists, places), None)


def usual_folder(video: Path, tomograms: bool) -> Path:
    """The default results folder. Runs with and without tomograms each have their own."""
    video = video.absolute()
    name = bare_name(video)
    name += "_cells" if tomograms else "_cells_2d"
    if results.is_finished(beside := video.parent / name) or can_write(beside):
        return beside
    place = hashlib.sha256(os.fsencode(video.parent)).hexdigest()[:8]  # names recur
    return data_folder() / "results" / place / name


def save_table(path: Path, folder: Path) -> None:
    """A copy of the folder's table, with the record of how it was made."""
    cells = CellList.read(folder)
    ours = [folder / name for name in (results.TABLE, results.RECORD, results.DATABASE)]
    record = provenance("events", {"results": folder}, run=cells.record, finished=cells.finished)
    with saving_table(path, record, overwrite=True, inputs=ours) as draft:
        write_rows(draft, columns_of(cells.rows), cells.rows)
