"""Find the distance from which a thin body of one material best explains a hologram.

The body transmits exp(material × thickness), where the material is one complex number. The
thickness is never negative, and has few edges and a small area. Unlike the field, it stays simple
when the phase wraps, so a clear cell is not mistaken for its own focal spot. Thickness, material,
distance and the camera's blur are fitted together by gradient descent, from several starts.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction

from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.inline.focus import fit_steps as steps
from napari_holotomo.inline.focus.forward_model import ForwardModel
from napari_holotomo.inline.pixel_math import add_differences

# The material's angle: a quarter turn only delays the light, and a half turn only absorbs it.
MOSTLY_CLEAR, MOSTLY_DARK, BUBBLE = 1.75, 2.9, 1.5 * np.pi
_MAX_ANGLE = 3.18  # beyond it lie the twins of true bodies, one ring nearer
_MIN_BUBBLE_ANGLE = 4.2
_MAX_BLUR_VARIANCE = 2.5  # in px²
_MIN_ITERATIONS, _MAX_ITERATIONS, _WARM_UP = 67, 130, 15
_STARTS_KEPT = {21: 14, 36: 7, 61: 4}  # iterations done: the number of starts that go on from there
_DEFOCUS_PRIOR_WEIGHT = 0.06  # favours the first guess, as a near plane can fit even noise
_HOLLOWNESS_WEIGHT, _FAINT = 1.5, 0.15  # what is fainter, as a share of the body, is noise
# A fit has converged when its distance changes by less than this share in so many iterations.
_CALM_CHANGE, _CALM_ITERATIONS = 2e-4, 11
_EDGE_WEIGHT, _AREA_WEIGHT = 0.5, 0.4  # in SDs of the misfit
# Beyond this step and this thickness, the penalties grow slowly. Shares of the strongest fringes.
_TALL, _THICK = 0.1, 0.04


class Start(NamedTuple):
    """One starting point of the fit. `height` scales the first thickness."""

    defocus: float
    angle: float
    height: float = 0.0


def fit_body(
    contrast: np.ndarray,
    first_shape: np.ndarray,
    starts: list[Start],
    min_defocus: float,
    wavelength_px: float,
) -> tuple[float, float]:
    """Fit a crop whose background is 0. Returns the defocus and the body's hollowness.

    `first_shape` is a thickness from 0 to 1. The first of `starts` must lie at the first guess.
    """
    model = ForwardModel(contrast, wavelength_px)
    fits = [_Fit(model, first_shape, start, starts[0].defocus, min_defocus) for start in starts]

    def advance(iterations: int) -> None:
        on_all_cores(lambda fit: fit.advance(iterations), fits)

    for iterations, count in _STARTS_KEPT.items():
        advance(iterations)
        fits = _distinct(fits)[:count]
    advance(_MIN_ITERATIONS)
    while fits[0].iterations < _MAX_ITERATIONS:
        if (missing := _CALM_ITERATIONS - min(fit.calm_iterations for fit in fits)) <= 0:
            break
        advance(min(fits[0].iterations + missing, _MAX_ITERATIONS))
    # From a wrong plane a round body is explained as well by rings, which few organisms are.
    hollowness = np.array([_hollowness(fit.body) for fit in fits])
    best = np.argmin([fit.cost for fit in fits] * (1 + _HOLLOWNESS_WEIGHT * hollowness))
    return float(fits[best].values[0]), float(hollowness[best])


class _Fit:
    """Gradient descent from one start, with Nesterov's momentum.

    `values` are the defocus, the material's angle, the blur's variance and the lamp's brightness.
    """

    def __init__(
        self, model: ForwardModel, shape: np.ndarray, start: Start, guess: float, min_defocus: float
    ) -> None:
        self._model, self._guess, self._min_defocus = model, guess, min_defocus
        self.body = self._last_body = np.zeros_like(model.amplitude)
        self.body[model.window] = start.height * shape
        self.values = self._last_values = np.array([start.defocus, start.angle, 0.5, 1])
        self.iterations = self.calm_iterations = 0
        self.cost = self._noise = math.inf

    def advance(self, iterations: int) -> None:
        """Go on until this many iterations are done in all, and update the cost."""
        model, thick = self._model, _THICK * self._model.scale
        for number in range(self.iterations, iterations):
            momentum = min(number / (number + 3), 0.95)
            body = _mixed(self.body, 1 + momentum, self._last_body, -momentum)
            values = self.values + momentum * (self.values - self._last_values)
            gradient, value_steps, self._noise = model.misfit(
                body, values, self._noise if number > _WARM_UP else math.inf
            )
            # At first a tall edge costs its height, which leaves fewer false minima.
            tall = _TALL * model.scale * (1 + 10 * max(0, 1 - 2 * number / _MAX_ITERATIONS) ** 2)
            noise = min(self._noise, 0.1 * model.scale)
            soft = max(5 * _EDGE_WEIGHT * noise, 0.02 * model.scale)
            priors = np.array([_EDGE_WEIGHT * noise, soft, tall, _AREA_WEIGHT * noise, thick], "f4")
            steepness = _add_penalty_gradient(gradient, body, priors)
            self.body, self._last_body = _mixed(body, 1, gradient, -0.6), self.body
            # The body takes shape first, then its material and the lamp, and then the optics.
            self._set_values(values - value_steps * ([number > _WARM_UP, number > 3] * 2))
        self.iterations = iterations
        penalty = _EDGE_WEIGHT * tall * np.log(1 + (steepness - soft) / tall).sum()
        penalty += _AREA_WEIGHT * thick * np.log(1 + body / thick).sum()
        prior = 1 + _DEFOCUS_PRIOR_WEIGHT * abs(math.log(self.values[0] / self._guess))
        self.cost = (self._noise * model.count + float(penalty)) * prior

    def _set_values(self, values: np.ndarray) -> None:
        """Keep the new values within their bounds, and note whether the distance has settled."""
        defocus, angle, variance, lamp = values.tolist()
        defocus = max(defocus, 1.01 * self._min_defocus)
        angle = BUBBLE if angle > _MIN_BUBBLE_ANGLE else min(max(angle, np.pi / 2), _MAX_ANGLE)
        variance = min(max(variance, 0), _MAX_BLUR_VARIANCE)
        is_calm = abs(defocus / self.values[0] - 1) < _CALM_CHANGE
        self.calm_iterations = self.calm_iterations + 1 if is_calm else 0
        self.values, self._last_values = np.array([defocus, angle, variance, lamp]), self.values


def _mixed(a: np.ndarray, a_weight: float, b: np.ndarray, b_weight: float) -> np.ndarray:
    body = np.empty_like(a)
    steps.mix(a.ravel(), np.float32(a_weight), b.ravel(), np.float32(b_weight), body.ravel())
    return body


def _add_penalty_gradient(gradient: np.ndarray, body: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Add the gradient of the logarithmic penalty on edges and area. Returns the steepness."""
    edges = np.zeros((3, *body.shape), np.float32)
    for axis in (0, 1):
        add_differences(edges[axis], body, axis, 1)
    steps.penalise(gradient.ravel(), body.ravel(), *edges.reshape(3, -1), priors)
    for axis in (0, 1):
        add_differences(gradient, edges[axis], axis, -1)
    return edges[2]


def _hollowness(body: np.ndarray) -> float:
    """The volume of the body's pits, as a share of the body with its pits filled."""
    body = np.tanh(ndimage.gaussian_filter(body, 0.7))  # what is opaque has no pits
    body = np.maximum(body - _FAINT * body.max(), 0)
    flooded = body.copy()
    flooded[1:-1, 1:-1] = body.max()
    filled = reconstruction(flooded, body, "erosion")
    return float((filled - body).sum() / (filled.sum() + 1e-9))


def _distinct(fits: list[_Fit]) -> list[_Fit]:
    """Sort the fits by cost, and drop those with the defocus and material of a better one."""
    fits = sorted(fits, key=lambda fit: fit.cost)
    logs = np.log([fit.values[:2] for fit in fits])
    same = (np.abs(logs[:, None] - logs) < (0.025, 0.1)).all(axis=2)
    return [fit for number, fit in enumerate(fits) if not same[number, :number].any()]
