"""Iterative phase retrieval: the simplest object that would cast this hologram.

Simple means few edges and little area, and no object makes light. The twin image is neither, so it
goes. The steps are those of the alternating direction method of multipliers.
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.holography.propagate import phase_rate

# How tightly the camera's, the object's and the edges' own estimates are tied to the common one.
_TIE_CAMERA, _TIE_OBJECT, _TIE_EDGES = 0.2, 0.04, 0.15
# Prices and the height from which an edge is cheap, as shares of the strongest fringes.
_EDGE_PRICE, _AREA_PRICE, _TALL_EDGE = 0.03, 0.005, 0.5
_AVERAGED = 5  # the last rounds, which circle around the answer


@dataclass(frozen=True)
class Retrieved:
    """For each plane: the object's `(y, x)` field less 1, and what this explanation costs."""

    objects: np.ndarray
    costs: np.ndarray


def retrieve(
    contrast: np.ndarray, planes: np.ndarray, wavelength_px: float, rounds: int
) -> Retrieved:
    """Explain a crop, whose background is 0, by a flat object at each defocus in turn."""
    height, width = contrast.shape
    shape = [scipy.fft.next_fast_len(n + max(10, n // 6), True) for n in contrast.shape]
    fy, fx = (scipy.fft.fftfreq(n).astype(np.float32) for n in shape)
    rate = phase_rate(fy[:, None] ** 2 + fx**2, wavelength_px)
    forward = phasor(np.asarray(planes, np.float32)[:, None, None] * rate)
    roughness = 4 * (np.sin(np.pi * fy)[:, None] ** 2 + np.sin(np.pi * fx) ** 2)
    share = 1 / (_TIE_CAMERA + _TIE_OBJECT + _TIE_EDGES * roughness)
    backward = forward.conj() * (_TIE_CAMERA * share)

    amplitude, seen = np.ones(shape, np.float32), np.zeros(shape, np.float32)
    amplitude[:height, :width], seen[:height, :width] = np.sqrt(np.maximum(contrast + 1, 0)), 1
    scale = float(np.percentile(np.abs(amplitude[:height, :width] - 1), 99.5)) + 1e-6
    edge_price, area_price = _EDGE_PRICE * scale, _AREA_PRICE * scale
    trust = seen / (seen + _TIE_CAMERA)
    # The brightest pixels may be clipped, so the light may exceed them.
    rows, columns = np.nonzero(amplitude > 1 + 0.9 * (amplitude.max() - 1))

    def excess(light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = np.abs(light) + 1e-9
        over = size - amplitude
        over[:, rows, columns] = np.minimum(over[:, rows, columns], 0)
        return over, size

    spectra = scipy.fft.fft2(amplitude - 1) * forward.conj()
    # What each estimate has been short of so far.
    owed_camera = owed_object = owed_y = owed_x = np.zeros((1, 1, 1), np.complex64)
    settled = np.zeros_like(spectra)
    for left in reversed(range(rounds)):
        objects = scipy.fft.ifft2(spectra)
        light = scipy.fft.ifft2(spectra * forward, overwrite_x=True) + (owed_camera + 1)
        over, size = excess(light)
        owed_camera = light * (trust * over / size)
        light -= 2 * owed_camera + 1

        wanted = objects + owed_object
        passive = wanted * np.maximum(1 - area_price / _TIE_OBJECT / (np.abs(wanted) + 1e-9), 0) + 1
        passive *= 1 / np.maximum(np.abs(passive), 1)
        passive -= 1
        owed_object = wanted - passive

        step_y, step_x = _steps(objects)
        step_y += owed_y
        step_x += owed_x
        steep = np.sqrt(np.abs(step_y) ** 2 + np.abs(step_x) ** 2) + 1e-9
        cut = np.minimum(edge_price / _TIE_EDGES / (steep + steep**2 / (_TALL_EDGE * scale)), 1)
        owed_y, owed_x = step_y * cut, step_x * cut
        cut = _TIE_EDGES * (1 - 2 * cut)
        step_y *= cut
        step_x *= cut

        pull = _TIE_OBJECT * (passive - owed_object)
        pull += np.roll(step_y, 1, 1) - step_y
        pull += np.roll(step_x, 1, 2) - step_x
        spectra = scipy.fft.fft2(light, overwrite_x=True) * backward
        spectra += scipy.fft.fft2(pull, overwrite_x=True) * share
        if left < _AVERAGED:
            settled += spectra

    spectra = settled / _AVERAGED
    objects = scipy.fft.ifft2(spectra)
    steep = np.hypot(*map(np.abs, _steps(objects)))
    costs = (
        seen * excess(1 + scipy.fft.ifft2(spectra * forward))[0] ** 2 / 2
        + edge_price * scale * np.log1p(steep / scale)
        + area_price * np.abs(objects)
        + np.maximum(np.abs(1 + objects) - 1, 0) ** 2
    )
    return Retrieved(objects[:, :height, :width], costs.sum(axis=(1, 2)) + 1e-30)


def _steps(objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.roll(objects, -1, 1) - objects, np.roll(objects, -1, 2) - objects
