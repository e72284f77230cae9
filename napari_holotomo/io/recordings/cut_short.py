"""A recording that stops early gives its complete frames, and a note that says so."""

from bisect import bisect_left
from contextlib import suppress

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.frames import Frames, Source


def keep_first(source: Source, frames: Frames, count: int) -> None:
    if count <= 0:
        raise DamagedFileError
    frames.shape = (min(count, len(frames)), *frames.shape[1:])
    source.cut_short = True


def drop_unfinished(source: Source, frames: Frames) -> None:
    """Leave out last frames that do not decode, or that end in the zeros of reserved space."""

    def unfinished(index: int) -> bool:
        try:
            row = frames.stored(index)[-1]
        except HolotomoError as error:
            return isinstance(error, DamagedFileError)
        if row.dtype.kind != "f" and not row.any():  # zero is a valid phase
            with suppress(HolotomoError):
                return bool(np.mean(frames.stored(0)[-1] != 0) > 0.9)
        return False

    if len(frames) == 1:
        return
    # From the end in growing steps, so that a bad frame further in is not taken for the end.
    good, bad, step = len(frames) - 1, len(frames), 1
    while good >= 0 and unfinished(good):
        good, bad, step = max(good - step, 0 if good else -1), good, 2 * step
    if bad < len(frames):
        keep_first(source, frames, bisect_left(range(bad), True, good + 1, key=unfinished))
