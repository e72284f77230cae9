"""The Train tab: from recordings to a model, with live loss curves."""

from pathlib import Path

from magicgui.widgets import ComboBox, SpinBox
from qtpy.QtWidgets import QFileDialog, QLabel, QVBoxLayout, QWidget

from napari_holotomo.gui.can.training_state import TrainingState
from napari_holotomo.gui.shell.model_places import SUFFIX
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save_as,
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
from napari_holotomo.gui.widgets.loss_plot import LossPlot
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.learning.can.files import SIZES_PX, Model
from napari_holotomo.workflows.training.can import WIDTHS

_AUTOMATIC = SIZES_PX[0] - 1
_NETWORKS = [("Fine-tune the bundled CAN", "bundled"), ("Train the published CAN", "published")]
_NETWORK_TIP = "The published network reads raw fringes and starts from nothing: it takes hours."
_SCORES = {
    "ssim": ("SSIM", ".3f"),
    "error_rad": ("Error (rad)", ".3f"),
    "dry_mass_error": ("Dry mass error", ".1%"),
}


class TrainPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.state_of(TrainingState)
        state = self._state
        self.hint, self.files, self.output, self.message = Text(), Text(), Text(), Text()
        self.files_button = button("Choose…", self._choose_files, "One recording, or several")
        self.clear_button = button("×", lambda: state.choose([]), "Use the open recording")
        self.output_button = button("Choose…", self._choose_output, "Name the model file")
        self.network = ComboBox(choices=_NETWORKS, label="Network", tooltip=_NETWORK_TIP)
        self.minutes = number_box("Minutes", "It stops sooner if it gains no more", 0.01, 1e4, 0.01)
        self.minutes.native.setSingleStep(1)
        self.width_box = SpinBox(label="Width", value=64, min=WIDTHS[0], max=WIDTHS[-1])
        self.size_box = SpinBox(label="Input size (px)", min=_AUTOMATIC, max=SIZES_PX[-1])
        self.width_box.tooltip = "Channels in each layer. A wider network is slower."
        self.size_box.tooltip = "The size to which the network's input is resized"
        self.size_box.native.setSpecialValueText("Automatic")
        self.size_box.changed.connect(
            lambda size: state.set_plan(size_px=None if size == _AUTOMATIC else size)
        )
        self._boxes = {"architecture": self.network, "minutes": self.minutes}
        self._boxes |= {"width": self.width_box}
        for name, box in self._boxes.items():
            box.changed.connect(lambda value, name=name: state.set_plan(**{name: value}))
        for box in (self.width_box, self.size_box):
            box.native.setKeyboardTracking(False)
        self._forms = form(self.network, self.minutes), form(self.width_box, self.size_box)
        self.advanced = folded("Advanced", self._forms[1].native)
        self.train_button = button("Train", state.train)
        self.anew_button = button("Start anew", self._start_anew, "Give up the unfinished run")
        self.use_button = button("Use this model", self._use)
        for each in (self.train_button, self.anew_button, self.use_button):
            each.setMinimumHeight(32)

        self.plot = LossPlot(150, "Validation is the mean error, in radians, on held-out cells.")
        self.scores = Table(most_rows=3)
        self.scores.setToolTip(
            "On cells that it did not learn from, against the classical phase. SSIM is the "
            "similarity of two images: 1 means identical."
        )

        self._settings = column(
            row(QLabel("Learn from:"), self.files, self.clear_button, self.files_button, stretch=1),
            row(QLabel("Save as:"), self.output, self.output_button, stretch=1),
            self._forms[0].native,
            self.advanced,
            row(self.train_button, self.anew_button),
        )
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(4)
        for widget in (self.hint, self._settings, self.plot, self.scores, self.use_button):
            layout.addWidget(widget, 1000 * (widget is self.plot))
        layout.addWidget(self.message)
        layout.addStretch(1)

    def refresh(self) -> None:
        state, running = self._state, bool(self._state.running.doing)
        about = "The CAN learns your microscope from the classical phase of your holograms."
        self.hint.say(state.obstacle() or ("" if state.epochs else about))
        self._settings.setEnabled(not running)
        paths = state.paths
        self.files.say(f"{len(paths):,} files" if paths[1:] else paths[0].name if paths else "–")
        self.clear_button.setVisible(bool(state.chosen))
        self.output.say(state.output.name if state.output else "–")
        self.output.setToolTip(tooltip(str(state.output or "")))
        enable(self.output_button, state.obstacle(), "Name the model file")
        for name, box in self._boxes.items():
            if box.value != (value := getattr(state.plan, name)):
                show_value(box, value)
        if self.size_box.value != (size := state.plan.size_px or _AUTOMATIC):
            show_value(self.size_box, size)
        self.advanced.setVisible(state.plan.architecture == "published")
        resumable = not running and state.can_resume
        self.train_button.setText("Resume" if resumable else "Train")
        self.anew_button.setVisible(resumable)
        enable(self.train_button, state.obstacle() or ("It is under way." if running else ""))

        self.plot.show_epochs(state.epochs)
        for widget in (self.scores, self.use_button):
            widget.setVisible(state.trained is not None)
        if state.trained is None:
            self.message.say(self._progress_text(running, resumable))
            return
        model, path = state.trained
        if (rows := _score_rows(model)) != self.scores.rows:
            self.scores.fill(rows, ["Held-out cells", "Before", "After"])
        in_use = self._workspace.holograms.method.model_in_use
        used = in_use is not None and in_use.digest == model.digest
        enable(
            self.use_button, "It is in use." if used else "", "Make the phase with it, and compare"
        )
        self.message.say("\n".join([f"Saved {path}", *model.record.get("notes", ())]))

    def _progress_text(self, running: bool, resumable: bool) -> str:
        epochs = self._state.epochs
        if running and not epochs:
            return "Making examples by the classical method…"
        if running:
            first, last = (epochs[n]["validation_ssim"] for n in (0, -1))
            minutes, seconds = divmod(round(epochs[-1]["seconds"]), 60)
            return f"SSIM {last:.3f} after {minutes}:{seconds:02d} min; it began at {first:.3f}."
        return "This training was interrupted. What it has learnt is kept." if resumable else ""

    def _choose_files(self) -> None:
        near = str(self._state.paths[0].parent) if self._state.paths else ""
        names, _ = QFileDialog.getOpenFileNames(self, "Choose recordings to learn from", near)
        if names:
            self._state.choose([Path(name) for name in names])

    def _choose_output(self) -> None:
        usual = self._state.output
        if usual and (path := ask_to_save_as(self, "Name the model", usual, SUFFIX)):
            self._state.set_output(path)

    def _start_anew(self) -> None:
        if confirm(self, "Give up what the interrupted training has learnt?"):
            self._state.train(anew=True)

    def _use(self) -> None:
        self._state.use()
        if self._workspace.holograms.recording is not None:
            self._workspace.show_comparison()


def _score_rows(model: Model) -> list[list[str]]:
    scores = model.record["scores"]
    return [
        [label, *(format(scores[when][name], style) for when in ("before", "after"))]
        for name, (label, style) in _SCORES.items()
    ]
