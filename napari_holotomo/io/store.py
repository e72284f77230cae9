"""The SQLite file that holds a measurement's labels, gates and history.

Labels are a log that only grows, and every entry has its own id. So two files for the same events
are merged by copying the entries that one lacks, and nothing is ever overwritten. That is how
labels follow a renamed, moved or copied measurement, or one on a read-only drive.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from napari_holotomo.errors import HolotomoError
from napari_holotomo.io import store_places
from napari_holotomo.io.provenance import json_ready

FORMAT_VERSION = 1
_APPLICATION_ID = 0x486F6C6F  # "Holo"
_WAIT_S = 20  # for another window's write
_SCHEMA = (
    """CREATE TABLE entries (
        number INTEGER PRIMARY KEY, measurement TEXT NOT NULL, task TEXT NOT NULL,
        id TEXT NOT NULL UNIQUE, time_ns INTEGER NOT NULL, user TEXT NOT NULL, how TEXT NOT NULL,
        target TEXT, events BLOB, labels BLOB)""",
    "CREATE INDEX entries_of_task ON entries (measurement, task, number)",
    """CREATE TABLE documents (
        measurement TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        time_ns INTEGER NOT NULL, json TEXT NOT NULL, PRIMARY KEY (measurement, kind, name))""",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class Entry(NamedTuple):
    """Labels for some events; or, with a `target`, the undo or redo of the entry with that id."""

    task: str
    id: str
    time_ns: int
    user: str
    how: str
    target: str | None = None
    events: bytes | None = None
    labels: bytes | None = None


_COLUMNS = ", ".join(Entry._fields)
_ADD = f"INSERT OR IGNORE INTO entries (measurement, {_COLUMNS}) VALUES (?{', ?' * 8})"
_PUT = """INSERT INTO documents VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET time_ns = excluded.time_ns, json = excluded.json WHERE excluded.time_ns > time_ns"""


class Store:
    """What users made of the events with this fingerprint. The file appears with the first write.

    A write is on disk when it returns, or raises and has changed nothing. `notes` tell the user
    of anything unusual about where things are kept.
    """

    def __init__(self, measurement: Path, fingerprint: str, read_only: bool = False) -> None:
        self.fingerprint = fingerprint
        self.notes: list[str] = []
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._announced = False
        self._refusal = ""
        self._read_only = read_only
        self.path = beside = store_places.beside(measurement)
        if not store_places.can_write(beside):
            self.path = store_places.in_user_folder(fingerprint)
            self.notes.append(
                f"The folder is read-only, so labels and gates are kept in {self.path}."
            )
        self._merge([p for p in store_places.candidates(beside, fingerprint) if p != self.path])

    def add(self, entry: Entry) -> None:
        with self._writing() as connection:
            connection.execute(_ADD, (self.fingerprint, *entry))

    def entries(self, task: str, after: int = 0) -> tuple[list[Entry], int]:
        """A task's entries since an earlier call, and the `after` for the next one."""
        rows = self._select(
            f"number, {_COLUMNS} FROM entries", "AND task = ? AND number > ?", task, after
        )
        return [Entry(*row[1:]) for row in rows], max((row[0] for row in rows), default=after)

    def tasks(self) -> list[str]:
        return [row[0] for row in self._select("DISTINCT task FROM entries")]

    def documents(self, kind: str) -> dict[str, Any]:
        """The JSON values of one kind (gates, say) by name, in the order that they were made."""
        rows = self._select("name, json FROM documents", "AND kind = ? ORDER BY rowid", kind)
        return {name: json.loads(text) for name, text in rows if text != "null"}

    def put(self, kind: str, values: Mapping[str, Any]) -> None:
        """Store JSON values by name, all or none. None deletes; other names stay as they are."""
        with self._writing() as connection:
            latest = connection.execute("SELECT max(time_ns) FROM documents").fetchone()[0]
            now = max(time.time_ns(), (latest or 0) + 1)  # clocks differ between computers
            for name, value in values.items():
                text = json.dumps(json_ready(value))
                connection.execute(_PUT, (self.fingerprint, kind, name, now, text))

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
            self._connection, self._refusal = None, "The measurement is closed. Open it again."

    def _merge(self, others: list[Path]) -> None:
        entries: list[Any] = []
        documents: list[Any] = []
        mine = "WHERE measurement = ? ORDER BY rowid", (self.fingerprint,)
        for path in others:
            try:
                with _explained(path, "read"), closing(_connect(path)) as other:
                    if _has_tables(other, path):
                        query = f"SELECT measurement, {_COLUMNS} FROM entries {mine[0]}"
                        entries += other.execute(query, mine[1]).fetchall()
                        documents += other.execute(f"SELECT * FROM documents {mine[0]}", mine[1])
            except HolotomoError as error:
                if path in store_places.announced(self.fingerprint):
                    self.notes.append(str(error))
        if entries or documents:
            self._copy_in(entries, documents)
        elif self.path.exists() and not self._read_only:
            store_places.announce(self.fingerprint, self.path)

    def _copy_in(self, entries: list[Any], documents: list[Any]) -> None:
        try:
            with self._writing() as connection:
                connection.executemany(_ADD, entries)
                connection.executemany(_PUT, documents)
        except HolotomoError as error:
            # On a full disk the labels can still be seen and exported.
            memory = sqlite3.connect(":memory:", check_same_thread=False, isolation_level=None)
            with _explained(self.path, "read"):
                if self.path.exists() and _has_tables(self._open(), self.path):
                    self._open().backup(memory)
                else:
                    memory.executescript(";".join(_SCHEMA))
            memory.executemany(_ADD, entries)
            memory.executemany(_PUT, documents)
            self.close()
            self._connection, self._refusal = memory, str(error)
            if not self._read_only:
                self.notes.append(str(error))

    def _select(self, what: str, where: str = "", *values: Any) -> list[Any]:
        with self._lock, _explained(self.path, "read"):
            if self._connection is None and not self._refusal and not self.path.exists():
                return []
            if not _has_tables(self._open(), self.path):
                return []
            query = f"SELECT {what} WHERE measurement = ? {where}"
            return self._open().execute(query, (self.fingerprint, *values)).fetchall()

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        with self._lock, _explained(self.path, "saved"):
            if self._refusal:
                raise HolotomoError(self._refusal)
            if self._read_only:
                raise HolotomoError("The measurement was opened read-only. Open it again.")
            if self._connection is None:
                store_places.make_room(self.path)
            connection = self._open()
            with connection:  # commits, or rolls back
                connection.execute("BEGIN IMMEDIATE")
                if not _has_tables(connection, self.path):
                    for statement in _SCHEMA:
                        connection.execute(statement)
                if not self._announced:  # first, so that no kill leaves labels unlisted
                    self._announced = store_places.announce(self.fingerprint, self.path)
                yield connection

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            if self._refusal:
                raise HolotomoError(self._refusal)
            self._connection = _connect(self.path)
        return self._connection


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, _WAIT_S, check_same_thread=False, isolation_level=None)
    # The journal stays SQLite's rollback journal: WAL needs shared memory, which network drives
    # lack. EXTRA and fullfsync make a commit survive a power cut.
    try:
        connection.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON")
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _has_tables(connection: sqlite3.Connection, path: Path) -> bool:
    application, version, tables = connection.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    if tables and application != _APPLICATION_ID:
        raise HolotomoError(f"{path}: This belongs to another program. Move it away.")
    if version > FORMAT_VERSION:
        raise HolotomoError(f"{path}: This is from a newer napari-holotomo. Update the plugin.")
    return bool(tables)


@contextmanager
def _explained(path: Path, verb: str) -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            advice = "The file is damaged. Restore it from a backup, or move it away to start anew."
        elif name.startswith("SQLITE_BUSY"):
            advice = "Close the other program that holds it, and try again."
        else:
            advice = "Free some space or reconnect the drive, and open the measurement again."
        raise HolotomoError(
            f"{path}: Labels and gates could not be {verb} ({error}). {advice}"
        ) from error
