"""Two phases side by side, their difference or the truth, and their profiles along one line."""

import numpy as np
import pyqtgraph as pg
from napari.utils.colormaps import Colormap, ensure_colormap
from qtpy.QtCore import QRectF
from qtpy.QtWidgets import QGridLayout, QWidget
from skimage.measure import profile_line
from skimage.segmentation import find_boundaries

from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot, lookup_table
from napari_holotomo.workflows.compare import PhaseComparison

_SIGNED = Colormap(["#2166ac", "#f7f7f7", "#b2182b"])
# Clear, a tint for a rejected area, and its edge. An edge alone would not tell which side is meant.
_REJECTED = np.array([(0, 0, 0, 0), (255, 70, 70, 90), (255, 70, 70, 255)], np.uint8)
_LEAST_RAD = 0.1  # so that a close match looks like one


class PhasePair(QWidget):
    """A grid of three pictures, cropped to the cells. `beside` is its fourth widget."""

    def __init__(self, beside: QWidget) -> None:
        super().__init__()
        self.setMaximumHeight(500)
        self._shown: PhaseComparison | None = None
        self._placed = False  # the user has moved the line
        self.plots = [Plot(height=150) for _ in range(3)]
        self.images = [plot.add_image() for plot in self.plots]
        self._titles = [pg.TextItem(color=c, fill=(0, 0, 0, 230)) for c in (BLUE, ORANGE, "w")]
        self._viridis = lookup_table(ensure_colormap("viridis"))
        self._rejected = self.plots[1].add_image()
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for place, plot in enumerate(self.plots):
            self.images[place].setLookupTable(self._viridis)
            self._titles[place].setParentItem(plot.plotItem.vb)
            plot.setToolTip("Drag the white line's ends for a profile.")
            layout.addWidget(plot, *divmod(place, 2))
        layout.addWidget(beside, 1, 1)
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], pen=pg.mkPen("w", width=1.5))
        self.line.sigRegionChanged.connect(self._moved)
        self.plots[0].plotItem.addItem(self.line, ignoreBounds=True)
        self._twin = pg.PlotCurveItem(pen=pg.mkPen("w", width=1))
        self.plots[1].plotItem.addItem(self._twin, ignoreBounds=True)
        self.profile_plot = Plot(125, "Along the line", "Phase (rad)")
        self.profiles = [
            self.profile_plot.plotItem.plot(pen=pg.mkPen(c, width=2)) for c in (BLUE, ORANGE)
        ]
        self._true_profile = self.profile_plot.plotItem.plot(pen=pg.mkPen("gray", width=1.5))
        layout.addWidget(self.profile_plot, 2, 0, 1, 2)
        for index in range(2):
            layout.setColumnStretch(index, 1)
        for index in range(3):
            layout.setRowStretch(index, 1)

    def show_pair(self, shown: PhaseComparison | None) -> None:
        if shown is self._shown:
            return
        self._shown = None
        if shown is None:
            self._placed = False
            return
        boxes = shown.boxes or [tuple(slice(0, size) for size in shown.classical.shape)]
        view = tuple(
            slice(min(box[a].start for box in boxes), min(size, max(box[a].stop for box in boxes)))
            for a, size in enumerate(shown.classical.shape)
        )
        difference = shown.can - shown.classical
        low, high = float(shown.classical[view].min()), float(shown.classical[view].max())
        high = float(np.clip(shown.can[view].max(), high, 2 * high - low))
        reach = max(float(np.percentile(np.abs(difference[view]), 99.8)), _LEAST_RAD)
        levels = [(low, max(high, low + _LEAST_RAD))] * 2 + [(-reach, reach)]
        titles = ["Classical", "CAN", f"Difference, ±{reach:.2f} rad"]
        third, colours = difference, lookup_table(_SIGNED)
        if shown.truth is not None:
            third, colours, levels[2], titles[2] = shown.truth, self._viridis, levels[0], "Truth"
        self.images[2].setLookupTable(colours)
        edges = find_boundaries(shown.rejected, mode="thick")
        self._rejected.setImage(_REJECTED[np.where(edges, 2, shown.rejected)], levels=(0, 255))
        rows, columns = view
        area = QRectF(
            columns.start, rows.start, columns.stop - columns.start, rows.stop - rows.start
        )
        for place, values in enumerate((shown.classical, shown.can, third)):
            self.images[place].setImage(values, levels=levels[place])
            self._titles[place].setText(titles[place])
            self.plots[place].plotItem.setRange(area, padding=0.08)
        if not self._placed:  # through the heaviest cell
            rows, columns = max(boxes, key=lambda box: shown.classical[box].sum())
            height, width = shown.classical.shape
            y = (rows.start + min(rows.stop, height)) / 2
            ends = columns.start + 0.5, min(columns.stop, width) - 0.5
            self.line.setPos((0, 0))
            for handle, x in zip(self.line.getHandles(), ends, strict=True):
                self.line.movePoint(handle, (x, y))
        unit = "µm" if shown.pixel_size_um else "map px"
        self.profile_plot.plotItem.setLabel("bottom", f"Along the line ({unit})")
        self._shown = shown
        self._draw_profiles(shown)

    def _moved(self) -> None:
        if self._shown is not None:
            self._placed = True
            self._draw_profiles(self._shown)

    def _draw_profiles(self, shown: PhaseComparison) -> None:
        points = [self.line.mapToParent(handle.pos()) for handle in self.line.getHandles()]
        ends = np.array([(point.y(), point.x()) for point in points])
        self._twin.setData(ends[:, 1], ends[:, 0])
        length = np.linalg.norm(ends[1] - ends[0]) * (shown.pixel_size_um or 1)
        start, end = ends - 0.5
        curves = *self.profiles, self._true_profile
        for curve, phase in zip(curves, (shown.classical, shown.can, shown.truth), strict=True):
            curve.setVisible(phase is not None)
            if phase is None:
                continue
            values = profile_line(phase, start, end, order=1, mode="constant", cval=np.nan)
            curve.setData(np.linspace(0, length, len(values)), values, connect="finite")
