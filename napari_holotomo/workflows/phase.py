"""From a recording to phase maps."""

import copy
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.sampling import spread
from napari_holotomo.holography.torn import TornFrames, frames_text
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.frames import Frames, size_text
from napari_holotomo.io.recordings.recording import Recording, open_recording

Reference = PathLike | np.ndarray | Frames | None

_BATCH_PIXELS = 2**24  # of holograms, when streaming
_MOST_TORN = 0.25  # of a series' frames


class PhaseSource:
    """A recording's phase maps on demand, reconstructed from its holograms or read as stored.

    Parameters
    ----------
    recording : Recording
        From `open_recording`.
    optics : Optics, optional
        Values that are used in place of the file's own.
    reference : path or array, optional
        A hologram of the empty field, used in place of the file's own.
    method : {"classical", "can"}
        How holograms become phase maps.
    **options
        Passed to `PhaseReconstructor`: `model`, `sideband`, `device`, and `focus` in µm.

    Attributes
    ----------
    optics : Optics
        Those of the maps, whose pixels may be larger than the camera's.
    map_shape : tuple of int
        The size `(y, x)` of one map.
    reconstructor : PhaseReconstructor or None
        None for stored phase.

    Raises
    ------
    HolotomoError
        If the reference does not fit, or the optics or the method cannot be used.
    """

    def __init__(
        self,
        recording: Recording,
        optics: Optics | None = None,
        reference: Reference = None,
        *,
        method: str = "classical",
        **options: Any,
    ) -> None:
        self.recording = recording
        self.inputs: dict[str, PathLike] = {"recording": recording.path}
        self.reconstructor: Any = None
        self.optics: Optics
        self.map_shape: tuple[int, ...]
        if recording.kind == "phase":
            with about(recording.path):
                if reference is not None:
                    raise HolotomoError(
                        "It holds phase maps, which take no reference hologram. Leave it out."
                    )
                self.optics = _stored_optics(recording, optics or Optics())
            self.map_shape = recording.frames.shape[1:]
            self.camera_pixels = recording.provenance.get("camera_pixels_per_pixel", 1.0)
            self._check_stored_scale()
            return

        from napari_holotomo.holography.methods import chosen_model, model_input
        from napari_holotomo.holography.reconstruct import PhaseReconstructor

        self.inputs |= model_input(options.get("model"))
        options["model"] = chosen_model(method, options.get("model"))
        if isinstance(reference, str | os.PathLike):
            self.inputs["reference"] = reference
            reference = load_reference(reference, recording)
        with about(recording.path):
            self.reconstructor = PhaseReconstructor(
                recording.frames,
                recording.optics_with(optics),
                recording.reference if reference is None else reference,
                method=method,
                **options,
            )
        self.optics = self.reconstructor.optics
        self.map_shape = tuple(self.reconstructor.map_shape)
        self.camera_pixels = float(self.reconstructor.binning)

    def __len__(self) -> int:
        return len(self.recording)

    @property
    def settings(self) -> dict[str, Any]:
        """How the phase is made, for a result's provenance."""
        if self.reconstructor is None:
            return self.recording.provenance.get("settings") or {"method": "stored phase"}
        return self.reconstructor.settings

    @cached_property
    def torn_frames(self) -> list[int]:
        """The numbers of the torn or blank frames. Finding them reads every frame once."""
        frames: Any = self.recording.frames
        if frames.dtype.kind == "c":
            frames = np.angle(frames[:])
        check = TornFrames(frames, fringes=self.recording.kind == "holograms")
        torn = [index for index, frame in enumerate(frames) if check.is_torn(frame)]
        if len(torn) > _MOST_TORN * len(self):
            raise HolotomoError(
                f"{self.recording.path}: Too many frames are torn or blank: {frames_text(torn)}, "
                "counted from 0. Check the camera's cable and frame rate, and record it again."
            )
        return torn

    @property
    def whole_frames(self) -> list[int]:
        return np.delete(np.arange(len(self)), self.torn_frames).tolist()

    def refocused(self, focus: float | None) -> "PhaseSource":
        """A copy with this focus for all holograms, or with None the automatic one."""
        other = copy.copy(self)
        other.reconstructor = self.reconstructor and self.reconstructor.refocused(focus)
        return other

    def reconstruct(
        self, indices: Sequence[int] | None = None, progress: Progress = no_progress
    ) -> PhaseMaps:
        """The maps of these frames (default: all)."""
        if self.reconstructor is None:
            return self.recording.phase_maps(indices, self.optics, progress)
        with about(self.recording.path):
            return self.reconstructor.reconstruct(indices, progress)

    def batches(
        self, progress: Progress = no_progress, frames: Sequence[int] | None = None
    ) -> Iterator[tuple[int, PhaseMaps]]:
        """The maps of `frames` (default: all), a few at a time, each batch with its first frame."""
        wanted = range(len(self)) if frames is None else frames
        size = max(2, _BATCH_PIXELS // math.prod(self.recording.frames.shape[1:]))
        for start in range(0, len(wanted), size):
            batch = wanted[start : start + size]
            report = part_of(progress, start, start + len(batch), len(wanted))
            yield batch[0], self.reconstruct(batch, report)

    def _check_stored_scale(self) -> None:
        from napari_holotomo.holography.scale import SAMPLE_FRAMES, check_scale

        pixel_um = self.optics.pixel_size_um and self.optics.pixel_size_um / self.camera_pixels
        with about(self.recording.path):
            check_scale(pixel_um, lambda: self.reconstruct(spread(len(self), SAMPLE_FRAMES)))


def load_reference(path: PathLike, recording: Recording) -> np.ndarray | Frames:
    """The hologram of the empty field in this file, or its lazy frames if it has several."""
    from napari_holotomo.holography.carrier import has_fringes

    reference = open_recording(path)
    with ExitStack() as cleanup, about(path):
        cleanup.enter_context(reference)
        frames = reference.frames
        check_reference_size(frames.shape, recording)
        if not np.isfinite(frames[0]).all():
            raise HolotomoError("The reference holds NaN or infinite values. Choose another.")
        if reference.kind == "phase" or not has_fringes(frames[0]):
            raise HolotomoError("The reference has no fringes. Choose an empty field's hologram.")
        if len(frames) == 1:
            return frames[0]
        cleanup.pop_all()  # the file closes with the last use of its frames
        return frames


def check_reference_size(shape: tuple[int, ...], recording: Recording) -> None:
    """Refuse a `(frame, y, x)` reference whose frames have another size than the recording's."""
    if shape[1:] != recording.frames.shape[1:]:
        raise HolotomoError(
            f"The reference is {size_text(shape)}, but the holograms in {recording.path.name} are "
            f"{size_text(recording.frames.shape)}. Choose a reference recorded with the same "
            "camera settings."
        )


def _stored_optics(recording: Recording, given: Optics) -> Optics:
    """The optics of stored maps. Users give the camera's pixel size, which may be finer."""
    factor = recording.provenance.get("camera_pixels_per_pixel", 1.0)
    stated, pixel = recording.optics.pixel_size_um, given.pixel_size_um
    if pixel is not None and factor != 1:
        if stated is None:
            given = replace(given, pixel_size_um=pixel * factor)
        elif any(math.isclose(pixel * k, stated, rel_tol=0.01) for k in (1, factor)):
            given = replace(given, pixel_size_um=stated)
        else:
            raise HolotomoError(
                f"Its maps have {stated:.4g} µm pixels, from holograms with {stated / factor:.4g} "
                f"µm pixels, not {pixel:g} µm. Leave the pixel size out, or make the maps again."
            )
    return given.over(recording.optics)
