"""The order in which the gallery shows the events, and labelling goes through them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from psygnal import Signal

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import UNSURE
from napari_holotomo.gui.events.queue_order import sorted_rows
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs

_NO_ROWS = np.empty(0, np.int32)
# The filters that release 0.1.0 stored.
_STORED_NUMBERS: dict[int, str | int] = {0: "no", 1: "yes", 2: UNSURE}
_NEXT = 3  # cells after the current one that keep their places, as their images are ready


@dataclass(frozen=True, eq=False)
class CustomOrder:
    """An order that takes the place of the sorted one. `rows` is given the gate's mask.

    Labels record the order by its `name`, unless it is `recorded_as` one of the audit's orders.
    """

    name: str
    doing: str
    rows: Callable[[np.ndarray | None, Progress], np.ndarray]
    recorded_as: str = ""


@dataclass(frozen=True, eq=False)
class _Sorting:
    values: np.ndarray
    descending: bool
    rows: np.ndarray
    trained: np.ndarray


class Queue:
    """`rows` are the events of the selected gate, sorted. They are empty until `ready`.

    `position` is the current event's place in them, or None if it is not among them. The page
    runs from `start`. It turns when the current event leaves it, or, if `anchored`, begins with it.
    With a `custom_order`, the rows that the user has not reached may be rearranged at any time.
    """

    changed = Signal()  # other rows
    moved = Signal()  # other rows, position or page

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.ordering = jobs.new()
        self.sort: str | None = None
        self.descending = False
        # A class's name, or NONE, UNSURE or DISPUTED. Judged once, so labelling moves no cell.
        self.only: str | int | None = None
        self.custom_order: CustomOrder | None = None
        self.rows, self.ready = _NO_ROWS, False
        self.members: np.ndarray | None = None  # the gate's mask
        self.position: int | None = None
        self.has_grown = False  # while `changed` tells only of further events
        self.start, self.page_size, self.anchored = 0, 1, False
        self._events, self._task = events, events.task
        self._sorting: _Sorting | None = None
        self._seen = 0  # places, from the first without a gap
        events.population_changed.connect(self.reorder)
        events.features_changed.connect(self._follow_features)

    @property
    def page(self) -> list[int]:
        return self.between(self.start, self.start + self.page_size)

    @property
    def values(self) -> np.ndarray | None:
        """The feature that the rows are sorted by, for all events."""
        return self._sorting.values if self._sorting and self.ready else None

    def was_trained_on(self, event: int) -> bool:
        """Whether the model whose score sorts the rows was trained on this event."""
        return self._sorting is not None and self.ready and bool(self._sorting.trained[event])

    @property
    def reached(self) -> int:
        """How many of the first rows must stay where they are."""
        return max(self._seen, self.start + self.page_size, (self.position or 0) + 1 + _NEXT)

    def between(self, start: int, stop: int) -> list[int]:
        return list(self.rows[max(start, 0) : max(stop, 0)].tolist())

    def set_sort(self, feature: str | None, descending: bool = False) -> None:
        self.sort, self.descending, self.custom_order = feature, descending, None
        self._events.remember("sort", [feature, descending])
        self.reorder(rewind=True)

    def set_only(self, label: str | int | None) -> None:
        self.only, self.custom_order = label, None
        self._events.remember("only", label)
        self.reorder(rewind=True)

    def set_custom_order(self, custom_order: CustomOrder | None) -> None:
        self.custom_order = custom_order
        self.reorder(rewind=custom_order is not None)

    def rearrange(self, old: np.ndarray, new: np.ndarray) -> bool:
        """Put the same rows in another order. False if that would move any that were reached."""
        if old is not self.rows or not np.array_equal(old[: self.reached], new[: self.reached]):
            return False
        self.rows = new
        self.moved.emit()
        return True

    def set_page(self, size: int, anchored: bool) -> None:
        if (size, anchored) != (self.page_size, self.anchored):
            self.page_size, self.anchored = size, anchored
            if not anchored and self.position is not None:
                self.start = 0  # so that the pages are counted from the first cell
            self.follow_event()

    def go(self, position: int) -> bool:
        """Make that place's event the current one. False if there is no such place."""
        if not 0 <= position < len(self.rows):
            return False
        self.position = position  # spares `follow_event` its search
        self._events.go_to(int(self.rows[position]))
        return True

    def step(self, cells: int) -> bool:
        return self.go(self.start if self.position is None else self.position + cells)

    def turn(self, pages: int) -> bool:
        target = max(0, self.start + pages * self.page_size)
        return target != self.position and self.go(target)

    def follow_growth(self) -> None:
        """Take in the further events. The rows stay in use meanwhile, so labelling can go on."""
        if self.members is not None and (events := self._events.current) is not None:
            self.members = np.pad(self.members, (0, len(events) - len(self.members)))
        self.reorder(has_grown=self.ready)

    def reorder(self, rewind: bool = False, has_grown: bool = False) -> None:
        state, events, before = self._events, self._events.current, self._sorting
        if not has_grown:
            self.rows, self.ready, self.members, self.position = _NO_ROWS, False, None, None
        if events is None:
            self._sorting = None
            self.ordering.cancel()
            self._announce()
            return
        self.sort = self.sort if self.sort in events else None
        if self._lacks_class():
            self.only = None
        gate, sort, descending, only = state.gate, self.sort, self.descending, self.only
        labels, self._task, custom_order = state.labels, state.task, self.custom_order

        def work(progress: Progress) -> tuple[np.ndarray, np.ndarray | None, _Sorting | None]:
            if custom_order is not None:
                members = None if gate is None else events.gates.mask(gate)
                return custom_order.rows(members, progress).astype(np.int32), members, None
            sorting = None if sort is None else _sorted(events, sort, descending, before)
            progress(0, 0)
            if sorting is None:
                rows = np.arange(len(events), dtype=np.int32)[:: -1 if descending else 1]
            else:
                rows = sorting.rows
            kept = members = None if gate is None else events.gates.mask(gate)
            if only is not None and labels is not None:
                index = labels.classes.index(only) if isinstance(only, str) else only
                kept = (labels.indices == index) & (True if members is None else members)
            return rows if kept is None else rows[kept[rows]], members, sorting

        def done(result: tuple[np.ndarray, np.ndarray | None, _Sorting | None]) -> None:
            rows, self.members, self._sorting = result
            if has_grown and state.task:  # no cell may slip in under a key or a click
                reached = self.rows[: self.reached]
                rows = np.concatenate([reached, rows[~np.isin(rows, reached)]])
            self.rows, self.ready, self._seen = rows, True, self._seen if has_grown else 0
            self.position = None if rewind else self._find(state.event)
            if self.position is None:
                self.start = 0
                self.go(0)
            self.has_grown = has_grown
            self.changed.emit()
            self.has_grown = False
            self.follow_event()

        doing = f"Sorting by {events.title_of(sort)}" if sort else "Finding the cells"
        self.ordering.start(custom_order.doing if custom_order else doing, work, done)
        if not has_grown:
            self._announce()

    def _announce(self) -> None:
        self.changed.emit()
        self.moved.emit()

    def follow_measurement(self) -> None:
        self.sort, self.descending = self._events.recall("sort", (None, False))
        only = self._events.recall("only")
        self.only, self.start = _STORED_NUMBERS.get(only, only), 0
        self.reorder()

    def _follow_features(self) -> None:
        if self.custom_order is None:
            self.reorder()
        else:
            self._announce()

    def follow_task(self) -> None:
        if (self.only is not None or self.custom_order) and self._events.task != self._task:
            self.set_custom_order(None)
        elif self.custom_order is None and self._lacks_class():
            self.reorder()

    def _lacks_class(self) -> bool:
        """Whether the filter's class has been renamed or deleted, or is another task's."""
        if not isinstance(self.only, str):
            return False
        return (labels := self._events.labels) is None or self.only not in labels.classes

    def _find(self, event: int) -> int | None:
        if self.position is not None and event in self.rows[self.position :][:1]:
            return self.position
        places = np.flatnonzero(self.rows == event)
        return int(places[0]) if len(places) else None

    def follow_event(self) -> None:
        self.position = self._find(self._events.event)
        if self.position is not None:
            into_page = 0 if self.anchored else (self.position - self.start) % self.page_size
            all_fit = len(self.rows) <= self.page_size and not self.anchored
            self.start = 0 if all_fit else max(0, self.position - into_page)
        if self.ready and self.start <= self._seen:
            self._seen = max(self._seen, self.start + self.page_size)
        self.moved.emit()


def _sorted(events: Events, feature: str, descending: bool, before: _Sorting | None) -> _Sorting:
    values = events[feature]
    if before is not None and before.values is values and before.descending == descending:
        return before
    return _Sorting(
        values, descending, sorted_rows(values, descending), events.added.trained(feature)
    )
