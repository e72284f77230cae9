"""What gates and added features need from the events that own them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Protocol

import numpy as np

from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.io.store.database import Store


class FeatureTable(Protocol):
    """Features by name, each with a value for every event."""

    @property
    def path(self) -> Path: ...

    def __len__(self) -> int: ...

    def __contains__(self, feature: object) -> bool: ...

    def __getitem__(self, feature: str) -> np.ndarray: ...


class EventTable(FeatureTable, Protocol):
    """The part of `Events` that they use, so that they need not import it. See there for each."""

    store: Store
    own_features: list[str]

    @property
    def gates(self) -> Iterable[Gate]: ...

    def forget(self, feature: str) -> None: ...

    def encode_rows(self, rows: np.ndarray) -> str: ...

    def decode_rows(self, stored: str) -> np.ndarray: ...

    def exported_column(self, name: str) -> np.ndarray | None: ...
