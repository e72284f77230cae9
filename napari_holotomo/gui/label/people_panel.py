"""Several people: a blind second opinion, how well they agree, and settling the rest."""

from collections.abc import Callable

import numpy as np
from qtpy.QtWidgets import QLineEdit, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.agreement import Agreement, agreement
from napari_holotomo.events.labels import DISPUTED
from napari_holotomo.gui.label.state import SETTLING
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, enable, row
from napari_holotomo.gui.widgets.choice import Choice

_SIZES = [(f"{size:,} random cells", size) for size in (100, 200, 500, 1000)]
_DEFAULT_SIZE = 200
_MOST_ROWS = 8  # of the table, before it scrolls


class AgreementState:
    """`result` compares the people of the current task. Without one, `problem` says why."""

    def __init__(self, workspace: Workspace) -> None:
        self.comparing = workspace.jobs.new()
        self.result: Agreement | None = None
        self.problem = ""
        self._workspace, self._compared = workspace, (object(), -1)

    def update(self, shown: Callable[[], None]) -> None:
        events, labels = self._workspace.events.current, self._workspace.labelling.labels
        if events is None or labels is None or self._compared == (labels, labels.revision):
            return
        if self._compared[0] is not labels:
            self.result, self.problem = None, ""
        self._compared = labels, labels.revision

        def work(progress: Progress) -> Agreement | str:
            try:
                return agreement(events, labels.task) if len(labels.people) > 1 else ""
            except HolotomoError as error:
                return str(error)

        def done(answer: Agreement | str) -> None:
            self.result, self.problem = (None, answer) if isinstance(answer, str) else (answer, "")
            shown()

        self.comparing.start("Comparing the answers", work, done)


class PeoplePanel(QWidget):
    """`typed` is called when the user has finished with a text box."""

    def __init__(self, workspace: Workspace, typed: Callable[[], None]) -> None:
        super().__init__()
        self._workspace, self._typed = workspace, typed
        self._agreement = workspace.state_of(AgreementState)
        self._in_table: Agreement | None = None
        self.name = QLineEdit()
        self.name.setPlaceholderText("The second person's name")
        self.name.returnPressed.connect(self._start)
        self.sample = Choice("How many of the labelled cells to show", lambda _: None)
        self.sample.offer([*_SIZES, ("All labelled cells", None)], _DEFAULT_SIZE)
        tip = "Label cells again, without seeing anyone else's answers"
        self.start_button = button("Start a second opinion", self._start, tip)
        self.problem, self.figures, self.axes = Text(bold=True), Text(), Text()
        self.table = QTableWidget()
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.settle_button = button("", self._settle)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(4)
        for widget in (
            *(self.figures, self.settle_button, self.axes, self.table),
            *(self.name, row(self.sample, self.start_button), self.problem),
        ):
            layout.addWidget(widget)
        self.problem.hide()

    def refresh(self) -> None:
        state, labelling = self._agreement, self._workspace.labelling
        if labelling.opinion is not None:
            return
        state.update(labelling.changed.emit)
        result, disputed = state.result, labelling.counts.get(DISPUTED, 0)
        self.figures.say(state.problem if result is None else agreement_text(result))
        self.settle_button.setVisible(result is not None or disputed > 0)
        self.settle_button.setText(f"Settle the disagreements ({disputed:,})")
        tip = "Go through them. Until then they count in no class, and train no model."
        enable(self.settle_button, "" if disputed else "None is open.", tip)
        self.table.setVisible(result is not None)
        self.axes.say("" if result is None else _axes_text(result))
        if result is not None and result is not self._in_table:
            self._fill_table(result)

    def _fill_table(self, result: Agreement) -> None:
        self._in_table, table, counts = result, self.table, result.confusion
        used = np.flatnonzero(counts.sum(0) + counts.sum(1))
        table.setRowCount(len(used))
        table.setColumnCount(len(used))
        table.setHorizontalHeaderLabels([result.classes[n] for n in used])
        table.setVerticalHeaderLabels([result.classes[n] for n in used])
        for (line, place), count in np.ndenumerate(counts[np.ix_(used, used)]):
            item = QTableWidgetItem(f"{count:,}" if count else "·")
            font = item.font()
            font.setBold(line != place and bool(count))
            item.setFont(font)
            table.setItem(line, place, item)
        table.resizeColumnsToContents()
        table.resizeRowsToContents()
        table.setFixedHeight((min(len(used), _MOST_ROWS) + 2) * table.rowHeight(0))

    def _start(self) -> None:
        size = self.sample.options[self.sample.currentIndex()][1]
        problem = self._workspace.assist.start_opinion(self.name.text(), size)
        self.problem.say(problem)
        if not problem:
            self._typed()

    def _settle(self) -> None:
        self._workspace.labelling.set_grid(False)  # the single view says who answered what
        self._workspace.assist.set_order(SETTLING)
        self._typed()


def agreement_text(result: Agreement) -> str:
    counts, names = result.confusion, result.classes
    people = " and ".join([", ".join(result.people[:-1]), result.people[-1]])
    same, total = int(np.trace(counts)), int(counts.sum())
    what = "cells" if len(result.people) == 2 else "pairs of answers"
    text = f"{people} agree on {same:,} of {total:,} {what} ({same / total:.0%}). "
    if np.isnan(result.kappa):
        return text + "There is no kappa, because only one class was used."
    text += "Kappa is {:.2f} (95% interval {:.2f} to {:.2f}): ".format(
        result.kappa, *result.interval
    )
    text += "1 is full agreement, and 0 is what chance gives."
    mixed = np.triu(counts + counts.T, 1)
    if len(names) > 2 and mixed.any():
        first, second = np.unravel_index(mixed.argmax(), mixed.shape)
        text += f" Most often mixed up: {names[first]} and {names[second]} ({mixed.max():,})."
    return text


def _axes_text(result: Agreement) -> str:
    if len(result.people) > 2:
        return "Every pair of answers to the same cell:"
    return "{}'s answers are the rows, and {}'s the columns:".format(*result.people)
