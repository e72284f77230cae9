"""pyqtgraph plots that follow napari's theme, and leave the mouse wheel to the dock."""

import atexit
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtCore import QSize
from qtpy.QtGui import QWheelEvent
from qtpy.QtWidgets import QSizePolicy

# Both read well on dark and light backgrounds, and apart for colour-blind users.
BLUE = "#2fa4e7"
ORANGE = "#f28e2b"

_SPARE_COUNT = 5  # the most plots in one dock
_spare_items: list[pg.PlotItem] = []
atexit.register(_spare_items.clear)


def prepare_a_plot() -> bool:
    """Build the slow part of one future plot. Returns False if there are enough already.

    Each takes 15 ms, which is most of the time that building a dock would pause the window.
    """
    if is_needed := len(_spare_items) < _SPARE_COUNT:
        _spare_items.append(pg.PlotItem(enableMenu=False))
    return is_needed


class Plot(pg.PlotWidget):
    """Axes with labels; without labels, a bare picture with square pixels and y downwards."""

    def __init__(self, height: int, x_label: str = "", y_label: str = "") -> None:
        super().__init__(plotItem=_spare_items.pop() if _spare_items else None, enableMenu=False)
        self.setMinimumHeight(height)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding)
        self.setStyleSheet("padding: 0; border: none;")
        self.plotItem.hideButtons()
        self.plotItem.setMouseEnabled(False, False)
        for side, label in (("bottom", x_label), ("left", y_label)):
            self.plotItem.showAxis(side, bool(label))
            self.plotItem.getAxis(side).enableAutoSIPrefix(False)
            if label:
                self.plotItem.setLabel(side, label)
        if x_label:  # pyqtgraph would cut the tails off the label's letters
            self.plotItem.layout.setContentsMargins(1, 4, 1, 5)
        else:
            self.plotItem.setAspectLocked(True)
            self.plotItem.invertY(True)

    def add_image(self) -> pg.ImageItem:
        image = pg.ImageItem(axisOrder="row-major", autoDownsample=True)
        self.plotItem.addItem(image)
        return image

    def set_theme(self, theme: Any) -> None:
        self.setBackground(theme.background.as_hex())
        for side in ("bottom", "left"):
            axis = self.plotItem.getAxis(side)
            axis.setPen(theme.secondary.as_hex())
            axis.setTextPen(theme.text.as_hex())

    def sizeHint(self) -> QSize:
        return QSize(100, self.minimumHeight())

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


def lookup_table(colormap: Any) -> np.ndarray:
    """A napari colormap's opaque colours, for `ImageItem.setLookupTable`."""
    return (colormap.map(np.linspace(0, 1, 256))[:, :3] * 255).astype(np.uint8)
