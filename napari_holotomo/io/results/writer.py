"""Filling a results folder, so that a kill at any moment loses only the cells under way.

A cell's files are drafted, its row is committed, and then the drafts take their names. So a file
with a result's name is always whole and never made again, and `cells.csv` comes last.

A run that replaces another is written into a hidden subfolder. The earlier results are removed
only when the new ones are whole.
"""

import errno
import io
import json
import os
import re
import shutil
import sqlite3
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from napari_holotomo import __version__
from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.io.drafts import remove_abandoned_drafts, try_writing_in
from napari_holotomo.io.output import PathLike, writing
from napari_holotomo.io.provenance import json_ready, write_json
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import DATABASE, RECORD, TABLE, Picture, Row, Trail
from napari_holotomo.io.results.tomograms import is_tomogram
from napari_holotomo.io.tables.writer import write_rows

_LOCK, _DRAFT = ".holotomo-cells.lock", ".holotomo-cells-{}.part"
_REPLACEMENT = ".holotomo-new"
_CELL_FILE = re.compile(
    rf"cell_\d{{4,}}(\.ome\.tif|_inclusions\.csv)|{results.CROPS}/cell_\d{{4,}}_\w+\.ome\.tif"
)


@dataclass(frozen=True, eq=False)
class FinishedCell:
    """`files` gives, for each name within the folder, a function that writes that file."""

    row: Row
    trail: Trail = results.NOWHERE
    pictures: Mapping[str, Picture] = field(default_factory=dict)
    files: Mapping[str, Callable[[Path], None]] = field(default_factory=dict)


@contextmanager
def writing_results(
    folder: PathLike,
    job: Mapping[str, Any] | None,
    *,
    overwrite: bool = False,
    inputs: Iterable[PathLike] = (),
    keep_finished: bool = False,
    wait_s: float = 1,
) -> Iterator["ResultsWriter"]:
    """Hold the folder for one run. An unfinished run of an equal `job` is taken up again.

    Earlier results stay as they are until `finish`, so a failure never costs them.
    """
    folder = Path(folder)
    with _holding(folder, wait_s):
        try:
            yield ResultsWriter(folder, job, overwrite, inputs, keep_finished)
        finally:
            with suppress(OSError):
                if {path.name for path in (folder / _REPLACEMENT).iterdir()} <= {RECORD}:
                    _discard_replacement(folder)  # it holds no cell to go on from


def stored_records(folder: PathLike) -> dict[Path, dict[str, Any]]:
    """The record of each run in this folder, by its place. A run that replaces another is first."""
    records = {}
    for place in (Path(folder) / _REPLACEMENT, Path(folder)):
        with suppress(HolotomoError, OSError):  # writing_results reports what is wrong
            records[place] = results.read_record(place)
    return {place: record for place, record in records.items() if record}


def stored_jobs(folder: PathLike) -> list[dict[str, Any]]:
    return [record["job"] for record in stored_records(folder).values() if record.get("job")]


def resumable_jobs(folder: PathLike) -> list[dict[str, Any]]:
    """As `stored_jobs`, without that of a run which is complete."""
    jobs = stored_jobs(folder)
    with suppress(HolotomoError, OSError):
        if results.is_complete(folder) and (results.read_record(folder) or {}).get("job"):
            return jobs[:-1]
    return jobs


@contextmanager
def _holding(folder: Path, wait_s: float = 1) -> Iterator[None]:
    """Create and lock the folder. A new one is removed again if it stays empty."""
    new_folders = [path for path in (folder, *folder.absolute().parents) if not path.exists()]
    lock = FileLock(folder / _LOCK, timeout=wait_s)
    try:
        with writing(folder):
            nearest = next(p for p in (folder, *folder.absolute().parents) if p.exists())
            if not nearest.is_dir():
                raise HolotomoError(
                    f"{folder}: {nearest} is a file, not a folder. Choose a folder."
                )
            folder.mkdir(parents=True, exist_ok=True)
            remove_abandoned_drafts(folder)
            try_writing_in(folder)  # on Windows, the lock takes "access denied" for another run
            try:
                lock.acquire()
            except Timeout:
                raise HolotomoError(
                    f"{folder}: Another run is writing here. Wait for it, or choose another folder."
                ) from None
        yield
    finally:
        if lock.is_locked:
            with suppress(OSError):  # beside results it stays, so that all runs lock one file
                if not (folder / RECORD).exists():
                    (folder / _LOCK).unlink()
            lock.release()
        for path in new_folders:
            with suppress(OSError):  # only if it is empty
                path.rmdir()


class ResultsWriter:
    """`done` holds the cells that an earlier run of this job finished.

    `replaces` says whether other results are in the way. `work_folder` holds this run's files so
    far: it is `folder`, or the hidden subfolder until those other results have been replaced.
    """

    def __init__(
        self,
        folder: Path,
        job: Mapping[str, Any] | None,
        overwrite: bool,
        inputs: Iterable[PathLike],
        keep_finished: bool,
    ) -> None:
        self.folder = self.work_folder = folder
        self._job = json_ready(job)
        self.done: set[int] = set()
        self.frame_hashes: Mapping[int, int] = {}  # by number; those of a cell are stored with it
        self.replaces = False
        with self._saving():
            replacement = folder / _REPLACEMENT
            if was_cut_short := results.is_finished(replacement):
                _move_into_place(folder)
            if overwrite and self._is_our_job(results.read_record(replacement) or {}):
                self.work_folder, self.replaces = replacement, True
            self.record = results.read_record(self.work_folder) or {}
            self.resumed = self.begun = self._is_our_job(self.record) and (
                keep_finished or was_cut_short or not results.is_complete(self.work_folder)
            )
            if self.resumed:
                self._recover()
            else:
                self.replaces = self._check(overwrite, inputs)

    def begin(self, record: Mapping[str, Any]) -> None:
        """Start a new run, unless this one continues an earlier one."""
        if self.begun:
            return
        with self._saving():
            _discard_replacement(self.folder)
            if self.replaces:
                self.work_folder = self.folder / _REPLACEMENT
                self.work_folder.mkdir()
            self.record = {**record, "run": uuid.uuid4().hex, "job": self._job}
            self.write_record()
        self.begun = True

    def write_record(self) -> None:
        self.write(RECORD, lambda path: write_json(path, self.record))

    def reopen(self, first_cell: int) -> None:
        """Make a finished run unfinished again, without the cells from this number on."""
        with self._saving():
            (self.work_folder / TABLE).unlink(missing_ok=True)
            for cell, names in _files_by_cell(self.work_folder):
                if cell >= first_cell:
                    for name in names:
                        (self.work_folder / name).unlink(missing_ok=True)
            with results.database(self.work_folder / DATABASE) as connection:
                connection.executescript(f"BEGIN IMMEDIATE; {results.SCHEMA}")
                for table in ("cells", "images"):
                    connection.execute(f"DELETE FROM {table} WHERE cell >= ?", (first_cell,))
        self.done = {cell for cell in self.done if cell < first_cell}

    def add(self, cell: FinishedCell) -> None:
        number, trail = cell.row["cell"], cell.trail
        with self._saving():
            try:
                for name, write in cell.files.items():
                    self._draft(name, write)
                with results.database(self.work_folder / DATABASE) as connection:
                    connection.executescript(f"BEGIN IMMEDIATE; {results.SCHEMA}")
                    texts = json.dumps(json_ready(cell.row)), json.dumps(list(cell.files))
                    place = trail.frame, trail.radius_px, trail.path.astype("<f8").tobytes()
                    connection.execute(
                        "REPLACE INTO cells VALUES (?, ?, ?, ?, ?, ?, ?)",
                        (number, self.record["run"], *texts, *place),
                    )
                    connection.executemany(
                        "REPLACE INTO images VALUES (?, ?, ?, ?, ?, ?, ?)",
                        [(number, name, *_packed(p)) for name, p in cell.pictures.items()],
                    )
                    hashes = self.frame_hashes
                    frames = range(int(trail.path[0, 0]), int(trail.path[-1, 0]) + 1)
                    connection.executemany(
                        "REPLACE INTO frames VALUES (?, ?)",
                        [(frame, hashes[frame]) for frame in frames if frame in hashes],
                    )
            except BaseException:
                _remove_drafts(self.work_folder)
                raise
            for name in cell.files:
                self._publish(name)

    def finish(self, columns: Sequence[str], rows: Iterable[Row], **details: Any) -> None:
        """Write the table, and put the results in place of those that they replace."""
        self.record |= details
        if self.record.get("version", __version__) != __version__:
            self.record["finished_by_version"] = __version__
        with self._saving():
            try:
                self._draft(RECORD, lambda path: write_json(path, self.record))
                self._draft(TABLE, lambda path: write_rows(path, columns, rows))
                # A run whose failed cells or recordings were tried again has a table already.
                (self.work_folder / TABLE).unlink(missing_ok=True)
                self._publish(RECORD)
                self._publish(TABLE)
            finally:
                _remove_drafts(self.work_folder)
            if self.replaces:
                _move_into_place(self.folder)
                self.work_folder = self.folder

    def write(self, name: str, write: Callable[[Path], None]) -> None:
        """One more file, whole or not at all."""
        with self._saving():
            try:
                self._draft(name, write)
                self._publish(name)
            finally:
                _remove_drafts(self.work_folder)

    def _is_our_job(self, record: Mapping[str, Any]) -> bool:
        return self._job is not None and record.get("job") == self._job

    def _check(self, overwrite: bool, inputs: Iterable[PathLike]) -> bool:
        """Whether files are in the way. Raises if they may not be replaced."""
        taken = [self.folder / name for name in (TABLE, RECORD, DATABASE)]
        taken = [path for path in taken if path.exists()] + _named_like_ours(self.folder)
        resolved = {path.resolve() for path in taken}
        for path in map(Path, inputs) if taken else ():
            if path.resolve() in resolved:
                raise HolotomoError(f"{path}: This is an input. Choose another results folder.")
        for path in taken:
            if not path.is_file():
                raise HolotomoError(f"{path}: This is a folder. Choose another results folder.")
        if taken and not overwrite:
            if not self.record:
                found = f"{taken[0]}: This file exists"
            elif results.is_complete(self.work_folder):
                found = f"{self.folder}: It holds finished results, and {TABLE} exists"
            else:
                found = f"{self.folder}: It holds an unfinished run of other input or settings"
            raise OutputExistsError.of(found, "Choose another folder, or replace it")
        return bool(taken)

    def _recover(self) -> None:
        for cell, names in _files_by_cell(self.work_folder):
            for name in names:
                if self._draft_path(name).exists() and not (self.work_folder / name).exists():
                    self._publish(name)
            if all((self.work_folder / name).is_file() for name in names):
                self.done.add(cell)
            else:  # removed since. Without its row, no half-written draft can pass for whole.
                with results.database(self.work_folder / DATABASE) as connection:
                    connection.execute("DELETE FROM cells WHERE cell = ?", (cell,))
        _remove_drafts(self.work_folder)

    def _draft_path(self, name: str) -> Path:
        return self.work_folder / _DRAFT.format(Path(name).name)

    def _draft(self, name: str, write: Callable[[Path], None]) -> None:
        write(self._draft_path(name))
        with self._draft_path(name).open("r+b") as stream:
            os.fsync(stream.fileno())

    def _publish(self, name: str) -> None:
        (self.work_folder / name).parent.mkdir(exist_ok=True)
        self._draft_path(name).replace(self.work_folder / name)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        with writing(self.folder):
            try:
                yield
            except sqlite3.Error as error:
                full = getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_FULL
                raise OSError(errno.ENOSPC if full else errno.EIO, str(error)) from error


def _move_into_place(folder: Path) -> None:
    """Replace the folder's results by the whole new ones. If cut short, it can be run again.

    The new record moves first, which marks that the earlier results are gone. The table moves
    last, which marks that all is in place.
    """
    new = folder / _REPLACEMENT
    if record := results.read_record(new):
        _remove_results(folder, also_in=record.get("recordings", ()))
        (new / RECORD).replace(folder / RECORD)
    files = [path for path in new.rglob("*") if path.is_file() and path != new / TABLE]
    for path in [*sorted(files, key=lambda path: path.name == TABLE), new / TABLE]:
        target = folder / path.relative_to(new)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.replace(target)
    _discard_replacement(folder)


def _discard_replacement(folder: Path) -> None:
    if (new := folder / _REPLACEMENT).exists():
        for name in (TABLE, RECORD):  # first, so that what is left of it cannot pass for a run
            (new / name).unlink(missing_ok=True)
        shutil.rmtree(new)


def _remove_results(folder: Path, also_in: Iterable[str] = ()) -> None:
    """Remove our own files. Those that name the others go last, in case this is cut short."""
    (folder / TABLE).unlink(missing_ok=True)
    subfolders = {*results.recording_folders(folder), *(folder / Path(n).name for n in also_in)}
    for inner in filter(Path.is_dir, sorted(subfolders)):
        with _holding(inner):
            _discard_replacement(inner)
            _remove_results(inner)
        with suppress(OSError):  # only if it is empty
            inner.rmdir()
    ours: set[Path] = set()
    with suppress(HolotomoError):  # a damaged database can be replaced too
        ours = {folder / name for _, names in _files_by_cell(folder) for name in names}
    for path in _named_like_ours(folder):
        if path in ours or is_tomogram(path):
            path.unlink()
    if (results.read_record(folder) or {}).get("analysis", {}).get("tomograms") is False:
        with suppress(OSError):
            (folder / results.CROPS).rmdir()
    _remove_drafts(folder)
    for name in (f"{DATABASE}-journal", DATABASE, RECORD):
        (folder / name).unlink(missing_ok=True)


def _files_by_cell(folder: Path) -> list[tuple[int, list[str]]]:
    found = results.select(folder, "cell, files FROM cells")
    return [(cell, list(filter(_CELL_FILE.fullmatch, json.loads(n)))) for cell, n in found]


def _named_like_ours(folder: Path) -> list[Path]:
    paths = [*folder.glob("cell_*"), *folder.glob(f"{results.CROPS}/cell_*")]
    return sorted(p for p in paths if _CELL_FILE.fullmatch(p.relative_to(folder).as_posix()))


def _remove_drafts(folder: Path) -> None:
    for path in folder.glob(_DRAFT.format("*")):
        path.unlink(missing_ok=True)


def _packed(picture: Picture) -> tuple[Any, ...]:
    stream = io.BytesIO()
    np.save(stream, picture.image, allow_pickle=False)
    pixel_um = float(picture.pixel_size_um)
    side_um = max(picture.image.shape) * pixel_um
    return pixel_um, side_um, *map(float, picture.centre), stream.getvalue()
