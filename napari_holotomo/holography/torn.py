"""Detect torn frames: a part is blank, or is noise, or has slipped."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.sampling import spread
from napari_holotomo.core.wording import plural, some_of

_SAMPLES, _MIN_SAMPLES = 5, 3
_PLACES = 15  # along each line. A cell changes only some of them, and a tear nearly all.
_MIN_BLANK_LINES = 2
_MIN_TEAR_ERROR = 0.15  # of the predicted fringe, as a share of the fringes' range
_MAX_FRAMES_LISTED = 10


class TornFrames:
    """Compares a frame with a few others of its `(frame, y, x)` recording.

    With `fringes`, the frames are off-axis holograms, and a line across which the fringes jump is
    a tear too. With fewer than three frames there is nothing to compare, and none is torn.
    """

    def __init__(self, frames: Any, fringes: bool = True) -> None:
        samples = []
        for index in spread(frames.shape[0], _SAMPLES) if frames.shape[0] > 1 else ():
            with suppress(HolotomoError):  # a damaged frame is reported later, when it is used
                if np.isfinite(frame := np.asarray(frames[index])).all():
                    samples.append(frame)
        self._directions: list[_Rows] = []
        if len(samples) >= _MIN_SAMPLES:
            transposed = [frame.T for frame in samples]
            self._directions = [_Rows(samples, fringes), _Rows(transposed, fringes)]

    def is_torn(self, frame: np.ndarray) -> bool:
        views = zip(self._directions, (frame, frame.T), strict=False)
        with np.errstate(invalid="ignore"):  # NaN is another fault, with its own message
            return any(rows.are_torn(view) for rows, view in views)


def frames_text(frames: Sequence[int]) -> str:
    """List frames for a message, such as "frame 20" or "frames 3, 20, 21"."""
    numbers = some_of(list(map(str, frames)), _MAX_FRAMES_LISTED)
    return f"{plural('frame', len(frames))} {numbers}"


def torn_note(frames: Sequence[int]) -> str:
    return f"Left out as torn or blank: {frames_text(frames)}, counted from 0."


class _Rows:
    """What each row of a frame usually looks like."""

    def __init__(self, samples: list[np.ndarray], fringes: bool) -> None:
        places = np.linspace(1, samples[0].shape[1] - 2, _PLACES).astype(int)
        self._columns = places + np.array([[-1], [0], [1]])
        strips = [self._strips(frame) for frame in samples]
        ranges = _middle_of([_ranges(each) for each in strips])
        self._range = _median(ranges)
        self._weights: np.ndarray | None = None
        if not fringes:  # a masked phase map is flat wherever its cell is not
            self._has_signal = ranges.min(axis=1) > 0
            margin = len(ranges) // 8 + 1  # a map that was centred has zeros along its edge
            self._has_signal[:margin] = self._has_signal[-margin:] = False
            return
        self._has_signal = self._range > 0.3 * np.median(self._range)
        known = [_pixels_above(each) for each in strips]
        fits = np.array(list(map(_fit, strips, known)), np.float32)
        # One sample may be torn itself, so take the fit that suits most of them.
        errors = _middle_of([_errors(*each, fits) for each in zip(strips, known, strict=True)])
        best = int(np.argmin(errors.mean(axis=1)))
        self._weights, self._error = fits[best], errors[best]

    def are_torn(self, frame: np.ndarray) -> bool:
        strips = self._strips(frame)
        blank = self._has_signal & (_ranges(strips).max(axis=1) == 0)
        if np.count_nonzero(blank) >= _MIN_BLANK_LINES:
            return True
        if self._weights is None:
            return False
        error = _errors(strips, _pixels_above(strips), self._weights)
        suspect = (
            self._has_signal & (error > _MIN_TEAR_ERROR * self._range) & (error > 4 * self._error)
        )
        # A tear begins within one row. A cell's rim, blurred by the optics, takes several.
        return any(
            error[row] > 4 * side.mean()
            for row in np.flatnonzero(suspect)
            for side in (error[max(0, row - 5) : max(0, row - 1)], error[row + 2 : row + 6])
            if len(side) == 4
        )

    def _strips(self, frame: np.ndarray) -> np.ndarray:
        """Narrow strips down the frame, as `(3 columns, row, place)`."""
        return frame[:, self._columns].swapaxes(0, 1).astype(np.float32, order="C")


def _ranges(strips: np.ndarray) -> np.ndarray:
    """The range of the values in each 3 × 3 patch, as `(row, place)`."""
    low, high = strips.min(axis=0), strips.max(axis=0)
    highest = np.maximum(np.maximum(high[2:], high[1:-1]), high[:-2])
    return highest - np.minimum(np.minimum(low[2:], low[1:-1]), low[:-2])


def _pixels_above(strips: np.ndarray) -> np.ndarray:
    """For each middle pixel, the six pixels above it and a constant, as `(7, pixel)`."""
    constant = np.full_like(strips[:1, 2:], strips.mean())
    return np.concatenate([strips[:, 1:-1], strips[:, :-2], constant]).reshape(7, -1)


def _fit(strips: np.ndarray, above: np.ndarray) -> np.ndarray:
    """The weights that best predict a pixel from those `above` it."""
    known = above.astype(float)
    return np.linalg.lstsq(known @ known.T, known @ strips[1, 2:].ravel(), rcond=1e-6)[0]


def _errors(strips: np.ndarray, above: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, how badly the two rows above predict it. Unbroken fringes predict well."""
    errors = np.abs(weights @ above - strips[1, 2:].ravel())
    return _median(errors.reshape(*weights.shape[:-1], -1, _PLACES))


def _middle_of(images: list[np.ndarray]) -> np.ndarray:
    """The median of a few images. Sorting them by swaps is ten times as fast as np.median."""
    for first, second in combinations(range(len(images)), 2):
        pair = images[first], images[second]
        images[first], images[second] = np.minimum(*pair), np.maximum(*pair)
    return (images[(len(images) - 1) // 2] + images[len(images) // 2]) / 2


def _median(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[..., _PLACES // 2]  # faster than np.median for short rows
