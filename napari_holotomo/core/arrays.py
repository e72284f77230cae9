"""Helpers for arrays on the CPU or a graphics card, which the array API standard lacks."""

import math
import weakref
from functools import cache
from typing import Any

import array_api_compat
import numpy as np
import scipy.fft

Array = Any  # an array of any library that follows the standard
_uploaded: dict[int, dict[str, Array]] = {}
# arctan(t) / t - 1 in powers of t², to within 2e-8 (Abramowitz and Stegun, 4.4.49)
_ARCTAN = (-0.3333314528, 0.1999355085, -0.1420889944, 0.1065626393,
           -0.0752896400, 0.0429096138, -0.0161657367, 0.0028662257)  # fmt: skip


@cache
def keep_freed_memory() -> None:
    """Let NumPy's large, short-lived arrays reuse memory. Fresh memory can triple their cost.

    On Linux, the allocator returns freed memory to the system unless it has seen a block that
    large before, up to 32 MiB. This block is never written to, so it takes no real memory.
    """
    np.empty(31 * 2**20, np.uint8)


def namespace(array: Array) -> Any:
    """The functions for this array, under the standard's names."""
    return np if isinstance(array, np.ndarray) else array_api_compat.array_namespace(array)


def fft_of(array: Array) -> Any:
    """The FFT functions for this array. SciPy's are vectorised across rows; NumPy's are not."""
    return scipy.fft if isinstance(array, np.ndarray) else namespace(array).fft


def fft_in_place(values: Array, axes: tuple[int, ...], inverse: bool = False) -> Array:
    """The FFT of complex values, which it may overwrite. That saves a copy."""
    transform = fft_of(values).ifftn if inverse else fft_of(values).fftn
    options = {"overwrite_x": True} if isinstance(values, np.ndarray) else {}
    return transform(values, axes=axes, **options)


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


def batches(frames: Array, cpu_px: int) -> list[slice]:
    """Split frames into slices: about `cpu_px` each on the CPU, one batch on a graphics card.

    A few frames fit in the processor's cache, while a card is fastest with many.
    """
    count = size = frames.shape[0]
    if isinstance(frames, np.ndarray):
        size = max(1, cpu_px // math.prod(frames.shape[1:]))
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def transposed(frames: Array) -> Array:
    """Swap the last two axes. NumPy gets a copy, because it is slow on a view."""
    swapped = namespace(frames).matrix_transpose(frames)
    return np.ascontiguousarray(swapped) if isinstance(swapped, np.ndarray) else swapped


def in_pairs(blocks: Array) -> Array:
    """Each of the `(..., block, y, x)` blocks but the last, with the next one below it."""
    if not isinstance(blocks, np.ndarray):
        pairs = [blocks[..., :-1, :, :], blocks[..., 1:, :, :]]
        return namespace(blocks).concat(pairs, axis=blocks.ndim - 2)
    blocks = np.ascontiguousarray(blocks)  # then an overlapping view will do
    *frames, count, height, width = blocks.shape
    shape = (*frames, count - 1, 2 * height, width)
    return np.ndarray(shape, blocks.dtype, blocks, strides=blocks.strides)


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
    tangent, up = np.abs(x), np.abs(y)
    tangent += 1e-37
    total = tangent + up
    tangent -= up
    tangent /= total  # of the angle from the diagonal
    square = np.square(tangent, out=up)
    result = np.multiply(square, _ARCTAN[-1], out=total)
    for coefficient in _ARCTAN[-2::-1]:
        result += coefficient
        result *= square
    result += 1
    result *= tangent
    result += np.pi / 4  # from the imaginary axis
    np.subtract(np.pi / 2, np.copysign(result, x, out=x), out=x)
    return np.copysign(x, y, out=x)


def real_product(matrix: np.ndarray, values: Array) -> Array:
    """`matrix @ values` for a constant real matrix. Complex values cost half as much as usual."""
    if isinstance(values, np.ndarray):
        if values.strides[-1] != values.itemsize:
            values = np.ascontiguousarray(values)
        return (matrix @ values.view(values.real.dtype)).view(values.dtype)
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
