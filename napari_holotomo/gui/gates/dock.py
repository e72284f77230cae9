"""The Gates dock: a density plot to draw on, and the tree of gates."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QCheckBox, QFileDialog, QMenu, QPushButton

from napari_holotomo.core.progress import Progress
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.figures.box_plot import save_box_plot
from napari_holotomo.figures.drawing import figure_paths
from napari_holotomo.figures.gating_plot import plot_paths, save_plot
from napari_holotomo.gui.gates.box_plot import BoxPlots
from napari_holotomo.gui.gates.canvas import GateCanvas
from napari_holotomo.gui.gates.panels import (
    AxesPanel,
    ComparePanel,
    ElasticityPanel,
    LimitsPanel,
)
from napari_holotomo.gui.gates.tree import GateTree, unmeasured_footnote
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save_as,
    button,
    column,
    enable,
    folded,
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
_TABLE_TIP = "The events in the selected gate, or else all, as CSV"
_NO_GATE = "Select a gate first"
_SIGNS = {" > ": " above ", " < ": " below ", " ≥ ": " at least ", " ≤ ": " at most "}


class GatesDock(Dock):
    title = "Gates"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.state = state = self.workspace.gates
        self.empty = Text("Drop a measurement or results here to plot them and draw gates.")
        self.axes = AxesPanel(state)
        self.plot = GateCanvas(state, 230)
        self.boxes = BoxPlots(self.plot)
        self.tools = {name: button(name.title(), partial(self._toggle, name)) for name in _HOW}
        for tool in self.tools.values():
            tool.setCheckable(True)
        self.fit_button = button("Fit", state.fit, "Undo zooming (wheel) and panning (drag)")
        self.hint, self.unseen = Text(), Text()
        self.with_trained = QCheckBox("Show the cells that the model trained on")
        self.with_trained.setToolTip("Their scores flatter it. Gates hold them either way.")
        self.with_trained.clicked.connect(state.show_trained)
        self.tree, self.footnote = GateTree(state), Text()
        self.show_button = button("Show", self._show_gate)
        self.rename_button = button("Rename", self.tree.rename)
        self.invert_button = button("Invert", self._invert)
        self.delete_button = button("Delete", state.delete)
        self.undo_button = button("Undo", state.undo)
        self.limits, self.compare = LimitsPanel(state), ComparePanel(state)
        self.elasticity = ElasticityPanel(state)
        self.elasticity_section = folded("Young's modulus", self.elasticity)
        self.table_button = button("Save table…", partial(self._save_events, ".csv"), _TABLE_TIP)
        self.figure_button = button("Save figure…", self._save_plot)
        self.export_button = QPushButton("More")
        self._add_exports()
        edits = self.show_button, self.rename_button, self.invert_button, self.delete_button
        self._top = column(self.axes, row(*self.tools.values(), self.fit_button, stretch=None))
        self._bottom = column(
            self.boxes,
            self.unseen,
            self.with_trained,
            self.tree,
            self.footnote,
            row(*edits, self.undo_button, stretch=None),
            self.limits,
            self.compare,
            row(self.table_button, self.figure_button, self.export_button, stretch=None),
            self.elasticity_section,
        )
        for widget in (self.empty, self._top, self.hint, self.plot, self._bottom):
            self.body.addWidget(widget, int(widget is self.plot))
        self.body.addStretch()
        self.hint.setWordWrap(False)  # so that the plot does not jump under the mouse

        self.follow_theme()
        self.plot.tool_changed.connect(self._refresh_controls)
        # Not `drawing`: its progress bar would push the plot from under a dragging mouse.
        self.watch(self._refresh_hint, state.editing, state.saving, state.loading)
        self.listen(state.picture_changed, self.plot.refresh)
        self.listen(state.events.event_changed, self.plot.refresh_event)
        self.listen(state.view_changed, self.axes.refresh)
        self.listen(state.message_changed, self._refresh_hint)
        self.listen(state.drawing.changed, self._refresh_hint)
        for signal in (
            state.view_changed,
            state.events.gates_changed,
            state.events.population_changed,
        ):
            self.listen(signal, self.plot.refresh_view)
            self.listen(signal, self._refresh_controls)
            self.listen(signal, self.limits.refresh)
        self.listen(state.picture_changed, self._refresh_controls)

    def _add_exports(self) -> None:
        menu = QMenu(self.export_button)
        self.exports: dict[str, Any] = {
            "rtdc": menu.addAction("Gated events as .rtdc…", partial(self._save_events, ".rtdc")),
            "fcs": menu.addAction("Gated events as FCS…", partial(self._save_events, ".fcs")),
        }
        menu.addSeparator()
        self.exports["gate"] = menu.addAction("This gate as .poly…", self._save_gate)
        self.exports["gates"] = menu.addAction("All gates as .poly…", self._save_gates)
        menu.addSeparator()
        self.exports["boxes"] = menu.addAction("Box plots as PNG, SVG and CSV…", self._save_boxes)
        menu.addSeparator()
        menu.addAction("Import gates from DCscope (.poly)…", self._import)
        self.export_button.setMenu(menu)

    def _refresh_controls(self) -> None:
        state, events, gate = self.state, self.state.events.current, self.state.selected
        self.empty.setVisible(events is None)
        for widget in (self._top, self.hint, self.plot, self._bottom):
            widget.setVisible(events is not None)
        for panel in (self.boxes, self.tree, self.compare, self.elasticity):
            panel.refresh()
        if events is None:
            return
        for name, tool in self.tools.items():
            flat = name != "range" and len(state.axes) < 2
            enable(tool, "Choose a feature for y first" * flat, _HOW[name])
            tool.setChecked(self.plot.tool == name)
        unless = "" if gate else _NO_GATE
        enable(self.show_button, unless, "Plot the features that this gate was drawn on")
        enable(self.rename_button, unless)
        enable(self.invert_button, unless, "Keep the events outside the gate instead")
        enable(self.delete_button, unless, "Delete this gate and those within it")
        nothing = "" if events.gates.can_undo else "No gate has been changed"
        enable(self.undo_button, nothing, "Take back the last change to the gates")
        self.elasticity_section.setVisible(events.kind == "rtdc")
        self.exports["gate"].setEnabled(gate is not None)
        self.exports["gates"].setEnabled(len(events.gates) > 0)
        undrawn = "There is no plot yet." if state.picture is None else ""
        enable(self.figure_button, undrawn, "This plot as PNG and SVG, with its data as CSV")
        self.exports["boxes"].setEnabled(bool(state.picture and state.picture.boxes))
        self.unseen.say((state.picture and state.picture.unseen) or " ")  # keeps its room
        rows = []
        if (picture := state.picture) is not None:
            rows = [
                (line[-1].label, picture.statistics[id]) for id, line in picture.lineages.items()
            ]
        self.footnote.say(unmeasured_footnote(rows))
        self.with_trained.setVisible(bool(state.picture and state.picture.trained))
        self.with_trained.setChecked(state.with_trained)
        self._refresh_hint()

    def _refresh_hint(self) -> None:
        gate, picture = self.state.selected, self.state.picture
        if self.plot.tool:
            hint = _HOW[self.plot.tool]
        elif self.state.message:
            hint = self.state.message
        elif picture is None:
            hint = "Drawing…" if self.state.drawing.doing else " "
        elif gate is None:
            hint = "Click a point to see its cell, or draw a gate."
        elif not picture.selected:
            hint = "This gate needs a feature that the file lacks."
        elif picture.shown == picture.selected:
            hint = f"Only the events in “{gate.label}”."
        elif gate.inverted:
            hint = "This gate keeps the events outside it."
        else:
            hint = "Drag the gate, or draw another inside it."
        self.hint.say(hint)
        self.hint.setToolTip(tooltip(f"{hint} {_MORE}"))

    def _toggle(self, tool: str) -> None:
        self.plot.use("" if self.plot.tool == tool else tool)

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

    def _ask(self, events: Events, title: str, what: str, suffix: str) -> Path | None:
        for sign, words in _SIGNS.items():  # else a gate and its inverse would get one file name
            what = what.replace(sign, words)
        what = re.sub(r"[^\w-]+", " ", what).strip()[:60]  # what any file system takes
        suggestion = named_after(events.path, f" {what}{suffix}")
        return ask_to_save_as(self, title, suggestion, suffix)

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

    def _save_boxes(self) -> None:
        if (picture := self.state.picture) is None:
            return
        path = self._ask(picture.events, "Save the box plots", "box plots", ".png")
        if path is not None and may_replace(self, figure_paths(path)[1:]):
            save = partial(save_box_plot, path, picture, overwrite=True)
            self.state.save(path, lambda progress: save(progress=progress))

    def _save_plot(self) -> None:
        if (picture := self.state.picture) is None:
            return
        path = self._ask(picture.events, "Save the plot", "plot", ".png")
        if path is not None and may_replace(self, plot_paths(path, picture)[1:]):
            save = partial(save_plot, path, picture, overwrite=True)
            self.state.save(path, lambda progress: save(progress=progress))
