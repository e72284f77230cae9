"""What the events of a sample get from their experiment."""

from collections.abc import Mapping
from typing import Any, Protocol

from napari_holotomo.cytometry.formulas import Formula
from napari_holotomo.events.gates import GateStorage
from napari_holotomo.events.tasks.sharing import SharedTasks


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
