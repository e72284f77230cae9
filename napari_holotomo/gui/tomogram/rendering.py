"""The colours, the cut-away and the camera that the Tomogram and Flow docks share."""

from functools import cache
from typing import Any

import numpy as np
from napari.layers import Surface
from napari.utils import Colormap

from napari_holotomo.figures.cut_away import SKIN_COLOUR, TO_EYE, CutAway, Mesh
from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.gui.shell.layers import LayerGroup

CUT, SKIN = "Cut", "Outside"


@cache
def _colormap(is_faint: bool, bands: bool) -> Colormap:
    name = "RI" + (" bands" if bands else "") + (" reversed" if is_faint else "")
    return Colormap(RiScale(0, 1, is_faint, bands).table(), name=name)


def colour_by(layer: Any, scale: RiScale) -> None:
    """Give an Image or a Surface layer these colours, and a colour bar."""
    layer.colormap = _colormap(scale.is_faint, scale.bands)
    span = scale.high - scale.low
    layer.contrast_limits_range = scale.low - 2 * span, scale.high + 2 * span
    layer.contrast_limits = scale.limits
    layer.colorbar.visible = True


def put_mesh(
    group: LayerGroup, name: str, mesh: Mesh, where: dict[str, Any], colour: Any, **style: Any
) -> Any:
    plain = Colormap([colour] * 2, name=f"{name} colour")
    layer = group.put(name, mesh, Surface, where, colormap=plain, shading="smooth", **style)
    camera = group.viewer.scene.camera
    camera.events.angles(value=camera.angles)  # napari lights a new mesh only once the camera moves
    return layer


def put_cut_away(group: LayerGroup, cut: CutAway, scale: RiScale, where: dict[str, Any]) -> None:
    """Meshes, as a volume renders slowly without a graphics card. The cut keeps true colours."""
    skin = put_mesh(group, SKIN, _drawable(cut.skin), where, SKIN_COLOUR)
    faces = group.put(CUT, _drawable(cut.cut), Surface, where, shading="none")
    skin.translate = faces.translate = where["translate"]
    colour_by(faces, scale)


def _drawable(mesh: Any) -> Any:
    """A cut beside the cell leaves no triangles, and napari needs one."""
    return mesh if len(mesh[1]) else (mesh[0], np.zeros((1, 3), int), *mesh[2:])


def look_into_cut(viewer: Any) -> None:
    viewer.dims.order = tuple(range(viewer.dims.ndim))
    viewer.dims.ndisplay = 3
    viewer.scene.camera.set_view_direction(tuple(np.negative(TO_EYE)), (0, -1, 0))
