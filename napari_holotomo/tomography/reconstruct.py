"""Phase maps in, a tomogram out: prepare the views, find their poses, and solve."""

import numpy as np
import psutil
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError, MachineError
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.errors import CUT_OFF, RollError
from napari_holotomo.tomography.poses.checks import check_angles, check_poses, intervals_of
from napari_holotomo.tomography.poses.find import given_poses, recover_poses, sphere_poses
from napari_holotomo.tomography.poses.geometry import gaps
from napari_holotomo.tomography.prepare.views import prepare_views
from napari_holotomo.tomography.solve.volume import solve
from napari_holotomo.tomography.tomogram import Tomogram

DEFAULT_ALGORITHM = "multislice"
ALGORITHMS = (DEFAULT_ALGORITHM, "rytov", "fbp")
_SMALLEST_MAP_PX = 12


def reconstruct_tomogram(
    maps: PhaseMaps,
    angles: ArrayLike | None = None,
    algorithm: str = DEFAULT_ALGORITHM,
    *,
    poses: ArrayLike | None = None,
    spheres: bool = False,
    axis: str | None = None,
    travel: ArrayLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Tomogram:
    """Reconstruct the refractive index of one rigid cell that rolls or tumbles.

    With neither `angles` nor `poses`, the poses are found from the maps, in any order. Given ones
    are kept unless the maps clearly show better ones.

    Parameters
    ----------
    maps
        The views of the cell, with their wavelength, pixel size and medium index.
    angles
        The roll of each view, in radians. The place and the tilt of its axis are fitted.
    algorithm
        "multislice" models refraction. "rytov" (diffraction tomography) and "fbp" (filtered
        back-projection) do not, and make a dense cell too large.
    poses
        In place of `angles`: `(view, 3, 3)` rotations from the lab's (x, y, z) to the cell's.
    spheres
        Declares that an object which looks round is a sphere, such as a bead. It then needs no
        visible turn.
    axis
        "y" or "x": the image's axis that `angles` refer to. By default, the maps decide.
    travel
        For maps in the order of time, the cell's distance along the channel in each, in any unit.
    device
        "cuda" runs the Fourier transforms of "multislice", and "fbp", on a graphics card.
    progress
        Called with (done, total). Raising from it cancels the work.

    Returns
    -------
    Tomogram
        On the grid of the maps. Its `settings` say how far it can be trusted.

    Raises
    ------
    HolotomoError
        If the input is not usable, the cell shows too little of a turn, or it is not rigid.
    """
    if not isinstance(maps, PhaseMaps):
        raise HolotomoError("A tomogram is made from PhaseMaps. Give PhaseMaps(phase, optics).")
    check_algorithm(algorithm)
    if axis not in ("y", "x", None):
        raise HolotomoError(f"The roll axis cannot be {axis!r}. Choose 'y' or 'x'.")
    if angles is not None and poses is not None:
        raise HolotomoError("Give either the angles or the poses, not both.")
    where = Device(device)
    _, pixel_um, medium = maps.optics.require("A tomogram")
    given = None if angles is None else check_angles(angles, maps.phase)
    given = given if poses is None else check_poses(poses, len(maps))
    _check_size(maps.phase.shape, axis)
    progress(0, 100)

    with one_blas_thread(), where.working():
        views, searching = prepare_views(maps), part_of(progress, 5, 40)
        progress(5, 100)
        if given is not None:
            found = given_poses(views, given, axis, algorithm == "multislice", searching)
        elif not views.is_whole:
            raise RollError(
                "The cell runs into the edge of the field, so part of it is missing. Give frames "
                "that hold the whole cell in every view, with some medium around it.",
                status=CUT_OFF,
            )
        else:
            found = (spheres and sphere_poses(views, axis)) or recover_poses(
                views, intervals_of(travel, len(views)), travel is not None, searching
            )
        solution = solve(views, found, maps.optics, algorithm, where, part_of(progress, 40, 99))

    found = solution.poses
    settings = {"algorithm": algorithm, "axis": found.axis} | found.settings | solution.settings
    if not found.is_sphere:
        settings["angular_coverage_deg"] = round(float(np.degrees(np.ptp(found.angles))), 2)
        settings["largest_gap_deg"] = round(float(np.degrees(gaps(found.angles)[1].max())), 2)
    ri = solution.contrast + np.float32(medium)
    progress(100, 100)
    return Tomogram(ri, pixel_um, found.angles, maps.optics, settings, found.rotations)


def check_algorithm(algorithm: str) -> None:
    if algorithm not in ALGORITHMS:
        raise HolotomoError(
            f"There is no algorithm {algorithm!r}. Choose 'multislice', 'rytov' or 'fbp'."
        )


def _check_size(shape: tuple[int, ...], axis: str | None) -> None:
    frames, height, width = shape
    if axis == "x":
        height, width = width, height
    if min(height, width) < _SMALLEST_MAP_PX:
        raise HolotomoError(
            f"Maps of {height} × {width} pixels are too small for a tomogram. "
            "Give maps that hold the whole cell and some medium around it."
        )
    needed = height * width * (32 * width + 48 * frames)  # bytes, the readouts included
    if needed > (free := psutil.virtual_memory().available):
        raise MachineError(
            f"A tomogram of {width} × {height} × {width} voxels needs {needed / 1e9:.1f} GB of "
            f"memory, and {free / 1e9:.1f} GB is free. Crop the frames around the cell."
        )
