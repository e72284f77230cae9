"""A task's name and classes, and the changes that can be made to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.tasks.catalogue import Catalogue, task_name
from napari_holotomo.events.tasks.changes import Change, lacking, new_class_id
from napari_holotomo.events.tasks.classes import LabelClass, checked, completed
from napari_holotomo.events.tasks.history import History
from napari_holotomo.events.tasks.steps import (
    YES_NO,
    Step,
)
from napari_holotomo.io.user import user_name


class Task:
    """The part of `Labels` that is about the task itself, and not about single events."""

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
    def is_new(self) -> bool:
        """Whether it has no labels and no classes of its own yet, here or in its experiment."""
        with self._current() as history:
            return history.table.is_yes_no and all("delete" in s.details for s in history.standing)

    @property
    def steps(self) -> list[Step]:
        """The task's steps that have not been undone, the oldest first."""
        with self._current() as history:
            return history.standing

    @property
    def revision(self) -> int:
        """A number that grows with every change that has been taken in."""
        return self._history.revision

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
            is_new, write, log, table = self.is_new, self._catalogue.write, self.log, history.table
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

    def _extend(self, stored: list[str], wanted: list[str]) -> None:
        """In another order, an index would not mean the class that the script expects."""
        if any(a.casefold() != b.casefold() for a, b in zip(wanted, stored, strict=False)):
            raise HolotomoError(
                f"The task “{self.task}” has the classes {', '.join(stored)}. Give these, in this "
                "order, or leave out classes=, or start a task with another name."
            )
        for name in wanted[len(stored) :]:
            self.add_class(name)
