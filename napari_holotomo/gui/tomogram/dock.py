"""The Tomogram dock: from a rolling cell's phase to its volume and its readouts."""

from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QTabWidget

from napari_holotomo.gui.flow.text import angles_text
from napari_holotomo.gui.holograms.method_panel import made_by_text
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.tomogram.layers import ri_colormap
from napari_holotomo.gui.tomogram.outline_panel import OutlinePanel
from napari_holotomo.gui.tomogram.slices import Slices
from napari_holotomo.gui.tomogram.state import Volume
from napari_holotomo.gui.widgets.basics import (
    Text,
    alpha_box,
    ask_to_save,
    button,
    column,
    enable,
    folded,
    form,
    may_replace,
    named_after,
    row,
    show_value,
)
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.gui.widgets.plots import lookup_table
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.workflows.tomogram import readout_texts, tomogram_outputs

ALGORITHMS = [
    ("Multislice (refraction)", "multislice"),
    ("Rytov (diffraction)", "rytov"),
    ("Filtered back-projection", "fbp"),
]
_AXES = [("automatic", ""), ("y (vertical)", "y"), ("x (horizontal)", "x")]


class TomogramDock(Dock):
    title = "Tomogram"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._state = state = self.workspace.tomogram
        holograms = self.workspace.holograms
        self._volume: Volume | None = None
        self._measured: object = None

        self.name = Text(bold=True)
        self.hint = Text()
        self.angles = FileRow("Angles", "The cell's angle in each frame", state.set_angles)
        self.reconstruct_button = button("Reconstruct in 3D", self._reconstruct)
        self.reconstruct_button.setMinimumHeight(32)
        self.reconstruct_button.setStyleSheet("font-weight: bold;")
        self.readouts = Table(most_rows=9)
        self.note, self.trust = Text(), Text()
        self.flow_button = button("Go to the Flow dock", lambda: self.workspace.open_dock("Flow"))
        self.show_button = button(
            "Show in 3D", state.rendering_wanted.emit, "Bring the 3D view back"
        )
        self.copy_button = button("Copy", self.readouts.copy)
        self.save_button = button("Save…", self._save)
        self.slices = Slices()
        self.outline = OutlinePanel(state)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.slices, "Slices and profile")
        self.tabs.addTab(self.outline, "Histogram and surface")

        self.algorithm = ComboBox(choices=ALGORITHMS, label="Algorithm")
        self.axis = ComboBox(choices=_AXES, label="Roll axis")
        for box in (self.algorithm, self.axis):
            box.changed.connect(lambda: state.set_method(self.algorithm.value, self.axis.value))
        self.alpha = alpha_box()
        self.alpha.changed.connect(holograms.set_alpha)
        self._form = form(self.algorithm, self.axis, self.alpha)

        buttons = row(self.show_button, self.copy_button, self.save_button, stretch=None)
        self._results = column(self.readouts, self.trust, self.note, buttons, self.tabs)
        start = (self.name, self.angles, self.hint, self.flow_button, self.reconstruct_button)
        for widget in (*start, self._results):
            self.body.addWidget(widget)
        self.body.addWidget(folded("Advanced", self._form.native))
        self.body.addStretch(1)

        self.listen(state.changed, self._refresh)
        self.listen(holograms.changed, self._refresh_start)
        self.listen(self.workspace.flow.changed, self._refresh_start)
        self.watch(self._refresh, state.making, state.measuring, state.saving)
        self.follow_theme()

    def _refresh(self) -> None:
        state, volume = self._state, self._state.volume
        self._refresh_start()
        self._results.setVisible(volume is not None)
        if volume is not self._volume:
            self._volume = volume
            if volume is not None:
                settings = volume.tomogram.settings
                made_by = made_by_text(settings.get("phase") or {})
                self.trust.say(f"{angles_text(settings)} {made_by}".strip())
                colours = lookup_table(ri_colormap(volume.is_faint))
                self.slices.show_volume(volume.tomogram, volume.limits, colours)
        if state.measured is not self._measured:
            self._measured = state.measured
            if state.measured is None:
                self.readouts.blank()
            else:
                self.readouts.fill(list(readout_texts(state.measured.row()).items()))
        self.outline.refresh()
        notes = [state.saving.message] if state.saving.saved else []
        by_hand = ["your level"] if state.level is not None else []
        if state.corrections is not None and state.corrections.count:
            by_hand.append(f"your brush strokes ({state.corrections.count:,} voxels)")
        if by_hand:
            notes.insert(0, f"Corrected by {' and '.join(by_hand)}.")
        self.note.say("\n".join(notes))
        unready = "There are no readouts yet." if state.measured is None else ""
        busy = state.saving.obstacle
        enable(self.copy_button, unready, "Copy the readouts")
        enable(self.save_button, unready or busy, "Save the volume (OME-TIFF) and readouts (CSV)")

    def _refresh_start(self) -> None:
        state, holograms = self._state, self.workspace.holograms
        recording, volume = holograms.recording, state.volume
        shown = volume or recording
        self.name.say(shown.path.name if shown else "No file is open")
        is_flow = bool(self.workspace.flow.is_flow) and state.angles is None
        self.angles.setVisible(recording is not None and len(recording) > 1 and not is_flow)
        self.flow_button.setVisible(is_flow and volume is None)
        own = "from the images" if state.recovers_angles() else "from the file"
        self.angles.show_file(state.angles, own, recording.path if recording else None)
        obstacle, hints = state.obstacle(), []
        if is_flow:
            obstacle = "Cells flow through this video. The Flow dock makes a tomogram of each."
        if volume is None and obstacle:
            hints.append(obstacle)
        elif volume is None and recording is not None and recording.kind == "holograms":
            hints.append(f"Phase by {holograms.method.words}, as chosen in the Holograms dock.")
        if names := ", ".join(
            p.name for p in state.unsaved_strokes() if p in state.hidden_corrections
        ):
            hints.append(f"Your brush strokes on {names} are kept, and return with its tomogram.")
        self.hint.say("\n".join(hints))
        stopped = state.measured is None and not (state.measuring.doing or state.measuring.error)
        self.reconstruct_button.setText("Measure" if volume else "Reconstruct in 3D")
        self.reconstruct_button.setVisible(stopped if volume else not is_flow)
        busy = "It is under way." if state.making.doing else ""
        enable(self.reconstruct_button, "" if volume else obstacle or busy)
        show_value(self.algorithm, state.algorithm)
        show_value(self.axis, state.axis)
        show_value(self.alpha, holograms.alpha_ml_per_g)

    def _reconstruct(self) -> None:
        if self._state.volume is not None:
            self._state.measure()
        else:
            self._state.reconstruct()

    def _save(self) -> None:
        if (volume := self._state.volume) is None:
            return
        suggestion = named_after(volume.path, "_tomogram")
        folder = ask_to_save(self, "Name a folder for the results", suggestion)
        if folder and may_replace(self, tomogram_outputs(folder)):
            self._state.save(folder)
