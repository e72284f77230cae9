"""The CAN against the classical method, for the frame on screen and for its tomogram."""

from typing import Any

from psygnal import Signal

from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.workflows.compare import (
    PhaseComparison,
    TomogramComparison,
    compare_on_example,
    compare_phase,
    compare_tomograms,
)


class CompareState:
    """`phase` follows the frame on screen while it is wanted. `tomograms` are made on request.

    With `shows_example`, `phase` is of a simulated hologram instead.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        jobs, holograms, tomogram = workspace.jobs, workspace.holograms, workspace.tomogram
        self.comparing, self.making = jobs.new(), jobs.new()
        self.phase: PhaseComparison | None = None
        self.tomograms: TomogramComparison | None = None
        self._holograms, self._tomogram = holograms, tomogram
        self.shows_example = self._wanted = False
        self._asked: int | None = None
        self._phase_inputs: tuple[Any, ...] = ()
        self._tomogram_inputs: tuple[Any, ...] = ()
        for signal in (holograms.changed, tomogram.changed, self.comparing.changed):
            signal.connect(self._follow)
        self._follow()

    def obstacle(self) -> str:
        if self.shows_example:
            return ""
        recording = self._holograms.recording
        if recording is None:
            return "Drop off-axis holograms on napari, to see their phase by both methods."
        if recording.kind != "holograms":
            return "This file holds phase maps. The CAN needs the holograms."
        if self._holograms.source is None:
            return "The phase is not ready. See the Holograms dock."
        return ""

    def want(self, wanted: bool) -> None:
        self._wanted = wanted
        self._follow()

    def show_example(self, shown: bool) -> None:
        self.shows_example = shown
        self._follow()

    def retry(self) -> None:
        self._asked = None
        self._follow()

    def compare_tomograms(self) -> None:
        holograms, tomogram = self._holograms, self._tomogram
        if (source := holograms.source) is None:
            return
        given = source, tomogram.angles, tomogram.algorithm
        options: dict[str, Any] = {"model": holograms.method.model, "axis": tomogram.axis or None}
        options["alpha_ml_per_g"] = holograms.alpha_ml_per_g

        def done(result: TomogramComparison) -> None:
            self.tomograms = result
            self.changed.emit()

        self.making.start(
            "Making both tomograms",
            lambda tell: compare_tomograms(*given, **options, progress=tell),
            done,
        )

    def _follow(self) -> None:
        holograms, tomogram = self._holograms, self._tomogram
        source, frame, method = holograms.source, holograms.frame, holograms.method
        # The method is no part of it: switching to the CAN keeps the comparison.
        basis = source is None, holograms.focus, method.model_path and method.model
        shown = ("example", basis[-1]) if self.shows_example else basis
        if shown != self._phase_inputs:
            self._phase_inputs, self.phase, self._asked = shown, None, None
            self.comparing.cancel()
            self.changed.emit()
        more = tomogram.angles, tomogram.algorithm, tomogram.axis, holograms.alpha_ml_per_g
        if (*basis, *more) != self._tomogram_inputs:
            self._tomogram_inputs, self.tomograms = (*basis, *more), None
            self.making.cancel()
            self.changed.emit()
        # A frame under way is finished first, or steady scrolling would never show one.
        if self.comparing.doing:
            return
        frame, model = 0 if self.shows_example else frame, method.model
        if self._wanted and not self.obstacle() and frame != self._asked:
            self._asked = frame
            if self.shows_example:
                self.comparing.start("Simulating", lambda _: compare_on_example(model), self._take)
            elif source is not None:
                self.comparing.start(
                    "Comparing", lambda _: compare_phase(source, frame, model), self._take
                )
        elif self.phase is not None and self.phase.frame != self._asked:  # failed or cancelled
            self._take(None)

    def _take(self, phase: PhaseComparison | None) -> None:
        self.phase = phase
        self.changed.emit()
