"""Equalise the four pixel sites in a colour sensor's raw (Bayer) frames.

Under one laser, the sites see the same light with different gains. Uncorrected, this puts copies of
each sideband across the spectrum, which can overlap it or be mistaken for it.
"""

from dataclasses import dataclass

import numpy as np

_SITES = [np.s_[y::2, x::2] for y in (0, 1) for x in (0, 1)]
_MIN_SIDE_PX = 64
_MIN_CONTRAST = 0.05  # between the brightest site and the darkest
_MAX_GAIN = 16  # a darker site holds more noise than light


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Each site's gain and offset, which bring it to the level of the brightest."""

    gains: np.ndarray
    offsets: np.ndarray

    def evened(self, frame: np.ndarray) -> np.ndarray:
        even = frame.astype(np.float32)
        for site, gain, offset in zip(_SITES, self.gains, self.offsets, strict=True):
            even[site] = even[site] * gain + offset
        return np.minimum(even, frame.max(), out=even)  # all sites saturate at one level


def find_mosaic(frame: np.ndarray) -> Mosaic | None:
    """Estimate the sites' gains and offsets. None if the sites are equally bright."""
    if min(frame.shape) < _MIN_SIDE_PX or not np.isfinite(frame).all() or frame.min() < 0:
        return None
    means = _site_means(frame)
    if np.ptp(means) <= _MIN_CONTRAST * means.max():
        return None
    if np.mean(frame[_SITES[means.argmin()]] == frame.max()) > 0.01:
        return None  # saturated fringes of four pixels, whose overtone has the mosaic's period
    spreads = np.array([frame[site].std(dtype=float) for site in _SITES])
    if np.ptp(means) < 16 * spreads.max() / np.sqrt(frame.size) or not np.ptp(spreads):  # chance
        return None
    # The camera's black level is where a site would have no contrast left.
    black = np.clip(np.polynomial.Polynomial.fit(spreads, means, 1)(0), 0, frame.min())
    brightest, gains = means.argmax(), np.ones(4)
    for _ in range(4):  # more than once, as saturation lowers the brightest site's mean
        levels = _site_means(Mosaic(gains, black * (1 - gains)).evened(frame))
        light = np.maximum(levels - black, 1e-3 * (levels[brightest] - black))
        gains = np.minimum(gains * light[brightest] / light, _MAX_GAIN)
    offsets = black * (1 - gains)
    offsets += (gains == _MAX_GAIN) * (means[brightest] - gains * means - offsets)
    return Mosaic(gains, offsets)


def _site_means(frame: np.ndarray) -> np.ndarray:
    return np.array([frame[site].mean(dtype=float) for site in _SITES])
