"""The Plan dock: what a sort can deliver, and the least yield that the job needs."""

from functools import partial
from typing import Any

import pyqtgraph as pg
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QHeaderView, QLabel, QLineEdit, QWidget

from napari_holotomo.classify.latency import latency_verdict, shortlist
from napari_holotomo.cytometry.plan import SortPlan
from napari_holotomo.cytometry.plan_text import RESULT_TIPS, percent_text, results_text, verdict
from napari_holotomo.gui.plan.state import BUDGET, PlanState
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.threshold.panels import PercentBox
from napari_holotomo.gui.widgets.basics import Text, button, column, enable, folded, row
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot
from napari_holotomo.gui.widgets.table import Table

_FIELD_WIDTH = 96  # as napari's style makes a spin box
_YES = ("no", "yes")
_BARS = 6  # the last is for that many cells or more
_LABELS = {
    "cells_per_ml": ("Cells a mL", "In the sample, before the sheath dilutes it"),
    "target_share": ("Targets' share", "Of all cells in the sample"),
    "aggregate_loss": ("Lost to aggregates", "Targets that arrive in doublets or bursts"),
    "wanted_cells": ("Targets wanted", "How many the experiment needs"),
    "duration_s": ("Time for the sort", "Such as 1 h or 45 min"),
    "sample_ul_per_s": ("Sample flow", "Such as 0.01 µL/s or 0.6 µL/min"),
    "sheath_ul_per_s": ("Sheath flow", "It widens a pulse's volume, but adds no cells to it"),
    "pulse_ms": ("Pulse length", "How long the sorter pushes for one cell"),
    BUDGET: ("Latency budget", "The time that the sorter allows a model for one event"),
}


class PlanDock(Dock):
    title = "Plan"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.state = state = self.workspace.state_of(PlanState)
        self.shares = {
            name: PercentBox(partial(self._set_share, name), 3)
            for name in ("target_share", "aggregate_loss")
        }
        with QSignalBlocker(self.shares["target_share"]):  # a new limit moves its value
            self.shares["target_share"].setMinimum(0.001)
        self.shares["aggregate_loss"].setMaximum(99.999)
        self.fields = {name: QLineEdit() for name in _LABELS if name not in self.shares}
        for name, field in self.fields.items():
            field.setAlignment(Qt.AlignmentFlag.AlignCenter)
            field.editingFinished.connect(partial(self._typed, name))
        *rows, budget = map(self._row, _LABELS)

        self.problem, self.verdict = Text(bold=True), Text(bold=True)
        self.use_button = button("Find the threshold for this yield", self._use_yield)
        self.reset_button = button("Reset", state.reset, "Go back to the default settings")
        self.results = {name: QLabel() for name in RESULT_TIPS}
        lines = [row(QLabel(name), value) for name, value in self.results.items()]
        for line, tip in zip(lines, RESULT_TIPS.values(), strict=True):
            line.setToolTip(tip)
        self.plot = Plot(150, "Cells in a pulse", "%")
        colours = [BLUE, BLUE, *[ORANGE] * (_BARS - 2)]
        self.bars = pg.BarGraphItem(x=range(_BARS), height=0, width=0.8, brushes=colours)
        self.bars.setOpts(pen=pg.mkPen(None))
        self.plot.plotItem.addItem(self.bars)
        ticks = [(n, f"{n}+" if n == _BARS - 1 else str(n)) for n in range(_BARS)]
        self.plot.plotItem.getAxis("bottom").setTicks([ticks])
        self.plot.plotItem.getAxis("left").setStyle(maxTickLevel=0)
        self._answer = column(self.verdict, self.use_button, *lines, self.plot)

        self.screen_button = button("Time small networks (MLPs) here", state.screen)
        self.speed, self.timings = Text(), Table(10)
        tip = "How fast the sample flows, and how long the pulse lasts that pushes a cell aside"
        self.flow = folded("Flow and pulse", *rows[5:], self.reset_button, tip=tip)
        tip = "Find the networks that decide quickly enough on this computer"
        speeds = budget, self.screen_button, self.speed, self.timings
        self.latency = folded("Model speed", *speeds, tip=tip)
        for widget in (*rows[:5], self.flow, self.problem, self._answer, self.latency):
            self.body.addWidget(widget)
        self.body.addStretch(1)

        self.listen(state.changed, self._show)
        self.listen(self.workspace.events.measurement_changed, self._show)
        self.watch(self._show_timings, state.screening)
        self.follow_theme()

    def _row(self, name: str) -> QWidget:
        field = self.shares.get(name) or self.fields[name]
        field.setFixedWidth(_FIELD_WIDTH)
        line = row(QLabel(_LABELS[name][0]), field)
        line.setToolTip(_LABELS[name][1])
        return line

    def _set_share(self, name: str, fraction: float) -> None:
        self.state.set(**{name: fraction})

    def _typed(self, name: str) -> None:
        if (field := self.fields[name]).isModified():
            field.setModified(False)
            self.state.type(name, field.text())

    def _use_yield(self) -> None:
        self.state.use_yield()
        self.workspace.open_dock("Threshold")

    def _show(self) -> None:
        state, plan = self.state, self.state.plan
        for name, field in self.fields.items():
            if not field.isModified():
                field.setText(state.text_of(name))
        for name, box in self.shares.items():
            box.show_fraction(getattr(plan, name))
        self.problem.say(state.problem)
        self._answer.setVisible(not state.problem)
        self.verdict.say(verdict(plan))
        for name, text in results_text(plan).items():
            self.results[name].setText(text)
        chances = [plan.chance_of(cells) for cells in range(_BARS - 1)]
        self.bars.setOpts(height=[100 * chance for chance in (*chances, 1 - sum(chances))])
        self.reset_button.setEnabled(plan != SortPlan() or bool(state.problem))
        obstacle = "" if plan.feasible else "No threshold gives that many cells."
        if self.workspace.events.current is None:
            obstacle = obstacle or "Open a measurement of this sample first."
        goal = f"The purest sort with a yield of at least {percent_text(plan.min_yield)}"
        enable(self.use_button, obstacle, goal)
        self._show_timings()

    def _show_timings(self) -> None:
        state = self.state
        busy = "They are being timed." if state.screening.doing else ""
        enable(self.screen_button, busy, "It takes a second or two. Close other programs first.")
        refused = state.problems.get(BUDGET)
        self.timings.setVisible(bool(state.timings) and not refused)
        if refused or not state.timings:
            self.speed.say(refused[1] if refused else "Run this on the sorter's own computer.")
            return
        self.speed.say(latency_verdict(state.timings, state.budget_us))
        rows = [
            [t.layers, f"{t.parameters:,}", f"{t.slow_us:.1f}", _YES[t.fits(state.budget_us)]]
            for t in shortlist(state.timings, state.budget_us)
        ]
        self.timings.fill(rows, ["Layers", "Parameters", "µs", "Fits"])
        if (header := self.timings.horizontalHeader()) is not None:
            for index in (0, 1):
                header.setSectionResizeMode(index, QHeaderView.ResizeMode.ResizeToContents)
