"""Streaming a flow video, and following each cell from entry to exit."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from napari_holotomo.errors import HolotomoError
from napari_holotomo.flow.probe import Probe
from napari_holotomo.flow.scene import Blob, Scene
from napari_holotomo.flow.tracks import Track
from napari_holotomo.holography.carrier import Sideband, find_sideband
from napari_holotomo.holography.steps import spread
from napari_holotomo.optics import Optics
from napari_holotomo.progress import Progress, no_progress

_STRETCH = 1500  # frames that share one scene, as a background drifts over minutes
_PATIENCE = 8  # frames for which a cell may go unseen
_CROP_BYTES = 600e6  # of all cells under way together
_LARGEST_CELL_UM = 35
_FAR = 1e6


class FlowVideo:
    """`frames` are lazy `(frame, y, x)` holograms. Memory does not grow with their number."""

    def __init__(self, frames: Any, optics: Optics) -> None:
        self.frames, self.optics = frames, optics
        (self._pixel_um,) = optics.require("Following cells", "pixel_size_um")
        self._probe = Probe(frames.shape[1:], _sideband(frames), self._pixel_um)
        parts = np.array_split(np.arange(len(frames) + 1), 1 + len(frames) // _STRETCH)
        edges = [int(part[0]) for part in parts] + [len(frames)]
        self._stretches = [range(a, b) for a, b in pairwise(edges)]
        self._first_scene = Scene(frames, self._stretches[0], self._probe)
        self.bad_frames: list[int] = []
        self._flow = np.zeros(2)  # the sum of all steps so far

    @property
    def has_flow(self) -> bool:
        """Whether things cross the frame. If not, it may be one cell that rolls on the spot."""
        scene = self._first_scene
        blobs = [blob for labels in scene.labels for blob in scene.blobs(labels)]
        if not blobs:
            return False
        starts, ends = (np.array([b.centre + k * b.size / 2 for b in blobs]) for k in (-1, 1))
        sweep = ends.max(axis=0) - starts.min(axis=0)
        crosses = any(blob.at_edge for blob in blobs) and sweep.max() > 1.5 * np.max(ends - starts)
        return bool(crosses or sweep.max() * self._pixel_um > _LARGEST_CELL_UM)

    @property
    def direction_deg(self) -> float:
        """Of the flow so far, from the image's x axis towards its y axis."""
        return float(np.degrees(np.arctan2(*self._flow)))

    def cells(self, progress: Progress = no_progress) -> Iterator[Track]:
        """Each cell as it leaves, numbered from 0. Every run gives the same tracks."""
        self.bad_frames, self._flow = [], np.zeros(2)
        number = 0
        for track in self._tracks(progress):
            # What stays put is debris that has stuck, or the hole left by some that came loose.
            if len(track.path) >= 3 and np.hypot(*track.travel_px) > 0.5 * track.diameter_px:
                track.number, number = number, number + 1
                yield track

    def _tracks(self, progress: Progress) -> Iterator[Track]:
        live: list[Track] = []
        for stretch in self._stretches:
            scene = Scene(self.frames, stretch, self._probe) if stretch.start else self._first_scene
            for index in stretch:
                progress(index, len(self.frames))
                found = None
                with suppress(HolotomoError):
                    image = np.asarray(self.frames[index])
                    found = scene.find(image)
                if found is None:
                    self.bad_frames.append(index)
                    continue
                labels, blobs = found
                for track in self._link(live, index, labels, blobs):
                    track.cut(index, image, labels, scene)
                _limit_memory(live)
                done = [track for track in live if self._has_gone(track, index)]
                live = [track for track in live if track not in done]
                yield from done
        progress(len(self.frames), len(self.frames))
        yield from live

    def _link(
        self, live: list[Track], frame: int, labels: np.ndarray, blobs: list[Blob]
    ) -> list[Track]:
        """Extend or start tracks, and return those that are whole and alone in this frame."""
        expected = [track.expected(frame) for track in live]
        claims: dict[int, list[Track]] = {}
        for track, place in zip(live, expected, strict=True):
            point = np.clip(place // self._probe.step, 0, np.array(labels.shape) - 1).astype(int)
            if len(track.path) >= 3 and labels[*point]:
                claims.setdefault(int(labels[*point]), []).append(track)
        shared = {label: tracks for label, tracks in claims.items() if len(tracks) > 1}
        crowded = [track for tracks in shared.values() for track in tracks]
        for track in crowded:
            track.coast(frame)
        free = [(t, place) for t, place in zip(live, expected, strict=True) if t not in crowded]
        blobs = [blob for blob in blobs if blob.label not in shared]

        costs = np.array([[self._cost(*pair, blob) for blob in blobs] for pair in free])
        costs = costs.reshape(len(free), len(blobs))
        owner = {
            j: free[i][0]
            for i, j in zip(*linear_sum_assignment(costs), strict=True)
            if costs[i, j] < _FAR
        }
        clean = []
        for j, blob in enumerate(blobs):
            track = owner.get(j) or Track()
            if j not in owner:
                live.append(track)
            elif _has_swollen(track, blob):  # joined by a cell that has no track of its own yet
                track.coast(frame)
                continue
            else:
                self._flow += blob.centre - track.path[-1][1:]
            track.add(frame, blob)
            if not blob.at_edge:
                clean.append(track)
        return clean

    def _cost(self, track: Track, expected: np.ndarray, blob: Blob) -> float:
        """Cells keep to their lane, but may be further along it after dropped frames."""
        radius = max(track.diameter_px, float(blob.size.max())) / 2
        offset, velocity = blob.centre - expected, track.velocity
        heading = self._flow if np.hypot(*self._flow) > 2 * radius else velocity
        if heading is None or not heading.any():
            distance = float(np.hypot(*offset)) / (4 * radius)
            return distance if distance < 1 else _FAR
        heading = heading / np.hypot(*heading)
        along = offset @ heading
        across = np.hypot(*(offset - along * heading))
        ahead = radius + (8 * radius if velocity is None else 4 * np.hypot(*velocity))
        cost = (across / (0.8 * radius)) ** 2 + (along / (ahead if along > 0 else radius)) ** 2
        return float(cost) if cost < 1 else _FAR

    def _has_gone(self, track: Track, frame: int) -> bool:
        unseen = frame - track.last_frame
        unseen -= sum(bad > track.last_frame for bad in self.bad_frames[-100:])
        place, shape = track.expected(frame), np.array(self.frames.shape[1:])
        margin = 0 if unseen else track.diameter_px
        outside = (place < -margin).any() or (place > shape + margin).any()
        return bool(unseen > _PATIENCE or outside)


def _has_swollen(track: Track, blob: Blob) -> bool:
    if len(track.whole) < 3:
        return False
    usual = np.median([seen.area for _, seen in track.whole[-3:]])
    return bool(blob.area > 1.5 * usual + 6)


def _limit_memory(live: list[Track]) -> None:
    def size(track: Track) -> int:
        return len(track.views) * track.views[0].hologram.nbytes if len(track.views) > 1 else 0

    while sum(map(size, live)) > _CROP_BYTES:
        max(live, key=size).thin_out()


def _sideband(frames: Any) -> Sideband:
    """From the middle of a frame, as all of a large one would cost an FFT."""
    window = tuple(slice(max(0, n // 2 - 384), n // 2 + 384) for n in frames.shape[1:])
    *first, last = spread(len(frames), 5)
    for index in first:
        with suppress(HolotomoError):
            return find_sideband(np.nan_to_num(np.asarray(frames[index])[window]))
    return find_sideband(np.nan_to_num(np.asarray(frames[last])[window]))
