"""Deciding which blob continues which track."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_holotomo.flow.blobs import Blob
from napari_holotomo.flow.probe import Probe
from napari_holotomo.flow.tracks import Track

_MAX_UNSEEN_FRAMES = 8  # good frames for which a cell may go unseen
_NO_MATCH_COST = 1e6


class Linker:
    """`live` are the tracks under way. `flow` is the sum of all their steps so far, as (y, x)."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.live: list[Track] = []
        self.flow = np.zeros(2)

    def link(self, frame: int, labels: np.ndarray, blobs: list[Blob]) -> list[Track]:
        """Extend or start tracks, and return those that are whole and alone in this frame."""
        for track in self.live:
            track.unseen += 1
        expected = {track: track.expected(frame) for track in self.live}
        costs = [[self._cost(t, expected[t], blob) for blob in blobs] for t in self.live]
        table = np.reshape(costs, (len(self.live), len(blobs)))
        pairs = zip(*linear_sum_assignment(table), strict=True)
        owners = {blobs[j].label: self.live[i] for i, j in pairs if table[i, j] < _NO_MATCH_COST}

        # A track that has no blob of its own, and should be inside another's, has met that cell.
        shared = set()
        for track in (t for t in self.live if t not in owners.values() and t.is_established):
            point = (expected[track] // self.probe.step).astype(int)
            inside = (point >= 0).all() and (point < labels.shape).all()
            if inside and labels[*point]:
                shared.add(int(labels[*point]))
                track.coast(frame)

        clean = []
        for blob in blobs:
            owner = owners.get(blob.label)
            if owner is None and blob.label in shared:
                continue
            if owner is None:
                self.live.append(owner := Track())
            elif _is_crowded(owner, blob, blob.label in shared):
                owner.coast(frame)
                continue
            else:
                self.flow += blob.centre - owner.path[-1][1:]
            owner.add(frame, blob)
            if not blob.at_edge:
                clean.append(owner)
        return clean

    def retire(self, frame: int) -> list[Track]:
        """Remove and return the tracks that have left the frame, or have long gone unseen."""
        shape = np.array(self.probe.shape) * self.probe.step

        def has_gone(track: Track) -> bool:
            place, margin = track.expected(frame), 0 if track.unseen else track.diameter_px
            outside = (place < -margin).any() or (place > shape + margin).any()
            return bool(track.unseen > _MAX_UNSEEN_FRAMES or outside)

        gone = [track for track in self.live if has_gone(track)]
        self.live = [track for track in self.live if track not in gone]
        return gone

    def _cost(self, track: Track, expected: np.ndarray, blob: Blob) -> float:
        """The cost of a match. Dropped frames move a cell along the flow, but not across it."""
        radius = max(track.diameter_px, blob.width_px) / 2
        # As complex numbers, which Python handles much faster than arrays of two.
        offset, flow = _complex(blob.centre - expected), _complex(self.flow)
        velocity = None if track.velocity is None else _complex(track.velocity)
        heading = flow if abs(flow) > 2 * radius else velocity
        if not heading:
            distance = abs(offset) / (5 * radius)
            return distance if distance < 1 else _NO_MATCH_COST
        turned = offset * abs(heading) / heading
        along, across = turned.real, turned.imag
        ahead = radius + (8 * radius if velocity is None else 5 * abs(velocity))
        cost = (across / (0.8 * radius)) ** 2 + (along / (ahead if along > 0 else radius)) ** 2
        if cost >= 1:
            return _NO_MATCH_COST
        unlike = math.log(blob.area / track.area) ** 2 if track.whole and not blob.at_edge else 0
        return cost + 0.3 * unlike


def _complex(point: np.ndarray) -> complex:
    return complex(*point.tolist())


def _is_crowded(track: Track, blob: Blob, shared: bool) -> bool:
    """Whether the blob holds another cell too: it is shared by tracks, or has suddenly grown."""
    if not track.is_established:
        return False
    return shared or (len(track.whole) >= 3 and blob.area > 1.5 * track.area + 6)
