"""The recording, its phase and its cells on the canvas."""

from typing import Any

import numpy as np
from napari.layers import Image, Labels, Points
from napari.utils import Colormap

from napari_holotomo.core.imports import import_in_background
from napari_holotomo.gui.holograms.outline_editor import OutlineEditor
from napari_holotomo.gui.holograms.outlines_state import FrameOutlines
from napari_holotomo.gui.holograms.section_layers import SectionLayers
from napari_holotomo.gui.holograms.state import FramePhase
from napari_holotomo.gui.shell.layers import (
    LayerGroup,
    LazyStack,
    label_colours,
    layer_placement,
    look_at,
    show_slim_colour_bar,
)
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.holography.cells import OK, PhaseCells

RECORDING, AMPLITUDE, PHASE = "Recording", "Amplitude", "Phase (rad)"
CELLS, NUMBERS = "Cells", "Cell numbers"
_SECTIONS = "Sections"  # stands for the layers of `SectionLayers`
_DIM_GREY = Colormap(["black", "#808080"], name="dim gray")
_OUTLINE_PX = 600  # coarser labels are enlarged, or their contour would hide the cell's rim


class HologramLayers(LayerGroup):
    """The recording is a lazy stack, which gives the frame slider. The rest is of one frame.

    napari needs a tenth of a second to add or remove a layer, so outdated ones are emptied and
    hidden until their successors come.
    """

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.holograms
        self._placed: tuple[Any, float | None] = (None, None)
        self._fitted: tuple[Any, float | None] = (None, None)
        self._live_frame: np.ndarray | None = None
        self._dimmed: Any = None  # the recording's layer, while it lies under the tracks
        self._in_pixels = False
        self._new_cells = False
        self._picture = self._state.picture
        self._phase: FramePhase | None = None
        self._cells: PhaseCells | None = None
        self._outlines: FrameOutlines | None = None
        self._colours: dict[int, str] | None = None
        self._editor = OutlineEditor(self._state.outlines)
        self._visible: tuple[str, ...] | None = None
        self._limits = [0.0, 0.0]
        self._updating = False
        self._sections = SectionLayers(viewer, workspace)
        self._state.opening.changed.connect(self._leave_if_empty)
        # napari needs both for a Labels layer.
        self._state.opened.connect(lambda: import_in_background("pandas", "skimage.color"))
        self._fitted_zoom = 0.0
        viewer.dims.events.point.connect(self._scrolled)
        viewer.canvas.events.size.connect(self._resized)

    def _resized(self) -> None:
        """Fit the frame to the canvas's new size, unless the user has zoomed."""
        if self._visible and np.isclose(self.viewer.scene.camera.zoom, self._fitted_zoom):
            self._fit()

    def _scrolled(self) -> None:
        dims = self.viewer.dims
        if not self._updating and dims.ndim >= 4 and self.get(RECORDING) is not None:
            self._state.set_frame(round(dims.point[-4]))

    def _leave_if_empty(self) -> None:
        if self._state.recording is None and not self._state.opening.doing:
            self.remove()

    def update(self) -> None:
        state, sections = self._state, self._workspace.sections
        in_depth = self._workspace.on_canvas == "Holograms" and sections.is_wanted
        if not in_depth or sections.source is None:
            self._sections.leave()
        if self._workspace.on_canvas in ("Events", "Tomogram"):
            self._leave_canvas()
            return
        self._updating = True
        selected = self.viewer.layers.selection.active
        try:
            asked, self._picture = state.picture != self._picture, state.picture
            if asked and None in map(self.get, (RECORDING, PHASE)):
                self._placed = (None, None)  # brings back what the user has removed
            if (state.recording, self._pixel_um()) != self._placed:
                self._place_recording()
            self._put_live_frame()
            self._dim_under_tracks()
            if self._workspace.on_canvas != "Flow":  # under the tracks, they would only be hidden
                if state.phase is not self._phase:
                    self._put_phase(state.phase)
                if state.outlines.tool and self.get(CELLS) is None:  # removed, and wanted again
                    self._outlines = self._cells = None
                    self._new_cells = True
                if state.outlines.shown is not self._outlines:
                    self._put_outlines(state.outlines.shown)
                if state.cells is not None and state.cells is not self._cells:
                    self._put_cells(state.cells)
            browsed = sections.browsed if in_depth and state.picture != "Recording" else None
            if browsed is None:
                self._sections.hide()
            self._choose_visible(under_sections=browsed is not None)
            if self._editor.follow_tool():
                self.select(CELLS)
            if browsed is not None:
                self._sections.show(browsed, state.picture)
                self._share_z_step()
            elif not self._visible and selected is not None and selected in self.viewer.layers:
                self.viewer.layers.selection.active = selected  # a hidden new layer took it
        finally:
            self._updating = False

    def follow_camera(self) -> None:
        if self._wanted_live_frame() is not self._live_frame:
            self.update()

    def _wanted_live_frame(self) -> np.ndarray | None:
        return self._workspace.flow.live_frame if self._workspace.on_canvas == "Flow" else None

    def _put_live_frame(self) -> None:
        """While a folder is followed, the camera's newest frame takes the recording's place."""
        if (frame := self._wanted_live_frame()) is self._live_frame:
            return
        if frame is None:
            self._place_recording()
        else:
            self.replace(RECORDING, LazyStack(frame[None]))
        self._live_frame = frame

    def _dim_under_tracks(self) -> None:
        """The tracks' names are lost among bright fringes. A user's own colours stay."""
        has_tracks = self._workspace.on_canvas == "Flow" and self._live_frame is None
        wanted = self.get(RECORDING) if has_tracks else None
        if wanted is self._dimmed:
            return
        if self._dimmed is not None and self._dimmed.colormap.name == _DIM_GREY.name:
            self._dimmed.colormap = "gray"
        if wanted is not None and wanted.colormap.name == "gray":
            wanted.colormap = _DIM_GREY
        self._dimmed = wanted

    def _share_z_step(self) -> None:
        """napari's slider takes the finest step of all layers, even of one that is flat."""
        layer, step = self.get(RECORDING), self._sections.step_um
        with self._sections.holding_depth():
            if layer is not None and step is not None and layer.scale[1] != step:
                layer.scale = (layer.scale[0], step, *layer.scale[2:])

    def _leave_canvas(self) -> None:
        """Remove the layers. If only hidden, they would leave their slider and units behind."""
        self._placed = self._fitted = (None, None)
        self._editor.release()
        self._phase = self._cells = self._outlines = self._visible = self._live_frame = None
        self.remove()

    def _pixel_um(self) -> float | None:
        source = self._state.source
        stored = source is not None and source.reconstructor is None
        return (source.optics if source and stored else self._state.optics).pixel_size_um

    def _place_recording(self) -> None:
        self._placed = recording, pixel_um = self._state.recording, self._pixel_um()
        self._live_frame = None
        self._put_phase(None)
        if recording is None:
            self.replace(RECORDING, LazyStack(np.zeros((1, 2, 2), np.uint8)))
            return
        stack, greys = LazyStack(recording.frames), self._state.grey_range
        where = layer_placement(stack.shape, pixel_um)
        if self._in_pixels != (pixel_um is None):
            self._in_pixels = pixel_um is None
            self.set_units(where["units"])
        layer = self.put(RECORDING, stack, Image, where, contrast_limits=greys, rgb=False)
        layer.contrast_limits_range = layer.contrast_limits = greys
        self.viewer.dims.set_point(self.viewer.dims.ndim - 4, self._state.frame)
        self._visible = None

    def _where(self, enlarged: int = 1) -> dict[str, Any]:
        assert self._phase is not None
        source = self._phase.source
        pixel_um = source.optics.pixel_size_um
        pixels = source.camera_pixels if source.reconstructor else 1.0
        return layer_placement(
            source.map_shape, pixel_um and pixel_um / enlarged, pixels / enlarged
        )

    def _put_phase(self, phase: FramePhase | None) -> None:
        before, self._phase = self._phase, phase
        if phase is None:
            if before is not None:
                self._put_outlines(None)
                for name in (PHASE, AMPLITUDE):
                    self.replace(name, np.zeros((2, 2), np.float32))
                self._visible = None
            return
        values = phase.maps.phase[0]
        low = float(np.percentile(values[::2, ::2], 0.5))
        limits = [low, max(float(values.max()), low + 0.1)]
        if before is None:
            if self.get(PHASE) is None:
                self.remove(NUMBERS, CELLS)  # they belong on top
            layer = self.put(PHASE, values, Image, self._where(), colormap="viridis")
            show_slim_colour_bar(layer)
            layer.contrast_limits_range = layer.contrast_limits = self._limits = limits
            self._visible = None
        # Frames share one scale, which only widens, until the user sets their own.
        elif (layer := self.replace(PHASE, values)) and layer.contrast_limits == self._limits:
            self._limits = [min(self._limits[0], limits[0]), max(self._limits[1], limits[1])]
            layer.contrast_limits = self._limits
        if self.get(AMPLITUDE) is not None:
            self._put_amplitude()
        self._new_cells = self._new_cells or before is None

    def _put_amplitude(self) -> None:
        assert self._phase is not None
        self.put(AMPLITUDE, self._phase.maps.amplitude[0], Image, self._where(), auto_contrast=True)

    def _put_outlines(self, outlines: FrameOutlines | None) -> None:
        self._editor.release()
        self._outlines, self._cells = outlines, None
        if outlines is None:
            self.replace(CELLS, np.zeros((2, 2), np.int16))
            self.replace(NUMBERS, np.empty((0, 2)))
            return
        # Layers that the user has removed come back with the next calibration, not each frame.
        new, self._new_cells = self._new_cells, False
        if new or self.get(CELLS) is not None:
            times = max(1, _OUTLINE_PX // max(outlines.labels.shape))
            # napari draws 16 bits as they are. Half of the range is left for new cells.
            dtype = np.int16 if np.abs(outlines.labels).max() < 2**14 else np.int32
            labels = outlines.labels.astype(dtype).repeat(times, 0).repeat(times, 1)
            style = {"colormap": label_colours("white"), "opacity": 1}
            layer = self.put(CELLS, labels, Labels, self._where(times), **style)
            if new:
                self._colours = None
                layer.contour = 1 + max(labels.shape) // 700
            self._editor.hold(layer, outlines)
        if new:
            layer = self.put(
                NUMBERS, np.empty((0, 2)), Points, self._where(), size=0, border_width=0
            )
            layer.features = {"cell": np.empty(0, int)}
            layer.text = {"string": "{cell}", "color": "white", "size": 9}
            self._visible = None

    def _put_cells(self, cells: PhaseCells) -> None:
        """Number the cells, and colour the outlines of those that are special."""
        self._cells, table = cells, cells.table
        if (layer := self.get(CELLS)) is not None and (colours := _colours(cells)) != self._colours:
            self._colours = colours
            layer.colormap = label_colours("white", colours)
        if self.get(NUMBERS) is not None:
            if "y_px" in table:
                centres = np.column_stack([table["y_px"], table["x_px"]])
            else:
                centres = (
                    np.column_stack([table["y_um"], table["x_um"]]) / self._where()["scale"] - 0.5
                )
            self.replace(NUMBERS, centres).features = {"cell": table["cell"]}

    def _choose_visible(self, under_sections: bool) -> None:
        state = self._state
        visible: tuple[str, ...] = (RECORDING,)
        on_canvas = self._workspace.on_canvas
        if on_canvas not in ("Holograms", "Flow") or state.recording is None:
            visible = ()
        elif under_sections:
            visible = (_SECTIONS,)
        elif on_canvas == "Holograms" and state.phase is not None and state.picture != "Recording":
            visible = (PHASE, CELLS, NUMBERS) if state.picture == "Phase" else (AMPLITUDE,)
        if visible == self._visible:
            return
        self._visible = visible
        if visible and self._fitted != self._placed:
            self._face_the_frame()
        if AMPLITUDE in visible:
            self._put_amplitude()
        self.show_only(*visible)
        if visible:
            self.select(CELLS if state.outlines.tool and CELLS in visible else visible[0])
        else:
            self._fitted = (None, None)

    def _face_the_frame(self) -> None:
        self._fitted = self._placed
        dims = self.viewer.dims
        dims.ndisplay = 2
        dims.order = tuple(range(dims.ndim))
        if dims.ndim >= 3:
            dims.set_point(dims.ndim - 3, 0)
        self._fit()

    def _fit(self) -> None:
        recording, pixel_um = self._fitted
        if recording is None:
            return
        size = np.multiply(recording.frames.shape[1:], pixel_um or 1).tolist()
        look_at(self.viewer, (0, size[0] / 2, size[1] / 2), size, beside_bar=True)
        self._fitted_zoom = self.viewer.scene.camera.zoom


def _colours(cells: PhaseCells) -> dict[int, str]:
    table = cells.table
    by_network = table["cell"][table["method"] == "can"].tolist() if "method" in table else []
    not_counted = table["cell"][table["status"] != OK].tolist()
    colours = dict.fromkeys(by_network, "magenta") | dict.fromkeys(not_counted, "orangered")
    return colours | {-cell: colour for cell, colour in colours.items()}  # if confirmed
