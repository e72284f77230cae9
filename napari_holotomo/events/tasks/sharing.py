"""What a label store needs of its experiment, to follow its tasks."""

from collections.abc import Mapping
from typing import Protocol

from napari_holotomo.events.tasks.changes import Change, Classes


class SharedTasks(Protocol):
    """An experiment's tasks as one of its samples sees them. Yes/no is given as no classes."""

    @property
    def names(self) -> list[str]: ...

    @property
    def change_count(self) -> int: ...

    def classes_of(self, task: str) -> Classes:
        """The classes for a sample that lacks the task."""

    def offer(self, task: str, classes: Classes = ()) -> None: ...

    def change(self, id: str) -> Change | None: ...

    def publish(self, change: Change, after: Mapping[str, Classes | None]) -> None:
        """Store a change, with the classes that it leaves each task. None if the task has gone."""

    def waiting(self) -> list[Change]:
        """The changes that this sample has yet to follow, the oldest first."""

    def has_followed(self, change: Change) -> None: ...

    def spread(self) -> None:
        """Make the other labelled samples follow now. Hold no lock while you call this."""
