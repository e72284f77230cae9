"""The Label dock: a class for each cell, by key, by page or by gate."""

from typing import Any

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QApplication, QCheckBox, QLabel, QLineEdit, QProgressBar, QSizePolicy

from napari_holotomo.core.wording import plural
from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE
from napari_holotomo.gui.events.dock import EMPTY
from napari_holotomo.gui.label.assist_panel import LabelAssist
from napari_holotomo.gui.label.buttons import LabelButtons
from napari_holotomo.gui.label.classes_panel import ClassesPanel
from napari_holotomo.gui.label.dctag_offer import DctagOffer
from napari_holotomo.gui.label.exchange_panel import LabelExchange
from napari_holotomo.gui.label.people_panel import PeoplePanel
from napari_holotomo.gui.label.text import label_text
from napari_holotomo.gui.label.totals import Totals
from napari_holotomo.gui.shell.dock import Dock
from napari_holotomo.gui.widgets.basics import (
    Line,
    Text,
    button,
    column,
    confirm,
    enable,
    folded,
    row,
)
from napari_holotomo.gui.widgets.choice import Choice, GateChoice
from napari_holotomo.gui.widgets.keys import Keys, is_text_box

_LAYOUT_MS = 200  # for a section to unfold and get its figures
_CLASSES_TIP = "Add, rename, merge or delete classes. A task is one question, with its classes."
_PEOPLE_TIP = "Have a second person label some cells again, and see how well you agree"
_GATE_TIP = "Give all cells in a gate the same class at once"
_FILES_TIP = "Save the labels or the labelled cells, or read labels from another file"


class LabelDock(Dock):
    title = "Label"

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer)
        workspace = self.workspace
        self._state, self._queue = state, queue = workspace.events, workspace.queue
        self._labelling = labelling = workspace.labelling
        self._naming = self._in_grid = False

        self.hint, self.failure = Text(), Text(bold=True)
        self.retry_button = button("Try again", labelling.resume, "Go on from the same cell")
        self.task = Choice("The question that you are answering", state.set_task)
        self.new_button = button("New…", self._ask_for_name, "Another task for this measurement")
        self.task_name = QLineEdit()
        self.task_name.setPlaceholderText("One name, or several with commas")
        self.task_name.returnPressed.connect(self._add_task)
        self.start_button = button("Start", self._add_task)
        self._tasks = row(QLabel("Task"), self.task, self.new_button, stretch=1)
        self.refusal = Text(bold=True)
        self._new = column(row(self.task_name, self.start_button), self.refusal)
        self.restore_button = button("Bring back the deleted task", labelling.restore_task)
        self.opinion = Text(bold=True)
        self.finish_button = button("Finish", self._finish_opinion, "Show everyone's labels again")
        self._opinion = row(self.opinion, self.finish_button)

        self.place, self.cell, self.message, self.counts = Line(True), Line(), Line(True, 2), Line()
        self.dispute, self.totals, self._totals = Text(), Line(), Totals(workspace)
        self.next_button = button("", self._go_on)
        self.next_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.next_button.setStyleSheet("font-weight: bold;")
        self.next_button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.progress = QProgressBar()
        self.progress.setTextVisible(False)
        self.progress.setFixedHeight(6)
        keys = {"M": self._more_like_this, "Return": self._enter, "Enter": self._enter}
        self.buttons = LabelButtons(workspace, {**keys})
        self.assist = LabelAssist(workspace)
        self.gate = GateChoice(state)
        self.gate_class = Choice("The class that the gate's cells get", lambda _: None)
        self.gate_button = button("Label all", self._label_gate)
        self.replace = QCheckBox("Replace the labels that they have")
        whole = row(row(self.gate, self.gate_class, stretch=None), self.gate_button)
        self.whole_gate = folded("Label a whole gate", whole, self.replace, tip=_GATE_TIP)
        self.classes = ClassesPanel(workspace, self._return_to_keys)
        self.people = PeoplePanel(workspace, self._return_to_keys)
        self.classes_section = folded("Classes and tasks", self.classes, tip=_CLASSES_TIP)
        self.people_section = folded("Several people", self.people, tip=_PEOPLE_TIP)
        for section in (self.classes_section, self.people_section):
            section.toggled.connect(self._refresh_sections)
        self.people_section.toggleButton().clicked.connect(self._ask_for_person)
        self.dctag = DctagOffer(workspace)
        self.exchange = LabelExchange(workspace)
        self.files = folded("Import and export", self.exchange, tip=_FILES_TIP)
        self.user = QLineEdit(labelling.user)
        self.user.setToolTip("It is stored with each label that you make")
        self.user.editingFinished.connect(self._set_user)
        self._user = row(QLabel("Your name"), self.user, stretch=1)
        self._not_blind = column(
            self.assist, self.classes_section, self.people_section, self.whole_gate
        )
        self._work = column(
            *(self.place, self.next_button, self.cell, self.dispute, self.buttons, self.message),
            *(self.progress, self.counts, self.totals, self._not_blind),
        )
        for widget in (
            *(self.failure, self.retry_button, self.restore_button),
            *(self.dctag, self._tasks, self._opinion, self.hint),
        ):
            self.body.addWidget(widget)
        self.body.addWidget(self._new)
        self.body.addWidget(self._work)
        self.body.addWidget(self.files)  # labels can be merged in before there is a task
        self.body.addWidget(self._user)
        self.body.addStretch(1)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._keys = Keys(self, self.buttons.by_key)

        for signal in (queue.changed, state.gates_changed, state.samples_changed):
            self.listen(signal, self._refresh_queue)
        self.listen(labelling.changed, self._refresh)
        self.listen(queue.moved, self._refresh_cell)
        for signal in (workspace.assist.changed, workspace.assist.updating.changed):
            self.listen(signal, self.assist.refresh)
        self.watch(self.exchange.refresh, labelling.import_export, state.opening)
        self.follow_theme()
        if isinstance(application := QApplication.instance(), QApplication):
            application.focusChanged.connect(self._refresh_news)

    def on_visibility_changed(self) -> None:
        arrived = self.in_front and not self._keys.active
        self._keys.set_active(self.in_front)
        self._refresh()
        if arrived:  # a text box in a dock behind this one would go on taking the keys
            (self.task_name if self._new.isVisibleTo(self) else self).setFocus()

    def _refresh_queue(self) -> None:
        self.gate.refresh()
        reason = "Choose a gate. The Gates dock draws them." if self._state.gate is None else ""
        enable(self.gate_button, reason, "Label all the gate's events, as one undo step")
        self._refresh()

    def _refresh(self) -> None:
        state, labelling, events = self._state, self._labelling, self._state.current
        named = events is not None and state.task is not None
        self.failure.say(labelling.failure and f"Labelling has stopped. {labelling.failure}")
        self.retry_button.setVisible(bool(labelling.failure))
        opinion, deleted = labelling.opinion, labelling.deleted
        self._tasks.setVisible(named and opinion is None)
        self._not_blind.setVisible(opinion is None)
        self._user.setVisible(named and opinion is None)
        self.files.setVisible(events is not None and opinion is None)
        self._opinion.setVisible(opinion is not None)
        if opinion is not None:
            self.opinion.say(
                f"{opinion.by}'s second opinion on “{opinion.task}”. Other answers are hidden."
            )
        self.restore_button.setVisible(deleted is not None and deleted.task not in labelling.tasks)
        self.refusal.say(labelling.refusal)
        self._work.setVisible(named)
        asking = events is not None and (self._naming or not named) and opinion is None
        if not asking and self.focusWidget() is self.task_name:
            self.setFocus()  # else it would pass to the next text box
        self._new.setVisible(asking)
        if events is None:
            self.hint.say(EMPTY)
        elif asking:
            self.hint.say(
                "What are you looking for? Type one name, such as “doublet”, to answer yes or no "
                "for each cell. Or type several, such as “red cell, lymphocyte, debris”, to choose "
                "between them. Every label is saved at once."
            )
        else:
            self.hint.say("" if events.channels else "It has no images: label a whole gate.")
        self.task.offer([(task, task) for task in labelling.tasks], state.task)
        self.exchange.refresh()
        self.dctag.refresh()
        counts = labelling.counts
        self.counts.say(self._counts_text())
        self.totals.say(self._totals.text() if opinion is None else "")
        self.totals.setVisible(bool(self.totals.said))
        self.progress.setVisible(opinion is None)
        chosen = self.gate_class.currentText()
        names = [(labelling.word(n), labelling.word(n)) for n in labelling.listed]
        self.gate_class.offer(
            names, chosen if chosen in labelling.classes or not names else names[0][0]
        )
        self._refresh_sections()
        total = sum(counts.values())
        self.progress.setUpdatesEnabled(False)  # or Qt would paint the whole window right now
        self.progress.setValue(round(100 - 100 * counts[NONE] / total) if total else 0)
        self.progress.setUpdatesEnabled(True)
        if (in_grid := labelling.grid and self.in_front) != self._in_grid:
            self._in_grid = in_grid
            if in_grid and not self.session.docks.is_arranging:  # the user may have closed it
                self.session.docks.show("Gallery")
        self._refresh_cell()

    def _refresh_sections(self, *_: object) -> None:
        if self.classes_section.isExpanded():
            self.classes.refresh()
        if self.people_section.isExpanded():
            self.people.refresh()

    def _counts_text(self) -> str:
        labelling, counts = self._labelling, self._labelling.counts
        if labelling.opinion is not None:
            more = sum(self.workspace.assist.waiting.values()) if self._queue.ready else 0
            return f"Then {more:,} {plural('cell', more)} in other samples" if more else ""
        if not counts:
            return ""
        shown = [(counts[n], labelling.word(n)) for n in labelling.listed]
        if not labelling.is_yes_no:
            shown = [(sum(count for count, _ in shown), "labelled")]
        rest = UNSURE, DISPUTED if counts[DISPUTED] else NONE  # there is no room for both
        shown += [(counts[n], labelling.word(n)) for n in rest]
        return "   ".join(f"{count:,} {word}" for count, word in shown)

    def _return_to_keys(self) -> None:
        self.setFocus()
        self.scroll_area.ensureVisible(0, 0)

    def _ask_for_person(self) -> None:
        if self.people_section.isExpanded():
            self.people.name.setFocus()
            QTimer.singleShot(2 * _LAYOUT_MS, self._show_agreement)

    def _enter(self) -> None:
        if self.next_button.isHidden():
            self._labelling.confirm_page()
        else:
            self._go_on()

    def _go_on(self) -> None:
        assist = self.workspace.assist
        if assist.waiting:
            assist.go_to_next_sample()
        elif self._labelling.opinion is not None:
            self._finish_opinion()
        else:
            assist.set_order(None)

    def _refresh_next(self) -> None:
        """At the end of a sample, a second opinion or the settling goes on with the next."""
        assist, queue = self.workspace.assist, self._queue
        is_done = queue.ready and (self._labelling.at_end_of_queue or not len(queue.rows))
        self.next_button.setVisible(is_done and assist.is_in_round)
        if is_done:
            last = "Back to all cells" if self._labelling.opinion is None else "See how you agree"
            text = "Go on with the next sample" if assist.waiting else last
            self.next_button.setText(f"{text}\nEnter")

    def _finish_opinion(self) -> None:
        self.workspace.assist.end_opinion()
        self.people_section.expand(animate=False)
        QTimer.singleShot(_LAYOUT_MS, self._show_agreement)

    def _show_agreement(self) -> None:
        self.scroll_area.ensureWidgetVisible(self.people)

    def _refresh_cell(self) -> None:
        state, queue, labelling = self._state, self._queue, self._labelling
        count = len(queue.rows)
        if not queue.ready or not count:
            self.place.say("The queue is empty" if queue.ready else "Putting the cells in order…")
        elif labelling.at_end_of_queue:
            goes_on = self.workspace.assist.is_in_round and self.workspace.assist.waiting
            self.place.say(labelling.ending("this sample" if goes_on else "the queue"))
        elif labelling.grid:
            self.place.say(f"{count - queue.start:,} of {count:,} cells to go")
        elif queue.position is None:
            self.place.say("This cell is not in the queue")
        else:
            self.place.say(f"{count - queue.position:,} of {count:,} cells to go")
        self._refresh_next()
        if self.is_shown and state.current is not None:
            self.cell.say(f"Cell {state.event}: {label_text(self.workspace, state.event)}")
        is_disputed = labelling.label_of(state.event) == DISPUTED  # whose answers need more room
        self.cell.setVisible(not labelling.grid and not is_disputed)
        self.dispute.say(self.cell.said if is_disputed and not labelling.grid else "")
        self.buttons.refresh()
        self.assist.refresh()
        self._refresh_news()

    def _refresh_news(self, *_: object) -> None:
        typing = is_text_box(QApplication.focusWidget())
        off = self.is_shown and (typing or not self.in_front)
        self.message.say(
            "The keys are off. Click here for them." if off else self._labelling.message
        )

    def _more_like_this(self) -> None:
        if self._state.task is not None:
            self.assist.more_like_this()

    def _ask_for_name(self) -> None:
        self._naming = not self._naming
        self._refresh()
        (self.task_name if self._naming else self).setFocus()

    def _add_task(self) -> None:
        if (name := self.task_name.text().strip()) and self._labelling.add_task(name):
            self._naming = False
            self.task_name.clear()
            self._refresh()
            self._return_to_keys()

    def _set_user(self) -> None:
        self._labelling.set_user(self.user.text())
        self.user.setText(self._labelling.user)
        if self.focusWidget() is self.user:
            self.setFocus()

    def _label_gate(self) -> None:
        labelling, replace = self._labelling, self.replace.isChecked()
        name = self.gate_class.currentText()
        if reason := labelling.obstacle():
            labelling.say(reason)
        elif not (count := len(labelling.gate_rows(replace))):
            labelling.say(f"The gate has no {'' if replace else 'unlabelled '}events.")
        else:
            had = count - len(labelling.gate_rows(False))
            question = f'Label {count:,} events {name} in "{self._state.task}"?'
            question += f" {had:,} of them have a label, which this replaces." if had else ""
            asked = labelling.labels, labelling.classes, self._state.gate
            agreed = confirm(self, question)  # another file may finish opening meanwhile
            if agreed and asked == (labelling.labels, labelling.classes, self._state.gate):
                labelling.label_gate(labelling.classes.index(name), replace)

    def _apply_theme(self) -> None:
        super()._apply_theme()
        self.failure.setStyleSheet(self.status.message.styleSheet() + "font-weight: bold;")
