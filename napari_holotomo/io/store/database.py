"""The SQLite file that holds a measurement's labels, gates and history.

Labels are a log that only grows, and every entry has its own id. So two files for the same events
are merged by copying the entries that one lacks, and nothing is ever overwritten. That is how
labels follow a renamed, moved or copied measurement, or one on a read-only drive, and how a label
file that is deleted or replaced while it is open gets them back.
"""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.provenance import json_ready
from napari_holotomo.io.store import places
from napari_holotomo.io.store.schema import (
    ADD,
    PUT,
    Entry,
    connect,
    explained,
    has_tables,
    labelled_fingerprints,
    looking_into,
    transaction,
)

_Documents = dict[tuple[str, str], tuple[int, str]]  # time and JSON, by kind and name


class Growth(NamedTuple):
    """Matches labels to a file that has since grown, because it was still being recorded.

    `start` is a hash that stays the same as the file grows. `fingerprint_at(*extent)` is the
    fingerprint that the file had at an earlier size, or None if it never had that size.
    """

    start: str
    extent: tuple[int | str, ...]
    fingerprint_at: Callable[..., str | None]


class Store:
    """The labels, gates and settings of the events that have this fingerprint.

    The file is created by the first write. A write is on disk when it returns, or else it raises
    and changes nothing. `notes` tell the user about anything unusual. `unmatched` lists label files
    that seem meant for this measurement, but whose events differ. `before_label` is called before
    each label is stored, and may raise to refuse it.
    """

    def __init__(
        self,
        measurement: Path,
        fingerprint: str,
        read_only: bool = False,
        growth: Growth | None = None,
    ) -> None:
        self.fingerprint = fingerprint
        self.notes: list[str] = []
        self.unmatched: list[Path] = []
        self.ambiguous_tasks: set[str] = set()  # with labels that fit several events
        self.before_label: Callable[[], None] = lambda: None
        self._read_only, self._growth = read_only, growth
        self._keys = [fingerprint, *([growth.start] if growth else [])]  # in the index
        self._fingerprints = [fingerprint]  # and those of the same file when it was shorter
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._identity: tuple[int, int] | None = None  # of the file that it has open
        self._is_indexed = self._closed = False
        # All that has ever been seen, in any file. Our own file may lack some of it.
        self._entries: dict[str, tuple[str, Entry]] = {}
        self._shown: list[Entry] = []  # with our rows
        self._documents: _Documents = {}
        self._last: tuple[int, str] | None = None  # the last row read, with its id
        self._file_lacks_rows = self._has_backup = False
        self.path = beside = places.beside(measurement)
        if not places.can_write(beside):
            self.path = places.in_user_folder(fingerprint)
            self.notes.append(
                f"The folder or its label file is read-only, so labels and gates are kept in "
                f"{self.path}."
            )
        self._beside, self._given = beside, list[Path]()
        self._merge(beside)

    def add(self, entry: Entry) -> None:
        self.before_label()
        with self._lock:
            with self._writing() as connection:
                connection.execute(ADD, (self.fingerprint, *entry))
            self._remember([(None, self.fingerprint, *entry)], [])

    def entries(self, after: int = 0, *, read: bool = True) -> tuple[list[Entry], int]:
        """The entries since an earlier call, and the `after` for the next one.

        Right after a write, which has looked at the file, there is no need to `read` it.
        """
        with self._lock:
            if read:
                self._read()
            return self._shown[after:], len(self._shown)

    def tasks(self) -> list[str]:
        """The names under which entries are filed."""
        return list(dict.fromkeys(entry.task for entry in self.entries()[0]))

    def documents(self, kind: str) -> dict[str, Any]:
        """The JSON values of one kind (gates, say) by name, in the order that they were made."""
        with self._lock:
            self._read(documents=True)
            texts = {key[1]: text for key, (_, text) in self._documents.items() if key[0] == kind}
        return {name: json.loads(text) for name, text in texts.items() if text != "null"}

    def put(self, kind: str, values: Mapping[str, Any]) -> None:
        """Store JSON values by name, all or none. None deletes; other names stay as they are."""
        with self._lock:
            with self._writing() as connection:
                latest = connection.execute("SELECT max(time_ns) FROM documents").fetchone()[0]
                now = max(time.time_ns(), (latest or 0) + 1)  # clocks differ between computers
                rows = [(kind, name, now, json.dumps(json_ready(v))) for name, v in values.items()]
                connection.executemany(PUT, [(self.fingerprint, *row) for row in rows])
            self._remember([], rows)

    def merge_file(self, path: Path) -> int:
        """Copy what another label file has and ours lacks. Returns the number of new entries."""
        if places.is_missing(path):
            raise HolotomoError(f"{path}: There is no such label file.")
        with self._lock:
            with looking_into(path) as other:
                theirs = labelled_fingerprints(other) if other is not None else set()
            before, notes, unmatched = self.entries()[1], list(self.notes), list(self.unmatched)
            self._given, self._last = [path.resolve()], None
            self._merge(self._beside)
            self._given, self.notes[:], self.unmatched = [], notes, unmatched
            if not theirs & set(self._shown_fingerprints()):
                raise HolotomoError(
                    f"{path}: It has no labels for these events. Choose the label file that lay "
                    "beside a copy of this measurement."
                )
            with self._writing():  # raises if the merge could not save them
                pass
            return self.entries()[1] - before

    def shares_events_with(self, other: "Store") -> bool:
        return self.fingerprint == other.fingerprint

    def rows_in_copies(self) -> dict[str, np.ndarray]:
        """Each event's row in the labelled copies, by fingerprint. Negative where it has none."""
        return {}

    def close(self) -> None:
        with self._lock:
            with suppress(HolotomoError):
                self._read(documents=True)  # the last chance to see that the file has gone
            self._disconnect()
            self._closed = True

    def _merge(self, beside: Path) -> None:
        listed = self._listed()
        labelled: dict[Path, set[str]] = {}
        for path in places.candidates(beside, self.fingerprint, listed):
            try:
                with looking_into(path) as other:
                    if other is not None:
                        self._find_earlier_sizes(other)
                        labelled[path] = labelled_fingerprints(other)
                        if path != self.path:
                            self._remember(self._entries_in(other), self._documents_in(other))
            except HolotomoError as error:
                if path != self.path and (path in listed or places.is_copy(path, beside)):
                    self.notes.append(str(error))
        self._find_unmatched(beside, labelled)
        self._has_backup = True  # for now: all that we know is in other files
        try:
            self._read(documents=True)
            if self._file_lacks_rows and not self._read_only:
                with self._writing():
                    pass
        except HolotomoError as error:
            if self._file_lacks_rows:  # on a full disk the labels can still be seen and exported
                self.notes.append(str(error))
        self._has_backup = self._file_lacks_rows
        if self._entries or self._documents:
            if self._identity is not None and not self._read_only:
                self._add_to_index(self.path)
        elif gone := [p for p in places.indexed(self.fingerprint) if places.is_missing(p)]:
            self.notes.append(
                f"This measurement had a label file, which is no longer there: {gone[0]}. If it "
                "held labels or gates, put it beside the measurement and open that again."
            )

    def _listed(self) -> list[Path]:
        return [*self._given, *(path for key in self._keys for path in places.indexed(key))]

    def _find_unmatched(self, beside: Path, labelled: dict[Path, set[str]]) -> None:
        """Find label files that seem meant for this measurement, but hold other events.

        If it has no labels, nearby label files whose own measurement is missing count too.
        """
        ours = set(self._shown_fingerprints())
        orphans = [path for path in labelled if places.is_orphan(path)]
        with_measurement = {of for path in labelled.keys() - orphans for of in labelled[path]}
        has_labels = any(ours & each for each in labelled.values())
        for path, fingerprints in labelled.items():
            if places.is_copy(path, beside):
                if fingerprints - ours:
                    self._cannot_match(path)
            elif path in orphans and path.parent == beside.parent and not has_labels:
                homes = (p for of in fingerprints - with_measurement for p in places.indexed(of))
                if fingerprints - with_measurement and all(map(places.is_orphan, homes)):
                    self._cannot_match(path)

    def _cannot_match(self, path: Path) -> None:
        if path not in self.unmatched:
            self.unmatched.append(path)

    def _shown_fingerprints(self) -> list[str]:
        """The fingerprints whose labels are shown."""
        return self._fingerprints

    def _to_our_rows(self, of: str, entry: Entry) -> Entry | None:
        """Translate an entry made for the fingerprint `of` to our rows. None if none is here."""
        return entry

    def _find_earlier_sizes(self, connection: sqlite3.Connection) -> None:
        if self._growth is None:
            return
        query = "SELECT name, json FROM documents WHERE kind = 'extent'"
        for fingerprint, text in connection.execute(query).fetchall():
            start, *extent = json.loads(text)
            if (
                start == self._growth.start
                and fingerprint not in self._fingerprints
                and fingerprint == self._growth.fingerprint_at(*extent)
            ):
                self._fingerprints.append(fingerprint)

    def _entries_in(self, connection: sqlite3.Connection, first: int = 0) -> list[Any]:
        """Rows of number, measurement and an entry's fields, of which version 1 lacks the last."""
        return _select(connection, "* FROM entries", self._shown_fingerprints(), first)

    def _documents_in(self, connection: sqlite3.Connection) -> list[Any]:
        """Rows of kind, name, time and JSON. Some are megabytes long, so each is read only once."""
        what, rows = "rowid, kind, name, time_ns FROM documents", []
        for number, kind, name, time_ns in _select(connection, what, self._fingerprints, 0):
            if (known := self._documents.get((kind, name))) is None or known[0] != time_ns:
                query = "SELECT time_ns, json FROM documents WHERE rowid = ?"
                known = connection.execute(query, (number,)).fetchone()
            rows.append((kind, name, *known))
        return rows

    def _remember(self, entries: list[Any], documents: list[Any]) -> None:
        for _, of, *fields in entries:
            if (entry := Entry(*fields)).id not in self._entries:
                self._entries[entry.id] = of, entry
                if ours := self._to_our_rows(of, entry):
                    self._shown.append(ours)
        _keep_latest(self._documents, documents)

    def _read(self, documents: bool = False) -> None:
        """Read new rows from our file. If it has lost rows, save a copy in the user's folder."""
        with self._connected("read") as connection:
            has_rows = connection is not None and has_tables(connection, self.path)
            self._compare(connection if has_rows else None, documents)
        if self._file_lacks_rows and not self._has_backup and not self._read_only:
            self._has_backup, spare = True, places.in_user_folder(self.fingerprint)
            with suppress(HolotomoError), explained(spare, "saved"):
                places.create_data_folder(spare)
                with closing(connect(spare)) as other, transaction(other, spare):
                    self._add_to_index(spare)
                    self._copy_to(other)

    def _compare(self, connection: sqlite3.Connection | None, documents: bool) -> None:
        last = self._last
        rows = self._entries_in(connection, last[0]) if connection and last else []
        read_all = not rows or (rows[0][0], rows[0][3]) != last  # or an older copy was put over it
        if read_all:
            rows = self._entries_in(connection) if connection else []
        self._last = (rows[-1][0], rows[-1][3]) if rows else None
        stored = self._documents_in(connection) if connection and (documents or read_all) else []
        self._remember(rows, stored)
        if read_all and len(rows) < len(self._entries):
            self._file_lacks_rows = True
        if (documents or read_all) and _keep_latest({}, stored) != self._documents:
            self._file_lacks_rows = True

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        if self._read_only:
            raise HolotomoError("The measurement was opened read-only. Open it again.")
        self._read()
        with self._connected("saved", create=True) as connection:
            assert connection is not None
            with transaction(connection, self.path):
                if not self._is_indexed:  # first, so that no kill leaves labels unlisted
                    self._is_indexed = self._add_to_index(self.path)
                if self._file_lacks_rows:
                    self._copy_to(connection)
                extent = self._new_extent()
                connection.executemany(PUT, [(self.fingerprint, *row) for row in extent])
                yield connection
        self._remember([], extent)
        self._file_lacks_rows = self._has_backup = False

    def _new_extent(self) -> list[Any]:
        if self._growth is None or ("extent", self.fingerprint) in self._documents:
            return []
        text = json.dumps([self._growth.start, *self._growth.extent])
        return [("extent", self.fingerprint, 0, text)]

    def _copy_to(self, connection: sqlite3.Connection) -> None:
        connection.executemany(ADD, ((of, *entry) for of, entry in self._entries.values()))
        rows = ((self.fingerprint, *key, *value) for key, value in self._documents.items())
        connection.executemany(PUT, rows)

    def _add_to_index(self, path: Path) -> bool:
        return all(places.add_to_index(key, path) for key in self._keys)

    @contextmanager
    def _connected(self, verb: str, create: bool = False) -> Iterator[sqlite3.Connection | None]:
        """Yield a connection to the file that is at our path now, or None if there is none."""
        if self._closed:
            raise HolotomoError("The measurement is closed. Open it again.")
        try:
            with explained(self.path, verb):
                if (identity := places.identity(self.path)) != self._identity:
                    self._disconnect()
                if identity is None and create:
                    places.create(self.path)
                    identity = places.identity(self.path)
                if self._connection is None and identity is not None:
                    self._connection, self._identity = connect(self.path), identity
                yield self._connection
        except HolotomoError:
            self._disconnect()  # a drive that comes back does not revive its open files
            raise

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = self._identity = self._last = None


def _select(
    connection: sqlite3.Connection, what: str, fingerprints: list[str], first: int
) -> list[Any]:
    ours = ", ".join("?" * len(fingerprints))
    # The plus keeps SQLite from going through all of a measurement's rows for the last few.
    query = f"SELECT {what} WHERE rowid >= ? AND +measurement IN ({ours}) ORDER BY rowid"
    return connection.execute(query, (first, *fingerprints)).fetchall()


def _keep_latest(documents: _Documents, rows: list[Any]) -> _Documents:
    for kind, name, time_ns, text in rows:
        if time_ns > documents.get((kind, name), (-1,))[0]:
            documents[kind, name] = time_ns, text
    return documents
