"""Windowed Fourier filtering (Kemao, 2004) of complex fields."""

import numpy as np

from napari_holotomo.holography.arrays import Array, like, namespace, to_numpy

_WINDOW_PX = 12
_HOP_PX = 6
_THRESHOLD = 2.0  # in units of the noise's RMS in one coefficient


def phase_noise_rad(phase: Array) -> np.ndarray:
    """Each frame's noise, from the median curvature of its phase, which cells hardly move."""
    stride = max(1, phase.shape[1] // 12)
    rows = to_numpy(phase[:, stride // 2 :: stride, :])
    curvature = rows[:, :, 2:] - 2 * rows[:, :, 1:-1] + rows[:, :, :-2]
    curvature = np.abs(curvature - 2 * np.pi * np.round(curvature / (2 * np.pi)))
    # 1.05: the median curvature of noise of 1 rad that fills the sideband's disc.
    return np.median(curvature.reshape(len(rows), -1), axis=1) / 1.05


def denoise(field: Array, noise_rad: float) -> Array:
    """Drop what is no stronger than the noise from the spectrum of each small window.

    Within a window a cell is nearly a plane wave, which takes few coefficients, however steep.
    """
    xp = namespace(field)
    spectra = _analyse(xp.matrix_transpose(_analyse(field)))
    power = xp.abs(spectra) ** 2
    # Complex noise has twice the phase's variance, gathered in 60% of the frequencies.
    floor = _THRESHOLD**2 * 2 * noise_rad**2 / 0.6 / 4
    spectra = spectra * (1 - floor / xp.clip(power, floor + 1e-30, None))
    rows = xp.matrix_transpose(_synthesise(spectra, field.shape[1]))
    return _synthesise(rows, field.shape[0])


def _transform() -> np.ndarray:
    """A unitary DFT under a sine window, whose squares add to one where windows overlap."""
    k = np.arange(_WINDOW_PX)
    window = np.sin(np.pi * (k + 0.5) / _WINDOW_PX)
    dft = np.exp(-2j * np.pi * np.outer(k, k) / _WINDOW_PX) / np.sqrt(_WINDOW_PX)
    return (dft * window).astype(np.complex64)


_TRANSFORM = _transform()


def _analyse(values: Array) -> Array:
    """The spectra of overlapping windows along the first axis, stacked along it."""
    xp, size = namespace(values), values.shape[0]
    index = np.arange(-_HOP_PX, size, _HOP_PX)[:, None] + np.arange(_WINDOW_PX)
    index = np.clip(np.minimum(abs(index), 2 * (size - 1) - index), 0, None)  # mirrored edges
    windows = xp.take(values, like(index.ravel(), values), axis=0)
    spectra = like(_TRANSFORM, values) @ xp.reshape(windows, (*index.shape, -1))
    return xp.reshape(spectra, (index.size, -1))


def _synthesise(spectra: Array, size: int) -> Array:
    xp, width = namespace(spectra), spectra.shape[1]
    windows = like(_TRANSFORM.conj().T, spectra) @ xp.reshape(spectra, (-1, _WINDOW_PX, width))
    return xp.reshape(windows[:-1, _HOP_PX:, :] + windows[1:, :_HOP_PX, :], (-1, width))[:size, :]
