"""The rows of a CSV or an FCS file, as events without images."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.identities import Rows
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.store.looking import stored_fingerprints
from napari_holotomo.io.tables.features import read_features

_PREFIX = "table-"
_MOST_MARKS = 5


class TableEvents(Events):
    """One event for each row. The first column of text that never repeats names the rows."""

    kind = "table"

    def __init__(self, source: Source, read_only: bool) -> None:
        table = read_features(source.path)
        if not table.numbers:
            raise HolotomoError(f"{source.path}: It has no column of numbers. Choose another file.")
        texts = {n: cells for n, cells in table.cells.items() if n and n not in table.numbers}
        named_by = next((n for n, cells in texts.items() if len(set(cells)) == len(cells)), None)
        table.note_text(named_by)
        table.keep_apart_from(["event"])
        identities = RowContents(texts | table.numbers, [*filter(None, [named_by]), *table.numbers])
        # The table may have been edited since something was stored for it.
        todays, stored = _PREFIX + identities.digest(), stored_fingerprints(source.path, _PREFIX)
        fingerprint = todays if todays in stored else min(stored, default=todays)
        count = len(next(iter(table.numbers.values())))
        super().__init__(source, count, fingerprint, read_only=read_only)
        self._identities, self._numbers, self._titles = identities, table.values, table.titles
        self.own_features, self._from_table = list(self._numbers), self._numbers
        self.names = texts[named_by] if named_by else []
        self.notes += table.notes

    def _read_feature(self, feature: str) -> np.ndarray:
        return self._numbers[feature]


class RowContents(Rows):
    """Identifies a row by a hash of its cells, so that it keeps its label wherever it is moved.

    What is stored also names the columns that were hashed, so that more may be added. Equal rows
    are told apart by their order. Stored labels depend on the hash, so it must never change.

    A few of the row's cells are stored too, as its marks. They find it again after a number has
    been edited, or a column has been renamed or removed.
    """

    def __init__(self, columns: Mapping[str, np.ndarray | list[str]], used: Sequence[str]) -> None:
        self._columns, self._used = columns, tuple(sorted(used))
        self._hashes: dict[tuple[str, ...], tuple[np.ndarray, np.ndarray]] = {}
        self._bits_of = cache(lambda name: _bits(columns[name]).astype("<u4"))
        self._distinct = cache(
            lambda name: np.unique(self._bits_of(name), return_index=True, return_counts=True)
        )

    def digest(self) -> str:
        hashes, order = self._hashes_of(self._used)
        return hashlib.sha256(hashes[order].tobytes()).hexdigest()[:32]

    def encode(self, events: np.ndarray) -> bytes:
        hashes = self._hashes_of(self._used)[0][events]
        marks = [self._bits_of(name)[events].tobytes() for name in self._marked]
        header = json.dumps({"hashed": self._used, "marks": self._marked}).encode()
        return zlib.compress(b"".join([header, b"\n", hashes.tobytes(), *marks]), 1)

    def decode(self, stored: bytes) -> np.ndarray:
        header, _, packed = zlib.decompress(stored).partition(b"\n")
        names = json.loads(header)
        count = len(packed) // (8 + 4 * len(names["marks"]))
        rows = self._rows_by_hash(tuple(names["hashed"]), np.frombuffer(packed, "<u8", count))
        if (lost := rows < 0).any():
            marks = np.frombuffer(packed[8 * count :], "<u4").reshape(len(names["marks"]), count)
            rows[lost] = self._rows_by_marks(names["marks"], marks[:, lost])
        return rows

    @cached_property
    def _marked(self) -> list[str]:
        """The columns that best tell rows apart. Whole numbers may only count the rows."""
        columns = {name: self._columns[name] for name in self._used}
        names = [n for n, c in columns.items() if isinstance(c, list) or np.any(c > np.floor(c))]
        return sorted(names, key=lambda n: -len(np.unique(self._bits_of(n)[:2000])))[:_MOST_MARKS]

    def _rows_by_marks(self, names: list[str], marks: np.ndarray) -> np.ndarray:
        """The row that alone has most of the marks, and at least two. -1 where there is none."""
        votes = []
        for name, wanted in zip(names, marks, strict=True):
            if name in self._columns:
                values, first, counts = self._distinct(name)
                place = np.searchsorted(values, wanted) % len(values)
                is_single = (values[place] == wanted) & (counts[place] == 1)
                votes.append(np.where(is_single, first[place], -1))
        rows = np.full(marks.shape[1], -1)
        for vote in votes:
            agreed = (vote >= 0) & (np.equal(votes, vote).sum(0) >= max(2, len(votes) // 2 + 1))
            rows[agreed] = vote[agreed]
        return rows

    def _rows_by_hash(self, used: tuple[str, ...], wanted: np.ndarray) -> np.ndarray:
        if not all(name in self._columns for name in used):
            return np.full(len(wanted), -1)
        hashes, order = self._hashes_of(used)
        rows = order[np.searchsorted(hashes, wanted, sorter=order) % len(order)]
        return np.where(hashes[rows] == wanted, rows, -1)

    def _hashes_of(self, used: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Each row's hash, and the order that sorts them."""
        if used not in self._hashes:
            hashes = np.zeros(len(self._columns[used[0]]), "<u8")
            for name in used:
                hashes = _mixed(hashes, _bits(self._columns[name]))
            order = np.argsort(hashes, kind="stable")
            earlier = np.arange(len(order)) - np.searchsorted(hashes[order], hashes[order])
            hashes[order] = _mixed(hashes[order], earlier)
            self._hashes[used] = hashes, np.argsort(hashes)
        return self._hashes[used]


def _bits(column: np.ndarray | list[str]) -> np.ndarray:
    if isinstance(column, list):
        return np.array([zlib.crc32(cell.encode()) for cell in column])
    # In single precision, as a spreadsheet saves fewer digits than it read. Adding 0 turns -0 to 0.
    with np.errstate(over="ignore"):
        return (np.where(np.isnan(column), np.inf, column).astype("<f4") + 0).view("<u4")


def _mixed(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    mixed = (hashes + values.astype("<u8") + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))
