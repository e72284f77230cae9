"""Real spherical harmonics, and evenly spread directions. Vectors are (x, y, z)."""

from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation


def even_directions(count: int) -> np.ndarray:
    """Unit vectors `(count, 3)` on a Fibonacci lattice."""
    z = 1 - (2 * np.arange(count) + 1) / count
    turn, ring = np.pi * (3 - np.sqrt(5)) * np.arange(count), np.sqrt(1 - z**2)
    return np.column_stack([ring * np.cos(turn), ring * np.sin(turn), z])


def harmonic_count(degree: int) -> int:
    """How many harmonics have this degree, or a lower one of the same parity."""
    return (degree + 1) * (degree + 2) // 2


def harmonics(directions: np.ndarray, highest: int) -> tuple[np.ndarray, np.ndarray]:
    """The even and the odd harmonics `(harmonic, direction)`, in the order of their degree.

    Each has a mean square of 1 over the sphere.
    """
    x, y, z = directions.reshape(-1, 3).T
    waves = np.ones((highest + 1, len(z)), complex)
    waves[1:] = x + 1j * y
    np.cumprod(waves, axis=0, out=waves)
    cos, sin = np.sqrt(2) * waves.real, np.sqrt(2) * waves.imag
    cos[0] = 1
    tables = [np.empty((harmonic_count(highest - (highest + odd) % 2), len(z))) for odd in (0, 1)]
    tables[0][0] = 1
    last, before = np.zeros((2, highest + 1, len(z)))
    last[0] = 1
    for degree in range(1, highest + 1):  # the recurrence of the associated Legendre functions
        m = np.arange(degree)[:, None]
        gain = np.sqrt((4 * degree**2 - 1) / (degree**2 - m**2))
        lag = np.sqrt(((degree - 1) ** 2 - m**2) / abs(4 * (degree - 1) ** 2 - 1))
        before[:degree] = gain * (z * last[:degree] - lag * before[:degree])
        before[degree] = np.sqrt(1 + 0.5 / degree) * last[degree - 1]
        last, before = before, last
        rows = tables[degree % 2][harmonic_count(degree - 2) : harmonic_count(degree)]
        np.multiply(last[: degree + 1], cos[: degree + 1], out=rows[: degree + 1])
        np.multiply(last[1 : degree + 1], sin[1 : degree + 1], out=rows[degree + 1 :])
    return tables[0], tables[1]


@cache
def turning_matrices(highest: int) -> list[np.ndarray]:
    """For each parity, `(3, n, n)` matrices from a function's coefficients to those of its slope
    as the direction turns about x, y and z."""
    points, step = even_directions(4 * harmonic_count(highest)), 1e-5
    here = harmonics(points, highest)
    ahead, behind = (
        [harmonics(Rotation.from_rotvec(axis).apply(points), highest) for axis in sign * np.eye(3)]
        for sign in (step, -step)
    )
    return [
        np.linalg.pinv(here[odd].T)
        @ np.array([(a[odd] - b[odd]).T / (2 * step) for a, b in zip(ahead, behind, strict=True)])
        for odd in (0, 1)
    ]
