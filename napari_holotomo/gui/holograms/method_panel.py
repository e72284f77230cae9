"""Classical or CAN, for which frames and with which model, and what came of it."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from magicgui.widgets import LineEdit
from qtpy.QtWidgets import QLabel, QRadioButton, QVBoxLayout, QWidget

from napari_holotomo.core.wording import plural
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.widgets.basics import Line, Text, button, column, enable, row, tooltip
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.workflows.selection import frames_text, parse_frames

MODEL_TIP = "A CAN model file (.safetensors)"
_METHODS = {
    "classical": ("Classical", "Compute the phase by physics alone"),
    "can": (
        "Neural net",
        "A small neural network, the CAN, takes noise out of the phase. Where its result fails a "
        "check against the hologram, the plugin falls back: it keeps the classical result there.",
    ),
}
_MOST_RUNS = 12


def fallback_text(fallen: Sequence[int], count: int) -> str:
    if not fallen:
        return f"All {count:,} frames passed the check."
    which = frames_text(fallen, _MOST_RUNS)
    return f"{len(fallen):,} of {count:,} frames fell back, wholly or in part: {which}."


def made_by_text(settings: Mapping[str, Any]) -> str:
    """How a result's phase was made, from its record."""
    if settings.get("method") != "can":
        return "Phase by the classical method." if settings.get("method") == "classical" else ""
    where = f" in frames {settings['can_frames']}" if "can_frames" in settings else ""
    model = str(settings.get("model", "")).rpartition(" (")[0]
    text = f"Phase by the CAN ({model}){where}."
    fallen = settings.get("classical_frames")
    if fallen and where:
        fallen = set(fallen).intersection(parse_frames(settings["can_frames"], sys.maxsize) or ())
    if fallen:
        which = frames_text(fallen, _MOST_RUNS)
        return f"{text} Fell back, wholly or in part, to the classical result: frames {which}."
    return text if fallen is None else f"{text} No frame fell back."


def cells_made_by_text(analysis: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> str:
    """How the phase of a flow video's cells was made. `analysis` is missing during a run."""
    counts = [n for each in rows if (n := each.get("classical_frames")) is not None]
    text, cells = made_by_text(analysis), sum(map(bool, counts))
    if cells:
        text += f" {sum(counts):,.0f} {plural('frame', sum(counts))} of {cells:,} "
        text += f"{plural('cell', cells)} fell back. Point at a cell to see which."
    elif counts:
        text += " No frame fell back."
    return text.strip()


class MethodPanel(QWidget):
    def __init__(self, state: HologramState, compare: Callable[[], None]) -> None:
        super().__init__()
        self._state, method = state, state.method
        self._frames: list[int] | None = None
        self.choices = {name: QRadioButton(text) for name, (text, _) in _METHODS.items()}
        for name, choice in self.choices.items():
            choice.setToolTip(tooltip(_METHODS[name][1]))
            choice.clicked.connect(lambda _=False, name=name: method.set_name(name))
        self.compare_button = button("Compare", compare, "See both methods side by side")
        self.model = FileRow("Model", MODEL_TIP, method.set_model)
        self.frames = LineEdit(tooltip="The frames that the CAN makes. The others stay classical.")
        self.frames.native.setPlaceholderText("all, or 0-20, 35")
        self.frames.native.editingFinished.connect(lambda: self._select(self.frames.value))
        self.this_button = button(
            "This one", lambda: self._select(str(state.frame)), "Only the frame on screen"
        )
        self.check_button = button("Check all", self._check)
        self.verdict, self.fallen = Line(), Text()

        buttons = self.this_button, self.check_button
        self._series = row(QLabel("Frames:"), self.frames.native, *buttons, stretch=1)
        self._details = column(self.model, self._series, self.verdict, self.fallen)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(
            row(QLabel("Method:"), *self.choices.values(), self.compare_button, stretch=2)
        )
        layout.addWidget(self._details)

    def refresh(self) -> None:
        state, method = self._state, self._state.method
        count = len(state.recording or ())
        self.choices[method.name].setChecked(True)
        self._details.setVisible(method.name == "can")
        self.model.show_file(method.model_path, "bundled", method.model_path)
        self._series.setVisible(count > 1)
        if method.frames != self._frames or not self.frames.native.hasFocus():
            self._frames = method.frames
            self.frames.value = frames_text(method.frames or ())
        self.verdict.say(self._verdict())
        self.verdict.setToolTip(tooltip(_METHODS["can"][1]))
        chosen = count if method.frames is None else len(method.frames)
        checked = method.fallen is not None and chosen > 1
        self.fallen.say(fallback_text(method.fallen or (), chosen) if checked else "")
        reason = (
            ("There is no phase yet." if state.source is None else "")
            or ("It is under way." if method.checking.doing else "")
            or ("These frames have been checked." if method.fallen is not None else "")
        )
        enable(self.check_button, reason, "Run the CAN on these frames, and list what falls back")

    def _verdict(self) -> str:
        state, phase = self._state, self._state.phase
        if phase is None or phase.source is not state.source:
            return "Running the CAN…" if state.computing.doing else ""
        name = f"Frame {phase.frame}" if len(phase.source) > 1 else "This frame"
        if not state.method.covers(phase.frame):
            return f"{name} is classical: it is not selected."
        if (mask := phase.maps.classical_mask) is not None and mask.any():
            if mask.all():
                return f"⚠ {name} fell back to the classical result."
            return f"{name} partly fell back to the classical result."
        return f"{name} is the CAN's, and passed the check."

    def _select(self, text: str) -> None:
        if self._state.recording is not None and self._state.method.name == "can":
            self._state.method.set_frames(text, len(self._state.recording))

    def _check(self) -> None:
        if self._state.source is not None:
            self._state.method.check(self._state.source)
