"""Training and validation loss, drawn as they come in."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyqtgraph as pg

from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot

_LOSSES = {"loss": ("Training", BLUE), "validation_loss": ("Validation", ORANGE)}


class LossPlot(Plot):
    def __init__(self, height: int, tip: str) -> None:
        super().__init__(height, "Step", "Loss")
        self.setMaximumHeight(260)
        self.setToolTip(tip)
        self._drawn: tuple[object, int] = (None, 0)
        legend = self.plotItem.addLegend(offset=(-1, 1), verSpacing=-8)
        self.curves = {
            key: self.plotItem.plot(
                pen=pg.mkPen(colour, width=2),
                name=name,
                symbol="o",
                symbolSize=4,
                symbolPen=colour,
                symbolBrush=colour,
            )
            for key, (name, colour) in _LOSSES.items()
        }
        for (_, label), (name, colour) in zip(legend.items, _LOSSES.values(), strict=True):
            label.setText(name, color=colour)

    def show_epochs(self, epochs: Sequence[Mapping[str, Any]]) -> None:
        """Draw the losses of these epochs. With no epochs, the plot is hidden."""
        self.setVisible(bool(epochs))
        if epochs is not self._drawn[0] or len(epochs) != self._drawn[1]:
            self._drawn = epochs, len(epochs)
            for key, curve in self.curves.items():
                curve.setData(*([epoch[name] for epoch in epochs] for name in ("step", key)))
