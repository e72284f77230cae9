"""Both classes' histograms above the concentration and yield, with one threshold through both."""

import html
import math
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt, Signal
from qtpy.QtGui import QColor, QMouseEvent
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.events.thresholds import Assessment
from napari_holotomo.figures.threshold_plot import COLOURS
from napari_holotomo.gui.widgets.plots import Plot


class _ThresholdPlot(Plot):
    """The threshold follows the mouse from wherever it is pressed: no thin line to hit."""

    pointed = Signal(float)

    def __init__(self, height: int, y_label: str) -> None:
        super().__init__(height, "Score", y_label)
        self.plotItem.getAxis("left").setWidth(44)
        self.plotItem.layout.setContentsMargins(0, 4, 8, 4)
        self.plotItem.getAxis("left").setStyle(maxTickLevel=0)
        self.plotItem.disableAutoRange()
        self.line = pg.InfiniteLine()
        self.line.addMarker("<|>", 0.5, 9)
        self.line.setZValue(10)
        self.plotItem.addItem(self.line)
        self.viewport().setCursor(Qt.CursorShape.SplitHCursor)

    def add_curve(self, colour: str | None, width: float = 1, **style: Any) -> pg.PlotCurveItem:
        pen = pg.mkPen(colour, width=width) if colour else pg.mkPen(None)
        curve = pg.PlotCurveItem(pen=pen, antialias=True, **style)
        curve.setCacheMode(curve.CacheMode.DeviceCoordinateCache)  # not redrawn while dragging
        self.plotItem.vb.addItem(curve)
        return curve

    def set_theme(self, theme: Any) -> None:
        super().set_theme(theme)
        self.line.setPen(theme.text.as_hex(), width=1.5)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        event.accept()

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons() & Qt.MouseButton.LeftButton:
            view = self.plotItem.vb
            x = view.mapSceneToView(self.mapToScene(event.position().toPoint())).x()
            self.pointed.emit(float(np.clip(x, *view.viewRange()[0])))


class ThresholdPlots(QWidget):
    dragged = Signal(float)

    def __init__(self) -> None:
        super().__init__()
        self.histograms = _ThresholdPlot(78, "% of class")
        self.curves = _ThresholdPlot(135, "%")
        self.histograms.plotItem.showAxis("bottom", False)
        self.curves.plotItem.setYRange(0, 106, padding=0)
        self.curves.plotItem.getAxis("left").setTicks([[(v, str(v)) for v in range(0, 101, 25)]])
        self._bars = {
            name: self.histograms.add_curve(COLOURS[name], fillLevel=0, brush=_faint(name, 95))
            for name in ("others", "targets")
        }
        self._lines = {}
        for name in ("concentration", "yield"):
            low, high = self.curves.add_curve(None), self.curves.add_curve(None)
            self.curves.plotItem.vb.addItem(pg.FillBetweenItem(low, high, _faint(name, 60)))
            self._lines[name] = self.curves.add_curve(COLOURS[name], 2), low, high
        self._log, self._limits = False, (0.0, 1.0)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        for plot, stretch in ((self.histograms, 2), (self.curves, 3)):
            layout.addWidget(plot, stretch)
            plot.pointed.connect(self._point)

    def draw(self, assessment: Assessment) -> None:
        axis = assessment.axis
        self._log, self._limits = axis.log, (axis.edges[0], axis.edges[-1])
        edges, x = self._place(axis.edges), self._place(axis.samples)
        percents = dict(zip(("targets", "others"), axis.percents(), strict=True))
        for name, bars in self._bars.items():
            bars.setData(edges, percents[name], stepMode="center")
        table = assessment.curve.table(axis.samples)
        for name, lines in self._lines.items():
            known = np.isfinite(table[name])
            for line, ending in zip(lines, ("", "_low", "_high"), strict=True):
                line.setData(x[known], 100 * table[name + ending][known])
        top = max(1, *(values.max() for values in percents.values()))
        self.histograms.plotItem.setYRange(-0.07 * top, 1.07 * top, padding=0)  # room for the "0"
        bottom = self.curves.plotItem.getAxis("bottom")
        bottom.setLabel(html.escape(assessment.events.title_of(assessment.question.score)))
        bottom.resizeEvent()  # centres the new label
        bottom.setTicks(_log_ticks(edges[0], edges[-1]) if axis.log else None)
        for plot in (self.histograms, self.curves):
            plot.plotItem.setXRange(edges[0], edges[-1], padding=0)

    def set_threshold(self, threshold: float) -> None:
        for plot in (self.histograms, self.curves):
            plot.line.setValue(float(self._place(np.clip(threshold, *self._limits))))

    def _place(self, scores: np.ndarray) -> np.ndarray:
        return np.log10(scores) if self._log else scores

    def _point(self, x: float) -> None:
        """Round the value to the precision of one screen pixel."""
        least, most = self._place(np.array(self._limits))
        value, span = (10**x, 10**x * (most - least)) if self._log else (x, most - least)
        self.dragged.emit(round(value, 3 - math.ceil(math.log10(span))))


def _faint(name: str, alpha: int) -> QColor:
    colour = QColor(COLOURS[name])
    colour.setAlpha(alpha)
    return colour


def _log_ticks(least: float, most: float) -> list[list[tuple[float, str]]]:
    span = most - least
    if span < 0.7:
        from matplotlib.ticker import MaxNLocator

        values = [v for v in MaxNLocator(5).tick_values(10**least, 10**most) if v > 0]
    else:
        powers = range(math.floor(least), math.ceil(most) + 1, math.ceil(span / 6))
        multiples = (1, 2, 5) if span < 2 else (1, 3) if span < 3.5 else (1,)
        values = [multiple * 10.0**power for power in powers for multiple in multiples]
    return [[(math.log10(value), f"{value:g}") for value in values]]
