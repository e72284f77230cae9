"""The Flow dock: from a video of flowing cells to a table with a tomogram for each."""

from functools import partial
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import QCheckBox, QFileDialog, QLabel, QSizePolicy

from napari_holotomo.core.wording import plural
from napari_holotomo.gui.flow.cell_list import CellList
from napari_holotomo.gui.flow.cell_table import CellTable
from napari_holotomo.gui.flow.detector_panel import DetectorPanel
from napari_holotomo.gui.flow.text import reason
from napari_holotomo.gui.holograms.method_panel import cells_made_by_text
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.shell.opening import open_sample
from napari_holotomo.gui.shell.sample_names import FLOW_VIDEO
from napari_holotomo.gui.tomogram.dock import ALGORITHM_TIP, ALGORITHMS, BANDS, BANDS_TIP
from napari_holotomo.gui.tomogram.rejected_panel import SPHERES, SPHERES_TIP
from napari_holotomo.gui.widgets.basics import (
    Text,
    alpha_box,
    ask_to_save_as,
    button,
    column,
    enable,
    folded,
    form,
    row,
    show_value,
    tooltip,
)
from napari_holotomo.tomography.errors import BARELY_ROLLS

_DEVICES = [("Automatic", "auto"), ("Processor", "cpu"), ("NVIDIA graphics card (CUDA)", "cuda")]
_BOLD = "font-weight: bold;"
_STOP_TIP = "Finishes the frames so far. Until then it goes on, however long the camera pauses."
_DETECTOR_TIP = "Train a neural network to tell apart cells that overlap. Most videos need none."
_OWN_FOCUS = (
    "A run finds the sideband itself, and focuses each cell by itself. It does not use the "
    "sideband or the focus that you set in the Holograms dock."
)
_ROUTES = {
    True: ("3D", "A tomogram of each cell, with its dry mass, volume and sphericity"),
    False: ("2D", "For cells that do not roll: a phase map, area and dry mass for each"),
}


class FlowDock(Dock):
    title = "Flow"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._state = state = workspace.flow
        options = state.options

        self.name, self.hint, self.counts, self.message = Text(bold=True), Text(), Text(), Text()
        self.method, self.made_by = Text(), Text()
        self.sample_button = button(
            "Try a simulated flow video", partial(open_sample, workspace, FLOW_VIDEO)
        )
        self.run_buttons = {route: button("", partial(state.analyse, route)) for route in _ROUTES}
        self.stop_button = button("", state.stop_following)
        self.following = Text(bold=True)
        self.gate_button = button("", self._open, "Plot the cells, gate them and see each one")
        self.gate_button.setStyleSheet(_BOLD)
        for each in (*self.run_buttons.values(), self.stop_button, self.gate_button):
            each.setMinimumHeight(32)
        self.question = Text(bold=True)
        self.replace_button = button(
            "Replace them", lambda: state.analyse(state.tomograms, overwrite=True)
        )
        self.folder = Text()
        self.folder_button = button("Choose…", self._choose_folder, "Another results folder")
        self.table = CellTable()
        self.table.chosen.connect(state.show_cell)
        self.video_button = button("Show the video", state.show_video)
        self.save_button = button("Save table…", self._save)
        self.reveal_button = button(
            "Show folder", self._reveal, "With cells.csv and each cell's files"
        )

        self.algorithm = ComboBox(choices=ALGORITHMS, label="Algorithm", tooltip=ALGORITHM_TIP)
        self.device = ComboBox(choices=_DEVICES, label="Device", tooltip="Where the work is done")
        for box in (self.algorithm, self.device):
            box.changed.connect(lambda: options.set_method(self.algorithm.value, self.device.value))
            # Else its longest text would push the dock's right edge under the scroll bar.
            box.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.alpha = alpha_box()
        self.alpha.changed.connect(workspace.holograms.set_alpha)
        self._form = form(self.algorithm, self.device, self.alpha)

        self.spheres = QCheckBox(SPHERES)
        self.spheres.setToolTip(tooltip(SPHERES_TIP))
        self.spheres.clicked.connect(options.set_spheres)
        self.spheres_button = button("They are beads: analyse as spheres", self._declare_spheres)
        self.spheres_button.setToolTip(tooltip(SPHERES_TIP))
        self.one_scale, self.bands = QCheckBox("One colour scale"), QCheckBox(BANDS)
        self.one_scale.setToolTip("The same colour is then the same refractive index in every cell")
        self.bands.setToolTip(BANDS_TIP)
        self.one_scale.setChecked(workspace.cell.one_scale)
        self.bands.setChecked(workspace.cell.bands)
        for check in (self.one_scale, self.bands):
            check.clicked.connect(self._set_colours)
        self._colours = row(self.one_scale, self.bands)

        self._asking = column(self.question, self.replace_button)
        self._start = column(
            row(*self.run_buttons.values()),
            row(QLabel("Results:"), self.folder, self.folder_button, stretch=1),
            self.method,
            self._asking,
        )
        actions = row(self.video_button, self.save_button, self.reveal_button, stretch=None)
        about = self.counts, self.spheres_button, self.made_by
        self._cells = column(*about, self.table, self._colours, self.gate_button, actions)
        self._advanced = folded("Advanced", self._form.native, self.spheres)
        self.detector = DetectorPanel(workspace)
        title = "Overlapping cells (Mask R-CNN)"
        self.detector_section = folded(title, self.detector, tip=_DETECTOR_TIP)
        self._live = column(self.following, self.stop_button)
        for widget in (self.name, self.hint, self.sample_button, self._start, self._live):
            self.body.addWidget(widget)
        self.body.addWidget(self._cells, 1000)
        for widget in (self.message, self.detector_section, self._advanced):
            self.body.addWidget(widget)
        self.body.addStretch(1)

        holograms, events = workspace.holograms, workspace.events
        for signal in (state.changed, holograms.changed, holograms.alpha_changed):
            self.listen(signal, self._refresh)
        self.listen(holograms.opening.changed, self._refresh)
        self.listen(events.event_changed, self._mark)
        detector, masks = workspace.detector, workspace.detector.masks
        for signal in (detector.changed, masks.changed):
            self.listen(signal, self._refresh)
        jobs = [masks.saving, state.running, state.looking, state.saving, events.opening]
        self.watch(self._refresh, *jobs, detector.choosing, detector.training, masks.loading)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self.workspace.flow.is_watched = self.in_front

    def _refresh(self) -> None:
        state, recording = self._state, self.workspace.holograms.recording
        cells, options, running = state.cells, state.options, bool(state.running.doing)
        named = cells.folder if cells and not state.has_video else recording and recording.path
        self.name.say(named.name if isinstance(named, Path) else "No video is open")
        self.hint.say(self._hint())
        lost = self.workspace.holograms.opening.error if recording is None else ""
        self.message.say(state.message or lost)
        self.sample_button.setVisible(recording is None and cells is None)
        can_start = state.has_video and not (cells and state.obstacle())
        for widget in (self._start, self.detector_section, self._advanced):
            widget.setVisible(can_start and not state.is_following)
        self._live.setVisible(state.is_following)
        self.following.say(state.following or "Looking at the frames…")
        self.stop_button.setText("Finishing…" if state.is_stopping else "Stop following")
        enable(
            self.stop_button, "No more frames are taken." if state.is_stopping else "", _STOP_TIP
        )
        self._cells.setVisible(bool(cells and cells.rows))
        if cells is None:
            return
        self.detector.refresh()
        busy = "A run is under way." if running else ""
        waiting = "The detector is being read." if self.workspace.detector.choosing.doing else ""
        for route, (name, tip) in _ROUTES.items():
            stopped = route == state.tomograms and cells.rows and not (cells.finished or running)
            verb = "Follow" if state.is_growing else "Resume" if stopped else "Analyse"
            self.run_buttons[route].setText(f"{verb} in {name}")
            enable(self.run_buttons[route], busy or waiting, tip)
        if (style := "" if cells.finished else _BOLD) != self.run_buttons[True].styleSheet():
            self.run_buttons[True].setStyleSheet(style)
        self.folder.say(cells.folder.name)
        self.folder.setToolTip(tooltip(str(cells.folder)))
        enable(self.folder_button, busy, "Another results folder")
        self._form.enabled = not running
        self._asking.setVisible(bool(state.overwrite_conflict))
        self.question.say(f"{self._conflict(cells)} Choose another folder, or replace them.")
        show_value(self.algorithm, options.algorithm)
        show_value(self.device, options.device if options.device in ("auto", "cpu") else "cuda")
        show_value(self.alpha, self.workspace.holograms.alpha_ml_per_g)
        if cells.rows is not self.table.cells.rows or len(cells.rows) != self.table.cells.count:
            self.counts.say("\n".join(f"{n:,} {reason(status)}" for status, n in cells.statuses))
        tomograms = cells.record.get("analysis", {}).get("tomograms", state.tomograms)
        self.spheres.setChecked(options.spheres)
        self.spheres.setEnabled(not running)
        no_turn = cells.finished and 2 * dict(cells.statuses).get(BARELY_ROLLS, 0) >= len(
            cells.rows
        )
        self.spheres_button.setVisible(no_turn and state.has_video and not options.spheres)
        self._colours.setVisible(tomograms)
        self._say_method(cells)
        self.table.show_cells(cells.rows, tomograms)
        self.gate_button.setText("Plot and gate the cells" + ("" if cells.finished else " so far"))
        shown = "The video is on the canvas." if state.has_video and not state.shows_cell else ""
        enable(self.video_button, shown, "With the tracks, at this cell")
        unfinished = "" if cells.finished else "The run is not finished."
        enable(self.save_button, unfinished, "Every cell with its status and readouts, as CSV")
        self._mark()

    def _conflict(self, cells: CellList) -> str:
        """Why a run would replace results."""
        name = f"“{cells.folder.name}”"
        if self._state.is_outdated:
            return f"The results in {name} are from before the video's frames changed."
        if cells.rows:
            return f"{name} holds this video's results from a run with other settings or files."
        return f"{self._state.overwrite_conflict}."

    def _say_method(self, cells: CellList) -> None:
        holograms = self.workspace.holograms
        method = holograms.method
        everywhere = "" if method.frames is None else " A run uses it in all frames."
        text = f"Runs use {method.title}, as chosen in the Holograms dock.{everywhere}"
        if (detector := self._state.options.detector) is not None:
            text += f" The Mask R-CNN {detector.title.rpartition(' (')[0]} finds their cells."
        is_usual = method.name == "classical" and detector is None
        is_set_by_hand = holograms.sideband is not None or holograms.focus is not None
        self.method.say(("" if is_usual else text + " ") + _OWN_FOCUS if is_set_by_hand else text)
        self.method.setVisible(is_set_by_hand or not is_usual)
        made_by = cells_made_by_text(analysis := cells.record.get("analysis", {}), cells.rows)
        if "detector" in analysis:
            made_by += f" Found by the Mask R-CNN {analysis['detector'].rpartition(' (')[0]}."
        self.made_by.say(made_by)

    def _hint(self) -> str:
        state, cells = self._state, self._state.cells
        if cells is None or (state.has_video and state.obstacle()):
            return state.obstacle()
        if state.is_outdated and not state.running.doing:
            return (
                "Frames have been deleted, added or changed since this video was analysed, so its "
                "earlier tracks no longer fit. Analyse it again."
            )
        if state.is_growing and not state.running.doing:
            return (
                "This folder is being written. Follow it to see each cell as it leaves the frame."
            )
        if cells.rows:
            count = f"{len(cells.rows):,} {plural('cell', len(cells.rows))}"
            if state.running.doing:
                return f"{count} so far. Click one to see it."
            if not cells.finished:
                return f"The run stopped after {count}, which are kept."
            lost = len(cells.record.get("bad_frames", ()))
            skipped = f" Unusable frames: {lost:,}." if lost else ""
            return f"Finished, with {count}.{skipped} Click one to see it."
        if state.running.doing:
            return "Each cell is listed here once it has left the frame."
        if not state.is_flow:
            return "No cell was seen to cross the frame. For one rolling cell, see Tomogram."
        return "Cells flow through this video. Each is followed, focused and measured."

    def _mark(self) -> None:
        state = self._state
        if not self.workspace.events.opening.doing:
            self.table.mark(state.current_cell if state.shows_cell else None)

    def _declare_spheres(self) -> None:
        self._state.options.set_spheres(True)
        self._state.analyse(tomograms=True)

    def _set_colours(self) -> None:
        self.workspace.cell.set_colours(self.one_scale.isChecked(), self.bands.isChecked())

    def _open(self) -> None:
        self._state.open_results(partial(self.workspace.open_dock, "Gates"))

    def _choose_folder(self) -> None:
        if (cells := self._state.cells) is not None:
            near = str(cells.folder.parent)
            if name := QFileDialog.getExistingDirectory(self, "Choose a results folder", near):
                self._state.set_folder(Path(name))

    def _save(self) -> None:
        if (cells := self._state.cells) is None:
            return
        suggestion = cells.folder.parent / f"{cells.folder.name}.csv"
        if path := ask_to_save_as(self, "Save the table", suggestion, ".csv"):
            self._state.save_table(path)

    def _reveal(self) -> None:
        if (cells := self._state.cells) is not None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(cells.folder.absolute())))
