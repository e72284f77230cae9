"""The Classify dock's first page: train a model, see how good it is, and score with it."""

from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save_as,
    button,
    column,
    enable,
    folded,
    row,
)
from napari_holotomo.gui.widgets.choice import Choice, named
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.gui.widgets.loss_plot import LossPlot
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot
from napari_holotomo.gui.widgets.table import Table
from napari_holotomo.learning.classifier.designs import DESIGNS

_RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
_HELD_OUT = {"measurement": "of other measurements", "audit": "of the random audit"}


class ClassifierPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.classify
        state = self._state
        self.task = Choice("The labels to learn from", workspace.events.set_task)
        self.counts, self.verdict, self.message = Text(), Text(), Text()
        self.train_button = button("Train", state.train)
        self.model = FileRow("Model", "Choose a trained classifier", state.choose_model)
        self.plot = LossPlot(130, "Validation is on cells that the model does not learn from")
        self.confusion = Table(most_rows=2)
        self.score_button = button("Score this measurement", state.add_scores)
        self.threshold_button = button("Choose a threshold", self._to_threshold)
        self.sort_button = button("Show highest first", self._sort)
        for each in (self.train_button, self.score_button, self.threshold_button, self.sort_button):
            each.setMinimumHeight(30)
        self._next = row(self.threshold_button, self.sort_button, stretch=None)
        self._task_row = named("Task", self.task)
        self.expert = _Expert(workspace)
        self.advanced = folded("Advanced", self.expert)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 4, 0, 0)
        layout.setSpacing(4)
        for widget in (
            self._task_row,
            self.counts,
            self.train_button,
            self.plot,
            self.confusion,
            self.verdict,
            self.model,
            self.score_button,
            self._next,
            self.message,
            self.advanced,
        ):
            layout.addWidget(widget, 1000 * (widget is self.plot))
        layout.addStretch(1)

    def refresh(self) -> None:
        state, events = self._state, self._workspace.events
        current, training = events.current, bool(state.training.doing)
        tasks = state.tasks
        self.task.offer([(task, task) for task in tasks], state.task)
        self._task_row.setVisible(bool(tasks))
        obstacle, sources = state.training_obstacle(), state.sources
        counts = "{:,} yes and {:,} no".format(*state.label_counts())
        where = sources[0].path.name if len(sources) == 1 else f"{len(sources)} open measurements"
        counts += "." if sources == [current] else f" in {where}."
        self.counts.say(counts if training or not obstacle else obstacle)
        enable(self.train_button, obstacle, "Learn this task from every open measurement")

        self.plot.show_epochs(state.epochs)
        validation = {} if training or state.model is None else state.model.record.get("validation")
        figures = validation or (state.epochs[-1] if training and state.epochs else {})
        self._show_confusion(figures.get("confusion"))
        self.verdict.say(_verdict(validation or {}))
        self.model.show_file(state.model_path, "none yet", current.path if current else None)
        scored, busy = state.score is not None, ("It is under way." if state.scoring.doing else "")
        enable(self.score_button, state.model_obstacle() or busy, "Add its scores as a feature")
        self.score_button.setVisible(not scored)
        self._next.setVisible(scored)
        self.message.say(state.message)
        self.expert.refresh()

    def _show_confusion(self, counts: list[list[int]] | None) -> None:
        self.confusion.setVisible(counts is not None)
        if counts is not None:
            rows = [
                [f"Labelled {word}", f"{counts[label][1]:,}", f"{counts[label][0]:,}"]
                for word, label in (("yes", 1), ("no", 0))
            ]
            if rows != self.confusion.rows:
                self.confusion.fill(rows, ["Held out", "Score > 0.5", "Score ≤ 0.5"])

    def _to_threshold(self) -> None:
        if score := self._state.score:
            self._workspace.threshold.judge(score)
            self._workspace.open_dock("Threshold")

    def _sort(self) -> None:
        self._workspace.queue.set_sort(self._state.score, descending=True)


class _Expert(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._state = state = workspace.classify
        self.network = Choice(
            "The network", lambda name: state.set_training_options(architecture=name)
        )
        self.channel = Choice(
            "What it looks at", lambda name: state.set_training_options(channel=name)
        )
        self.start = Choice(
            "Train a model further", lambda at: state.set_training_options(start_from=at)
        )
        self.rate = Choice(
            "The learning rate", lambda rate: state.set_training_options(learning_rate=rate)
        )
        self.screen_button = button("Screen", state.screen)
        self.onnx_button = button("Export as ONNX…", self._export)
        self.plot = Plot(120, "Learning rate", "Loss")
        self.plot.plotItem.setLogMode(x=True)
        self.plot.plotItem.getAxis("bottom").setStyle(maxTextLevel=0)
        self.curve = self.plot.plotItem.plot(pen=pg.mkPen(BLUE, width=2))
        self.best = self.plot.plotItem.addLine(x=0, pen=pg.mkPen(ORANGE, width=2))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(
            column(
                named("Network", self.network),
                named("Images", self.channel),
                named("Start", self.start),
                named("Rate", self.rate, self.screen_button),
                self.plot,
                self.onnx_button,
            )
        )

    def refresh(self) -> None:
        state, training_options, events = (
            self._state,
            self._state.training_options,
            self._state.events.current,
        )
        self.network.offer(
            [(d.title, name) for name, d in DESIGNS.items()], training_options.architecture
        )
        channels = [(name.capitalize(), name) for name in (events.channels if events else ())]
        self.channel.offer([("As suits the network", None), *channels], training_options.channel)
        starts: dict[Any, str] = {None: "From nothing", "doublets": "From the doublet model"}
        for path in (training_options.start_from, state.model_path):
            if isinstance(path, Path):
                starts[path] = f"From {path.name}"
        self.start.offer(
            [(text, start) for start, text in starts.items()], training_options.start_from
        )
        for choice in (self.network, self.channel):
            choice.setEnabled(training_options.start_from is None)
        rates = [
            (f"{r:g}", r) for r in sorted({*_RATES, training_options.learning_rate or _RATES[0]})
        ]
        self.rate.offer([("As suits the network", None), *rates], training_options.learning_rate)
        enable(
            self.screen_button, state.training_obstacle(), "Try learning rates, and take the best"
        )
        enable(
            self.onnx_button,
            "There is no model yet." if state.model is None else "",
            "For a sorter",
        )
        self.plot.setVisible(state.screening is not None)
        if state.screening is not None:
            self.curve.setData(state.screening.rates, state.screening.losses)
            self.best.setValue(np.log10(state.screening.best))

    def _export(self) -> None:
        if (model := self._state.model_path) is not None:
            suggestion = model.with_suffix(".onnx")
            if path := ask_to_save_as(self, "Export the model", suggestion, ".onnx"):
                self._state.export_onnx(path)


def _verdict(validation: dict[str, Any]) -> str:
    if validation.get("auc") is None:
        return " ".join(validation.get("notes", ()))
    cells = f"{validation['events']:,} held-out cells {_HELD_OUT.get(validation.get('by', ''), '')}"
    figures = f"Accuracy {validation['accuracy']:.1%}, AUC {validation['auc']:.3f}"
    return " ".join([f"{figures}, on {cells.strip()}.", *validation.get("notes", ())])
