"""Tell what a file or folder is, and so which reader opens it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.results.folder import RECORD, read_record, recording_folders


class FileKind(StrEnum):
    MEASUREMENT = "measurement"  # of an RT-DC instrument
    RESULTS = "results"  # the folder that an analysis wrote
    TABLE = "table"  # a row for each cell, with no images
    TOMOGRAM = "tomogram"  # one that we saved
    VOLUME = "volume"  # another instrument's tomogram
    RECORDING = "recording"  # holograms, phase maps or pictures; `frames.kind_of` tells which
    GATES = "gates"
    REFERENCES = "references"
    MODEL = "model"


# These are tables of events as they are. A recording becomes one only after an analysis.
EVENT_KINDS = (FileKind.MEASUREMENT, FileKind.RESULTS, FileKind.TABLE)
TEXT_TABLE_SUFFIXES = (".csv", ".tsv")
_BY_SUFFIX = {
    ".rtdc": FileKind.MEASUREMENT,
    ".tdms": FileKind.MEASUREMENT,
    **dict.fromkeys((".fcs", *TEXT_TABLE_SUFFIXES), FileKind.TABLE),
    ".poly": FileKind.GATES,
    ".holoref": FileKind.REFERENCES,
    ".safetensors": FileKind.MODEL,
}


def _suffixes(*kinds: FileKind) -> tuple[str, ...]:
    return tuple(suffix for suffix, kind in _BY_SUFFIX.items() if kind in kinds)


MEASUREMENT_SUFFIXES = _suffixes(FileKind.MEASUREMENT)
TABLE_SUFFIXES = _suffixes(FileKind.TABLE)
# Files that are used with a measurement or a recording, and hold no cells themselves.
COMPANION_SUFFIXES = _suffixes(FileKind.GATES, FileKind.REFERENCES, FileKind.MODEL)


def file_kind(path: Path) -> FileKind:
    """What `path` is. Anything unknown counts as a recording, whose reader says what is wrong."""
    if kind := _BY_SUFFIX.get(path.suffix.lower()):
        return kind
    if _is_results_folder(path):
        return FileKind.RESULTS
    from napari_holotomo.io.results.tomograms import is_tomogram  # these are slow to load
    from napari_holotomo.io.volumes.reader import holds_volume

    if is_tomogram(path):
        return FileKind.TOMOGRAM
    return FileKind.VOLUME if holds_volume(path) else FileKind.RECORDING


def refuse_volume(path: Path) -> None:
    """For work on recordings, which would take a tomogram's slices for frames."""
    from napari_holotomo.io.volumes.reader import holds_volume

    if holds_volume(path):
        raise HolotomoError(
            f"{path}: This is a finished tomogram. Drop it on the window, or measure its cells "
            "with 'holotomo measure'."
        )


def companion_kind(path: Path) -> str:
    """The kind of a companion file. For a model, it is the format that the file states."""
    from napari_holotomo.learning.weight_files import stated_format

    kind = file_kind(path)
    return (stated_format(path) or kind) if kind is FileKind.MODEL else kind


def measurements_among(paths: Sequence[Path]) -> list[Path]:
    """The RT-DC files and results folders among these paths or directly in them, each once."""
    found = []
    for path in paths:
        with suppress(OSError):  # opening it will say what is wrong
            if path.suffix.lower() in MEASUREMENT_SUFFIXES or _is_results_folder(path):
                found += _results_of_batch(path) or [path]
            elif path.is_dir():
                # By name, as a path for each of 100,000 pictures takes long.
                found += sorted(path / n for n in os.listdir(path) if _is_visible_measurement(n))  # noqa: PTH208
    return list(dict.fromkeys(map(_main_file, found)))


def is_one_tomogram(paths: Sequence[Path]) -> bool:
    """Whether these are the results of a single cell, which is better seen in 3D."""
    with suppress(HolotomoError):
        if len(paths) != 1 or (read_record(paths[0]) or {}).get("flow"):
            return False
    return len(list(paths[0].glob("cell_*.ome.tif"))) == 1


def _is_results_folder(path: Path) -> bool:
    return (path / RECORD).is_file()


def _results_of_batch(path: Path) -> list[Path]:
    """The results of each recording, where several were analysed together."""
    with suppress(HolotomoError):
        return recording_folders(path)
    return []


def _is_visible_measurement(name: str) -> bool:
    return name.lower().endswith(MEASUREMENT_SUFFIXES) and not name.startswith(".")


def _main_file(path: Path) -> Path:
    """A .tdms measurement keeps its traces in a second file, which stands for the first."""
    return path.with_name(path.name.replace("_traces.tdms", ".tdms")) if path.name else path
