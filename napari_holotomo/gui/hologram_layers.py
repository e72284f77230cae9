"""The recording, its phase and its cells on the canvas."""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Points
from scipy import ndimage

from napari_holotomo.gui.layers import LayerGroup, LazyStack, look_at, one_colour, placed
from napari_holotomo.gui.state.holograms import FramePhase
from napari_holotomo.gui.state.workspace import Workspace
from napari_holotomo.holography.cells import PhaseCells

RECORDING, AMPLITUDE, PHASE = "Recording", "Amplitude", "Phase (rad)"
CELLS, NUMBERS = "Cells", "Cell numbers"


class HologramLayers(LayerGroup):
    """The recording is a lazy stack, which gives the frame slider. The rest is of one frame."""

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.holograms
        self._placed: tuple[Any, float | None] = (None, None)
        self._fitted = self._placed
        self._phase: FramePhase | None = None
        self._cells: PhaseCells | None = None
        self._visible: tuple[str, ...] | None = None
        self._limits = [0.0, 0.0]
        self._updating = False
        for signal in (self._state.changed, workspace.front_changed, workspace.tomogram.changed):
            signal.connect(self._update, priority=-1)  # after the tomogram's layers have left
        viewer.dims.events.point.connect(self._scrolled)

    def _scrolled(self) -> None:
        dims = self.viewer.dims
        if not self._updating and dims.ndim >= 4 and self.get(RECORDING) is not None:
            self._state.set_frame(round(dims.point[-4]))

    def _update(self) -> None:
        state = self._state
        self._updating = True
        try:
            if (state.recording, self._pixel_um()) != self._placed:
                self._place_recording()
            if state.phase is not self._phase:
                self._put_phase(state.phase)
            if state.cells is not self._cells:
                self._put_cells(state.cells)
            self._choose_visible()
        finally:
            self._updating = False

    def _pixel_um(self) -> float | None:
        source = self._state.source
        stored = source is not None and source.reconstructor is None
        return (source.optics if source and stored else self._state.optics).pixel_size_um

    def _place_recording(self) -> None:
        self.remove()  # all at once, so that µm and pixels never mix
        state = self._state
        self._placed = (state.recording, self._pixel_um())
        self._phase = self._cells = self._visible = None
        if state.recording is not None:
            stack = LazyStack(state.recording.frames)
            style = {"contrast_limits": state.grey_range, "rgb": False, "multiscale": False}
            self.put(RECORDING, stack, Image, **style, **placed(stack.shape, self._pixel_um()))
            self.viewer.dims.set_point(self.viewer.dims.ndim - 4, state.frame)

    def _where(self, phase: FramePhase) -> dict[str, Any]:
        maps = phase.maps
        pixels = phase.source.camera_pixels if phase.source.reconstructor else 1.0
        return placed(maps.phase.shape[1:], maps.optics.pixel_size_um, pixels)

    def _put_phase(self, phase: FramePhase | None) -> None:
        first, self._phase = self._phase is None, phase
        if phase is None:
            self.remove(NUMBERS, CELLS, PHASE, AMPLITUDE)
            return
        values, where = phase.maps.phase[0], self._where(phase)
        low = float(np.percentile(values[::2, ::2], 0.5))
        limits = [low, max(float(values.max()), low + 0.1)]
        if first:
            self.put(AMPLITUDE, phase.maps.amplitude[0], Image, visible=False, **where)
            layer = self.put(PHASE, values, Image, colormap="viridis", **where)
            layer.colorbar.visible = True
            layer.contrast_limits = self._limits = limits
            labels = np.zeros(values.shape, np.int32)
            self.put(CELLS, labels, Labels, colormap=one_colour("white"), **where).contour = 1
            self.put(NUMBERS, np.empty((0, 2)), Points, size=0, border_width=0, **where)
            self._visible = None
            return
        self.replace(AMPLITUDE, phase.maps.amplitude[0])
        # Frames share one scale, which only widens, until the user sets their own.
        if (layer := self.replace(PHASE, values)) and layer.contrast_limits == self._limits:
            self._limits = [min(self._limits[0], limits[0]), max(self._limits[1], limits[1])]
            layer.contrast_limits = self._limits

    def _put_cells(self, cells: PhaseCells | None) -> None:
        self._cells = cells
        if (layer := self.get(CELLS)) is not None:
            layer.data = np.zeros_like(layer.data) if cells is None else cells.labels
            layer.editable = False  # painting would not change the table
        boxes = [] if cells is None else ndimage.find_objects(cells.labels)
        corners = np.array([(y.start, x.start) for y, x in boxes], float).reshape(-1, 2)
        if layer := self.replace(NUMBERS, np.maximum(corners, 2)):
            layer.features = {"cell": np.arange(1, len(boxes) + 1)}
            layer.text = {"string": "{cell}", "color": "white", "size": 10}

    def _choose_visible(self) -> None:
        state = self._state
        visible: tuple[str, ...] = (RECORDING,)
        if self._workspace.on_canvas != "Holograms" or state.recording is None:
            visible = ()
        elif state.phase is not None and state.picture != "Recording":
            visible = (PHASE, CELLS, NUMBERS) if state.picture == "Phase" else (AMPLITUDE,)
        if visible == self._visible:
            return
        if visible and (self._visible == () or self._fitted != self._placed):
            self._face_the_frame()
        self._visible = visible
        self.show_only(*visible)
        if visible:
            self.select(visible[0])

    def _face_the_frame(self) -> None:
        recording, pixel_um = self._fitted = self._placed
        dims = self.viewer.dims
        dims.ndisplay = 2
        dims.order = tuple(range(dims.ndim))
        if dims.ndim >= 3:
            dims.set_point(dims.ndim - 3, 0)
        size = np.multiply(recording.frames.shape[1:], pixel_um or 1).tolist()
        look_at(self.viewer, (0, size[0] / 2, size[1] / 2), size)
