"""A user's corrections to a recording's masks or outlines, kept in the label file beside it."""

import hashlib
import json
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.store.recording_store import RecordingStore

FORMAT_VERSION = 1


class Corrections:
    """Whole label images by frame. A change is on disk when it returns, or raises."""

    def __init__(
        self, video: Path, recording: Recording, read_only: bool = False, kind: str = "masks"
    ) -> None:
        self._kind = kind
        self._store = store = RecordingStore(video, kind, recording, read_only)
        self.close = weakref.finalize(self, store.close)
        self.notes = store.notes
        by_id = {int(name): runs for name, runs in store.documents(kind).items()}
        store.follow(recording, by_id)
        frames = store.rows_of(np.array(list(by_id))).tolist()
        # A frame that is missing today keeps its corrections in the store.
        self._ids = {frame: id for id, frame in zip(by_id, frames, strict=True) if frame >= 0}
        self._stored = {frame: by_id[id] for frame, id in self._ids.items()}
        if any(runs["format_version"] > FORMAT_VERSION for runs in by_id.values()):
            self.close()
            raise HolotomoError(
                f"{video}: Its {kind} were corrected in a newer napari-holotomo. Update the plugin."
            )

    @property
    def frames(self) -> list[int]:
        return sorted(self._stored)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self._stored, sort_keys=True).encode()).hexdigest()

    def get(self, frame: int) -> np.ndarray | None:
        if (runs := self._stored.get(frame)) is None:
            return None
        is_small = min(runs["labels"]) >= 0 and max(runs["labels"]) < 2**16
        labels = np.array(runs["labels"], np.uint16 if is_small else np.int32)
        return np.repeat(labels, runs["lengths"]).reshape(runs["shape"])

    def put(self, frame: int, labels: np.ndarray) -> None:
        self.put_all({frame: labels})

    def put_all(self, by_frame: Mapping[int, np.ndarray]) -> None:
        """Store several frames, all or none."""
        runs = {frame: _runs(labels) for frame, labels in by_frame.items()}
        self._store.put(self._kind, {self._name(frame): each for frame, each in runs.items()})
        self._stored = self._stored | runs

    def remove(self, frame: int) -> None:
        self._store.put(self._kind, {self._name(frame): None})
        self._stored.pop(frame, None)

    def _name(self, frame: int) -> str:
        if frame not in self._ids:
            self._ids[frame] = int(self._store.ids_of(np.array([frame]))[0])
        return str(self._ids[frame])


def _runs(labels: np.ndarray) -> dict[str, Any]:
    flat = labels.ravel()
    starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
    return {
        "format_version": FORMAT_VERSION,
        "shape": list(labels.shape),
        "labels": flat[starts].tolist(),
        "lengths": np.diff(starts, append=flat.size).tolist(),
    }
