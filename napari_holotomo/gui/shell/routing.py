"""What the dropped paths are."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.opening import MEASUREMENT_SUFFIXES, is_results_folder
from napari_holotomo.gui.shell import model_places
from napari_holotomo.io import references
from napari_holotomo.io.results.folder import read_record, recording_folders
from napari_holotomo.learning.weight_files import stated_format

_COMPANIONS = {".poly": "gates", references.SUFFIX: "references", model_places.SUFFIX: "model"}
COMPANION_SUFFIXES = tuple(_COMPANIONS)


def companion_kind(path: Path) -> str:
    """What a file that serves a measurement is: for a model, the format that it states."""
    kind = _COMPANIONS[path.suffix.lower()]
    return (kind == "model" and stated_format(path)) or kind


def measurements_among(paths: Sequence[Path]) -> list[Path]:
    """RT-DC files, those in a dropped folder, and results folders. Each comes once."""
    found = []
    for path in paths:
        with suppress(OSError):  # opening it will say what is wrong
            if path.suffix.lower() in MEASUREMENT_SUFFIXES or is_results_folder(path):
                found += _within(path) or [path]
            elif path.is_dir():
                found += sorted(filter(_is_measurement, path.iterdir()))
    return list(dict.fromkeys(map(_main_file, found)))


def is_one_tomogram(paths: Sequence[Path]) -> bool:
    """The results of a single cell, which are better seen in 3D than in a gallery."""
    with suppress(HolotomoError):
        if len(paths) != 1 or (read_record(paths[0]) or {}).get("flow"):
            return False
    return len(list(paths[0].glob("cell_*.ome.tif"))) == 1


def _within(path: Path) -> list[Path]:
    """The results of each recording, where several were analysed together."""
    with suppress(HolotomoError):
        return recording_folders(path)
    return []


def _is_measurement(path: Path) -> bool:
    return path.suffix.lower() in MEASUREMENT_SUFFIXES and not path.name.startswith(".")


def _main_file(path: Path) -> Path:
    return path.with_name(path.name.replace("_traces.tdms", ".tdms")) if path.name else path
