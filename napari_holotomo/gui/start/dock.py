"""The Start dock: what to drop, recent work, and the simulated samples."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Image
from qtpy.QtCore import QEvent, Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QDockWidget, QFileDialog, QPushButton, QSizePolicy, QVBoxLayout

from napari_holotomo.events.experiment.recent import recent_experiments
from napari_holotomo.gui.shell import sample_names
from napari_holotomo.gui.shell.drops import DropTarget
from napari_holotomo.gui.shell.napari_window import ShortTitle, remove_existing_dock
from napari_holotomo.gui.shell.stage_bar import stage_bar_of
from napari_holotomo.gui.shell.startup import starter_of
from napari_holotomo.gui.widgets.basics import (
    DOCK_WIDTH,
    Text,
    button,
    column,
    row,
    scrolling,
    tooltip,
)

if TYPE_CHECKING:
    from napari_holotomo.gui.shell.session import Session

_DROP = (
    "A hologram (off-axis or in-line), a series or a video of them, an RT-DC measurement "
    "(.rtdc), or saved results. Or a whole folder of measurements. Your files are never "
    "changed."
)
_MOST_RECENT = 6
_SAMPLES = {
    sample_names.CELL_FIELD: "A hologram of crowded cells",
    sample_names.ROLLING_CELL: "A rolling cell, to see in 3D",
    sample_names.FLOW_VIDEO: "A video of flowing cells",
    sample_names.MEASUREMENT: "An RT-DC measurement, to label",
    sample_names.EXPERIMENT: "An experiment, control and treated",
    sample_names.INLINE_FIELD: "An in-line hologram of plankton",
}


class StartDock(DropTarget):
    """Not a `Dock`, because it appears before the libraries load. Hidden once a file opens."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        remove_existing_dock(napari_viewer, "Start")
        self._layers, self._starter = napari_viewer.layers, starter_of(napari_viewer)
        self.name, self.heading = Text(bold=True), Text("Drop files or a folder here", bold=True)
        self._is_closed = False
        stage_bar_of(napari_viewer)  # now, or it would push this dock down when it comes
        self.recent_buttons: list[QPushButton] = []
        self.take_button = button("Open it in Holotomo", self._take_layer)
        self.open_button = button("Open…", self._open_files)
        self.folder_button = button("Open a folder…", self._open_folder)
        self.samples = {
            name: button(text, partial(self._starter.open_sample, name))
            for name, text in _SAMPLES.items()
        }
        self.scroll_area, self.body = scrolling(QVBoxLayout(self))
        self._foreign = column(self.name, self.take_button)
        self._recent = column(Text("Recent work", bold=True))
        opening = row(self.open_button, self.folder_button, stretch=None)
        trying = Text("Or try a simulated sample", bold=True), *self.samples.values()
        dropping = column(self.heading, Text(_DROP), opening)
        for widget in (self._foreign, dropping, self._recent, column(*trying)):
            self.body.addWidget(widget)
        self.body.setSpacing(14)
        self.body.addStretch(1)
        self.setMinimumWidth(DOCK_WIDTH)

    def event(self, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.ParentChange:
            if isinstance(frame := self.parent(), QDockWidget):
                ShortTitle(frame, "Start")
            elif frame is None:
                self._is_closed = True
                self.deleteLater()
        return super().event(event)

    def showEvent(self, event: QShowEvent | None) -> None:
        if event is not None and not event.spontaneous():
            self._list_recent()
            layer = self._layer_from_napari()
            self.name.say("" if layer is None else Path(layer.source.path).name)
            self._foreign.setVisible(layer is not None)
            self._starter.ask(self._come_forward)

    def open_dropped(self, paths: list[Path]) -> None:
        self._starter.open(paths)

    def _come_forward(self, session: "Session") -> None:
        if not self._is_closed and self.isVisible():  # it may have gone while the rest loaded
            session.docks.show("Start")

    def _list_recent(self) -> None:
        while self.recent_buttons:
            self.recent_buttons.pop().setParent(None)
        for recent in recent_experiments(_MOST_RECENT):
            title = self.fontMetrics().elidedText(
                recent.title, Qt.TextElideMode.ElideMiddle, DOCK_WIDTH - 150
            )
            text = f"{title}, {recent.used.day} {recent.used:%b %H:%M}".replace("&", "&&")
            tip = tooltip(str(recent.path) if recent.is_named else recent.title)
            each = button(text, partial(self._starter.open, [recent.path]), tip)
            each.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            self.recent_buttons.append(each)
            if (layout := self._recent.layout()) is not None:
                layout.addWidget(each)
        self._recent.setVisible(bool(self.recent_buttons))

    def _layer_from_napari(self) -> Any:
        """The last image that napari's own reader has opened."""
        images = [each for each in self._layers if isinstance(each, Image) and each.source.path]
        return images[-1] if images else None

    def _take_layer(self) -> None:
        if (layer := self._layer_from_napari()) is not None:
            self._starter.open([Path(layer.source.path)])
            self._layers.remove(layer.name)

    def _open_files(self) -> None:
        if names := QFileDialog.getOpenFileNames(self, "Open", "")[0]:
            self._starter.open([Path(name) for name in names])

    def _open_folder(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, "Open a folder", ""):
            self._starter.open([Path(name)])
