"""What the events of a sample get from their experiment."""

from collections.abc import Mapping
from typing import Any, Protocol

from napari_holotomo.cytometry.formulas import Formula
from napari_holotomo.events.gates import GateStorage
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


class Shared(Protocol):
    """An experiment as one of its samples sees it."""

    @property
    def gates(self) -> GateStorage: ...

    @property
    def tasks(self) -> SharedTasks: ...

    @property
    def formulas(self) -> Mapping[str, Formula]: ...

    @property
    def corrections(self) -> dict[str, Any]:
        """The `medium` and `temperature_c`, as far as the user has given them."""

    def score_name(self, digest: str) -> str | None:
        """The feature that holds this model's scores in the other samples."""

    def add_model(self, digest: str, record: dict[str, Any]) -> None: ...

    def set_corrections(self, corrections: dict[str, Any]) -> None: ...

    def forget(self, feature: str) -> None:
        """Drop what is cached of a feature, because its values have changed."""
