"""The count of events against time, in which an avalanche is a steep step."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QDoubleSpinBox, QLabel, QVBoxLayout, QWidget

from napari_holotomo.core.errors import HolotomoError, cause_of
from napari_holotomo.cytometry.avalanches import AVALANCHE_MS
from napari_holotomo.events.base import Events
from napari_holotomo.events.timing import Avalanches, avalanche_gate, avalanches
from napari_holotomo.gui.widgets.basics import Text, button, ignore_wheel, row
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot

_MOST_POINTS = 1500


class AvalanchePlot(QWidget):
    """If given `gates_edited`, offers a gate without the avalanches, and then calls it."""

    def __init__(self, gates_edited: Callable[[], None] | None = None) -> None:
        super().__init__()
        self._events: Events | None = None
        self._gates_edited = gates_edited
        self.plot = Plot(150, "Time [s]", "Events so far")
        self.plot.plotItem.layout.setContentsMargins(0, 6, 8, 0)
        self.plot.plotItem.getAxis("left").setStyle(maxTickLevel=0)
        self.plot.setToolTip("A burst is a steep step. Orange events came within the limit.")
        self.curve = self.plot.plotItem.plot(pen=pg.mkPen(BLUE, width=2))
        self.marks = pg.ScatterPlotItem(pen=None, brush=ORANGE, size=6)
        self.plot.plotItem.addItem(self.marks)
        self.limit = QDoubleSpinBox()
        self.limit.setRange(0.01, 1000)
        self.limit.setSingleStep(0.05)
        self.limit.setValue(AVALANCHE_MS)
        self.limit.setSuffix(" ms")
        self.limit.setKeyboardTracking(False)
        self.limit.setToolTip("An event this soon after another is part of a burst")
        self.limit.valueChanged.connect(lambda: self.show_events(self._events))
        ignore_wheel(self.limit)
        self.gate_button = button("Make gate", self._make_gate, "Keep the events outside bursts")
        self.summary, self.message = Text(), Text()
        self._controls = row(QLabel("Limit"), self.limit, self.gate_button, stretch=1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        about = Text("Cells that come in a burst are too close together for a sorter to pick one.")
        for widget in (about, self.plot, self.summary, self._controls, self.message):
            layout.addWidget(widget)
        self.gate_button.setVisible(gates_edited is not None)
        self.show_events(None)

    def show_events(self, events: Events | None) -> None:
        self._events, found = events, None
        self.message.say("")
        if events is None:
            self.summary.say("Open an RT-DC measurement to see its bursts of cells.")
        else:
            try:
                found = avalanches(events, self.limit.value())
            except HolotomoError as error:
                self.summary.say(cause_of(error, events.path))
        self.plot.setVisible(found is not None)
        self._controls.setVisible(found is not None)
        if found is not None:
            self._draw(found)

    def set_theme(self, theme: Any) -> None:
        self.plot.set_theme(theme)

    def _draw(self, found: Avalanches) -> None:
        shown = _thinned(np.arange(len(found.time_s)))
        self.curve.setData(found.time_s[shown], shown + 1)
        crowded = _thinned(np.flatnonzero(found.crowded))
        self.marks.setData(found.time_s[crowded], crowded + 1)
        self.summary.say(found.summary)

    def _make_gate(self) -> None:
        if self._events is None or self._gates_edited is None:
            return
        gates, gate = self._events.gates, avalanche_gate(self.limit.value())
        try:
            gate = gates.put_once(gate)
        except HolotomoError as error:
            self.message.say(str(error))
            return
        self._gates_edited()
        self.message.say(f"The gate “{gate.label}” keeps {gates.count([gate]):,} events.")


def _thinned(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_POINTS)).round().astype(int)]
