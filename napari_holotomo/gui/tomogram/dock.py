"""The Tomogram dock: from a rolling cell's phase to its volume and its readouts."""

from functools import partial
from typing import Any

from magicgui.widgets import ComboBox
from napari.utils.theme import get_theme
from qtpy.QtWidgets import QCheckBox, QPushButton, QTabWidget

from napari_holotomo.gui.flow.text import angles_text
from napari_holotomo.gui.holograms.method_panel import made_by_text
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.tomogram.export_menu import ExportMenu
from napari_holotomo.gui.tomogram.import_panel import ImportPanel
from napari_holotomo.gui.tomogram.import_state import ImportState
from napari_holotomo.gui.tomogram.inclusions_panel import InclusionsPanel
from napari_holotomo.gui.tomogram.outline_panel import OutlinePanel
from napari_holotomo.gui.tomogram.rejected_panel import SPHERES, SPHERES_TIP, RejectedPanel
from napari_holotomo.gui.tomogram.slices import Slices
from napari_holotomo.gui.tomogram.state import CUT_AWAY, HIGHEST, SLICES, SURFACES, Volume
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
    tooltip,
)
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.workflows.tomogram import readout_texts, tomogram_outputs

ALGORITHMS = [
    ("Multislice (refraction)", "multislice"),
    ("Rytov (diffraction)", "rytov"),
    ("Filtered back-projection", "fbp"),
]
ALGORITHM_TIP = "How the views become a volume. Multislice models how light bends in the cell."
_AXES = [("automatic", ""), ("y (vertical)", "y"), ("x (horizontal)", "x")]
_VIEWS = {
    CUT_AWAY: "The cell with a quarter cut out. A click in Slices moves the cut.",
    SURFACES: "The surfaces of the cell, its nucleus (blue) and its inclusions (green)",
    HIGHEST: "The highest RI along each line of sight, which finds droplets",
    SLICES: "Three large slices, and the RI along a line",
}
BANDS = "Colour by RI band"
BANDS_TIP = "Six steps of the refractive index (RI), in place of a smooth scale"
_TWO_BODIES = (
    "These numbers are of two bodies that a narrow neck joins. If one is a neighbour and no bud, "
    "erase it with the brush."
)


class TomogramDock(Dock):
    title = "Tomogram"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._state = state = self.workspace.tomogram
        holograms = self.workspace.holograms
        self._volume: Volume | None = None
        self._measured: object = None

        self.name = Text(bold=True)
        self._import = imported = self.workspace.state_of(ImportState)
        self.imported = ImportPanel(imported)
        self.hint = Text()
        self.angles = FileRow("Angles", "The cell's angle in each frame", state.set_angles)
        self.reconstruct_button = button("Reconstruct in 3D", self._reconstruct)
        self.reconstruct_button.setMinimumHeight(32)
        self.reconstruct_button.setStyleSheet("font-weight: bold;")
        self.readouts = Table(most_rows=17)
        self.note, self.trust, self.doubt = Text(), Text(), Text(bold=True)
        self.flow_button = button("Go to the Flow dock", lambda: self.workspace.open_dock("Flow"))
        self.view_buttons = {
            view: button(view, partial(state.set_view, view), tip) for view, tip in _VIEWS.items()
        }
        for each in self.view_buttons.values():
            each.setCheckable(True)
        self.bands = QCheckBox(BANDS)
        self.bands.setToolTip(BANDS_TIP)
        self.bands.clicked.connect(state.set_bands)
        self.copy_button = button("Copy", self.readouts.copy)
        self.save_button = button("Save…", self._save)
        self.slices = Slices(state, self.session.viewer.window._qt_viewer.canvas.native)
        self.destroyed.connect(self.slices.deleteLater)
        self.export_menu = ExportMenu(self, state, self.slices)
        self.export_button = QPushButton("Export")
        self.export_button.setMenu(self.export_menu)
        self.outline, self.inclusions = OutlinePanel(state), InclusionsPanel(state)
        self.rejected = RejectedPanel(state)
        self.tabs = QTabWidget()
        self.tabs.addTab(self.readouts, "Readouts")
        self.tabs.addTab(self.outline, "Histogram and brush")
        self.tabs.addTab(self.inclusions, "Inclusions")

        self.algorithm = ComboBox(choices=ALGORITHMS, label="Algorithm", tooltip=ALGORITHM_TIP)
        self.axis = ComboBox(
            choices=_AXES, label="Roll axis", tooltip="The image axis that the cell rolls about"
        )
        for box in (self.algorithm, self.axis):
            box.changed.connect(lambda: state.set_method(self.algorithm.value, self.axis.value))
        self.alpha = alpha_box()
        self.alpha.changed.connect(holograms.set_alpha)
        self._form = form(self.algorithm, self.axis, self.alpha)

        self.spheres = QCheckBox(SPHERES)
        self.spheres.setToolTip(tooltip(SPHERES_TIP))
        self.spheres.clicked.connect(state.set_spheres)

        views = row(*self.view_buttons.values(), stretch=None)
        buttons = row(self.copy_button, self.save_button, self.export_button, stretch=None)
        notes = self.note, self.trust
        self._results = column(views, self.bands, self.doubt, self.tabs, buttons, *notes)
        start = (self.name, self.angles, self.hint, self.flow_button, self.reconstruct_button)
        for widget in (*start, self.rejected, self._results):
            self.body.addWidget(widget)
        self.body.insertWidget(1, self.imported)
        self.body.addWidget(folded("Advanced", self._form.native, self.spheres))
        self.body.addStretch(1)

        self.listen(state.changed, self._refresh)
        self.listen(holograms.changed, self._refresh_start)
        self.listen(self.workspace.flow.changed, self._refresh_start)
        jobs = state.making, state.measuring, state.saving, imported.reading, imported.saving
        self.watch(self._refresh, *jobs)
        self.listen(state.point_changed, self.slices.refresh)
        self.listen(self.session.viewer.dims.events.ndisplay, self._refresh_view)
        self.listen(imported.changed, self._refresh_start)
        self.follow_theme()

    def on_visibility_changed(self) -> None:
        self._refresh_view()

    def _apply_theme(self) -> None:
        super()._apply_theme()
        self.slices.set_theme(get_theme(self.session.viewer.theme))

    def _refresh_view(self) -> None:
        state, in_3d = self._state, self.session.viewer.dims.ndisplay == 3
        for view, each in self.view_buttons.items():
            each.setChecked(in_3d and view == state.view)
        self.bands.setChecked(state.bands)
        self.slices.setVisible(self.in_front and in_3d and state.shows_slices)
        self.slices.refresh()

    def _refresh(self) -> None:
        state, volume = self._state, self._state.volume
        self._refresh_start()
        self._results.setVisible(volume is not None)
        if volume is not self._volume:
            self._volume = volume
            self.doubt.say("")
            if volume is not None:
                settings = volume.tomogram.settings
                made_by = made_by_text(settings.get("phase") or {})
                self.trust.say(f"{angles_text(settings)} {made_by}".strip())
        if state.measured is not self._measured:
            self._measured = state.measured
            if state.measured is None:
                self.readouts.blank()
            else:
                self.readouts.fill(list(readout_texts(state.measured.row()).items()))
                self.doubt.say(_TWO_BODIES * state.measured.has_two_bodies)
            self.inclusions.refresh(self.workspace.holograms.alpha_ml_per_g)
        self.outline.refresh()
        self.rejected.refresh()
        self._refresh_view()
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
        enable(self.export_button, unready or busy, "Save a figure, a movie, meshes or masks")
        enable(self.save_button, unready or busy, "Save the volume (OME-TIFF) and readouts (CSV)")

    def _refresh_start(self) -> None:
        state, holograms = self._state, self.workspace.holograms
        recording, volume = holograms.recording, state.volume
        shown = volume or recording or self._import
        self.name.say(shown.path.name if shown.path else "No file is open")
        self.imported.refresh()
        is_imported = self._import.path is not None
        is_flow = bool(self.workspace.flow.is_flow) and state.angles is None
        self.angles.setVisible(recording is not None and len(recording) > 1 and not is_flow)
        self.flow_button.setVisible(is_flow and volume is None)
        own = "from the images" if state.recovers_angles() else "from the file"
        self.angles.show_file(state.angles, own, recording.path if recording else None)
        obstacle, hints = state.obstacle(), []
        if is_flow:
            obstacle = "Cells flow through this video. The Flow dock makes a tomogram of each."
        if volume is None and obstacle and not is_imported:
            hints.append(obstacle)
        elif volume is None and recording is not None and recording.kind == "holograms":
            hints.append(f"Phase by {holograms.method.words}, as chosen in the Holograms dock.")
        self.hint.say("\n".join(hints))
        stopped = state.measured is None and not (state.measuring.doing or state.measuring.error)
        self.reconstruct_button.setText("Measure" if volume else "Reconstruct in 3D")
        self.reconstruct_button.setVisible(stopped if volume else not (is_flow or is_imported))
        busy = "It is under way." if state.making.doing else ""
        enable(self.reconstruct_button, "" if volume else obstacle or busy)
        show_value(self.algorithm, state.algorithm)
        show_value(self.axis, state.axis)
        self.spheres.setChecked(state.spheres)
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
