"""The Start dock: what to drop, the samples, and what can be done with the open file."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Image
from qtpy.QtCore import QEvent
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QDockWidget, QFileDialog, QPushButton, QVBoxLayout

from napari_holotomo.gui.shell import sample_names
from napari_holotomo.gui.shell.dock_table import DOCKS
from napari_holotomo.gui.shell.drops import DropTarget
from napari_holotomo.gui.shell.napari_window import remove_existing_dock
from napari_holotomo.gui.shell.startup import starter_of
from napari_holotomo.gui.widgets.basics import DOCK_WIDTH, Text, button, column, row, scrolling

if TYPE_CHECKING:
    from napari_holotomo.gui.shell.session import Session

_DROP = (
    "A hologram (off-axis or in-line), a series or a video of them, an RT-DC measurement "
    "(.rtdc), or saved results. The tabs that suit it then appear here. Your files are never "
    "changed."
)
_SAMPLES = {
    sample_names.CELL_FIELD: "A hologram of five cells",
    sample_names.ROLLING_CELL: "A rolling cell, to see in 3D",
    sample_names.FLOW_VIDEO: "A video of flowing cells",
    sample_names.MEASUREMENT: "An RT-DC measurement, to label",
    sample_names.INLINE_FIELD: "An in-line hologram of plankton",
}


class StartDock(DropTarget):
    """Not a `Dock`, because it appears before the libraries load. Hidden once a file opens."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        remove_existing_dock(napari_viewer, "Start")
        self._layers, self._starter = napari_viewer.layers, starter_of(napari_viewer)
        self.name, self.heading = Text(bold=True), Text("Drop a file on this window", bold=True)
        self._is_closed = False
        self.offers: dict[str, QPushButton] = {}
        self.take_button = button("Open it in Holotomo", self._take_layer)
        self.open_button = button("Open…", self._open_files)
        self.folder_button = button("Open a folder…", self._open_folder)
        self.samples = {
            name: button(text, partial(self._starter.open_sample, name))
            for name, text in _SAMPLES.items()
        }
        self.scroll_area, self.body = scrolling(QVBoxLayout(self))
        self._offered = column(self.name, self.take_button)
        self._offered.hide()
        opening = row(self.open_button, self.folder_button, stretch=None)
        trying = Text("Or try a simulated sample", bold=True), *self.samples.values()
        for widget in (self._offered, column(self.heading, Text(_DROP), opening), column(*trying)):
            self.body.addWidget(widget)
        self.body.setSpacing(14)
        self.body.addStretch(1)
        self.setMinimumWidth(DOCK_WIDTH)

    def event(self, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.ParentChange:
            if isinstance(frame := self.parent(), QDockWidget):
                frame.setWindowTitle("Start")
            elif frame is None:
                self._is_closed = True
                self.deleteLater()
        return super().event(event)

    def showEvent(self, event: QShowEvent | None) -> None:
        if event is not None and not event.spontaneous():
            self._starter.ask(self._offer)

    def open_dropped(self, paths: list[Path]) -> None:
        self._starter.open(paths)

    def _offer(self, session: "Session") -> None:
        from napari_holotomo.gui.shell.offers import offers

        if self._is_closed or not self.isVisible():  # while the rest loaded
            return
        workspace, layer = session.workspace, self._layer_from_napari()
        if not self.offers and (layout := self._offered.layout()) is not None:
            for entry in DOCKS:
                self.offers[entry.title] = button(
                    entry.purpose, partial(workspace.open_dock, entry.title)
                )
                layout.addWidget(self.offers[entry.title])
        offered = offers(workspace)
        for dock, each in self.offers.items():
            each.setVisible(dock in offered)
        files = [workspace.holograms.recording, workspace.events.current]
        names = [each.path.name for each in files if each is not None]
        if is_foreign := not offered and layer is not None:
            names = [Path(layer.source.path).name]
        self.name.say(", ".join(dict.fromkeys(names)))
        self.take_button.setVisible(is_foreign)
        self._offered.setVisible(bool(offered) or is_foreign)
        self.heading.say(f"Drop {'another' if names else 'a'} file on this window")
        session.docks.show("Start")  # the menu leaves it behind the other tabs
        session.post(session.docks.tidy_tabs)
        workspace.events.prepare()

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
