"""The store of a recording, whose frames may be renamed, reordered, added, removed or edited.

Whatever is stored names a frame by an id, never by its row. The store lists each id's name and
content, and on opening finds the row that it has today. A frame is hashed when it first gets an id.
"""

import base64
import json
import time
import uuid
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.imports import collector_paused
from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.frame_list import (
    UNREAD,
    FrameList,
    fingerprint_for_store,
    pack,
    short_hash,
    unpack,
)
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.store import places, recording_search
from napari_holotomo.io.store.database import Store
from napari_holotomo.io.store.frame_matching import KnownFrame, match_frames
from napari_holotomo.io.store.recording_search import EDITION, SUMMARY
from napari_holotomo.io.store.schema import Entry

# Version 1 named a frame by its number, which lives on as an id below this. Ids fit a float64.
FIRST_ID = 2**51
_FRAMES, _LISTING, _FIRST_SEEN = "frames", "listing", "first seen"


class RecordingStore(Store):
    """`edition` is the fingerprint of the recording as it is today.

    `fingerprint` is the one that it had when something was first stored. Call `follow` before use.
    """

    def __init__(self, path: Path, kind: str, recording: Recording, read_only: bool) -> None:
        self.edition, self._recording = f"{kind}-{fingerprint_for_store(recording)}", path
        self._frames = FrameList(recording)
        super().__init__(path, recording_search.find(path, self.edition, self._frames), read_only)
        self._known: dict[int, KnownFrame] = {}
        self._stamps: dict[int, int] = {}  # of each id's frame, when it was hashed
        self._rows: dict[int, int] = {}  # of the ids that are there
        self._ids: dict[int, int] = {}  # by row
        self._unsaved: set[int] = set()
        self._lists: set[str] = set()
        self._has_summary = False

    @property
    def is_version_1(self) -> bool:
        """Whether the store has yet to list its frames."""
        return not self.documents(SUMMARY)

    def follow(self, recording: Recording, numbers: Iterable[int] = ()) -> None:
        """Find the stored frames among those of this recording, and save what has changed.

        `numbers` are the ids in use, of which those of version 1 are migrated.
        """
        with self._lock:
            self._frames = FrameList(recording)
            self._match()
            self._migrate(numbers)
            if self.tasks() or self._documents:
                with suppress(HolotomoError):  # a full disk: the next write tells
                    self._save()

    def ids_of(self, rows: np.ndarray) -> np.ndarray:
        """The ids of these frames, which are saved with the next write.

        One damaged frame must not cost all others their scores, so among several it gets an id
        that is never found. Alone, it raises.
        """
        wanted = rows.astype(np.int64).tolist()
        with self._lock:
            for row in sorted(set(wanted) - self._ids.keys()):
                try:
                    self._frames.digest(row)
                except DamagedFileError:
                    if len(wanted) == 1:
                        raise
                else:
                    self._assign_id(row)
            return np.array([self._ids.get(row, FIRST_ID) for row in wanted], np.int64)

    def rows_of(self, ids: np.ndarray) -> np.ndarray:
        """Where these frames are today, or -1."""
        wanted = ids.astype(np.int64).tolist()
        with self._lock:
            if unknown := set(wanted) - self._known.keys() - {FIRST_ID}:
                self._match()  # another window may have listed them
                self._migrate(unknown)
                if any(id >= FIRST_ID and id not in self._known for id in unknown):
                    self._assign_ids(range(len(self._frames)))  # an export came without its store
            return np.array([self._rows.get(id, -1) for id in wanted], np.int64)

    def add(self, entry: Entry) -> None:
        self._save()
        super().add(entry)

    def put(self, kind: str, values: Mapping[str, Any]) -> None:
        self._save()
        super().put(kind, values)

    def _match(self) -> None:
        lists = self.documents(_FRAMES)
        if lists.keys() != self._lists:
            with collector_paused():  # it would search the lists of 100,000 frames again and again
                self._read_lists(lists)
                self._find_rows()

    def _read_lists(self, lists: Mapping[str, str]) -> None:
        for name in sorted(lists.keys() - self._lists):
            for id, stamp, *frame in json.loads(zlib.decompress(base64.b64decode(lists[name]))):
                self._known[id], self._stamps[id] = KnownFrame._make(frame), stamp
        self._lists = set(lists)

    def _find_rows(self) -> None:
        frames, listing = self._frames, self.documents(_LISTING).get(_LISTING, "")
        sizes, stamps, listed_digests = unpack(listing).reshape(-1, 3).T.tolist()
        if stamps == [stamp for _, stamp in frames.statuses] and self._keep_rows(
            stamps, listed_digests
        ):
            return
        digests = dict(zip(stamps, listed_digests, strict=True))
        digests |= {self._stamps[id]: frame.digest for id, frame in self._known.items()}
        for row, (_, stamp) in enumerate(frames.statuses):
            frames.digests[row] = digests.get(stamp) or frames.digests[row]
        unread = [each for each in zip(sizes, stamps, strict=True) if digests[each[1]] == UNREAD]
        thumbnails = self.documents(SUMMARY).get(SUMMARY, {}).get("thumbnails", {})
        rows = match_frames(set(self._known.values()), unread, frames, thumbnails)

        self._rows, self._ids = {}, {}
        for id, frame in list(self._known.items()):
            if frame in rows:
                self._place(id, rows[frame])
            elif not frame.gone:
                self._known[id] = frame._replace(gone=True)
                self._unsaved.add(id)

    def _keep_rows(self, stamps: list[int], digests: list[int]) -> bool:
        """The quick way for a recording that is as it was listed. False if a frame is not."""
        rows, by_name, digests = {}, self._frames.rows_by_name, digests.copy()
        for id, (name, _, digest, gone) in self._known.items():
            row = by_name.get(name)
            if gone or row is None or (digests[row] != digest and stamps[row] != self._stamps[id]):
                return False
            rows[id], digests[row] = row, digest
        self._frames.digests, self._rows = digests, rows
        self._ids = {rows[id]: id for id in sorted(rows, reverse=True) if id >= FIRST_ID}
        return True

    def _migrate(self, numbers: Iterable[int]) -> None:
        numbers = [n for n in numbers if n < FIRST_ID and n not in self._known]
        if not numbers or self.edition != self.fingerprint:
            return
        first = self.documents(_FIRST_SEEN).get(_FIRST_SEEN)
        if first is not None and first != self._stamp_of_all():
            return  # the numbers may mean other frames by now
        rows = self._frames.version_1_rows
        for number in numbers:
            if number < len(rows) and rows[number] >= 0:
                self._assign_ids([rows[number]])
                if rows[number] in self._ids:
                    self._place(number, rows[number])

    def _stamp_of_all(self) -> int:
        return short_hash(pack(np.ravel(self._frames.statuses)).encode())

    def _assign_ids(self, rows: Iterable[int]) -> None:
        for row in rows:
            if row not in self._ids and self._frames.try_digest(row) != UNREAD:
                self._assign_id(row)

    def _assign_id(self, row: int) -> None:
        """Give a frame its id. It depends only on the frame, so all computers give the same one."""
        id = short_hash(ascii((self._frames.names[row], self._frames.digests[row])).encode())
        id = FIRST_ID + id % FIRST_ID
        while id in self._known:
            id += 1
        self._place(id, row)

    def _place(self, id: int, row: int) -> None:
        size_bytes, stamp = self._frames.statuses[row]
        frame = self._frames.names[row], size_bytes, self._frames.digests[row], False
        if self._known.get(id) != frame:
            self._known[id], self._stamps[id] = KnownFrame(*frame), stamp
            self._unsaved.add(id)
        self._rows[id] = row
        if id >= FIRST_ID:
            self._ids[row] = min(id, self._ids.get(row, id))

    def _save(self) -> None:
        """Save new ids. They go before whatever uses them, so a crash leaves no unknown id."""
        with self._lock:
            if self._read_only:
                return
            frames = self._frames
            if not self._has_summary:
                self._assign_ids(recording_search.sample(frames))
                if frames.are_quick_to_read:
                    self._assign_ids(range(len(frames)))
                    if self.is_version_1:  # its tables and models name frames by number too
                        self._migrate(range(len(frames)))
            if self._unsaved:
                rows = [(id, self._stamps[id], *self._known[id]) for id in sorted(self._unsaved)]
                packed = base64.b64encode(zlib.compress(json.dumps(rows).encode(), 1)).decode()
                # Later than all others, even if another computer's clock is ahead.
                now = max(time.time_ns(), int(max(self._lists, default="0")[:20]) + 1)
                name = f"{now:020d} {uuid.uuid4().hex[:8]}"
                super().put(_FRAMES, {name: packed})
                self._lists.add(name)
                self._unsaved.clear()
            if not self._has_summary:
                self._save_summary()
                self._has_summary = True

    @collector_paused()
    def _save_summary(self) -> None:
        """Save the recording as it is today, for the next opening to compare with."""
        frames = self._frames
        listing = np.column_stack([*zip(*frames.statuses, strict=True), frames.digests])
        if not self.documents(_FIRST_SEEN):
            super().put(_FIRST_SEEN, {_FIRST_SEEN: self._stamp_of_all()})
        for kind, name, value in (
            (_LISTING, _LISTING, pack(np.ravel(listing))),
            (EDITION, self.edition, {}),
            (SUMMARY, SUMMARY, recording_search.summary(self._recording, frames)),
        ):
            if self.documents(kind).get(name) != value:
                super().put(kind, {name: value})
        for key in recording_search.index_keys(self._recording, self.edition, frames):
            places.add_to_index(key, self.path)
