"""Labels as features, to gate and colour by."""

from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from napari_holotomo.events.labels import Labels

_PREFIX = "label:"


def is_label_feature(name: object) -> bool:
    return isinstance(name, str) and name.startswith(_PREFIX)


def label_feature(task: str, name: str | None = None) -> str:
    """The feature with a task's class indices or, given a class's `name`, with 1 for that class."""
    return f"{_PREFIX}{task}" if name is None else f"{_PREFIX}{task}={name}"


def _title(labels: Labels, name: str | None) -> str:
    title = f"Label in {labels.task}" if name is None else f"Is {name} in {labels.task}"
    return f"{title} (partly by a model)" if labels.filled.any() else title


class LabelFeatures:
    """`label:TASK` is `Labels.values`. `label:TASK=CLASS` is 1 in that class, and 0 in any other.

    Both are NaN for an event that has no class. They are not in `Events.features`, so no model can
    learn from them. A gate may know one by a name that its task or class had before.
    `tasks()` gives every task's labels, and `forget(name)` drops cached values.
    """

    def __init__(self, tasks: Callable[[], list[Labels]], forget: Callable[[str], None]) -> None:
        self._tasks, self._forget = tasks, forget
        self._read: set[str] = set()
        self._has_changed = False

    @property
    def names(self) -> list[str]:
        return [feature for feature, _, _ in self._all()]

    @property
    def earlier_names(self) -> list[str]:
        return [feature for feature, _, _ in self._earlier()]

    @property
    def class_titles(self) -> dict[str, str]:
        """The title of each feature that is of one class."""
        return {each: _title(labels, name) for each, labels, name in self._all() if name}

    def __contains__(self, name: object) -> bool:
        return is_label_feature(name) and (name in self.names or name in self.earlier_names)

    def source(self, feature: str) -> tuple[Labels, str | None]:
        """The feature's task, whose `legend` has the colours, and its class if it is of one."""
        known = chain(self._all(), self._earlier())
        return next((labels, name) for each, labels, name in known if each == feature)

    def title(self, feature: str) -> str:
        return _title(*self.source(feature))

    def read(self, feature: str) -> np.ndarray:
        labels, name = self.source(feature)
        self._read.add(feature)
        values = labels.values
        if name is None:
            return values
        return np.where(np.isnan(values), np.nan, values == labels.classes.index(name))

    def follow_change(self, of_classes: bool) -> None:
        # An experiment keeps their names, and may have cached values before this file was opened.
        if of_classes or not self._has_changed:
            self._forget(_PREFIX)
        self._has_changed = True
        for feature in list(self._read):
            self._forget(feature)

    def _all(self) -> Iterator[tuple[str, Labels, str | None]]:
        for labels in self._tasks():
            for name in (None, *labels.classes):
                yield label_feature(labels.task, name), labels, name

    def _earlier(self) -> Iterator[tuple[str, Labels, str | None]]:
        for labels in self._tasks():
            earlier = labels.earlier_names
            for task in labels.earlier_task_names:
                for name in (None, *labels.classes):
                    yield label_feature(task, name), labels, name
            for task in (labels.task, *labels.earlier_task_names) if earlier else ():
                for old, name in earlier.items():
                    yield label_feature(task, old), labels, name
