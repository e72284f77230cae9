"""Streaming a flow video, and following each cell from entry to exit.

A video may still be growing. So nothing that is decided at a frame rests on much later frames, and
a finished video gives exactly the tracks that it gave while it was being written.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.core.threads import thread_pool
from napari_holotomo.flow.blobs import Blob, describe_blobs
from napari_holotomo.flow.detection import (
    Finder,
    finder,
    ignoring_debris,
    labels_from_masks,
    outlines,
)
from napari_holotomo.flow.linking import Linker
from napari_holotomo.flow.probe import Probe
from napari_holotomo.flow.scene import Scene
from napari_holotomo.flow.tracks import Track
from napari_holotomo.holography.carrier import Sideband, find_sideband
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.holography.scale import check_scale
from napari_holotomo.learning.detector.files import Detector
from napari_holotomo.learning.detector.instances import SURE, Instance

_OPENING_FRAMES = 24  # the fewest that give a scene
_SCENE_FRAMES = 720  # the most that a scene is taken from, as a background drifts over minutes
_RENEWAL_FRAMES = 240  # the most that are searched with one scene
_EMPTY_FRAMES = 48  # in a row, which show that no slow cell hides in the scene
_CLEAR_WIDTHS = 6  # a cell that has moved this far has left every place empty most of the time
_LARGE_FRAME_PX = 4e6  # from this size on, threads save more time than they cost
_SEARCHING_THREADS = 2  # one reads while the other searches
_CROP_BYTES = 600e6  # of all cells under way together
_LONG_WAY_UM = 24  # more than anything inside a large cell sweeps over as it rolls
_SAMPLE_FRAMES = 60  # in each run of frames that is searched for flow

Found = tuple[np.ndarray, np.ndarray, list[Blob]]  # a frame, its labels and its blobs


class FlowVideo:
    """Track the cells in lazy `(frame, y, x)` holograms. Memory does not grow with their number.

    If `frames` is still growing, `wait_for_frames` waits a moment for more, and returns False once
    no more will come. After `cells`, the first `final_cells` stay as they are if more come anyway.
    """

    def __init__(
        self,
        frames: Any,
        optics: Optics,
        reference: Any = None,
        detector: Detector | Finder | None = None,
        device: str = "auto",
        wait_for_frames: Callable[[], bool] = lambda: False,
        progress: Progress = no_progress,
    ) -> None:
        self.frames, self.optics, self._reference = frames, optics, reference
        self._wait_for_frames = wait_for_frames
        (self._pixel_um,) = optics.require("Following cells", "pixel_size_um")
        check_scale(self._pixel_um, lambda: PhaseReconstructor(frames, optics, reference).sample())
        self._open(progress)
        if isinstance(detector, Detector):
            detector = finder(
                detector, frames.shape[1:], self.sideband, self._pixel_um, SURE, device
            )
        self._find = detector
        self._around: tuple[range, Scene] = range(0), self._opening_scene
        self._linker = Linker(self._probe)
        self.on_frame: Callable[[int, np.ndarray], None] = lambda index, image: None  # with cells
        self.bad_frames: list[int] = []
        self.final_cells = 0

    @cached_property
    def has_flow(self) -> bool:
        """Whether something travels far and steadily. If not, one cell may roll on the spot."""
        scene = self._scene_around(0)
        for glimpse in self._sample_ranges(scene):
            linker = Linker(self._probe)
            for time, index in enumerate(glimpse):
                if (found := self._find_blobs(scene, index)) is not None:
                    linker.link(time, *found[1:])
                    if any(map(self._travels, linker.live)):
                        return True
                    linker.retire(time)
        return False

    @property
    def direction_deg(self) -> float:
        """The flow's direction so far, from the image's x axis towards its y axis."""
        return float(np.degrees(np.arctan2(*self._linker.flow)))

    def cells(self, progress: Progress = no_progress) -> Iterator[Track]:
        """Each cell as it leaves, numbered from 0. Every run gives the same tracks."""
        self.bad_frames, self._linker, self.final_cells = [], Linker(self._probe), 0
        number = 0
        for track, is_final in self._tracks(progress):
            # What stays put is debris that has stuck, or the hole left by some that came loose.
            if len(track.path) >= 3 and np.hypot(*track.travel_px) > 0.5 * track.diameter_px:
                track.number, number = number, number + 1
                self.final_cells += is_final
                yield track

    def masks(self, index: int) -> list[Instance] | None:
        """The built-in detector's cells in this frame, or None for a bad frame."""
        with suppress(HolotomoError):
            self._scene_around(index)
        found = self._find_blobs(self._around[1], index)
        return found and outlines(found[1], self._probe, self.frames.shape[1:])

    def masks_are_quick(self, index: int) -> bool:
        """Whether the background for this frame has been estimated already."""
        return index in self._around[0]

    def _has_frame(self, index: int, progress: Progress) -> bool:
        """Wait for this frame. False if the video has ended without it."""
        while index >= len(self.frames) and self._wait_for_frames():
            progress(min(index, len(self.frames)), len(self.frames))
        return index < len(self.frames)

    def _open(self, progress: Progress) -> None:
        """Find the fringes and a scene in the first frames. If those are dark, take more."""
        self._opening_frames = _OPENING_FRAMES
        while True:
            is_whole = self._has_frame(self._opening_frames - 1, progress)
            stretch = range(min(self._opening_frames, len(self.frames)))
            try:
                self.sideband = _sideband(self.frames, len(stretch))
                self._probe = Probe(self.frames.shape[1:], self.sideband, self._pixel_um)
                self._opening_scene = Scene(self.frames, stretch, self._probe, self._reference)
                return
            except HolotomoError:
                if not is_whole or len(stretch) > 2 * _SCENE_FRAMES:
                    raise
                self._opening_frames *= 4

    def _scene_around(self, index: int) -> Scene:
        """A scene from the frames on both sides of this one, for a look at single frames."""
        if index not in self._around[0]:
            total = len(self.frames)
            parts = max(1, total // _SCENE_FRAMES)
            part = ((index + 1) * parts - 1) // total
            stretch = range(part * total // parts, (part + 1) * total // parts)
            self._around = stretch, self._opening_scene  # which stays if there is no other
            self._around = stretch, Scene(self.frames, stretch, self._probe, self._reference)
        return self._around[1]

    def _tracks(self, progress: Progress) -> Iterator[tuple[Track, bool]]:
        """Each track, and whether it would be the same in a longer video."""
        linker, scene = self._linker, self._opening_scene
        start, stop = 0, self._first_scene_frames(progress)
        is_final = self._has_frame(stop - 1, progress)
        seen = min(stop, len(self.frames))  # the frames before this one give the scene
        while self._has_frame(start, progress):
            if seen > self._opening_frames:
                with suppress(HolotomoError):  # a stretch of bad frames keeps the last scene
                    stretch = range(max(0, seen - _SCENE_FRAMES), seen)
                    scene = Scene(self.frames, stretch, self._probe, self._reference, scene)
            find = self._finder_in(scene, partial(progress, start, len(self.frames)))
            stop = seen + min(seen, _RENEWAL_FRAMES)
            for index, found in self._search(scene, range(start, stop), progress):
                if found is None:
                    self.bad_frames.append(index)
                    continue
                image, labels, blobs = found
                followed = labels
                if find is not None:  # its failure is no bad frame: it ends the run
                    followed, labels = labels_from_masks(find(image), labels, self._probe)
                    blobs = describe_blobs(followed, self._probe)
                for track in linker.link(index, followed, blobs):
                    track.cut(index, image, labels, scene)
                if linker.live:
                    self.on_frame(index, image)
                _limit_memory(linker.live)
                yield from ((track, is_final) for track in linker.retire(index))
            start = seen = stop
        progress(len(self.frames), len(self.frames))
        while linker.live:
            yield linker.live.pop(0), False

    def _first_scene_frames(self, progress: Progress) -> int:
        """How many frames the first scene needs, so that no slow cell becomes part of it.

        They reach until a cell has left or come far. Before that there is nothing to report.
        """
        linker, last_busy = Linker(self._probe), -1
        for index, found in self._search(self._opening_scene, range(_SCENE_FRAMES), progress):
            if found is None or found[2]:
                last_busy = index
            if found is not None:
                linker.link(index, *found[1:])
            far = [t for t in linker.live if np.hypot(*t.travel_px) > _CLEAR_WIDTHS * t.diameter_px]
            moved = any(map(self._travels, [*far, *linker.retire(index)]))
            if moved or index - last_busy >= _EMPTY_FRAMES:
                return max(index + 1, self._opening_frames)
        return max(_SCENE_FRAMES, self._opening_frames)

    def _search(
        self, scene: Scene, indices: range, progress: Progress
    ) -> Iterator[tuple[int, Found | None]]:
        """What `_find_blobs` gives for each of these frames, as far as the video reaches."""
        is_large = np.prod(self.frames.shape[1:]) > _LARGE_FRAME_PX
        ahead: dict[int, Future[Found | None]] = {}
        with thread_pool(_SEARCHING_THREADS) as pool:
            for index in indices:
                if not self._has_frame(index, progress):
                    return
                progress(index, len(self.frames))
                if not is_large:
                    yield index, self._find_blobs(scene, index)
                    continue
                stop = min(index + 1 + _SEARCHING_THREADS, indices.stop, len(self.frames))
                for later in range(index + len(ahead), stop):
                    ahead[later] = pool.submit(self._find_blobs, scene, later)
                yield index, ahead.pop(index).result()

    def _finder_in(self, scene: Scene, waiting: Callable[[], None]) -> Finder | None:
        def samples() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for number in spread(len(scene.indices), 9):
                waiting()
                yield np.asarray(self.frames[scene.indices[number]]), scene.labels[number]

        return self._find and ignoring_debris(self._find, samples(), self._probe)

    def _find_blobs(self, scene: Scene, index: int) -> Found | None:
        """None for a bad frame."""
        with suppress(HolotomoError):
            image = np.asarray(self.frames[index])
            if (labels := scene.find(image)) is not None:
                return image, labels, describe_blobs(labels, self._probe)
        return None

    def _sample_ranges(self, scene: Scene) -> Iterator[range]:
        """Runs of frames in which to look for flow: around the busiest, then at longer strides."""
        count, half = len(self.frames), _SAMPLE_FRAMES // 2

        def around(index: int) -> range:
            return range(max(0, index - half), min(count, index + half))

        areas = np.array([np.count_nonzero(labels) for labels in scene.labels])
        if 2 * np.count_nonzero(areas) > len(areas):
            sweep = np.ptp(np.argwhere(np.any(scene.labels, axis=0)), axis=0) + 1
            if not self._is_far(sweep * self._probe.step):
                return
        for index in [scene.indices[i] for i in np.argsort(-areas)[:2] if areas[i]]:
            yield around(index)
        if areas.any():
            for stride in (s for s in (3, 9, 27) if count > s * _SAMPLE_FRAMES / 6):
                index = scene.indices[int(np.argmax(areas))]
                first = max(0, index // stride - half)
                yield range(index % stride, count, stride)[first : first + _SAMPLE_FRAMES]
        if count > len(areas) and 2 * np.count_nonzero(areas) <= len(areas):  # cells may be rare
            met = 0
            for index in spread(count, 400):
                if met < 3 and (found := self._find_blobs(scene, index)) is not None and found[2]:
                    met += 1
                    yield around(index)

    def _is_far(self, sweep_px: np.ndarray) -> bool:
        crosses = (sweep_px > 0.95 * np.array(self._probe.shape) * self._probe.step).any()
        return bool(crosses or np.hypot(*sweep_px) * self._pixel_um > _LONG_WAY_UM)

    def _travels(self, track: Track) -> bool:
        way, width = float(np.hypot(*track.travel_px)), track.diameter_px
        if len(track.path) < 4 or way < 0.8 * width or 4 * track.crowded_frames > len(track.path):
            return False
        path = np.array(track.path)
        line = np.column_stack([np.ones(len(path)), path[:, 0]])
        strays = path[:, 1:] - line @ np.linalg.lstsq(line, path[:, 1:])[0]
        steady = np.sqrt(np.mean(np.sum(strays**2, axis=1))) < 0.08 * way
        return bool(steady) and self._is_far(np.abs(track.travel_px) * (1 + width / way))


def _limit_memory(live: list[Track]) -> None:
    def size(track: Track) -> int:
        return len(track.views) * track.views[0].hologram.nbytes if len(track.views) > 1 else 0

    while sum(map(size, live)) > _CROP_BYTES:
        max(live, key=size).thin_out()


def _sideband(frames: Any, count: int) -> Sideband:
    """Find the sideband in the middle of a frame, which is faster than using all of it."""
    window = tuple(slice(max(0, n // 2 - 384), n // 2 + 384) for n in frames.shape[1:])
    *first, last = spread(count, 5)
    for index in first:
        with suppress(HolotomoError):
            return find_sideband(np.nan_to_num(np.asarray(frames[index])[window]))
    return find_sideband(np.nan_to_num(np.asarray(frames[last])[window]))
