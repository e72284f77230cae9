"""The steps of the body fit that go pixel by pixel, compiled. Their arrays are flat.

A step that returns `slope / curvature` gives Newton's step for one of the fit's parameters.
"""

import math

import numpy as np

from napari_holotomo.inline.pixel_math import (
    ONE,
    TINY,
    TWO,
    ZERO,
    compiled,
    exponential,
    power,
    times,
)

BLUR_REACH_PX = 5  # over three standard deviations of the widest blur


@compiled
def transmit(body: np.ndarray, material: complex, exit_field: np.ndarray) -> None:
    for n in range(len(body)):
        exit_field[n] = exponential(material.real * body[n], material.imag * body[n])


@compiled
def propagate(spectrum: np.ndarray, rate: np.ndarray, defocus: float, kernel: np.ndarray) -> None:
    """Take the spectrum from the body to the camera, and keep the kernel for the way back."""
    for n in range(len(rate)):
        kernel[n] = factor = exponential(ZERO, defocus * rate[n])
        spectrum[n] *= factor


@compiled
def pad(values: np.ndarray, padded: np.ndarray) -> None:
    """Copy the values into the middle of `padded`, and wrap them around its ends."""
    size, reach = np.uint64(len(values)), np.uint64((len(padded) - len(values)) // 2)
    for n in range(size):
        padded[reach + n] = values[n]
    for n in range(reach):
        padded[n], padded[reach + size + n] = values[size - reach + n], values[n]


@compiled
def convolve(padded: np.ndarray, weights: np.ndarray, stride: int, result: np.ndarray) -> None:
    """Convolve with a symmetric kernel, of which `weights` is the centre and one side.

    Neighbours lie `stride` apart. `padded` has `BLUR_REACH_PX` more of them at each end.
    """
    for n in range(np.uint64(len(result))):  # unsigned, or numba would check for negative indices
        middle = n + np.uint64(BLUR_REACH_PX * stride)
        total = weights[0] * padded[middle]
        for k in range(1, BLUR_REACH_PX + 1):
            offset = np.uint64(k * stride)
            total += weights[k] * (padded[middle - offset] + padded[middle + offset])
        result[n] = total


@compiled
def intensities(light: np.ndarray, result: np.ndarray) -> None:
    for n in range(len(light)):
        result[n] = power(light[n])


@compiled
def scale(light: np.ndarray, factors: np.ndarray) -> None:
    for n in range(len(light)):
        light[n] = times(light[n], factors[n])


@compiled
def compare(
    image: np.ndarray,
    wider: np.ndarray,
    measured: tuple[np.ndarray, ...],
    lamp: float,
    floor: float,
    max_error: float,
) -> tuple[float, float, float]:
    """Compare the image with the measured amplitude, and replace it by the misfit's gradient.

    `wider` is the image with slightly more blur. Returns the sum of the squared errors, the sum of
    the lamp's errors, and Newton's step from one blur to the other.
    """
    amplitude, seen, max_excess = measured
    squares = lamp_error = slope = curvature = ZERO
    for n in range(len(image)):
        expected = math.sqrt(max(image[n], ZERO) * lamp + floor)
        error = min(expected - amplitude[n], max_excess[n]) * seen[n]
        capped = min(max(error, -max_error), max_error)  # limits the effect of dust
        change = wider[n] - image[n]
        image[n] = capped / expected
        squares += capped * (TWO * error - capped)
        lamp_error += capped * expected
        slope += image[n] * change
        curvature += change * change
    return squares, lamp_error, slope / (curvature + TINY * TINY)


@compiled
def propagate_back(
    gradient: np.ndarray,
    spectrum: np.ndarray,
    kernel: np.ndarray,
    rate: np.ndarray,
    fading: np.ndarray,
    variance: float,
) -> float:
    """Take the gradient's spectrum from the camera to the body. Returns the defocus's step."""
    slope = curvature = ZERO
    for n in range(len(rate)):
        value, blur = gradient[n].conjugate(), exponential(variance * fading[n], ZERO).real
        slope -= (value * spectrum[n]).imag * rate[n]
        curvature += power(times(spectrum[n], blur * rate[n]))
        gradient[n] = value * kernel[n]
    return slope / (curvature + TINY)


@compiled
def thickness_gradient(
    gradient: np.ndarray,
    exit_field: np.ndarray,
    body: np.ndarray,
    material: complex,
    result: np.ndarray,
) -> float:
    """Turn the exit field's gradient into the thickness's. Returns the material's step."""
    slope = curvature = ZERO
    for n in range(len(body)):
        value = gradient[n] * exit_field[n] * material
        result[n] = value.real
        slope -= value.imag * body[n]
        curvature += power(exit_field[n]) * body[n] * body[n]
    return slope / (curvature + TINY)


@compiled
def penalise(
    gradient: np.ndarray,
    body: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    steepness: np.ndarray,
    priors: np.ndarray,
) -> None:
    """Add the area penalty's gradient, and weight the body's differences by the edge penalty."""
    edge_weight, soft, tall, area_weight, thick = priors
    for n in range(len(body)):
        steepness[n] = steep = math.sqrt(down[n] * down[n] + across[n] * across[n] + soft * soft)
        weight = edge_weight / (steep * (ONE + steep / tall))
        down[n] *= weight
        across[n] *= weight
        gradient[n] += area_weight / (ONE + body[n] / thick)


@compiled
def mix(a: np.ndarray, a_weight: float, b: np.ndarray, b_weight: float, body: np.ndarray) -> None:
    """Make the thickness a weighted sum, but never negative."""
    for n in range(len(body)):
        body[n] = max(a_weight * a[n] + b_weight * b[n], ZERO)
