"""Opening a measurement's store so that it finds the labels of dclab's copies of its events."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.sources.rtdc_identity import fingerprint, growth, stored_scalars
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.rtdc.reader import dclab_reading, open_dataset
from napari_holotomo.io.store.event_marks import MOST_FEATURES, Marks, mark
from napari_holotomo.io.store.measurement_store import MeasurementStore
from napari_holotomo.workflows.kinds.files import MEASUREMENT_SUFFIXES

# What an instrument measures, with those first that an export is most likely to keep.
_MARKED = (
    *("frame", "pos_x", "area_um", "deform"),
    *("pos_y", "size_x", "size_y", "bright_avg", "fl1_max", "fl2_max", "fl3_max"),
)
_QUICKLY_DERIVED = ("area_um", "deform")
# An export adds to the run's identifier. If there was none, dclab starts with the word "None".
_ADDED_BY_EXPORTS = re.compile(r"((^None|^|_)_?(dclab|holotomo)-[0-9a-f]+)+$")


def open_store(source: Source, dataset: Any, count: int, read_only: bool) -> MeasurementStore:
    run = _run_of(dataset)

    def read_marks() -> Marks:
        with source.lock, dclab_reading(source.path):
            return _marks_of(dataset, count)

    def read_marks_of(path: Path, labelled_as: str) -> Marks | None:
        if path.suffix.lower() not in MEASUREMENT_SUFFIXES or path == source.path.resolve():
            return None
        with suppress(HolotomoError), open_dataset(path) as other, dclab_reading(path):
            if run and _run_of(other) not in (run, ""):
                return None
            length = min(filter(None, (len(other[n]) for n in stored_scalars(other))), default=0)
            if length and fingerprint(other, length) == labelled_as:
                return _marks_of(other, length)
        return None

    known_as, grown = fingerprint(dataset, count), growth(dataset, count)
    return MeasurementStore(source.path, known_as, read_only, grown, run, read_marks, read_marks_of)


def _run_of(dataset: Any) -> str:
    """A hash that all copies of one recording share, or "" if the file names no run."""
    experiment = dataset.config["experiment"]
    if experiment.get("date") and experiment.get("time"):
        name = f"{experiment['date']} {experiment['time']}"
    else:
        name = _ADDED_BY_EXPORTS.sub("", experiment.get("run identifier", ""))
    return hashlib.sha256(f"run {name}".encode()).hexdigest()[:32] if name else ""


def _marks_of(dataset: Any, count: int) -> Marks:
    stored = {*dataset.features_innate, *dataset.features_basin}
    names = [n for n in _MARKED if n in stored or (n in _QUICKLY_DERIVED and n in dataset)]
    names = [name for name in names if len(dataset[name]) >= count][:MOST_FEATURES]
    return mark(_run_of(dataset), {name: dataset[name] for name in names}, count)
