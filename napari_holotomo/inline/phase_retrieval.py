"""Iterative phase retrieval: find the simplest object that explains a hologram.

A simple object has few edges and a small area, and does not amplify light. A twin image breaks
these rules, so it is removed. The solver is the alternating direction method of multipliers (ADMM).
"""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.holography.propagate import phase_rate

# ADMM's penalties, which tie the camera's, the object's and the edges' estimates to the common one.
_RHO_CAMERA, _RHO_OBJECT, _RHO_EDGES = 0.2, 0.04, 0.15
# The priors' weights, and the height above which an edge costs less, relative to the fringes.
_EDGE_WEIGHT, _AREA_WEIGHT, _TALL_EDGE = 0.03, 0.005, 0.5
_AVERAGED_ITERATIONS = 5  # the last ones, which oscillate around the solution


@dataclass(frozen=True)
class Retrieved:
    """For each plane: the object's `(y, x)` field minus 1, and what this explanation costs."""

    objects: np.ndarray
    costs: np.ndarray


def retrieve(
    contrast: np.ndarray, planes: np.ndarray, wavelength_px: float, iterations: int
) -> Retrieved:
    """Explain a crop, whose background is 0, by a flat object at each defocus in turn."""
    height, width = contrast.shape
    shape = [scipy.fft.next_fast_len(n + max(10, n // 6), True) for n in contrast.shape]
    fy, fx = (scipy.fft.fftfreq(n).astype(np.float32) for n in shape)
    rate = phase_rate(fy[:, None] ** 2 + fx**2, wavelength_px)
    forward = phasor(np.asarray(planes, np.float32)[:, None, None] * rate)
    roughness = 4 * (np.sin(np.pi * fy)[:, None] ** 2 + np.sin(np.pi * fx) ** 2)
    share = 1 / (_RHO_CAMERA + _RHO_OBJECT + _RHO_EDGES * roughness)
    backward = forward.conj() * (_RHO_CAMERA * share)

    amplitude, seen = np.ones(shape, np.float32), np.zeros(shape, np.float32)
    amplitude[:height, :width], seen[:height, :width] = np.sqrt(np.maximum(contrast + 1, 0)), 1
    scale = float(np.percentile(np.abs(amplitude[:height, :width] - 1), 99.5)) + 1e-6
    edge_weight, area_weight = _EDGE_WEIGHT * scale, _AREA_WEIGHT * scale
    trust = seen / (seen + _RHO_CAMERA)
    # The brightest pixels may be clipped, so the light may exceed them.
    rows, columns = np.nonzero(amplitude > 1 + 0.9 * (amplitude.max() - 1))

    def excess(light: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        size = np.abs(light) + 1e-9
        over = size - amplitude
        over[:, rows, columns] = np.minimum(over[:, rows, columns], 0)
        return over, size

    spectra = scipy.fft.fft2(amplitude - 1) * forward.conj()
    # ADMM's dual variables: the running sum of each estimate's error.
    dual_camera = dual_object = dual_y = dual_x = np.zeros((1, 1, 1), np.complex64)
    total = np.zeros_like(spectra)
    for left in reversed(range(iterations)):
        objects = scipy.fft.ifft2(spectra)
        light = scipy.fft.ifft2(spectra * forward, overwrite_x=True) + (dual_camera + 1)
        over, size = excess(light)
        dual_camera = light * (trust * over / size)
        light -= 2 * dual_camera + 1

        wanted = objects + dual_object
        passive = (
            wanted * np.maximum(1 - area_weight / _RHO_OBJECT / (np.abs(wanted) + 1e-9), 0) + 1
        )
        passive *= 1 / np.maximum(np.abs(passive), 1)
        passive -= 1
        dual_object = wanted - passive

        step_y, step_x = _differences(objects)
        step_y += dual_y
        step_x += dual_x
        steep = np.sqrt(np.abs(step_y) ** 2 + np.abs(step_x) ** 2) + 1e-9
        shrink = np.minimum(edge_weight / _RHO_EDGES / (steep + steep**2 / (_TALL_EDGE * scale)), 1)
        dual_y, dual_x = step_y * shrink, step_x * shrink
        shrink = _RHO_EDGES * (1 - 2 * shrink)
        step_y *= shrink
        step_x *= shrink

        pull = _RHO_OBJECT * (passive - dual_object)
        pull += np.roll(step_y, 1, 1) - step_y
        pull += np.roll(step_x, 1, 2) - step_x
        spectra = scipy.fft.fft2(light, overwrite_x=True) * backward
        spectra += scipy.fft.fft2(pull, overwrite_x=True) * share
        if left < _AVERAGED_ITERATIONS:
            total += spectra

    spectra = total / _AVERAGED_ITERATIONS
    objects = scipy.fft.ifft2(spectra)
    steep = np.hypot(*map(np.abs, _differences(objects)))
    costs = (
        seen * excess(1 + scipy.fft.ifft2(spectra * forward))[0] ** 2 / 2
        + edge_weight * scale * np.log1p(steep / scale)
        + area_weight * np.abs(objects)
        + np.maximum(np.abs(1 + objects) - 1, 0) ** 2
    )
    return Retrieved(objects[:, :height, :width], costs.sum(axis=(1, 2)) + 1e-30)


def _differences(objects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.roll(objects, -1, 1) - objects, np.roll(objects, -1, 2) - objects
