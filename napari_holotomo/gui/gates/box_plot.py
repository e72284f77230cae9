"""Box plots under a histogram, on its axis: one for each compared measurement."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg

from napari_holotomo.cytometry.density import Axis
from napari_holotomo.events.plots import COLOURS
from napari_holotomo.gui.gates.density_plot import DensityPlot
from napari_holotomo.gui.widgets.plots import Plot

_ROW_PX = 38


class BoxPlots(Plot):
    def __init__(self, histogram: DensityPlot) -> None:
        super().__init__(_ROW_PX)
        self._histogram = histogram
        self.plotItem.setAspectLocked(False)
        self.setToolTip(
            "The selected gate's median and quartiles. Whiskers end at the last values within "
            "1.5 box lengths."
        )
        histogram.plotItem.vb.sigResized.connect(self._align)
        self.hide()

    def refresh(self) -> None:
        picture, axes = self._histogram.picture, self._histogram.axes
        boxes = picture.boxes if picture is not None and axes else []
        self.setVisible(bool(boxes))
        self.plotItem.clear()
        if not boxes:
            return
        self.setFixedHeight(_ROW_PX * len(boxes))
        for row, (name, box) in enumerate(boxes):
            colour = COLOURS[row % len(COLOURS)]
            label = pg.TextItem(f"{name} (n = {box.count:,})", colour, anchor=(0, 0))
            label.setPos(axes[0].ends[0], row - 0.1)
            self.plotItem.addItem(label)
            if box.count:
                for item in _items(box, axes, row + 0.72, colour):
                    self.plotItem.addItem(item)
        self.plotItem.setRange(xRange=axes[0].ends, yRange=(0, len(boxes)), padding=0)
        self._align()

    def _align(self) -> None:
        above = self._histogram.plotItem.vb.sceneBoundingRect()
        right = max(0, self._histogram.width() - above.right())
        self.plotItem.layout.setContentsMargins(above.left(), 0, right, 0)


def _items(box: Any, axes: Sequence[Axis], y: float, colour: str) -> list[Any]:
    def place(values: Any) -> np.ndarray:
        low, high = axes[0].ends  # zero lies infinitely far off on a log axis
        return np.clip(axes[0].place(values), 2 * low - high, 2 * high - low)

    first, low, median, high, last = place(
        [box.lower_whisker, box.lower_quartile, box.median, box.upper_quartile, box.upper_whisker]
    )
    pen, fill, half = pg.mkPen(colour, width=1.5), pg.mkColor(colour), 0.2
    fill.setAlpha(70)
    x = [first, low, high, last, median, median]
    return [
        pg.BarGraphItem(x0=[low], x1=[high], y=[y], height=2 * half, pen=pen, brush=fill),
        pg.PlotCurveItem(x, [y, y, y, y, y - half, y + half], connect="pairs", pen=pen),
        pg.ScatterPlotItem(place(box.outliers), [y] * len(box.outliers), size=3, pen=pen),
    ]
