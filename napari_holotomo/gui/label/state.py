"""What the labelling keys do. A label goes only to a cell that is on screen."""

import numpy as np
from psygnal import Signal

from napari_holotomo.events.audit import AUDIT, BY_SCORE
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE, Labels
from napari_holotomo.events.tasks.steps import YES_NO
from napari_holotomo.gui.events.pictures import Pictures
from napari_holotomo.gui.events.queue import Queue
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.label.task_state import TaskState
from napari_holotomo.gui.shell.jobs import Jobs

# Orders that no model chooses, so they leave no mark on a label.
SECOND_OPINION, SETTLING = "second opinion", "settling"
_NO_GRID = "Enter confirms a page of the grid."

_MarksKey = tuple[Events | None, Labels | None]


class Labelling(TaskState):
    """In `grid` mode a page's cells are to be `usual`, but for the `marks` that the user clicks.

    A click gives the class `brush`. All three are indices, as in `Labels.indices`.
    """

    about_to_label = Signal()  # a label is about to be stored, and background work should give way

    def __init__(self, jobs: Jobs, events: EventsState, queue: Queue, pictures: Pictures) -> None:
        super().__init__(jobs, events)
        self.grid = False
        self._usual: str | None = "no"  # by name, as a merge changes the indices
        self._brush = ""
        self._queue, self._pictures = queue, pictures
        self._marks: dict[_MarksKey, dict[int, int]] = {}
        self._marked_with: dict[_MarksKey, list[str]] = {}
        jobs.add_unsaved_check(self._unsaved_work)
        events.has_unsaved_work = self._has_marks

    @property
    def marks(self) -> dict[int, int]:
        key, names = (self._events.current, self.labels), self.classes
        marks = self._marks.setdefault(key, {})
        if (before := self._marked_with.get(key)) != names and self.indices is not None:
            self._marked_with[key] = names
            for event, label in list(marks.items()):
                if before and label >= 0 and before[label] in names:
                    marks[event] = names.index(before[label])
                elif label >= 0:
                    del marks[event]
        return marks

    @property
    def usual(self) -> int:
        if self._usual in self.classes:
            return self.classes.index(self._usual)
        return 0 if self.is_yes_no else NONE

    @property
    def chooses_brush(self) -> bool:
        return not self.is_yes_no

    @property
    def brush(self) -> int:
        if self.chooses_brush and self._brush in self.classes:
            return self.classes.index(self._brush)
        return int(self.usual == 0)

    @property
    def unconfirmed(self) -> int:
        return sum(map(len, self._marks.values()))

    def label_of(self, event: int) -> int:
        """An audit hides what a model filled in, because it is there to test the model."""
        return NONE if self._auditing and self.is_filled(event) else super().label_of(event)

    def obstacle(self) -> str:
        """Why nothing at all can be labelled now."""
        if self._events.current is None:
            return "Open a measurement first."
        if self.failure:
            return "Labelling has stopped, as a label could not be saved."
        if self.indices is None:
            return "Name a task first."
        return "" if self._queue.ready else "The cells are not in order yet."

    def set_grid(self, grid: bool, usual: int | None = None) -> None:
        if usual is not None and usual != self.usual:
            if self.is_yes_no:
                self.marks.clear()  # they were exceptions to the other answer
            self._usual = None if usual == NONE else self.word(usual)
            self._brush = "" if self._brush == self._usual else self._brush
        self.grid = grid
        self._events.remember("grid", [grid, self._usual])
        self._pictures.peek(None)
        self._queue.set_page(self._queue.page_size, grid)
        self.say("")

    def label(self, label: int) -> None:
        """Label the cell on the canvas and, unless that clears it, go to the next.

        In the grid, choose the class that a click gives.
        """
        if self.grid and self.chooses_brush and 0 <= label < len(self.legend):
            self._brush = self.word(label)
            self.say("")
            return
        self.about_to_label.emit()
        event = self._events.event
        if reason := self.obstacle() or self._why_not_labelled(label):
            self.say(f"Not labelled. {reason}")
        elif self._store([event], label, self._label_origin("key")):
            self.message = f"Cell {event}: {'cleared' if label == NONE else self.word(label)}"
            self.at_end_of_queue = label != NONE and not self._queue.step(1)
            self._events.labels_changed.emit()

    def mark(self, event: int, unsure: bool = False) -> None:
        """Make a cell of the page an exception, or take that back."""
        flipped = self.usual if self.label_of(event) == self.brush else self.brush
        wanted, had = UNSURE if unsure else flipped, self.marks.pop(event, None)
        if had is None or (self.chooses_brush and had != wanted):
            self.marks[event] = wanted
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
        given = {event: self._confirmed(event) for event in seen}
        rows = [event for event, label in given.items() if label is not None]
        codes = np.array([given[event] for event in rows], np.int8)
        if self._auditing:  # which would otherwise end at the first event without an image
            bare = [e for e in page if crops.get(e, True) is None and self.label_of(e) == NONE]
            rows, codes = rows + bare, np.append(codes, np.full(len(bare), UNSURE, np.int8))
        if not self._store(rows, codes, self._label_origin("grid")):
            return
        for event in rows:
            self.marks.pop(event, None)
        self.message = f"Page: {self._tally(codes) or 'nothing new'}."
        if unseen:
            self.message += f" {unseen} were not on screen, and got no label."
        else:
            self.at_end_of_queue = not self._queue.turn(1)
        self._events.labels_changed.emit()

    def gate_rows(self, replace: bool) -> np.ndarray:
        """The events that labelling the whole gate would reach."""
        members = self._queue.members
        if members is None or self.indices is None:
            return np.empty(0, int)
        return np.flatnonzero(members if replace else members & (self.indices == NONE))

    def label_gate(self, label: int, replace: bool = False) -> None:
        state = self._events
        if self.obstacle() or state.current is None or state.gate is None:
            return
        names = self.classes
        self._read_labels()
        if names != self.classes:  # another window has changed what `label` means
            self.reload()
            return
        rows, name = self.gate_rows(replace), state.current.gates[state.gate].label
        by = f", {BY_SCORE}" if self._gated_by_score() else ""
        if self._store(rows, label, f"gate {name}{by}"):
            self.message = f"Gate {name}: {len(rows):,} {self.word(label)}"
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
        if events is None or self.indices is None or not events.channels:
            return np.empty(0, int)
        is_open = self.indices[rows] == (DISPUTED if self._order == SETTLING else NONE)
        if self._auditing:
            is_open |= self.filled[rows]
        pictured = len(events.channel(self._events.channel).frames)
        return np.flatnonzero(is_open & (rows < pictured))

    def ending(self, of: str) -> str:
        left = len(self.unlabelled())
        if self._order == SETTLING:
            return f"End of {of}: " + (f"{left:,} left open" if left else "all settled")
        return f"End of {of}: " + (f"{left:,} left unlabelled" if left else "all labelled")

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
    def _order(self) -> str | None:
        return None if self._queue.custom_order is None else self._queue.custom_order.name

    @property
    def _auditing(self) -> bool:
        return self._order == AUDIT

    def _confirmed(self, event: int) -> int | None:
        """What confirming the page gives a cell that was seen. None if it stays as it is."""
        if event in self.marks:
            return self.marks[event]
        if (label := self.label_of(event)) == NONE:
            return None if self.usual == NONE else self.usual
        return label if self.is_filled(event) else None

    def _tally(self, codes: np.ndarray) -> str:
        counts = {n: np.count_nonzero(codes == n) for n in (*self.listed, UNSURE, NONE)}
        return ", ".join(f"{count} {self.word(n)}" for n, count in counts.items() if count)

    def _label_origin(self, means: str) -> str:
        """How a label was made, for the record: the `means`, and any order that biases it."""
        custom_order, sort = self._queue.custom_order, self._queue.sort
        if self._order in (SECOND_OPINION, SETTLING):
            return means
        if custom_order is not None and custom_order.name != AUDIT:
            return f"{means}, {custom_order.recorded_as or custom_order.name}"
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

    def _why_not_labelled(self, label: int) -> str:
        view = self._pictures.view
        if self.grid:
            return "Click the exceptions, and press Enter."
        if reason := self._no_images():
            return reason
        if self.at_end_of_queue and label != NONE:
            return "Press ← to change the last cell."
        if view is not None and view.missing_reason:
            if not self._auditing:
                return view.missing_reason
            passes = label in (UNSURE, NONE) and view.event == self._events.event
            return "" if passes else f"Press U to go on. {view.missing_reason}"
        if (
            view is None
            or view.event != self._events.event
            or view is not self._pictures.drawn_view()
        ):
            return "The cell was not on screen."
        return ""

    def _turn(self, how: str) -> None:
        labels, before = self.labels, self.indices
        if reason := self.obstacle():
            self.say(reason)
        elif (rows := self._attempt(getattr(labels, how))) is None:
            self.say(self.message if self.failure else f"There is nothing to {how}.")
        elif not len(rows):
            self.message = f"{how.capitalize()}ne: a change to the task or its classes"
            self._follow_tasks(labels)
        else:
            self._read_labels()
            if self.grid and before is not None and len(rows) <= self._queue.page_size:
                for event in rows.tolist():  # the clicks come back, to be put right
                    self.marks.pop(event, None)
                    clicked = before[event] != self.usual or self.label_of(event) != NONE
                    if how == "undo" and clicked and before[event] not in (NONE, DISPUTED):
                        self.marks[event] = int(before[event])
            what = f"{len(rows):,} labels"
            if len(rows) == 1:
                what = f"cell {rows[0]} is {self.word(self.label_of(rows[0]))} again"
            self.message, self.at_end_of_queue = f"{how.capitalize()}ne: {what}", False
            places = np.flatnonzero(np.isin(self._queue.rows, rows))
            self._events.go_to(int(self._queue.rows[places[0]] if len(places) else rows[0]))
            self._events.labels_changed.emit()

    def follow_measurement(self) -> None:
        super().follow_measurement()
        state = self._events
        self.grid, usual = state.recall("grid", (False, "no"))
        self._usual = YES_NO[usual] if isinstance(usual, int) else usual  # 0.1.0 stored a number
        self._queue.anchored = self.grid
        self._forget_marks()

    def follow_growth(self, earlier: Events) -> None:
        """The cells have kept their rows, so the clicks that are not confirmed yet stay too."""
        marks, was_at_end = self._marks.get((earlier, self.labels), {}), self.at_end_of_queue
        self._forget_marks()
        self._read_labels()
        self.marks.update(marks)
        self.at_end_of_queue = was_at_end
        self.changed.emit()

    def leave_end(self) -> None:
        """The user has moved to another cell, so the keys label again."""
        self.at_end_of_queue = False

    def follow_queue(self) -> None:
        """Whoever was waiting at the end goes on to the cells that have come."""
        if self._queue.has_grown and self.at_end_of_queue:
            fits = self.grid and NONE in map(self.label_of, self._queue.page)
            move = self._queue.turn if self.grid else self._queue.step
            self.at_end_of_queue = not (fits or move(1))
            self.changed.emit()
        else:
            self.leave_end()

    def _has_marks(self, events: Events) -> bool:
        return any(marks for (marked, _), marks in self._marks.items() if marked is events)

    def _forget_marks(self) -> None:
        for key in [key for key in self._marks if not self._events.is_open(key[0])]:
            del self._marks[key]
            self._marked_with.pop(key, None)

    def _unsaved_work(self) -> str:
        if clicks := self.unconfirmed:
            return f"Cells that you clicked in the grid are not confirmed ({clicks})."
        return ""
