"""The open recording, the user's choices for it, and the phase of the frame on screen."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics, check_alpha
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.units import parse_optics, typed_optics
from napari_holotomo.gui.holograms.method_state import Method
from napari_holotomo.gui.holograms.outlines_state import FrameOutlines, OutlinesState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.holography.carrier import MIN_SIZE_PX, log_spectrum
from napari_holotomo.holography.cells import PhaseCells, measure_cells
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.workflows.kinds.frames import IN_LINE, OFF_AXIS, PHASE, kind_of
from napari_holotomo.workflows.outlines import CorrectedOutlines, for_measuring
from napari_holotomo.workflows.phase import PhaseSource

PICTURES = ("Phase", "Amplitude", "Recording")
Opened = tuple[Recording, np.ndarray, np.ndarray | None, str]


@dataclass(frozen=True, eq=False)
class FramePhase:
    source: PhaseSource
    frame: int
    maps: PhaseMaps
    focus: float | None  # in the reconstructor's unit; None for stored phase


class HologramState:
    """Each result is None until it is ready, and again as soon as what it rests on changes.

    The one exception is `phase`, which stays while its successor is computed, so that scrolling
    and focusing do not flicker.
    """

    changed = Signal()
    opened = Signal()
    closed = Signal()  # the recording is gone
    outdated = Signal()  # so is whatever was made from its phase
    alpha_changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.opening, self.computing, self.measuring = jobs.new(), jobs.new(), jobs.new()
        self.saving = jobs.new_save()
        self.alpha_ml_per_g = DEFAULT_ALPHA_ML_PER_G
        self.earlier_typed: dict[str, str] = {}  # offered for the next file, never applied to it
        self.method, self._jobs = Method(jobs), jobs
        self.outlines = OutlinesState(jobs)
        self._forget()
        self.outlines.changed.connect(lambda: self.changed.emit())
        self.outlines.edited.connect(self._measure_edited)
        self.outlines.replaced.connect(self._measure)
        self.computing.changed.connect(self._after_computing)
        self.method.chosen.connect(self._apply_method)
        self.method.changed.connect(lambda: self.changed.emit())
        self.outdated.connect(self.method.forget_check)

    def _forget(self) -> None:
        self.recording: Recording | None = None
        self.kind = ""  # as `kind_of` has it, unless the user overrules
        self.kind_set_by_user = False
        self.grey_range = (0.0, 1.0)
        self.spectrum: np.ndarray | None = None
        self.typed: dict[str, str] = {}  # arguments of `parse_optics`
        self.optics = Optics()  # the typed ones over the file's own
        self.reference: Path | None = None
        self.sideband: tuple[float, float] | None = None
        self.focus: float | None = None
        self.frame = 0
        self.picture = PICTURES[0]
        self.source: PhaseSource | None = None
        self.phase: FramePhase | None = None
        self.cells: PhaseCells | None = None
        self.corrections: CorrectedOutlines | None = None
        self.outlines.shown, self.outlines.tool = None, ""
        self.saving.saved = None
        self._asked: tuple[PhaseSource | None, int] = (None, 0)

    def close(self) -> None:
        recording = self.recording
        if self.typed and self.optics != Optics():
            self.earlier_typed = self.typed
        self._forget()
        self.method.forget_file()
        for job in (self.opening, self.computing, self.measuring, self.outlines.reading):
            job.cancel()
        self.closed.emit()
        self.changed.emit()
        if not self.saving.doing:
            self.saving.cancel()
        if recording is not None:
            self._jobs.afterwards(recording.close)

    def open(
        self, opener: Callable[[], Recording], doing: str = "Opening", optics: Optics | None = None
    ) -> None:
        """`optics` are as if typed, unless the file states the same."""

        def work(progress: Progress) -> Opened:
            recording = opener()
            frame = recording.frames[0]
            finite = np.isfinite(frame)
            usable = finite.all() and min(frame.shape) >= MIN_SIZE_PX
            spectrum = log_spectrum(frame) if usable and recording.kind == "holograms" else None
            greys, kind = np.real(frame[finite]), kind_of(recording)
            if kind == IN_LINE and len(recording) > 1:  # a video may begin empty
                with suppress(HolotomoError):
                    later = recording.frames[len(recording) // 2]
                    greys = np.append(greys, later[np.isfinite(later)])
            if kind != IN_LINE or not finite.any():  # rings are faint on a scale that starts at 0
                greys = np.append(greys, 0)
            return recording, greys, spectrum, kind

        def done(result: Opened) -> None:
            self.recording, greys, self.spectrum, self.kind = result
            low, high = float(greys.min()), float(greys.max())
            self.grey_range = (low, high if high > low else low + 1)
            if optics is not None and optics != self.recording.optics:
                self.typed = typed_optics(optics)
            self._calibrate()
            self.opened.emit()

        self.close()
        self.opening.start(doing, work, done)

    def set_optics(self, typed: dict[str, str]) -> None:
        typed = {name: text.strip() for name, text in typed.items() if text.strip()}
        # Half-typed text arrives as its box loses the focus, which may be after its file has gone.
        if self.recording is not None and typed != self.typed:
            self.typed, self.focus = typed, None  # the focus is in units of the optics
            self.start_again()

    def set_kind(self, kind: str) -> None:
        if self.recording is not None and kind != self.kind:
            self.kind, self.kind_set_by_user = kind, True
            self.start_again()

    def set_reference(self, path: Path | None) -> None:
        self.reference = path
        self.start_again()

    def set_sideband(self, position: tuple[float, float] | None) -> None:
        self.sideband, self.focus = position, None  # the twin has the opposite focus
        self.start_again()

    def set_focus(self, focus: float | None) -> None:
        if self.source is not None and focus != self.focus:
            self.focus, self.source = focus, self.source.refocused(focus)
            self.saving.saved = None
            self.outdated.emit()
            self._compute()

    def set_frame(self, frame: int) -> None:
        if self.recording is not None and frame != self.frame and 0 <= frame < len(self.recording):
            self.frame = frame
            self._compute()

    def set_picture(self, picture: str) -> None:
        self.picture = picture
        self.changed.emit()

    def set_alpha(self, alpha_ml_per_g: float) -> None:
        if alpha_ml_per_g != self.alpha_ml_per_g:
            self.alpha_ml_per_g = check_alpha(alpha_ml_per_g)
            self.saving.saved = None  # that table has other dry masses
            self.alpha_changed.emit()
            self._measure(keep_outlines=True)

    def save(self, path: Path, save: Callable[..., object]) -> None:
        """Run `save_phase` or `save_cells`. It goes on if the user moves to another file."""
        if (source := self.source) is not None:
            self.saving.save(
                path, lambda progress: save(path, source, overwrite=True, progress=progress)
            )

    def start_again(self) -> None:
        if self.recording is not None:
            self.method.choosing.cancel()  # its message would hide a new one
            self.source = self.phase = self.cells = self.saving.saved = None
            self._asked, self.outlines.shown = (None, 0), None
            self.computing.cancel()
            self.measuring.cancel()
            self.outdated.emit()
            self._calibrate()

    def _apply_method(self) -> None:
        if self.source is not None and self.source.reconstructor is not None:
            self.source, self.saving.saved = self.method.applied_to(self.source), None
            self.computing.cancel()  # a CAN that is still starting is not waited for
            self.outdated.emit()
            self._compute()
            if self.method.frames is not None:
                self.method.check(self.source)

    def _calibrate(self) -> None:
        assert self.recording is not None
        recording, reference = self.recording, self.reference
        choices = {"sideband": self.sideband, "focus": self.focus}

        def done(source: PhaseSource) -> None:
            self.source = self.method.applied_to(source)
            self._compute()

        try:
            typed = parse_optics(**self.typed)
        except HolotomoError as error:
            self.optics = Optics()
            self.opening.fail(str(error))
        else:
            self.optics = typed.over(recording.optics)
            if self.kind not in (OFF_AXIS, PHASE):  # the others have no phase map
                self.opening.cancel()
            else:
                self.opening.start(
                    "Finding the sideband and the focus",
                    lambda progress: PhaseSource(recording, typed, reference, **choices),  # type: ignore[arg-type]
                    done,
                )
        self.changed.emit()

    def _compute(self) -> None:
        source, frame = self.source, self.frame

        def work(progress: Progress) -> FramePhase:
            assert source is not None
            maps, focus = source.reconstruct([frame]), None
            if source.reconstructor is not None:
                focus = float(maps.focus_um[0])
                if np.isnan(focus):
                    focus = source.reconstructor.focus_of(frame)
            return FramePhase(source, frame, maps, focus)

        def done(phase: FramePhase) -> None:
            self.phase = phase
            if self._current():
                self._measure()
            else:
                self._compute()

        self.cells = self.outlines.shown = None
        self.measuring.cancel()
        # A frame under way is finished first, or steady scrolling would never show one.
        if source is not None and not self.computing.doing:
            self._asked = (source, frame)
            self.computing.start("Computing the phase", work, done)
        self.changed.emit()

    def _current(self) -> bool:
        phase = self.phase
        return phase is not None and (phase.source, phase.frame) == (self.source, self.frame)

    def _after_computing(self) -> None:
        """If a frame failed or was cancelled, the one before must not stand in for it."""
        if self.source is None or self.computing.doing or self._current():
            return
        self.phase = None
        if self._asked == (self.source, self.frame):
            self.changed.emit()
        else:
            self._compute()

    def _measure_edited(self) -> None:
        if self.outlines.shown is not None:
            self.saving.saved = None
            self._measure(keep_outlines=True)

    def _measure(self, keep_outlines: bool = False) -> None:
        """With `keep_outlines`, the canvas keeps its layer's data, and so its undo history."""
        phase, alpha, known = self.phase, self.alpha_ml_per_g, self.corrections

        def work(progress: Progress) -> tuple[PhaseCells, FrameOutlines]:
            assert phase is not None
            recording = phase.source.recording
            corrections = known or CorrectedOutlines(recording)
            outlines = corrections.get(phase.frame, phase.source.map_shape)
            cells = measure_cells(phase.maps, 0, alpha, **for_measuring(outlines))
            labels = cells.labels if outlines is None else outlines
            return cells, FrameOutlines(recording.path, corrections, phase.frame, labels)

        def done(result: tuple[PhaseCells, FrameOutlines]) -> None:
            self.cells, outlines = result
            self.corrections = outlines.corrections
            self.outlines.shown = self.outlines.shown or outlines
            self.changed.emit()

        self.cells = None
        if not keep_outlines:
            self.outlines.shown = None
        if self._current():
            self.measuring.start("Measuring", work, done)
        self.changed.emit()
