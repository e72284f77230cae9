"""List the images in a folder."""

import os
import re
from pathlib import Path

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".gif")
IMAGE_SUFFIXES = TIFF_SUFFIXES + PICTURE_SUFFIXES


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort frame_2 before frame_10."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def images_in(folder: Path) -> list[Path]:
    """A folder's images, without hidden files such as macOS's ._ copies."""
    with os.scandir(folder) as entries:  # an entry knows its type without a call to the disk
        return [
            folder / entry.name
            for entry in entries
            if entry.name.lower().endswith(IMAGE_SUFFIXES)
            and not entry.name.startswith(".")
            and entry.is_file()
        ]
