"""One named yes/no task: its labels, their history, undo and redo."""

import threading
import time
import uuid
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.identities import Places, Rows
from napari_holotomo.io.store.database import Store
from napari_holotomo.io.store.schema import Entry
from napari_holotomo.io.user import user_name


class Label(IntEnum):
    """The label of one event in one task. These numbers are stored.

    Attributes
    ----------
    NONE
        Not labelled (-1).
    NO, YES
        The two classes (0 and 1).
    UNSURE
        Looked at, but counted in neither class (2).
    """

    NONE = -1
    NO = 0
    YES = 1
    UNSURE = 2


class Origin(NamedTuple):
    """How, when and by whom a label was made."""

    how: str
    when: datetime
    user: str


@dataclass(slots=True)
class _Step:
    entry: Entry
    events: np.ndarray
    codes: np.ndarray
    mine: bool  # this window may undo it
    has_unmatched: bool  # labels for cells that are not there now
    live: bool = True
    previous: np.ndarray | None = None  # the steps that had labelled its events before


class Labels:
    """Labels are those of the latest step that touched each event and has not been undone.

    Undo takes back this window's own steps, and the same user's from before it opened. What
    another window labelled meanwhile is never touched.
    """

    def __init__(self, task: str, count: int, store: Store, identities: Rows | Places) -> None:
        self.task = task
        self.user = user_name()
        self._store, self._identities = store, identities
        self._lock = threading.RLock()
        self._codes = np.full(count, Label.NONE, np.int8)
        self._source = np.full(count, -1, np.int32)  # each label's step
        self._entries: list[Entry] = []
        self._steps: list[_Step] = []
        self._step_of: dict[str, int] = {}
        self._undone: list[int] = []
        self._entries, self._read_to = store.entries(task)
        self._own = {entry.id for entry in self._entries if entry.user == self.user}
        self.revision = 0  # grows with every change
        self._replay()

    @property
    def codes(self) -> np.ndarray:
        """Each event's `Label`, as an int8 array."""
        with self._lock:
            self.refresh()
            return self._codes.copy()

    @property
    def values(self) -> np.ndarray:
        """A float for each event: 1 for yes, 0 for no, and NaN for unlabelled or unsure."""
        return np.array([0, 1, np.nan, np.nan])[self.codes]

    @property
    def counts(self) -> dict[Label, int]:
        """The number of events that have each `Label`."""
        codes = self.codes
        return {label: int(np.count_nonzero(codes == np.int8(label))) for label in Label}

    @property
    def has_unmatched(self) -> bool:
        """Whether cells were labelled that are not there now."""
        return any(step.live and step.has_unmatched for step in self._steps)

    @property
    def can_undo(self) -> bool:
        return self._last_own() is not None

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    def __getitem__(self, event: int) -> Label:
        with self._lock:
            self.refresh()
            return Label(self._codes[event])

    def origin(self, event: int) -> Origin | None:
        """Tell how, when and by whom an event was labelled.

        Parameters
        ----------
        event : int
            The event's row, counted from 0.

        Returns
        -------
        Origin or None
            `how`, `when` (in UTC) and `user`. None if the event has no label.
        """
        with self._lock:
            if self[event] is Label.NONE:
                return None
            entry = self._steps[self._source[event]].entry
        return Origin(entry.how, datetime.fromtimestamp(entry.time_ns / 1e9, UTC), entry.user)

    def set(self, events: ArrayLike, value: Any, how: str = "script") -> None:
        """Label events as one undo step, which is on disk when this returns.

        Parameters
        ----------
        events : int, array of int or array of bool
            Rows counted from 0, or a mask with one value for each event.
        value : bool, None, Label or an array
            True is yes and False is no. None or NaN clears the label. Give one value for all these
            events, or one for each.
        how : str
            How the labels were made, for their history.

        Raises
        ------
        HolotomoError
            If a row or a value is not valid, or if the labels cannot be stored.
        """
        rows = self._rows(events)
        codes = _codes(value, len(rows))
        if len(rows):
            stored = self._identities.encode(rows), zlib.compress(codes.tobytes(), 1)
            self._write(how, None, *stored)

    def undo(self) -> np.ndarray | None:
        """Take back your last step. Steps of other users and of other open windows stay.

        Returns
        -------
        ndarray of int or None
            The rows of that step, or None if there is nothing to undo.

        Raises
        ------
        HolotomoError
            If the change cannot be stored.
        """
        with self._lock:
            self.refresh()
            return self._undo_or_redo("undo", self._last_own())

    def redo(self) -> np.ndarray | None:
        """Restore the last step that you undid.

        Returns
        -------
        ndarray of int or None
            The rows of that step, or None if there is nothing to redo.

        Raises
        ------
        HolotomoError
            If the change cannot be stored.
        """
        with self._lock:
            self.refresh()
            return self._undo_or_redo("redo", self._undone[-1] if self._undone else None)

    def refresh(self) -> bool:
        """Take in what has been stored since, by other windows too. True if anything was."""
        with self._lock:
            new, self._read_to = self._store.entries(self.task, self._read_to)
            if not new:
                return False
            new.sort(key=_order)
            in_order = not self._entries or _order(new[0]) > _order(self._entries[-1])
            self._entries += new
            if not (in_order and all(map(self._apply, new))):
                self._replay()
            self.revision += 1
            return True

    def _undo_or_redo(self, how: str, number: int | None) -> np.ndarray | None:
        if number is None:
            return None
        step = self._steps[number]
        self._write(how, step.entry.id)
        return step.events

    def _write(self, how: str, *content: Any) -> None:
        with self._lock:
            self.refresh()
            # Later than all that this window has seen, even if another computer's clock is ahead.
            time_ns = max(time.time_ns(), self._entries[-1].time_ns + 1 if self._entries else 0)
            entry = Entry(self.task, uuid.uuid4().hex, time_ns, self.user, how, *content)
            self._own.add(entry.id)
            self._store.add(entry)
            self.refresh()

    def _last_own(self) -> int | None:
        numbers = reversed(range(len(self._steps)))
        return next((n for n in numbers if self._steps[n].live and self._steps[n].mine), None)

    def _replay(self) -> None:
        self._entries.sort(key=_order)
        self._steps, self._step_of, self._undone = [], {}, []
        for entry in self._entries:
            self._record(entry)
        self._codes[:], self._source[:] = Label.NONE, -1
        for number, step in enumerate(self._steps):
            if step.live:
                self._apply_step(number)

    def _apply(self, entry: Entry) -> bool:
        """Apply one new entry. False if it changes an earlier step, so all must be replayed."""
        if (number := self._record(entry)) is None:
            return True
        if any(step.live for step in self._steps[number + 1 :]):
            return False
        if self._steps[number].live:
            self._apply_step(number)
        else:
            self._revert_step(number)
        return True

    def _record(self, entry: Entry) -> int | None:
        """Record an entry, and return the number of the step that it adds, undoes or redoes."""
        mine = entry.id in self._own
        if entry.target is None:
            assert entry.events is not None and entry.labels is not None
            events = self._identities.decode(entry.events)
            codes = np.frombuffer(zlib.decompress(entry.labels), np.int8)
            has_unmatched = bool((codes[events < 0] != Label.NONE).any())
            if (events < 0).any():
                events, codes = events[events >= 0], codes[events >= 0]
            self._step_of[entry.id] = len(self._steps)
            self._steps.append(_Step(entry, events, codes, mine, has_unmatched))
            if mine:
                self._undone.clear()
            return len(self._steps) - 1
        number, live = self._step_of.get(entry.target), entry.how == "redo"
        if number is None or self._steps[number].live == live:  # two windows did the same
            return None
        self._steps[number].live = live
        if live and number in self._undone:
            self._undone.remove(number)
        elif not live and mine:
            self._undone.append(number)
        return number

    def _apply_step(self, number: int) -> None:
        step = self._steps[number]
        step.previous = np.stack([self._source[step.events], self._codes[step.events]])
        self._source[step.events], self._codes[step.events] = number, step.codes

    def _revert_step(self, number: int) -> None:
        step = self._steps[number]
        assert step.previous is not None
        self._source[step.events], self._codes[step.events] = step.previous

    def _rows(self, events: ArrayLike) -> np.ndarray:
        rows, count = np.atleast_1d(events), len(self._codes)
        if rows.dtype == bool and rows.shape == (count,):
            return np.flatnonzero(rows)
        if rows.size and (rows.dtype.kind not in "iu" or rows.ndim != 1):
            raise HolotomoError("Give the events as whole numbers, or as one True or False each.")
        if (outside := rows[(rows < 0) | (rows >= count)]).size:
            raise HolotomoError(
                f"There is no event {outside[0]}: they are numbered from 0 to {count - 1}."
            )
        return rows.astype(np.int64)


def _codes(value: Any, count: int) -> np.ndarray:
    """Convert values to label codes.

    A plain 2 or -1 could be another program's class number, so only a `Label` may mean those.
    """
    try:
        numbers = np.asarray(value, dtype=float)
        codes = np.broadcast_to(np.where(np.isnan(numbers), Label.NONE, numbers), count)
    except (TypeError, ValueError):
        codes = None
    coded = isinstance(value, Label) or getattr(value, "dtype", None) == np.int8
    allowed = list(Label) if coded else [0, 1]
    if (
        codes is None
        or isinstance(value, str)
        or not np.isin(numbers[numbers == numbers], allowed).all()
    ):
        raise HolotomoError("A label is True, False, None or Label.UNSURE: one, or one an event.")
    return codes.astype(np.int8)


def _order(entry: Entry) -> tuple[int, str]:
    return entry.time_ns, entry.id
