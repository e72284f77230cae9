"""A distance from the dark rings in a hologram's spectrum, whatever the object's shape.

An object and its twin image cancel each other at evenly spaced values of defocus × frequency².
Absorption and phase only shift these zeros; their spacing is the distance.
"""

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.holography.propagate import phase_rate
from napari_holotomo.inline.focus.scan import tapered

_RINGS = 36
_SAMPLES = 8  # of each ring
_FIRST_RING = 0.4  # below it, the spectrum is that of the lighting
_FEW_RINGS = 8  # fewer could fall into step by chance, so they count for less


class RingSpectrum:
    """The radial profile of the log power spectrum of a crop whose background is 0."""

    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        self._reach_px = max(contrast.shape) / 2
        size = [scipy.fft.next_fast_len(max(n * 3 // 2, 96), True) for n in contrast.shape]
        power = np.abs(scipy.fft.rfft2(tapered(contrast, 0.12 * min(contrast.shape)), size)) ** 2
        squared = np.add.outer(scipy.fft.fftfreq(size[0]) ** 2, scipy.fft.rfftfreq(size[1]) ** 2)
        inside = squared < min(0.25, 0.9 / (wavelength_px**2 + 1e-9))
        roots = np.sqrt(phase_rate(squared[inside], wavelength_px) / -np.pi)
        count = max(size)
        self._edges = np.linspace(0, 1.0001 * float(roots.max()), count + 1)
        bins = (roots / self._edges[1]).astype(int)
        sums, members = np.bincount(bins, power[inside], count), np.bincount(bins, None, count)
        filled = np.flatnonzero(members)
        levels = np.log(sums[filled] / members[filled] + 1e-12 * sums.max() + 1e-30)
        levels = np.interp(np.arange(count), filled, levels)
        self._integral = np.append(0, np.cumsum(levels)) * self._edges[1]

    def evidence(self, planes: np.ndarray) -> np.ndarray:
        """For each defocus, about the depth of its rings times the root of their number."""
        within = np.minimum(self._reach_px**2 / planes, self._edges[-1] ** 2 * planes)
        turns = np.arange(int(np.clip(within.max(), 2, _RINGS) * _SAMPLES) + 1) / _SAMPLES
        middles, edges = turns[1:] - 0.5 / _SAMPLES, np.sqrt(turns / planes[:, None])
        level = np.diff(np.interp(edges, self._edges, self._integral)) / np.diff(edges)
        level += 1.5 * np.log(middles)  # an edge's power falls about so
        weight = (turns[1:] < within[:, None]) * (1 - np.exp(-((middles / _FIRST_RING) ** 2)))
        sums, weights = ndimage.gaussian_filter1d(
            np.array([level * weight, weight]), 0.6 * _SAMPLES, mode="constant", truncate=2.5
        )
        ripple = np.tanh(1.5 * (level - sums / (weights + 1e-9))) * weight  # no one ring decides
        # Noise or blur ends the rings somewhere, so the sum stops where it is best.
        beat = np.abs(np.cumsum(ripple * np.exp(2j * np.pi * middles), axis=1))
        spread = np.sqrt(np.cumsum(weight**2, axis=1) / _SAMPLES + _FEW_RINGS)
        return (beat / spread).max(axis=1) * (2.5 / _SAMPLES)
