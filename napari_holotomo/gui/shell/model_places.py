"""Where a model is saved when the user names no place."""

import itertools
import re
from pathlib import Path

from napari_holotomo.io.store.places import can_write, data_folder

SUFFIX = ".safetensors"


def free_model_path(source: Path | None, name: str) -> Path:
    """An unused file name beside `source`, or in the data folder if that is read-only."""
    name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "_", name)[:80]
    folder = data_folder() / "models"
    if source is not None and can_write(source.absolute().with_name(name + SUFFIX)):
        folder = source.absolute().parent
    endings = itertools.chain([""], (f"_{n}" for n in itertools.count(2)))
    paths = (folder / f"{name}{ending}{SUFFIX}" for ending in endings)
    return next(path for path in paths if not path.exists())
