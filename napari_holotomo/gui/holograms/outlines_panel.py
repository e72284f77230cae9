"""The buttons that correct the outlines, or take them from a file or a layer."""

from functools import partial
from typing import Any

from napari.layers import Labels
from qtpy.QtWidgets import QMenu, QPushButton, QVBoxLayout, QWidget

from napari_holotomo.gui.holograms.layers import CELLS
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.widgets.basics import Text, ask_for_file, button, confirm, enable, row

_TOOLS = {
    "paint": "Draw round a new cell, or start inside one to enlarge it.",
    "split": "Drag a line right across a cell to cut it in two.",
    "merge": "Drag from one cell into another to join them.",
    "delete": "Click a cell to delete its outline.",
    "confirm": "Click a clump that is really one cell. Click it again to take that back.",
}


class OutlinesPanel(QWidget):
    def __init__(self, state: HologramState, viewer: Any) -> None:
        super().__init__()
        self._state, self._viewer = state, viewer
        self.tools = {
            tool: button(tool.capitalize(), partial(self._choose, tool)) for tool in _TOOLS
        }
        for tool, widget in self.tools.items():
            widget.setCheckable(True)
            widget.setToolTip(_TOOLS[tool])
        self.undo_button = button("Undo", state.outlines.undo_wanted.emit)
        self.hint, self.origin = Text(), Text()
        self.menu = QMenu(self)
        self.menu.aboutToShow.connect(self._fill_menu)
        self.menu_button = QPushButton("Take from…")
        self.menu_button.setToolTip("Measure a mask file, such as cellpose's, or a Labels layer")
        self.menu_button.setMenu(self.menu)
        self.revert_button = button("Automatic", self._revert)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        layout.addWidget(row(self.origin, self.menu_button, self.revert_button))
        layout.addWidget(row(*self.tools.values(), self.undo_button, stretch=None))
        layout.addWidget(self.hint)

    def refresh(self) -> None:
        outlines = self._state.outlines
        for tool, widget in self.tools.items():
            widget.setChecked(tool == outlines.tool)
        self.hint.say(_TOOLS.get(outlines.tool, ""))
        self.origin.say("Outlines: yours" if outlines.is_corrected else "Outlines:")
        self.menu_button.setEnabled(outlines.shown is not None)
        unchanged = "" if outlines.is_corrected else "This frame's outlines are automatic."
        enable(self.undo_button, unchanged, "Take back the last change (Ctrl+Z)")
        enable(self.revert_button, unchanged, "Drop your corrections in this frame")

    def _choose(self, tool: str) -> None:
        outlines = self._state.outlines
        self._state.set_picture("Phase")
        outlines.set_tool("" if tool == outlines.tool else tool)

    def _fill_menu(self) -> None:
        self.menu.clear()
        self.menu.addAction("A mask file…", self._take_file)
        for layer in self._viewer.layers:
            if isinstance(layer, Labels) and layer.name != CELLS:
                data = layer.data[0] if layer.multiscale else layer.data
                name = layer.name.replace("&", "&&")
                self.menu.addAction(f"The layer “{name}”", partial(self._take, data))

    def _take_file(self) -> None:
        recording = self._state.recording
        if path := ask_for_file(self, "Open a mask file", recording.path if recording else None):
            self._take(path)

    def _take(self, masks: Any) -> None:
        state = self._state
        question = "Where you have corrected the same frames, this replaces your outlines. Go on?"
        at_risk = state.corrections is not None and state.corrections.frames
        if state.source is not None and (not at_risk or confirm(self, question)):
            state.outlines.take(masks, state.source)

    def _revert(self) -> None:
        if confirm(self, "Drop your corrections in this frame, and find its cells again?"):
            self._state.outlines.revert()
