"""Several people: a blind second opinion, how well they agree, and settling the rest."""

from collections.abc import Callable

import numpy as np
from qtpy.QtWidgets import QLineEdit, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.agreement import Agreement, agreement, agreement_text, people_of
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.gui.widgets.basics import Text, button, enable, row
from napari_holotomo.gui.widgets.choice import Choice

_SIZES = [(f"{size:,} random cells", size) for size in (100, 200, 500, 1000)]
_DEFAULT_SIZE = 200
_MOST_NAMED = 2  # more classes head their columns by number
_MOST_ROWS = 8  # of the table, before it scrolls


class AgreementState:
    """`result` compares the people of the current task, over all labelled samples.

    Without one, `problem` says why.
    """

    def __init__(self, workspace: Workspace) -> None:
        self.comparing = workspace.jobs.new()
        self.result: Agreement | None = None
        self.problem = ""
        self._workspace = workspace
        self._subject: object = None
        self._revision: object = None

    def update(self, shown: Callable[[], None]) -> None:
        state, labels = self._workspace.events, self._workspace.labelling.labels
        if labels is None:
            return
        measurements, task = state.measurements, labels.task
        if (measurements, task) != self._subject:
            self.result, self.problem = None, ""
        elif (labels, labels.revision) == self._revision:
            return
        self._subject, self._revision = (measurements, task), (labels, labels.revision)

        def work(progress: Progress) -> Agreement | str:
            try:
                labelled = [each for each in measurements if each.is_labelled(task)]
                return agreement(labelled, task) if len(people_of(labelled, task)) > 1 else ""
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
        self.sample = Choice("How many labelled cells to show, from all samples", lambda _: None)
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
        result = state.result
        disputed = 0 if result is None else len(result.disputed)
        self.figures.say(state.problem if result is None else agreement_text(result))
        self.settle_button.setVisible(result is not None)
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
        names = heads = [result.classes[n] for n in used]
        if len(used) > _MOST_NAMED:
            heads, names = (
                [str(n + 1) for n in used],
                [f"{n + 1} {result.classes[n]}" for n in used],
            )
        table.setHorizontalHeaderLabels(heads)
        table.setVerticalHeaderLabels(names)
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
        size = self.sample.value
        problem = self._workspace.assist.start_opinion(self.name.text(), size)
        self.problem.say(problem)
        if not problem:
            self._typed()

    def _settle(self) -> None:
        self._workspace.labelling.set_grid(False)  # the single view says who answered what
        self._workspace.assist.start_settling()
        self._typed()


def _axes_text(result: Agreement) -> str:
    if len(result.people) > 2:
        return "Every pair of answers to the same cell:"
    return "{}'s answers are the rows, and {}'s the columns:".format(*result.people)
