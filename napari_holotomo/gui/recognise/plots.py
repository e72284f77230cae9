"""The Recognise dock's pictures: specimens with their outlines, and the test curves."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from napari_holotomo.figures.recognition_report import COLOURS, r_lines, share_lines
from napari_holotomo.gui.widgets.plots import Plot
from napari_holotomo.inline.recognition.specimen import VARIABLES, Specimen
from napari_holotomo.inline.recognition.statistics import least_sound_size
from napari_holotomo.inline.recognition.trials import SAMPLE_SIZES, Curves

SIDE = 64


class Portrait(Plot):
    """The light that an organism scatters, dark on white, and the outline drawn around it."""

    def __init__(self, colour: str) -> None:
        super().__init__(SIDE)
        self.setFixedSize(SIDE, SIDE)
        self.setSizePolicy(QSizePolicy.Policy.Fixed, QSizePolicy.Policy.Fixed)
        self.plotItem.layout.setContentsMargins(0, 0, 0, 0)
        self.shown: Specimen | None = None
        self._image = self.add_image()
        self._outline = pg.IsocurveItem(level=0.5, pen=pg.mkPen(colour, width=2))
        self._outline.setParentItem(self._image)

    def show_specimen(self, specimen: Specimen | None, tip: str = "") -> None:
        self.setToolTip(tip)
        self.setVisible(specimen is not None)
        if specimen is not None and specimen is not self.shown:
            outline = specimen.outline
            light = np.abs(specimen.scattered.on(outline.y_px, outline.x_px))
            self._image.setImage(-light, levels=(-light[outline.inside].max(), 0))
            self._outline.setData(outline.inside.T.astype(float))
            self.plotItem.vb.autoRange(padding=0)
        self.shown = specimen


class RecognitionPlots(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.shares = Plot(100, "Pixels in a sample", "Matches %")
        self.r = Plot(95, "Pixels in a sample", "r")
        self.shares.plotItem.showAxis("bottom", False)
        least = least_sound_size(VARIABLES)
        self.shares.setToolTip(
            "The share of 100 trials that pass the plain tests, at a level of 1/10,000.\n"
            f"Below {least} pixels (shaded), Box's approximation is poor for the volume."
        )
        self.r.setToolTip("The intercorrelation of the 16 variables: 1 if they are all collinear")
        unsound = pg.LinearRegionItem((0, least), brush=(128, 128, 128, 35), movable=False)
        for line in unsound.lines:
            line.setPen(None)
        self.shares.plotItem.addItem(unsound)
        self.lines: dict[Plot, list[pg.PlotCurveItem]] = {self.shares: [], self.r: []}
        for plot, top, count in ((self.shares, 100, 4), (self.r, 1, 2)):
            plot.plotItem.layout.setContentsMargins(0, 2, 12, 0)
            plot.plotItem.setXRange(0, SAMPLE_SIZES[-1] + 8, padding=0)
            plot.plotItem.setYRange(0, top, padding=0.1)
            axis = plot.plotItem.getAxis("left")
            axis.setWidth(44)
            axis.setTicks([[(value, f"{value:g}") for value in (0, top / 2, top)]])
            for _ in range(count):
                self.lines[plot].append(pg.PlotCurveItem(antialias=True))
                plot.plotItem.addItem(self.lines[plot][-1])
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(_legend("╌ Box's M only", volume="Volume", section="One section"))
        layout.addWidget(self.shares, 3)
        layout.addWidget(_legend("", unknown="This organism", reference="Reference"))
        layout.addWidget(self.r, 2)

    def draw(self, curves: Curves | None) -> None:
        for plot, items in self.lines.items():
            for item in items:
                item.setVisible(curves is not None)
            if curves is not None:
                lines = share_lines(curves) if plot is self.shares else r_lines(curves, "")
                for number, (item, line) in enumerate(zip(items, lines, strict=True)):
                    style = Qt.PenStyle.DashLine if line.dashed else Qt.PenStyle.SolidLine
                    below = number < len(items) / 2  # wider, to show where the two coincide
                    width = 1.2 if line.dashed else 4 if below else 1.6
                    pen = pg.mkPen(line.colour, width=width, style=style)
                    item.setData(np.array(line.x), np.array(line.y), pen=pen)


def _legend(last: str, **names: str) -> QLabel:
    keys = [f"<span style='color: {COLOURS[key]}'>━</span> {name}" for key, name in names.items()]
    label = QLabel(" &nbsp; ".join([*keys, last]))
    label.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return label
