"""The Flow dock's Mask R-CNN: choose one, correct the masks, and train one."""

from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QFileDialog, QLabel, QVBoxLayout, QWidget

from napari_holotomo.gui.flow.masks_state import Mode
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_for_file,
    button,
    column,
    confirm,
    enable,
    folded,
    form,
    number_box,
    row,
    show_value,
    tooltip,
)
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.workflows.detector import summary

_STARTS = [
    ("COCO if available (170 MB download)", "auto"),
    ("COCO only", "coco"),
    ("Nothing: a small, quick network", "none"),
]
_FILE = "file"
_HOW = (
    "Paint, erase or fill with the layer's tools; M gives the next cell a colour of its own. "
    "Each stroke is saved at once."
)


class DetectorPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._state = state = workspace.detector
        masks = state.masks

        self.hint, self.progress, self.result = Text(), Text(), Text()
        self.hint.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.model = FileRow("Detector", "A Mask R-CNN from an earlier training", state.choose)
        self.found_button = button("", lambda: self._toggle("found"))
        self.correct_button = button("", lambda: self._toggle("correct"))
        self.accept_button = button("Frame is right", masks.accept)
        self.revert_button = button("Reset frame", self._revert)
        self.next_button = button("Next corrected", masks.go_to_corrected)
        self.train_button = button("Train a Mask R-CNN", state.train)
        self.use_button = button("Use it", state.use, "Runs then find their cells with it")

        self.start = Choice(
            "What training starts from. COCO is a network trained on everyday photographs.",
            self._choose_start,
        )
        self.videos = Text()
        self.videos_button = button("", self._choose_videos, "From the same microscope")
        self.corrected_only = QCheckBox("Learn from corrected frames only")
        self.corrected_only.clicked.connect(lambda on: state.set_options(corrected_only=on))
        self.minutes = number_box("At most (min)", "The longest time to train", 0.01, 600, 1)
        self.minutes.changed.connect(lambda value: state.set_options(minutes=value))
        self._form = form(self.minutes)
        self.options = folded(
            "Training options",
            row(self.videos, self.videos_button),
            row(QLabel("Start from:"), self.start, stretch=1),
            self.corrected_only,
            self._form.native,
        )
        self._frame_buttons = row(
            self.accept_button, self.revert_button, self.next_button, stretch=None
        )
        self._tools = column(
            self.model,
            row(self.correct_button, self.found_button, stretch=None),
            self.progress,
            self._frame_buttons,
            row(self.train_button, self.use_button, stretch=None),
            self.result,
            self.options,
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.hint)
        layout.addWidget(self._tools)

    def refresh(self) -> None:
        state, flow, recording = (
            self._state,
            self._workspace.flow,
            self._workspace.holograms.recording,
        )
        about = "For crowded videos: correct the masks in some frames, and train a network on them."
        self.hint.say((obstacle := state.obstacle()) or about)
        self._tools.setVisible(not obstacle)
        if obstacle:
            return
        detector, trained = flow.options.detector, state.trained
        self.model.show_file(
            detector.path if detector else None, "built-in", recording.path if recording else None
        )
        self.model.setEnabled(not flow.running.doing)
        self._show_masks()
        busy = "Training is under way." if state.training.doing else ""
        enable(
            self.train_button, busy, "On the masks as you have corrected them. It takes minutes."
        )
        self.options.content().setEnabled(not busy)
        self.use_button.setVisible(trained is not None and trained is not detector)
        self.use_button.setEnabled(not flow.running.doing)
        lines = [f"{name}: {text}" for name, text in summary(trained).items()] if trained else []
        if trained is not None and trained.path is not None:
            lines = [f"Saved {trained.path.name}.", *lines, *trained.record["notes"]]
        self.result.say("\n".join(lines))
        self.result.setToolTip(tooltip(str((trained and trained.path) or "")))
        count = len(state.others)
        self.videos.say(f"Videos: this one and {count} more" if count else "Videos: this one")
        self.videos_button.setText("Only this" if count else "Add…")
        chosen = [(state.start.name, state.start)] if isinstance(state.start, Path) else []
        self.start.offer([*_STARTS, *chosen, ("A weights file…", _FILE)], state.start)
        self.corrected_only.setChecked(state.corrected_only)
        show_value(self.minutes, state.minutes)

    def _show_masks(self) -> None:
        masks, frame = self._state.masks, self._workspace.holograms.frame
        correcting, corrected = masks.mode == "correct", masks.corrected
        self.correct_button.setText("Done correcting" if correcting else "Correct the masks")
        self.correct_button.setToolTip("The built-in detector's masks, which training learns from")
        self.found_button.setText(f"{'Hide' if masks.mode == 'found' else 'Show'} what it finds")
        lacking = (
            "Choose or train a Mask R-CNN first."
            if self._workspace.flow.options.detector is None
            else ""
        )
        enable(self.found_button, lacking, "The Mask R-CNN's boxes and masks in each frame")
        self._frame_buttons.setVisible(correcting)
        waiting = "The masks are being read." if masks.shown is None else ""
        done = "This frame counts as corrected." if frame in corrected else ""
        enable(self.accept_button, waiting or done, "Count it as corrected, as it is")
        unchanged = "" if done else "These are the built-in detector's masks."
        enable(self.revert_button, waiting or unchanged, "Back to the built-in detector's masks")
        enable(self.next_button, "" if corrected else "None is corrected yet.", "Go to that frame")
        text = ""
        if correcting:
            this_one = ", with this one" if done else ""
            text = f"{_HOW}\nCorrected frames: {len(corrected):,}{this_one}."
            text = " ".join([text, *(masks.video.corrections.notes if masks.video else [])])
        elif masks.mode == "found":
            found = masks.shown.found if masks.shown else None
            text = f"Cells in this frame: {'…' if found is None else len(found)}"
        self.progress.say(text)

    def _toggle(self, mode: Mode) -> None:
        self._state.masks.set_mode("" if self._state.masks.mode == mode else mode)

    def _revert(self) -> None:
        if confirm(self, "Discard your corrections to this frame?"):
            self._state.masks.revert()

    def _choose_start(self, start: str | Path) -> None:
        if start == _FILE:
            title = "A detector, or maskrcnn_resnet50_fpn weights, as safetensors"
            start = ask_for_file(self, title, None) or self._state.start
        self._state.set_options(start=start)

    def _choose_videos(self) -> None:
        names: list[str] = []
        if not self._state.others and (recording := self._workspace.holograms.recording):
            near = str(recording.path.parent)
            names, _ = QFileDialog.getOpenFileNames(self, "More videos to learn from", near)
        self._state.set_options(others=[Path(name) for name in names])
