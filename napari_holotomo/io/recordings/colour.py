"""Turn a colour camera's frames into grey. The first frame decides how, for all frames."""

from contextlib import suppress

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.holography.mosaic import find_mosaic
from napari_holotomo.io.recordings.frames import Frames

_SATURATED = 0.01  # share of a channel's pixels at its highest level
_MIN_CONTRAST = 0.1  # contrast of a usable channel, as a share of the strongest one's


def choose_grey(frames: Frames) -> None:
    """Even out a Bayer mosaic, or leave out the colour that a laser has saturated."""
    with suppress(HolotomoError):  # whoever needs a damaged frame will hear of it
        first = frames.stored(0)
        if not frames.is_colour:
            if mosaic := find_mosaic(frames.to_grey(first)):
                plain = frames.to_grey
                frames.to_grey = lambda frame: mosaic.evened(plain(frame))
                frames.dtype = np.dtype(np.float32)
        elif channels := _unsaturated_channels(first[..., :3]):
            frames.to_grey = lambda frame: frame[..., channels].mean(-1, np.float32)


def _unsaturated_channels(frame: np.ndarray) -> list[int]:
    """The channels that are not saturated, or an empty list if all should be used.

    After averaging, the clipped fringes of one channel could no longer be detected.
    """
    sample = frame[:: 1 + len(frame) // 256].reshape(-1, 3)
    clipped = (sample == sample.max()).mean(axis=0) > _SATURATED
    if clipped.all() or not clipped.any():
        return []
    from napari_holotomo.holography.carrier import has_fringes

    contrast = sample.std(axis=0)
    clear = np.flatnonzero(~clipped & (contrast > _MIN_CONTRAST * contrast.max())).tolist()
    for channels in (clear, [int(contrast.argmax())]):
        if channels and has_fringes(frame[..., channels].mean(-1)):
            return channels
    return []
