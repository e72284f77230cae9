"""The forward model of the body fit: a thin body's hologram, its misfit and the gradient."""

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.holography.propagate import phase_rate

_OUTLIER = 4.0  # in SDs of the misfit
_MIN_NOISE = 0.01  # as a share of the strongest fringes
_FLOOR = 0.05  # added to the light, so that noise in a deep shadow does not count for more


class ForwardModel:
    """The measured hologram, on a grid with an unmeasured margin."""

    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        self.margins = margins = [
            (0, scipy.fft.next_fast_len(n + max(10, n // 6), True) - n) for n in contrast.shape
        ]
        measured = np.sqrt(np.maximum(contrast + 1, 0) + _FLOOR, dtype=np.float32)
        self.scale = float(np.percentile(np.abs(measured - np.sqrt(1 + _FLOOR)), 99.5)) + 1e-6
        self.seen, self.count = np.pad(np.ones_like(measured), margins), contrast.size
        self._measured = np.pad(measured, margins)
        # The brightest pixels may be clipped, so the light may exceed them.
        self._clipped = np.nonzero(self._measured > 1 + 0.9 * (measured.max() - 1))
        fy, fx = (scipy.fft.fftfreq(n).astype(np.float32) for n in self.seen.shape)
        squared = fy[:, None] ** 2 + fx**2
        self._rate, self._fading = phase_rate(squared, wavelength_px), -2 * np.pi**2 * squared

    def misfit(
        self, body: np.ndarray, values: np.ndarray, noise: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Compare the bodies' holograms with the measured one.

        Returns the misfit's gradient in the thickness, a damped Newton step for each of `values`,
        and the misfit's standard deviation.
        """
        defocus, angle, variance, lamp = values.swapaxes(0, 1)
        shape, half = self.seen.shape, np.s_[..., : self.seen.shape[1] // 2 + 1]
        material, kernel = phasor(angle), phasor(defocus * self._rate)
        transmission, blur = np.exp(body * material.real), np.exp(variance * self._fading)
        exit_field = phasor(body * material.imag) * transmission
        spectrum = scipy.fft.fft2(exit_field - 1, overwrite_x=True) * kernel
        light = scipy.fft.ifft2(spectrum) + 1
        blurred = scipy.fft.rfft2(np.abs(light) ** 2) * blur[half]
        expected = np.sqrt(np.maximum(scipy.fft.irfft2(blurred, shape), 0) * lamp + _FLOOR)

        residual = (expected - self._measured) * self.seen
        residual[:, *self._clipped] = np.minimum(residual[:, *self._clipped], 0)
        capped = np.clip(residual, -_OUTLIER * noise, _OUTLIER * noise)  # limit the effect of dust
        squares = _dot(capped, 2 * residual - capped) / self.count

        # Back-propagate the residual through the same steps.
        by_blurred = scipy.fft.rfft2(capped / expected)
        by_spectrum = scipy.fft.fft2(scipy.fft.irfft2(by_blurred * blur[half], shape) * light)
        by_spectrum = by_spectrum.conj()
        by_body = scipy.fft.fft2(by_spectrum * kernel, norm="forward") * exit_field * material
        fading = self._fading[half]
        steps = [
            _newton(-(by_spectrum * spectrum).imag, self._rate, np.abs(spectrum) * blur),
            0.6 * _newton(-by_body.imag, body, transmission),
            _newton((by_blurred.conj() * blurred).real, fading, np.abs(blurred)),
            0.6 * _dot(capped, expected) / self.count,
        ]
        steps[0] = np.clip(steps[0], -0.005 * defocus, 0.005 * defocus)
        return by_body.real, np.stack(steps, 1), np.sqrt(squares + (_MIN_NOISE * self.scale) ** 2)


def _newton(slope: np.ndarray, derivative: np.ndarray, size: np.ndarray) -> np.ndarray:
    change = size * derivative
    return (
        0.5 * _dot(slope, np.broadcast_to(derivative, slope.shape)) / (_dot(change, change) + 1e-9)
    )


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.einsum("nyx,nyx->n", a, b)[:, None, None]
