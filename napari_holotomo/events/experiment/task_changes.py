"""The experiment's list of changes to its tasks, which every sample's label store follows.

A change is stored here first, in one write. Each sample then takes it in, at once or else when it
is next opened. So a kill in between, or a missing sample, only delays it.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.tasks.changes import Change, Classes

CHANGE, FOLLOWED = "task change", "followed"


def task_record(classes: Classes) -> dict[str, Any]:
    return {"classes": [list(each) for each in classes]} if classes else {}


class SampleTasks:
    """The `SharedTasks` of one sample. `spread()` makes the other samples follow."""

    def __init__(self, file: ExperimentFile, sample: str, spread: Callable[[], None]) -> None:
        self._file, self._sample, self._spread = file, sample, spread
        self._has_published = False

    @property
    def names(self) -> list[str]:
        return list(self._file["task"])

    @property
    def change_count(self) -> int:
        return len(self._file[CHANGE])

    def classes_of(self, task: str) -> Classes:
        return list(self._file["task"].get(task, {}).get("classes", []))

    def offer(self, task: str, classes: Classes = ()) -> None:
        offer_task(self._file, task, classes)

    def change(self, id: str) -> Change | None:
        record = self._file[CHANGE].get(id)
        return Change(**record["change"]) if record else None

    def publish(self, change: Change, after: Mapping[str, Classes | None]) -> None:
        self._file.refresh()
        tasks = {name: None if each is None else task_record(each) for name, each in after.items()}
        if target := self._file[CHANGE].get(change.target):
            tasks = target["before" if change.how == "undo" else "after"]
        before = {name: self._file["task"].get(name) for name in tasks}
        record = {"change": asdict(change), "before": before, "after": tasks}
        self._file.write({CHANGE: {change.id: record}, "task": tasks})
        self._has_published = True

    def waiting(self) -> list[Change]:
        records = list(self._file[CHANGE].values())[self._file[FOLLOWED].get(self._sample, 0) :]
        return [Change(**record["change"]) for record in records]

    def has_followed(self, change: Change) -> None:
        with suppress(HolotomoError):  # a read-only experiment can still be looked at
            self._file.put(FOLLOWED, {self._sample: list(self._file[CHANGE]).index(change.id) + 1})

    def spread(self) -> None:
        if self._has_published:
            self._has_published = False
            self._spread()


def offer_task(file: ExperimentFile, task: str, classes: Classes = ()) -> None:
    stored, record = file["task"].get(task), task_record(classes)
    if stored is None or (record and record != stored):
        file.put("task", {task: record})
