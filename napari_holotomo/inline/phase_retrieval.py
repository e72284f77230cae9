"""Iterative phase retrieval: find the simplest object that explains a hologram.

A simple object has few edges and a small area, and does not amplify light. A twin image breaks
these rules, so it is removed. The solver is the alternating direction method of multipliers (ADMM).
"""

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.inline.measured_crop import MeasuredCrop

# ADMM's penalties, which tie the camera's, the object's and the edges' estimates to the common one.
_RHO_CAMERA, _RHO_OBJECT, _RHO_EDGES = 0.2, 0.04, 0.15
# The priors' weights, and the height above which an edge costs less, relative to the fringes.
_EDGE_WEIGHT, _AREA_WEIGHT, _TALL_EDGE = 0.03, 0.005, 0.5
_AVERAGED_ITERATIONS = 5  # the last ones, which oscillate around the solution


class Retrieval:
    """Explains a crop, whose background is 0, by a flat object at any defocus."""

    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        self._measured = measured = MeasuredCrop(contrast, wavelength_px)
        rough_y, rough_x = (4 * np.sin(np.pi * f) ** 2 for f in measured.frequencies)
        self._share = 1 / (_RHO_CAMERA + _RHO_OBJECT + _RHO_EDGES * (rough_y[:, None] + rough_x))
        self._spectrum = scipy.fft.fft2(measured.amplitude - 1)

    def field(self, defocus: float, iterations: int) -> np.ndarray:
        """The object's `(y, x)` field minus 1."""
        return scipy.fft.ifft2(self._spectra(defocus, iterations)[0])[self._measured.window]

    def cost(self, defocus: float, iterations: int) -> float:
        """The misfit, plus the penalties for the object's edges, area and gain of light."""
        measured, scale = self._measured, self._measured.scale
        field, light = scipy.fft.ifft2(self._spectra(defocus, iterations))
        steep = np.hypot(*(np.abs(np.roll(field, -1, axis) - field) for axis in (0, 1)))
        excess = np.minimum(np.abs(1 + light) - measured.amplitude, measured.max_excess)
        costs = (
            measured.seen * excess**2 / 2
            + _EDGE_WEIGHT * scale**2 * np.log1p(steep / scale)
            + _AREA_WEIGHT * scale * np.abs(field)
            + np.maximum(np.abs(1 + field) - 1, 0) ** 2
        )
        return float(costs.sum()) + 1e-30

    def _spectra(self, defocus: float, iterations: int) -> np.ndarray:
        """The spectra of the solution's field at the object and at the camera."""
        from napari_holotomo.inline import retrieval_steps as steps  # numba is slow to load
        from napari_holotomo.inline.pixel_math import add_differences

        measured, scale = self._measured, self._measured.scale
        trust, forward = measured.seen / (1 + _RHO_CAMERA), phasor(defocus * measured.rate)
        camera = measured.amplitude.ravel(), trust.ravel(), measured.max_excess.ravel()
        area = [*np.array([_RHO_OBJECT, _AREA_WEIGHT * scale], np.float32)]
        edges = [*np.array([_RHO_EDGES, _EDGE_WEIGHT * scale, _TALL_EDGE * scale], np.float32)]
        weights = forward.ravel(), self._share.ravel(), np.float32(_RHO_CAMERA)
        both = np.stack([self._spectrum * forward.conj(), self._spectrum])
        # ADMM's dual variables: the running sum of each estimate's error.
        dual_camera, dual_object = np.zeros((2, forward.size), np.complex64)
        dual_edges, pulls, total = np.zeros((3, *both.shape), np.complex64)
        edge_arrays = [each.ravel() for each in (*dual_edges, *pulls)]
        for left in reversed(range(iterations)):
            both = scipy.fft.ifft2(both, overwrite_x=True)
            field, light = both[0], both[1]
            steps.update_camera(light.ravel(), dual_camera, *camera)
            for axis in (0, 1):
                add_differences(dual_edges[axis], field, axis, 1)
            steps.update_edges(*edge_arrays, *edges)
            steps.update_area(field.ravel(), dual_object, *area)
            for axis in (0, 1):
                add_differences(field, pulls[axis], axis, -1)
            both = scipy.fft.fft2(both, overwrite_x=True)
            steps.reconcile(both[0].ravel(), both[1].ravel(), *weights)
            if left < _AVERAGED_ITERATIONS:
                total += both
        return total * np.float32(1 / _AVERAGED_ITERATIONS)
