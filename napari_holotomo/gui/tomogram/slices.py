"""Three orthogonal slices through one point of a tomogram, and the profile along a line."""

from functools import partial
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QGridLayout, QWidget
from skimage.measure import profile_line

from napari_holotomo.gui.widgets.plots import BLUE, Plot
from napari_holotomo.tomography.tomogram import Tomogram

# The volume's axes that run (down, across) each slice
_PLANES = {"xy": (1, 2), "xz": (0, 2), "zy": (1, 0)}


class Slices(QWidget):
    """A click moves the `point` (z, y, x). The profile's `line` is dragged in the xy slice."""

    def __init__(self) -> None:
        super().__init__()
        self._tomogram: Tomogram | None = None
        self.point = [0, 0, 0]
        self.plots: dict[str, Plot] = {}
        self.images: dict[str, pg.ImageItem] = {}
        self._crosses: dict[str, tuple[pg.InfiniteLine, ...]] = {}
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(2)
        for place, name in enumerate(_PLANES):
            self.plots[name] = plot = Plot(height=108)
            self.images[name] = plot.add_image()
            pen = pg.mkPen(255, 255, 255, 70)
            self._crosses[name] = tuple(pg.InfiniteLine(angle=a, pen=pen) for a in (0, 90))
            for item in (*self._crosses[name], pg.TextItem(name, "w")):
                plot.plotItem.addItem(item, ignoreBounds=True)
            plot.scene().sigMouseClicked.connect(partial(self._clicked, name))
            plot.setToolTip("Click to move the slices. Drag the blue line's ends for a profile.")
            layout.addWidget(plot, 0, place)
        self.line = pg.LineSegmentROI([(0, 0), (1, 0)], pen=pg.mkPen(BLUE, width=2))
        self.line.sigRegionChanged.connect(self._draw_profile)
        self.plots["xy"].plotItem.addItem(self.line, ignoreBounds=True)
        self.profile_plot = Plot(125, "Along the blue line (µm)", "RI")
        self.profile = self.profile_plot.plotItem.plot(pen=pg.mkPen(BLUE, width=2))
        layout.addWidget(self.profile_plot, 1, 0, 1, 3)
        layout.setRowStretch(1, 1)

    def show_volume(
        self, tomogram: Tomogram | None, limits: tuple[float, float], colours: np.ndarray
    ) -> None:
        self._tomogram = None
        if tomogram is None:
            return
        shape = tomogram.ri.shape
        self.point = [size // 2 for size in shape]
        for name, (down, across) in _PLANES.items():
            self.images[name].setLookupTable(colours)
            self.images[name].setLevels(limits)
            self.plots[name].plotItem.setRange(
                xRange=(0, shape[across]), yRange=(0, shape[down]), padding=0
            )
        self.line.setPos((0, 0))
        for handle, share in zip(self.line.getHandles(), (0.05, 0.95), strict=True):
            self.line.movePoint(handle, (share * shape[2], self.point[1] + 0.5))
        self._tomogram = tomogram
        self._draw()

    def _clicked(self, name: str, event: Any) -> None:
        if self._tomogram is None:
            return
        where = self.plots[name].plotItem.vb.mapSceneToView(event.scenePos())
        for axis, value in zip(_PLANES[name], (where.y(), where.x()), strict=True):
            self.point[axis] = int(np.clip(value, 0, self._tomogram.ri.shape[axis] - 1))
        self._draw()

    def _draw(self) -> None:
        assert self._tomogram is not None
        ri, (z, y, x) = self._tomogram.ri, self.point
        for name, plane in (("xy", ri[z]), ("xz", ri[:, y]), ("zy", ri[:, :, x].T)):
            self.images[name].setImage(plane, autoLevels=False)
            for line, axis in zip(self._crosses[name], _PLANES[name], strict=True):
                line.setValue(self.point[axis] + 0.5)
        self._draw_profile()

    def _draw_profile(self) -> None:
        if self._tomogram is None:
            return
        plane = self._tomogram.ri[self.point[0]]
        points = [self.line.mapToParent(handle.pos()) for handle in self.line.getHandles()]
        ends = np.array([(point.y() - 0.5, point.x() - 0.5) for point in points])
        values = profile_line(plane, ends[0], ends[1], order=1, mode="constant", cval=np.nan)
        length_um = np.linalg.norm(ends[1] - ends[0]) * self._tomogram.voxel_size_um
        self.profile.setData(np.linspace(0, length_um, len(values)), values, connect="finite")
