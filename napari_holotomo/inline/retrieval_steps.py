"""The steps of phase retrieval that go pixel by pixel, compiled.

Arrays are flat, and change in place. Fields are without the unscattered beam. Each loop is kept so
simple that it compiles to vector instructions.
"""

import math

import numpy as np

from napari_holotomo.core.compiled import compiler

_compiled = compiler(fastmath={"arcp", "contract", "nsz"}, error_model="numpy")


@_compiled
def update_camera(
    light: np.ndarray,
    dual: np.ndarray,
    amplitude: np.ndarray,
    trust: np.ndarray,
    most_excess: np.ndarray,
) -> None:
    """Move the light at the camera towards the measured amplitude."""
    for n in range(len(light)):
        whole = light[n] + dual[n] + 1
        size = math.sqrt(_power(whole)) + 1e-9
        error = _times(whole, trust[n] * min(size - amplitude[n], most_excess[n]) / size)
        dual[n], light[n] = error, whole - error - error - 1


@_compiled
def update_area(field: np.ndarray, dual: np.ndarray, rho: float, weight: float) -> None:
    """Replace the field by its pull towards a small object that does not amplify light."""
    for n in range(len(field)):
        wanted = field[n] + dual[n]
        whole = _times(wanted, max(1 - weight / rho / (math.sqrt(_power(wanted)) + 1e-9), 0.0)) + 1
        passive = _times(whole, 1 / math.sqrt(max(_power(whole), 1.0))) - 1
        dual[n], field[n] = wanted - passive, _times(passive + passive - wanted, rho)


@_compiled
def update_edges(
    dual_y: np.ndarray, dual_x: np.ndarray, pull: np.ndarray, rho: float, weight: float, tall: float
) -> None:
    """Shrink the duals, which hold the field's steps too. Times `pull`, they smooth the field."""
    for n in range(len(pull)):
        steep = math.sqrt(_power(dual_y[n]) + _power(dual_x[n]))
        excess = max((steep + steep * steep / tall) * (rho / weight), 1.0)
        dual_y[n], dual_x[n] = _times(dual_y[n], 1 / excess), _times(dual_x[n], 1 / excess)
        pull[n] = rho * (excess - 2)


@_compiled
def _power(value: complex) -> float:
    return value.real * value.real + value.imag * value.imag


@_compiled
def _times(value: complex, factor: float) -> complex:
    """numba's own product would make the factor complex first."""
    return complex(value.real * factor, value.imag * factor)
