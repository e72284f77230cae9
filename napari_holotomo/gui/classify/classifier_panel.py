"""The Classify dock's first page: train a model, see how good it is, and score with it."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyqtgraph as pg
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_holotomo.classify.verdict import verdict
from napari_holotomo.events.audit import DISPUTED
from napari_holotomo.events.thresholds import Question
from napari_holotomo.gui.classify.confusion_table import ConfusionTable
from napari_holotomo.gui.events.queue import CustomOrder
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import (
    Text,
    ask_to_save_as,
    button,
    column,
    enable,
    folded,
    row,
    tooltip,
)
from napari_holotomo.gui.widgets.choice import Choice, named
from napari_holotomo.gui.widgets.file_row import FileRow
from napari_holotomo.gui.widgets.loss_plot import LossPlot
from napari_holotomo.gui.widgets.plots import BLUE, ORANGE, Plot
from napari_holotomo.learning.classifier.designs import DESIGNS

_RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2)
_CONFIDENCES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_LOSS_TIP = (
    "Loss is the model's error, which falls as it learns. Validation is on cells that it does not "
    "learn from."
)
_VERDICT_TIP = (
    "Held-out cells are labelled cells that the model did not learn from. Accuracy is the share of "
    "them that it gets right, with a 95% interval. Balanced accuracy counts each class equally. "
    "The AUC is 1 if the scores separate the classes fully, and 0.5 for guessing."
)
_UNSURE_TIP = "A cell whose highest score is below this limit gets no class"
_KEEP_TIP = "Choose how strictly to select these cells, and then export them"


class ClassifierPanel(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._state = workspace, workspace.classify
        state = self._state
        self.task = Choice("The labels to learn from", workspace.events.set_task)
        self.counts, self.verdict, self.message = Text(), Text(), Text()
        self.verdict.setToolTip(tooltip(_VERDICT_TIP))
        self.train_button = button("Train", state.train)
        self.model = FileRow("Model", "Choose a trained classifier", state.choose_model)
        self.plot = LossPlot(130, tooltip(_LOSS_TIP))
        self.confusion = ConfusionTable(self._open_box)
        self.confidence = Choice(tooltip(_UNSURE_TIP), state.set_confidence)
        self._confidence_row = named("Unsure", self.confidence)
        self.score_button = button("Score this measurement", state.add_scores)
        self.keep_buttons = [
            button(f"Keep the {answer} cells", partial(self._to_threshold, answer), _KEEP_TIP)
            for answer in ("yes", "no")
        ]
        self._keep_title = Text(bold=True)
        self._keep = column(self._keep_title, row(*self.keep_buttons, stretch=None))
        self.sort_button = button("", self._sort, "Order the gallery by the model's score")
        for each in (self.train_button, self.score_button, *self.keep_buttons):
            each.setMinimumHeight(30)
        self._next = column(self._keep, self.sort_button)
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
            self._confidence_row,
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
        counts = _counted(state.label_counts())
        where = sources[0].path.name if len(sources) == 1 else f"{len(sources)} open measurements"
        counts += "." if sources == [current] else f" in {where}."
        self.counts.say(counts if training or not obstacle else obstacle)
        enable(self.train_button, obstacle, "Learn this task from every open measurement")

        self._show_figures()
        self.model.show_file(state.model_path, "none yet", current.path if current else None)
        scored, busy = state.score is not None, ("It is under way." if state.scoring.doing else "")
        enable(self.score_button, state.model_obstacle() or busy, "Add its scores as a feature")
        self.score_button.setVisible(not scored)
        has_classes = state.model is not None and not state.model.is_yes_no
        self._next.setVisible(scored)
        self._keep.setVisible(not has_classes)
        self._keep_title.say(f"Choose a threshold for “{state.model_task}”")
        self.sort_button.setText(
            "Show the least sure first" if has_classes else "Show highest first"
        )
        self._confidence_row.setVisible(has_classes)
        limits = sorted({*_CONFIDENCES, state.shown_confidence} - {0})
        options = [("Never", 0.0), *((f"Below a score of {limit:g}", limit) for limit in limits)]
        self.confidence.offer(options, state.shown_confidence)
        self.confidence.setEnabled(not busy)
        self.message.say(state.message)
        self.expert.refresh()

    def _show_figures(self) -> None:
        """A model's figures are shown only under the task that it learnt."""
        state, model = self._state, (None if self._state.training.doing else self._state.model)
        self.plot.show_epochs(state.epochs if state.fits_task else [])
        figures = model.record.get("validation", {}) if model and state.fits_task else {}
        self.confusion.show_counts(model.classes if model else (), figures.get("confusion"))
        if state.model_task and not state.fits_task:
            self.verdict.say(f"The model below is for another task, “{state.model_task}”.")
        else:
            self.verdict.say(" ".join([verdict(figures), *figures.get("notes", ())]).strip())

    def _open_box(self, label: int, called: int) -> None:
        """Show the held-out cells of one box of the confusion matrix in the gallery."""
        from napari_holotomo.classify.prediction import held_out_cells

        state, events = self._state, self._workspace.events
        if (model := state.model) is None or events.current is None:
            return
        count = model.record["validation"]["confusion"][label][called]
        name = f"labelled {model.classes[label]}, and called {model.classes[called]}"
        title, recorded_as = name.capitalize(), "" if label == called else DISPUTED
        for each in (events.current, *events.measurements):
            if len(rows := held_out_cells(each, model, label, called)):
                if each is not events.current:
                    events.choose(each)
                order = CustomOrder(title, "Finding the cells", lambda *_, r=rows: r, recorded_as)
                self._workspace.queue.set_custom_order(order)
                state.message = f"The gallery shows {len(rows):,} of {count:,} cells {name}."
                break
        else:
            absent = "Open the measurements that the model was trained with, to see these cells."
            state.message = absent if count else f"No cell was {name}."
        state.changed.emit()

    def _to_threshold(self, answer: str) -> None:
        if score := self._state.score:
            self._workspace.threshold.judge(score, Question(score, classes=(answer,)))
            self._workspace.open_dock("Threshold")

    def _sort(self) -> None:
        highest_first = self._state.model is None or self._state.model.is_yes_no
        self._workspace.queue.set_sort(self._state.score, descending=highest_first)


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


def _counted(counts: dict[str, int]) -> str:
    if len(counts) != 2:
        return f"{sum(counts.values()):,} labels of {len(counts)} classes"
    return " and ".join(f"{count:,} {name}" for name, count in reversed(counts.items()))
