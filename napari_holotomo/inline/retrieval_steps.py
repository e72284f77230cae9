"""The steps of phase retrieval that go pixel by pixel, compiled.

Arrays are flat, and change in place. Fields are without the unscattered beam.
"""

import math

import numpy as np

from napari_holotomo.inline.pixel_math import ONE, TINY, TWO, ZERO, compiled, power, times


@compiled
def update_camera(
    light: np.ndarray,
    dual: np.ndarray,
    amplitude: np.ndarray,
    trust: np.ndarray,
    max_excess: np.ndarray,
) -> None:
    """Move the light at the camera towards the measured amplitude."""
    for n in range(len(light)):
        whole = light[n] + dual[n] + ONE
        size = math.sqrt(power(whole)) + TINY
        error = times(whole, trust[n] * min(size - amplitude[n], max_excess[n]) / size)
        dual[n], light[n] = error, whole - error - error - ONE


@compiled
def update_area(field: np.ndarray, dual: np.ndarray, rho: float, weight: float) -> None:
    """Replace the field by its pull towards a small object that does not amplify light."""
    for n in range(len(field)):
        wanted = field[n] + dual[n]
        kept = max(ONE - weight / rho / (math.sqrt(power(wanted)) + TINY), ZERO)
        whole = times(wanted, kept) + ONE
        passive = times(whole, ONE / math.sqrt(max(power(whole), ONE))) - ONE
        dual[n], field[n] = wanted - passive, times(passive + passive - wanted, rho)


@compiled
def update_edges(
    dual_y: np.ndarray,
    dual_x: np.ndarray,
    pull_y: np.ndarray,
    pull_x: np.ndarray,
    rho: float,
    weight: float,
    tall: float,
) -> None:
    """Shrink the duals, which include the field's differences. The pulls then smooth the field."""
    for n in range(len(dual_y)):
        down, across = dual_y[n], dual_x[n]
        steep = math.sqrt(power(down) + power(across))
        excess = max((steep + steep * steep / tall) * (rho / weight), ONE)
        dual_y[n], dual_x[n] = times(down, ONE / excess), times(across, ONE / excess)
        pull = rho * (excess - TWO) / excess
        pull_y[n], pull_x[n] = times(down, pull), times(across, pull)


@compiled
def reconcile(
    field: np.ndarray, light: np.ndarray, forward: np.ndarray, share: np.ndarray, rho_camera: float
) -> None:
    """Replace the spectra at the object and at the camera by those of their weighted mean."""
    for n in range(len(share)):
        back = times(light[n] * forward[n].conjugate(), rho_camera)
        mean = times(field[n] + back, share[n])
        field[n], light[n] = mean, mean * forward[n]
