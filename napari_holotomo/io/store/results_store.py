"""The store of a results folder, whose recording may be changed and analysed again.

A label names a place in a frame of the recording as it was then. So the store also keeps the hashes
of that recording's frames, and finds the frames with the same hashes in today's results.
"""

import base64
import itertools
import json
import sqlite3
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.store import places
from napari_holotomo.io.store.database import Growth, Store
from napari_holotomo.io.store.looking import select
from napari_holotomo.io.store.schema import (
    Entry,
    decode_places,
    encode_places,
)

_HASHES = "frame hashes"
_HASHES_QUERY = "SELECT measurement, json FROM documents WHERE kind = ?"
_FOLLOWING = ("gate", "task")  # scores and audits belong to the cells of one recording


class ResultsStore(Store):
    """`hashes` has a row of number and hash for each frame that shows a cell."""

    def __init__(
        self,
        folder: Path,
        fingerprint: str,
        read_only: bool,
        growth: Growth | None,
        hashes: np.ndarray,
    ) -> None:
        self._hashes, self._has_saved = hashes, False
        self._moves: dict[str, dict[int, int]] = {}  # by fingerprint, each frame's number today
        self._find_moves(places.beside(folder), fingerprint, [])
        # A fingerprint samples the recording, so it may be the same although frames have moved.
        editions = itertools.chain(
            [fingerprint], (f"{fingerprint}-{n}" for n in itertools.count(2))
        )
        fingerprint = next(each for each in editions if not self._has_moved(each))
        super().__init__(folder, fingerprint, read_only, growth)
        if self._entries and not read_only:
            self._save_hashes()

    def add(self, entry: Entry) -> None:
        super().add(entry)
        self._save_hashes()

    def _merge(self, beside: Path) -> None:
        if self._given:
            self._find_moves(beside, self.fingerprint, self._given)
        super()._merge(beside)

    def _find_moves(self, beside: Path, fingerprint: str, given: list[Path]) -> None:
        stored: dict[str, list[str]] = {}
        for path in places.candidates(beside, fingerprint, given):
            if path in given or places.is_copy(path, beside):
                for of, text in select(path, _HASHES_QUERY, _HASHES):
                    stored.setdefault(of, []).append(json.loads(text))
        ours = _unique(self._hashes) if stored else self._hashes
        for of, texts in stored.items():
            theirs = _unique(_unpack(texts))
            _, then, now = np.intersect1d(theirs[:, 1], ours[:, 1], return_indices=True)
            if len(then):
                pairs = zip(theirs[then, 0].tolist(), ours[now, 0].tolist(), strict=True)
                self._moves[of] = dict(pairs)

    def _has_moved(self, fingerprint: str) -> bool:
        return any(then != now for then, now in self._moves.get(fingerprint, {}).items())

    def _find_earlier_sizes(self, connection: sqlite3.Connection) -> None:
        super()._find_earlier_sizes(connection)
        self._fingerprints[1:] = [of for of in self._fingerprints[1:] if not self._has_moved(of)]

    def _shown_fingerprints(self) -> list[str]:
        return list(dict.fromkeys([*self._fingerprints, *self._moves]))

    def _documents_in(self, connection: sqlite3.Connection) -> list[Any]:
        query = "SELECT kind, name, time_ns, json FROM documents WHERE measurement = ? AND kind = ?"
        wanted = itertools.product(self._moves.keys() - self._fingerprints, _FOLLOWING)
        earlier = [row for each in wanted for row in connection.execute(query, each)]
        return earlier + super()._documents_in(connection)

    def _to_our_rows(self, of: str, entry: Entry) -> Entry | None:
        if of in self._fingerprints or entry.events is None:
            return entry
        labelled = decode_places(entry.events).copy()
        labelled[:, 0] = [self._moves[of].get(frame, -1) for frame in labelled[:, 0].tolist()]
        return entry._replace(events=encode_places(labelled))

    def _save_hashes(self) -> None:
        """Add those that are not stored yet. If that fails, a later opening tries again."""
        if self._has_saved:
            return
        self._has_saved = True
        with suppress(HolotomoError):
            stored = _unpack(list(self.documents(_HASHES).values()))
            if len(new := self._hashes[~np.isin(self._hashes[:, 1], stored[:, 1])]):
                packed = base64.b64encode(new.astype("<i8").tobytes()).decode()
                self.put(_HASHES, {uuid.uuid4().hex[:12]: packed})


def _unpack(texts: Sequence[str]) -> np.ndarray:
    return np.frombuffer(b"".join(map(base64.b64decode, texts)), "<i8").reshape(-1, 2)


def _unique(hashes: np.ndarray) -> np.ndarray:
    """Without the frames that are the same as another."""
    ordered = hashes[np.lexsort(hashes.T)]
    ordered = ordered[np.diff(ordered, axis=0, prepend=-1).any(axis=1)]
    _, first, counts = np.unique(ordered[:, 1], return_index=True, return_counts=True)
    return ordered[first[counts == 1]]
