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
    from napari_holotomo.tomography.poses import kernels

    xyz = np.ascontiguousarray(directions.reshape(-1, 3).T, float)
    even, odd = (
        np.empty((harmonic_count(highest - (highest + parity) % 2), xyz.shape[1]))
        for parity in (0, 1)
    )
    kernels.fill_harmonics(xyz, highest, even, odd, np.empty((4, xyz.shape[1])))
    return even, odd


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
