"""A frame's masks on the flow video: to paint on, or as a Mask R-CNN finds them."""

from typing import Any

import numpy as np
from napari.layers import Labels, Vectors
from qtpy.QtCore import QTimer

from napari_holotomo.gui.flow.masks_state import FrameMasks
from napari_holotomo.gui.shell.layers import LayerGroup, layer_placement
from napari_holotomo.gui.shell.workspace import Workspace

MASKS, FOUND, BOXES = "Masks", "Mask R-CNN masks", "Mask R-CNN boxes"
_BRUSH_UM = 3


class MaskLayers(LayerGroup):
    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.detector.masks
        self._shown: FrameMasks | None = None
        self._painted_on: FrameMasks | None = None  # what the layer's data began as
        self._tool = "paint"
        viewer.layers.events.removed.connect(self._removed)

    def remove_if_unwanted(self) -> bool:
        away = self._workspace.on_canvas != "Flow" or not self._state.mode
        if away and self._layers:
            self._shown = None
            self._remove_layers(MASKS, FOUND, BOXES)
        return away

    def _remove_layers(self, *names: str) -> None:
        if MASKS in names and (layer := self.get(MASKS)) is not None:
            self._store()
            self._painted_on, self._tool = None, layer.mode
        for layer in (self._layers.pop(name, None) for name in names):
            if layer is not None and layer in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _removed(self, event: Any) -> None:
        if event.value in self._layers.values():  # by the user, who is done with them
            self._state.set_mode("")

    def update(self) -> None:
        if self.remove_if_unwanted() or (shown := self._state.shown) is self._shown:
            return
        self._shown = shown
        if shown is None:
            self._remove_layers(MASKS)
            self.replace(FOUND, np.zeros((2, 2), np.uint16))
            self.replace(BOXES, np.empty((0, 2, 2)))
        elif shown.found is None:
            self._remove_layers(FOUND, BOXES)
            self._put_masks(shown)
        else:
            self._put_found(shown)

    def _put_masks(self, shown: FrameMasks) -> None:
        self._store()  # the frame may have changed in the middle of a stroke
        new, pixel_um, self._painted_on = self.get(MASKS) is None, shown.video.pixel_size_um, None
        where = layer_placement(shown.labels.shape, pixel_um)
        layer = self.put(MASKS, shown.labels.copy(), Labels, where, opacity=0.4)
        if new:
            layer.brush_size = max(2, round(_BRUSH_UM / pixel_um))
            layer.mode = self._tool
            # napari tells of a polygon before it has drawn it.
            layer.events.paint.connect(lambda _: QTimer.singleShot(0, self._store))
            layer.events.set_data.connect(self._store)  # the only sign of an undo
        # napari keeps the history when the data is replaced, and would undo into another frame.
        layer._reset_history()
        layer.selected_label = int(shown.labels.max()) + 1
        self._painted_on = shown

    def _store(self) -> None:
        layer, masks = self._layers.get(MASKS), self._painted_on
        if layer is not None and masks is not None and not np.array_equal(layer.data, masks.labels):
            self._state.paint(masks, np.asarray(layer.data))

    def _put_found(self, shown: FrameMasks) -> None:
        pixel_um = shown.video.pixel_size_um
        where = layer_placement(shown.labels.shape, pixel_um)
        self.put(FOUND, shown.labels, Labels, where, opacity=0.35).editable = False
        boxes = np.reshape([cell.box for cell in shown.found or []], (-1, 4)) - 0.5
        corners = boxes[:, [[0, 1], [0, 3], [2, 3], [2, 1]]]
        sides = np.stack([corners, np.roll(corners, -1, axis=1) - corners], axis=2)
        style = {"vector_style": "line", "edge_color": "white"}
        layer = self.put(BOXES, sides.reshape(-1, 2, 2), Vectors, where, **style)
        layer.edge_width = 1.5 / (self.viewer.scene.camera.zoom * pixel_um)
