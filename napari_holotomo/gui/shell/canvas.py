"""All the layers that the docks put on the canvas."""

from typing import TYPE_CHECKING, Any

from napari_holotomo.core.imports import import_in_turn
from napari_holotomo.gui.events.layers import EventLayers
from napari_holotomo.gui.shell.dock_table import IMAGING_LAYERS
from napari_holotomo.gui.shell.workspace import Workspace

if TYPE_CHECKING:
    from napari_holotomo.gui.shell.imaging_layers import ImagingLayers


class Canvas:
    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        self._viewer, self._workspace = viewer, workspace
        self.events = EventLayers(viewer, workspace, viewer.window._qt_viewer.canvas.native)
        self.imaging: ImagingLayers | None = None
        workspace.front_changed.connect(self._on_front_changed)
        workspace.imaging_added.connect(self._add_imaging)

    def _add_imaging(self) -> None:
        self.imaging = import_in_turn(IMAGING_LAYERS).ImagingLayers(self._viewer, self._workspace)

    def _on_front_changed(self) -> None:
        if self.imaging is None:
            self.events.update()
        else:
            self.imaging.follow_front(self.events)
        self.events.update_caption()
