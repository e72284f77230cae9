"""A user's corrections to a video's masks, kept in the label file beside it."""

import weakref
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.store.recording_store import RecordingStore

FORMAT_VERSION = 1
_KIND = "masks"


class Corrections:
    """Whole label images by frame. A change is on disk when it returns, or raises."""

    def __init__(self, video: Path, recording: Recording, read_only: bool = False) -> None:
        self._store = store = RecordingStore(video, _KIND, recording, read_only)
        self.close = weakref.finalize(self, store.close)
        self.notes = store.notes
        by_id = {int(name): runs for name, runs in store.documents(_KIND).items()}
        store.follow(recording, by_id)
        frames = store.rows_of(np.array(list(by_id))).tolist()
        # A frame that is missing today keeps its corrections in the store.
        self._ids = {frame: id for id, frame in zip(by_id, frames, strict=True) if frame >= 0}
        self._stored = {frame: by_id[id] for frame, id in self._ids.items()}
        if any(runs["format_version"] > FORMAT_VERSION for runs in by_id.values()):
            self.close()
            raise HolotomoError(
                f"{video}: Its masks were corrected in a newer napari-holotomo. Update the plugin."
            )

    @property
    def frames(self) -> list[int]:
        return sorted(self._stored)

    def get(self, frame: int) -> np.ndarray | None:
        if (runs := self._stored.get(frame)) is None:
            return None
        return np.repeat(np.array(runs["labels"], np.uint16), runs["lengths"]).reshape(
            runs["shape"]
        )

    def put(self, frame: int, labels: np.ndarray) -> None:
        flat = labels.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        runs: dict[str, Any] = {"format_version": FORMAT_VERSION, "shape": list(labels.shape)}
        runs["labels"] = flat[starts].tolist()
        runs["lengths"] = np.diff(starts, append=flat.size).tolist()
        self._store.put(_KIND, {self._name(frame): runs})
        self._stored[frame] = runs

    def remove(self, frame: int) -> None:
        self._store.put(_KIND, {self._name(frame): None})
        self._stored.pop(frame, None)

    def _name(self, frame: int) -> str:
        if frame not in self._ids:
            self._ids[frame] = int(self._store.ids_of(np.array([frame]))[0])
        return str(self._ids[frame])
