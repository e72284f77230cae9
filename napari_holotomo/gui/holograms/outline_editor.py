"""The mouse tools on the Labels layer of the outlines. Every change to it is stored."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer

from napari_holotomo.gui.holograms.outlines_state import FrameOutlines, OutlinesState
from napari_holotomo.holography import outline_edits

_EDITS = {
    "split": outline_edits.split,
    "merge": outline_edits.merge,
    "delete": outline_edits.delete,
    "confirm": outline_edits.confirm,
}


class OutlineEditor:
    """napari's own brush, eraser, bucket, polygon and undo work on the layer too."""

    def __init__(self, state: OutlinesState) -> None:
        self._state = state
        self._layer: Any = None
        self._held: FrameOutlines | None = None  # what the layer's data began as
        self._stored = np.empty(0)
        self._tool = ""
        state.undo_wanted.connect(self._undo)

    def hold(self, layer: Any, outlines: FrameOutlines) -> None:
        """The layer has just been given these outlines."""
        if layer is not self._layer:
            self._layer, self._tool = layer, ""
            layer.brush_size = max(3, max(layer.data.shape) // 80)
            # napari tells of a polygon before it has drawn it.
            layer.events.paint.connect(lambda _: QTimer.singleShot(0, self._store))
            layer.events.set_data.connect(self._store)  # the only sign of an undo
            layer.events.mode.connect(self._on_mode)
            layer.mouse_drag_callbacks.insert(0, self._on_press)  # before napari's brush
        # napari keeps the history when the data is replaced, and would undo into another frame.
        layer._reset_history()
        layer.selected_label = outline_edits.new_number(layer.data)
        self._held, self._stored = outlines, layer.data.copy()

    def release(self) -> None:
        """The layer's data is about to go, perhaps in the middle of a stroke."""
        held, labels = self._held, self._changed_labels()
        self._held = None
        if held is not None and labels is not None:
            self._state.edit(held, labels)

    def follow_tool(self) -> bool:
        """Give the layer the chosen tool. Returns whether one was newly chosen."""
        tool, layer = self._state.tool, self._layer
        if layer is None or tool == self._tool:
            return False
        self._tool = tool
        layer.mode = self._mode
        layer.mouse_pan = not tool
        return bool(tool)

    @property
    def _mode(self) -> str:
        return "paint" if self._tool == "paint" else "pan_zoom"

    def _on_mode(self) -> None:
        """The user has taken one of napari's tools, or holds the space bar to pan."""
        if self._tool and self._layer.mode not in (self._mode, "pan_zoom"):
            self._tool = ""
            self._state.set_tool("")

    def _on_press(self, layer: Any, event: Any) -> Iterator[None]:
        held, tool = self._held, self._tool
        if held is None or not tool or event.button != 1 or layer.mode != self._mode:
            return
        stroke = [layer.world_to_data(event.position)]
        if tool == "paint":
            y, x = np.clip(np.rint(stroke[0]).astype(int), 0, np.subtract(layer.data.shape, 1))
            layer.selected_label = int(layer.data[y, x]) or outline_edits.new_number(layer.data)
        yield
        while event.type == "mouse_move":
            stroke.append(layer.world_to_data(event.position))
            yield
        if held is self._held:
            if tool == "paint":
                edited = outline_edits.fill(layer.data, layer.selected_label)
            else:
                edited = _EDITS[tool](layer.data, np.array(stroke))
            if (changed := np.nonzero(edited != layer.data))[0].size:
                layer.data_setitem(changed, edited[changed])  # one step for undo
                self._store()

    def _undo(self) -> None:
        if self._held is not None:
            self._layer.undo()

    def _changed_labels(self) -> np.ndarray | None:
        if self._held is None or np.array_equal(self._layer.data, self._stored):
            return None
        self._stored = np.array(self._layer.data)
        return self._stored

    def _store(self) -> None:
        if (labels := self._changed_labels()) is not None and self._held is not None:
            self._state.edit(self._held, labels)
