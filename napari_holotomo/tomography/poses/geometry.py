"""Poses as rotation matrices, each of which takes the lab's (x, y, z) to the cell's.

Light travels along the lab's z. After a roll by θ about y, the point (x, z) of the cell appears
in the map at x cos θ + z sin θ. A roll about x is the same with x and y exchanged.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from napari_holotomo.tomography.poses.harmonics import even_directions

ROLL_AXES = {"y": np.array([0.0, -1.0, 0.0]), "x": np.array([1.0, 0.0, 0.0])}
LARGEST_GAP_DEG = 30.0  # between the directions of neighbouring views in a roll
LEAST_COVERAGE = 0.9  # as for a roll of 140°, or an axis that leans 37° out of the image
_HALF_SPHERE = even_directions(2000)[:1000]
_CROSS_PRODUCT = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def cross_matrices(vectors: np.ndarray) -> np.ndarray:
    """For each vector v, the matrix that takes u to v × u."""
    return (vectors @ _CROSS_PRODUCT).reshape(*vectors.shape, 3)


def rolls(angles: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Rotations by these angles about one unit vector (Rodrigues' formula)."""
    cross, angles = cross_matrices(axis), angles[:, None, None]
    return np.eye(3) + np.sin(angles) * cross + (1 - np.cos(angles)) * (cross @ cross)


def steps_between(rotations: np.ndarray) -> np.ndarray:
    """The turn from each view to the next, as rotation vectors in the lab."""
    from napari_holotomo.tomography.poses import kernels

    steps = np.empty((len(rotations) - 1, 3))
    kernels.fill_steps(rotations[:-1].mT @ rotations[1:], steps)  # SciPy checks for far longer
    return steps


def accumulate(steps: np.ndarray) -> np.ndarray:
    """The inverse of `steps_between`, from no rotation, for any number of series at once."""
    from napari_holotomo.tomography.poses import kernels

    series = np.ascontiguousarray(steps, float).reshape(-1, *steps.shape[-2:])
    rotations = np.empty((len(series), series.shape[1] + 1, 3, 3))
    rotations[:, 0] = np.eye(3)
    kernels.turn_on(rotations, series)
    return rotations.reshape(*steps.shape[:-2], -1, 3, 3)


def mirrored(rotations: np.ndarray) -> np.ndarray:
    """The poses in which the cell's mirror image in z would cast the same projections."""
    return rotations * np.outer([1, 1, -1], [1, 1, -1])


def aligned(rotations: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The same motion, with the cell's axes chosen to bring it nearest to `reference`."""
    left, _, right = np.linalg.svd((reference @ rotations.mT).sum(axis=0))
    return left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right @ rotations


def distance_deg(rotations: np.ndarray, others: np.ndarray) -> float:
    """The mean angle between two series of poses."""
    cosines = ((rotations * others).sum(axis=(1, 2)) - 1) / 2
    return float(np.degrees(np.arccos(np.clip(cosines, -1, 1)).mean()))


def mismatch_deg(rotations: np.ndarray, others: np.ndarray) -> float:
    """As `distance_deg`, but whatever the choice of the cell's axes and its mirror sense."""
    return distance_deg(nearest_to(others, rotations), others)


def nearest_to(reference: np.ndarray, rotations: np.ndarray) -> np.ndarray:
    """The same motion, with the cell's axes and its mirror sense taken from `reference`."""
    both = [aligned(each, reference) for each in (rotations, mirrored(rotations))]
    return max(both, key=lambda option: np.vdot(option, reference))


def main_axis(rotations: np.ndarray) -> np.ndarray:
    """The direction in the lab that stays most nearly the same direction in the cell."""
    axis = np.linalg.svd(rotations.mean(axis=0))[2][0]
    return axis if axis @ (ROLL_AXES["y"] + ROLL_AXES["x"]) >= 0 else -axis


def roll_angles(rotations: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """How far each pose has turned about `axis` since the first, between −π and π."""
    quaternions = Rotation.from_matrix(rotations[0].T @ rotations).as_quat(canonical=True)
    return 2 * np.arctan2(quaternions[:, :3] @ axis, quaternions[:, 3])


def distances_from_views(rotations: np.ndarray) -> np.ndarray:
    """For many directions in the cell, the angle to the nearest view's plane, in degrees.

    A view shows how the cell varies along the directions in its own plane, and along no other.
    """
    sines = np.abs(_HALF_SPHERE @ rotations[:, :, 2].T).min(axis=1)
    return np.degrees(np.arcsin(sines))


def coverage(rotations: np.ndarray) -> float:
    """The share of all directions in the cell that some view shows, to within 10°."""
    return float(np.mean(distances_from_views(rotations) < 10))


def gaps(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a roll: the views in order of direction (modulo π), and the gap that follows each."""
    order = np.argsort(angles % np.pi, kind="stable")
    directions = angles[order] % np.pi
    return order, np.diff(directions, append=directions[0] + np.pi)


def poses_all_around(count: int) -> np.ndarray:
    """Poses whose beams come evenly from all sides."""
    beam = even_directions(count)
    across = np.cross([0.01, 1, 0.02], beam)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([across, np.cross(beam, across), beam], axis=2)
