"""Helpers for arrays on the CPU or a graphics card, which the array API standard lacks."""

import weakref
from typing import Any

import array_api_compat
import numpy as np
import scipy.fft

Array = Any  # an array of any library that follows the standard
namespace = array_api_compat.array_namespace
_uploaded: dict[int, dict[str, Array]] = {}
# arctan(t) / t - 1 in powers of t², to within 2e-8 (Abramowitz and Stegun, 4.4.49)
_ARCTAN = (-0.3333314528, 0.1999355085, -0.1420889944, 0.1065626393,
           -0.0752896400, 0.0429096138, -0.0161657367, 0.0028662257)  # fmt: skip


def fft_of(array: Array) -> Any:
    """The FFT functions for this array. SciPy's are vectorised across rows; NumPy's are not."""
    return scipy.fft if isinstance(array, np.ndarray) else namespace(array).fft


def to_numpy(array: Array) -> np.ndarray:
    """Return the array as a NumPy array, copying it from a graphics card if needed."""
    if isinstance(array, np.ndarray):
        return array
    if array_api_compat.is_torch_array(array):
        return array.numpy(force=True)
    return np.from_dlpack(array)


def like(values: np.ndarray, other: Array) -> Array:
    """Convert `values` to the array library and the device of `other`."""
    if isinstance(other, np.ndarray):
        return values
    plain = np.require(values, requirements=["C", "W"])
    return namespace(other).asarray(plain, device=array_api_compat.device(other))


def constant(values: np.ndarray, other: Array) -> Array:
    """Convert as `like` does, but cache the copy for as long as `values` exists.

    Use it only for values that never change.
    """
    if isinstance(other, np.ndarray):
        return values
    if id(values) not in _uploaded:
        weakref.finalize(values, _uploaded.pop, id(values), None)
    copies, place = _uploaded.setdefault(id(values), {}), repr(array_api_compat.device(other))
    if place not in copies:
        copies[place] = like(values.copy(), other)  # a view would keep `values` alive
    return copies[place]


def batches(frames: Array) -> list[slice]:
    """Split frames into slices: single frames on the CPU, one batch on a graphics card.

    A single frame fits in the processor's cache, while a card is fastest with many.
    """
    count = frames.shape[0]
    size = 1 if isinstance(frames, np.ndarray) else count
    return [slice(start, start + size) for start in range(0, count, size)]


def count_each(masks: Array) -> np.ndarray:
    """How many pixels are set in each `(frame, y, x)` mask."""
    if isinstance(masks, np.ndarray):  # many times faster without `axis`
        return np.array([np.count_nonzero(mask) for mask in masks])
    return to_numpy(namespace(masks).count_nonzero(masks, axis=(1, 2)))


def at_least(values: Array, floor: float) -> Array:
    """Raise all values to at least `floor`. Torch's `maximum` does not take a plain number."""
    xp, device = namespace(values), array_api_compat.device(values)
    return xp.maximum(values, xp.full((), floor, dtype=values.dtype, device=device))


def angle(field: Array) -> Array:
    """The wrapped phase of a complex field."""
    if not isinstance(field, np.ndarray) or field.dtype != np.complex64 or field.size < 2000:
        xp = namespace(field)
        return xp.atan2(xp.imag(field), xp.real(field))
    # On most processors NumPy's arctan2 has no vector instructions, and takes three times as long.
    x, y = field.real.copy(), field.imag.copy()
    across, up = np.abs(x) + 1e-37, np.abs(y)
    tangent = (across - up) / (across + up)  # of the angle from the diagonal
    square = tangent * tangent
    result = _ARCTAN[-1] * square
    for coefficient in _ARCTAN[-2::-1]:
        result += coefficient
        result *= square
    result = (result + 1) * tangent + np.pi / 4  # from the imaginary axis
    return np.copysign(np.pi / 2 - np.copysign(result, x), y)


def real_product(matrix: np.ndarray, values: Array) -> Array:
    """`matrix @ values` for a constant real matrix and complex values, at half the usual cost."""
    if isinstance(values, np.ndarray):
        return (matrix @ np.ascontiguousarray(values).view(values.real.dtype)).view(values.dtype)
    return namespace(values).astype(constant(matrix, values), values.dtype) @ values


def phasor(phase: Array) -> Array:
    """exp(i·phase) in single precision, several times faster than the complex exponential."""
    if not isinstance(phase, np.ndarray):
        xp = namespace(phase)
        return xp.cos(phase) + 1j * xp.sin(phase)
    phase = phase.astype(np.float32, copy=False)
    result = np.empty(phase.shape, np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result
