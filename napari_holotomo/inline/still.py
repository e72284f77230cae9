"""Separate resting organisms from dust in a video's median frame.

Only the depth tells them apart. An object at the depth of the moving organisms is in the sample,
and is kept. One well before or behind them is on a window, and is divided out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_holotomo.inline.background import normalised, smooth_background
from napari_holotomo.inline.invalid import invalid_pixels
from napari_holotomo.inline.locate import locate
from napari_holotomo.inline.twin import QUICK, Spot, cut_out

# A chamber's floor may be this many times nearer or farther than any swimming organism.
_DEPTH_TOLERANCE = 1.5
_ENOUGH_MOVING = 5  # to know the sample's depths
_FRAMES_SEARCHED = (0.5, 0.15, 0.85)  # as shares of the video
_RINGS, _SHADOW = (4, 6), (1, 2)  # each mask fades out between these radii of the first ring


@dataclass(frozen=True)
class Still:
    """The objects in a video's median."""

    kept: Sequence[Spot] = ()
    dust: Sequence[Spot] = ()


def without_organisms(median: np.ndarray, frames: Any) -> tuple[np.ndarray, Still]:
    """Remove the resting organisms from the median. Also return the objects in it."""
    median = median.astype(np.float32)
    hologram = normalised(median)
    if not (spots := locate(hologram, 0)):
        return median, Still()
    depths: list[float] = []
    for when in _FRAMES_SEARCHED:
        frame = normalised(frames[int(when * len(frames))], median)
        depths += [spot.defocus for spot in locate(frame, 0)]
        near, far = np.percentile(depths, [5, 95]) if depths else (0, math.inf)
        dust = [
            spot
            for spot in spots
            if not near / _DEPTH_TOLERANCE < spot.defocus < far * _DEPTH_TOLERANCE
        ]
        if len(depths) >= _ENOUGH_MOVING or (depths and not dust):
            break
    if not (kept := [spot for spot in spots if spot not in dust]):
        return median, Still(kept, dust)
    # The dust's rings are subtracted. That leaves a trace in its shadow, so the mask avoids it.
    share = np.maximum(
        _mask_near(kept, _RINGS, median.shape) * (1 - _mask_near(dust, _SHADOW, median.shape)),
        _mask_near(kept, _SHADOW, median.shape),
    )
    rings = hologram - 1
    for spot in dust:
        cut_out(rings, spot, 0, QUICK).subtract_from(rings)
    # A black shadow cannot be divided out, so the smooth background replaces it.
    light = smooth_background(median, invalid_pixels(median))
    return median - share * light * rings, Still(kept, dust)


def is_dust_remnant(spot: Spot, dust: Sequence[Spot]) -> bool:
    """Whether the spot is only noise that the division left in a speck's shadow."""
    return any(
        spot.strength < 0.1 * speck.strength
        and math.hypot(spot.y - speck.y, spot.x - speck.x) < speck.radius + math.sqrt(speck.defocus)
        for speck in dust
    )


def is_among(spot: Spot, others: Sequence[Spot]) -> bool:
    """Whether one of the others is at its place and depth."""
    return any(
        math.hypot(spot.y - other.y, spot.x - other.x) < 2 + 0.5 * other.radius
        and abs(math.log(spot.defocus / other.defocus)) < 0.2
        for other in others
    )


def _mask_near(spots: Sequence[Spot], fade: tuple[int, int], shape: tuple[int, ...]) -> np.ndarray:
    share = np.zeros(shape, np.float32)
    for spot in spots:
        inner, outer = (spot.radius + zones * math.sqrt(spot.defocus) for zones in fade)
        y, x = (
            np.arange(max(0, round(at - outer)), min(n, round(at + outer) + 1))
            for at, n in zip((spot.y, spot.x), shape, strict=True)
        )
        inside = (outer - np.hypot(y[:, None] - spot.y, x - spot.x)) / (outer - inner)
        share[np.ix_(y, x)] = np.maximum(share[np.ix_(y, x)], np.minimum(inside, 1))
    return share
