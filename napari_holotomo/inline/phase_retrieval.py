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
    from napari_holotomo.inline import retrieval_steps as steps  # numba is slow to load

    height, width = contrast.shape
    shape = [scipy.fft.next_fast_len(n + max(10, n // 6), True) for n in contrast.shape]
    fy, fx = (scipy.fft.fftfreq(n).astype(np.float32) for n in shape)
    rate = phase_rate(fy[:, None] ** 2 + fx**2, wavelength_px)
    forward = phasor(np.asarray(planes, np.float32)[:, None, None] * rate)
    roughness = 4 * (np.sin(np.pi * fy)[:, None] ** 2 + np.sin(np.pi * fx) ** 2)
    share = 1 / (_RHO_CAMERA + _RHO_OBJECT + _RHO_EDGES * roughness)
    shares = np.stack(np.broadcast_arrays(share, forward.conj() * (_RHO_CAMERA * share)))

    amplitude, seen = np.ones(shape, np.float32), np.zeros(shape, np.float32)
    amplitude[:height, :width], seen[:height, :width] = np.sqrt(np.maximum(contrast + 1, 0)), 1
    scale = float(np.percentile(np.abs(amplitude[:height, :width] - 1), 99.5)) + 1e-6
    edge_weight, area_weight = _EDGE_WEIGHT * scale, _AREA_WEIGHT * scale
    tall_edge = _TALL_EDGE * scale
    trust = seen / (seen + _RHO_CAMERA)
    # The brightest pixels may be clipped, so the light may exceed them.
    most_excess = np.where(amplitude > 1 + 0.9 * (amplitude.max() - 1), 0, np.inf).astype("f4")

    spectra = scipy.fft.fft2(amplitude - 1) * forward.conj()
    measured = [np.tile(each.ravel(), len(planes)) for each in (amplitude, trust, most_excess)]
    # ADMM's dual variables: the running sum of each estimate's error.
    dual_camera, dual_object = np.zeros((2, spectra.size), np.complex64)
    dual_edges, both = np.zeros((2, 2, *spectra.shape), np.complex64)
    total, pull = np.zeros_like(spectra), np.empty(spectra.shape, np.float32)
    for left in reversed(range(iterations)):
        both[0] = spectra
        np.multiply(spectra, forward, both[1])
        objects, light = both = scipy.fft.ifft2(both, overwrite_x=True)
        steps.update_camera(light.ravel(), dual_camera, *measured)
        for axis, dual in enumerate(dual_edges, 1):
            _add_steps(dual, objects, axis, 1)
        dual_y, dual_x = dual_edges.reshape(2, -1)
        steps.update_edges(dual_y, dual_x, pull.ravel(), _RHO_EDGES, edge_weight, tall_edge)
        steps.update_area(objects.ravel(), dual_object, _RHO_OBJECT, area_weight)
        for axis, dual in enumerate(dual_edges * pull, 1):
            _add_steps(objects, dual, axis, -1)
        both = scipy.fft.fft2(both, overwrite_x=True)
        both *= shares
        spectra = both[0] + both[1]
        if left < _AVERAGED_ITERATIONS:
            total += spectra

    spectra = total / _AVERAGED_ITERATIONS
    objects = scipy.fft.ifft2(spectra)
    steep = np.hypot(*(np.abs(np.roll(objects, -1, axis) - objects) for axis in (1, 2)))
    excess = np.abs(1 + scipy.fft.ifft2(spectra * forward)) - amplitude
    costs = (
        seen * np.minimum(excess, most_excess) ** 2 / 2
        + edge_weight * scale * np.log1p(steep / scale)
        + area_weight * np.abs(objects)
        + np.maximum(np.abs(1 + objects) - 1, 0) ** 2
    )
    return Retrieved(objects[:, :height, :width], costs.sum(axis=(1, 2)) + 1e-30)


def _add_steps(total: np.ndarray, values: np.ndarray, axis: int, direction: int) -> None:
    """Add each value's step to its neighbour. It wraps around as np.roll does, without a copy."""
    total -= values
    total, values = total.swapaxes(0, axis), values.swapaxes(0, axis)
    total[:-direction] += values[direction:]
    total[-direction:] += values[:direction]
