"""The RI histogram, and correcting the cell, its nucleus and its inclusions."""

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.gui.tomogram.state import TomogramState
from napari_holotomo.gui.widgets.basics import (
    Line,
    button,
    confirm,
    enable,
    form,
    number_box,
    row,
    show_value,
)
from napari_holotomo.gui.widgets.choice import Choice, named
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot
from napari_holotomo.tomography.readout.corrections import CELL, INCLUSIONS, NUCLEUS
from napari_holotomo.workflows.tomogram import readout_texts

_VOLUMES = ("volume_fl", "nucleus_volume_fl", "inclusion_volume_fl")
_PARTS = [("The cell", CELL), ("The nucleus", NUCLEUS), ("The inclusions", INCLUSIONS)]


class OutlinePanel(QWidget):
    def __init__(self, state: TomogramState) -> None:
        super().__init__()
        self._state = state
        self.plot = Plot(140, "RI of the cell (blue) and the whole volume", "Voxels")
        self.plot.plotItem.getAxis("left").setTicks(
            [[(power, "10" + "⁰¹²³⁴⁵⁶⁷⁸"[power]) for power in range(0, 9, 2)]]
        )
        self.all_counts, self.cell_counts = (
            self.plot.plotItem.plot(stepMode="center", fillLevel=0, brush=brush, pen=None)
            for brush in ((128, 128, 128, 110), BLUE)
        )
        self.level_line = pg.InfiniteLine(
            movable=True, pen=pg.mkPen(ORANGE, width=3), hoverPen=pg.mkPen(ORANGE, width=5)
        )
        self.level_line.sigPositionChangeFinished.connect(self._dragged)
        self.plot.plotItem.addItem(self.level_line)
        self.mean_line = pg.InfiniteLine(pen=pg.mkPen(BLUE, width=2, dash=[3, 3]))
        self.plot.plotItem.addItem(self.mean_line, ignoreBounds=True)
        self.mean, self.volumes = Line(), Line(lines=2)
        self.plot.setToolTip("Drag the orange line to change the surface's level.")

        self.level = number_box("Surface level", "The RI at the cell's surface", 0.5, 3.0, 0.0001)
        self.level.changed.connect(state.set_level)
        self._form = form(self.level)
        self.automatic_button = button("Automatic", lambda: state.set_level(None))
        self._part = CELL
        self.part = Choice("What Paint and Erase correct", self._choose_part)
        self.part.offer(_PARTS, CELL)
        self.paint_button = button("Paint", lambda: state.take_brush("paint", self._part))
        self.erase_button = button("Erase", lambda: state.take_brush("erase", self._part))
        self.discard_button = button("Discard strokes", self._discard)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 2, 0, 0)
        layout.setSpacing(4)
        layout.addWidget(self.plot, 1)
        layout.addWidget(self.mean)
        layout.addWidget(row(self._form.native, self.automatic_button))
        layout.addWidget(named("Brush on", self.part))
        layout.addWidget(
            row(self.paint_button, self.erase_button, self.discard_button, stretch=None)
        )
        layout.addWidget(self.volumes)

    def refresh(self) -> None:
        state, volume = self._state, self._state.volume
        if volume is None:
            return
        inside = state.measured.counts if state.measured else np.zeros_like(volume.counts)
        for curve, counts in ((self.all_counts, volume.counts), (self.cell_counts, inside)):
            curve.setData(volume.edges, np.log10(np.maximum(counts, 1)))
        level = state.level or (state.outline.level if state.outline else volume.scale.low)
        self.mean_line.setVisible(state.measured is not None)
        if state.measured is None:
            self.mean.say("")
            self.volumes.say("")
        else:
            self.mean_line.setValue(mean := state.measured.readouts.mean_ri_inside)
            self.mean.say(f"Mean RI inside the surface (dashed line): {mean:.4f}")
            values = state.measured.row()
            texts = readout_texts({name: values[name] for name in _VOLUMES})
            self.volumes.say(". ".join(f"{name}: {text}" for name, text in texts.items()) + ".")
        show_value(self.level, level)
        if not self.level_line.moving:
            self.level_line.setBounds((volume.edges[0], volume.edges[-1]))
            self.level_line.setValue(level)
        no_outline = "There is no surface yet." if self._part not in state.masks else ""
        enable(
            self.automatic_button,
            "" if state.level else "The level is automatic.",
            "Find the level automatically again",
        )
        enable(self.paint_button, no_outline, "Add to it with napari's brush")
        enable(self.erase_button, no_outline, "Take from it with napari's eraser")
        painted = state.corrections is not None and state.corrections.count
        enable(
            self.discard_button,
            "" if painted else "Nothing is painted.",
            "Take back all brush strokes",
        )

    def _choose_part(self, part: str) -> None:
        self._part = part
        self._state.take_brush("paint", part)

    def _dragged(self) -> None:
        self._state.set_level(round(float(self.level_line.value()), 4))

    def _discard(self) -> None:
        if confirm(self, "Discard all brush strokes on this cell?"):
            self._state.discard_corrections()
