"""How a stored label names its event."""

import zlib

import numpy as np
from scipy.spatial import KDTree


class Rows:
    """Events that the instrument found: the row never changes."""

    def encode(self, events: np.ndarray) -> bytes:
        return zlib.compress(np.diff(events, prepend=0).astype("<i8").tobytes(), 1)

    def decode(self, stored: bytes) -> np.ndarray:
        return np.frombuffer(zlib.decompress(stored), "<i8").cumsum()


class Places:
    """Events that we found: another analysis may find more or fewer, so a label names a place.

    Positions and radii are in camera pixels. A label belongs to the event of the same frame whose
    centre is within half a radius of its place. Without one it decodes to -1, and stays stored.
    """

    def __init__(self, frame: np.ndarray, y: np.ndarray, x: np.ndarray, radius: np.ndarray) -> None:
        self._places = np.column_stack([frame, y, x]).astype("<f8")
        self._reach = np.append(np.maximum(radius / 2, 1), -1)
        self._apart = np.array([2 * self._reach.max() + 1, 1, 1])  # frames never mix
        self._tree = KDTree(self._places * self._apart)

    def encode(self, events: np.ndarray) -> bytes:
        return zlib.compress(self._places[events].tobytes(), 1)

    def decode(self, stored: bytes) -> np.ndarray:
        places = np.frombuffer(zlib.decompress(stored), "<f8").reshape(-1, 3)
        distance, nearest = self._tree.query(places * self._apart)
        return np.where(distance <= self._reach[nearest], nearest, -1)
