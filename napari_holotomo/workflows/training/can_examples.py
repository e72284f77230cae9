"""Examples for a CAN from a recording: what the network reads, and the classical phase."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.flow.crops import patchwork
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.holography.background import BackgroundFitter
from napari_holotomo.holography.doubts import REASONS
from napari_holotomo.holography.network import hologram_input, phase_input, resized
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.learning.can.data import Example
from napari_holotomo.workflows.kinds.flow import is_flow_video
from napari_holotomo.workflows.phase import PhaseSource, load_reference

WINDOW_PX = 160  # of a larger map, only windows around its cells are kept
_CELLS_A_FRAME = 4
_VIEWS_A_TRACK = 24
_FAINTEST_RAD = 0.2


class ExampleCollector:
    """Takes up to `most` examples from a recording: of holograms at `size_px`, or else of phase.

    `least_size_px` is the input size below which resizing wipes out the fringes.
    """

    def __init__(self, size_px: int | None, most: int) -> None:
        self._size_px, self._most, self.least_size_px = size_px, most, 0

    def __call__(
        self, recording: Recording, optics: Optics, reference: PathLike | None, progress: Progress
    ) -> list[Example]:
        with about(recording.path):
            if recording.kind == "phase":
                raise HolotomoError(
                    "It holds phase maps, and a CAN learns from holograms. Choose the holograms."
                )
            if optics.pixel_size_um and is_flow_video(recording, optics, progress):
                found = self._of_tracks(recording, optics, reference, progress)
            else:
                source = PhaseSource(recording, optics, reference, progress=progress)
                found = self._of_series(source, progress)
            if not (examples := list(islice(found, self._most))):
                raise HolotomoError("No cells were found in it. Choose recordings of cells.")
        return examples

    def _of_series(self, source: PhaseSource, progress: Progress) -> Iterator[Example]:
        # In this order, the frames are from all over the recording wherever the taking stops.
        frames = np.random.default_rng(0).permutation(spread(len(source), 3 * self._most)).tolist()
        seen = set()
        for done, frame in enumerate(frames):
            progress(min(done, self._most), min(len(frames), self._most))
            with suppress(HolotomoError):  # events that share a frame each hold a copy of it
                if (key := hash(source.recording.frames[frame].tobytes())) in seen:
                    continue
                seen.add(key)
            yield from self._of_frame(
                source.reconstructor, frame, source.recording.frames.__getitem__
            )

    def _of_tracks(
        self, recording: Recording, optics: Optics, reference: PathLike | None, progress: Progress
    ) -> Iterator[Example]:
        empty = None if reference is None else load_reference(reference, recording)
        for track in FlowVideo(recording.frames, optics, empty).cells(progress):
            segment = track.longest_segment()
            if not (views := [segment[i] for i in spread(len(segment), _VIEWS_A_TRACK)]):
                continue
            holograms = np.stack([view.hologram for view in views])
            with suppress(HolotomoError):  # one bad cell never stops a run
                reconstructor = PhaseReconstructor(holograms, optics, list(map(patchwork, views)))
                for index, view in enumerate(views):
                    for example in self._of_frame(reconstructor, index, holograms.__getitem__):
                        yield replace(example, track=track.number, frame=view.frame)

    def _of_frame(
        self, reconstructor: PhaseReconstructor, frame: int, read: Callable[[int], np.ndarray]
    ) -> Iterator[Example]:
        try:
            maps = reconstructor.reconstruct([frame])
        except HolotomoError:  # a bad frame teaches nothing
            return
        if REASONS.keys() & maps.settings.keys():
            return
        phase, lit = maps.phase, maps.phase[0] != 0
        if self._size_px:
            hologram, sideband = read(frame), reconstructor.sideband
            fringes = np.abs([sideband.fy, sideband.fx]) * hologram.shape
            self.least_size_px = max(self.least_size_px, int(2.2 * fringes.max()))
            image = hologram_input(hologram[None], self._size_px)
            phase = resized(phase, image.shape[1:])
            lit = np.ones(image.shape[1:], bool)
        fitter = BackgroundFitter(phase.shape[1:], lit=lit if 0.2 < lit.mean() < 0.995 else None)
        fit = fitter.fit(phase)
        if not fit.has_object[0] or fit.peak_rad[0] < _FAINTEST_RAD:
            return
        if not self._size_px:
            image = phase_input(reconstructor.network_fields([frame]), phase)
        whole = image[0], phase[0], fitter.enlarge(fit.clear[0]), lit
        fits = self._size_px or max(lit.shape) <= WINDOW_PX
        labels, _ = fit.neighbourhoods()
        for cell in fit.cells(0, labels)[: 1 if fits else _CELLS_A_FRAME]:
            mask = fitter.enlarge(labels[0] == cell)
            window = (slice(None),) * 2 if fits else _window(mask)
            rows, columns = ndimage.find_objects(mask[window].astype(np.int8))[0]
            if min(mask[window][rows, columns].shape) >= 7:  # SSIM's own window
                pixels, target, clear, light = (part[window].copy() for part in whole)
                yield Example(pixels, target, clear, light, (rows, columns), frame=frame)


def _window(mask: np.ndarray) -> tuple[slice, ...]:
    """The window around a cell. It is larger than `WINDOW_PX` only if the cell needs that."""
    window = []
    for box, size in zip(ndimage.find_objects(mask.astype(np.int8))[0], mask.shape, strict=True):
        side = int(np.clip(box.stop - box.start + 16, WINDOW_PX, 2 * WINDOW_PX))
        start = int(np.clip((box.start + box.stop - side) // 2, 0, max(0, size - side)))
        window.append(slice(start, start + side))
    return tuple(window)
