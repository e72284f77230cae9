"""Find the pixels that hold no hologram: borders, unlit corners, scale bars and gaps.

Their edges are far stronger than any organism's rings, so the autofocus would choose them.
"""

import numpy as np
from scipy import ndimage

_SMALLEST_PX = 96  # a smaller crop may be filled by one organism's shadow
_UNLIT = 0.25  # of the light, at most, in a corner that is outside the beam
_BAR_PX = (24, 2)  # the least length and thickness
_INK_TOLERANCE = 0.12  # of its contrast, by which a JPEG varies one drawn colour


def invalid_pixels(frame: np.ndarray) -> np.ndarray:
    """Mask the pixels that hold no hologram. A raw camera frame usually has none."""
    invalid = ~np.isfinite(frame)
    if invalid.all():
        return invalid
    if invalid.any():
        frame = np.where(invalid, np.median(frame[~invalid]), frame)
    invalid |= _spikes(frame)
    if min(frame.shape) >= _SMALLEST_PX:
        invalid |= _outside(frame)
        invalid |= _scale_bars(frame, ~invalid)
    return invalid


def _sample(values: np.ndarray) -> np.ndarray:
    step = 1 + min(values.shape) // 256
    return values[::step, ::step]


def _spikes(frame: np.ndarray) -> np.ndarray:
    """Mask bright single pixels, left by a division by dead ones. A focal spot is wider."""
    low, high = np.quantile(_sample(frame), [0.001, 0.999])
    spikes = frame > high + 3 * (high - low)
    if spikes.any():
        spikes &= ndimage.grey_opening(frame, 2) <= high
    return spikes


def _outside(frame: np.ndarray) -> np.ndarray:
    """Mask dark or uniformly grey borders that reach a corner, with any text on them."""
    small, outside = _sample(frame), np.zeros(frame.shape, bool)
    light = float(np.quantile(ndimage.uniform_filter(small, len(small) // 12), 0.98))
    is_signed = small.min() < -_UNLIT * light  # its background has been subtracted
    for corner in ((0, 0), (0, -1), (-1, 0), (-1, -1)):
        patch = frame[:: 1 + 2 * corner[0], :: 1 + 2 * corner[1]][:4, :4]
        level = float(np.median(patch))
        if outside[corner]:
            continue
        is_dark = level < _UNLIT * light and not is_signed
        if is_dark:
            alike = ndimage.uniform_filter(frame, 3) <= level + 0.08 * (light - level)
        elif np.ptp(patch) == 0 and level > 0:
            alike = np.abs(frame - level) <= 0.03 * abs(level)
        else:
            continue
        parts = ndimage.label(alike)[0]
        if alike[corner]:
            part = parts == parts[corner]
            if is_dark or _ends_in_a_step(frame, part, level):
                outside |= part
    corners = outside[[0, 0, -1, -1], [0, -1, -1, 0]]  # a shadow may cover one, but not a side
    if not (corners & np.roll(corners, 1)).any():
        return np.zeros(frame.shape, bool)
    parts = ndimage.label(~outside)[0]
    sizes = np.bincount(parts.ravel())
    sizes[0] = 0
    if sizes.max() < max(_SMALLEST_PX**2 / 4, 0.6 * sizes.sum()):  # specks on a dark ground
        return np.zeros(frame.shape, bool)
    outside = (sizes < 0.1 * sizes.max())[parts]
    return ndimage.maximum_filter(outside, 2 * _rim_px(frame, outside) + 1)


def _rim_px(frame: np.ndarray, outside: np.ndarray) -> int:
    """The width of the blurred edge of a border, over which the light still rises steeply."""
    small = _sample(frame)
    apart = ndimage.distance_transform_cdt(~_sample(outside)).ravel()
    levels = np.bincount(apart, small.ravel()) / np.maximum(np.bincount(apart), 1)
    rises = np.abs(np.diff(levels[: len(small) // 16]))
    settled = np.flatnonzero(rises[1:] < 0.05 * np.maximum.accumulate(rises)[1:])
    return 4 + (round(settled[0] * len(frame) / len(small)) if len(settled) else 0)


def _ends_in_a_step(frame: np.ndarray, part: np.ndarray, level: float) -> bool:
    """Whether the area has a sharp edge, as a border has and a flat background has not."""
    beside = ndimage.maximum_filter(part, 5) & ~ndimage.maximum_filter(part, 3)
    return bool(beside.any() and np.quantile(np.abs(frame[beside] / level - 1), 0.25) > 0.15)


def _scale_bars(frame: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Mask horizontal bars in the brightest or darkest grey, and the text beside them."""
    drawn, (length, thickness) = np.zeros(frame.shape, bool), _BAR_PX
    if not _sample(valid).any():
        return drawn
    usual = float(np.median(_sample(frame)[_sample(valid)]))
    for extreme in (frame.min(where=valid, initial=usual), frame.max(where=valid, initial=usual)):
        if extreme == usual:
            continue
        share = (frame - usual) / (extreme - usual)
        ink = (share > 1 - 2 * _INK_TOLERANCE) & valid
        rows = np.flatnonzero(ink.sum(axis=1) >= length)
        if len(rows) < thickness:
            continue
        runs = np.zeros(frame.shape, bool)
        runs[rows] = ndimage.grey_opening(ink[rows], (1, length))
        for box in ndimage.find_objects(ndimage.label(runs)[0]):
            if _is_bar(share, box):
                reach = max(40, (box[1].stop - box[1].start) // 2)
                near = tuple(slice(max(0, s.start - reach), s.stop + reach) for s in box)
                drawn[near] |= _text_mask(share[near])
    return drawn


def _is_bar(share: np.ndarray, box: tuple[slice, ...]) -> bool:
    """Whether the box is uniform, with sharp edges and no fringes, unlike any shadow."""
    rows, columns = box
    height, width = share[box].shape
    if height < _BAR_PX[1] or width < 3 * height or rows.start < 4 or rows.stop > len(share) - 4:
        return False
    lines = share[rows.start - 4 : rows.stop + 4, columns].mean(axis=1)
    inside, beside = lines[4:-4], np.concatenate([lines[:3], lines[-3:]])
    is_even = share[box].std() < _INK_TOLERANCE and np.ptp(inside) < _INK_TOLERANCE
    return bool(is_even and np.ptp(beside) < 0.25 and beside.max() < 0.5)


def _text_mask(share: np.ndarray) -> np.ndarray:
    """Strokes that reach the ink's grey, with their soft rims."""
    strokes = ndimage.binary_propagation(share > 1 - 2 * _INK_TOLERANCE, mask=share > 0.4)
    return ndimage.maximum_filter(strokes, 5)
