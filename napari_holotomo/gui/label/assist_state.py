"""The queue in a model's order, kept up to date in the background, and the random audit."""

import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from psygnal import Signal

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.agreement import people_of, shared_opinion_rows
from napari_holotomo.events.audit import (
    AUDIT,
    DISPUTED,
    LIKELIEST,
    SIMILAR,
    UNCERTAIN,
    Audit,
    audit_of,
    seen_indices,
    start_audit,
)
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import DISPUTED as OPEN_DISPUTE
from napari_holotomo.events.labels import NONE
from napari_holotomo.events.tasks.classes import plain_name
from napari_holotomo.gui.events.queue import CustomOrder, Queue
from napari_holotomo.gui.events.queue_order import rearranged
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.label.state import SECOND_OPINION, SETTLING, Labelling
from napari_holotomo.gui.label.task_state import Opinion
from napari_holotomo.gui.shell.jobs import Jobs, Post

if TYPE_CHECKING:
    from napari_holotomo.classify.assist.assistant import Assistant, AuditReport, Search

_PAUSE_S = 0.06  # after a key, for storing the label and drawing the next cell
_MAX_PAUSE_S = 0.4  # keys that come even faster must not stop the model for good
_FIRST_CELLS, _FIRST_S = 20_000, 4.0  # read for the first page, which then stays as it is
_LOOKING = "Looking at the cells"
_PROGRESS_TEXTS = {AUDIT: "Drawing the sample", DISPUTED: "Checking the labels"}
# These orders go through all labelled samples, one after another.
_ROUNDS = {SECOND_OPINION: "Drawing the sample", SETTLING: "Finding the disagreements"}
_RESUMED = (LIKELIEST, UNCERTAIN, SIMILAR, DISPUTED, AUDIT)


class _Found(NamedTuple):
    search: "Search"
    ranked: np.ndarray
    within: np.ndarray | None


class AssistState:
    """`order` is one of the names in `events.audit`, or None for the gallery's own.

    `coming` is one that is being prepared, and `problem` says why one could not be had. `like` is
    the event that others are to resemble, and `sought` the class whose likeliest cells come first.
    `report` holds the model's figures on the `audit`. In a second opinion or while settling,
    `waiting` has the other samples that have cells to go, with their number.
    """

    changed = Signal()

    def __init__(
        self, jobs: Jobs, post: Post, events: EventsState, queue: Queue, labelling: Labelling
    ) -> None:
        self.preparing, self.updating = jobs.new(), jobs.new()
        self.coming: str | None = None
        self.like: int | None = None
        self.sought = "yes"
        self.audit: Audit | None = None
        self.report: AuditReport | None = None
        self.problem = ""
        self.waiting: dict[Events, int] = {}
        self._round_of: list[Events] = []
        self._post, self._events, self._queue, self._labelling = post, events, queue, labelling
        self._assistant: Assistant | None = None
        self._search: tuple[CustomOrder | None, Search] | None = None
        self._is_outdated, self._pause_ends_at = False, 0.0
        self._task, self._no_pause_until = events.task, 0.0
        self._resumed: Sequence[Any] = (None, None, None)
        self.preparing.changed.connect(self._follow_preparing)
        queue.ordering.changed.connect(self._fall_back)
        labelling.about_to_label.connect(self.pause_briefly)

    @property
    def order(self) -> str | None:
        return None if self._queue.custom_order is None else self._queue.custom_order.name

    @property
    def share_read(self) -> float:
        """The share of the queue's unlabelled cells that the model has read."""
        return 1.0 if self._search is None else self._search[1].share_read

    @property
    def is_in_round(self) -> bool:
        """Whether the order goes on through the other samples."""
        return self.order in _ROUNDS

    def set_order(self, order: str | None, like: int | None = None, sought: str = "yes") -> None:
        """With `SIMILAR`, `like` defaults to the current event."""
        if self._labelling.opinion is not None:  # a model's order would tell the others' answers
            return
        self.sought = sought
        state = self._events
        like = (state.event if like is None else like) if order == SIMILAR else None
        unlabelled = self._labelling.label_of(state.event) == NONE
        stays = [state.event] if unlabelled and not self._labelling.grid else []
        self._begin(order, like, stays if like is None else [like])

    def start_opinion(self, name: str, size: int | None) -> str:
        """Start or continue a blind second opinion. If that cannot be done, return why."""
        labels, name = self._labelling.labels, plain_name(name)
        if labels is None or not name:
            return "Type the second person's name first."
        labelled = self._labelled()
        people = people_of(labelled, labels.task)
        name = next((each for each in people if each.casefold() == name.casefold()), name)
        if not people:
            return "Nobody has labelled this task yet."
        if people == [name]:
            return f"Only {name} has labelled this task. Type another person's name."
        opinion = Opinion(labels.task, name, size)
        self._events.choose(_shuffled(labelled)[0])
        self._labelling.set_opinion(opinion)
        self._begin(SECOND_OPINION, None, [])
        return ""

    def start_settling(self) -> None:
        """Begin with the first sample that has an open dispute."""
        for events in self._labelled():
            if len(_disputed_rows(events, self._events.task or "")):
                self._events.choose(events)
                break
        self.set_order(SETTLING)

    def go_to_next_sample(self) -> None:
        order, measurements = self.order, self._events.measurements
        if (events := next((e for e in self.waiting if e in measurements), None)) is not None:
            self._events.choose(events)  # a second opinion goes on by itself
        self.set_order(order)

    def _labelled(self) -> list[Events]:
        task = self._events.task
        return [each for each in self._events.measurements if task and each.is_labelled(task)]

    def end_opinion(self) -> None:
        self._labelling.set_opinion(None)
        self.set_order(None)

    def _begin(self, order: str | None, like: int | None, first: list[int]) -> None:
        """The queue stays in use until a model's order is ready. That starts with `first`."""
        events, task = self._events.current, self._events.task
        self.problem, self.coming, self.waiting = "", None, {}
        self.preparing.cancel()
        if order is None or events is None or task is None:
            self._queue.set_custom_order(None)
            return
        if order in _ROUNDS:
            self._begin_round(order, events, task)
            return
        if order in _PROGRESS_TEXTS:
            self._queue.set_custom_order(
                CustomOrder(order, _PROGRESS_TEXTS[order], partial(self._list, order, events, task))
            )
            return
        sought = self.sought
        gate, before = self._events.gate, (self._events.event, dict(self._labelling.marks))

        def search(within: np.ndarray | None, progress: Progress) -> _Found:
            from napari_holotomo.classify.assist.assistant import Search

            found = Search(self.assistant_of(events), task, order, within, like, sought)
            start, tell = time.monotonic(), partial(self._yield_to_window, progress)
            ranked = found.step(tell)
            while found.read < _FIRST_CELLS and found.share_read < 1:
                if time.monotonic() - start > _FIRST_S:
                    break
                ranked = found.step(tell)
            return _Found(found, ranked, within)

        def done(found: _Found) -> None:
            state, labelling = self._events, self._labelling
            head = first
            if (state.event, labelling.marks) != before:  # the user is at work on these
                head = self._queue.page if labelling.grid else [state.event]
            self.like, self.coming, ready = like, None, [found]

            def rows(within: np.ndarray | None, progress: Progress) -> np.ndarray:
                now = ready.pop() if ready else None
                kept = head
                if now is None or not np.array_equal(np.asarray(now.within), np.asarray(within)):
                    now, kept = search(within, progress), []  # the gate has changed
                progress(0, 0)
                self._search = custom_order, now.search
                wanted = seen_indices(events.labels(task)) == NONE
                wanted[kept] = False
                return np.append(kept, now.ranked[wanted[now.ranked]])

            custom_order = CustomOrder(order, _LOOKING, rows)
            self._queue.set_custom_order(custom_order)

        self.coming = order
        self.preparing.start(
            _LOOKING,
            lambda tell: search(None if gate is None else events.gates.mask(gate), tell),
            done,
        )

    def _begin_round(self, order: str, events: Events, task: str) -> None:
        """The selected gate plays no part, so that no cell is left behind unseen."""
        self._round_of = measurements = self._events.measurements
        opinion, waiting = self._labelling.opinion, self.waiting

        def rows(within: np.ndarray | None, progress: Progress) -> np.ndarray:
            labelled = [each for each in measurements if each.is_labelled(task)]
            if opinion is None:
                left = {each: _disputed_rows(each, task) for each in labelled}
            else:
                drawn = shared_opinion_rows(labelled, task, opinion.by, opinion.size)
                left = {
                    each: own[each.labels(task, by=opinion.by).indices[own] == NONE]
                    for each, own in zip(labelled, drawn, strict=True)
                }
            in_turn = measurements if opinion is None else _shuffled(measurements)
            here = in_turn.index(events)
            others = in_turn[here + 1 :] + in_turn[:here]
            waiting.update({each: len(left[each]) for each in others if len(left.get(each, ()))})
            return left.get(events, np.empty(0, int))

        self._queue.set_custom_order(CustomOrder(order, _ROUNDS[order], rows))

    def _list(
        self, order: str, events: Events, task: str, within: np.ndarray | None, progress: Progress
    ) -> np.ndarray:
        if order == DISPUTED:
            return self.assistant_of(events).disputed(task, within, progress)
        start_audit(events, task)
        drawn = audit_of(events, task, within).order
        return np.asarray(drawn[seen_indices(events.labels(task))[drawn] == NONE])

    def assistant_of(self, events: Events) -> "Assistant":
        from napari_holotomo.classify.assist.assistant import Assistant

        assistant = self._assistant
        if assistant is None or assistant.events is not events:
            assistant = self._assistant = Assistant(events)
        return assistant

    def leave_measurement(self) -> None:
        """Forget the model's order. Call this before the queue follows another measurement."""
        if self._assistant is not None and self._assistant.events is not self._events.current:
            self._assistant = None
        self._resumed = self._events.recall("assist", (None, None, None))
        self._queue.custom_order, self.problem, self.waiting = None, "", {}
        self.preparing.cancel()

    def restore_order(self) -> None:
        order, like, task, *sought = self._resumed
        self.sought = sought[0] if sought else "yes"
        if self._labelling.opinion is not None:
            self._begin(SECOND_OPINION, None, [])
        elif order in _RESUMED and task == self._events.task:
            self._begin(order, like, [self._events.event])

    def follow_labels(self) -> None:
        if self.order == LIKELIEST and self.sought not in self._labelling.classes:
            self.set_order(None)
        if self.is_in_round and self._round_of != self._events.measurements:  # more have opened
            self._begin(self.order, None, [])
        if self._events.task != self._task:
            self.preparing.cancel()
        if self.problem:
            self.problem = ""
            self.changed.emit()
        self._update()

    def _follow_preparing(self) -> None:
        self._task = self._events.task
        if not self.preparing.doing:
            self.coming, self.problem = None, self.preparing.error
        self.changed.emit()

    def follow_queue(self) -> None:
        state = self._events
        if self._queue.ready and self.coming is None:
            state.remember(
                "assist", self.order and [self.order, self.like, state.task, self.sought]
            )
        if not self._queue.ready:
            self.updating.cancel()
            self.audit = self.report = None
        if self.order is None:
            self._search = None
        self._update()
        self.changed.emit()

    def _fall_back(self) -> None:
        """An order that failed or was cancelled must not leave the queue empty."""
        queue = self._queue
        if queue.custom_order is not None and not queue.ready and not queue.ordering.doing:
            self.problem = queue.ordering.error
            queue.set_custom_order(None)

    def pause_briefly(self) -> None:
        self._pause_ends_at = time.monotonic() + _PAUSE_S

    def _yield_to_window(self, progress: Progress, *_: int) -> None:
        """Report progress, after waiting while the user types: Python threads slow the window."""
        start = time.monotonic()
        while self._no_pause_until < (now := time.monotonic()) < self._pause_ends_at:
            if now - start > _MAX_PAUSE_S:
                self._no_pause_until = now + _MAX_PAUSE_S
            else:
                time.sleep(self._pause_ends_at - now)
        progress(0, 0)

    def _update(self) -> None:
        """Update the order or the audit. A running update finishes first, or none ever would."""
        self._is_outdated = True
        if self.updating.doing or not self._queue.ready:
            return
        self._is_outdated = False
        if self.order == AUDIT:
            self._count()
        elif self._search is not None and self._search[0] is self._queue.custom_order:
            self._rank(self._search[1])

    def _rank(self, search: "Search") -> None:
        def done(ranked: np.ndarray) -> None:
            self._is_outdated |= not search.settled
            self._arrange(ranked)
            self.changed.emit()

        self.updating.start(
            "Learning", lambda p: search.step(partial(self._yield_to_window, p)), done
        )

    def _arrange(self, ranked: np.ndarray) -> None:
        queue, count = self._queue, len(self._events.current or ())
        rows, kept = queue.rows, queue.reached

        def work(progress: Progress) -> np.ndarray:
            self._yield_to_window(progress)
            return rearranged(rows, kept, ranked, count)

        def done(new: np.ndarray) -> None:
            if not queue.rearrange(rows, new):  # the user has gone on meanwhile
                self._arrange(ranked)
            elif self._is_outdated:
                self._update()

        self.updating.start("Learning", work, done)

    def _count(self) -> None:
        events, task, within = self._events.current, self._events.task, self._queue.members
        assert events is not None and task is not None
        rows = self._queue.rows

        def take(audit: Audit) -> None:
            if rows is self._queue.rows:
                self.audit = audit
                self.changed.emit()

        def work(progress: Progress) -> "AuditReport":
            self._yield_to_window(progress)
            self._post(partial(take, audit_of(events, task, within)))  # the model takes longer
            assistant = self.assistant_of(events)
            return assistant.report(task, within, partial(self._yield_to_window, progress))

        def done(report: "AuditReport") -> None:
            self.report = report
            take(report.audit)
            if self._is_outdated:
                self._update()

        self.updating.start("Counting", work, done)


def _shuffled(measurements: list[Events]) -> list[Events]:
    """An order that is always the same, and that does not tell a sample's condition."""
    return sorted(measurements, key=lambda events: events.fingerprint)


def _disputed_rows(events: Events, task: str) -> np.ndarray:
    return np.flatnonzero(events.labels(task).indices == OPEN_DISPUTE)
