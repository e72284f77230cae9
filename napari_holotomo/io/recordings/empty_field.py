"""The picture of the empty field that people keep among their frames, as `background.tif`."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.frames import Frames, Source
from napari_holotomo.io.recordings.images import read_sequence

_EMPTY_FIELD_WORDS = {"background", "bg", "bkg", "reference", "ref", "empty", "blank"}
_GENERIC_WORDS = {"image", "img", "frame", "field", "hologram", "holo", "ome"}
_WORD = re.compile(r"[^\W\d_]+")


def empty_fields(files: Sequence[Path]) -> list[Path]:
    """The files that are named as the empty field.

    Such a name has no other word that the frames lack, so `bg_removed.tif` is a frame.
    """
    all_names = " ".join(file.name for file in files).casefold()
    if not any(name in all_names for name in _EMPTY_FIELD_WORDS):  # saves time in a large folder
        return []
    words = [tuple(_WORD.findall(file.name.rpartition(".")[0].casefold())) for file in files]
    distinct = {each: set(each) for each in set(words)}
    # A word that all of them have, as in a series of references, tells none apart.
    names = _EMPTY_FIELD_WORDS - set.intersection(*distinct.values())
    usual = _GENERIC_WORDS.union(*(each for each in distinct.values() if not each & names))
    empty = {key for key, each in distinct.items() if each & names and each <= names | usual}
    named = [file for file, each in zip(files, words, strict=True) if each in empty]
    return named if len(named) < len(files) else []


def read_empty_fields(source: Source, files: Sequence[Path], frames: Frames) -> Frames | None:
    """Read one empty field for each frame, or else the first. None if it does not fit the frames.

    For example, a picture of the reference beam alone has no fringes, and so does not fit.
    """
    from napari_holotomo.holography.carrier import has_fringes

    own = Source(source.path, watched=False)  # so that a short file says nothing of the frames
    source.handles.callback(own.close)
    with suppress(HolotomoError), reading(files[0]):
        empty = read_sequence(own, files).frames
        first, count = empty[0], len(empty) if len(empty) == len(frames) else 1
        is_lit = np.isfinite(first).all() and np.median(first) > 0.2 * np.median(frames[0]) > 0
        fits = is_lit and empty.shape[1:] == frames.shape[1:]
        if fits and has_fringes(first) == has_fringes(frames[0]):
            return Frames(source, empty.stored, count, empty.stored_shape, empty.stored_dtype)
    return None
