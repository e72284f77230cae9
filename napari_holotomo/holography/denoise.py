"""Windowed Fourier filtering (Kemao, 2004) of complex fields."""

import numpy as np
from scipy import ndimage

from napari_holotomo.core.arrays import (
    Array,
    angle,
    constant,
    in_pairs,
    like,
    namespace,
    to_numpy,
    transposed,
)
from napari_holotomo.holography.banded import Banded

_HOP = 6  # resolution cells; windows are twice as wide, and overlap by half
_THRESHOLD = 2.0  # in units of the noise's RMS in one coefficient


class Denoiser:
    """Denoises fields of one shape, whose band has a `radius` in cycles per map pixel."""

    def __init__(self, shape: tuple[int, int], radius: float) -> None:
        self._lag = max(1, round(0.5 / radius))
        self._hop = round(_HOP * 0.5 / radius)
        self._fill = np.pi * (0.9 * radius) ** 2  # the band's share of all frequencies
        # What a third difference makes of noise in that band; 0.319 is the quartile of |N(0, 1)|.
        f = np.linspace(-1, 1, 101)
        gain = (2 * np.sin(np.pi * 0.9 * radius * f * self._lag)) ** 6
        self._quartile = 0.319 * np.sqrt(np.average(gain, weights=np.sqrt(1 - f**2)))
        # A unitary DFT under a sine window, whose squares add to one where windows overlap.
        k = np.arange(2 * self._hop)
        kept = np.fft.fftfreq(k.size)
        kept = kept[np.abs(kept) <= radius + 2 / k.size]
        dft = np.exp(-2j * np.pi * np.outer(kept, k)) / np.sqrt(k.size)
        self._transform = (dft * np.sin(np.pi * (k + 0.5) / k.size)).astype(np.complex64)
        # A block of the field gets the second half of one window and the first half of the next.
        self._inverse = np.hstack(np.split(self._transform.conj().T, 2)[::-1])
        self._padding, self._smooth = {}, {}
        for size in set(shape):
            blur = ndimage.gaussian_filter1d(np.eye(size, dtype="f4"), self._hop / 2.5, axis=1)
            self._smooth[size] = Banded(blur)
            margins = self._hop, self._hop + -size % self._hop
            self._padding[size] = np.pad(np.arange(size), margins, "symmetric")

    def noise_rad(self, fields: Array) -> np.ndarray:
        """Each frame's phase noise, from its smoothest parts, so that cells do not count."""
        stride, lag = max(1, fields.shape[1] // 16), self._lag
        rough = to_numpy(angle(fields[:, stride // 2 :: stride, :]))
        for _ in range(3):
            rough = rough[:, :, lag:] - rough[:, :, :-lag]
        rough = np.abs(rough - 2 * np.pi * np.round(rough / (2 * np.pi))).reshape(len(rough), -1)
        return np.sort(rough, axis=1)[:, rough.shape[1] // 4] / self._quartile

    def __call__(self, field: Array, noise_rad: float | np.ndarray) -> Array:
        """Drop what is no stronger than the noise from the spectrum of each small window.

        Within a window a cell is nearly a plane wave, which takes few coefficients, however steep.
        `field` is `(y, x)`, or `(frame, y, x)` with a noise for each frame.
        """
        xp = namespace(field)
        # Subtract the smooth part first: its spectral leakage would lift noise over the threshold.
        down, across = (self._smooth[size] for size in field.shape[-2:])
        smooth = down @ transposed(across @ transposed(field))
        spectra = self._analyse(transposed(self._analyse(field - smooth)))
        # Complex noise has twice the phase's variance; the window passes a quarter of it.
        variance = 2 * np.asarray(noise_rad, float)[..., None, None] ** 2 / self._fill / 4
        floor = like(np.sqrt(_THRESHOLD**2 * variance + 1e-20).astype(np.float32), field)
        gain = floor / xp.maximum(xp.abs(spectra), floor)
        gain *= gain  # the noise's share of the power
        gain *= gain
        gain -= 1  # the negative of the gain, which needs no copy
        spectra *= gain
        rows = transposed(self._synthesise(spectra, field.shape[-1]))
        return smooth - self._synthesise(rows, field.shape[-2])

    def _analyse(self, values: Array) -> Array:
        """The spectra of overlapping windows down the columns, one below the other."""
        xp, (*frames, height, width) = namespace(values), values.shape
        padded = xp.take(values, constant(self._padding[height], values), axis=values.ndim - 2)
        windows = in_pairs(xp.reshape(padded, (*frames, -1, self._hop, width)))
        return xp.reshape(constant(self._transform, values) @ windows, (*frames, -1, width))

    def _synthesise(self, spectra: Array, size: int) -> Array:
        xp, (*frames, _, width) = namespace(spectra), spectra.shape
        spectra = xp.reshape(spectra, (*frames, -1, len(self._transform), width))
        joined = constant(self._inverse, spectra) @ in_pairs(spectra)
        return xp.reshape(joined, (*frames, -1, width))[..., :size, :]
