"""What a results folder holds, and reading it, also while a run is filling it."""

import hashlib
import io
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import parse_provenance
from napari_holotomo.io.reading import reading

TABLE, RECORD, DATABASE = "cells.csv", "cells.csv.json", "cells.sqlite"
CROPS = "crops"
REPLACED = "These results have been replaced. Open them again."
SCHEMA = """
CREATE TABLE IF NOT EXISTS cells (
    cell INTEGER PRIMARY KEY, run TEXT NOT NULL, row TEXT NOT NULL, files TEXT NOT NULL,
    frame INTEGER NOT NULL, radius_px REAL NOT NULL, track BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS images (
    cell INTEGER NOT NULL, channel TEXT NOT NULL, pixel_size_um REAL NOT NULL,
    side_um REAL NOT NULL, y REAL NOT NULL, x REAL NOT NULL, npy BLOB NOT NULL,
    PRIMARY KEY (cell, channel));
CREATE TABLE IF NOT EXISTS frames (frame INTEGER PRIMARY KEY, hash INTEGER NOT NULL);
"""
_WAIT_S = 60  # for another program's turn at the database

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Picture:
    """A small image of a cell, whose `centre` is `(y, x)` in its pixels."""

    image: np.ndarray
    pixel_size_um: float
    centre: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Trail:
    """A cell's track. `path` has rows `(frame, y, x)` in camera pixels; `frame` shows it best."""

    path: np.ndarray
    frame: int
    radius_px: float


# The one cell of a series has no position to tell: it is the same wherever it lies.
NOWHERE = Trail(np.zeros((1, 3)), 0, 0.0)


def tomogram_name(cell: int) -> str:
    return f"cell_{cell:04d}.ome.tif"


def inclusions_name(cell: int) -> str:
    return f"cell_{cell:04d}_inclusions.csv"


def read_record(folder: PathLike) -> dict[str, Any] | None:
    """The provenance of the folder's run, finished or not, or None if it has none."""
    path = Path(folder) / RECORD
    if not path.is_file():
        return None
    with reading(path):
        return parse_provenance(path.read_text(encoding="utf-8", errors="replace"))


def is_finished(folder: PathLike) -> bool:
    """Whether the run has come to its end, which is when it writes the table."""
    return (Path(folder) / TABLE).is_file()


def is_complete(folder: PathLike) -> bool:
    """Whether it has finished, with no failed cell or recording left to try again."""
    return is_finished(folder) and not (read_record(folder) or {}).get("failed")


def recording_folders(folder: PathLike) -> list[Path]:
    """The results folder of each recording in a batch. Empty for any other folder."""
    names = (read_record(folder) or {}).get("recordings", {})
    return [path for name in names if ((path := Path(folder) / Path(name).name) / RECORD).is_file()]


def read_rows(folder: PathLike) -> list[Row]:
    """The rows of the cells that are done, in order."""
    return [json.loads(row) for (row,) in select(folder, "row FROM cells ORDER BY cell")]


def read_cells(folder: PathLike) -> list[tuple[Row, Trail]]:
    """The row and the track of each cell that is done, in order."""
    found = select(folder, "row, track, frame, radius_px FROM cells ORDER BY cell")
    return [
        (json.loads(row), Trail(np.frombuffer(track, "<f8").reshape(-1, 3), frame, radius_px))
        for row, track, frame, radius_px in found
    ]


def frame_hash(image: np.ndarray) -> int:
    """A hash of an even sample of the pixels. Stored labels depend on it, so it must not change."""
    rows, columns = (1 + side // 96 for side in image.shape[:2])
    digest = hashlib.sha256(image[::rows, ::columns].astype("<f4").tobytes()).digest()
    return int.from_bytes(digest[:8], "little") >> 1


def read_frame_hashes(folder: PathLike) -> np.ndarray:
    """A row of number and `frame_hash` for each frame with a cell. Version 1 kept none."""
    has_table = select(folder, "1 FROM sqlite_master WHERE name = 'frames'")
    rows = select(folder, "frame, hash FROM frames") if has_table else []
    return np.array(rows, np.int64).reshape(-1, 2)


def read_picture(folder: PathLike, run: str, cell: int, channel: str) -> Picture:
    found = select(
        folder,
        "npy, pixel_size_um, y, x FROM images JOIN cells USING (cell) "
        "WHERE run = ? AND cell = ? AND channel = ?",
        (run, cell, channel),
    )
    if not found:
        raise HolotomoError(f"{folder}: {REPLACED}")
    npy, pixel_size_um, y, x = found[0]
    return Picture(np.load(io.BytesIO(npy), allow_pickle=False), pixel_size_um, (y, x))


def select(folder: PathLike, query: str, values: tuple[Any, ...] = ()) -> list[Any]:
    path = Path(folder) / DATABASE
    if not path.is_file():
        return []
    with reading(path), database(path) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            return []
        return connection.execute(f"SELECT {query}", values).fetchall()


@contextmanager
def database(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction. Nobody keeps the file open, as Windows could then not replace it."""
    with closing(sqlite3.connect(path, timeout=_WAIT_S)) as connection, connection:
        yield connection
