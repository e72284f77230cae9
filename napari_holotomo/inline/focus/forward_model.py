"""The forward model of the body fit: a thin body's hologram, its misfit and the gradient."""

import cmath
import math
from functools import lru_cache

import numpy as np
import scipy.fft

from napari_holotomo.inline.focus import fit_steps as steps
from napari_holotomo.inline.measured_crop import MeasuredCrop

_OUTLIER = 4.0  # in SDs of the misfit
_MIN_NOISE = 0.01  # as a share of the strongest fringes
_FLOOR = 0.05  # added to the light, so that noise in a deep shadow does not count for more
_MAX_DEFOCUS_STEP = 0.005  # as a share of the defocus
_WIDER = 0.01  # in px². The blur's derivative is the change that this much more variance makes.
_FADING = -2 * np.pi**2  # the logarithm of the blur's spectrum, over variance × frequency²
# The blur is Gaussian in frequency, which also suits widths below a pixel. So its kernel is a sum
# of cosines.
_FREQUENCIES = scipy.fft.fftfreq(2 * steps.BLUR_REACH_PX + 1)
_COSINES = np.cos(2 * np.pi * np.outer(_FREQUENCIES, np.arange(steps.BLUR_REACH_PX + 1)))


class ForwardModel(MeasuredCrop):
    """Compares bodies with a crop whose background is 0. It is thread-safe."""

    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        super().__init__(contrast, wavelength_px, _FLOOR)
        self._measured = self.amplitude.ravel(), self.seen.ravel(), self.max_excess.ravel()
        fy, fx = self.frequencies
        self._fading = _FADING * (fy[:, None] ** 2 + fx**2).ravel()

    def misfit(
        self, body: np.ndarray, values: np.ndarray, noise: float
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """Compare a body's hologram with the measured one.

        `values` are the defocus, the material's angle, the blur's variance and the lamp's
        brightness. Returns the misfit's gradient in the thickness, a damped Newton step for each of
        `values`, and the misfit's standard deviation.
        """
        defocus, angle, variance, lamp = values.tolist()
        material, thickness = np.complex64(cmath.exp(1j * angle)), body.ravel()
        rate = self.rate.ravel()
        kernel, exit_field = np.empty((2, body.size), np.complex64)
        steps.transmit(thickness, material, exit_field)
        spectrum = scipy.fft.fftn(exit_field.reshape(body.shape))
        steps.propagate(spectrum.ravel(), rate, np.float32(defocus), kernel)
        light, intensity = scipy.fft.ifftn(spectrum), np.empty_like(body)
        steps.intensities(light.ravel(), intensity.ravel())
        blur, wider_blur = _blur_weights(variance), _blur_weights(variance + _WIDER)
        image = _blurred(intensity, blur)
        squares, lamp_error, blur_step = steps.compare(
            image.ravel(),
            _blurred(intensity, wider_blur).ravel(),
            self._measured,
            *map(np.float32, (lamp, _FLOOR, _OUTLIER * noise)),
        )

        # The image now holds the gradient, which goes back through the same steps.
        steps.scale(light.ravel(), _blurred(image, blur).ravel())
        gradient = scipy.fft.fftn(light, overwrite_x=True)
        defocus_step = steps.propagate_back(
            gradient.ravel(), spectrum.ravel(), kernel, rate, self._fading, np.float32(variance)
        )
        gradient = scipy.fft.fftn(gradient, norm="forward", overwrite_x=True)
        slope = np.empty_like(body)
        angle_step = steps.thickness_gradient(
            gradient.ravel(), exit_field, thickness, material, slope.ravel()
        )
        limit = _MAX_DEFOCUS_STEP * defocus
        value_steps = [
            min(max(0.5 * defocus_step, -limit), limit),
            0.3 * angle_step,
            0.5 * _WIDER * blur_step,
            0.6 * lamp_error / self.count,
        ]
        noise = math.sqrt(squares / self.count + (_MIN_NOISE * self.scale) ** 2)
        return slope, np.array(value_steps), noise


@lru_cache(maxsize=8)  # the blur often rests at its first value or at a bound
def _blur_weights(variance: float) -> np.ndarray:
    """The centre and one side of this blur's kernel."""
    spectrum = np.exp(_FADING * variance * np.square(_FREQUENCIES))
    return (spectrum.dot(_COSINES) / len(spectrum)).astype(np.float32)


def _blurred(image: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Convolve along y and x. Each row runs on into the next, across the unmeasured margin."""
    width, result = image.shape[1], np.empty_like(image)
    along_y = np.empty(image.size + 2 * steps.BLUR_REACH_PX, np.float32)
    padded = np.empty(along_y.size + 2 * steps.BLUR_REACH_PX * width, np.float32)
    steps.pad(image.ravel(), padded)
    steps.convolve(padded, weights, width, along_y)
    steps.convolve(along_y, weights, 1, result.ravel())
    return result
