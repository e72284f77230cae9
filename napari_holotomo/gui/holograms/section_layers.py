"""The sections of the frame on screen, and its organisms, on the canvas."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from napari.layers import Image, Points

from napari_holotomo.gui.holograms.sections_state import SectionStack, picture_of
from napari_holotomo.gui.shell.layers import AXES, LayerGroup, look_at
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.inline.sections import Volume
from napari_holotomo.workflows.inline.sections_saving import organism_rows

SECTIONS, ORGANISMS, NUMBERS = "Sections", "Organisms", "Organism numbers"
_MOST_NUMBERS = 20
_UNSEEN = {"face_color": "transparent", "border_color": "transparent"}
_COLOURS = {"Amplitude": ("gray", "#0020d0"), "Phase": ("viridis", "white")}  # and the numbers'


class LazySections:
    """A `(z, y, x)` stack that keeps nothing: a section is made when napari shows it.

    The 3D button reads a whole stack before any plugin hears of it. So while `in_3d` gives a
    section's number, that one stands for all.
    """

    ndim, dtype = 3, np.dtype(np.float32)

    def __init__(
        self, volume: Volume, z_um: np.ndarray, picture: str, in_3d: Callable[[], int | None]
    ) -> None:
        self._volume, self._z_um, self._picture, self._in_3d = volume, z_um, picture, in_3d
        self.shape = (len(z_um), *volume.shape)
        self.size = int(np.prod(self.shape))

    def __getitem__(self, key: Any) -> np.ndarray:
        first, *rest = key if isinstance(key, tuple) else (key,)
        chosen = self._z_um[first]
        if np.size(chosen) > 1 and (only := self._in_3d()) is not None:
            chosen = self._z_um[only : only + 1]
        planes = [
            picture_of(self._volume, z, self._picture)[tuple(rest)].copy()
            for z in np.ravel(chosen).tolist()
        ]
        return np.stack(planes) if np.ndim(chosen) else planes[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class SectionLayers(LayerGroup):
    """The stack gives the z slider. In 3D it is one section, among the organisms' points.

    `HologramLayers` says when these layers are wanted, as they share its axes and units.
    """

    def __init__(self, viewer: Any, workspace: Workspace) -> None:
        super().__init__(viewer)
        self._state, self._workspace = workspace.sections, workspace
        self._shown: tuple[SectionStack | None, str] = (None, "")
        self._index = 0
        self._placing = False
        self._state.picked.connect(self._go_to_selected)
        viewer.dims.events.ndisplay.connect(self._change_dimensions)
        viewer.dims.events.point.connect(self._scrolled)

    @property
    def step_um(self) -> float | None:
        """The step of the z slider, or None if no sections are on the canvas."""
        browsed = self._shown[0]
        return None if browsed is None else browsed.step_um

    def leave(self) -> None:
        self._shown = (None, "")
        if self._layers:
            self.remove()
            self._set_z(0.0)

    def hide(self) -> None:
        """Hide the layers between two frames. This is quicker than removing them."""
        if self._shown[0] is not None:
            self._shown = (None, "")
            self.show_only()
            self.replace(SECTIONS, np.zeros((1, 2, 2), np.float32))
            self._set_z(0.0)

    def show(self, browsed: SectionStack, picture: str) -> None:
        before = self._shown[0]
        if (browsed, picture) == self._shown:
            return
        self._shown = (browsed, picture)
        with self.holding_depth():
            if browsed is not before:
                self._index = browsed.index_of(self._state.selected)
            layer = self._put_stack(contrast_limits=browsed.limits[picture], rgb=False)
            layer.colormap = _COLOURS[picture][0]
            layer.contrast_limits_range = layer.contrast_limits = browsed.limits[picture]
            if browsed is not before:
                self._put_organisms(browsed)
            if (numbers := self.get(NUMBERS)) is not None:
                numbers.text.color = _COLOURS[picture][1]
        self._choose_visible()
        self.select(SECTIONS)

    @contextmanager
    def holding_depth(self) -> Iterator[None]:
        """Layers that change move the slider. Afterwards it is put back on the section."""
        self._placing = True
        try:
            yield
            if (browsed := self._shown[0]) is not None:
                self._set_z(float(browsed.z_um[self._index]))
                self._state.set_depth(float(browsed.z_um[self._index]))
        finally:
            self._placing = False

    def _where(self, first_um: float) -> dict[str, Any]:
        browsed = self._shown[0]
        assert browsed is not None
        pixel = browsed.volume.pixel_size_um
        return {
            "axis_labels": AXES[-3:],
            "units": ("µm",) * 3,
            "scale": (browsed.step_um, pixel, pixel),
            "translate": (first_um, pixel / 2, pixel / 2),
        }

    def _put_stack(self, **style: Any) -> Any:
        browsed, picture = self._shown
        assert browsed is not None
        flat = self.viewer.dims.ndisplay == 2
        z_um = browsed.z_um if flat else browsed.z_um[self._index : self._index + 1]
        where = self._where(float(z_um[0]))
        stack = LazySections(browsed.volume, z_um, picture, self._index_in_3d)
        self.show_only()  # or napari would make a section before the slider is in its place
        layer = self.put(
            SECTIONS, stack, Image, where, visible=False, projection_mode="none", **style
        )
        layer.translate = where["translate"]
        return layer

    def _index_in_3d(self) -> int | None:
        return self._index if self.viewer.dims.ndisplay == 3 else None

    def _put_organisms(self, browsed: SectionStack) -> None:
        volume, first = browsed.volume, float(browsed.z_um[0])
        places = [((o.z_um - first) / browsed.step_um, o.y_px, o.x_px) for o in volume.objects]
        points, where = np.array(places).reshape(-1, 3), self._where(first)
        sizes = np.array([2.6 * o.radius_um / volume.pixel_size_um + 8 for o in volume.objects])
        rows, numbers = organism_rows(volume), np.arange(1, len(points) + 1)
        flat = {name: values[-2:] for name, values in where.items()}
        beside = points[:, 1:] + np.outer(sizes, (-0.4, 0.4))
        is_new = self.get(NUMBERS) is None
        layer = self.put(NUMBERS, beside, Points, flat, size=0, **_UNSEEN)
        layer.editable = False
        self._choose_numbers()
        if is_new:
            layer.text = {"string": "{organism}", "size": 9, "anchor": "upper_left"}
        style = {"face_color": "transparent", "border_color": "orange", "border_width": 0.02}
        layer = self.put(ORGANISMS, points, Points, where, **style)
        layer.translate, layer.size, layer.editable = where["translate"], sizes, False
        columns = ("x_um", "y_um", "z_um", "radius_um")
        layer.features = {"organism": numbers} | {
            name: [row[name] for row in rows] for name in columns
        }

    def _choose_numbers(self) -> None:
        """Number only the first few organisms and the selected one, to keep the image clear."""
        browsed, layer = self._shown[0], self.get(NUMBERS)
        if browsed is not None and layer is not None:
            texts = [
                str(number) if number <= _MOST_NUMBERS or organism is self._state.selected else ""
                for number, organism in enumerate(browsed.volume.objects, 1)
            ]
            layer.features = {"organism": np.array(texts, str)}

    def _choose_visible(self) -> None:
        self.show_only(SECTIONS, ORGANISMS, *([NUMBERS] if self.viewer.dims.ndisplay == 2 else []))

    def _change_dimensions(self) -> None:
        if self._shown[0] is not None and self.get(SECTIONS) is not None:
            with self.holding_depth():
                self._put_stack()
            self._choose_visible()

    def _set_z(self, z_um: float) -> None:
        if (dims := self.viewer.dims).ndim >= 3:
            dims.set_point(dims.ndim - 3, z_um)

    def _scrolled(self) -> None:
        browsed, dims = self._shown[0], self.viewer.dims
        if browsed is not None and not self._placing and dims.ndim >= 3 and dims.ndisplay == 2:
            self._index = int(np.abs(browsed.z_um - dims.point[-3]).argmin())
            self._state.set_depth(float(browsed.z_um[self._index]))

    def _go_to_selected(self) -> None:
        browsed, organism = self._shown[0], self._state.selected
        if browsed is None or organism is None:
            return
        with self.holding_depth():
            self._index = browsed.index_of(organism)
            self._choose_numbers()
        if self.viewer.dims.ndisplay == 3:
            self._change_dimensions()
        volume = browsed.volume
        if len(volume.objects) > 1:
            y, x = np.add((organism.y_px, organism.x_px), 0.5) * volume.pixel_size_um
            side = max(12 * organism.radius_um, min(120, *volume.shape) * volume.pixel_size_um)
            look_at(self.viewer, (organism.z_um, y, x), (side, side))
