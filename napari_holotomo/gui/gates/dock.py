"""The Gates dock: plots side by side to draw on, and the tree of gates."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast

from qtpy.QtWidgets import QCheckBox, QDialog, QFileDialog, QMenu, QPushButton, QVBoxLayout, QWidget

from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.figures.drawing import PAPER_FORMATS
from napari_holotomo.figures.plots import plot_paths, save_pictures
from napari_holotomo.gui.gates.canvas import GateCanvas
from napari_holotomo.gui.gates.panels import ElasticityPanel, FormulaPanel, LimitsPanel
from napari_holotomo.gui.gates.plot_card import PlotGrid
from napari_holotomo.gui.gates.plot_form import PlotForm
from napari_holotomo.gui.gates.plot_grid_state import MOST_PLOTS
from napari_holotomo.gui.gates.state import GatesState
from napari_holotomo.gui.gates.tree import GateTree, unmeasured_footnote
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import (
    Line,
    Text,
    ask_to_save_as,
    button,
    column,
    enable,
    may_replace,
    named_after,
    row,
    tooltip,
)
from napari_holotomo.io.rtdc.poly import write_poly

_HOW = {
    "polygon": "Click each corner, then the first one again.",
    "rectangle": "Drag from one corner to the opposite one.",
    "range": "Drag along the x axis.",
}
_MORE = (
    "Esc stops drawing. A double click on a polygon adds or removes a corner. The wheel zooms, "
    "and a drag beside the gates pans."
)
_NUDGE_TIP = "Move this gate in this sample alone. Untick to go back to the shared gate."
_TABLE_TIP = "This sample's events in the selected gate, or else all, as CSV"
_TREE_PX = 96
_LEAST_WIDTH_PX = 700
_NO_GATE = "Select a gate first"
_SIGNS = {" > ": " above ", " < ": " below ", " ≥ ": " at least ", " ≤ ": " at most "}


class GatesDock(Dock):
    title = "Gates"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        state: GatesState = self.workspace.gates
        self.state = state
        self.empty = Text("Drop a measurement or results here to plot them and draw gates.")
        self.axes, self.plots = PlotForm(state), PlotGrid(state)
        self.tools = {name: button(name.title(), partial(self._toggle, name)) for name in _HOW}
        for tool in self.tools.values():
            tool.setCheckable(True)
        self.fit_button = button("Fit", state.fit, "Zoom this plot to the selected gate")
        self.add_button = button("Add plot", state.add_plot)
        self.hint = Line(lines=2)
        self.with_trained = QCheckBox("Show training cells")
        self.with_trained.setToolTip("The model trained on them, so their scores flatter it")
        self.with_trained.clicked.connect(state.show_trained)
        self.tree, self.footnote = GateTree(state), Line(lines=2)
        self.show_button = button("Show", self._show_gate)
        self.rename_button = button("Rename", self.tree.rename)
        self.invert_button = button("Invert", self._invert)
        self.delete_button = button("Delete", state.delete)
        self.undo_button = button("Undo", state.undo)
        self.nudge = QCheckBox("Nudge in this sample")
        self.nudge.clicked.connect(state.set_nudged)
        self.limits = LimitsPanel(state)
        self.elasticity, self.formula = ElasticityPanel(state), FormulaPanel(state)
        self.table_button = button("Save table…", partial(self._save_events, ".csv"), _TABLE_TIP)
        self.figure_button = button("Save figure…", self._save_figure)
        self.export_button = QPushButton("More")
        self.export_button.setToolTip("New features, other exports, and gates from DCscope")
        self._add_exports()
        self._lay_out()

        self.follow_theme()
        self.plots.tool_changed.connect(self._refresh_controls)
        self.watch(self._refresh_hint, state.editing, state.saving, state.loading)
        self.listen(state.events.event_changed, self.plots.refresh_event)
        self.listen(state.events.labels_changed, self.axes.refresh)
        self.listen(state.message_changed, self._refresh_hint)
        self.listen(state.counted, self._refresh_numbers)
        for signal in (state.view_changed, state.picture_changed):
            self.listen(signal, self.plots.refresh)
            self.listen(signal, self.axes.refresh)
            self.listen(signal, self._refresh_controls)
        for signal in (state.events.gates_changed, state.events.population_changed):
            self.listen(signal, self.plots.refresh_view)
            self.listen(signal, self._refresh_controls)
        self.listen(state.events.samples_changed, self._refresh_controls)

    @property
    def plot(self) -> GateCanvas:
        """The selected plot."""
        assert self.state.active is not None
        return self.plots.cards[self.state.active].canvas

    def _lay_out(self) -> None:
        saving = self.add_button, self.table_button, self.figure_button, self.export_button
        tools = row(*self.tools.values(), self.fit_button, self.axes.colour, *saving, stretch=4)
        edits = self.show_button, self.rename_button, self.invert_button, self.delete_button
        beside = column(row(*edits, self.undo_button, stretch=None), self.limits, QWidget())
        cast(QVBoxLayout, beside.layout()).setStretch(2, 1)
        beside.setFixedWidth(300)
        gates = row(self.tree, beside)
        gates.setFixedHeight(_TREE_PX)
        notes = row(self.hint, self.footnote, self.with_trained, self.nudge)
        self._parts = tools, self.axes, self.plots, gates, notes
        for widget in (self.empty, *self._parts):
            self.body.addWidget(widget, int(widget is self.plots))
        self.body.addStretch()
        self.setMinimumWidth(_LEAST_WIDTH_PX)
        self._dialogs: dict[QWidget, QDialog] = {}
        for title, panel in (("Young's modulus", self.elasticity), ("Formula", self.formula)):
            self._dialogs[panel] = dialog = QDialog(self)
            dialog.setWindowTitle(title)
            dialog.setMinimumWidth(420)
            QVBoxLayout(dialog).addWidget(panel)
            for each in panel.findChildren(QPushButton):
                each.setAutoDefault(False)  # or Enter would press Delete

    def _open(self, panel: ElasticityPanel | FormulaPanel) -> None:
        panel.refresh()
        self._dialogs[panel].show()

    def _add_exports(self) -> None:
        menu = QMenu(self.export_button)
        self.formula_action = menu.addAction(
            "Feature from a formula…", partial(self._open, self.formula)
        )
        self.elasticity_action: Any = menu.addAction(
            "Young's modulus…", partial(self._open, self.elasticity)
        )
        menu.addSeparator()
        self.exports: dict[str, Any] = {
            "one": menu.addAction("This plot as a figure…", partial(self._save_figure, True)),
            "rtdc": menu.addAction("Gated events as .rtdc…", partial(self._save_events, ".rtdc")),
            "fcs": menu.addAction("Gated events as FCS…", partial(self._save_events, ".fcs")),
        }
        menu.addSeparator()
        self.exports["gate"] = menu.addAction("This gate as .poly…", self._save_gate)
        self.exports["gates"] = menu.addAction("All gates as .poly…", self._save_gates)
        menu.addSeparator()
        menu.addAction("Import gates from DCscope (.poly)…", self._import)
        self.export_button.setMenu(menu)

    def _refresh_controls(self) -> None:
        state, events, gate = self.state, self.state.events.current, self.state.selected
        self.empty.setVisible(events is None)
        for widget in self._parts:
            widget.setVisible(events is not None)
        self._refresh_numbers()
        self.limits.refresh()
        self.elasticity.refresh()
        if events is None:
            return
        for name, tool in self.tools.items():
            flat = name != "range" and not any(own.plot.y for own in state.plots)
            enable(tool, "Choose a feature for y first" if flat else "", _HOW[name])
            tool.setChecked(self.plots.tool == name)
        unless = "" if gate else _NO_GATE
        enable(self.show_button, unless, "Plot the features that this gate was drawn on")
        enable(self.rename_button, unless, "Or double-click the gate's name")
        enable(self.invert_button, unless, "Keep the events outside the gate instead")
        enable(self.delete_button, unless, "Delete this gate and those within it")
        nothing = "" if events.gates.can_undo else "No gate has been changed"
        enable(self.undo_button, nothing, "Take back the last change to the gates")
        several = len(state.events.samples) > 1
        self.nudge.setVisible(several)
        self.nudge.setChecked(gate is not None and gate.id in state.nudged)
        enable(self.nudge, unless, _NUDGE_TIP)
        full = "There is no room for another" if len(state.plots) == MOST_PLOTS else ""
        enable(self.add_button, full, "Add a plot beside these. All show the selected gate.")
        self.elasticity_action.setVisible(events.kind == "rtdc")
        self.exports["gate"].setEnabled(gate is not None)
        self.exports["gates"].setEnabled(len(events.gates) > 0)
        pictures = [own.picture for own in state.plots if own.picture]
        undrawn = "" if pictures else "There is no plot yet."
        enable(self.figure_button, undrawn, "These plots as PNG, SVG and PDF, with their data")
        self.exports["one"].setEnabled(state.picture is not None)
        self.with_trained.setVisible(any(picture.trained for picture in pictures))
        self.with_trained.setChecked(state.with_trained)
        self._refresh_hint()

    def _refresh_numbers(self) -> None:
        self.tree.refresh()
        events, numbers = self.state.events.current, self.state.statistics
        gates = () if events is None else events.gates
        rows = [(gate.label, numbers[gate.id]) for gate in gates if gate.id in numbers]
        self.footnote.say(unmeasured_footnote(rows))
        cast(Any, self._parts[-1].layout()).setStretch(1, 2 if self.footnote.said else 0)

    def _refresh_hint(self) -> None:
        gate, picture = self.state.selected, self.state.picture
        if self.plots.tool:
            hint = _HOW[self.plots.tool]
        elif self.state.message:
            hint = self.state.message
        elif picture is None:
            hint = ""
        elif gate is None:
            hint = "Click a point to see its cell, or draw a gate."
        elif picture.shown == picture.selected:
            hint = f"Only the events in “{gate.label}”."
        elif gate.id in self.state.nudged:
            hint = "A drag moves it in this sample alone. The shared gate is dotted."
        elif gate.inverted:
            hint = "This gate keeps the events outside it."
        elif len(self.state.events.samples) > 1:
            hint = "Drag the gate to move it in all samples, or draw another inside it."
        else:
            hint = "Drag the gate, or draw another inside it."
        self.hint.say(hint)
        self.hint.setToolTip(tooltip(f"{hint} {_MORE}"))

    def _toggle(self, tool: str) -> None:
        self.plots.use("" if self.plots.tool == tool else tool)

    def _show_gate(self) -> None:
        if (gate := self.state.selected) is not None:
            self.state.show_gate(gate)

    def _invert(self) -> None:
        if (gate := self.state.selected) is not None:
            self.state.change(inverted=not gate.inverted)

    def _import(self) -> None:
        if (events := self.state.events.current) is not None:
            folder = str(events.path.parent)
            name, _ = QFileDialog.getOpenFileName(self, "Import gates", folder, "Gates (*.poly)")
            if name:
                self.state.import_gates([Path(name)])

    def _ask(self, events: Events, title: str, what: str, *suffixes: str) -> Path | None:
        for sign, words in _SIGNS.items():  # else a gate and its inverse would get one file name
            what = what.replace(sign, words)
        what = re.sub(r"[^\w-]+", " ", what).strip()[:60]  # what any file system takes
        suggestion = named_after(events.path, f" {what}{suffixes[0]}")
        return ask_to_save_as(self, title, suggestion, *suffixes)

    def _save_events(self, suffix: str) -> None:
        if (events := self.state.events.current) is None:
            return
        line = events.gates.lineage(self.state.events.gate)
        path = self._ask(events, "Export gated events", line[-1].label if line else "all", suffix)
        if path is None:
            return
        features = [each.feature for each in self.state.axes]

        def work(progress: Progress) -> None:
            from napari_holotomo.events.exchange.export import export_gated

            export_gated(events, line, path, features, overwrite=True, progress=progress)

        self.state.save(path, work)

    def _save_gate(self) -> None:
        if (events := self.state.events.current) is not None and (gate := self.state.selected):
            self._save_poly(events, events.gates.lineage(gate.id), gate.label)

    def _save_gates(self) -> None:
        if (events := self.state.events.current) is not None:
            self._save_poly(events, list(events.gates), "gates")

    def _save_poly(self, events: Events, gates: Sequence[Gate], name: str) -> None:
        if (path := self._ask(events, "Export gates", name, ".poly")) is not None:
            write = partial(write_poly, path, gates, overwrite=True, inputs=events.files)
            self.state.save(path, lambda _: write())

    def _save_figure(self, only_selected: bool = False) -> None:
        state = self.state
        chosen = [own for own in state.plots if own is state.active or not only_selected]
        pictures = [own.picture for own in chosen if own.picture]
        if (events := state.events.current) is None or not pictures:
            return
        path = self._ask(events, "Save the figure", "plot", *(f".{f}" for f in PAPER_FORMATS))
        if path and may_replace(self, [p for p in plot_paths(path, len(pictures)) if p != path]):
            save = partial(save_pictures, path, pictures, overwrite=True)
            state.save(path, lambda progress: save(progress=progress))
