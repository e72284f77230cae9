"""Streaming a flow video, and following each cell from entry to exit."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.sampling import spread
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

_FRAMES_PER_SCENE = 1500  # frames that share one scene, as a background drifts over minutes
_CROP_BYTES = 600e6  # of all cells under way together
_LONG_WAY_UM = 24  # more than anything inside a large cell sweeps over as it rolls
_SAMPLE_FRAMES = 60  # frames


class FlowVideo:
    """Track the cells in lazy `(frame, y, x)` holograms. Memory does not grow with their number."""

    def __init__(
        self,
        frames: Any,
        optics: Optics,
        reference: Any = None,
        detector: Detector | Finder | None = None,
        device: str = "auto",
    ) -> None:
        self.frames, self.optics, self._reference = frames, optics, reference
        (self._pixel_um,) = optics.require("Following cells", "pixel_size_um")
        check_scale(self._pixel_um, lambda: PhaseReconstructor(frames, optics, reference).sample())
        self.sideband = _sideband(frames)
        self._probe = Probe(frames.shape[1:], self.sideband, self._pixel_um)
        if isinstance(detector, Detector):
            detector = finder(
                detector, frames.shape[1:], self.sideband, self._pixel_um, SURE, device
            )
        self._find = detector
        parts = np.array_split(np.arange(len(frames) + 1), 1 + len(frames) // _FRAMES_PER_SCENE)
        edges = [int(part[0]) for part in parts] + [len(frames)]
        self._stretches = [range(a, b) for a, b in pairwise(edges)]
        self._first_scene = Scene(frames, self._stretches[0], self._probe, reference)
        self._masked = self._stretches[0], self._first_scene
        self._linker = Linker(self._probe)
        self.bad_frames: list[int] = []

    @cached_property
    def has_flow(self) -> bool:
        """Whether something travels far and steadily. If not, one cell may roll on the spot."""
        for glimpse in self._sample_ranges():
            linker = Linker(self._probe)
            for time, index in enumerate(glimpse):
                if (found := self._find_blobs(self._first_scene, index)) is not None:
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
        self.bad_frames, self._linker = [], Linker(self._probe)
        number = 0
        for track in self._tracks(progress):
            # What stays put is debris that has stuck, or the hole left by some that came loose.
            if len(track.path) >= 3 and np.hypot(*track.travel_px) > 0.5 * track.diameter_px:
                track.number, number = number, number + 1
                yield track

    def masks(self, index: int) -> list[Instance] | None:
        """The built-in detector's cells in this frame, or None for a bad frame."""
        stretch, scene = self._masked
        if index not in stretch:
            stretch, scene = next(s for s in self._stretches if index in s), self._first_scene
            with suppress(HolotomoError):
                scene = Scene(self.frames, stretch, self._probe, self._reference)
            self._masked = stretch, scene
        found = self._find_blobs(scene, index)
        return found and outlines(found[1], self._probe, self.frames.shape[1:])

    def masks_are_quick(self, index: int) -> bool:
        """Whether the background for this frame has been estimated already."""
        return index in self._masked[0]

    def _tracks(self, progress: Progress) -> Iterator[Track]:
        linker, scene = self._linker, self._first_scene
        for stretch in self._stretches:
            if stretch.start:
                with suppress(HolotomoError):  # a stretch of bad frames keeps the last scene
                    scene = Scene(self.frames, stretch, self._probe, self._reference)
            find = self._finder_in(scene, partial(progress, stretch.start, len(self.frames)))
            for index in stretch:
                progress(index, len(self.frames))
                if (found := self._find_blobs(scene, index)) is None:
                    self.bad_frames.append(index)
                    continue
                image, labels, blobs = found
                followed = labels
                if find is not None:  # its failure is no bad frame: it ends the run
                    followed, labels = labels_from_masks(find(image), labels, self._probe)
                    blobs = describe_blobs(followed, self._probe)
                for track in linker.link(index, followed, blobs):
                    track.cut(index, image, labels, scene)
                _limit_memory(linker.live)
                yield from linker.retire(index)
        progress(len(self.frames), len(self.frames))
        while linker.live:
            yield linker.live.pop(0)

    def _finder_in(self, scene: Scene, waiting: Callable[[], None]) -> Finder | None:
        def samples() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for number in spread(len(scene.indices), 9):
                waiting()
                yield np.asarray(self.frames[scene.indices[number]]), scene.labels[number]

        return self._find and ignoring_debris(self._find, samples(), self._probe)

    def _find_blobs(
        self, scene: Scene, index: int
    ) -> tuple[np.ndarray, np.ndarray, list[Blob]] | None:
        """A frame, its labels and its blobs, or None for a bad frame."""
        with suppress(HolotomoError):
            image = np.asarray(self.frames[index])
            if (labels := scene.find(image)) is not None:
                return image, labels, describe_blobs(labels, self._probe)
        return None

    def _sample_ranges(self) -> Iterator[range]:
        """Runs of frames in which to look for flow: around the busiest, then at longer strides."""
        scene, count = self._first_scene, len(self.frames)
        areas = np.array([np.count_nonzero(labels) for labels in scene.labels])
        if 2 * np.count_nonzero(areas) > len(areas):
            sweep = np.ptp(np.argwhere(np.any(scene.labels, axis=0)), axis=0) + 1
            if not self._is_far(sweep * self._probe.step):
                return
        for index in [scene.indices[i] for i in np.argsort(-areas)[:2] if areas[i]]:
            yield range(
                max(0, index - _SAMPLE_FRAMES // 2), min(count, index + _SAMPLE_FRAMES // 2)
            )
        if areas.any():
            for stride in (s for s in (3, 9, 27) if count > s * _SAMPLE_FRAMES / 6):
                index = scene.indices[int(np.argmax(areas))]
                yield range(index % stride, count, stride)[max(0, index // stride - 30) :][
                    :_SAMPLE_FRAMES
                ]
        if count > len(areas) and 2 * np.count_nonzero(areas) <= len(areas):  # cells may be rare
            met = 0
            for index in spread(count, 400):
                if met < 3 and (found := self._find_blobs(scene, index)) is not None and found[2]:
                    met += 1
                    yield range(
                        max(0, index - _SAMPLE_FRAMES // 2), min(count, index + _SAMPLE_FRAMES // 2)
                    )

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


def _sideband(frames: Any) -> Sideband:
    """Find the sideband in the middle of a frame, which is faster than using all of it."""
    window = tuple(slice(max(0, n // 2 - 384), n // 2 + 384) for n in frames.shape[1:])
    *first, last = spread(len(frames), 5)
    for index in first:
        with suppress(HolotomoError):
            return find_sideband(np.nan_to_num(np.asarray(frames[index])[window]))
    return find_sideband(np.nan_to_num(np.asarray(frames[last])[window]))
