"""Paints a plot's picture: the events in one of several ways, and the gates on top."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor

from napari_holotomo.cytometry.axes import Axis
from napari_holotomo.cytometry.gate_shapes import ends_of, handles_on, outline_on
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.plotting.picture import Picture
from napari_holotomo.gui.gates import marks
from napari_holotomo.gui.widgets.plots import Plot

_PINK = "#ff3d8b"  # the current cell; no density has this colour
_TICK_PX = 55


class _ValueAxis(pg.AxisItem):
    """Its coordinates are the places of `axis`. Ticks show round values."""

    axis: Axis | None = None

    def tickValues(self, low: float, high: float, size: float) -> list[Any]:
        axis = self.axis or Axis("")
        low, high = low * self.scale, high * self.scale
        if not low < high:
            return []
        ticks = zip((1, 0), axis.ticks(low, high, max(3, int(size // _TICK_PX))), strict=True)
        return [(level, (axis.place(values) / self.scale).tolist()) for level, values in ticks]

    def tickStrings(self, places: list[float], scale: float, spacing: float) -> list[str]:
        values = (self.axis or Axis("")).value(np.multiply(places, scale))
        return [f"{value:.9g}" if spacing else "" for value in values]


class DensityPlot(Plot):
    """Draws in the axes' places. With one feature, y runs from 0 to 1."""

    def __init__(self, height: int) -> None:
        super().__init__(height, " ", " ")
        self.plotItem.setAxisItems({side: _ValueAxis(side) for side in ("bottom", "left")})
        for side in ("bottom", "left"):
            self.plotItem.getAxis(side).enableAutoSIPrefix(False)
        self.plotItem.layout.setContentsMargins(0, 4, 8, 4)
        self.axes: tuple[Axis, ...] = ()
        self.picture: Picture | None = None
        self.marked: np.ndarray | None = None  # the current event's place
        self._ink = self._paper = QColor("white")
        self._items: dict[str, list[Any]] = {}

    def set_theme(self, theme: Any) -> None:
        super().set_theme(theme)
        self._ink, self._paper = QColor(theme.text.as_hex()), QColor(theme.background.as_hex())

    def show_picture(self, picture: Picture | None) -> None:
        self.picture = picture
        items: list[Any] = []
        if picture is not None:
            titles = [picture.source.title_of(axis.feature) for axis in picture.axes]
            has_bars = picture.plot.kind == "histogram"
            titles.append(picture.count_title if has_bars else "")
            self.plotItem.setLabel("bottom", html.escape(titles[0]))
            self.plotItem.setLabel("left", html.escape(titles[1]))
            self.plotItem.showAxis("left", bool(titles[1]))
            self.plotItem.getAxis("left").setScale(marks.top_of(picture) if has_bars else 1)
            items = marks.items_of(picture, self._ink)
        self._replace("events", items, 0)

    def show_axes(self, axes: Sequence[Axis]) -> None:
        self.axes = tuple(axes)
        if axes:
            x, y = ends_of(axes).T
            for side, axis in zip(("bottom", "left"), (*axes, None), strict=False):
                item = self.plotItem.getAxis(side)
                item.axis, item.picture = axis, None
            self.plotItem.setRange(xRange=tuple(x), yRange=tuple(y), padding=0)

    def show_gates(
        self, gates: Sequence[Gate], selected: str | None, shared: Sequence[Gate]
    ) -> None:
        """`shared` are the other samples' versions of the gates that are nudged in this one."""
        faint = pg.mkPen(self._ink, style=Qt.PenStyle.DotLine)
        items = [pg.PlotCurveItem(*outline_on(gate, self.axes).T, pen=faint) for gate in shared]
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
                name += " (nudged)" if any(gate.id == other.id for other in shared) else ""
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

    def show_event(self, place: np.ndarray | None) -> None:
        self.marked = place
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
