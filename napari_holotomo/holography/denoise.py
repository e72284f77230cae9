"""Windowed Fourier filtering (Kemao, 2004) of complex fields."""

import numpy as np
from scipy import ndimage

from napari_holotomo.holography.arrays import Array, like, namespace, to_numpy

_HOP = 6  # resolution cells; windows are twice as wide, and overlap by half
_THRESHOLD = 2.0  # in units of the noise's RMS in one coefficient


class Denoiser:
    """For fields of one shape, whose band is a disc of `radius` cycles per map pixel."""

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
        self._windows, self._smooth = {}, {}
        for size in shape:
            blur = ndimage.gaussian_filter1d(np.eye(size, dtype=np.float32), self._hop / 2.5, 0)
            self._smooth[size] = blur.astype(np.complex64)
            index = np.arange(-self._hop, size, self._hop)[:, None] + k
            self._windows[size] = np.pad(np.arange(size), 2 * self._hop, "symmetric")[
                index + k.size
            ]

    def noise_rad(self, phase: Array) -> np.ndarray:
        """Each frame's phase noise, from its smoothest parts, so that cells do not count."""
        stride, lag = max(1, phase.shape[1] // 16), self._lag
        rough = to_numpy(phase[:, stride // 2 :: stride, :])
        for _ in range(3):
            rough = rough[:, :, lag:] - rough[:, :, :-lag]
        rough = np.abs(rough - 2 * np.pi * np.round(rough / (2 * np.pi))).reshape(len(rough), -1)
        return np.sort(rough, axis=1)[:, rough.shape[1] // 4] / self._quartile

    def __call__(self, field: Array, noise_rad: float) -> Array:
        """Drop what is no stronger than the noise from the spectrum of each small window.

        Within a window a cell is nearly a plane wave, which takes few coefficients, however steep.
        """
        xp = namespace(field)
        # The smooth part is set aside: its skirt would carry noise past the threshold.
        along_y, along_x = (like(self._smooth[size], field) for size in field.shape)
        smooth = along_y @ field @ along_x
        spectra = self._analyse(xp.matrix_transpose(self._analyse(field - smooth)))
        # Complex noise has twice the phase's variance; the window passes a quarter of it.
        floor = float(_THRESHOLD**2 * 2 * noise_rad**2 / self._fill / 4) + 1e-20
        power = xp.abs(spectra) ** 2
        spectra *= 1 - (floor / xp.maximum(power, floor)) ** 2
        rows = xp.matrix_transpose(self._synthesise(spectra, field.shape[1]))
        return smooth + self._synthesise(rows, field.shape[0])

    def _analyse(self, values: Array) -> Array:
        """The spectra of overlapping windows along the first axis, stacked along it."""
        xp, index = namespace(values), self._windows[values.shape[0]]
        windows = xp.take(values, like(index.ravel(), values), axis=0)
        spectra = like(self._transform, values) @ xp.reshape(windows, (*index.shape, -1))
        return xp.reshape(spectra, (-1, values.shape[1]))

    def _synthesise(self, spectra: Array, size: int) -> Array:
        xp, width, hop = namespace(spectra), spectra.shape[1], self._hop
        spectra = xp.reshape(spectra, (-1, len(self._transform), width))
        windows = like(self._transform.conj().T, spectra) @ spectra
        return xp.reshape(windows[:-1, hop:, :] + windows[1:, :hop, :], (-1, width))[:size, :]
