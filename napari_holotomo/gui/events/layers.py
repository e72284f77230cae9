"""The current event on the canvas, with its outline."""

import threading
from typing import Any

import numpy as np
from napari.layers import Image
from napari.utils import Colormap
from pyqtgraph.functions import ndarray_from_qimage
from qtpy.QtCore import QEvent, QObject, QPointF, Qt
from qtpy.QtGui import QImage, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_holotomo.core.imports import collector_paused
from napari_holotomo.events.labels import NONE
from napari_holotomo.gui.events.pictures import ChannelFormat, View
from napari_holotomo.gui.shell.layers import LayerGroup, layer_placement, look_at
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.plots import lookup_table

CELL, OUTLINE = "Cell", "Cell outline"
_CROP_PX = 240  # the outline is drawn this fine, so that it does not hide the cell's rim
_MOST_PX = 1500
_FIRST_CELL_S = 2


class EventLayers(LayerGroup):
    """Both layers hold one image, so that the 3D button has nothing more to read.

    Their pixels are replaced in place: giving a layer new data costs napari many milliseconds.
    """

    def __init__(self, viewer: Any, workspace: Workspace, canvas: QWidget) -> None:
        super().__init__(viewer)
        self._workspace, self._pictures = workspace, workspace.pictures
        self._look: ChannelFormat | None = None
        self._view: View | None = None
        self._drawn: View | None = None
        self._has_drawn = threading.Event()  # any cell yet
        self._finishing = workspace.jobs.new()
        self._fitted_zoom = 0.0
        self._canvas = canvas
        canvas.installEventFilter(_Watcher(canvas, self))
        self._pictures.drawn_view = self._on_screen
        self._pictures.view_changed.connect(self.update)
        self._caption = ""
        for signal in (self._pictures.view_changed, workspace.labelling.changed):
            signal.connect(self.update_caption)

    def painted(self) -> None:
        layer = self.get(CELL)
        self._drawn = self._view if layer is not None and layer.visible else None
        if self._drawn is not None:
            self._has_drawn.set()

    def wait_for_first_cell(self, _: object = None) -> None:
        """For jobs whose work would delay the first cell. A hidden window never draws one."""
        self._has_drawn.wait(_FIRST_CELL_S)
        self._has_drawn.set()

    def show_scale_bar(self) -> None:
        if self._has_drawn.is_set():
            super().show_scale_bar()

    def resized(self) -> None:
        if self._look is not None and np.isclose(self.viewer.scene.camera.zoom, self._fitted_zoom):
            self._fit()

    def _on_screen(self) -> View | None:
        layer = self.get(CELL)
        shown = layer is not None and layer.visible and layer.opacity > 0
        return self._drawn if shown and not self._canvas.visibleRegion().isEmpty() else None

    def remove_if_unwanted(self) -> None:
        workspace = self._workspace
        if workspace.on_canvas != "Events" or workspace.in_3d or workspace.events.channel is None:
            self.remove()
            self._look = self._view = self._drawn = None

    def update(self) -> None:
        self.remove_if_unwanted()
        look, view = self._pictures.look, self._pictures.view
        if self._workspace.on_canvas != "Events" or self._workspace.in_3d:
            return
        if view is None and look is self._look:
            return  # the last cell stays for the moment, and takes no label
        fresh = view is not None and (look is not self._look or self.get(CELL) is None)
        if fresh:
            with collector_paused():  # napari loads its units with the first layer
                self._place()
        if view is not self._view or fresh:
            self._view = view
            self._fill(view, thumbnail=fresh)
            if fresh:
                self._fit()
            self._centre()

    def update_caption(self) -> None:
        """Show the cell's label, or an important warning, on the canvas where the user looks."""
        if (caption := _caption(self._workspace)) != self._caption:
            overlay = self.viewer.canvas.overlays.text
            self._caption = overlay.text = caption
            overlay.font_size, overlay.position = 13, "top_left"
            overlay.visible = bool(caption)

    def _place(self) -> None:
        before, self._look = self._look, self._pictures.look
        look = self._look
        assert look is not None
        if before is not None and (before.pixel_um is None) != (look.pixel_um is None):
            self.remove()  # all at once, as napari drops units that are mixed
        if new := self.get(CELL) is None:
            self.remove(OUTLINE)  # it belongs on top
        self.viewer.dims.ndisplay = 2
        blank, limits = np.zeros(look.shape, np.float32), self._pictures.limits
        colours = "gray" if look.name in ("image", "hologram") else "viridis"
        style = {"colormap": colours, "contrast_limits": limits, "rgb": False}
        layer = self.put(CELL, blank, Image, layer_placement(look.shape, look.pixel_um), **style)
        margin = limits[1] - limits[0]
        layer.contrast_limits_range = limits[0] - margin, limits[1] + margin
        if not new:
            layer.contrast_limits = limits
            if before is None or before.name != look.name:
                layer.colormap = colours
        else:
            for event in (layer.events.contrast_limits, layer.events.colormap, layer.events.gamma):
                event.connect(self._share_contrast)
        self._share_contrast()
        if self._has_drawn.is_set():
            self._place_outline(look)
        else:  # a second layer and the scale bar's text would take as long again
            self._finishing.start("Opening", self.wait_for_first_cell, self._finish_first_cell)

    def _finish_first_cell(self, _: None) -> None:
        if self._look is not None and self.get(CELL) is not None:
            self._place_outline(self._look)
            self._fill(self._view, thumbnail=False)
            self._fit()  # napari may have moved the camera for the new layer

    def _place_outline(self, look: ChannelFormat) -> None:
        times = max(1, min(_CROP_PX // min(look.crop_shape), _MOST_PX // max(look.shape)))
        blank = np.zeros([side * times for side in look.shape], np.uint8)
        self.put(
            OUTLINE,
            blank,
            Image,
            layer_placement(blank.shape, look.pixel_um and look.pixel_um / times, 1 / times),
            colormap=Colormap([(1, 0.2, 0.2, 0), (1, 0.2, 0.2, 1)], name="outline"),
            contrast_limits=(0, 255),
            interpolation2d="linear",
            rgb=False,
        )
        self.select(CELL)

    def _share_contrast(self) -> None:
        """The gallery follows napari's controls for the image."""
        if (layer := self.get(CELL)) is not None and self._look is self._pictures.look:
            bent = (np.linspace(0, 1, 256) ** layer.gamma * 255).round().astype(int)
            colours = lookup_table(layer.colormap)[bent]
            self._pictures.set_contrast(tuple(layer.contrast_limits), colours)

    def _fill(self, view: View | None, thumbnail: bool) -> None:
        if (layer := self.get(CELL)) is not None:
            image = None if view is None else view.image
            layer.data[:] = layer.contrast_limits[0] if image is None else image
            layer.refresh(extent=False, thumbnail=thumbnail)
        if (layer := self.get(OUTLINE)) is not None and self._look is not None:
            layer.data[:] = 0
            if view is not None and (points := _marker(view, self._look)) is not None:
                _trace(layer.data, (points + 0.5) * len(layer.data) / self._look.shape[0])
            layer.refresh(extent=False, thumbnail=False)

    def _fit(self) -> None:
        assert self._look is not None
        size = np.minimum(self._look.shape, np.multiply(self._look.crop_shape, 1.6))
        size = (size * (self._look.pixel_um or 1)).tolist()
        look_at(self.viewer, self.viewer.scene.camera.center, size)
        self._fitted_zoom = self.viewer.scene.camera.zoom
        self._centre()

    def _centre(self) -> None:
        """Centre the camera on the cell, unless the whole image fits on the canvas."""
        if self._look is None or self._view is None:
            return
        camera, pixel = self.viewer.scene.camera, self._look.pixel_um or 1
        whole = np.multiply(self._look.shape, pixel)
        cell = whole / 2 if self._view.centre is None else np.add(self._view.centre, 0.5) * pixel
        is_shown = whole * camera.zoom <= self.viewer.canvas.size
        camera.center = (0, *np.where(is_shown, whole / 2, cell).tolist())


class _Watcher(QObject):
    def __init__(self, canvas: QWidget, layers: EventLayers) -> None:
        super().__init__(canvas)
        self._layers = layers
        self._resized = False

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        if event is not None and event.type() == QEvent.Type.Resize:
            self._resized = True  # napari learns the new size only after this
        elif event is not None and event.type() == QEvent.Type.Paint:
            if self._resized:
                self._resized = False
                self._layers.resized()
            self._layers.painted()
        return False


def _caption(workspace: Workspace) -> str:
    labelling, view = workspace.labelling, workspace.pictures.view
    if workspace.on_canvas != "Events" or workspace.in_3d or view is None:
        return ""
    if workspace.front == "Label" and labelling.failure:
        return "NOT SAVED. Labelling has stopped."
    if workspace.front == "Label" and labelling.at_end_of_queue:
        return "End of the queue"
    if view.missing_reason:
        return f"No image of cell {view.event}"
    label = labelling.label_of(view.event)
    return "" if label == NONE else f"{workspace.events.task}: {labelling.word(label)}"


def _marker(view: View, look: ChannelFormat) -> np.ndarray | None:
    """The outline, or else a box: a frame can hold several cells."""
    if view.outline is not None or view.centre is None:
        return view.outline
    corners = np.array([(-1, -1), (-1, 1), (1, 1), (1, -1)]) * look.crop_shape / 2
    return np.asarray(np.clip(view.centre + corners, 0, np.subtract(look.shape, 1)))


def _trace(pixels: np.ndarray, points: np.ndarray) -> None:
    """Draw a smooth closed line through `(y, x)` points into a uint8 image."""
    height, width = pixels.shape
    image = QImage(width, height, QImage.Format.Format_Grayscale8)
    image.fill(0)
    painter = QPainter(image)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.setPen(QPen(Qt.GlobalColor.white, 1.3))
    painter.drawPolygon(QPolygonF([QPointF(x, y) for y, x in points.tolist()]))
    painter.end()
    pixels[:] = ndarray_from_qimage(image)
