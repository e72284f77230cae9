"""The tables of a label file, and SQLite's errors in the user's words."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from napari_holotomo.core.errors import HolotomoError

FORMAT_VERSION = 2  # version 1 has no `details`, and names a recording's frames by number
_APPLICATION_ID = 0x486F6C6F  # "Holo"
_WAIT_S = 20  # for another window's write
_SCHEMA = (
    """CREATE TABLE entries (
        number INTEGER PRIMARY KEY, measurement TEXT NOT NULL, task TEXT NOT NULL,
        id TEXT NOT NULL UNIQUE, time_ns INTEGER NOT NULL, user TEXT NOT NULL, how TEXT NOT NULL,
        target TEXT, events BLOB, labels BLOB, details TEXT)""",
    "CREATE INDEX entries_of_task ON entries (measurement, task, number)",
    """CREATE TABLE documents (
        measurement TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        time_ns INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (measurement, kind, name))""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
)
_FROM_VERSION_1 = ("ALTER TABLE entries ADD COLUMN details TEXT",)


class Entry(NamedTuple):
    """Labels for some events, or a change to the task. `details` is JSON.

    With a `target`, it is the undo or redo of the entry with that id.
    """

    task: str
    id: str
    time_ns: int
    user: str
    how: str
    target: str | None = None
    events: bytes | None = None
    labels: bytes | None = None
    details: str | None = None


COLUMNS = ", ".join(Entry._fields)
ADD = f"INSERT OR IGNORE INTO entries (measurement, {COLUMNS}) VALUES (?{', ?' * 9})"
# Before 3.35, SQLite wants the conflict's columns named.
PUT = """INSERT INTO documents VALUES (?, ?, ?, ?, ?)
    ON CONFLICT (measurement, kind, name) DO UPDATE
    SET time_ns = excluded.time_ns, json = excluded.json WHERE excluded.time_ns > time_ns"""


def encode_rows(rows: np.ndarray) -> bytes:
    steps = np.array(rows, "<i8")
    steps[1:] -= rows[:-1]
    return zlib.compress(steps.tobytes(), 1)


def decode_rows(stored: bytes) -> np.ndarray:
    return np.frombuffer(zlib.decompress(stored), "<i8").cumsum()


def encode_places(places: np.ndarray) -> bytes:
    return zlib.compress(places.astype("<f8", copy=False).tobytes(), 1)


def decode_places(stored: bytes) -> np.ndarray:
    """Rows of frame, y and x."""
    return np.frombuffer(zlib.decompress(stored), "<f8").reshape(-1, 3)


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=_WAIT_S, check_same_thread=False, isolation_level=None
    )
    # The journal stays SQLite's rollback journal: WAL needs shared memory, which network drives
    # lack. EXTRA and fullfsync make a commit survive a power cut.
    try:
        connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


@contextmanager
def looking_into(path: Path) -> Iterator[sqlite3.Connection | None]:
    """A short connection for reading a label file, or None if the file is empty."""
    with explained(path, "read"), closing(connect(path)) as connection:
        yield connection if has_tables(connection, path) else None


def labelled_fingerprints(connection: sqlite3.Connection) -> set[str]:
    return {of for (of,) in connection.execute("SELECT DISTINCT measurement FROM entries")}


def has_tables(connection: sqlite3.Connection, path: Path) -> bool:
    return _version(connection, path) is not None


def stored_version(
    connection: sqlite3.Connection, path: Path, application_id: int, newest: int, if_foreign: str
) -> int | None:
    """The version of a file's format, or None if it is empty. Raises if we cannot read it."""
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != application_id:
        raise HolotomoError(f"{path}: {if_foreign}")
    if version > newest:
        raise HolotomoError(f"{path}: This is from a newer napari-holotomo. Update the plugin.")
    return int(version) if tables else None


def _version(connection: sqlite3.Connection, path: Path) -> int | None:
    if_foreign = "This belongs to another program. Move it away."
    return stored_version(connection, path, _APPLICATION_ID, FORMAT_VERSION, if_foreign)


@contextmanager
def explained(path: Path, verb: str, what: str = "Labels and gates") -> Iterator[None]:
    """Turn SQLite's errors into "`what` could not be `verb`", with advice."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            advice = "The file is damaged. Restore it from a backup, or move it away to start anew."
        elif name.startswith("SQLITE_BUSY"):
            advice = "Close the other program that holds it, and try again."
        else:
            advice = "Free some space or reconnect the drive, and try again."
        raise HolotomoError(f"{path}: {what} could not be {verb} ({error}). {advice}") from error


@contextmanager
def transaction(connection: sqlite3.Connection, path: Path) -> Iterator[None]:
    """Commits, or rolls back. An empty file gets its tables."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        if (version := _version(connection, path)) != FORMAT_VERSION:
            for statement in _SCHEMA if version is None else _FROM_VERSION_1:
                connection.execute(statement)
            # Only when it changes: SQLite then has to prepare every statement again.
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        yield
