"""The Compare tab: the CAN's own output against the classical result."""

import math

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QRadioButton, QVBoxLayout, QWidget

from napari_holotomo.core.wording import plural
from napari_holotomo.gui.can.compare_state import CompareState
from napari_holotomo.gui.can.phase_pair import PhasePair
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, column, enable, row, tooltip
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.tomography.readout.measure import READOUT_LABELS
from napari_holotomo.workflows.compare import PhaseComparison, TomogramComparison
from napari_holotomo.workflows.selection import frames_text

_DIGITS = {"mean_ri": 4, "ri_sd": 4, "sphericity": 3, "equivalent_radius_um": 2, "dry_mass_pg": 1}
_NUMBERS_TIP = (
    "The similarity (SSIM) is 1 for identical pictures. It and the change in dry mass are taken in "
    "a box around each cell. "
    "Noise is the spread of the phase between the cells. Noise and time are given for the "
    "classical method, then for the CAN."
)
_CHECK_TIP = (
    "The CAN is the neural network. Its phase is checked against the hologram. Where it fails, "
    "the plugin falls back: it keeps the classical result there."
)
_EXAMPLE_TIP = "Where the CAN wins: a simulated hologram with heavy speckle, whose truth is known"
_ERROR_TIP = "The RMS difference from the true phase, in a box around each cell"


class ComparePanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state_of(CompareState)
        self._tomograms: TomogramComparison | None = None
        self.hint, self.numbers, self.verdict, self.note = Text(), Text(), Text(bold=True), Text()
        self.frame_choice = QRadioButton("This frame")
        self.verdict.setToolTip(tooltip(_CHECK_TIP))
        self.example_choice = QRadioButton("Noisy example")
        self.example_choice.setToolTip(tooltip(_EXAMPLE_TIP))
        self.frame_choice.clicked.connect(lambda: self._state.show_example(False))
        self.example_choice.clicked.connect(lambda: self._state.show_example(True))
        self.verdict.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.retry_button = button("Compare", self._state.retry)
        self.pair = PhasePair(column(self.numbers, self.verdict))
        self.tomogram_button = button("Compare the tomograms", self._state.compare_tomograms)
        self.table = Table(most_rows=6)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(row(QLabel("Show:"), self.frame_choice, self.example_choice, stretch=2))
        for widget in (self.hint, self.retry_button, self.pair, self.tomogram_button, self.table):
            layout.addWidget(widget, 1000 * (widget is self.pair))
        layout.addWidget(self.note)
        layout.addStretch(1)

    def refresh(self) -> None:
        state, workspace = self._state, self._workspace
        phase, obstacle = state.phase, state.obstacle()
        count = 1 if state.shows_example else len(workspace.holograms.recording or ())
        (self.example_choice if state.shows_example else self.frame_choice).setChecked(True)
        starting = phase is None and bool(state.comparing.doing)
        self.hint.say(obstacle or ("The CAN takes a few seconds to start." if starting else ""))
        self.retry_button.setVisible(phase is None and not (obstacle or starting))
        self.pair.setVisible(phase is not None)
        self.pair.show_pair(phase)
        if phase is not None:
            self.numbers.say((f"Frame {phase.frame}\n" if count > 1 else "") + _numbers(phase))
            self.numbers.setToolTip(tooltip(_NUMBERS_TIP if phase.truth is None else _ERROR_TIP))
            self.verdict.say(_verdict(phase))

        result = None if state.shows_example else state.tomograms
        rolling = count > 1 and not obstacle and not workspace.flow.is_flow
        self.tomogram_button.setVisible(rolling and result is None)
        reason = workspace.tomogram.obstacle() or ("It is under way." if state.making.doing else "")
        enable(self.tomogram_button, reason, "For a series of one rolling cell")
        self.table.setVisible(result is not None)
        if result is not None and result is not self._tomograms:
            self.table.fill(_rows(result), ["Tomogram", "Classical", "CAN", "Error"])
        self._tomograms = result
        self.note.say(_check_text(result.failed_frames, count) if result else "")


def _numbers(phase: PhaseComparison) -> str:
    if phase.truth is not None:
        classical, can = phase.errors_rad
        return f"Simulated cells, error:\nClassical {classical:.3f} rad\nCAN {can:.3f} rad"
    mass = "No cell found" if math.isnan(phase.mass_error) else f"Dry mass {phase.mass_error:+.1%}"
    lines = [f"Similarity {phase.ssim:.3f}", mass]
    classical, can = phase.noise_rad
    if not math.isnan(classical):
        lines.append(f"Noise {classical:.3f} → {can:.3f} rad")
    scale, unit, digits = (1e3, "ms", 0) if phase.can_s < 1 else (1, "s", 1)
    times = (f"{scale * seconds:.{digits}f}" for seconds in (phase.classical_s, phase.can_s))
    return "\n".join([*lines, f"Time {' → '.join(times)} {unit}"])


def _verdict(phase: PhaseComparison) -> str:
    if phase.agrees:
        return "The CAN passes the check."
    if phase.rejected.all():
        return "⚠ The CAN fails the check: it falls back."
    cells = f"{len(phase.boxes):,} {plural('cell', len(phase.boxes))}"
    return f"{phase.kept_cells:,} of {cells} pass the check. Red areas stay classical."


def _rows(result: TomogramComparison) -> list[list[str]]:
    rows = []
    for name, error in result.errors.items():
        label, unit = READOUT_LABELS[name]
        values = (getattr(readouts, name) for readouts in (result.classical, result.can))
        texts = (f"{value:.{_DIGITS[name]}f} {unit}".strip() for value in values)
        rows.append([label.replace("Equivalent r", "R"), *texts, f"{error:+.2%}"])
    return [*rows, ["Phase time", f"{result.classical_s:.2f} s", f"{result.can_s:.2f} s", ""]]


def _check_text(failed: list[int], count: int) -> str:
    if not failed:
        return f"All {count:,} frames pass the check."
    return f"{len(failed):,} of {count:,} frames would fall back: {frames_text(failed, 8)}."
