"""Estimate a distance from the dark rings in a hologram's spectrum, whatever the object's shape.

An object and its twin image cancel each other at evenly spaced values of defocus × frequency².
Absorption and phase only shift these zeros; their spacing is the distance.
"""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.holography.propagate import phase_rate
from napari_holotomo.inline.focus.scan import tapered

_RINGS = 36
_SAMPLES = 8  # of each ring
_FIRST_RING = 0.4  # below it, the spectrum is that of the lighting
_FEW_RINGS = 8  # fewer could match by chance, so they count for less


class RingSpectrum:
    """The radial profile of the log power spectrum of a crop whose background is 0."""

    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        self._reach_px = max(contrast.shape) / 2
        size = [scipy.fft.next_fast_len(max(n * 3 // 2, 96), True) for n in contrast.shape]
        power = np.abs(scipy.fft.rfft2(tapered(contrast, 0.12 * min(contrast.shape)), size)) ** 2
        bins, members, self._edges = _radial_bins(size[0], size[1], wavelength_px)
        count, filled = len(members), np.flatnonzero(members)
        sums = np.bincount(bins, power.ravel(), count)[:count]
        levels = np.log(sums[filled] / members[filled] + 1e-12 * sums.max() + 1e-30)
        levels = np.interp(np.arange(count), filled, levels)
        self._integral = np.append(0, np.cumsum(levels)) * self._edges[1]

    def evidence(self, planes: np.ndarray) -> np.ndarray:
        """For each defocus, about the depth of its rings times the root of their number."""
        rings = _rings(planes.tobytes(), self._reach_px, self._edges[-1])
        level = np.diff(np.interp(rings.edges, self._edges, self._integral)).astype(np.float32)
        level = level * rings.per_width + rings.fall
        baseline = (level * rings.weight) @ rings.smoothing * rings.per_weight
        ripple = np.tanh(1.5 * (level - baseline))  # so that no single ring decides
        # Noise or blur ends the rings somewhere, so the sum stops where it is best.
        match = np.abs(np.cumsum(ripple * rings.wave, axis=1)) * rings.per_spread
        return match.max(axis=1).astype(float)


@lru_cache(maxsize=32)  # a frame's candidates share a few planes, and so a few sizes of crop
def _radial_bins(height: int, width: int, wavelength_px: float) -> tuple[np.ndarray, ...]:
    """Each frequency's bin, or one beyond the last; each bin's members; and the bins' edges."""
    squared = np.add.outer(scipy.fft.fftfreq(height) ** 2, scipy.fft.rfftfreq(width) ** 2).ravel()
    inside = squared < min(0.25, 0.9 / (wavelength_px**2 + 1e-9))
    roots = np.sqrt(phase_rate(squared[inside], wavelength_px) / -np.pi)
    count = max(height, width)
    edges = np.linspace(0, 1.0001 * float(roots.max()), count + 1)
    bins = np.full(len(squared), count)
    bins[inside] = roots / edges[1]
    return bins, np.bincount(bins, None, count)[:count], edges


class _Rings(NamedTuple):
    """The parts of the evidence that do not depend on the spectrum. Most are `(plane, sample)`."""

    edges: np.ndarray  # of the samples, in frequency
    per_width: np.ndarray
    fall: np.ndarray  # how an edge's log power falls with the frequency
    weight: np.ndarray  # 0 for rings that the crop cannot hold or resolve
    smoothing: np.ndarray
    per_weight: np.ndarray
    wave: np.ndarray  # one period for each ring
    per_spread: np.ndarray  # divides a sum by its spread in noise


@lru_cache(maxsize=32)
def _rings(packed_planes: bytes, reach_px: float, last_edge: float) -> _Rings:
    planes = np.frombuffer(packed_planes)
    within = np.minimum(reach_px**2 / planes, last_edge**2 * planes)
    turns = np.arange(int(np.clip(within.max(), 2, _RINGS) * _SAMPLES) + 1) / _SAMPLES
    middles, edges = turns[1:] - 0.5 / _SAMPLES, np.sqrt(turns / planes[:, None])
    weight = (turns[1:] < within[:, None]) * (1 - np.exp(-((middles / _FIRST_RING) ** 2))).astype(
        "f4"
    )
    smoothing = _smoothing()[: len(middles), : len(middles)]
    spread = np.sqrt(np.cumsum(weight**2, axis=1) / _SAMPLES + _FEW_RINGS)
    return _Rings(
        edges,
        per_width=1 / np.diff(edges).astype(np.float32),
        fall=1.5 * np.log(middles, dtype=np.float32),
        weight=weight,
        smoothing=smoothing,
        per_weight=1 / (weight @ smoothing + 1e-9),
        wave=weight * np.exp(2j * np.pi * middles).astype(np.complex64),
        per_spread=2.5 / _SAMPLES / spread,
    )


@cache
def _smoothing() -> np.ndarray:
    """A Gaussian filter as a matrix, whose product is several times as fast."""
    samples = np.eye(_RINGS * _SAMPLES, dtype=np.float32)
    return ndimage.gaussian_filter1d(samples, 0.6 * _SAMPLES, mode="constant", truncate=2.5)
