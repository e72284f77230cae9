"""The current task's labels: reading them, storing them, and stopping when that fails."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.labels import Label, Labels
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.io.user import save_user_name, user_name


class TaskState:
    """`codes` are the labels, and `message` tells what the user's last action did.

    After a failed write, `failure` says why, and nothing is labelled until `resume`.
    """

    changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState) -> None:
        self.import_export = jobs.new("Labels are still being imported or exported.")
        self._polling = jobs.new()
        self.user = user_name()
        self.tasks: list[str] = []
        self.codes: np.ndarray | None = None
        self.counts: dict[Label, int] = {}
        self.message = self.failure = self.report = ""
        self.at_end_of_queue = (
            False  # the last cell is done, and one key too many must not change it
        )
        self._events = events
        self._seen: tuple[Labels | None, int] = (None, 0)

    def label_of(self, event: int) -> Label:
        return Label.NONE if self.codes is None else Label(self.codes[event])

    def add_task(self, name: str) -> None:
        events = self._events.current
        if events is not None and (labels := self._attempt(lambda: events.add_task(name))):
            self._events.set_task(labels.task)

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

    def exchange(self, doing: str, work: Callable[[Progress], object]) -> None:
        """Import or export in the background. What `work` returns becomes the `report`."""

        def done(report: object) -> None:
            self.report = str(report)
            self._events.labels_changed.emit()

        self.report = ""
        self.import_export.start(doing, work, done)

    def poll(self) -> None:
        """Look for labels and tasks from other windows."""
        events, labels = self._events.current, self._seen[0]
        if events is None or self._polling.doing:
            return

        def work(progress: Progress) -> list[str]:
            if labels is not None:
                labels.refresh()
            return events.tasks

        def done(tasks: list[str]) -> None:
            if events is not self._events.current:
                return
            new = [task for task in tasks if task not in self.tasks]
            self.tasks += new
            if new and self._events.task is None:
                self._events.set_task(new[0])
            elif new or (labels is not None and (labels, labels.revision) != self._seen):
                self._events.labels_changed.emit()

        self._polling.start("Looking for new labels", work, done)

    def _store(self, rows: Any, value: Any, how: str) -> bool:
        labels = self._seen[0]
        assert labels is not None
        self._attempt(lambda: labels.set(rows, value, how))
        return not self.failure

    def _attempt(self, write: Callable[[], Any]) -> Any:
        try:
            return write()
        except HolotomoError as error:
            self.failure = str(error)
            self.say("NOT SAVED. Labelling has stopped.")
            return None

    def _read_labels(self) -> None:
        try:
            labels = self._events.labels
            if labels is not self._seen[0]:
                self.codes, self.counts, self.at_end_of_queue, self._seen = (
                    None,
                    {},
                    False,
                    (labels, -1),
                )
            if labels is not None:
                labels.user = self.user
                self._seen = (labels, labels.revision)
                self.codes = codes = labels.codes
                self.counts = {n: int(np.count_nonzero(codes == np.int8(n))) for n in Label}
        except HolotomoError as error:
            self.codes, self.counts, self.failure = None, {}, str(error)

    def reload(self) -> None:
        self._read_labels()
        if (task := self._events.task) and task not in self.tasks:
            self.tasks.append(task)
        self.changed.emit()

    def follow_measurement(self) -> None:
        events = self._events.current
        self.message, self.failure, self.report, self.tasks = "", "", "", []
        with suppress(HolotomoError):  # reading the labels reports it
            self.tasks = [] if events is None else events.tasks
        self._read_labels()
