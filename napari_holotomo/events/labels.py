"""The labels of one task: reading, setting and undoing them."""

import zlib
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.tasks.classes import LabelClass
from napari_holotomo.events.tasks.history import History
from napari_holotomo.events.tasks.steps import (
    DISPUTED,
    NONE,
    UNSURE,
    YES_NO,
    Label,
    Step,
    as_labels,
    as_values,
)
from napari_holotomo.events.tasks.task import Task
from napari_holotomo.events.tasks.values import indices_of, rows_of

__all__ = ["DISPUTED", "NONE", "UNSURE", "Label", "LabelClass", "Labels", "Origin"]


class Origin(NamedTuple):
    """How, when and by whom a label was made."""

    how: str
    when: datetime
    user: str


class Labels(Task):
    """A task's settled labels, or one person's own answers. Get them from `Events.labels`.

    Every change is one undo step, and is on disk when it returns. Undo takes back this window's
    own steps, and the same user's from before it opened. What another window labelled meanwhile is
    never touched. A change that is not valid, or cannot be stored, raises `HolotomoError`.

    In a sample of an experiment, a change to the task or its classes, and its undo, holds for all
    samples.

    Attributes
    ----------
    by : str or None
        The person whose answers these are. None for the settled labels.
    """

    @property
    def indices(self) -> np.ndarray:
        """Each event's class index as int8: -1 if unlabelled, -2 if unsure, -3 if disputed."""
        with self._current() as history:
            return self._shown(history)[0].copy()

    @property
    def values(self) -> np.ndarray:
        """Each event's class index as a float. NaN if it is unlabelled, unsure or disputed.

        In a yes/no task, yes is 1 and no is 0.
        """
        return as_values(self.indices)

    @property
    def filled(self) -> np.ndarray:
        """A mask of the events whose label a model filled in, and no person has seen."""
        with self._current() as history:
            return history.answers.is_filled & (self.by is None)

    @property
    def seen_values(self) -> np.ndarray:
        """As `values`, with NaN where a model filled in the label. Test a model only on these."""
        with self._current():
            return np.where(self.filled, np.nan, self.values)

    @property
    def class_counts(self) -> dict[str, int]:
        """The number of events in each class, by its name."""
        with self._current() as history:
            indices, names = self._shown(history)[0], history.table.names
            counts = np.bincount(indices[indices >= 0], minlength=len(names))
            return dict(zip(names, counts.tolist(), strict=True))

    @property
    def people(self) -> list[str]:
        """The people who have answered for at least one event."""
        with self._current() as history:
            answers = history.answers.people
            return sorted(name for name in answers if (answers[name]["index"] != NONE).any())

    @property
    def codes(self) -> np.ndarray:
        """In a yes/no task, each event's `Label` as int8. An open dispute is `UNSURE`."""
        with self._current(yes_no=True) as history:
            return as_labels(self._shown(history)[0])

    @property
    def counts(self) -> dict[Label, int]:
        """In a yes/no task, the number of events that have each `Label`."""
        codes = self.codes
        return {label: int(np.count_nonzero(codes == np.int8(label))) for label in Label}

    @property
    def has_unmatched(self) -> bool:
        """Whether cells were labelled that are not there now."""
        return any(step.has_unmatched for step in self.steps)

    @property
    def can_undo(self) -> bool:
        return self._history.to_undo(self.by) is not None

    @property
    def can_redo(self) -> bool:
        return self._history.to_redo(self.by) is not None

    def __getitem__(self, event: int) -> Label:
        with self._current(yes_no=True) as history:
            return Label(int(as_labels(self._shown(history)[0][event])))

    def truth(self, targets: str | Sequence[str]) -> np.ndarray:
        """Set some classes against all the others, as `threshold_curve` needs it.

        Parameters
        ----------
        targets : str or sequence of str
            The classes to sort for, such as "no", or ["lymphocyte", "monocyte"].

        Returns
        -------
        ndarray of float
            1 for these classes and 0 for the others. NaN if an event is unlabelled, unsure or
            disputed, or if a model filled in its label.
        """
        with self._current():
            wanted = [self.index(n) for n in ([targets] if isinstance(targets, str) else targets)]
            values = self.seen_values
        return np.where(np.isnan(values), np.nan, np.isin(values, wanted))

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
        with self._current() as history:
            indices, source = self._shown(history)
            if indices[event] == NONE:
                return None
            step = history.steps[source[event]]
        when = datetime.fromtimestamp(step.entry.time_ns / 1e9, UTC)
        return Origin(step.entry.how, when, step.by or step.entry.user)

    def set(
        self,
        events: ArrayLike,
        value: Any,
        how: str = "script",
        *,
        filled: bool = False,
        step: str = "",
    ) -> None:
        """Label events. This settles any dispute about them, unless it is someone's own answer.

        Parameters
        ----------
        events : int, array of int or array of bool
            Rows counted from 0, or a mask with one value for each event.
        value : str, int, bool, None, Label or an array
            A class's name or index, or `Label.UNSURE`. True is yes and False is no. None or NaN
            clears the label. Give one value for all these events, or one for each.
        how : str
            How the labels were made, for their history.
        filled : bool
            A model chose these labels, and nobody has looked at the events. Such a label never
            replaces one that a person gave.
        step : str, optional
            Calls that follow one another with the same text here are undone as one step.

        Raises
        ------
        HolotomoError
            If a row or a value is not valid, or if the labels cannot be stored.
        """
        if filled and self.by:
            raise HolotomoError("What a model fills in is no person's answer. Leave out by=.")
        rows = rows_of(events, self._catalogue.count)
        with self._current() as history:
            codes = indices_of(value, len(rows), history.table)
            if not len(rows):
                return
            self._catalogue.start_as_offered(self.task, self.user)
            history = self._history
            table, details = history.table, dict[str, Any]({"by": self.by} if self.by else {})
            if table.is_yes_no and tuple(ids[0] for ids in table.ids) == YES_NO:
                codes = as_labels(codes)
            else:
                used = np.unique(codes[codes >= 0])
                details["classes"] = {table.ids[n][0]: table.names[n] for n in used}
                codes = np.where(codes < 0, codes, np.searchsorted(used, codes)).astype(np.int8)
            if step:
                details["step"] = step
            if filled:
                details["filled"] = True
            elif not self.by and (opinions := history.answers.opinions_on(rows)):
                details["settles"] = [history.steps[number].entry.id for number in opinions]
            stored = self._catalogue.identities.encode(rows)
            packed = zlib.compress(codes.tobytes(), 1)
            self._catalogue.write(self.log, self.user, how, details, events=stored, labels=packed)

    def undo(self) -> np.ndarray | None:
        """Take back your last step. Steps of other users and of other open windows stay.

        Returns
        -------
        ndarray of int or None
            The rows of that step, which are none for a change to the task or its classes. None if
            there is nothing to undo.
        """
        return self._undo_or_redo("undo", History.to_undo)

    def redo(self) -> np.ndarray | None:
        """Restore the last step that you undid.

        Returns
        -------
        ndarray of int or None
            As for `undo`.
        """
        return self._undo_or_redo("redo", History.to_redo)

    def _shown(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """Each event's index, and the step that gave it."""
        answers = history.answers
        if self.by is None:
            return answers.indices, answers.source
        if (own := answers.people.get(self.by)) is None:
            return np.full_like(answers.indices, NONE), answers.source
        return own["index"], own["step"]

    def _undo_or_redo(
        self, how: str, find: Callable[[History, str | None], Step | None]
    ) -> np.ndarray | None:
        with self._changing() as history:
            if (step := find(history, self.by)) is None:
                return None
            rows, joint = step.rows, step.details.get("step")
            self._catalogue.undo_or_redo(how, step, self.user)
            while joint and (step := find(self._history, self.by)):
                if step.details.get("step") != joint:
                    break
                rows = np.union1d(rows, step.rows)
                self._catalogue.undo_or_redo(how, step, self.user)
            return rows
