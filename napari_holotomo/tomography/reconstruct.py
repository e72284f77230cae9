"""Phase maps and their angles in, a tomogram out."""

from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography import alignment, views
from napari_holotomo.tomography.angles import check_angles, coverage
from napari_holotomo.tomography.constraint import constrain
from napari_holotomo.tomography.recovery import recover_roll
from napari_holotomo.tomography.reprojection import view_error
from napari_holotomo.tomography.solvers import back_project, back_propagate
from napari_holotomo.tomography.tomogram import Tomogram

ALGORITHMS = ("rytov", "fbp")
_SMALLEST_MAP_PX = 12
_SPHERE_VIEWS = 90


def reconstruct_tomogram(
    maps: PhaseMaps,
    angles: ArrayLike | None = None,
    algorithm: str = "rytov",
    *,
    axis: str | None = None,
    travel: ArrayLike | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Tomogram:
    """The refractive index of a cell that rolls about an axis in the image's plane.

    `angles` are radians, one for each map, in any order, about the image's `axis` ("y" unless the
    maps show "x") through its centre. With None, the centre, the axis and the angles are recovered
    from maps in the order of time; `travel`, the cell's distance along the channel, helps.
    `algorithm` is "rytov" (diffraction tomography) or "fbp" (filtered back-projection).
    `device` "cuda" back-projects on a graphics card; Rytov stays on the CPU.
    """
    if not isinstance(maps, PhaseMaps):
        raise HolotomoError("A tomogram is made from PhaseMaps. Give PhaseMaps(phase, optics).")
    check_algorithm(algorithm)
    if axis not in ("y", "x", None):
        raise HolotomoError(f"The roll axis cannot be {axis!r}. Choose 'y' or 'x'.")
    where = Device(device)
    wavelength_nm, pixel_um, medium = maps.optics.require("A tomogram")
    given = None if angles is None else check_angles(angles, maps.phase)
    _check_size(maps.phase.shape, axis)
    progress(0, 100)

    views.check_unwrapped(maps.phase)
    phase = views.level_background(maps.phase)
    # Maps with neither amplitude nor fringes are projections: there is no diffraction to undo.
    diffracted = algorithm == "rytov" and bool(np.ptp(maps.amplitude) or views.has_fringes(phase))
    field = phase.astype(np.complex64)
    del phase
    if diffracted:
        field.imag = _log_amplitude(maps.amplitude)
    settings: dict[str, Any] = {"algorithm": algorithm, "angles": "given"}
    if given is None:
        field, given, axis = _recover(field, axis, travel, settings)
        outlines = views.isolate_cell(field.real)
    else:
        field, outlines, axis = _about_y(field, axis)
    settings |= {"axis": axis, "light": "diffracted" if diffracted else "straight rays"}
    used = given
    if np.isnan(given).any():  # a sphere looks the same from every side
        used = np.linspace(0, 2 * np.pi, _SPHERE_VIEWS, endpoint=False)
        field = np.repeat(field.mean(axis=0, keepdims=True), _SPHERE_VIEWS, axis=0)
    else:
        settings |= coverage(given)
        if diffracted:
            # Angles of the opposite sense describe the mirrored cell, lit from the other side.
            mirrored = views.beam_agreement(field.real, field.imag, given) < -0.1
            if mirrored and angles is None:
                given = used = -given
            elif mirrored:
                np.conjugate(field, out=field)
            settings["beam_direction"] = "-z" if mirrored and angles is not None else "+z"
        field, used = views.bridge_gaps(field, used, outlines)
    progress(10, 100)

    solving = part_of(progress, 10, 90)
    vacuum_per_px = 2e3 * np.pi * pixel_um / wavelength_nm
    if algorithm == "rytov":
        wavenumber_per_px = medium * vacuum_per_px if diffracted else np.inf
        volume = back_propagate(field.real, field.imag, used, wavenumber_per_px, solving)
    else:
        settings["device"] = where.for_arrays
        volume = back_project(field.real, used, solving, where)
    volume *= _in_every_view(len(volume)) / np.float32(vacuum_per_px)
    settings["constraint"] = constrain(volume)
    settings["view_error"] = view_error(volume * np.float32(vacuum_per_px), field.real, used)
    del field
    if diffracted:
        # A wave scatters off RI² − medium², where a ray is delayed by RI − medium.
        volume = np.sqrt(np.maximum(1 + volume * np.float32(2 / medium), 0)) - 1
        volume *= np.float32(medium)
    height, width = maps.phase.shape[1:][:: 1 if axis == "y" else -1]
    if (missing := np.subtract((width, height, width), volume.shape)).any():
        volume = np.pad(volume, missing[:, None] // 2)  # the empty field that was cropped away
    volume += np.float32(medium)
    progress(100, 100)
    ri = volume if axis == "y" else np.ascontiguousarray(volume.swapaxes(1, 2))
    return Tomogram(ri, pixel_um, given, maps.optics, settings)


def check_algorithm(algorithm: str) -> None:
    if algorithm not in ALGORITHMS:
        raise HolotomoError(f"There is no algorithm {algorithm!r}. Choose 'rytov' or 'fbp'.")


def _about_y(field: np.ndarray, axis: str | None) -> tuple[np.ndarray, np.ndarray, str]:
    """The maps with the roll axis along y, the cell's outlines, and which axis that was."""
    for tried in [axis] if axis else ["y", "x"]:
        turned = field.copy() if tried == "y" else field.swapaxes(1, 2).copy()
        outlines = views.isolate_cell(turned.real)
        if not views.rolls_the_other_way(outlines):
            return turned, outlines, tried
    other = "x" if tried == "y" else "y"
    raise HolotomoError(
        f"The cell rolls about the image's {other} axis, not about {tried}. "
        f"Set the roll axis to {other}."
    )


def _recover(
    field: np.ndarray, axis: str | None, travel: ArrayLike | None, settings: dict[str, Any]
) -> tuple[np.ndarray, np.ndarray, str]:
    """The maps centred and with the roll axis along y, their angles, and which axis that was."""
    views.isolate_cell(field.real)
    field = alignment.centre_closely(field)
    roll = recover_roll(field.real, axis, travel)
    axis, tilt = ("y", roll.tilt) if roll.tilt < np.pi / 4 else ("x", np.pi / 2 - roll.tilt)
    field = field if axis == "y" else field.swapaxes(1, 2)
    settings |= roll.settings | {"axis_tilt_deg": round(float(np.degrees(tilt)), 2)}
    return (
        np.ascontiguousarray(alignment.upright(field, tilt) if tilt else field),
        roll.angles,
        axis,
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
        raise HolotomoError(
            f"A tomogram of {width} × {height} × {width} voxels needs {needed / 1e9:.1f} GB of "
            f"memory, and {free / 1e9:.1f} GB is free. Crop the frames around the cell."
        )


def _log_amplitude(amplitude: np.ndarray) -> np.ndarray:
    """In any unit, relative to the empty beam. The floor keeps dark pixels from dominating."""
    edges = np.hstack([amplitude[:, 0], amplitude[:, -1], amplitude[..., 0], amplitude[..., -1]])
    relative = amplitude / np.maximum(np.median(edges, axis=1), 1e-30)[:, None, None]
    return np.log(np.maximum(relative, 0.05, out=relative), out=relative)


def _in_every_view(width: int) -> np.ndarray:
    """The cylinder that stays in the field, and a rim's blur more; the corners hold artefacts."""
    x = np.arange(width) - (width - 1) / 2
    return np.hypot(x[:, None, None], x) < width / 2 + 3
