"""The little that the array API standard leaves out."""

from typing import Any

import array_api_compat
import numpy as np
import scipy.fft

Array = Any  # an array of any library that follows the standard
namespace = array_api_compat.array_namespace


def fft_of(array: Array) -> Any:
    """The FFT functions for this array. SciPy's are vectorised across rows; NumPy's are not."""
    return scipy.fft if isinstance(array, np.ndarray) else namespace(array).fft


def to_numpy(array: Array) -> np.ndarray:
    """The array in the computer's main memory."""
    return array if isinstance(array, np.ndarray) else np.from_dlpack(array, device="cpu")


def like(values: np.ndarray, other: Array) -> Array:
    """`values` in the library and on the device of `other`."""
    if isinstance(other, np.ndarray):
        return values
    return namespace(other).asarray(values, device=array_api_compat.device(other))


def angle(field: Array) -> Array:
    """The wrapped phase of a complex field."""
    xp = namespace(field)
    # Contiguous copies let NumPy use its vector instructions.
    return xp.atan2(xp.asarray(xp.imag(field), copy=True), xp.asarray(xp.real(field), copy=True))


def phasor(phase: np.ndarray) -> np.ndarray:
    """exp(i·phase) in single precision, several times faster than the complex exponential."""
    phase = phase.astype(np.float32, copy=False)
    result = np.empty(phase.shape, np.complex64)
    result.real, result.imag = np.cos(phase), np.sin(phase)
    return result
