"""The Compare dock's plot: each replicate's mean over its cells."""

import html
from typing import Any

import pyqtgraph as pg

from napari_holotomo.events.experiment.comparing import Answer
from napari_holotomo.figures.replicate_plot import Layout, caption_of
from napari_holotomo.gui.widgets.basics import tooltip
from napari_holotomo.gui.widgets.plots import Plot

_LEGEND_SHARE = 0.25  # of the conditions' width


class ReplicatePlot(Plot):
    def __init__(self) -> None:
        super().__init__(200, " ", " ")
        self.answer: Answer | None = None
        self._ink = "grey"
        self._legend = self.plotItem.addLegend(offset=(-4, 4), verSpacing=-6)
        self._legend.setEnabled(False)  # a click would hide a replicate from the plot only
        self.plotItem.getAxis("bottom").showLabel(False)
        self.plotItem.getAxis("bottom").setStyle(hideOverlappingLabels=False)
        self.plotItem.getAxis("left").setStyle(maxTickLevel=0)

    def set_theme(self, theme: Any) -> None:
        super().set_theme(theme)
        self._ink = theme.text.as_hex()
        self._legend.setLabelTextColor(self._ink)
        self.show_answer(self.answer)

    def show_answer(self, answer: Answer | None) -> None:
        self.answer, plot = answer, self.plotItem
        plot.clear()
        self._legend.clear()
        for side in ("left", "bottom"):
            plot.getAxis(side).setVisible(answer is not None)
        self.setToolTip(tooltip(caption_of(answer)) if answer else "")
        if answer is None:
            return
        layout = Layout.of(answer)
        for each in layout.replicates:
            faint = pg.mkColor(each.colour)
            faint.setAlpha(150)
            plot.addItem(pg.ScatterPlotItem(*each.cells.T, size=4, pen=None, brush=faint))
        for each in layout.replicates:
            plot.addItem(pg.PlotCurveItem(*each.means.T, pen=self._ink, antialias=True))
            pen = pg.mkPen(self._ink, width=1.5)
            means = pg.ScatterPlotItem(*each.means.T, size=13, pen=pen, brush=each.colour)
            plot.addItem(means)
            if layout.has_legend:
                self._legend.addItem(means, html.escape(each.name))
        for x, y, text in layout.brackets:
            plot.addItem(pg.PlotCurveItem([0, x], [y, y], pen=self._ink))
            plot.addItem(label := pg.TextItem(text, self._ink, anchor=(0.5, 0.85)))
            label.setPos(x / 2, y)
        plot.getAxis("bottom").setTicks([list(enumerate(layout.conditions))])
        plot.setLabel("left", html.escape(answer.title), color=self._ink)
        left, right = layout.x_range
        right += _LEGEND_SHARE * (right - left) if layout.has_legend else 0
        plot.setRange(xRange=(left, right), yRange=layout.y_range, padding=0.02)
