"""How a stored label names its event."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from napari_holotomo.io.results.folder import Trail
from napari_holotomo.io.store.schema import decode_places, decode_rows, encode_places, encode_rows

if TYPE_CHECKING:
    from napari_holotomo.io.store.recording_store import RecordingStore

_WELL_INSIDE = 0.8  # of the way from a cell's centre to its rim


class Rows:
    """Identifies events by row. This suits an instrument's events, whose rows never change."""

    def encode(self, events: np.ndarray) -> bytes:
        return encode_rows(events)

    def decode(self, stored: bytes) -> np.ndarray:
        return decode_rows(stored)


class Places:
    """Events that we found: another analysis may find more or fewer, so a label names a place.

    Positions and radii are in camera pixels. A label belongs to the event of the same frame whose
    centre is within half a radius of its place. Without one it decodes to -1, and stays stored.
    """

    def __init__(self, frame: np.ndarray, y: np.ndarray, x: np.ndarray, radius: np.ndarray) -> None:
        from scipy.spatial import KDTree  # slow to load, and a measurement does not need it

        self._places = np.column_stack([frame, y, x]).astype("<f8")
        self._reach = np.append(np.maximum(radius / 2, 1), -1)
        self._apart = np.array([2 * self._reach.max() + 1, 1, 1])  # frames never mix
        self._tree = KDTree(self._places * self._apart)

    def encode(self, events: np.ndarray) -> bytes:
        return encode_places(self._places[events])

    def decode(self, stored: bytes) -> np.ndarray:
        return self._events_at(decode_places(stored))

    def _events_at(self, places: np.ndarray) -> np.ndarray:
        distance, nearest = self._tree.query(places * self._apart)
        return np.where(distance <= self._reach[nearest], nearest, -1)


class FramePlaces(Places):
    """Places in a recording. Its frames may move, so each is named by the id that the store has."""

    def __init__(self, store: "RecordingStore", *places: np.ndarray) -> None:
        super().__init__(*places)
        self._store = store

    def encode(self, events: np.ndarray) -> bytes:
        places = self._places[events]
        places[:, 0] = self._store.ids_of(places[:, 0])
        return encode_places(places)

    def encode_as_version_1(self, events: np.ndarray) -> bytes:
        return super().encode(events)

    def decode(self, stored: bytes) -> np.ndarray:
        return self._events_at(self._in_todays_frames(stored))

    def without_event(self) -> np.ndarray:
        """The labelled places in today's frames at which there is no event, as (frame, y, x)."""
        steps = [step.events for step in self._store.entries()[0] if step]
        places = [self._in_todays_frames(stored) for stored in steps if stored]
        labelled = np.unique(np.concatenate([np.empty((0, 3)), *places]), axis=0)
        labelled = labelled[labelled[:, 0] >= 0]
        return labelled[self._events_at(labelled) < 0]

    def _in_todays_frames(self, stored: bytes) -> np.ndarray:
        places = decode_places(stored).copy()
        places[:, 0] = self._store.rows_of(places[:, 0])
        return places


class PicturePlaces(FramePlaces):
    """Whole pictures. Among frames of one `shape`, a label names the middle of its frame.

    That sets it apart from the labels of cells that were found in the same frames. Pictures of any
    size have no shape and no other labels, so their place is (-1, -1), and the frame alone counts.
    """

    def __init__(self, store: "RecordingStore", count: int, shape: Sequence[int] | None) -> None:
        self._store, self._shape = store, shape
        self._places = np.full((count, 3), -1, "<f8")
        self._places[:, 0] = np.arange(count)
        if shape is not None:
            self._places[:, 1:] = np.divide(shape, 2)

    def _events_at(self, places: np.ndarray) -> np.ndarray:
        fits = places[:, 0] < len(self._places)
        if self._shape is not None:
            away = np.hypot(*(places[:, 1:] - self._places[0, 1:]).T)
            fits &= (away <= max(min(self._shape) / 4, 1)) | (places[:, 1] < 0)
        return np.where(fits, places[:, 0], -1).astype(np.int64)


class OutlinePlaces(FramePlaces):
    """Places of outlined cells, whose centres move when the outlines are corrected or found anew.

    A label that is near no centre belongs to the one cell that it lies well inside. On the border
    between two cells it could be either's, so it is given to neither. `covariances` are those of
    each cell's pixels, as `(cell, 2, 2)` in camera pixels.
    """

    def __init__(
        self, store: "RecordingStore", covariances: np.ndarray, *places: np.ndarray
    ) -> None:
        super().__init__(store, *places)
        self._inverses = np.linalg.inv(4 * covariances)  # of ellipses with the cells' shapes

    def _events_at(self, places: np.ndarray) -> np.ndarray:
        events, frames = super()._events_at(places), self._places[:, 0]
        for row in np.flatnonzero(events < 0):
            first, stop = (np.searchsorted(frames, places[row, 0], s) for s in ("left", "right"))
            offsets = places[row, 1:] - self._places[first:stop, 1:]
            squares = np.einsum("ci,cij,cj->c", offsets, self._inverses[first:stop], offsets)
            if len(around := np.flatnonzero(squares <= _WELL_INSIDE**2)) == 1:
                events[row] = first + around[0]
        return events


class Tracks(Places):
    """Cells of a flow video. A label names one place on the cell's track.

    It belongs to the track that passes within half a radius of that place in that frame, wherever
    the track starts and ends, and however it is numbered.
    """

    def __init__(self, trails: Sequence[Trail]) -> None:
        self._paths = [trail.path for trail in trails]
        self._spans = np.array([(path[0, 0], path[-1, 0]) for path in self._paths])
        places = [(float(t.frame), *self._at(event, t.frame)) for event, t in enumerate(trails)]
        self._own = {place: event for event, place in enumerate(places)}
        frame, y, x = np.array(places, float).T
        super().__init__(frame, y, x, np.array([trail.radius_px for trail in trails]))

    def decode(self, stored: bytes) -> np.ndarray:
        places = decode_places(stored)
        return np.array([self._find(*place) for place in places.tolist()], np.int64)

    def _find(self, frame: float, y: float, x: float) -> int:
        if (event := self._own.get((frame, y, x))) is not None:
            return event
        passing = np.flatnonzero((self._spans[:, 0] <= frame) & (frame <= self._spans[:, 1]))
        near = [
            e for e in passing.tolist() if math.dist(self._at(e, frame), (y, x)) <= self._reach[e]
        ]
        return int(near[0]) if len(near) == 1 else -1  # of two, it could be either's

    def _at(self, event: int, frame: float) -> tuple[float, float]:
        frames, y, x = self._paths[event].T
        return float(np.interp(frame, frames, y)), float(np.interp(frame, frames, x))
