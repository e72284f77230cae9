"""A hologram's spectrum, with a ring that the user can drag to another sideband."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QRectF, Signal

from napari_holotomo.gui.widgets.plots import ORANGE, Plot


class SpectrumPlot(Plot):
    """Positions are `(fy, fx)` in cycles per pixel."""

    moved = Signal(float, float)

    def __init__(self) -> None:
        super().__init__(height=150)
        self.image = self.add_image()
        self.ring = pg.CircleROI(
            (0, 0),
            radius=0.1,
            pen=pg.mkPen(ORANGE, width=2),
            hoverPen=pg.mkPen("w", width=2),
            resizable=False,
            rotatable=False,
        )
        for handle in self.ring.getHandles():
            handle.hide()
        self.ring.sigRegionChangeFinished.connect(self._dropped)
        self.plotItem.addItem(self.ring)
        self.plotItem.setRange(QRectF(-0.5, -0.5, 1, 1), padding=0)
        self.setToolTip("The ring marks the sideband that gives the phase. Drag it to move it.")

    def show_spectrum(self, spectrum: np.ndarray | None) -> None:
        if spectrum is None:
            self.image.clear()
            return
        low, high = np.percentile(spectrum, (25, 99.95))
        self.image.setImage(spectrum, levels=(low, max(high, low + 1e-6)))
        self.image.setRect(QRectF(-0.5, -0.5, 1, 1))

    def show_ring(self, fy: float, fx: float, radius: float | None = None) -> None:
        radius = radius or self.ring.size().x() / 2
        self.ring.setSize(2 * radius, finish=False)
        self.ring.setPos((fx - radius, fy - radius), finish=False)

    def _dropped(self, _: Any) -> None:
        centre = self.ring.pos() + self.ring.size() / 2
        self.moved.emit(*np.clip([centre.y(), centre.x()], -0.5, 0.5))
