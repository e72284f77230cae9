"""List the images in a folder."""

import os
import re
from pathlib import Path

from napari_holotomo.core.imports import collector_paused

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".gif")
IMAGE_SUFFIXES = TIFF_SUFFIXES + PICTURE_SUFFIXES
_DIGITS = re.compile(r"(\d+)")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort frame_2 before frame_10."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


@collector_paused()
def images_in(folder: Path) -> list[Path]:
    """A folder's images, without hidden files such as macOS's ._ copies."""
    with os.scandir(folder) as entries:  # an entry knows its type without a call to the disk
        names = {
            entry.name
            for entry in entries
            if entry.name.lower().endswith(IMAGE_SUFFIXES)
            and not entry.name.startswith(".")
            and entry.is_file()
        }
    return [path for path in folder.iterdir() if path.name in names]  # faster than `folder / name`
