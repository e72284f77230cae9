"""Compiled arithmetic that phase retrieval and the body fit share. Importing it loads numba.

Every number must be single precision, constants too. One double would make numba convert the whole
expression, which halves its speed. Loops stay simple, so that they compile to vector instructions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_holotomo.core.compiled import compiler

# These loops take microseconds. Handing Python's lock to another thread would take longer, so
# threads take turns only during the Fourier transforms.
compiled: Callable[[Any], Callable[..., Any]] = compiler(
    nogil=False, fastmath={"arcp", "contract", "nsz", "reassoc"}, error_model="numpy"
)
ZERO, ONE, TWO, TINY = np.array([0, 1, 2, 1e-9], np.float32)
_TURN, _MIN_EXPONENT = np.array([2 * np.pi, -12], np.float32)


@compiled
def power(value: complex) -> float:
    """The squared magnitude."""
    return value.real * value.real + value.imag * value.imag


@compiled
def times(value: complex, factor: float) -> complex:
    """Multiply by a real factor. numba's own product would make the factor complex first."""
    return complex(value.real * factor, value.imag * factor)


@compiled
def exponential(real: float, imag: float) -> complex:
    """exp(real + i·imag) for `real` up to 0, within 1e-5. Unlike `cmath.exp`, it vectorises."""
    imag -= _TURN * np.rint(imag / _TURN)
    small = times(complex(max(real, _MIN_EXPONENT), imag), np.float32(1 / 16))
    # Taylor's series for a sixteenth of the exponent, and then its sixteenth power.
    result = ONE + times(small, np.float32(1 / 5))
    for order in (4, 3, 2, 1):
        result = ONE + times(small * result, np.float32(1 / order))
    for _ in range(4):
        result *= result
    return result


def add_differences(total: np.ndarray, values: np.ndarray, axis: int, direction: int) -> None:
    """In place, `total += np.roll(values, -direction, axis) - values`, for `(y, x)` arrays."""
    parts, width = values.itemsize // 4, values.shape[1]  # a complex number is two real ones
    length, step = (values.size, width) if axis == 0 else (width, 1)
    total, values = total.ravel().view(np.float32), values.ravel().view(np.float32)
    _add_rolled(total, values, parts * length, parts * (direction * step % length))


@compiled
def _add_rolled(total: np.ndarray, values: np.ndarray, length: int, shift: int) -> None:
    # The indices are unsigned, or numba would check each one for being negative.
    ahead, behind = np.uint64(shift), np.uint64(length - shift)
    for line in range(0, len(values), length):
        turn = np.uint64(line) + behind
        for n in range(np.uint64(line), turn):
            total[n] += values[n + ahead] - values[n]
        for n in range(turn, turn + ahead):
            total[n] += values[n - behind] - values[n]
