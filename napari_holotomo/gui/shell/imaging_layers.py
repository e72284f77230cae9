"""The layers of holograms, flow videos and tomograms, and the order in which they are updated."""

from typing import Any

from napari_holotomo.gui.events.layers import EventLayers
from napari_holotomo.gui.flow.layers import CellLayers, TrackLayers
from napari_holotomo.gui.flow.mask_layers import MaskLayers
from napari_holotomo.gui.holograms.layers import HologramLayers
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.tomogram.layers import TomogramLayers


class ImagingLayers:
    """Removes unwanted layers before it adds others, because napari drops units that are mixed."""

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        self.holograms = HologramLayers(viewer, workspace)
        self.tomogram = TomogramLayers(viewer, workspace)
        self.tracks = TrackLayers(viewer, workspace)
        self.masks = MaskLayers(viewer, workspace)
        self.cell = CellLayers(viewer, workspace)
        workspace.holograms.changed.connect(self._on_holograms_changed)
        workspace.tomogram.changed.connect(self._on_tomogram_changed)
        workspace.detector.masks.changed.connect(self._on_masks_changed)
        workspace.sections.changed.connect(self.holograms.update)
        workspace.flow.changed.connect(self.tracks.update)
        workspace.flow.changed.connect(self.holograms.follow_camera)

    def follow_front(self, events: EventLayers) -> None:
        """Update these layers and those of `events` for another dock."""
        events.remove_if_unwanted()
        self.masks.remove_if_unwanted()
        self.tracks.remove_if_unwanted()
        self.cell.remove_if_unwanted()
        self.tomogram.update()
        self.holograms.update()
        events.update()
        self.tracks.update()
        self.cell.update()
        self.masks.update()

    def _on_holograms_changed(self) -> None:
        self.tracks.remove_if_unwanted()
        self.holograms.update()
        self.tracks.update()

    def _on_tomogram_changed(self) -> None:
        self.tomogram.update()
        self.holograms.update()

    def _on_masks_changed(self) -> None:
        """The masks take the place of the tracks."""
        self.tracks.remove_if_unwanted()
        self.masks.update()
        self.tracks.update()
