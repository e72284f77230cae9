"""The distance from which a thin body of one material best explains a hologram.

The body lets through exp(material × thickness), where the material is one complex number. Its
thickness is never negative, and has few edges and little area. Unlike the field, the thickness
stays simple when the phase wraps, so a clear cell is not taken for the spot that it focuses light
to. Thickness, material, distance and the camera's blur all descend together, from several starts.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage
from skimage.morphology import reconstruction

from napari_holotomo.inline.focus.camera import Camera

# The material's angle: a quarter turn only delays the light, and a half turn only absorbs it.
MOSTLY_CLEAR, MOSTLY_DARK, BUBBLE = 1.75, 2.9, 1.5 * np.pi
_DARKEST = 3.18  # beyond it lie the twins of true bodies, one ring nearer
_ROUNDS, _HELD = 130, 15
_PRUNED = {20: 14, 35: 7, 60: 4}  # from these rounds on, only so many starts
_DOUBT = 0.06  # of straying from the first guess: a near plane can explain even the noise
_PIT_PRICE, _FAINT = 1.5, 0.15  # what is fainter, as a share of the body, is noise
_STILL = 2e-4  # of the distance, in one round
_EDGE_PRICE, _AREA_PRICE = 0.5, 0.4  # in SDs of the misfit
_TALL, _THICK = 0.1, 0.04  # as shares of the strongest fringes


class Start(NamedTuple):
    """`height` is that of the first thickness."""

    defocus: float
    angle: float
    height: float = 0.0


def fit_body(
    contrast: np.ndarray, form: np.ndarray, starts: list[Start], least: float, wavelength_px: float
) -> tuple[float, float]:
    """The defocus, beyond `least`, of a crop whose background is 0, and its body's hollowness.

    `form` is a first thickness from 0 to 1, and the first start lies at the first guess.
    """
    camera, guess = Camera(contrast, wavelength_px), starts[0].defocus
    # For each start: defocus, material, the blur's variance and the lamp's brightness.
    values = np.array([(*start[:2], 0.5, 1) for start in starts], np.float32)[..., None, None]
    body = np.array([np.pad(s.height * form, camera.margins) for s in starts], np.float32)
    values, body, costs = _descend(camera, values, body, guess, least)
    # From a wrong plane a round body is explained as well by rings, which few organisms are.
    hollowness = np.array([_hollowness(each) for each in body])
    best = np.argmin(costs * (1 + _PIT_PRICE * hollowness))
    return float(values[best, 0, 0, 0]), float(hollowness[best])


def _descend(
    camera: Camera, values: np.ndarray, body: np.ndarray, guess: float, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values, the thickness and the cost of each start that has been kept."""
    values_before, body_before, noise = values, body, np.ones_like(values[:, 0])
    still = 0
    for done in range(_ROUNDS):
        push = min(done / (done + 3), 0.95)  # Nesterov's momentum
        body, body_before = np.maximum(body + push * (body - body_before), 0), body
        values, values_before = values + push * (values - values_before), values
        slope, steps, noise = camera.misfit(body, values, noise if done > _HELD else np.inf)
        # At first a tall edge costs its height, which leaves fewer false minima.
        tall = _TALL * camera.scale * (1 + 10 * max(0, 1 - 2 * done / _ROUNDS) ** 2)
        pull, price = _simplicity(body, np.minimum(noise, 0.1 * camera.scale), tall, camera.scale)
        body = np.maximum(body - 0.6 * (slope + pull), 0)
        values -= steps * np.array([done > _HELD, done > 3] * 2)[:, None, None]
        values[:, 0] = np.maximum(values[:, 0], 1.01 * least)
        angles = values[:, 1]
        values[:, 1] = np.where(angles > 4.2, BUBBLE, np.clip(angles, np.pi / 2, _DARKEST))
        values[:, 2] = np.clip(values[:, 2], 0, 2.5)
        doubt = 1 + _DOUBT * np.abs(np.log(values[:, 0] / guess))
        costs = ((noise * camera.count + price) * doubt).ravel()
        moved = np.abs(values[:, 0] / values_before[:, 0] - 1).max()
        still = still + 1 if moved < _STILL else 0
        if still > 10 and done > _ROUNDS / 2:
            break
        if done in _PRUNED:
            kept = _distinct(values[:, :2, 0, 0], costs)[: _PRUNED[done]]
            body, body_before, values, values_before, noise = (
                each[kept] for each in (body, body_before, values, values_before, noise)
            )
    return values, body, costs


def _hollowness(body: np.ndarray) -> float:
    """The share of its volume that its pits would be, if they were filled."""
    body = np.tanh(ndimage.gaussian_filter(body, 0.7))  # what is opaque has no pits
    body = np.maximum(body - _FAINT * body.max(), 0)
    flooded = body.copy()
    flooded[1:-1, 1:-1] = body.max()
    filled = reconstruction(flooded, body, "erosion")
    return float((filled - body).sum() / (filled.sum() + 1e-9))


def _distinct(values: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """The starts' numbers from the cheapest up, without those that have joined a cheaper one."""
    order = np.argsort(costs)
    logs = np.log(values[order])
    same = (np.abs(logs[:, None] - logs) < (0.025, 0.1)).all(axis=2)
    return order[~np.tril(same, -1).any(axis=1)]


def _simplicity(
    body: np.ndarray, noise: np.ndarray, tall: float, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the sum of the price of edges and area. Both grow as logarithms."""
    down, across = np.roll(body, -1, 1) - body, np.roll(body, -1, 2) - body
    soft, thick = np.maximum(5 * _EDGE_PRICE * noise, 0.02 * scale), _THICK * scale
    steep = np.sqrt(down * down + across * across + soft**2)
    weight, filled = _EDGE_PRICE / (steep * (1 + steep / tall)), 1 + body / thick
    down *= weight
    across *= weight
    slope = np.roll(down, 1, 1) - down + np.roll(across, 1, 2) - across + _AREA_PRICE / filled
    price = _EDGE_PRICE * tall * np.log(1 + (steep - soft) / tall)
    price += _AREA_PRICE * thick * np.log(filled)
    return noise * slope, price.sum((1, 2), keepdims=True)
