"""From a recording to the volume of each of its frames."""

import math
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.holography.cells import PhaseCells, measure_cells
from napari_holotomo.inline.background import median_background, video_background
from napari_holotomo.inline.propagate import check_method
from napari_holotomo.inline.sections import InlineVolume, Organism, Volume
from napari_holotomo.inline.still import Still, without_organisms
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.workflows.kinds.frames import IN_LINE, OFF_AXIS, PHASE, check_kind, kind_of
from napari_holotomo.workflows.phase import PhaseSource, Reference, check_reference_size

BACKGROUNDS = ("auto", "median", "smooth")
_MAX_TRIED = 50


class SectionSource:
    """Refocusable volumes of in-line or off-axis holograms. Given a path, use it in `with`.

    Parameters
    ----------
    recording : Recording, path or sequence of paths
        The holograms.
    optics : Optics, optional
        Values that are used in place of the file's own.
    reference : path or array, optional
        A hologram of the empty field, used in place of the file's own.
    kind : {"in-line", "off-axis"}, optional
        By default it is detected from the frames.
    method : {"angular", "fresnel"}
        How the light is propagated.
    suppress_twin : bool
        Remove an in-line hologram's twin image.
    background : {"auto", "median", "smooth"}
        For in-line holograms without a reference. Afterwards, `.background` says what was used,
        and `.still` what did not move and so went into the median.
    phase : PhaseSource, optional
        An off-axis recording's phase, if it has been set up already.

    Raises
    ------
    HolotomoError
        If the file cannot be read, optics are missing, or an option is not valid.
    """

    def __init__(
        self,
        recording: Recording | PathLike | Sequence[PathLike],
        optics: Optics | None = None,
        reference: Reference = None,
        kind: str | None = None,
        *,
        method: str = "angular",
        suppress_twin: bool = True,
        background: str = "auto",
        phase: PhaseSource | None = None,
    ) -> None:
        self._owns_recording = not isinstance(recording, Recording)
        self.recording = (
            recording if isinstance(recording, Recording) else open_recording(recording)
        )
        self.inputs: dict[str, PathLike] = {"recording": self.recording.path}
        self.suppress_twin, self.phase = suppress_twin, phase
        self._background_frame: Any = None
        self.still = Still()
        try:
            with about(self.recording.path):
                self.method, self.kind = check_method(method), self._kind(kind)
                self.optics = (optics or Optics()).over(self.recording.optics)
                self.optics.require("Making sections")
                if background not in BACKGROUNDS:
                    raise HolotomoError(
                        f"There is no background {background!r}. Choose auto, median or smooth."
                    )
            if isinstance(reference, str | os.PathLike):
                self.inputs["reference"] = reference
            if self.kind == IN_LINE:
                self.background = self._choose_background(reference, background)
            else:
                self.phase = phase or PhaseSource(self.recording, optics, reference)
                self.background = self.phase.settings.get("background", "none")
        except BaseException:
            self.close()
            raise

    def __len__(self) -> int:
        return len(self.recording)

    @property
    def settings(self) -> dict[str, Any]:
        """How the sections are made, for a result's provenance."""
        settings: dict[str, Any] = {
            "hologram": self.kind,
            "propagation": self.method,
            "background": self.background,
        }
        if self.phase is not None:
            return settings | {"phase": self.phase.settings}
        if self.background == "median":
            settings |= {"still_kept": len(self.still.kept), "still_removed": len(self.still.dust)}
        return settings | {"twin_suppressed": self.suppress_twin}

    @property
    def dust_note(self) -> str:
        """What the automatic background has taken out of the picture, if anything."""
        if not (count := len(self.still.dust)):
            return ""
        what = "One still object was" if count == 1 else f"{count} still objects were"
        return f"{what} divided out as dust, being far from the depth of all that moves."

    def volume(
        self,
        frame: int = 0,
        progress: Progress = no_progress,
        objects: Sequence[Organism] | None = None,
    ) -> Volume:
        """This frame's volume. For an in-line hologram, known `objects` save a new search."""
        with about(self.recording.path):
            if not 0 <= frame < len(self):
                raise HolotomoError(f"It has no frame {frame}. Choose 0 to {len(self) - 1}.")
            if self.phase is not None:
                maps = self.phase.reconstruct([frame])
                return phase_volume(maps, measure_cells(maps), self.method)
            return InlineVolume(
                self.recording.frames[frame],
                self.optics,
                self._background_frame[frame]
                if np.ndim(self._background_frame) == 3
                else self._background_frame,
                suppress_twin=self.suppress_twin,
                method=self.method,
                objects=objects,
                still=self.still,
                progress=progress,
            )

    def first_with_organisms(self, progress: Progress = no_progress) -> tuple[int, Volume]:
        """The first frame with an organism, and its volume. Long videos are only sampled."""
        for frame in spread(len(self), _MAX_TRIED):
            if (volume := self.volume(frame, progress)).objects:
                break
        return frame, volume

    def close(self) -> None:
        """Close the recording, if it was opened here."""
        if self._owns_recording:
            self.recording.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _kind(self, chosen: str | None) -> str:
        check_kind(chosen, IN_LINE, OFF_AXIS, PHASE)
        kind = chosen or kind_of(self.recording)
        return kind if kind in (OFF_AXIS, PHASE) else IN_LINE

    def _choose_background(self, reference: Reference, wanted: str) -> str:
        recording = self.recording
        if isinstance(reference, str | os.PathLike):
            with open_recording(reference) as empty, about(reference):
                self._background_frame = self._one_frame(empty.frames)
        elif reference is not None:
            with about(recording.path):
                self._background_frame = self._one_frame(
                    reference if reference.ndim == 3 else reference[None]
                )
        else:
            self._background_frame = recording.reference
        if self._background_frame is not None:
            return "reference"
        with about(recording.path):
            if wanted != "smooth":
                choose = video_background if wanted == "auto" else median_background
                self._background_frame = choose(recording.frames)
            if self._background_frame is not None and wanted == "auto":
                self._background_frame, self.still = without_organisms(
                    self._background_frame, recording.frames
                )
            if self._background_frame is None and wanted == "median":
                raise HolotomoError("It has too few frames for a median. Give a reference.")
        return "smooth" if self._background_frame is None else "median"

    def _one_frame(self, frames: Any) -> np.ndarray:
        check_reference_size(frames.shape, self.recording)
        median = median_background(frames)
        frame = np.mean(frames[:], axis=0) if median is None else median
        if frame.dtype.kind == "c" or not np.isfinite(frame).all() or np.median(frame) <= 0:
            raise HolotomoError("The reference is dark or damaged. Choose a lit, empty field.")
        return frame


def phase_volume(maps: PhaseMaps, cells: PhaseCells, method: str = "angular") -> Volume:
    """The volume of the first of these focused maps, with its largest cell as the main object."""
    (pixel_um,) = maps.optics.require("Making sections", "pixel_size_um")
    z_um = -float(np.nan_to_num(maps.focus_um[0])) or 0.0  # refocusing follows the light
    table = cells.table
    objects = [
        Organism(y / pixel_um - 0.5, x / pixel_um - 0.5, z_um, math.sqrt(area / math.pi), area)
        for y, x, area in zip(
            *(table[n].tolist() for n in ("y_um", "x_um", "area_um2")), strict=True
        )
    ]
    order = np.lexsort((-table["area_um2"], table["at_edge"]))
    return Volume(
        lambda: maps.amplitude[0] * phasor(maps.phase[0]),
        maps.phase.shape[1:],
        maps.optics,
        [objects[index] for index in order],
        z_um,
        method,
    )
