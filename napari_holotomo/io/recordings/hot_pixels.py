"""A camera's hot pixels. In a dim frame of 12 or 16 bits, a few outweigh all the fringes."""

from contextlib import suppress

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.recordings.frames import Frames

_HOT = 3  # times the range of all other pixels, above their darkest
_MAX_HOT_SHARE = 0.001  # share of the pixels; more than this is the picture itself
# Two apart, so that a Bayer mosaic's pixel is mended from its own colour.
_NEIGHBOURS = np.array([(y, x) for y in (-2, 0, 2) for x in (-2, 0, 2) if y or x]).T


def mend_hot_pixels(frames: Frames) -> None:
    """Replace hot pixels by their neighbours' median. They are found in the first frame."""
    if frames.is_colour or frames.stored_dtype.kind not in "iu":
        return
    with suppress(HolotomoError):  # whoever needs a damaged frame will hear of it
        first = frames.stored(0)
        sample = first.ravel()[:: 1 + 2 * (first.size // 200_000)]
        low, high = np.quantile(sample, [_MAX_HOT_SHARE, 1 - _MAX_HOT_SHARE])
        if high == low or first.max() <= (limit := low + _HOT * (high - low)):
            return
        hot = np.array(np.nonzero(first > limit))
        around = np.abs(hot[..., None] + _NEIGHBOURS[:, None])
        around = np.minimum(around, np.array(first.shape)[:, None, None] - 1)
        alone = np.median(first[*around], axis=1) <= high  # light that a cell focuses is a spot
        if not alone.any():
            return
        hot, around, plain = hot[:, alone], around[:, alone], frames.to_grey

        def mended(frame: np.ndarray) -> np.ndarray:
            frame = np.array(plain(frame))
            frame[*hot] = np.median(frame[*around], axis=1)
            return frame

        frames.to_grey = mended
