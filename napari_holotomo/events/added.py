"""Features that we computed, such as a model's scores, kept with the measurement's labels."""

import base64
import threading
import uuid
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.table import EventTable

FORMAT_VERSION = 1
# The values are apart from their records, so that listing the names decodes none of them.
_RECORDS, _VALUES = "feature", "feature values: {}"
_DOUBLET_MODEL = "bundled_doublets.safetensors"  # as the records of its scores name it


class AddedFeatures:
    """Computed features, stored so that a gate on a score keeps its events after reopening.

    They are never labels, and never hide a feature of the file itself.
    """

    def __init__(self, events: EventTable) -> None:
        self._events = events
        self._lock = threading.Lock()
        self._records: dict[str, dict[str, Any]] = {
            name: record
            for name, record in events.store.documents(_RECORDS).items()
            if record["format_version"] <= FORMAT_VERSION
        }

    @property
    def names(self) -> list[str]:
        return [name for name in self._records if name not in self._events.own_features]

    def __contains__(self, name: object) -> bool:
        return name in self._records and name not in self._events.own_features

    def put(
        self,
        columns: Mapping[str, np.ndarray],
        title: Mapping[str, str] | None = None,
        about: Mapping[str, Any] | None = None,
        trained: np.ndarray | None = None,
    ) -> None:
        """Store one value an event under each name, in place of any earlier ones.

        `about` says what made them. `trained` marks the events that their model has learnt from.
        """
        events = self._events
        for name, values in columns.items():
            if name in events.own_features:
                raise HolotomoError(f"{events.path}: It has its own {name!r}. Use another name.")
            if np.shape(values) != (len(events),):
                raise HolotomoError(f"{events.path}: {name!r} needs {len(events):,} values.")
        common: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "about": dict(about or {}),
            "trained": events.encode_rows(np.flatnonzero([] if trained is None else trained)),
        }
        everyone = events.encode_rows(np.arange(len(events)))
        with self._lock:
            for name, values in columns.items():
                packed = zlib.compress(np.asarray(values, "<f4").tobytes(), 1)
                record = common | {"title": (title or {}).get(name, name), "id": uuid.uuid4().hex}
                stored = {"events": everyone, "values": base64.b64encode(packed).decode()}
                # Under a new id, so that a kill between the two writes leaves the old ones whole.
                events.store.put(_VALUES.format(name), {record["id"]: stored})
                events.store.put(_RECORDS, {name: record})
                self._drop_values(name)
                self._records = self._records | {name: record}
                events.forget(name)

    def remove(self, name: str) -> None:
        events = self._events
        if users := [gate.label for gate in events.gates if name in gate.features]:
            raise HolotomoError(f"The gate “{users[0]}” is drawn on {name}. Delete that first.")
        with self._lock:
            events.store.put(_RECORDS, {name: None})
            self._drop_values(name)
            self._records = {key: value for key, value in self._records.items() if key != name}
            events.forget(name)

    def title(self, name: str) -> str:
        plain = self.plain_name(name)
        return str(self._records[name]["title"]) if plain == name else plain.capitalize()

    def plain_name(self, name: str) -> str:
        """What to call any feature in a sentence or in a gate's name."""
        return "doublet score" if self.about(name).get("model") == _DOUBLET_MODEL else name

    def about(self, name: str) -> dict[str, Any]:
        return dict(self._records[name]["about"]) if name in self else {}

    def trained(self, name: str) -> np.ndarray:
        """A mask of the events that this feature's model trained on. Their scores look too good."""
        mask = np.zeros(len(self._events), bool)
        if name in self:
            rows = self._events.decode_rows(self._records[name]["trained"])
            mask[rows[rows >= 0]] = True
        elif name.startswith("ml_score_"):  # in one of our .rtdc exports, it is the file's own
            marks = self._events.exported_column(f"{name}_trained")
            if marks is not None:
                mask[marks == 1] = True
        return mask

    def read(self, name: str) -> np.ndarray:
        """The stored values, with NaN for events that were not there when they were computed."""
        store = self._events.store
        with self._lock:
            record = store.documents(_RECORDS).get(name)  # another window may have scored anew
            stored = record and store.documents(_VALUES.format(name)).get(record["id"])
            if record and stored:
                self._records = self._records | {name: record}
        column = np.full(len(self._events), np.nan)
        if stored:
            rows = self._events.decode_rows(stored["events"])
            values = np.frombuffer(zlib.decompress(base64.b64decode(stored["values"])), "<f4")
            column[rows[rows >= 0]] = values[rows >= 0]
        return column

    def _drop_values(self, name: str) -> None:
        if old := self._records.get(name):
            self._events.store.put(_VALUES.format(name), {old["id"]: None})
