"""A sample's features, without keeping its file open.

Opening a measurement takes far longer than reading two of its features, and a system allows only
so many open files. So the experiment stores a summary of each file, and a sample keeps in memory
only the features that are in use.
"""

import threading
from collections.abc import Collection
from contextlib import AbstractContextManager
from pathlib import Path
from stat import S_ISDIR
from typing import Any, Protocol

import numpy as np

from napari_holotomo.cytometry.formulas import Formula
from napari_holotomo.events.base import Events
from napari_holotomo.events.shared import Shared
from napari_holotomo.events.tasks.steps import YES_NO
from napari_holotomo.io.reading import reading
from napari_holotomo.io.results.folder import DATABASE

_ALIASES = ("qpi_dm", "qpi_dm_avg")  # a file with one of these names answers to both
_RECENT_FEATURES = 4  # kept in memory, besides those that gates use


def stamp_of(path: Path) -> list[int] | None:
    """The size and time, which change when a file does. None if it is missing."""
    try:
        status = path.stat()
        if S_ISDIR(status.st_mode) and (path / DATABASE).is_file():
            status = (path / DATABASE).stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns]


def summary_of(events: Events, stamp: list[int] | None) -> dict[str, Any]:
    """What the experiment stores of a file, so that it need not open it."""
    features = [*events.own_features, *events.added.names, *events.label_features.names]
    return {
        "stamp": stamp,
        "kind": events.kind,
        "fingerprint": events.fingerprint,
        "count": len(events),
        "titles": {name: events.title_of(name) for name in features},
        "aliases": [*filter(events.__contains__, _ALIASES), *events.label_features.earlier_names],
        "models": counting_models(events),
        "plain": events.plain_features(),
        "region": events.metadata.get("setup", {}).get("chip region", ""),
        "modulus_needs": events.modulus_needs(),
    }


def counting_models(events: Events) -> dict[str, dict[str, Any]]:
    """By its score, the `task` and `classes` of each model whose errors are known."""
    records = {name: events.added.about(name) for name in events.added.names}
    return {
        score: {"task": about["task"], "classes": list(about.get("classes", YES_NO))}
        for score, about in records.items()
        if "errors" in about
    }


class SampleFile(Protocol):
    """The part of `Sample` that its columns need."""

    @property
    def path(self) -> Path: ...

    def summary(self, fresh: bool = False) -> dict[str, Any]: ...

    def opened(self) -> AbstractContextManager[Events]: ...


class Columns:
    """A `FeatureTable` of a sample."""

    def __init__(self, sample: SampleFile, shared: Shared) -> None:
        self._sample, self._shared = sample, shared
        self._columns: dict[str, np.ndarray] = {}  # the most recently used is last
        self._changes = 0
        self._lock = threading.Lock()

    @property
    def path(self) -> Path:
        return self._sample.path

    def __len__(self) -> int:
        return int(self._sample.summary()["count"])

    def __contains__(self, feature: object) -> bool:
        if feature in self._columns or feature in self._sample.summary()["plain"]:
            return True
        if formula := self._formula_of(str(feature)):
            return all(name in self for name in formula.features)
        summary = self._sample.summary(fresh=True)  # scores can change while the file does not
        return feature in summary["titles"] or feature in summary["aliases"]

    def __getitem__(self, feature: str) -> np.ndarray:
        with self._lock:
            if (values := self._columns.pop(feature, None)) is not None:
                self._columns[feature] = values
                return values
            changes = self._changes
        values = self._read(feature)
        in_use = {name for line in self._shared.gates.lines.values() for name in line[-1].features}
        with self._lock:
            if changes == self._changes:
                values = self._columns.setdefault(feature, values)
            others = [name for name in self._columns if name not in in_use]
            for name in others[:-_RECENT_FEATURES]:
                del self._columns[name]
        return values

    def forget(self, keep: Collection[str] = ()) -> None:
        with self._lock:
            self._columns = {name: v for name, v in self._columns.items() if name in keep}
            self._changes += 1

    def _formula_of(self, feature: str) -> Formula | None:
        own = feature in self._sample.summary()["titles"]
        return None if own else self._shared.formulas.get(feature)

    def _read(self, feature: str) -> np.ndarray:
        if formula := self._formula_of(feature):
            values = formula.evaluate(self)
            values.flags.writeable = False
            return values
        summary = self._sample.summary()
        if feature in summary["plain"] and stamp_of(self.path) == summary["stamp"]:
            import h5py
            import hdf5plugin  # noqa: F401 registers the compression that dclab writes

            # Through a stream, as HDF5 refuses a file that dclab has opened with other flags.
            with reading(self.path), self.path.open("rb") as stream, h5py.File(stream) as file:
                values = np.asarray(file["events"][feature][: summary["count"]])
            values.flags.writeable = False
            return values
        with self._sample.opened() as events:
            return events[feature]
