"""What the labelling keys do. A label goes only to a cell that is on screen."""

import numpy as np
from psygnal import Signal

from napari_holotomo.events.audit import AUDIT, BY_SCORE
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import Label
from napari_holotomo.gui.events.pictures import Pictures
from napari_holotomo.gui.events.queue import Queue
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.label.task_state import TaskState
from napari_holotomo.gui.shell.jobs import Jobs

WORDS = {Label.YES: "yes", Label.NO: "no", Label.UNSURE: "unsure", Label.NONE: "unlabelled"}
_NO_GRID = "Enter confirms a page of the grid."


class Labelling(TaskState):
    """In `grid` mode a page's cells are to be `usual`, but for the `marks` that the user clicks."""

    about_to_label = Signal()  # a label is about to be stored, and background work should give way

    def __init__(self, jobs: Jobs, events: EventsState, queue: Queue, pictures: Pictures) -> None:
        super().__init__(jobs, events)
        self.grid, self.usual = False, Label.NO
        self._queue, self._pictures = queue, pictures
        self._marks: dict[tuple[Events | None, str | None], dict[int, Label]] = {}
        jobs.add_unsaved_check(self._unsaved_work)

    @property
    def marks(self) -> dict[int, Label]:
        return self._marks.setdefault((self._events.current, self._events.task), {})

    @property
    def unconfirmed(self) -> int:
        return sum(map(len, self._marks.values()))

    def obstacle(self) -> str:
        """Why nothing at all can be labelled now."""
        if self._events.current is None:
            return "Open a measurement first."
        if self.failure:
            return "Labelling has stopped, as a label could not be saved."
        if self.codes is None:
            return "Name a task first."
        return "" if self._queue.ready else "The cells are not in order yet."

    def set_grid(self, grid: bool, usual: Label | None = None) -> None:
        if usual not in (None, self.usual):
            self.marks.clear()  # they were exceptions to the other answer
        self.grid, self.usual = grid, self.usual if usual is None else usual
        self._events.remember("grid", [self.grid, int(self.usual)])
        self._pictures.peek(None)
        self._queue.set_page(self._queue.page_size, grid)
        self.say("")

    def label(self, label: Label) -> None:
        """Label the cell on the canvas and, unless that clears it, go to the next."""
        self.about_to_label.emit()
        event = self._events.event
        if reason := self.obstacle() or self._why_not_labelled(label):
            self.say(f"Not labelled. {reason}")
        elif self._store([event], label, self._label_origin("key")):
            self.message = f"Cell {event}: {'cleared' if label is Label.NONE else WORDS[label]}"
            self.at_end_of_queue = label is not Label.NONE and not self._queue.step(1)
            self._events.labels_changed.emit()

    def mark(self, event: int, unsure: bool = False) -> None:
        """Make a cell of the page an exception, or take that back."""
        if self.marks.pop(event, None) is None:
            other = Label(1 - self.usual)
            flipped = self.usual if self.label_of(event) is other else other
            self.marks[event] = Label.UNSURE if unsure else flipped
        self.at_end_of_queue = False
        self.changed.emit()

    def confirm_page(self) -> None:
        """Label the drawn cells as one step. Those with a label keep it, unless clicked."""
        if reason := self.obstacle() or self._no_images() or ("" if self.grid else _NO_GRID):
            self.say(f"Not labelled. {reason}")
            return
        self.about_to_label.emit()
        self._read_labels()  # another window may just have labelled some
        page, drawn, crops = self._queue.page, self._pictures.drawn_crops(), self._pictures.crops
        seen = [event for event in page if event in drawn]
        unseen = sum(crops.get(event, True) is not None for event in page) - len(seen)
        if unseen and not seen:
            self.say("Not labelled. The page was not on screen yet.")
            return
        rows = [e for e in seen if e in self.marks or self.label_of(e) is Label.NONE]
        codes = np.array([self.marks.get(event, self.usual) for event in rows], np.int8)
        if self._auditing:  # which would otherwise end at the first event without an image
            bare = [
                e for e in page if crops.get(e, True) is None and self.label_of(e) is Label.NONE
            ]
            rows, codes = rows + bare, np.append(codes, np.full(len(bare), Label.UNSURE, np.int8))
        if not self._store(rows, codes, self._label_origin("grid")):
            return
        for event in rows:
            self.marks.pop(event, None)
        self.message = f"Page: {_tally(codes) or 'nothing new'}."
        if unseen:
            self.message += f" {unseen} were not on screen, and got no label."
        else:
            self.at_end_of_queue = not self._queue.turn(1)
        self._events.labels_changed.emit()

    def gate_rows(self, replace: bool) -> np.ndarray:
        """The events that labelling the whole gate would reach."""
        members = self._queue.members
        if members is None or self.codes is None:
            return np.empty(0, int)
        return np.flatnonzero(members if replace else members & (self.codes == Label.NONE))

    def label_gate(self, label: Label, replace: bool = False) -> None:
        state = self._events
        if self.obstacle() or state.current is None or state.gate is None:
            return
        self._read_labels()
        rows, name = self.gate_rows(replace), state.current.gates[state.gate].label
        by = f", {BY_SCORE}" if self._gated_by_score() else ""
        if self._store(rows, label, f"gate {name}{by}"):
            self.message = f"Gate {name}: {len(rows):,} {WORDS[label]}"
            state.labels_changed.emit()

    def skip(self, direction: int) -> None:
        """To the next cell or page, or with -1 to the one before."""
        if self.at_end_of_queue and direction < 0:
            self.at_end_of_queue = False
        elif not (self._queue.turn if self.grid else self._queue.step)(direction):
            self.at_end_of_queue = direction > 0 and self._queue.ready
        self.say("")

    def unlabelled(self) -> np.ndarray:
        """The places in the queue whose cells have an image and no label."""
        events, rows = self._events.current, self._queue.rows
        if events is None or self.codes is None or not events.channels:
            return np.empty(0, int)
        pictured = len(events.channel(self._events.channel).frames)
        return np.flatnonzero((self.codes[rows] == Label.NONE) & (rows < pictured))

    def ending(self) -> str:
        left = len(self.unlabelled())
        return "End of the queue: " + (f"{left:,} left unlabelled" if left else "all labelled")

    def next_unlabelled(self, direction: int = 1) -> None:
        """Go to the next cell without a label. At the end of the queue, start again."""
        if not len(places := self.unlabelled()):
            self.say(self.obstacle() or "No cell of the queue is left to label.")
            return
        here = -1 if self._queue.position is None else self._queue.position
        index = np.searchsorted(places, here + (direction > 0)) - (direction < 0)
        self.at_end_of_queue = False
        self._queue.go(int(places[index % len(places)]))
        self.say("")

    def undo(self) -> None:
        self._turn("undo")

    def redo(self) -> None:
        self._turn("redo")

    @property
    def _auditing(self) -> bool:
        return self._queue.custom_order is not None and self._queue.custom_order.name == AUDIT

    def _label_origin(self, means: str) -> str:
        """How a label was made, for the record: the `means`, and any order that biases it."""
        custom_order, sort = self._queue.custom_order, self._queue.sort
        if custom_order is not None and custom_order.name != AUDIT:
            return f"{means}, {custom_order.name}"
        if self._gated_by_score() or (custom_order is None and sort and self._is_score(sort)):
            return f"{means}, {BY_SCORE}"  # an audit within that gate stands for the gate alone
        return means if custom_order is None else f"{means}, {AUDIT}"

    def _gated_by_score(self) -> bool:
        events, gate = self._events.current, self._events.gate
        line = () if events is None else events.gates.lineage(gate)
        return any(self._is_score(feature) for each in line for feature in each.features)

    def _is_score(self, feature: str) -> bool:
        events = self._events.current
        return feature.startswith("ml_") or (events is not None and feature in events.added)

    def _no_images(self) -> str:
        return "" if self._events.channel else "This file has no images. Label a whole gate."

    def _why_not_labelled(self, label: Label) -> str:
        view = self._pictures.view
        if self.grid:
            return "Click the exceptions, and press Enter."
        if reason := self._no_images():
            return reason
        if self.at_end_of_queue and label is not Label.NONE:
            return "Press ← to change the last cell."
        if view is not None and view.missing_reason:
            if not self._auditing:
                return view.missing_reason
            passes = label in (Label.UNSURE, Label.NONE) and view.event == self._events.event
            return "" if passes else f"Press U to go on. {view.missing_reason}"
        if (
            view is None
            or view.event != self._events.event
            or view is not self._pictures.drawn_view()
        ):
            return "The cell was not on screen."
        return ""

    def _turn(self, how: str) -> None:
        labels, before = self._seen[0], self.codes
        if reason := self.obstacle():
            self.say(reason)
        elif (rows := self._attempt(getattr(labels, how))) is None or not len(rows):
            self.say(self.message if self.failure else f"There is nothing to {how}.")
        else:
            self._read_labels()
            if self.grid and before is not None and len(rows) <= self._queue.page_size:
                for event in rows.tolist():  # the clicks come back, to be put right
                    self.marks.pop(event, None)
                    clicked = before[event] != self.usual or self.label_of(event) != Label.NONE
                    if how == "undo" and clicked and before[event] != Label.NONE:
                        self.marks[event] = Label(before[event])
            what = f"{len(rows):,} labels"
            if len(rows) == 1:
                what = f"cell {rows[0]} is {WORDS[self.label_of(rows[0])]} again"
            self.message, self.at_end_of_queue = f"{how.capitalize()}ne: {what}", False
            places = np.flatnonzero(np.isin(self._queue.rows, rows))
            self._events.go_to(int(self._queue.rows[places[0]] if len(places) else rows[0]))
            self._events.labels_changed.emit()

    def follow_measurement(self) -> None:
        super().follow_measurement()
        state = self._events
        self.grid, usual = state.recall("grid", (False, Label.NO))
        self.usual, self._queue.anchored = Label(usual), self.grid
        self._marks = {
            key: marks for key, marks in self._marks.items() if key[0] in state.measurements
        }

    def leave_end(self) -> None:
        """The user has moved to another cell, so the keys label again."""
        self.at_end_of_queue = False

    def _unsaved_work(self) -> str:
        if clicks := self.unconfirmed:
            return f"Cells that you clicked in the grid are not confirmed ({clicks})."
        return ""


def _tally(codes: np.ndarray) -> str:
    counts = {word: np.count_nonzero(codes == label) for label, word in WORDS.items()}
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count)
