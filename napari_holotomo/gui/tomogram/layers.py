"""The tomogram on the canvas: a rendering in 3D, and slices to paint on in 2D."""

from functools import cache
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Surface
from napari.utils import Colormap, CyclicLabelColormap
from napari.utils.colormaps import ensure_colormap

from napari_holotomo.gui.shell.layers import LayerGroup, layer_placement, look_at, one_colour
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.tomogram.state import Measured, Volume

RI, MASK, SURFACE, INCLUSIONS = "Refractive index", "Outline", "Surface", "Inclusions"


@cache
def ri_colormap(is_faint: bool) -> Colormap:
    """Clear at the medium's index, so that the empty box around the cell does not show."""
    ramp = np.linspace(0, 1, 256)
    colours = ensure_colormap("inferno").map(ramp)
    colours[:, 3] = np.clip((ramp - 0.04) * 8, 0, 1)
    return Colormap(colours[::-1], name="RI reversed") if is_faint else Colormap(colours, name="RI")


class TomogramLayers(LayerGroup):
    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._workspace, self._state = workspace, workspace.tomogram
        self._volume: Volume | None = None
        self._mask: np.ndarray | None = None
        self._from_brush: np.ndarray | None = None
        self._measured: Measured | None = None
        self._in_front = False
        self._visible: tuple[str, ...] = ()
        self._state.brush_wanted.connect(self._give_brush)
        self._state.rendering_wanted.connect(self._render)
        viewer.dims.events.ndisplay.connect(self._choose_visible)

    def update(self) -> None:
        state = self._state
        away = self._workspace.on_canvas == "Events"  # even hidden, a volume has its slider
        if (volume := None if away else state.volume) is not self._volume:
            self.remove()
            self._volume, self._mask, self._measured = volume, None, None
            self._in_front, self._visible = False, ()
            self._put_volume()
        if away:
            return
        if state.mask is not self._mask:
            self._put_mask()
        if state.measured is not self._measured:
            self._put_measured()
        was_in_front, self._in_front = self._in_front, self._workspace.on_canvas == "Tomogram"
        if self._in_front and not was_in_front:
            self._render()
        self._choose_visible()

    def _where(self) -> dict[str, Any]:
        assert self._volume is not None
        return layer_placement(self._volume.tomogram.ri.shape, self._volume.tomogram.voxel_size_um)

    def _put_volume(self) -> None:
        if (volume := self._volume) is None or self.get(RI) is not None:
            return
        layer = self.put(
            RI,
            volume.tomogram.ri,
            Image,
            self._where(),
            colormap=ri_colormap(volume.is_faint),
            rendering="minip" if volume.is_faint else "mip",
            rgb=False,
        )
        layer.contrast_limits = volume.limits
        layer.colorbar.visible = True

    def _put_mask(self) -> None:
        self._mask = mask = self._state.mask
        layer = self.get(MASK)
        if mask is None:
            self.remove(MASK)
        elif layer is None:
            style = {"colormap": one_colour("cyan"), "opacity": 0.3, "visible": False}
            layer = self.put(MASK, mask.astype(np.uint8), Labels, self._where(), **style)
            layer.n_edit_dimensions = 3  # a ball: a stroke in one slice would change too little
            layer.brush_size = max(3, mask.shape[-1] // 12)
            layer.events.paint.connect(self._painted)
            layer.events.set_data.connect(self._painted)  # the only sign of an undo
            self._visible = ()
        elif mask is not self._from_brush:
            layer.data = mask.astype(np.uint8)

    def _painted(self) -> None:
        layer = self.get(MASK)
        if layer is not None and self._mask is self._state.mask:
            mask = np.asarray(layer.data) != 0
            if not np.array_equal(mask, self._mask):  # type: ignore[arg-type]
                self._from_brush = mask
                self._state.paint(mask)

    def _put_measured(self) -> None:
        self._measured = measured = self._state.measured
        if measured is None:
            # Emptied and not removed, which would take the brush out of the user's hand.
            self.replace(SURFACE, (np.zeros((3, 3)), np.array([[0, 1, 2]])))
            if (layer := self.get(INCLUSIONS)) is not None:
                layer.data = np.zeros_like(layer.data)
            return
        selected, where = list(self.viewer.layers.selection), self._where()
        colours = CyclicLabelColormap(["lime", "deepskyblue", "springgreen", "blue"])
        style = {"colormap": colours, "opacity": 0.5, "visible": False}
        labels = self.put(INCLUSIONS, measured.inclusions.labels, Labels, where, **style)
        labels.editable = False
        self.put(
            SURFACE,
            (measured.surface.vertices, measured.surface.faces),
            Surface,
            where,
            colormap=Colormap([(0.6, 0.85, 1.0)] * 2, name="pale blue"),
            opacity=0.15,
            shading="smooth",
            blending="translucent_no_depth",
            visible=False,
        )
        if set(selected) != set(self.viewer.layers.selection):  # a layer was added
            self._visible = ()

    def _choose_visible(self) -> None:
        """Labels render slowly in 3D, where the inclusions already shine through."""
        in_3d = self.viewer.dims.ndisplay == 3
        visible = ((RI, SURFACE) if in_3d else (RI, MASK, INCLUSIONS)) if self._in_front else ()
        if visible != self._visible or not visible:
            self._visible = visible
            if MASK not in visible and self._painting():
                self.get(MASK).mode = "pan_zoom"
            self.show_only(*visible)
            if visible and not self._painting():
                self.select(RI)

    def _painting(self) -> bool:
        layer = self.get(MASK)
        return layer is not None and layer.visible and layer.mode != "pan_zoom"

    def _render(self) -> None:
        if self._volume is None:
            return
        self._put_volume()
        dims, tomogram = self.viewer.dims, self._volume.tomogram
        dims.order = tuple(range(dims.ndim))
        dims.ndisplay = 3
        self.viewer.scene.camera.angles = (0, 25, -20)
        size = np.multiply(tomogram.ri.shape[1:], tomogram.voxel_size_um).tolist()
        look_at(self.viewer, (0, size[0] / 2, size[1] / 2), size)

    def _give_brush(self, mode: str) -> None:
        self._put_volume()
        if self.get(MASK) is None:
            self._put_mask()
        if (layer := self.get(MASK)) is not None:
            self.viewer.dims.ndisplay = 2
            self._choose_visible()
            layer.visible = True
            self.select(MASK)
            layer.selected_label, layer.mode = 1, mode
