"""The current task's labels: reading them, storing them, and stopping when that fails."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.labels import DISPUTED, NONE, UNSURE, LabelClass, Labels
from napari_holotomo.events.tasks.steps import YES_NO
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.label.task_names import class_names, typed_task
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.io.user import save_user_name, user_name

NO_CLASS = {
    UNSURE: LabelClass("unsure", "#c9c9c9", "U"),
    DISPUTED: LabelClass("disputed", "#ff5c5c", ""),
    NONE: LabelClass("unlabelled", "", ""),
}


class Opinion(NamedTuple):
    """A second opinion that is under way. `size` is the sample's, or None for all."""

    task: str
    by: str
    size: int | None


class TaskState:
    """`indices` are the labels, `counts` says how many have each, and `legend` has the classes.

    During a second `opinion` they are that person's own answers, so the window shows no others.
    `message` tells what the user's last action did. After a failed write, `failure` says why, and
    nothing is labelled until `resume`.
    """

    changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.import_export = jobs.new("Labels are still being imported or exported.")
        self._polling = jobs.new()
        self.user = user_name()
        self.tasks: list[str] = []
        self.labels: Labels | None = None
        self.deleted: Labels | None = None  # the task that was deleted last
        self.opinion: Opinion | None = None
        self.legend: list[LabelClass] = []
        self.indices: np.ndarray | None = None
        self.filled = np.empty(0, bool)
        self.counts: dict[int, int] = {}
        self.message = self.failure = self.report = self.refusal = ""
        self.at_end_of_queue = False  # one key too many must not change the last cell
        self._events, self._revision = events, 0

    @property
    def classes(self) -> list[str]:
        return [each.name for each in self.legend]

    @property
    def is_yes_no(self) -> bool:
        return tuple(self.classes) == YES_NO

    @property
    def listed(self) -> list[int]:
        """The classes' indices, in the order in which to show them: yes comes before no."""
        return [1, 0] if self.is_yes_no else list(range(len(self.legend)))

    def label_of(self, event: int) -> int:
        return NONE if self.indices is None else int(self.indices[event])

    def is_filled(self, event: int) -> bool:
        """Whether a model gave the event its label."""
        return self.indices is not None and bool(self.filled[event])

    def class_of(self, label: int) -> LabelClass:
        return NO_CLASS[label] if label < 0 else self.legend[label]

    def word(self, label: int) -> str:
        return self.class_of(label).name

    def add_task(self, typed: str) -> bool:
        """Start a yes/no task from one name, or a task of classes from several."""
        if (events := self._events.current) is None:
            return False
        try:
            labels = events.add_task(*typed_task(typed, events))
        except HolotomoError as error:
            return self._refuse(error)
        self.refusal = ""
        self._follow_tasks(labels)
        return True

    def add_classes(self, typed: str) -> bool:
        """Add one class, or several with commas between them."""
        names = class_names(typed)

        def add(labels: Labels) -> None:
            for name in names:
                labels.add_class(name)

        return bool(names) and self.edit(add, f"Added {', '.join(names)}.")

    def edit(self, change: Callable[[Labels], object], done: str) -> bool:
        """Change the task or its classes. If that cannot be done, `refusal` says why."""
        if (labels := self.labels) is None:
            return False
        try:
            change(labels)
        except HolotomoError as error:
            return self._refuse(error)
        self.refusal, self.message = "", f"{done} Ctrl+Z undoes it."
        self._follow_tasks(labels)
        return True

    def delete_task(self) -> None:
        labels = self.labels
        if self.edit(Labels.delete, ""):
            self.deleted = labels
            self.say("")

    def restore_task(self) -> None:
        if (labels := self.deleted) is not None:
            self.deleted = None
            self._attempt(labels.undo)
            self._follow_tasks(labels)

    def set_opinion(self, opinion: Opinion | None) -> None:
        self.opinion, self.message, self.refusal = opinion, "", ""
        self._events.remember("opinion", opinion and list(opinion))
        self._events.labels_changed.emit()

    def set_user(self, name: str) -> None:
        if name.strip() != self.user:
            try:
                save_user_name(name)
            except HolotomoError as error:
                self.import_export.fail(str(error))
            self.user = name.strip() or user_name()
            self.reload()

    def say(self, message: str) -> None:
        self.message = message
        self.changed.emit()

    def resume(self) -> None:
        """Let the user try again after a failed write."""
        self.message = self.failure = ""
        self.reload()

    def exchange(self, doing: str, work: Callable[[Progress], object], task: str = "") -> None:
        """Import or export in the background, and then show `task`, if it is given.

        What `work` returns becomes the `report`.
        """
        events = self._events.current

        def done(report: object) -> None:
            self.report = str(report)
            is_wanted = task and events is self._events.current
            self._follow_tasks(
                events.labels(task) if events is not None and is_wanted else self.labels
            )

        self.report = ""
        self.import_export.start(doing, work, done)

    def poll(self) -> None:
        """Look for labels and tasks from other windows."""
        events = self._events.current
        if events is None or self._polling.doing:
            return

        def done(tasks: list[str]) -> None:
            labels = self.labels
            is_newer = labels is not None and labels.revision != self._revision
            if events is self._events.current and (is_newer or set(tasks) != set(self.tasks)):
                self._follow_tasks(labels)

        self._polling.start("Looking for new labels", lambda _: events.tasks, done)

    def reload(self) -> None:
        self._read_labels()
        if (task := self._events.task) and task not in self.tasks:
            self.tasks.append(task)
        self.changed.emit()

    def follow_measurement(self) -> None:
        events, opinion = self._events.current, self._events.recall("opinion")
        self.message = self.failure = self.report = self.refusal = ""
        self.tasks, self.deleted, self.opinion = [], None, opinion and Opinion(*opinion)
        with suppress(HolotomoError):  # reading the labels reports it
            self.tasks = [] if events is None else events.tasks
        self._read_labels()

    def _refuse(self, error: HolotomoError) -> bool:
        self.refusal = str(error)
        self.changed.emit()
        return False

    def _follow_tasks(self, labels: Labels | None) -> None:
        """Show these labels' task under its present name, or another if it has been deleted."""
        state, was_listed = self._events, self.tasks
        if state.current is None:
            return
        with suppress(HolotomoError):  # reading the labels reports it
            self.tasks = state.current.tasks
        task = None if labels is None else labels.task
        if labels is None or (task not in self.tasks and task in was_listed and labels.steps):
            task = next(iter(self.tasks), None)
        if task == state.task:
            state.labels_changed.emit()
        else:
            state.set_task(task)

    def _store(self, rows: Any, value: Any, how: str) -> bool:
        labels, names = self.labels, self.classes
        assert labels is not None
        if self._attempt(lambda: labels.classes) not in (names, None):
            self.message = "Not labelled. Another window has changed the classes."
            self._follow_tasks(labels)
            return False
        if not self.failure:
            self._attempt(lambda: labels.set(rows, np.asarray(value, np.int8), how))
        return not self.failure

    def _attempt(self, write: Callable[[], Any]) -> Any:
        try:
            return write()
        except HolotomoError as error:
            self.failure = str(error)
            self.say("NOT SAVED. Labelling has stopped.")
            return None

    def _read_labels(self) -> None:
        state = self._events
        if self.opinion is not None and self.opinion.task != state.task:
            self.opinion = None
            state.remember("opinion", None)
        try:
            labels = state.labels
            if state.current is not None and self.opinion is not None:
                labels = state.current.labels(self.opinion.task, by=self.opinion.by)
            if labels is not self.labels:
                self.labels, self.indices, self.at_end_of_queue = labels, None, False
                self.legend, self.counts = [], {}
            if labels is not None:
                labels.user, self._revision = self.user, labels.revision
                legend, indices, self.filled = labels.legend, labels.indices, labels.filled
                while (now := labels.legend) != legend:  # another window has just changed them
                    legend, indices = now, labels.indices
                self._count(indices, len(legend))
                self.legend, self.indices = legend, indices
        except HolotomoError as error:
            self.indices, self.counts, self.legend, self.failure = None, {}, [], str(error)

    def _count(self, indices: np.ndarray, classes: int) -> None:
        """Count only what has changed, or each key would wait for a million events."""

        def counted(values: np.ndarray) -> np.ndarray:
            return np.bincount(values - DISPUTED, minlength=classes - DISPUTED)

        if self.indices is None or classes != len(self.legend):
            counts = counted(indices)
        else:
            rows = np.flatnonzero(indices != self.indices)
            counts = counted(indices[rows]) - counted(self.indices[rows]) + [*self.counts.values()]
        self.counts = dict(enumerate(counts.tolist(), DISPUTED))
