"""An event's features and fluorescence traces, and its measurement's metadata."""

import html
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QHeaderView, QSizePolicy, QTabWidget

from napari_holotomo.events.base import Events
from napari_holotomo.gui.events.details_state import EventDetails
from napari_holotomo.gui.widgets.basics import tooltip
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot
from napari_holotomo.gui.widgets.table import Table

_FIRST = ("area_um", "deform", "area_ratio", "bright_avg", "fl1_max", "fl2_max", "fl3_max")
_TRACE_COLOURS = {"fl1": "#3cb44b", "fl2": ORANGE, "fl3": "#e6194b"}


class _List(Table):
    """A table of names and values that fills the available height."""

    def __init__(self, narrow_values: bool) -> None:
        super().__init__(most_rows=4, grows=True)
        self._narrow = narrow_values
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)

    def show_rows(self, rows: list[tuple[str, str]]) -> None:
        self.fill(rows)
        if rows and self._narrow:
            self._columns.setSectionResizeMode(1, QHeaderView.ResizeMode.Fixed)
            self.setColumnWidth(1, 84)
        for number, texts in enumerate(rows):
            for column in (0, 1):
                if (item := self.item(number, column)) is not None:
                    item.setToolTip(tooltip(": ".join(texts)))


class DetailTabs(QTabWidget):
    def __init__(self) -> None:
        super().__init__()
        self.features, self.metadata = _List(narrow_values=True), _List(narrow_values=False)
        self.addTab(self.features, "Features")
        self.addTab(self.metadata, "Metadata")

    def show_measurement(self, events: Events | None) -> None:
        self.features.show_rows([])
        self.metadata.show_rows(_flat(events.metadata) if events is not None else [])

    def show_event(self, details: EventDetails | None, is_blind: bool = False) -> None:
        if details is None:
            self.features.blank()
            return
        values, title_of = details.values, details.events.title_of
        if is_blind:
            values = {n: v for n, v in values.items() if not details.events.may_tell_label(n)}
        names = [name for name in _FIRST if name in values]
        names += sorted(values.keys() - set(names), key=title_of)
        self.features.show_rows([(title_of(name), _number(values[name])) for name in names])


class TracePlot(Plot):
    """Raw traces are faint, behind their filtered ones."""

    def __init__(self) -> None:
        super().__init__(100, "Time (µs)", "Signal")
        self.setToolTip("The fluorescence of this cell, as it passed the laser")
        self.setMaximumHeight(160)
        self.plotItem.addLegend(offset=(-2, 1), verSpacing=-8, colCount=2)
        self.curves: dict[str, pg.PlotDataItem] = {}

    def show_event(self, details: EventDetails | None) -> None:
        traces = details.traces if details else {}
        if details is not None and traces.keys() != self.curves.keys():
            self.plotItem.clear()
            self.curves = {name: self._curve(name, traces) for name in sorted(traces, reverse=True)}
            timed = details.events.metadata.get("fluorescence", {}).get("sample rate")
            self.plotItem.setLabel("bottom", "Time (µs)" if timed else "Data point")
        for name, curve in self.curves.items():
            curve.setData(*traces.get(name, ([], [])))

    def _curve(self, name: str, names: Mapping[str, Any]) -> pg.PlotDataItem:
        channel, _, kind = name.partition("_")
        colour = pg.mkColor(_TRACE_COLOURS.get(channel, BLUE))
        behind = kind == "raw" and f"{channel}_median" in names
        colour.setAlpha(80 if behind else 255)
        return self.plotItem.plot(pen=colour, name=None if behind else html.escape(channel.upper()))


def _number(value: float) -> str:
    if np.isnan(value):
        return "–"
    return f"{value:.0f}" if np.isfinite(value) and value % 1 == 0 else f"{value:.5g}"


def _flat(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The metadata as rows, with each section under its name in capitals."""
    rows = []
    for name, value in values.items():
        if isinstance(value, Mapping):
            rows += [(name.upper(), ""), *_flat(value)]
        elif value is not None:
            rows.append((name, _number(value) if isinstance(value, float) else str(value)))
    return rows
