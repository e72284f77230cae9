"""The labels of one task: reading, setting, undoing, and changing the task's classes."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.tasks.catalogue import Catalogue, task_name
from napari_holotomo.events.tasks.changes import Change, lacking, new_class_id
from napari_holotomo.events.tasks.classes import LabelClass, checked, completed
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
from napari_holotomo.events.tasks.values import indices_of, rows_of
from napari_holotomo.io.user import user_name

__all__ = ["DISPUTED", "NONE", "UNSURE", "Label", "LabelClass", "Labels", "Origin"]


class Origin(NamedTuple):
    """How, when and by whom a label was made."""

    how: str
    when: datetime
    user: str


class Labels:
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

    def __init__(self, catalogue: Catalogue, log: str, by: str | None = None) -> None:
        self.by, self.user = by, user_name()
        self._catalogue, self._log = catalogue, log
        with self._current():  # what is stored now, this window may undo
            pass

    @property
    def task(self) -> str:
        """The task's name."""
        return self._catalogue.name_of(self._log)

    @property
    def log(self) -> str:
        """The name under which the task is stored. Renaming the task does not change it."""
        with self._catalogue.lock:
            return self._catalogue.logs_of(self.task)[0]

    @property
    def classes(self) -> list[str]:
        """The names of the classes. A yes/no task has "no" and "yes"."""
        return [each.name for each in self.legend]

    @property
    def legend(self) -> list[LabelClass]:
        """Each class's `name`, `colour` and `key`."""
        with self._current() as history:
            return list(history.table.classes)

    @property
    def earlier_names(self) -> dict[str, str]:
        """Today's name of each class that was renamed or merged, by its earlier name."""
        with self._current() as history:
            return dict(history.table.earlier_names)

    @property
    def earlier_task_names(self) -> list[str]:
        """The names that the task had before, and that no task has now."""
        with self._catalogue.lock:
            return [old for old, now in self._catalogue.earlier_names().items() if now == self.task]

    @property
    def is_yes_no(self) -> bool:
        """Whether the classes are "no" and "yes"."""
        return tuple(self.classes) == YES_NO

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
    def steps(self) -> list[Step]:
        """The task's steps that have not been undone, the oldest first."""
        with self._current() as history:
            return history.standing

    @property
    def has_unmatched(self) -> bool:
        """Whether cells were labelled that are not there now."""
        return any(step.has_unmatched for step in self.steps)

    @property
    def revision(self) -> int:
        """A number that grows with every change that has been taken in."""
        return self._history.revision

    @property
    def can_undo(self) -> bool:
        return self._history.to_undo(self.by) is not None

    @property
    def can_redo(self) -> bool:
        return self._history.to_redo(self.by) is not None

    def __getitem__(self, event: int) -> Label:
        with self._current(yes_no=True) as history:
            return Label(int(as_labels(self._shown(history)[0][event])))

    def index(self, name: str) -> int:
        """Find a class's place in `classes`.

        Parameters
        ----------
        name : str
            The class, in capital or small letters.

        Returns
        -------
        int
            The number that stands for it in `values`.
        """
        with self._current() as history:
            return history.table.index(name)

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
            stored, packed = (
                self._catalogue.identities.encode(rows),
                zlib.compress(codes.tobytes(), 1),
            )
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

    def add_class(self, name: str, colour: str = "", key: str = "") -> None:
        """Add a class after the others.

        Parameters
        ----------
        name : str
            Any text that no other class has as its name.
        colour, key : str, optional
            Such as "#e69f00" and "L". The default is the next free one.
        """
        with self._changing() as history:
            classes = checked([*history.table.classes, LabelClass(name, colour, key)])
            self._change("add class", {self.task: classes}, new=classes[-1])

    def edit_class(self, old: str, *, name: str = "", colour: str = "", key: str = "") -> None:
        """Change a class's name, colour or key. Its events keep it.

        Parameters
        ----------
        old : str
            The class's present name.
        name, colour, key : str, optional
            What to change. A colour is written like "#e69f00".
        """
        with self._changing() as history:
            classes, index = list(history.table.classes), history.table.index(old)
            was = classes[index]
            classes[index] = LabelClass(name or was.name, colour or was.colour, key or was.key)
            classes = checked(classes)
            self._change("edit class", {self.task: classes}, old=was, new=classes[index])

    def merge_classes(self, name: str, into: str) -> None:
        """Move all events of one class to another, and remove the first.

        Parameters
        ----------
        name, into : str
            The class that goes, and the class that stays.
        """
        with self._changing() as history:
            table = history.table
            if (index := table.index(name)) == (target := table.index(into)):
                raise HolotomoError("Choose two different classes to merge.")
            left = checked(table.classes[:index] + table.classes[index + 1 :])
            old, new = table.classes[index], table.classes[target]
            self._change("merge classes", {self.task: left}, old=old, new=new)

    def delete_class(self, name: str) -> None:
        """Remove a class. Its events become unlabelled.

        Parameters
        ----------
        name : str
            The class.
        """
        with self._changing() as history:
            table, index = history.table, history.table.index(name)
            left = checked(table.classes[:index] + table.classes[index + 1 :])
            self._change("delete class", {self.task: left}, old=table.classes[index])

    def rename(self, name: str) -> None:
        """Give the task another name.

        Parameters
        ----------
        name : str
            A name that no other task has.
        """
        with self._changing() as history:
            if (name := task_name(name)) == self.task:
                return
            if name in self._catalogue.names():
                raise HolotomoError(f"There is a task “{name}” already. Merge them, or rename it.")
            self._change("rename task", {self.task: None, name: history.table.classes}, name=name)

    def merge_into(self, task: str) -> None:
        """Make this task a part of another. Classes of the same name become one.

        Parameters
        ----------
        task : str
            The task that stays. An event that is labelled in both keeps the later label.
        """
        with self._changing() as history:
            if (task := task_name(task)) == self.task or task not in self._catalogue.names():
                raise HolotomoError(f"There is no other task “{task}” to merge with.")
            if (other := self._catalogue.history(task).table).is_yes_no != self.is_yes_no:
                raise HolotomoError(
                    "Only one of the two is a yes/no task. First name its classes, so that it is "
                    "clear what yes and no mean."
                )
            both = completed(other.classes + lacking(history.table.classes, other.classes))
            self._change("merge tasks", {self.task: None, task: both}, name=task, classes=both)

    def delete(self) -> None:
        """Remove the task, with everyone's labels. `undo` brings it back, also after reopening."""
        with self._changing():
            self._change("delete task", {self.task: None})

    def start(self, classes: Sequence[str | LabelClass] | None = None) -> None:
        """List the task from now on. A new task gets these classes, and an old one must agree."""
        if isinstance(classes, str):
            raise HolotomoError("Give the classes as a list, such as ['red cell', 'debris'].")
        given = [] if classes is None else list(classes)
        wanted = [c if isinstance(c, LabelClass) else LabelClass(c, "", "") for c in given]
        wanted = wanted if classes is None else checked(wanted)
        names = [each.name for each in wanted]
        with self._current() as history:
            is_new = all("delete" in step.details for step in history.standing)
            is_new &= history.table.is_yes_no  # otherwise its experiment has given it classes
            write, log, table = self._catalogue.write, self.log, history.table
            if is_new and wanted and sorted(names) != list(YES_NO):
                define = {new_class_id(): each for each in wanted}
                return write(log, self.user, "start task", {"start": True, "define": define})
            if is_new and history.is_deleted:
                return write(log, self.user, "start task", {"start": True})
            if is_new:
                return self._catalogue.store.put("task", {log: {}})
            if history.is_deleted:
                self._catalogue.start_as_offered(self.task, self.user)
        if not (table.is_yes_no and sorted(names) == list(YES_NO)):
            self._extend(table.names, names)

    def refresh(self) -> bool:
        """Take in what has been stored since, by other windows too. True if anything was."""
        with self._catalogue.lock:
            before = self.revision
            self._catalogue.refresh()
            return self.revision != before

    @property
    def _history(self) -> History:
        with self._catalogue.lock:
            return self._catalogue.history(self.task)

    @contextmanager
    def _current(self, yes_no: bool = False) -> Iterator[History]:
        with self._catalogue.lock:
            self._catalogue.refresh()
            history = self._history
            if yes_no and not history.table.is_yes_no:
                raise HolotomoError(
                    f"This works only with a yes/no task, and “{self.task}” has the classes "
                    f"{', '.join(history.table.names)}. Choose a yes/no task."
                )
            yield history

    @contextmanager
    def _changing(self) -> Iterator[History]:
        """As `_current`. Afterwards, the experiment's other samples follow what has changed."""
        with self._current() as history:
            yield history
        if self._catalogue.shared:
            self._catalogue.shared.spread()

    def _change(self, how: str, after: dict[str, list[LabelClass] | None], **fields: Any) -> None:
        """`after` has the classes that each task is left with, or None if the task goes."""
        for task, classes in after.items():
            if classes and tuple(each.name for each in classes) == YES_NO:
                after[task] = []
        self._catalogue.change(Change(how, self.task, self.user, self.by, **fields), after)

    def _shown(self, history: History) -> tuple[np.ndarray, np.ndarray]:
        """Each event's index, and the step that gave it."""
        answers = history.answers
        if self.by is None:
            return answers.indices, answers.source
        if (own := answers.people.get(self.by)) is None:
            return np.full_like(answers.indices, NONE), answers.source
        return own["index"], own["step"]

    def _extend(self, stored: list[str], wanted: list[str]) -> None:
        """In another order, an index would not mean the class that the script expects."""
        if any(a.casefold() != b.casefold() for a, b in zip(wanted, stored, strict=False)):
            raise HolotomoError(
                f"The task “{self.task}” has the classes {', '.join(stored)}. Give these, in this "
                "order, or leave out classes=, or start a task with another name."
            )
        for name in wanted[len(stored) :]:
            self.add_class(name)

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
