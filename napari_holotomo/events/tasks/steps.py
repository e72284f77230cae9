"""One step in a task's history, and the numbers that stand for labels."""

import json
import zlib
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np

from napari_holotomo.events.identities import Places, Rows
from napari_holotomo.io.store.schema import Entry

# What `Labels.indices` holds where an event has no class.
NONE, UNSURE, DISPUTED = -1, -2, -3
YES_NO = ("no", "yes")


class Label(IntEnum):
    """The label of one event in a yes/no task. `NONE` and `UNSURE` can be given in any task.

    Attributes
    ----------
    NONE
        Not labelled (-1).
    NO, YES
        The two classes (0 and 1).
    UNSURE
        Looked at, but counted in no class (2).
    """

    NONE = -1
    NO = 0
    YES = 1
    UNSURE = 2


@dataclass(slots=True)
class Step:
    """An entry that labels events, or changes the task. docs/formats.md lists its `details`.

    `codes` are NONE, UNSURE, or a place in `classes`.
    """

    entry: Entry
    details: dict[str, Any]
    rows: np.ndarray
    codes: np.ndarray
    has_unmatched: bool = False  # labels for cells that are not there now
    live: bool = True  # not undone
    previous: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)  # for undo

    @classmethod
    def read(cls, entry: Entry, identities: Rows | Places) -> "Step":
        details = json.loads(entry.details) if entry.details else {}
        if entry.events is None or entry.labels is None:
            return cls(entry, details, np.empty(0, np.int64), np.empty(0, np.int8))
        rows = identities.decode(entry.events)
        codes = np.frombuffer(zlib.decompress(entry.labels), np.int8)
        if "classes" not in details:
            codes = np.where(codes == np.int8(Label.UNSURE), np.int8(UNSURE), codes)
        if (is_here := rows >= 0).all():
            return cls(entry, details, rows, codes)
        has_unmatched = bool((codes[~is_here] != NONE).any())
        return cls(entry, details, rows[is_here], codes[is_here], has_unmatched)

    @property
    def has_labels(self) -> bool:
        return self.entry.events is not None

    @property
    def by(self) -> str | None:
        """Whose second opinion this is. None for ordinary labelling."""
        return self.details.get("by")

    @property
    def classes(self) -> dict[str, str]:
        """By class id, the name that the class had when the step was made."""
        return self.details.get("classes", {name: name for name in YES_NO})  # type: ignore[no-any-return]

    def uses(self, class_id: str) -> bool:
        ids = list(self.classes)
        return class_id in ids and bool((self.codes == ids.index(class_id)).any())


def as_labels(indices: np.ndarray) -> np.ndarray:
    """The indices of a yes/no task as `Label` numbers. An open dispute is unsure."""
    return np.where(indices < NONE, np.int8(Label.UNSURE), indices)


def as_values(indices: np.ndarray) -> np.ndarray:
    return np.where(indices >= 0, indices, np.nan)
