"""Fit a ball to a measured field, together with the light that its rim throws past the sideband."""

import numpy as np
import scipy.fft
from scipy.optimize import least_squares

from napari_holotomo.core.arrays import phasor
from napari_holotomo.holography.demodulate import taper

_FINE = 3  # samples of the model for each pixel of the map
_MAX_MISFIT = 0.25  # RMS, of a field whose amplitude is 1
_MAX_DEFOCUS = 6.0  # a steep rim leads the autofocus astray by up to this much


def fit_ball(
    phase: np.ndarray,
    amplitude: np.ndarray,
    near: np.ndarray,
    band: float,
    guesses: list[np.ndarray],
) -> np.ndarray | None:
    """The cell's phase with all its turns, or None if no ball explains the field `near` it.

    Each guess holds the centre's y and x and the radius, in pixels, and the peak phase.
    """
    shape = [scipy.fft.next_fast_len(n + 4) for n in phase.shape]
    inner = tuple(slice(n) for n in phase.shape)
    y, x = ((np.arange(n * _FINE, dtype="f4") - _FINE // 2) / _FINE for n in shape)
    fy, fx = (scipy.fft.fftfreq(n).astype("f4") for n in shape)
    squared = fy[:, None] ** 2 + fx**2
    kept = np.ix_(*(np.rint(f * f.size).astype(int) for f in (fy, fx)))
    passed = (
        taper(np.sqrt(squared) / band)
        * np.exp(2j * np.pi * (fy[:, None] + fx) * (_FINE // 2) / _FINE)
        / _FINE**2
    )
    measured = amplitude * np.exp(1j * phase)

    def dome(ball: np.ndarray) -> np.ndarray:
        cy, cx, radius, peak = ball[:4].astype("f4")
        return peak * np.sqrt(
            np.maximum(1 - ((y[:, None] - cy) ** 2 + (x - cx) ** 2) / radius**2, 0)
        )

    def seen(ball: np.ndarray) -> np.ndarray:
        spectrum = scipy.fft.fft2(phasor(dome(ball)))[kept] * passed
        return scipy.fft.ifft2(spectrum * np.exp(-1j * np.pi * ball[4] * squared))[inner]

    def misfit(ball: np.ndarray) -> np.ndarray:
        return (seen(ball) - measured)[near].astype(complex).view(float)

    def fitted(guess: np.ndarray) -> tuple[float, np.ndarray]:
        # Defocus flattens or sharpens the top, so each plane has its own radius.
        starts = [
            np.array(
                [
                    *guess[:2],
                    guess[2]
                    * np.sqrt(max(0.5, 1 + z * guess[3] / (2 * np.pi * guess[2] ** 2))) ** way,
                    guess[3],
                    z,
                ]
            )
            for z in np.linspace(-_MAX_DEFOCUS, _MAX_DEFOCUS, 9)
            for way in (-1, 1)
        ]
        start = min(starts, key=lambda ball: float(np.sum(misfit(ball) ** 2)))
        # From an offset, so that the steps of the derivatives are the same for all parameters.
        fit = least_squares(
            lambda step: misfit(start + step - 1),
            np.ones(5),
            diff_step=0.05,
            x_scale=[1, 1, 1, 2, 10],
            max_nfev=20,
            ftol=0.003,
        )
        return float(np.sqrt(2 * fit.cost / near.sum())), start + fit.x - 1

    error, ball = min(map(fitted, guesses), key=lambda fit: fit[0])
    if error > _MAX_MISFIT:
        return None
    smooth = dome(ball).reshape(shape[0], _FINE, shape[1], _FINE).mean(axis=(1, 3))[inner]
    model = seen(ball)
    # What the ball does not explain is the cell's own texture. In the dark, it is noise.
    return smooth + np.angle(measured * model.conj() + 0.05)
