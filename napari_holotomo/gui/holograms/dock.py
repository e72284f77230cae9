"""The Holograms dock: from a file to its phase or its sections, and its cells."""

from pathlib import Path
from typing import Any, cast

from magicgui.widgets import RadioButtons
from qtpy.QtWidgets import QFileDialog, QSizePolicy, QVBoxLayout

from napari_holotomo.gui.holograms.cells_panel import CellsPanel
from napari_holotomo.gui.holograms.focus_slider import FocusControl
from napari_holotomo.gui.holograms.method_panel import MethodPanel
from napari_holotomo.gui.holograms.sections_panel import SectionsPanel
from napari_holotomo.gui.holograms.spectrum import SpectrumPlot
from napari_holotomo.gui.holograms.state import PICTURES
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.shell.opening import open_sample
from napari_holotomo.gui.shell.sample_names import ROLLING_CELL
from napari_holotomo.gui.widgets.basics import (
    Text,
    alpha_box,
    button,
    column,
    enable,
    folded,
    form,
    row,
    show_value,
    tooltip,
)
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.gui.widgets.optics_form import OpticsForm
from napari_holotomo.holography.carrier import NoSidebandError
from napari_holotomo.io.recordings.frames import size_text
from napari_holotomo.workflows.kinds import frames as kinds

_BROWSE_TIP = "Measure the cells of all frames, with the optics, method and outlines that you chose"
_PICTURE_TIP = (
    "Phase: how much the light is delayed. Amplitude: how much light gets through. "
    "Recording: what the camera saw."
)
_TUNING_TIP = (
    "For a blurred or inverted picture. The sideband is the part of the hologram's spectrum that "
    "holds the phase."
)
_KINDS = [("Off-axis", kinds.OFF_AXIS), ("In-line", kinds.IN_LINE), ("Pictures", kinds.PICTURES)]
_KIND_TIP = (
    "Off-axis holograms have straight fringes all over, and in-line ones have rings around each "
    "cell. Pictures show one cell each. Choose another kind if this one is wrong."
)
_BACKGROUNDS = {"reference": "from the file", "median": "none; the video's median"}
_REFERENCE_TIP = (
    "A hologram of the empty field, which removes dust and channel walls. Without one, the "
    "background is estimated from the space between the cells."
)
_FLIP_TIP = "Use the mirror image, which inverts the phase."


class HologramsDock(Dock):
    title = "Holograms"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self._state = state = self.workspace.holograms
        self._spectrum: object = None

        self.name = Text(bold=True)
        self.summary = Text()
        self.open_button = button("Open…", self._open_files, "Open a file, or a series of images")
        self.folder_button = button("Folder…", self._open_folder, "Open a folder of images")
        self.sample_button = button(
            "Try a simulated cell", lambda: open_sample(self.workspace, ROLLING_CELL)
        )
        self.kind = Choice(tooltip(_KIND_TIP), self.workspace.set_kind)
        self.kind.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.kind.setFixedWidth(104)
        self.retry_button = button("Compute the phase", self._retry)
        self.sections = SectionsPanel(
            self.workspace.sections, state, lambda: self.workspace.open_dock("Recognise")
        )
        self.optics = OpticsForm(state)
        self.reference = FileRow("Reference", "A hologram of the empty field", state.set_reference)
        self.reference.setToolTip(tooltip(_REFERENCE_TIP))
        self.method = MethodPanel(state, self.workspace.show_comparison)
        self.picture = RadioButtons(choices=PICTURES, orientation="horizontal")
        self.picture.native.layout().setContentsMargins(0, 0, 0, 0)
        self.picture.native.setToolTip(tooltip(_PICTURE_TIP))
        self.picture.changed.connect(self._show_picture)
        self.cells = CellsPanel(state, self.session.viewer)
        self.browse_button = button("", self.workspace.browse_recording)
        self.browse_button.setMinimumHeight(30)

        self.spectrum = SpectrumPlot()
        self.spectrum.moved.connect(lambda fy, fx: state.set_sideband((fy, fx)))
        self.sideband_note = Text()
        self.flip_button = button("Other sideband", self._flip)
        self.automatic_button = button("Automatic", lambda: state.set_sideband(None))
        self.focus = FocusControl(state)
        self.alpha = alpha_box()
        self.alpha.changed.connect(state.set_alpha)
        self._alpha_form = form(self.alpha)

        beside = column(self.sideband_note, self.flip_button, self.automatic_button)
        tuning = self.focus, row(self.spectrum, beside, stretch=None)
        self.tuning = folded("Focus and sideband", *tuning, tip=_TUNING_TIP)
        # The sections are the main result of an in-line hologram, and an extra of an off-axis one.
        self._in_line_place, self._off_axis_place = column(self.sections), column()
        self.advanced = folded(
            "Advanced", self._alpha_form.native, self._off_axis_place, self.sections.advanced
        )
        self._details = column(
            self.optics,
            self.reference,
            self.method,
            self.retry_button,
            self.picture.native,
            self.cells,
            self._in_line_place,
            self.tuning,
            self.advanced,
        )
        details = cast(QVBoxLayout, self._details.layout())
        details.setStretchFactor(self.cells, 1000)
        details.addStretch(1)
        top = row(self.name, self.open_button, self.folder_button)
        for widget in (top, row(self.summary, self.kind), self.sample_button, self._details):
            self.body.addWidget(widget, 1000 * (widget is self._details))
        self.body.addStretch(1)
        # The next step stays in sight, however long the form is.
        self._next = row(self.browse_button)
        self._next.setContentsMargins(6, 4, 6, 2)
        cast(QVBoxLayout, self.layout()).insertWidget(1, self._next)

        sections = self.workspace.sections
        self.listen(state.changed, self._refresh)
        self.listen(sections.changed, self._refresh)
        self.listen(sections.depth_changed, self.sections.show_depth)
        jobs = state.opening, state.computing, state.measuring, state.saving
        outlines = state.outlines.reading, state.outlines.saving
        later = sections.preparing, sections.searching, sections.drawing, sections.saving
        self.listen(state.opening.changed, self._offer_tuning)
        self.watch(
            self._refresh, state.method.choosing, *outlines, *jobs, *later, state.method.checking
        )
        self.follow_theme()

    def _refresh(self) -> None:
        state, recording = self._state, self._state.recording
        self.sample_button.setVisible(recording is None)
        self._details.setVisible(recording is not None)
        self.name.say(recording.path.name if recording else "No file is open")
        self.name.setToolTip(tooltip(str(recording.path) if recording else ""))
        self.cells.setVisible(state.source is not None)
        self.cells.refresh()
        in_line, pictures = state.kind == kinds.IN_LINE, state.kind == kinds.PICTURES
        off_axis, sections = state.kind == kinds.OFF_AXIS, self.workspace.sections
        self._next.setVisible(state.source is not None or in_line or pictures)
        self.browse_button.setText(
            "Browse and label its cells" if in_line or pictures else "Plot and gate the cells"
        )
        enable(
            self.browse_button, self.workspace.browse_obstacle(), _BROWSE_TIP if off_axis else ""
        )
        self.kind.setVisible(recording is not None and recording.frames.dtype.kind != "c")
        if recording is None:
            self.summary.say(
                "Drop off-axis or in-line holograms, or phase maps, on napari: an image, a stack, "
                "a folder of images, a video, or an .npy, .npz or .h5 file. An .rtdc file opens "
                "in the Events dock, which can send its holograms here."
            )
            return
        holograms = in_line or off_axis
        kind = "hologram" if holograms else "picture" if pictures else "phase map"
        kind += "s" if len(recording) > 1 else ""
        stored = [("Phase maps", kinds.PHASE), _KINDS[1]]
        self.kind.offer(stored if recording.kind == "phase" else _KINDS, state.kind)
        size = f"{len(recording):,} {kind} of {size_text(recording.frames.shape)}"
        self.summary.say(". ".join([size, *recording.notes]))
        self.optics.refresh()
        self.reference.setVisible(holograms)
        self.method.setVisible(off_axis)
        self.method.refresh()
        own = "none (optional)" if recording.reference is None else "from the file"
        if in_line and sections.source is not None:
            own = _BACKGROUNDS.get(sections.source.background, own)
        self.reference.show_file(state.reference, own, recording.path)
        jobs = (
            state.opening,
            state.computing,
            sections.preparing,
            sections.searching,
            sections.drawing,
        )
        idle = not any(job.doing or job.error for job in jobs)
        lacking = (
            sections.browsed is None and not state.optics.missing()
            if in_line
            else state.phase is None
        )
        self.retry_button.setText("Find the organisms" if in_line else "Compute the phase")
        self.retry_button.setVisible(lacking and idle and not pictures)
        self.picture.native.setVisible(not pictures and not (in_line and state.optics.missing()))
        place = self._in_line_place if in_line else self._off_axis_place
        if self.sections.parent() is not place:
            cast(QVBoxLayout, place.layout()).addWidget(self.sections)
        self.sections.setVisible(in_line or (off_axis and state.source is not None))
        self.sections.advanced.setVisible(holograms)
        self.sections.refresh()
        self._alpha_form.native.setVisible(not (in_line or pictures))
        show_value(self.picture, state.picture)
        show_value(self.alpha, state.alpha_ml_per_g)
        self.tuning.setVisible(state.spectrum is not None and off_axis)
        self._refresh_tuning()

    def _refresh_tuning(self) -> None:
        state = self._state
        if state.spectrum is not self._spectrum:
            self._spectrum = state.spectrum
            self.spectrum.show_spectrum(state.spectrum)
        reconstructor = state.source.reconstructor if state.source else None
        if reconstructor is not None:
            sideband = reconstructor.sideband
            self.spectrum.show_ring(sideband.fy, sideband.fx, sideband.radius)
        else:
            self.spectrum.show_ring(*state.sideband or (0, 0))
        self.spectrum.ring.setVisible(state.sideband is not None or not state.opening.doing)
        self.focus.refresh()
        how = "set by you" if state.sideband else "found automatically"
        known = reconstructor is not None or state.sideband
        self.sideband_note.say(
            f"Sideband {how}. Drag the ring to move it." if known else "No sideband yet."
        )
        enable(self.flip_button, "" if reconstructor else "No sideband is chosen.", _FLIP_TIP)
        enable(
            self.automatic_button,
            "" if state.sideband else "The sideband is automatic.",
            "Find the sideband automatically again",
        )

    def _offer_tuning(self) -> None:
        """Where no sideband was found, the user has to point at it."""
        state = self._state
        if state.opening.error_type is NoSidebandError and state.spectrum is not None:
            self.tuning.expand(animate=False)

    def _retry(self) -> None:
        self._state.start_again()
        self.workspace.sections.start_again()

    def _flip(self) -> None:
        if self._state.source is not None:
            twin = self._state.source.reconstructor.sideband.twin()
            self._state.set_sideband((twin.fy, twin.fx))

    def _show_picture(self, picture: str) -> None:
        self._state.set_picture(picture)
        self.workspace.show(self.title)

    def _folder(self) -> str:
        return str(self._state.recording.path.parent) if self._state.recording else ""

    def _open_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(self, "Open holograms", self._folder())
        if names:
            self.session.open([Path(name) for name in names])

    def _open_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a folder", self._folder()):
            self.session.open([Path(name)])
