"""Identify an RT-DC measurement, so that it finds its labels and those of its copies."""

import hashlib
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.rtdc.library import definitions
from napari_holotomo.io.rtdc.reader import ONLINE, dclab_reading, open_dataset
from napari_holotomo.io.store.database import Growth
from napari_holotomo.io.store.event_marks import MOST_FEATURES, Marks, mark
from napari_holotomo.io.store.measurement_store import MeasurementStore
from napari_holotomo.workflows.kinds.files import MEASUREMENT_SUFFIXES

# Stored labels depend on these lists and on `fingerprint`: never change them. They hold what an
# instrument measures, and nothing that a later program adds to a file, such as labels or scores.
_MEASURED = (
    *("frame", "pos_x", "pos_y", "size_x", "size_y", "area_cvx", "area_msd", "area_um"),
    *("circ", "deform", "bright_avg", "fl1_max", "fl2_max", "fl3_max"),
)
PICTURES = ("image", "qpi_oah", "qpi_pha")


# What an instrument measures, with those first that an export is most likely to keep.
_MARKED = (
    *("frame", "pos_x", "area_um", "deform"),
    *("pos_y", "size_x", "size_y", "bright_avg", "fl1_max", "fl2_max", "fl3_max"),
)
_QUICKLY_DERIVED = ("area_um", "deform")
# An export adds to the run's identifier. If there was none, dclab starts with the word "None".
_ADDED_BY_EXPORTS = re.compile(r"((^None|^|_)_?(dclab|holotomo)-[0-9a-f]+)+$")


def stored_scalars(dataset: Any) -> list[str]:
    """The file's own scalar features, or those of its basins if it has none."""
    for names in (dataset.features_innate, dataset.features_basin):
        if scalars := [name for name in names if definitions.scalar_feature_exists(name)]:
            return scalars
    return []


def fingerprint(dataset: Any, count: int, images: int | None = None) -> str:
    """A hash of sampled values, so it ignores the file's name, metadata and compression.

    With a smaller `count`, and the `images` of that time, it is that of the file's beginning.
    """
    digest = hashlib.sha256(f"rtdc {count}".encode())
    own = dataset.features_innate
    names = [name for name in _MEASURED if name in own]
    pictures = [name for name in PICTURES if name in own and len(dataset[name]) and images != 0]
    if not names and not pictures:
        names = [name for name in _MEASURED if name in dataset.features_basin]
        names = names or sorted(stored_scalars(dataset))
    for name in names:
        stored = getattr(dataset[name], "h5ds", dataset[name])  # to read the samples alone
        for start in np.unique(np.linspace(0, max(0, count - 256), 16).astype(int)):
            values = np.asarray(stored[start : min(start + 256, count)], "<f4")
            digest.update(name.encode() + np.nan_to_num(values).tobytes())
    if dataset.format == "hdf5":  # the older format's video decodes differently on other systems
        for name in pictures[:1]:
            last = min(count if images is None else images, len(dataset[name])) - 1
            for event in (0, last // 2, last):
                digest.update(np.nan_to_num(np.asarray(dataset[name][event], "<f4")).tobytes())
    return digest.hexdigest()[:32]


def growth(dataset: Any, count: int) -> Growth:
    """Identify a file that is still being recorded by its run and its first event."""
    run = dataset.config["experiment"].get("run identifier", "")
    start = hashlib.sha256(f"{run} {fingerprint(dataset, 1, 0)}".encode()).hexdigest()[:32]
    lengths = (len(dataset[name]) for name in PICTURES if name in dataset.features_innate)
    images = min(count, next(filter(None, lengths), 0))

    def earlier(events: int, pictured: int) -> str | None:
        return fingerprint(dataset, events, pictured) if events <= count else None

    return Growth(start, (count, images), earlier)


def check_identity(dataset: Any, absent: list[str]) -> None:
    """Refuse a file whose events are in a missing basin.

    Its fingerprint would change when the basin is back, and labels made meanwhile would be lost.
    """
    files = [name for name in absent if name != ONLINE]
    known = {*dataset.features_innate, *dataset.features_basin}
    if files and known.isdisjoint(_MEASURED + PICTURES):
        raise missing_basin(files[0])


def missing_basin(name: str) -> HolotomoError:
    return HolotomoError(
        f"Its events are kept in another file (a basin), which is missing: {name}. Put that file "
        "in the same folder."
    )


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
