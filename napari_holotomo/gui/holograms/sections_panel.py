"""The organisms of the frame on screen, and saving its sections."""

from collections.abc import Callable
from functools import partial
from typing import Any

from magicgui.widgets import CheckBox
from qtpy.QtWidgets import QAbstractItemView, QVBoxLayout, QWidget

from napari_holotomo.core.wording import plural
from napari_holotomo.gui.holograms.sections_state import SectionsState
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.widgets.basics import (
    Line,
    Text,
    ask_to_save,
    button,
    column,
    enable,
    named_after,
    row,
    show_value,
)
from napari_holotomo.gui.widgets.choice import Choice
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.inline.sections import NOTHING_FOUND, Volume
from napari_holotomo.workflows.inline.sections_saving import (
    organism_rows,
    save_sections,
    saved_depths,
)
from napari_holotomo.workflows.kinds.frames import IN_LINE

_HEADER = ("No.", "x (µm)", "y (µm)", "z (µm)", "Radius\n(µm)")
_METHODS = [("Propagation: angular spectrum", "angular"), ("Propagation: Fresnel", "fresnel")]
_BACKGROUNDS = [
    ("Background: automatic", "auto"),
    ("Background: the video's median", "median"),
    ("Background: smooth", "smooth"),
]


class SectionsPanel(QWidget):
    """An off-axis hologram has its own table of cells, and sections only when asked for."""

    def __init__(
        self, state: SectionsState, holograms: HologramState, recognise: Callable[[], None]
    ) -> None:
        super().__init__()
        self._state, self._holograms = state, holograms
        self._volume: Volume | None = None
        self.browse = CheckBox(text="Scroll through depth")
        self.browse.changed.connect(state.set_browsing)
        self.depth_note, self.heading = Line(), Text(bold=True)
        self.note, self.saved_note = Text(), Text()
        self.table = Table(most_rows=7)
        self.table.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.table.cellClicked.connect(self._pick)
        self.table.currentCellChanged.connect(self._pick)
        self.copy_button = button("Copy", self.table.copy)
        self.save_button = button("Save sections…", self._save)
        self.recognise_button = button("Recognise…", recognise)
        buttons = row(self.copy_button, self.save_button, self.recognise_button, stretch=None)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        parts = self.browse.native, self.depth_note, self.heading, self.table, self.note
        for widget in (*parts, buttons, self.saved_note):
            layout.addWidget(widget)

        self.twin = CheckBox(text="Suppress the twin image")
        self.twin.tooltip = "Remove the blurred copy that surrounds each in-line organism"
        self.twin.changed.connect(partial(state.set_option, "suppress_twin"))
        self.method = Choice(
            "How the light is calculated from one depth to another",
            partial(state.set_option, "method"),
        )
        self.background = Choice(
            "What is used as the empty field, if there is no reference",
            partial(state.set_option, "background"),
        )
        self._in_line_only = column(self.twin.native, self.background)
        self.advanced = column(self._in_line_only, self.method)

    def refresh(self) -> None:
        state, holograms, volume = self._state, self._holograms, self._state.volume
        in_line, missing = holograms.kind == IN_LINE, holograms.optics.missing()
        self.browse.native.setVisible(not in_line)
        show_value(self.browse, state.browsing)
        enable(self.browse.native, state.obstacle() if missing else "", "Adds a z slider")
        self.show_depth()
        count = len(volume.objects) if volume else 0
        where = f" in frame {holograms.frame}" if len(holograms.recording or ()) > 1 else ""
        title = "Organisms" if volume is None else f"{count or 'No'} {plural('organism', count)}"
        self.heading.say(title + where if in_line and not missing else "")
        if volume is not self._volume:
            self._volume = volume
            self._fill(volume)
        if volume and state.selected:
            self._quietly(self.table.selectRow, volume.objects.index(state.selected))
        self.table.setVisible(in_line and not missing and self.table.rowCount() > 0)
        self.copy_button.setVisible(in_line)
        self.note.say(self._advice(missing) if in_line else "")
        self.saved_note.say(state.saving.message)
        obstacle, busy = state.obstacle(), state.saving.obstacle
        enable(self.copy_button, obstacle, "Copy this table")
        enable(self.save_button, obstacle or busy, "Save this frame's sections as OME-TIFF")
        enable(self.recognise_button, obstacle, "Compare the organism with known ones")
        self._in_line_only.setVisible(in_line)
        show_value(self.twin, state.options["suppress_twin"])
        self.method.offer(_METHODS, state.options["method"])
        self.background.offer(_BACKGROUNDS, state.options["background"])

    def show_depth(self) -> None:
        state = self._state
        self.depth_note.setVisible(state.is_wanted and not self._holograms.optics.missing())
        shown = state.browsed is not None and self._holograms.picture != "Recording"
        note = f"Section at z = {state.depth_um:.5g} µm. Drag the z slider."
        self.depth_note.say(note if shown else "")

    def _advice(self, missing: list[str]) -> str:
        if missing:
            return "Type the optics above: all three are needed. The focus is then found for you."
        volume, source = self._state.volume, self._state.source
        if volume is None or source is None:
            return ""
        advice = "Click a row to see that organism in focus." if len(volume.objects) > 1 else ""
        return f"{advice if volume.objects else NOTHING_FOUND} {source.dust_note}".strip()

    def _fill(self, volume: Volume | None) -> None:
        if volume is None:
            self.table.blank()
            return
        rows = [
            [
                f"{number} (still)" if each.pop("still") else str(number),
                *(f"{value:.{1 + (value < 10)}f}" for value in each.values()),
            ]
            for number, each in enumerate(organism_rows(volume), 1)
        ]
        self._quietly(self.table.fill, rows, _HEADER)

    def _quietly(self, call: Callable[..., None], *arguments: Any) -> None:
        self.table.blockSignals(True)
        call(*arguments)
        self.table.blockSignals(False)

    def _pick(self, number: int, *_: int) -> None:
        if (volume := self._state.volume) is not None and 0 <= number < len(volume.objects):
            self._state.select(volume.objects[number])

    def _save(self) -> None:
        source, volume, frame = self._state.source, self._state.volume, self._holograms.frame
        if source is None or volume is None:
            return
        number = f"_{frame}" if len(source) > 1 else ""
        name = named_after(source.recording.path, f"{number}_sections.ome.tif")
        if path := ask_to_save(self, "Save the sections", name, "OME-TIFF (*.tif)"):
            save = partial(save_sections, path, source, frame, saved_depths(volume), volume=volume)
            self._state.saving.save(path, lambda progress: save(overwrite=True, progress=progress))
