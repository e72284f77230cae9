"""The volume of a cell whose poses are known, on the grid of its maps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft

from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, part_of
from napari_holotomo.core.sampling import spread
from napari_holotomo.core.threads import on_all_cores, thread_pool
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.blocks import blocks
from napari_holotomo.tomography.poses.find import Poses, adjusted_poses
from napari_holotomo.tomography.poses.geometry import poses_all_around
from napari_holotomo.tomography.prepare.views import Views, shifted
from napari_holotomo.tomography.solve import quality, roll
from napari_holotomo.tomography.solve.constraint import constrain
from napari_holotomo.tomography.solve.grids import moved, onto_the_maps, resample
from napari_holotomo.tomography.solve.linear import LinearSolver
from napari_holotomo.tomography.solve.refraction import without_refraction
from napari_holotomo.tomography.solve.spectra import Caps

_MOST_VIEWS = 240  # more add time, and hardly any detail
_SPHERE_VIEWS = 60
_LARGEST_GRID_PX = 144
_STEPS, _SMOOTHING = 7, 0.03


@dataclass(frozen=True, eq=False)
class Solution:
    """`contrast` is RI − medium, `(z, y, x)`. `poses` may be the mirror image of those put in."""

    contrast: np.ndarray
    poses: Poses
    settings: dict[str, Any]


def solve(
    views: Views, poses: Poses, optics: Optics, algorithm: str, device: Device, progress: Progress
) -> Solution:
    wavelength_nm, pixel_um, medium = optics.require("A tomogram")
    vacuum_per_px = 2e3 * np.pi * pixel_um / wavelength_nm
    diffracted = views.is_diffracted and algorithm != "fbp"
    settings: dict[str, Any] = {"light": "diffracted" if diffracted else "straight rays"}

    # Light carries no detail finer than its wavelength, so the grid need be no finer either.
    window = views.window_px
    resolved = fft.next_fast_len(int(window * medium * vacuum_per_px / np.pi) + 1)
    size = min(window, resolved, _LARGEST_GRID_PX)
    scale = window / size
    wavenumber = medium * vacuum_per_px * scale if diffracted else np.inf
    chosen = np.array(spread(len(views), _MOST_VIEWS))
    field = views.windows(poses.seen_at_px, chosen, size)
    field = field if diffracted else field.real.astype(np.complex64)
    mirrored = False
    if poses.is_sphere:
        field = np.repeat(field.mean(axis=0, keepdims=True), _SPHERE_VIEWS, axis=0)
    elif diffracted and views.has_amplitude:
        if mirrored := _is_lit_from_behind(field, poses.rotations[chosen], wavenumber):
            poses = poses.mirrored()
        settings["beam_direction"] = "-z" if mirrored and poses.is_given else "+z"
    rotations = poses_all_around(_SPHERE_VIEWS) if poses.is_sphere else poses.rotations[chosen]
    phase = field.real
    progress(10, 100)

    if algorithm == "multislice" and diffracted:
        field, focus_px = without_refraction(
            field, rotations, wavenumber, views, device, part_of(progress, 10, 50)
        )
        settings["refocused_um"] = round(float(np.median(focus_px)) * scale * pixel_um, 2) + 0.0
        centred = np.zeros((len(field), 2))
        corrected = replace(
            views, field=field, centres_px=centred, radius_px=views.radius_px / scale
        )
        poses = adjusted_poses(poses, corrected)
        rotations = rotations if poses.is_sphere else poses.rotations[chosen]
    caps = Caps(rotations, size, wavenumber)
    values, solving = caps.values(field), part_of(progress, 50, 95)
    in_one_pass = algorithm != "multislice" and poses.is_plain_roll
    shape = _volume_shape(views, poses.axis)
    with thread_pool(1) as pool:
        resolution_px = pool.submit(quality.resolution_px, caps, values)
        if in_one_pass:
            delay = _solve_roll(views, poses, algorithm, wavenumber / scale, device, solving)
            small = min(size, quality.SMALL_PX)
            cube = moved(delay, -poses.centre_px, (small,) * 3, new_voxel_px=window / small)
            cube *= window / small
        else:
            cube = LinearSolver(caps, device).solve(values, _STEPS, _SMOOTHING, progress=solving)
            delay, box = onto_the_maps(cube / np.float32(scale), poses.centre_px, shape, scale)
        settings["view_error"] = quality.view_error(cube, phase, rotations)
        if not poses.is_sphere:
            settings["resolution_um"] = round(resolution_px.result() * scale * pixel_um, 3)
    settings["device"] = "cpu" if in_one_pass and algorithm == "rytov" else device.for_arrays

    delay /= np.float32(vacuum_per_px)
    settings["constraint"] = constrain(delay)
    if algorithm == "rytov" and diffracted:
        on_all_cores(lambda part: _from_potential(delay[part], medium), blocks(delay.shape))
    if delay.shape != shape:
        delay, part = np.zeros(shape, np.float32), delay
        delay[box] = part
    if mirrored and poses.is_given:  # given poses stay, and describe the mirror image
        delay, poses = delay[::-1], poses.mirrored()
    return Solution(delay, poses, settings)


def _from_potential(values: np.ndarray, medium: float) -> None:
    """Make RI − medium, in place. A wave scatters off (RI² − medium²) / (2 × medium)."""
    squares = values * (2 * medium) + medium**2
    np.subtract(np.sqrt(np.maximum(squares, 0, out=squares), out=squares), medium, out=values)


def _volume_shape(views: Views, axis: str) -> tuple[int, int, int]:
    """As deep as the maps are across the roll axis."""
    _, height, width = views.field.shape
    return width if axis == "y" else height, height, width


def _is_lit_from_behind(field: np.ndarray, rotations: np.ndarray, wavenumber: float) -> bool:
    """Projections do not tell a cell from its mirror image in z, but the amplitude does.

    What lies before the focal plane is bright where it would be dark behind it. So the volumes
    from the phase alone and from the amplitude alone agree only in the right sense.
    """
    chosen, size = spread(len(field), 60), min(field.shape[1], 24)
    small = resample(field[chosen], size)
    caps = Caps(rotations[chosen], size, wavenumber * field.shape[1] / size)
    from_phase, from_amplitude = (
        np.diff(caps.back_propagate(caps.values(part.astype(np.complex64))), 2, axis=1)
        for part in (small.real, 1j * small.imag)
    )
    doubt = 0.03 * np.linalg.norm(from_phase) * np.linalg.norm(from_amplitude)
    return bool(np.vdot(from_phase, from_amplitude) < -doubt)


def _solve_roll(
    views: Views,
    poses: Poses,
    algorithm: str,
    wavenumber: float,
    device: Device,
    progress: Progress,
) -> np.ndarray:
    """Rytov or FBP in one pass, which a plain roll allows."""
    field, centre_px = views.field, poses.centre_px
    astray_px = (centre_px @ poses.rotations)[:, :2] - poses.seen_at_px
    if poses.axis == "x":
        field, centre_px, astray_px = field.swapaxes(1, 2), centre_px[[1, 0, 2]], astray_px[:, ::-1]
    field, angles, astray_px = roll.bridge_gaps(field, poses.angles, astray_px, centre_px)
    if algorithm == "rytov":
        delay = roll.back_propagate(field, angles, astray_px, wavenumber, progress)
    else:
        field = shifted(field, astray_px) if np.abs(astray_px).max() > 0.05 else field
        delay = roll.back_project(field.real, angles, progress, device)
    # The corners leave the field as it turns, and hold only artefacts.
    x = np.arange(len(delay)) - (len(delay) - 1) / 2
    delay *= np.hypot(x[:, None, None], x) < len(delay) / 2 + 3
    return delay if poses.axis == "y" else np.ascontiguousarray(delay.swapaxes(1, 2))
