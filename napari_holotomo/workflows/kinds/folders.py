"""Tell a folder of pictures of cells from a recording, and from a tree of measurements."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.listing import IMAGE_SUFFIXES, is_image_name
from napari_holotomo.io.recordings.picture_folder import (
    Picture,
    picture_names,
    some_pictures,
    spread,
)
from napari_holotomo.io.recordings.recording import SUFFIXES, open_recording
from napari_holotomo.io.results.folder import RECORD
from napari_holotomo.workflows.kinds.files import MEASUREMENT_SUFFIXES
from napari_holotomo.workflows.kinds.frames import OFF_AXIS, PICTURES, kind_of, shows_holograms

_SAMPLE, _MANY = 16, 10_000
_OTHER_DATA = (*set(SUFFIXES).difference(IMAGE_SUFFIXES), *MEASUREMENT_SUFFIXES, RECORD)


def loose_pictures(folder: Path, are_pictures: bool = False) -> list[str]:
    """The names of a folder's pictures, if they cannot be read as the frames of one recording.

    That is so if they differ in size or type, or lie in subfolders. Holograms give no names, unless
    the user has said that they `are_pictures`.
    """
    if not folder.is_dir():
        return []
    if not (names := picture_names(folder)):
        return pictures_in_subfolders(folder, are_pictures)
    sample = _sample(folder, names)
    usual = _most_alike(sample)
    if len(usual) == len(sample):
        return []
    if not are_pictures:
        with open_recording([picture.path for picture in usual], every_image=True) as recording:
            kind = kind_of(recording)
        if kind == OFF_AXIS or (kind != PICTURES and 2 * len(usual) >= len(sample)):
            return []
    return names


def opens_as_pictures(folder: Path) -> bool:
    """Whether to go straight to its cells: they are no recording, or too many to read twice."""
    if not folder.is_dir() or (folder / RECORD).exists():
        return False
    if len(names := picture_names(folder)) > _MANY:
        some = [folder / name for name in spread(sorted(names), _SAMPLE)]
        with suppress(HolotomoError), open_recording(some) as recording:
            return kind_of(recording) == PICTURES
    return bool(loose_pictures(folder))


def pictures_in_subfolders(folder: Path, are_pictures: bool = False) -> list[str]:
    """Names such as "debris/12.png", if a folder holds only subfolders with pictures of cells."""
    names: list[str] = []
    for place, subfolders, files in os.walk(folder):
        subfolders[:] = [each for each in subfolders if not each.startswith((".", "__MACOSX"))]
        within = Path(place).relative_to(folder)
        found = [f"{within.as_posix()}/{file}" for file in files if is_image_name(file)]
        has_others = any(file.lower().endswith(_OTHER_DATA) for file in files)
        if (found and not within.parts) or (has_others and not are_pictures):
            return []
        names += found
    if are_pictures:
        return names
    if usual := _most_alike(_sample(folder, names)):
        with suppress(HolotomoError), open_recording([p.path for p in usual]) as recording:
            return [] if shows_holograms(recording) else names
    return []


def _sample(folder: Path, names: list[str]) -> list[Picture]:
    return some_pictures([folder / name for name in spread(sorted(names), _SAMPLE)], _SAMPLE)


def _most_alike(pictures: list[Picture]) -> list[Picture]:
    kinds = [(p.planes.shape[1:], p.planes.dtype, "red" in p.channels) for p in pictures]
    counts = Counter(kinds)
    usual = max(counts, key=counts.__getitem__, default=None)
    return [picture for picture, kind in zip(pictures, kinds, strict=True) if kind == usual]
