"""Find the distance from which a thin body of one material best explains a hologram.

The body transmits exp(material × thickness), where the material is one complex number. The
thickness is never negative, and has few edges and a small area. Unlike the field, it stays simple
when the phase wraps, so a clear cell is not mistaken for its own focal spot. Thickness, material,
distance and the camera's blur are fitted together by gradient descent, from several starts.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction

from napari_holotomo.inline.focus.forward_model import ForwardModel

# The material's angle: a quarter turn only delays the light, and a half turn only absorbs it.
MOSTLY_CLEAR, MOSTLY_DARK, BUBBLE = 1.75, 2.9, 1.5 * np.pi
_MAX_ANGLE = 3.18  # beyond it lie the twins of true bodies, one ring nearer
_ITERATIONS, _WARM_UP = 130, 15
_STARTS_KEPT = {20: 14, 35: 7, 60: 4}  # iteration: the number of starts that go on from there
_DEFOCUS_PRIOR_WEIGHT = 0.06  # favours the first guess, as a near plane can fit even noise
_HOLLOWNESS_WEIGHT, _FAINT = 1.5, 0.15  # what is fainter, as a share of the body, is noise
_CONVERGED_CHANGE = 2e-4  # of the distance, in one iteration
_EDGE_WEIGHT, _AREA_WEIGHT = 0.5, 0.4  # in SDs of the misfit
_TALL, _THICK = 0.1, 0.04  # as shares of the strongest fringes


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
    model, guess = ForwardModel(contrast, wavelength_px), starts[0].defocus
    # For each start: defocus, material, the blur's variance and the lamp's brightness.
    values = np.array([(*start[:2], 0.5, 1) for start in starts], np.float32)[..., None, None]
    body = np.array([np.pad(s.height * first_shape, model.margins) for s in starts], np.float32)
    values, body, costs = _descend(model, values, body, guess, min_defocus)
    # From a wrong plane a round body is explained as well by rings, which few organisms are.
    hollowness = np.array([_hollowness(each) for each in body])
    best = np.argmin(costs * (1 + _HOLLOWNESS_WEIGHT * hollowness))
    return float(values[best, 0, 0, 0]), float(hollowness[best])


def _descend(
    model: ForwardModel, values: np.ndarray, body: np.ndarray, guess: float, min_defocus: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, the thickness and the cost of each start that has been kept."""
    values_before, body_before, noise = values, body, np.ones_like(values[:, 0])
    calm_iterations = 0
    for iteration in range(_ITERATIONS):
        momentum = min(iteration / (iteration + 3), 0.95)  # Nesterov's momentum
        body, body_before = np.maximum(body + momentum * (body - body_before), 0), body
        values, values_before = values + momentum * (values - values_before), values
        slope, steps, noise = model.misfit(body, values, noise if iteration > _WARM_UP else np.inf)
        # At first a tall edge costs its height, which leaves fewer false minima.
        tall = _TALL * model.scale * (1 + 10 * max(0, 1 - 2 * iteration / _ITERATIONS) ** 2)
        penalty_slope, penalty = _regulariser(
            body, np.minimum(noise, 0.1 * model.scale), tall, model.scale
        )
        body = np.maximum(body - 0.6 * (slope + penalty_slope), 0)
        values -= steps * np.array([iteration > _WARM_UP, iteration > 3] * 2)[:, None, None]
        values[:, 0] = np.maximum(values[:, 0], 1.01 * min_defocus)
        angles = values[:, 1]
        values[:, 1] = np.where(angles > 4.2, BUBBLE, np.clip(angles, np.pi / 2, _MAX_ANGLE))
        values[:, 2] = np.clip(values[:, 2], 0, 2.5)
        prior = 1 + _DEFOCUS_PRIOR_WEIGHT * np.abs(np.log(values[:, 0] / guess))
        costs = ((noise * model.count + penalty) * prior).ravel()
        moved = np.abs(values[:, 0] / values_before[:, 0] - 1).max()
        calm_iterations = calm_iterations + 1 if moved < _CONVERGED_CHANGE else 0
        if calm_iterations > 10 and iteration > _ITERATIONS / 2:
            break
        if iteration in _STARTS_KEPT:
            kept = _distinct(values[:, :2, 0, 0], costs)[: _STARTS_KEPT[iteration]]
            body, body_before, values, values_before, noise = (
                each[kept] for each in (body, body_before, values, values_before, noise)
            )
    return values, body, costs


def _hollowness(body: np.ndarray) -> float:
    """The volume of the body's pits, as a share of the body with its pits filled."""
    body = np.tanh(ndimage.gaussian_filter(body, 0.7))  # what is opaque has no pits
    body = np.maximum(body - _FAINT * body.max(), 0)
    flooded = body.copy()
    flooded[1:-1, 1:-1] = body.max()
    filled = reconstruction(flooded, body, "erosion")
    return float((filled - body).sum() / (filled.sum() + 1e-9))


def _distinct(values: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Order the starts by cost, and drop those that have converged to a better one."""
    order = np.argsort(costs)
    logs = np.log(values[order])
    same = (np.abs(logs[:, None] - logs) < (0.025, 0.1)).all(axis=2)
    return order[~np.tril(same, -1).any(axis=1)]


def _regulariser(
    body: np.ndarray, noise: np.ndarray, tall: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """The gradient and the sum of the logarithmic penalty on edges and area."""
    down, across = np.roll(body, -1, 1) - body, np.roll(body, -1, 2) - body
    soft, thick = np.maximum(5 * _EDGE_WEIGHT * noise, 0.02 * scale), _THICK * scale
    steep = np.sqrt(down * down + across * across + soft**2)
    weight, filled = _EDGE_WEIGHT / (steep * (1 + steep / tall)), 1 + body / thick
    down *= weight
    across *= weight
    slope = np.roll(down, 1, 1) - down + np.roll(across, 1, 2) - across + _AREA_WEIGHT / filled
    penalty = _EDGE_WEIGHT * tall * np.log(1 + (steep - soft) / tall)
    penalty += _AREA_WEIGHT * thick * np.log(filled)
    return noise * slope, penalty.sum((1, 2), keepdims=True)
