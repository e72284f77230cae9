"""List the images in a folder."""

import os
import re
import string
from collections.abc import Sequence
from pathlib import Path

from napari_holotomo.core.imports import collector_paused

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".gif")
IMAGE_SUFFIXES = TIFF_SUFFIXES + PICTURE_SUFFIXES
_SIGNS = tuple("-+.,\N{MINUS SIGN}")  # may be part of the number after them
_DIGITS = re.compile(r"(\d+)")


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sort frame_2 before frame_10."""
    parts = _DIGITS.split(name.casefold())
    parts[1::2] = map(int, parts[1::2])
    return parts, name


def in_counted_order(paths: Sequence[Path]) -> list[Path] | None:
    """The files in order, if they differ only in a plain counter at the end, as most do.

    This is many times faster than reading every name's numbers, and gives the same order.
    """
    texts = list(map(str, paths))
    start = os.path.commonprefix(texts).rstrip(string.digits)  # noqa: RUF071 of the names too
    end = paths[0].suffix
    counters = [text[len(start) : -len(end)] for text in texts if text.endswith(end)]
    if start.endswith(_SIGNS) or start[-1:].isdigit() or not all(map(str.isdecimal, counters)):
        return None
    by_number = dict(zip(map(int, counters), paths, strict=False))
    return [by_number[n] for n in sorted(by_number)] if len(by_number) == len(paths) else None


def is_image_name(name: str) -> bool:
    """Hidden files, such as macOS's ._ copies, are no images."""
    return name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")


@collector_paused()
def images_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:  # an entry knows its type without a call to the disk
        names = {entry.name for entry in entries if is_image_name(entry.name) and entry.is_file()}
    return [path for path in folder.iterdir() if path.name in names]  # faster than `folder / name`
