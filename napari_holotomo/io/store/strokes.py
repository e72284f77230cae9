"""Keep brush strokes in the user's data folder, so that they outlast the window and a crash."""

import json
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.output import atomic_outputs, writing
from napari_holotomo.io.reading import reading
from napari_holotomo.io.store.places import data_folder
from napari_holotomo.tomography.readout.corrections import CELL, Corrections

FORMAT_VERSION = 1


def strokes_path(key: str) -> Path:
    return data_folder() / "strokes" / f"{key}.json"


def keep_strokes(key: str, corrections: Corrections) -> None:
    """Replace what is kept under this key. Without strokes, nothing is kept."""
    path = strokes_path(key)
    if not corrections.count:
        with writing(path):
            path.unlink(missing_ok=True)
        return
    shape = corrections.strokes[CELL].shape
    record = {"format_version": FORMAT_VERSION, "shape": shape, "brush": corrections.record()}
    with atomic_outputs([path], overwrite=True) as (draft,):
        draft.write_text(json.dumps(record), encoding="utf-8")


def kept_strokes(key: str) -> Corrections | None:
    path = strokes_path(key)
    if not path.is_file():
        return None
    with reading(path):
        record = json.loads(path.read_bytes())
        if record["format_version"] > FORMAT_VERSION:
            raise HolotomoError("These brush strokes are from a newer release. Update the plugin.")
        return Corrections.from_record(record["brush"], tuple(record["shape"]))
