"""The Threshold dock: choose where to cut a score, from concentration and yield."""

from typing import Any

from qtpy.QtCore import QTimer
from qtpy.QtGui import QAction
from qtpy.QtWidgets import QCheckBox, QLabel, QMenu, QPushButton, QSizePolicy

from napari_holotomo.events.truths import has_held_out
from napari_holotomo.figures.drawing import figure_paths
from napari_holotomo.figures.threshold_plot import TABLES
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.threshold.panels import GoalPanel, OutcomePanel, PercentBox
from napari_holotomo.gui.threshold.plots import ThresholdPlots
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save,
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
from napari_holotomo.gui.widgets.choice import Choice, named

RECOUNT_MS = 400  # while labels pour in, count no more often than this
_TRUTH_TIP = (
    "The cells whose class is known, from which concentration and yield are counted: your labels, "
    "a gate, or the held-out cells. Those are labelled cells that the model did not learn from."
)


class ThresholdDock(Dock):
    title = "Threshold"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        self.state = state = self.workspace.threshold
        self._recount = QTimer(self)
        self._recount.setSingleShot(True)
        self._recount.timeout.connect(self._update)

        self.score = Choice("The feature to sort by", lambda name: state.ask(score=name))
        self.truth = Choice(
            tooltip(_TRUTH_TIP),
            lambda truth: state.ask(task=truth[0], gate=truth[1], held_out=not any(truth)),
        )
        self.classes = QPushButton()
        self.classes.setToolTip("The cells that you want to keep. Tick one class or several.")
        self.classes.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.classes.setStyleSheet("text-align: left; padding-left: 10px;")
        self.class_menu = QMenu(self.classes)
        self.class_menu.triggered.connect(lambda action: self._tick(action.data()))
        self.classes.setMenu(self.class_menu)
        self._class_names: list[str] = []
        self.against = Choice("The events that are no targets", lambda id: state.ask(against=id))
        self.within = Choice("Count only this gate's events", lambda id: state.ask(within=id))
        self.side = Choice("Which scores the targets have", lambda low: state.ask(low=low))
        self.log = QCheckBox("Logarithmic axis")
        self.log.clicked.connect(lambda log: state.ask(log=log))
        self.plots = ThresholdPlots()
        self.plots.dragged.connect(lambda value: state.aim(kind="fixed", value=value))
        self.outcome, self.goal = OutcomePanel(), GoalPanel(state)
        self.share = PercentBox(state.set_share, 4, margin=0.0001)
        self.share.setToolTip(
            "The targets' share of the sample before sorting. Concentration depends on it.\n"
            "It is counted, or estimated from the scores. Type it if you know it."
        )
        self.as_counted = button("Reset", lambda: state.set_share(None))
        self.problem, self.missed, self.summary, self.message = (
            Text(),
            Text(bold=True),
            Text(),
            Text(),
        )
        self.summary.setToolTip(tooltip(_TRUTH_TIP))
        self.gate_button = button("Make gate", state.make_gate, "Keep what this threshold selects")
        self.save_button = button("Save plots…", self._save, "As PNG and SVG, with CSV data")

        self.export_button = button("Export cells…", self._export, "What this threshold selects")
        self.plan_button = button(
            "Plan a sort…", lambda: self.workspace.open_dock("Plan"), "Find the yield that you need"
        )
        self.count_all = QCheckBox("Count trained-on and picked cells too")
        self.count_all.setToolTip("They make a score look better than it is on all cells")
        self.count_all.clicked.connect(lambda every: state.ask(count_all=every))

        self._classes_row = named("Targets", self.classes)
        self._against_row = named("Others", self.against)
        self._choices = column(
            named("Score", self.score),
            named("Judge by", self.truth),
            self._classes_row,
            self._against_row,
        )
        self._results = column(
            self.outcome,
            self.goal,
            self.missed,
            row(QLabel("Targets' starting share"), self.as_counted, self.share),
            self.summary,
            row(self.gate_button, self.export_button, self.save_button, stretch=None),
            self.message,
        )
        expert = named("Within", self.within), named("Select", self.side), self.log, self.count_all
        self.more = folded("More", *expert, self.plan_button)
        for widget in (self._choices, self.problem, self.plots, self._results, self.more):
            self.body.addWidget(widget, 100 if widget is self.plots else 0)
        self.body.addStretch(1)

        self.listen(state.asked, self._show_question)
        self.listen(state.assessed, self._show_question)
        self.listen(state.assessed, self._show_assessment)
        self.listen(state.moved, self._show_sort)
        self.watch(self._show_sort, state.saving, state.counting)
        self.listen(state.outdated, self._update_soon)
        self.follow_theme()
        state.invalidate()

    def _on_visibility(self, visible: bool) -> None:
        super()._on_visibility(visible)
        if visible:
            self.state.invalidate()  # a script or another window may have labelled meanwhile
            self._recount.start(0)

    def _update_soon(self) -> None:
        if not self._recount.isActive():
            self._recount.start(0 if self.state.assessment is None else RECOUNT_MS)

    def _update(self) -> None:
        if self.state.stale and not self.visibleRegion().isEmpty():  # else behind another tab
            if self.state.counting.doing:
                self._recount.start(RECOUNT_MS)
            else:
                self.state.update()

    def _show_question(self) -> None:
        events, question = self.workspace.events.current, self.state.question
        self._choices.setVisible(events is not None)
        self.more.setVisible(events is not None)
        if events is None:
            return
        gates = [(gate.label, gate.id) for gate in events.gates]
        tasks = dict.fromkeys([*events.tasks, *filter(None, [question.task])])
        scores = [(events.title_of(name), name) for name in events.features]
        self.score.offer(sorted(scores, key=lambda score: score[0].lower()), question.score)
        truths: list[tuple[str, Any]] = [(f"Labels: {task}", (task, None)) for task in tasks]
        truths += [(f"Targets in the gate: {name}", (None, id)) for name, id in gates]
        if has_held_out(events, question.score):
            truths.append(("The model's held-out cells", (None, None)))
        shown = self.state.assessment
        held_out = question.held_out or (shown is not None and shown.question.held_out)
        self.truth.offer(truths, (None, None) if held_out else (question.task, question.gate))
        rivals = [(f"In the gate: {name}", id) for name, id in gates if id != question.gate]
        self.against.offer([("All the rest", None), *rivals], question.against)
        self.truth.setEnabled(bool(truths))
        self._show_classes(events.labels(question.task).classes if question.task else [])
        self._against_row.setVisible(question.gate is not None)
        self.within.offer([("All events", None), *gates], question.within)
        self.log.setChecked(question.log)
        self.count_all.setChecked(question.count_all)

    def _show_classes(self, names: list[str]) -> None:
        question = self.state.question
        if not names and question.gate is None and question.classes in (("yes",), ("no",)):
            names = ["no", "yes"]  # of the model's held-out cells
        if names != self._class_names:
            self._class_names = names
            self.class_menu.clear()
            for name in names:
                action = QAction(name.replace("&", "&&"), self.class_menu)
                action.setData(name)
                action.setCheckable(True)
                self.class_menu.addAction(action)
        for action in self.class_menu.actions():
            action.setChecked(action.data() in question.classes)
        self.classes.setText(" + ".join(question.classes).replace("&", "&&"))
        self._classes_row.setVisible(bool(names))

    def _tick(self, name: str) -> None:
        """With two classes, the one that is clicked replaces the other."""
        names, ticked = self._class_names, set(self.state.question.classes) ^ {name}
        if not ticked or len(ticked) == len(names):
            ticked = {name}
        self.state.ask(classes=tuple(each for each in names if each in ticked))

    def _show_assessment(self) -> None:
        shown = self.state.assessment
        self.problem.say(self.state.problem)
        self.plots.setVisible(shown is not None)
        self._results.setVisible(shown is not None)
        if shown is not None:
            self.plots.draw(shown)
            self.summary.say(shown.summary)
            given, own = shown.curve.share, shown.curve.with_share(None)
            self.share.show_fraction(given or float(f"{own.starting_share:.3g}"))
            self.as_counted.setVisible(given is not None)
            self.as_counted.setToolTip(
                f"Use the share as {own.share_source}, {100 * own.starting_share:.3g}%"
            )

    def _show_sort(self) -> None:
        state = self.state
        self.goal.refresh()
        self.missed.say(state.missed)
        self.message.say(state.message or state.selection_text)
        sides = [("The targets' side", None), ("High scores", False), ("Low scores", True)]
        self.side.offer(sides, state.question.low)
        busy = state.saving.obstacle
        enable(self.export_button, busy, "What this threshold selects, as .rtdc, CSV or FCS")
        unlike = state.assessment is not None and state.assessment.unlike
        obstacle = "Label some cells of this sample first." if unlike else busy
        enable(self.save_button, obstacle, "As PNG and SVG, with their data as CSV")
        if state.sort is not None:
            self.plots.set_threshold(state.sort.threshold)
            self.outcome.show_sort(state.sort, not unlike)

    def _export(self) -> None:
        if (shown := self.state.assessment) is not None:
            suggestion = named_after(shown.events.path, " selected.rtdc")
            if path := ask_to_save_as(self, "Export cells", suggestion, ".rtdc", ".csv", ".fcs"):
                self.state.export(path)

    def _save(self) -> None:
        if (shown := self.state.assessment) is None:
            return
        suggestion = named_after(shown.events.path, "-threshold.png")
        path = ask_to_save(self, "Save the plots", suggestion, "Plots (*.png *.svg)")
        if path and may_replace(self, [p for p in figure_paths(path, TABLES) if p != path]):
            self.state.save(path)
