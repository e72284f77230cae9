"""Paints a gating picture: events as dots, cells or bars, and the gates on top."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor

from napari_holotomo.cytometry.density import Axis, Cloud
from napari_holotomo.cytometry.gate_shapes import ends_of, handles_on, outline_on
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.plots import COLOURS, Picture
from napari_holotomo.gui.widgets.plots import BLUE, Plot

_GREY = (135, 140, 148)
_PINK = "#ff3d8b"  # the current cell; no density has this colour
_SHADES = 24


class _ValueAxis(pg.AxisItem):
    """An axis whose coordinates are logarithms if `log` is set. Ticks show round values."""

    log = False

    def tickValues(self, low: float, high: float, size: float) -> list[Any]:
        if not self.log:
            return super().tickValues(low, high, size)
        most = max(2, size // 34)
        decades = np.arange(np.floor(low), np.ceil(high) + 1)
        every = max(1, int(np.ceil((high - low) / most)))
        minor = (decades[:, None] + np.log10(np.arange(1, 10))).ravel() if every == 1 else decades
        major = decades[decades % every == 0]
        if high - low < 0.8:
            major = np.log10(
                [v for v in super().tickValues(10**low, 10**high, size)[0][1] if v > 0]
            )
        elif 3 * (high - low) <= most:
            major = (decades[:, None] + np.log10([1, 2, 5])).ravel()
        levels = ((1, major), (0, minor))
        return [(level, [float(p) for p in at if low <= p <= high]) for level, at in levels]

    def tickStrings(self, places: list[float], scale: float, spacing: float) -> list[str]:
        if not self.log:
            return super().tickStrings(places, scale, spacing)
        return [f"{10**place:.5g}" if spacing else "" for place in places]


class DensityPlot(Plot):
    """Draws in plot coordinates: logarithms on a log axis, and 0 to 1 for a histogram's y."""

    def __init__(self, height: int) -> None:
        super().__init__(height, " ", " ")
        self.plotItem.setAxisItems({side: _ValueAxis(side) for side in ("bottom", "left")})
        for side in ("bottom", "left"):
            self.plotItem.getAxis(side).enableAutoSIPrefix(False)
        self.plotItem.layout.setContentsMargins(0, 4, 8, 0)
        self.axes: tuple[Axis, ...] = ()
        self.picture: Picture | None = None
        self.marked: np.ndarray | None = None  # the current event's place
        self._ink = self._paper = QColor("white")
        self._items: dict[str, list[Any]] = {}
        self._colours = pg.colormap.get("turbo").getLookupTable(0.1, 0.92, _SHADES)
        self._brushes = np.array([pg.mkBrush(*colour) for colour in self._colours])

    def set_theme(self, theme: Any) -> None:
        super().set_theme(theme)
        self._ink, self._paper = QColor(theme.text.as_hex()), QColor(theme.background.as_hex())

    def show_picture(self, picture: Picture | None) -> None:
        self.picture = picture
        items: list[Any] = []
        if picture is not None:
            titles = [picture.events.title_of(axis.feature) for axis in picture.axes]
            titles.append("Events [%]" if picture.compared else "Events")
            self.plotItem.setLabel("bottom", html.escape(titles[0]))
            self.plotItem.setLabel("left", html.escape(titles[1]))
            items = self._bars(picture) if len(picture.axes) == 1 else self._scatter(picture)
        self._replace("events", items, 0)

    def show_axes(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        if axes:
            x, y = ends_of(axes).T
            for side, log in (("bottom", axes[0].log), ("left", len(axes) > 1 and axes[1].log)):
                item = self.plotItem.getAxis(side)
                item.log, item.picture = log, None
            self.plotItem.setRange(xRange=tuple(x), yRange=tuple(y), padding=0)

    def show_gates(self, gates: Sequence[Gate], selected: str | None) -> None:
        items = []
        for gate in gates:
            (low, high), outline = ends_of(self.axes), outline_on(gate, self.axes)
            style = Qt.PenStyle.DashLine if gate.inverted else Qt.PenStyle.SolidLine
            pen = pg.mkPen(self._ink, width=2 if gate.id == selected else 1, style=style)
            items.append(pg.PlotCurveItem(*outline.T, pen=pen, antialias=True))
            if gate.id == selected:
                items.append(self._handles(handles_on(gate, self.axes)))
            if (outline.max(axis=0) > low).all() and (outline.min(axis=0) < high).all():
                seen = np.clip(outline, low, high)
                top = seen[seen[:, 1] == seen[:, 1].max()]
                x, y = (top.min(axis=0) + top.max(axis=0)) / 2
                name = gate.label if len(gate.label) <= 20 else gate.label[:19] + "…"
                room = (high - [x, y]) / (high - low)
                label = pg.TextItem(name, self._ink, anchor=(1 - room[0], room[1] > 0.1))
                label.setPos(x, y)
                items.append(label)
        self._replace("gates", items, 2)

    def show_sketch(self, outline: np.ndarray | None, corners: np.ndarray | None = None) -> None:
        """A gate that is being drawn."""
        items = []
        if outline is not None:
            items.append(pg.PlotCurveItem(*outline.T, pen=pg.mkPen(self._ink, width=2)))
        if corners is not None:
            items.append(self._handles(corners))
        self._replace("sketch", items, 4)

    def show_event(self, event: int) -> None:
        self.marked = None if self.picture is None else self.picture.grid.places([event])[0]
        items = []
        if self.marked is not None and np.isfinite(self.marked).all():
            x, y = np.append(self.marked, 0.025)[:2]  # on a histogram, at its foot
            style = {"size": 13, "symbol": "o" if len(self.marked) > 1 else "t", "brush": None}
            items.append(pg.ScatterPlotItem([x], [y], pen=pg.mkPen(self._paper, width=4), **style))
            items.append(pg.ScatterPlotItem([x], [y], pen=pg.mkPen(_PINK, width=2), **style))
        self._replace("event", items, 3)

    def _handles(self, places: np.ndarray) -> Any:
        pen, brush = pg.mkPen(self._ink), pg.mkBrush(self._paper)
        return pg.ScatterPlotItem(pos=places, size=7, symbol="s", pen=pen, brush=brush)

    def _replace(self, group: str, items: list[Any], depth: int) -> None:
        view = self.plotItem.vb
        for item in self._items.get(group, []):
            view.removeItem(item)
        for item in items:
            item.setZValue(depth)
            view.addItem(item, ignoreBounds=True)
        self._items[group] = items

    def _scatter(self, picture: Picture) -> list[Any]:
        self.plotItem.getAxis("left").setScale(1)
        items = []
        for _, line in picture.isoelastics:
            x, y = (axis.place(values) for axis, values in zip(picture.axes, line.T, strict=True))
            pen = pg.mkPen((*_GREY, 130))
            items.append(pg.PlotCurveItem(x, y, pen=pen, connect="finite", antialias=True))
        for number, each in enumerate(picture.compared):
            colour = COLOURS[number % len(COLOURS)]
            pen = pg.mkPen(colour, width=1.5)
            items += [pg.PlotCurveItem(*line.T, pen=pen, antialias=True) for line in each.contours]
            if not each.contours and each.cloud is not None and each.cloud.dots is not None:
                items.append(
                    pg.ScatterPlotItem(pos=each.cloud.dots, size=5, pen=None, brush=colour)
                )
        if not picture.compared:
            shown = int(picture.backdrop.counts.sum())
            size = 7 if shown <= 60 else 5 if shown <= 600 else 3
            if picture.backdrop is not picture.cloud:
                items.append(self._cloud(picture, picture.backdrop, size, grey=True))
            items.append(self._cloud(picture, picture.cloud, size, grey=False))
        return items

    def _cloud(self, picture: Picture, cloud: Cloud, size: int, grey: bool) -> Any:
        assert cloud.shades is not None
        levels = (np.nan_to_num(cloud.shades) * (_SHADES - 1)).astype(int)
        if cloud.dots is not None:
            order = np.argsort(levels)  # the crowded ones on top
            few = len(levels) <= 60  # too few to have a density
            brush = (*_GREY, 150) if grey else BLUE if few else list(self._brushes[levels[order]])
            return pg.ScatterPlotItem(pos=cloud.dots[order], size=size, pen=None, brush=brush)
        pixels = np.empty((*levels.shape, 4), np.uint8)
        pixels[..., :3] = _GREY if grey else self._colours[levels]
        pixels[..., 3] = (cloud.counts > 0) * (110 + levels * 6 if grey else 255)
        image = pg.ImageItem(pixels, axisOrder="row-major", levels=None, autoLevels=False)
        low, high = ends_of(picture.axes)
        image.setRect(QRectF(*low, *(high - low)))
        return image

    def _bars(self, picture: Picture) -> list[Any]:
        bars: list[tuple[np.ndarray, Any]] = [
            (each.cloud.percents, COLOURS[number % len(COLOURS)])
            for number, each in enumerate(picture.compared)
            if each.cloud is not None
        ] or [(picture.backdrop.counts, _GREY), (picture.cloud.counts, BLUE)]
        top = 1.08 * (max(heights.max() for heights, _ in bars) or 1)
        self.plotItem.getAxis("left").setScale(top)
        items = []
        for heights, colour in bars:
            fill = pg.mkColor(colour)
            fill.setAlpha(45 if picture.compared else 130)
            style = {"stepMode": "center", "fillLevel": 0, "brush": fill, "pen": pg.mkPen(colour)}
            items.append(pg.PlotCurveItem(picture.grid.edges[0], heights / top, **style))
        return items
