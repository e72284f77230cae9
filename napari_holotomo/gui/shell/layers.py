"""Layers with shared axes and units, kept in groups that come and go together."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from napari.layers import Layer, Points
from napari.utils import CyclicLabelColormap
from napari.utils.color import ColorValue

from napari_holotomo.core.errors import HolotomoError

# Each layer takes as many of these as it needs from the right, and napari repeats it along the
# rest. A stack is (frame, 1, y, x): as (frame, y, x), the 3D button would read all of it.
AXES = ("frame", "z", "y", "x")
_COLOUR_BAR_PX, _BESIDE_BAR_PX = (10, 130), 58  # the second is with its numbers and margins


def layer_placement(
    shape: Sequence[int], pixel_um: float | None, pixels: float = 1.0
) -> dict[str, Any]:
    """Layer arguments that put the field's corner at 0, and the middle slice at z = 0.

    Without `pixel_um` the unit is the camera's pixel, of which one element spans `pixels`.
    """
    size, unit = (pixels, "pixel") if pixel_um is None else (pixel_um, "µm")
    ndim = len(shape)
    depth = shape[-3] if ndim > 2 else 1
    return {
        "axis_labels": AXES[-ndim:],
        "units": ("pixel", unit, unit, unit)[-ndim:],
        "scale": (1.0, size if depth > 1 else max(size, 1.0), size, size)[-ndim:],
        "translate": (0.0, -(depth // 2) * size, size / 2, size / 2)[-ndim:],
    }


def look_at(
    viewer: Any, centre: Sequence[float], size: Sequence[float], beside_bar: bool = False
) -> None:
    """Fill the canvas with a box of `size` (y, x) around `centre` (z, y, x).

    `beside_bar` leaves room for the colour bar. napari's own `fit_to_view` counts hidden layers,
    or fails on layers with fewer axes.
    """
    height, width = viewer.canvas.size
    bar = min(_BESIDE_BAR_PX, width / 4) if beside_bar else 0
    zoom = 0.95 * float(min(height / size[0], (width - bar) / size[1]))
    overlap = max(0, size[1] * zoom / 2 + bar - width / 2)
    shift = overlap / zoom if viewer.dims.ndisplay == 2 else 0  # a cell turns about the centre
    viewer.scene.camera.center = (*centre[:-1], centre[-1] + shift)
    viewer.scene.camera.zoom = zoom


def show_slim_colour_bar(layer: Any) -> None:
    layer.colorbar.size, layer.colorbar.font_size = _COLOUR_BAR_PX, 8
    layer.colorbar.visible = True


def label_colours(usual: str, special: Mapping[int, str] | None = None) -> CyclicLabelColormap:
    """One colour for all labels but the `special` ones, which may be negative.

    napari's `DirectLabelColormap` would freeze the window for over a second at its first use, to
    compile code. A cycle that is longer than the labels go gives the same colours.
    """
    period = np.iinfo(np.int16).max if special else 1
    colours = np.tile(ColorValue(usual), (period + 1, 1))
    colours[0] = 0
    for label, colour in (special or {}).items():
        colours[(label - 1) % period + 1] = ColorValue(colour)
    return CyclicLabelColormap(colors=colours)


class LazyStack:
    """`(frame, y, x)` frames as `(frame, 1, y, x)`, read only when napari shows them."""

    ndim = 4

    def __init__(self, frames: Any) -> None:
        self._frames = frames
        self.shape = (len(frames), 1, *frames.shape[1:])
        self.size = frames.size
        self._complex = frames.dtype.kind == "c"
        self.dtype = np.dtype(np.float32) if self._complex else frames.dtype

    def __getitem__(self, key: Any) -> np.ndarray:
        first, *rest = key if isinstance(key, tuple) else (key,)
        chosen = range(self.shape[0])[first]
        if isinstance(chosen, int):
            return self._frame(chosen)[tuple(rest)]
        return np.stack([self._frame(index)[tuple(rest)] for index in chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        frames = np.asarray(self._frames)[:, None]
        return np.asarray(np.angle(frames) if self._complex else frames, dtype or self.dtype)

    def _frame(self, index: int) -> np.ndarray:
        try:
            frame = self._frames[index][None]
        except HolotomoError:  # the dock reports it, as the phase fails on the same frame
            return np.zeros(self.shape[1:], self.dtype)
        return np.angle(frame).astype(self.dtype) if self._complex else frame


class LayerGroup:
    """One dock's layers, by name. The user may rename or remove any of them at any time."""

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self._layers: dict[str, Layer] = {}

    def get(self, name: str) -> Any:
        """The layer, or None if it is not in the viewer."""
        layer = self._layers.get(name)
        return layer if layer is not None and layer in self.viewer.layers else None

    def put(
        self, name: str, data: Any, make: Callable[..., Layer], where: dict[str, Any], **style: Any
    ) -> Any:
        """Give the layer new data and keep the user's styling, or else add it in `style`."""
        if (layer := self.replace(name, data)) is not None:
            if tuple(layer.scale) != where["scale"]:
                layer.scale, layer.translate = where["scale"], where["translate"]
            return layer
        self._layers[name] = layer = make(data, name=name, **where, **style)
        self.viewer.add_layer(layer)
        layer.help = self.viewer.help = ""  # napari would offer the keys that label cells here
        self.show_scale_bar()
        return layer

    def show_scale_bar(self) -> None:
        self.viewer.canvas.overlays.scale_bar.visible = True

    def replace(self, name: str, data: Any) -> Any:
        """Give the layer new data and return it, unless the user has removed it."""
        if (layer := self.get(name)) is not None:
            visible = layer.visible
            if isinstance(layer, Points):  # hidden, it would keep indices of points that are gone
                layer.visible = True
            layer.data = data
            if layer.visible != visible:
                layer.visible = visible
        return layer

    def set_units(self, units: Sequence[str]) -> None:
        """Set the units of all layers at once, because napari drops units that are mixed."""
        for layer in filter(None, map(self.get, self._layers)):
            layer.units = units[-layer.ndim :]

    def show_only(self, *names: str) -> None:
        for name, layer in self._layers.items():
            if layer.visible != (name in names):
                layer.visible = name in names

    def select(self, name: str) -> None:
        if (layer := self.get(name)) is not None:
            self.viewer.layers.selection.active = layer

    def remove(self, *names: str) -> None:
        """Take the named layers out of the viewer; without names, all of them."""
        layers = [self.get(name) for name in dict.fromkeys(names or list(self._layers)[::-1])]
        if present := [layer for layer in layers if layer is not None]:
            with self.viewer.layers.batched_update():  # or napari collects garbage after each
                for layer in present:
                    self.viewer.layers.remove(layer)
        for name in names or list(self._layers):
            self._layers.pop(name, None)
