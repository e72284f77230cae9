"""Reconstruct phase maps from off-axis holograms."""

import copy
import math
import os
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from napari_holotomo.core.arrays import Array, keep_freed_memory, like, namespace, to_numpy
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import one_blas_thread, thread_pool
from napari_holotomo.holography.calibrate import calibrate, find_focus
from napari_holotomo.holography.carrier import Sideband, find_sideband
from napari_holotomo.holography.doubts import REASONS, SATURATED, STEEP, points_in
from napari_holotomo.holography.focus import contrast, reach, sharpen
from napari_holotomo.holography.frames import Frames, reference_frames
from napari_holotomo.holography.methods import ModelChoice, chosen_model, model_record
from napari_holotomo.holography.network import NetworkMaps, levelled_fields, network_maps
from napari_holotomo.holography.reference import Patchwork
from napari_holotomo.holography.scale import SAMPLE_FRAMES, check_scale
from napari_holotomo.holography.steps import Flattened, Steps
from napari_holotomo.holography.turns import may_have_lost_turns, restore_turns
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.learning.device import Device

_BATCH_PX = 430_000  # map pixels: enough that threads seldom wait for Python's lock
_CARD_BATCH_PX = 16_000_000  # camera pixels that a graphics card is given at once
_MAX_PX_IN_PROGRESS = 100_000_000  # camera pixels in all threads; this limits the memory
_FEWEST_READ_AHEAD = 10  # frames; the calibration itself reads five


def reconstruct_phase(
    holograms: Any,
    optics: Optics | None = None,
    reference: Any = None,
    method: str = "classical",
    *,
    model: ModelChoice = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> PhaseMaps:
    """Reconstruct unwrapped, focused phase and amplitude from off-axis holograms.

    The sideband, the focus and the background are found automatically.

    Parameters
    ----------
    holograms
        Grey camera frames, as `(y, x)` or `(frame, y, x)`, at least 32 pixels a side. A lazy
        array is read a few frames at a time.
    optics
        The optics, with the camera's pixel size at the sample. Phase needs none of them.
    reference
        Holograms of the empty field: one, one for each hologram, or several to average.
        Without them, a smooth background is fitted.
    method
        "classical", or "can" for the neural network. A cell in which the network disagrees with
        the measured field gets the classical result. `classical_mask` marks those pixels, and
        `classical_frames` lists the frames that have any.
    model
        For the method "can": a model, or its file, to use in place of the bundled one.
    device
        "cpu", "cuda" for a graphics card, or "auto", which uses a card for the network only.
    progress
        Called with `(done, total)` frames. Raising from it cancels the work.

    Returns
    -------
    PhaseMaps
        Phase in radians, and amplitude relative to the background. The maps are usually coarser
        than the camera's frames; their `optics` has their own pixel size.

    Raises
    ------
    HolotomoError
        If a frame has no fringes or is not finite, the reference has another size, the pixel
        size does not fit the cells, or the method, the model or the device cannot be used.
    """
    return PhaseReconstructor(
        holograms,
        optics,
        reference,
        method=method,
        model=model,
        device=device,
        read_ahead=True,
        progress=progress,
    ).reconstruct(progress=progress)


class PhaseReconstructor:
    """Calibrates on a few frames of a recording, then reconstructs any frame on demand.

    A frame's result does not depend on which other frames are asked for. `sideband`, as `(fy, fx)`
    in cycles per pixel, and `focus`, in `focus_unit`, override the automatic choices. During the
    calibration, `progress` is called with 0 frames done, so that it can cancel. With `read_ahead`,
    another thread starts on the first frames meanwhile.
    """

    def __init__(
        self,
        holograms: Any,
        optics: Optics | None = None,
        reference: Any = None,
        *,
        method: str = "classical",
        model: ModelChoice = None,
        sideband: tuple[float, float] | None = None,
        focus: float | None = None,
        device: str = "auto",
        read_ahead: bool = False,
        progress: Progress = no_progress,
    ) -> None:
        keep_freed_memory()
        self.model = chosen_model(method, model)
        self._focus, self._device = focus, Device(device)
        self._camera = optics or Optics()
        is_patchwork = isinstance(reference, list) and any(
            isinstance(r, Patchwork) for r in reference
        )
        frames = Frames(holograms, "hologram", screened=is_patchwork)
        empty = (
            reference
            if reference is None or is_patchwork
            else reference_frames(reference, frames.shape)
        )
        found = self._find_sideband(frames, sideband)
        with one_blas_thread(), self._device.working():
            self._steps = Steps(frames, empty, found, self._camera, self._device)
            with thread_pool(1) as pool:
                for part in self._first_batches() if read_ahead else ():
                    pool.submit(self._steps.keep, part)  # a bad frame is reported when it is used
                self._calibration = calibrate(self._steps, lambda: progress(0, len(frames)))
            if sideband is None and not self._calibration.upright:
                self._steps, self._calibration = (
                    self._steps.twin(),
                    self._calibration.twin(),
                )
        self.sideband, self.optics = self._steps.sideband, self._steps.optics
        self.map_shape = self._steps.demodulate.map_shape
        self.binning = self._steps.demodulate.binning
        um = self._steps.propagate.um_per_defocus
        self.focus_unit, self._focus_scale = ("steps", 1.0) if math.isnan(um) else ("µm", um)
        self.focus_range = tuple(s * reach(self.map_shape) * self._focus_scale for s in (-1, 1))
        check_scale(self._camera.pixel_size_um, self.sample)

    def __len__(self) -> int:
        return len(self._steps.holograms)

    @property
    def settings(self) -> dict[str, Any]:
        """What was chosen, for a result's provenance."""
        return {
            "method": "classical" if self.model is None else "can",
            **model_record(self.model),
            "device": self._device.for_arrays,
            "camera_optics": asdict(self._camera),
            "sideband_cycles_per_px": asdict(self.sideband),
            "binning": self.binning,
            "background": "fit" if self._steps.reference is None else "reference",
            "focus": "Tamura" if self._focus is None else f"{self._focus:g} {self.focus_unit}",
        }

    def refocused(self, focus: float | None) -> "PhaseReconstructor":
        """A copy with this focus for all frames, or with None the automatic one."""
        other = copy.copy(self)
        other._focus = focus
        return other

    def with_method(self, method: str, model: ModelChoice = None) -> "PhaseReconstructor":
        """A copy that uses this method, with the same calibration."""
        other = copy.copy(self)
        other.model = chosen_model(method, model)
        return other

    def sample(self) -> PhaseMaps:
        """The classical maps of a few frames, which show an object if any was found."""
        frames = self._calibration.frames[:SAMPLE_FRAMES].astype(int).tolist()
        return self.with_method("classical").reconstruct(frames)

    def network_fields(self, indices: list[int]) -> np.ndarray:
        """The focused fields, without their background and with all their noise."""
        with self._device.working():
            fields = self._in_focus(indices)[0]
            return levelled_fields(self._steps, fields, self._flatten(fields))

    def network_maps(self, indices: list[int]) -> NetworkMaps:
        """The CAN's own output, whether or not it agrees with the measured field."""
        with self._device.working():
            fields = self._in_focus(indices)[0]
            flat = self._classical(fields)[0]
            return network_maps(self._steps, self.model or load_model(None), indices, fields, flat)

    def focus_of(self, index: int) -> float:
        """The distance by which this frame is refocused, in `focus_unit`."""
        with self._device.working():
            return float(self._in_focus([index])[1][0] * self._focus_scale)

    def reconstruct(
        self, indices: Iterable[int] | None = None, progress: Progress = no_progress
    ) -> PhaseMaps:
        """The maps of these frames, or of all, computed on all cores."""
        wanted = [range(len(self))[i] for i in (range(len(self)) if indices is None else indices)]
        phase = np.empty((len(wanted), *self.map_shape), np.float32)
        amplitude, defocus = np.empty_like(phase), np.empty(len(wanted))
        denoised = np.zeros(len(wanted), bool)
        rejected = None if self.model is None else np.empty(phase.shape, bool)
        doubts: dict[str, list[list[int]]] = {name: [] for name in REASONS}
        threads, size = self._threads_and_batch_size(len(wanted))

        def run(start: int) -> int:
            part = slice(start, start + size)
            fields, defocus[part] = self._in_focus(wanted[part])
            flat, steep = self._classical(fields)
            phase[part], amplitude[part], denoised[part] = flat.phase, flat.amplitude, flat.denoised
            for row, index in enumerate(wanted[part], start):
                masks = {
                    STEEP: steep.get(row - start),
                    SATURATED: self._steps.overexposed(index, defocus[row]),
                }
                for name, mask in masks.items():
                    if mask is not None:
                        doubts[name].extend([row, *top] for top in points_in(phase[row], mask))
            if self.model is not None and rejected is not None:
                own = network_maps(self._steps, self.model, wanted[part], fields, flat)
                phase[part], rejected[part] = own.merged_with(flat.phase), own.rejected
            return min(start + size, len(wanted))

        with one_blas_thread(), self._device.working(), thread_pool(threads) as pool:
            # One batch stays on the caller's thread, which may hold the file's lock.
            each = pool.map if len(wanted) > size else map
            for done in each(run, range(0, len(wanted), size)):
                progress(done, len(wanted))
        settings = self.settings | {"denoised_frames": int(denoised.sum())}
        if rejected is not None:
            settings["classical_frames"] = np.array(wanted, int)[rejected.any(axis=(1, 2))].tolist()
        settings |= {name: sorted(places) for name, places in doubts.items() if places}
        focus_um = defocus * self._steps.propagate.um_per_defocus
        return PhaseMaps(phase, self.optics, amplitude, focus_um, settings, rejected)

    def _threads_and_batch_size(self, count: int) -> tuple[int, int]:
        """How many threads to use, and how many frames to give each at a time."""
        busy_px = frame_px = math.prod(self._steps.holograms.shape)
        most = _BATCH_PX // math.prod(self._steps.demodulate.map_shape)
        if not self._device.is_numpy:  # threads still help: some fit while others wait for the card
            busy_px, most = max(frame_px, _CARD_BATCH_PX), _CARD_BATCH_PX // frame_px
        threads = max(1, min(os.cpu_count() or 1, _MAX_PX_IN_PROGRESS // busy_px))
        rounds = max(1, math.ceil(count / threads / max(1, most)))  # so that all end together
        return threads, max(1, math.ceil(count / threads / rounds))

    def _first_batches(self) -> list[range]:
        """The frames that a spare core can demodulate during the calibration."""
        threads, size = self._threads_and_batch_size(len(self))
        if threads == 1 or not self._device.is_numpy or len(self) < _FEWEST_READ_AHEAD:
            return []
        # Each of the first batches gets its share, in small parts: the calibration waits for one.
        frames, step = range(len(self))[: 2 * threads * size], math.ceil(size / 6)
        return [
            frames[start : start + size][offset : offset + step]
            for offset in range(0, size, step)
            for start in frames[::size]
            if start + offset < len(frames)
        ]

    def _rough_focus(self, indices: list[int]) -> np.ndarray:
        if self._focus is not None:
            return np.full(len(indices), self._focus / self._focus_scale)
        return self._calibration.expected(indices)

    def _in_focus(self, indices: list[int]) -> tuple[Array, np.ndarray]:
        steps, calibration = self._steps, self._calibration
        fields = steps.fields(indices)
        defocus = self._rough_focus(indices)
        focused = steps.propagate(fields, defocus)
        if self._focus is not None:
            return focused, defocus
        needs_search = ~np.isin(indices, calibration.frames)
        if calibration.steady:
            needs_search &= contrast(namespace(focused).abs(focused)) > calibration.blur_limit
        if not needs_search.any():
            return focused, defocus
        chosen = namespace(fields).take(fields, like(np.flatnonzero(needs_search), fields), axis=0)
        found = find_focus(steps, chosen, defocus[needs_search], calibration.blur_limit)
        defocus[needs_search] = [focus.defocus for focus in found]
        return steps.propagate(fields, defocus), defocus

    def _classical(self, fields: Array) -> tuple[Flattened, dict[int, np.ndarray]]:
        """The classical maps as NumPy arrays, and where some of them have lost turns for good."""
        flat = self._flatten(fields)
        phase, amplitude = to_numpy(flat.phase), to_numpy(flat.amplitude)
        steep = {
            frame: restore_turns(phase[frame], amplitude[frame], self._steps.band)
            for frame in may_have_lost_turns(amplitude)
        }
        return replace(flat, phase=phase, amplitude=amplitude), steep

    def _flatten(self, fields: Array) -> Flattened:
        flat = self._steps.flatten(fields)
        return self._steps.flatten(fields) if self._sharpen_neighbours(fields, flat) else flat

    def _sharpen_neighbours(self, fields: Array, flat: Flattened) -> bool:
        """Give each further cell its own focus, in place. Returns whether any needed it."""
        steps = self._steps
        if self._focus is not None:
            return False
        labels, counts = flat.background.neighbourhoods()
        changed = False
        for frame in np.flatnonzero(counts > 1).tolist():
            image, cells = steps.fitter.enlarge(labels[frame]), flat.background.cells(frame, labels)
            changed |= sharpen(fields[frame, ...], steps.propagate, image, cells)
        return changed

    def _find_sideband(self, frames: Frames, centre: tuple[float, float] | None) -> Sideband:
        sideband = find_sideband(frames.read([frames.whole_near(len(frames) // 2)])[0], centre)
        if not self._camera.missing():
            wavelength_nm, pixel_um, medium = self._camera.require("The sideband")
            finest = medium * pixel_um / (wavelength_nm * 1e-3)  # finer light does not propagate
            sideband = Sideband(sideband.fy, sideband.fx, min(sideband.radius, finest))
        return sideband
