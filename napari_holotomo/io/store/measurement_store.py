"""The store of an RT-DC measurement, which shares labels with the copies made of its events.

A label stays stored as it was made: with the fingerprint and the rows of the file that was open.
That file's marks are stored too, so any copy can work out its own rows, even if the file has gone.
"""

import base64
import json
import logging
import sqlite3
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.store import places
from napari_holotomo.io.store.database import Growth, Store
from napari_holotomo.io.store.event_marks import AMBIGUOUS, Marks, match
from napari_holotomo.io.store.schema import (
    PUT,
    Entry,
    decode_rows,
    encode_rows,
    labelled_fingerprints,
    looking_into,
)

# Marks are large, so they are filed apart from the documents that are read all the time.
_MARKS_OF = "marks of {}"
_DOCUMENT = "SELECT json FROM documents WHERE measurement = ? AND kind = 'marks' AND name = ?"


class MeasurementStore(Store):
    """`read_marks()` gives this file's marks.

    `read_marks_of(path, fingerprint)` gives another file's, for a store that was written without
    them, or None if it is no copy of this run with that fingerprint.
    """

    def __init__(
        self,
        measurement: Path,
        fingerprint: str,
        read_only: bool,
        growth: Growth,
        run: str,
        read_marks: Callable[[], Marks],
        read_marks_of: Callable[[Path, str], Marks | None],
    ) -> None:
        self._run, self._read_marks, self._read_marks_of = run, cache(read_marks), read_marks_of
        self._copies: dict[str, Marks] = {}  # by fingerprint
        self._rows: dict[str, np.ndarray] = {}  # ours, for the copies that have other rows
        self._marked: tuple[int, int] | None = None  # the file that has been given the marks
        super().__init__(measurement, fingerprint, read_only, growth)
        if self._entries and not read_only:
            self._save_marks()

    def add(self, entry: Entry) -> None:
        super().add(entry)
        self._save_marks()

    def merge_file(self, path: Path) -> int:
        count = super().merge_file(path)
        self._marked = None  # the other file may bring the marks of a copy
        self._save_marks()
        return count

    def shares_events_with(self, other: Store) -> bool:
        if super().shares_events_with(other):
            return True
        if not isinstance(other, MeasurementStore) or self._run != other._run:
            return False
        rows = match(other._read_marks(), self._read_marks())
        return rows is not None and bool(rows.max() >= 0)

    def rows_in_copies(self) -> dict[str, np.ndarray]:
        found = {of: match(self._read_marks(), marks) for of, marks in self._copies.items()}
        # Not -1, which would equal the rows that `Events.decode_rows` does not find.
        return {of: np.where(r < 0, -2, r) for of, r in found.items() if r is not None}

    def _merge(self, beside: Path) -> None:
        self._keys = list(dict.fromkeys(filter(None, [*self._keys, self._run])))
        listed, seen = self._listed(), {self.fingerprint, *self._copies}
        for path in places.candidates(beside, self.fingerprint, listed):
            try:
                self._match_copies_in(path, seen)
            except HolotomoError as error:
                logging.getLogger(__name__).debug("%s was not matched", path, exc_info=True)
                # The merge may read it without a fault, and would then leave its labels out.
                if path in listed and path != self.path:
                    self.notes.append(str(error))
        super()._merge(beside)
        self.notes[:] = list(dict.fromkeys(self.notes))

    def _match_copies_in(self, path: Path, seen: set[str]) -> None:
        with looking_into(path) as other:
            if other is None:
                return
            self._find_earlier_sizes(other)
            labelled = labelled_fingerprints(other)
            for of in sorted(labelled - seen - set(self._fingerprints)):
                if (marks := self._marks_in(other, path, of)) is not None:
                    self._match(of, marks, path)
                    seen.add(of)

    def _marks_in(self, connection: sqlite3.Connection, path: Path, of: str) -> Marks | None:
        """The marks of the file with the fingerprint `of`, or None if it is of another run."""
        if (about := _document(connection, of, "about")) is None:
            return self._read_marks_of(places.measurement_of(path), of)
        if about["run"] and self._run and about["run"] != self._run:
            return None
        hashes = np.frombuffer(base64.b64decode(_document(connection, of, "hashes")), "<u2")
        shape = about["count"], len(about["features"])
        return Marks(about["run"], about["features"], hashes.reshape(shape))

    def _match(self, of: str, marks: Marks, path: Path) -> None:
        ours = self._read_marks()
        if (rows := match(marks, ours)) is None:
            if self._run and marks.run:
                self._cannot_match(path)
        elif np.array_equal(rows, np.arange(len(ours.hashes))):
            self._copies[of] = marks
            self._fingerprints.append(of)  # so gates and scores are shared too
        elif rows.max() >= 0 or AMBIGUOUS in rows:
            self._copies[of], self._rows[of] = marks, rows

    def _shown_fingerprints(self) -> list[str]:
        return [*self._fingerprints, *self._rows]

    def _to_our_rows(self, of: str, entry: Entry) -> Entry | None:
        if of not in self._rows or entry.events is None or entry.labels is None:
            return entry
        rows = self._rows[of][decode_rows(entry.events)]
        if AMBIGUOUS in rows:
            self.ambiguous_tasks.add(entry.task)
        if not (is_here := rows >= 0).any():
            return None
        codes = np.frombuffer(zlib.decompress(entry.labels), np.int8)[is_here]
        return entry._replace(
            events=encode_rows(rows[is_here]), labels=zlib.compress(codes.tobytes(), 1)
        )

    def _save_marks(self) -> None:
        """Store the marks. If that fails, the labels stay and a later opening tries again."""
        if self._identity == self._marked:
            return
        self._marked = self._identity
        with suppress(HolotomoError):
            with self._lock, self._connected("read") as connection:
                missing = [
                    of
                    for of in (self.fingerprint, *self._copies)
                    if connection is None or _document(connection, of, "about") is None
                ]
            rows = [
                row
                for of in missing
                for row in _documents(of, self._copies.get(of) or self._read_marks())
            ]
            if rows:
                with self._lock, self._writing() as connection:
                    connection.executemany(PUT, rows)


def _document(connection: sqlite3.Connection, of: str, name: str) -> Any:
    row = connection.execute(_DOCUMENT, (_MARKS_OF.format(of), name)).fetchone()
    return row and json.loads(row[0])


def _documents(of: str, marks: Marks) -> list[tuple[str, str, str, int, str]]:
    values = {
        "about": {"run": marks.run, "features": marks.features, "count": len(marks.hashes)},
        "hashes": base64.b64encode(marks.hashes.tobytes()).decode(),
    }
    return [(_MARKS_OF.format(of), "marks", name, 0, json.dumps(v)) for name, v in values.items()]
