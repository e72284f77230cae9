"""List the images in a folder."""

import os
import re
import string
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from napari_holotomo.core.imports import collector_paused

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".gif")
IMAGE_SUFFIXES = TIFF_SUFFIXES + PICTURE_SUFFIXES
VIDEO_SUFFIXES = (".avi", ".mp4", ".m4v", ".mov", ".mkv", ".webm")
_NOTE_SUFFIXES = ("metadata.txt", "comments.txt", ".json", ".xml", ".ini")
_HEADER_BYTES, _JUST_NOW_S = 16, 60  # of a TIFF that has been begun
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


def image_names(folder: Path) -> list[str]:
    """The names of the images directly in a folder, in no order."""
    with os.scandir(folder) as entries:  # an entry knows its type without a call to the disk
        return [entry.name for entry in entries if is_image_name(entry.name) and entry.is_file()]


@collector_paused()
def images_in(folder: Path) -> list[Path]:
    names = set(image_names(folder))
    return [path for path in folder.iterdir() if path.name in names]  # faster than `folder / name`


class FolderListing:
    """What a folder of frames held at one moment: `count` images, of which this is the `last`."""

    def __init__(self, last: Path, count: int) -> None:
        self._last, self._count, self._last_stamp = last, count, _stamp(last)
        self._listed: tuple[int, int] | None = None  # the folder's stamp when it still had `count`

    def has_grown(self) -> bool:
        """Whether there are more images now, or the last one has been written to."""
        with suppress(OSError):
            if (stamp := _stamp(self._last.parent)) != self._listed:  # listing can take a second
                if len(images_in(self._last.parent)) > self._count:
                    return True
                self._listed = stamp
            return _stamp(self._last) != self._last_stamp
        return False


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def awaits_images(folder: Path) -> bool:
    """Whether a folder is empty, but for what a camera's software writes before the first frame."""

    def is_preparation(path: Path) -> bool:
        if not is_image_name(path.name):
            return path.name.startswith(".") or path.name.lower().endswith(_NOTE_SUFFIXES)
        status = path.stat()
        return status.st_size <= _HEADER_BYTES and time.time() - status.st_mtime < _JUST_NOW_S

    with suppress(OSError), os.scandir(folder) as entries:
        return all(is_preparation(Path(entry)) for entry in entries)
    return False
