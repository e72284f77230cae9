"""An experiment's file: JSON documents by kind and name, in SQLite.

The file is open only during a read or a write, so it can be moved or synced at any time. A write
changes only its own documents, so two windows on one experiment keep each other's work.
"""

import json
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.io.store import places
from napari_holotomo.io.store.schema import connect, explained, stored_version

SUFFIX = ".holotomo"
FORMAT_VERSION = 1
_APPLICATION_ID = 0x486F4578  # "HoEx"
_SCHEMA = (
    """CREATE TABLE documents (
        kind TEXT NOT NULL, name TEXT NOT NULL, json TEXT NOT NULL, PRIMARY KEY (kind, name))""",
    "CREATE TABLE state (experiment TEXT NOT NULL, revision TEXT NOT NULL)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_PUT = """INSERT INTO documents VALUES (?, ?, ?)
    ON CONFLICT (kind, name) DO UPDATE SET json = excluded.json"""

Changes = Mapping[str, Mapping[str, Any]]  # values by kind and name; None deletes


class ExperimentFile:
    """All documents are also in memory. A write is on disk when it returns, or else it raises.

    Each of the `listeners` is called with the kinds that have changed, on the thread that did it.
    A `detached` one never changes the file. That is for workers, which may be many.
    """

    def __init__(self, path: Path, *, detached: bool = False) -> None:
        self.path, self._detached = path, detached
        self.id = secrets.token_hex(8)
        self.listeners: list[Callable[[set[str]], None]] = []
        self.closed = False
        self._documents: dict[str, dict[str, Any]] = {}
        self._revision = ""  # a new random one with each write; empty until the file is seen
        self._lock = threading.RLock()
        self.refresh()

    def __getitem__(self, kind: str) -> Mapping[str, Any]:
        """The documents of one kind, oldest first. It is a new object after each change."""
        return self._documents.setdefault(kind, {})

    def refresh(self) -> bool:
        """Take in what another window has stored. True if anything changed."""
        with self._lock:
            if places.is_missing(self.path):
                return False
            before = dict(self._documents)
            with self._transaction("read", "BEGIN") as connection:
                if self._has_tables(connection):
                    self._read(connection)
        return self._announce(before)

    def put(self, kind: str, values: Mapping[str, Any]) -> None:
        self.write({kind: values})

    def write(self, changes: Changes) -> None:
        """Store all of the changes or none. If the file has been deleted, it is written anew."""
        changes = json.loads(json.dumps(json_ready(changes)))
        with self._lock:
            if self.closed:
                raise HolotomoError(f"{self.path}: The experiment is closed. Open it again.")
            before = dict(self._documents)
            if not self._detached:
                self._commit(changes)
            for kind, values in changes.items():
                merged = {**self[kind], **values}
                self._documents[kind] = {k: v for k, v in merged.items() if v is not None}
        self._announce(before)

    def copy_to(self, path: Path, changes: Changes) -> None:
        """Write all documents, with some changes, to a new file."""
        with self._lock:
            self.refresh()
            kinds = {*self._documents, *changes}
            ExperimentFile(path).write({k: {**self[k], **changes.get(k, {})} for k in kinds})

    def switch_to(self, path: Path) -> None:
        """Go on in a file that `copy_to` wrote."""
        with self._lock:
            self.path, self._revision = path, ""
        self.refresh()

    def _commit(self, changes: Changes) -> None:
        if places.is_missing(self.path):
            with explained(self.path, "saved", "The experiment"):
                places.create(self.path)
        revision = secrets.token_hex(8)
        with self._transaction("saved", "BEGIN IMMEDIATE") as connection:
            if self._has_tables(connection):
                self._read(connection)
            else:
                for statement in _SCHEMA:
                    connection.execute(statement)
                connection.execute("INSERT INTO state VALUES (?, '')", (self.id,))
                _store(connection, self._documents)
            _store(connection, changes)
            connection.execute("UPDATE state SET revision = ?", (revision,))
        self._revision = revision

    @contextmanager
    def _transaction(self, verb: str, begin: str) -> Iterator[sqlite3.Connection]:
        with (
            explained(self.path, verb, "The experiment"),
            closing(connect(self.path)) as connection,
            connection,
        ):
            connection.execute(begin)
            yield connection

    def _has_tables(self, connection: sqlite3.Connection) -> bool:
        if_foreign = "This is not an experiment. Choose another file."
        version = stored_version(connection, self.path, _APPLICATION_ID, FORMAT_VERSION, if_foreign)
        return version is not None

    def _read(self, connection: sqlite3.Connection) -> None:
        id, revision = connection.execute("SELECT experiment, revision FROM state").fetchone()
        if revision == self._revision:
            return
        if self._revision and id != self.id:
            raise HolotomoError(
                f"{self.path}: Another experiment has replaced this file. Open it again."
            )
        found: dict[str, dict[str, Any]] = {kind: {} for kind in self._documents}
        for kind, name, text in connection.execute("SELECT * FROM documents ORDER BY rowid"):
            found.setdefault(kind, {})[name] = json.loads(text)
        self._documents |= {kind: new for kind, new in found.items() if new != self[kind]}
        self.id, self._revision = id, revision

    def _announce(self, before: dict[str, dict[str, Any]]) -> bool:
        kinds = {
            kind
            for kind, now in list(self._documents.items())
            if now is not before.get(kind) and now != before.get(kind, {})
        }
        if kinds:
            for listener in list(self.listeners):
                listener(kinds)
        return bool(kinds)


class Documents(MutableMapping[str, Any]):
    """The documents of one kind as a dict. It gives copies, so assign a value to store it."""

    def __init__(self, file: ExperimentFile, kind: str) -> None:
        self._file, self._kind = file, kind

    def __getitem__(self, name: str) -> Any:
        return json.loads(json.dumps(self._file[self._kind][name]))

    def __setitem__(self, name: str, value: Any) -> None:
        if json_ready(value) != self._file[self._kind].get(name):
            self._file.put(self._kind, {name: value})

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self[name] = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._file[self._kind])

    def __len__(self) -> int:
        return len(self._file[self._kind])


def _store(connection: sqlite3.Connection, changes: Changes) -> None:
    for kind, values in changes.items():
        for name, value in values.items():
            if value is None:
                connection.execute("DELETE FROM documents WHERE kind=? AND name=?", (kind, name))
            else:
                connection.execute(_PUT, (kind, name, json.dumps(value)))
