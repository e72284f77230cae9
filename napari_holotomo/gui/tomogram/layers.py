"""The tomogram on the canvas: a view in 3D, and slices to paint on in 2D."""

from functools import partial
from typing import Any

import numpy as np
from napari.layers import Image, Labels

from napari_holotomo.figures.cut_away import SKIN_COLOUR, cut_away, mask_mesh
from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.figures.tomogram import square_around
from napari_holotomo.gui.shell.layers import LayerGroup, label_colours, layer_placement, look_at
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.tomogram.rendering import (
    CUT,
    SKIN,
    colour_by,
    look_into_cut,
    put_cut_away,
    put_mesh,
)
from napari_holotomo.gui.tomogram.state import HIGHEST, SURFACES, Volume
from napari_holotomo.tomography.readout.corrections import CELL, INCLUSIONS, NUCLEUS

RI, SURFACE = "Refractive index", "Surface"
MASKS = {CELL: "Outline", NUCLEUS: "Nucleus", INCLUSIONS: "Inclusions"}
COLOURS = {CELL: "cyan", NUCLEUS: "dodgerblue", INCLUSIONS: "lime"}
_SEE_THROUGH = {"blending": "translucent_no_depth"}


class TomogramLayers(LayerGroup):
    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.tomogram
        self._volume: Volume | None = None
        self._scale: RiScale | None = None
        self._masks: dict[str, np.ndarray] = {}  # as the state had them when last shown
        self._cut_of: tuple[np.ndarray | None, object] = None, None
        self._surfaces_of: object = None
        self._surfaces: tuple[str, ...] = ()
        self._in_front = self._aimed = False
        self._visible: tuple[str, ...] = ()
        self._state.brush_wanted.connect(self._give_brush)
        self._state.rendering_wanted.connect(self._render)
        self._state.point_changed.connect(self._go_to_point)
        viewer.dims.events.ndisplay.connect(self._choose_visible)

    def update(self) -> None:
        state = self._state
        away = self._workspace.on_canvas == "Events"  # even hidden, a volume has its slider
        if (volume := None if away else state.volume) is not self._volume:
            self.remove()
            self._volume, self._scale, self._masks = volume, None, {}
            self._cut_of, self._surfaces_of, self._surfaces = (None, None), None, ()
            self._in_front, self._visible = False, ()
            self._put_volume()
        if volume is None:
            return
        if (scale := state.scale) != self._scale:
            self._scale = scale
            for layer in filter(None, map(self.get, (RI, CUT))):
                colour_by(layer, scale)
        self._put_masks()
        was_in_front, self._in_front = self._in_front, self._workspace.on_canvas == "Tomogram"
        if self._in_front and not was_in_front:
            self._render()
        elif self._in_front and not self._aimed and state.mask is not None:
            self._aim()
        self._choose_visible()

    def _where(self) -> dict[str, Any]:
        assert self._volume is not None
        return layer_placement(self._volume.tomogram.ri.shape, self._volume.tomogram.voxel_size_um)

    def _put_volume(self) -> None:
        if (volume := self._volume) is None or self.get(RI) is not None:
            return
        style = {"rendering": "minip" if volume.scale.is_faint else "mip", "rgb": False}
        layer = self.put(RI, volume.tomogram.ri, Image, self._where(), visible=False, **style)
        colour_by(layer, self._state.scale)

    def _put_masks(self) -> None:
        for part, mask in self._state.masks.items():
            if mask is self._masks.get(part):
                continue
            self._masks[part], layer = mask, self.get(MASKS[part])
            if layer is None:
                style = {"colormap": label_colours(COLOURS[part]), "opacity": 0.9, "visible": False}
                layer = self.put(MASKS[part], mask.astype("u1"), Labels, self._where(), **style)
                layer.contour = 1
                layer.n_edit_dimensions = 3  # a ball: a stroke in one slice would change too little
                layer.brush_size = max(3, mask.shape[-1] // (24 if part == INCLUSIONS else 12))
                layer.events.paint.connect(partial(self._painted, part))
                layer.events.set_data.connect(partial(self._painted, part))  # the sign of an undo
                self._visible = ()
            elif not np.array_equal(np.asarray(layer.data) != 0, mask):
                layer.data = mask.astype(np.uint8)

    def _painted(self, part: str, event: object = None) -> None:
        layer = self.get(MASKS[part])
        if layer is not None and self._masks.get(part) is self._state.masks.get(part):
            self._state.paint(np.asarray(layer.data) != 0, part)

    def _put_view(self) -> tuple[str, ...]:
        """Make the layers of the chosen 3D view, and return their names."""
        state, volume = self._state, self._volume
        if volume is None or state.mask is None or not state.mask.any() or state.view == HIGHEST:
            return (RI,)
        if state.view == SURFACES:
            return self._put_surfaces() or (RI,)
        if self._cut_of[0] is not state.mask or self._cut_of[1] != state.point:
            self._cut_of, self._visible = (state.mask, state.point), ()
            cut = cut_away(volume.tomogram, state.mask, state.point)
            put_cut_away(self, cut, state.scale, self._where())
        return SKIN, CUT

    def _put_surfaces(self) -> tuple[str, ...]:
        measured, where = self._state.measured, self._where()
        if measured is not None and measured is not self._surfaces_of:
            self.remove(SURFACE, *self._surfaces)  # to be drawn from the inside out
            names = []
            for name, mask, colour, style in (
                ("Inclusion surfaces", measured.inclusions.labels > 0, (0.5, 1, 0.3), {}),
                ("Nucleus surface", measured.nucleus, (0.1, 0.55, 1), {"opacity": 0.6}),
            ):
                if mask.any():
                    put_mesh(self, name, mask_mesh(mask), where, colour, **style)
                    names.append(name)
            mesh = measured.surface.vertices, measured.surface.faces
            put_mesh(self, SURFACE, mesh, where, SKIN_COLOUR, opacity=0.2, **_SEE_THROUGH)
            self._surfaces_of, self._surfaces, self._visible = measured, (*names, SURFACE), ()
        return self._surfaces

    def _choose_visible(self) -> None:
        """Labels render slowly in 3D, so they show in 2D only."""
        if not self._in_front or self._volume is None:
            visible: tuple[str, ...] = ()
        elif self.viewer.dims.ndisplay == 2:
            visible = (RI, *MASKS.values())
        elif self._state.shows_slices and self._visible:
            return  # they cover the canvas, so a new cut can wait
        else:
            visible = self._put_view()
        if visible != self._visible or not visible:
            self._visible = visible
            for name in self._painting():
                if name not in visible:
                    self.get(name).mode = "pan_zoom"
            self.show_only(*visible)
            if visible:
                self.select(next(iter(self._painting()), CUT if CUT in visible else visible[0]))

    def _painting(self) -> list[str]:
        layers = {name: self.get(name) for name in MASKS.values()}
        return [name for name, layer in layers.items() if layer and layer.mode != "pan_zoom"]

    def _render(self) -> None:
        if self._volume is not None:
            self._put_volume()
            look_into_cut(self.viewer)
            self._choose_visible()
            self._aim()

    def _aim(self) -> None:
        """Fill the canvas with the cell, or with the volume until the cell is found."""
        assert self._volume is not None
        mask, where = self._state.mask, self._where()
        ranges = np.array([(0, side) for side in self._volume.tomogram.ri.shape], float)
        if mask is not None and mask.any():
            ranges = np.array(square_around(mask))
        ranges = (ranges - 0.5) * where["scale"][-1] + np.array(where["translate"])[:, None]
        look_at(self.viewer, ranges.mean(axis=1), 1.1 * np.ptp(ranges, axis=1)[1:])
        self._aimed = mask is not None

    def _go_to_point(self) -> None:
        if self._volume is not None and self._in_front:
            where, dims = self._where(), self.viewer.dims
            z_um = where["translate"][0] + self._state.point[0] * where["scale"][0]
            dims.set_point(dims.ndim - 3, z_um)
            self._choose_visible()

    def _give_brush(self, mode: str, part: str) -> None:
        self._put_volume()
        if self.get(MASKS[part]) is None:
            self._masks.pop(part, None)
            self._put_masks()
        if (layer := self.get(MASKS[part])) is not None:
            for name in self._painting():
                self.get(name).mode = "pan_zoom"
            if self.viewer.dims.ndisplay == 3:
                self.viewer.dims.ndisplay = 2
                self._go_to_point()
                self._aim()
            self._choose_visible()
            layer.visible = True
            self.select(MASKS[part])
            layer.selected_label, layer.mode = 1, mode
