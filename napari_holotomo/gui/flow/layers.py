"""Tracks on the flow video, and the current cell in 3D with its readouts."""

from typing import Any

import numpy as np
from napari.components.overlays import TextOverlay
from napari.layers import Image, Points, Vectors

from napari_holotomo.gui.flow.cell_view import CellPicture, CellVolume
from napari_holotomo.gui.flow.text import cell_caption
from napari_holotomo.gui.shell.layers import (
    LayerGroup,
    layer_placement,
    look_at,
    show_slim_colour_bar,
)
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.tomogram.rendering import CUT, SKIN, colour_by, look_into_cut, put_cut_away
from napari_holotomo.gui.widgets.plots import ORANGE

TRACKS, NAMES, VOLUME = "Tracks", "Tracked cells", "Cell in 3D"
PICTURE = "Cell's phase (rad)"
_MEASURED = "#35e0ff"  # reads on grey fringes, as the orange of the others does
_NAME_PT = 14  # thinner strokes are lost among the fringes
_LETTER_PX = 14, 6  # the height and the width that a letter of the caption takes
_CELL_RADIUS = 0.4  # of the canvas
_RING_UM = 18  # for a cell whose size was not measured


class TrackLayers(LayerGroup):
    """Only the cells of the frame on screen, so that a long video scrolls as a short one does."""

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.flow
        self._shown: Any = None
        self._state.frame_wanted.connect(self._go_to)

    def _go_to(self, frame: int) -> None:
        self._workspace.holograms.set_frame(frame)
        if self.viewer.dims.ndim >= 4:
            self.viewer.dims.set_point(self.viewer.dims.ndim - 4, frame)

    def remove_if_unwanted(self) -> bool:
        away = self._workspace.on_canvas != "Flow" or not self._state.has_video
        away = away or bool(self._workspace.detector.masks.mode) or self._state.is_following
        if away and self._shown is not None:
            self._shown = None
            self.remove()
        return away

    def update(self) -> None:
        cells, holograms = self._state.cells, self._workspace.holograms
        frame, pixel_um = holograms.frame, holograms.optics.pixel_size_um
        if self.remove_if_unwanted() or cells is None or pixel_um is None:
            return
        now = [
            (row, track)
            for row, track in zip(cells.rows, cells.tracks, strict=True)
            if row["first_frame"] <= frame <= row["last_frame"]
        ]
        shown = (cells, frame, len(now))
        if shown == self._shown or (self._shown is None and not now):
            return
        new, self._shown = self._shown is None, shown
        colours = [_MEASURED if row["status"] == "ok" else ORANGE for row, _ in now]
        where = layer_placement((1, 1), pixel_um)
        if new or self.get(TRACKS) is not None:
            steps = [np.stack([t[:-1, 1:], np.diff(t[:, 1:], axis=0)], axis=1) for _, t in now]
            lines = np.concatenate([np.empty((0, 2, 2)), *steps])
            layer = self.put(TRACKS, lines, Vectors, where, vector_style="line", opacity=0.8)
            layer.edge_width = 1.5 / (self.viewer.scene.camera.zoom * pixel_um)
            if len(lines):
                layer.edge_color = np.repeat(colours, [len(step) for step in steps]).tolist()
        if new or self.get(NAMES) is not None:
            places = [[np.interp(frame, t[:, 0], t[:, axis]) for axis in (1, 2)] for _, t in now]
            style = {"face_color": "transparent", "border_width": 0.025}
            layer = self.put(NAMES, np.reshape(places, (-1, 2)), Points, where, **style)
            layer.editable = False
            layer.canvas_size_limits = (8, 10_000)
            if now:
                areas = np.array([row.get("area_um2") for row, _ in now], float)
                sizes = np.nan_to_num(2.6 * np.sqrt(areas / np.pi), nan=_RING_UM) / pixel_um
                layer.size, layer.border_color = sizes, colours
                layer.features = {"name": [f"{row['cell']}: {row['status']}" for row, _ in now]}
                above = (-0.5 * float(np.median(sizes)) - 2 / pixel_um, 0)
                # Not white, which the light theme would hide beyond the frame's edge.
                text = {"string": "{name}", "color": colours, "size": _NAME_PT}
                layer.text = text | {"translation": above}


class CellLayers(LayerGroup):
    """From cell to cell the camera stays as the user has turned it, so that sizes compare."""

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.cell
        self._shown: CellVolume | CellPicture | None = None
        self._fitted_um = 0.0
        self.caption = TextOverlay(position="top_left", font_size=8, box=False)
        viewer.canvas.overlays["holotomo_cell"] = self.caption
        self._state.changed.connect(self.update)
        viewer.dims.events.ndisplay.connect(self._choose_visible)
        viewer.canvas.events.size.connect(self._resized)

    def remove_if_unwanted(self) -> None:
        if not self._workspace.in_3d and self._layers:
            self._shown, self._fitted_um = None, 0.0
            self.remove()

    def update(self) -> None:
        state = self._state
        self.remove_if_unwanted()
        self._put_caption()
        if not self._workspace.in_3d:
            return
        if (shown := state.shown) is not self._shown:
            self._shown = shown
            if isinstance(shown, CellVolume):
                self._put_volume(shown)
            elif shown is not None:
                self._put_picture(shown)
            self._choose_visible()
        if isinstance(shown, CellVolume):
            for layer in filter(None, map(self.get, (VOLUME, CUT))):
                colour_by(layer, state.scale_of(shown))
                show_slim_colour_bar(layer)

    def _resized(self) -> None:
        self._put_caption()
        if self._fitted_um and self._workspace.in_3d:
            self._fit_volume()

    def _fit_volume(self) -> None:
        look_at(self.viewer, (0, 0, 0), (self._fitted_um,) * 2, beside_bar=True)

    def _put_caption(self) -> None:
        """On a canvas so small that it would cover the cell, it has no readout but the first."""
        row, error = self._state.row, self._state.loading.error
        lines = cell_caption(row, error).splitlines() if row else []
        size = np.array(self.viewer.canvas.size)
        corner = np.multiply((len(lines) + 1, max(map(len, lines[2:]), default=0)), _LETTER_PX)
        if not error and np.hypot(*np.maximum(size / 2 - corner, 0)) < _CELL_RADIUS * size.min():
            lines = lines[:2]
        self.caption.text, self.caption.visible = "\n".join(lines), bool(row)

    def _choose_visible(self) -> None:
        if isinstance(self._shown, CellVolume):
            names: tuple[str, ...] = (SKIN, CUT) if self.viewer.dims.ndisplay == 3 else (VOLUME,)
        else:
            names = () if self._shown is None else (PICTURE,)
        self.show_only(*names)
        if names:
            self.select(names[-1])

    def _put_volume(self, volume: CellVolume) -> None:
        self.remove(PICTURE)
        ri, voxel_um = volume.tomogram.ri, volume.tomogram.voxel_size_um
        where = layer_placement(ri.shape, voxel_um)
        where["translate"] = tuple(-(side // 2) * voxel_um for side in ri.shape)
        layer = self.put(VOLUME, ri, Image, where, rgb=False, visible=False)
        layer.translate = where["translate"]
        layer.rendering = "minip" if volume.own_scale.is_faint else "mip"
        put_cut_away(self, volume.cut, self._state.scale_of(volume), where)
        if not self._fitted_um:
            look_into_cut(self.viewer)
        if (size_um := max(ri.shape) * voxel_um) > 1.2 * self._fitted_um:
            self._fitted_um = size_um
            self._fit_volume()

    def _put_picture(self, picture: CellPicture) -> None:
        self.remove(VOLUME, SKIN, CUT)
        self._fitted_um, self.viewer.dims.ndisplay = 0.0, 2
        where = layer_placement(picture.phase.shape, picture.pixel_size_um)
        layer = self.put(PICTURE, picture.phase, Image, where, rgb=False)
        layer.reset_contrast_limits()
        show_slim_colour_bar(layer)
        height, width = np.multiply(picture.phase.shape, where["scale"])
        middle = (0, height / 2, width / 2)
        look_at(self.viewer, middle, (1.3 * height, 1.3 * width), beside_bar=True)
