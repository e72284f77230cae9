"""Phase maps and their angles in, a tomogram out."""

from typing import Any

import numpy as np
import psutil
from numpy.typing import ArrayLike

from napari_holotomo.errors import HolotomoError
from napari_holotomo.maps import PhaseMaps
from napari_holotomo.progress import Progress, no_progress
from napari_holotomo.tomography import views
from napari_holotomo.tomography.angles import check_angles, coverage
from napari_holotomo.tomography.constraint import constrain
from napari_holotomo.tomography.solvers import back_project, back_propagate
from napari_holotomo.tomography.tomogram import Tomogram

ALGORITHMS = ("rytov", "fbp")
_SMALLEST_MAP_PX = 12


def reconstruct_tomogram(
    maps: PhaseMaps,
    angles: ArrayLike | None = None,
    algorithm: str = "rytov",
    *,
    axis: str = "y",
    progress: Progress = no_progress,
) -> Tomogram:
    """The refractive index of a cell that rolls about the image's `axis`, through its centre.

    `angles` are radians, one for each map, in any order. `algorithm` is "rytov" (diffraction
    tomography) or "fbp" (filtered back-projection along straight rays).
    """
    if not isinstance(maps, PhaseMaps):
        raise HolotomoError("A tomogram is made from PhaseMaps. Give PhaseMaps(phase, optics).")
    if algorithm not in ALGORITHMS:
        raise HolotomoError(f"There is no algorithm {algorithm!r}. Choose 'rytov' or 'fbp'.")
    if axis not in ("y", "x"):
        raise HolotomoError(f"The roll axis cannot be {axis!r}. Choose 'y' or 'x'.")
    wavelength_nm, pixel_um, medium = maps.optics.require("A tomogram")
    given = check_angles(angles, len(maps))
    phase, amplitude = (
        part if axis == "y" else part.swapaxes(1, 2) for part in (maps.phase, maps.amplitude)
    )
    _check_size(*phase.shape)
    progress(0, 100)

    views.check_unwrapped(phase)
    phase = views.level_background(phase)
    outlines = views.isolate_cell(phase)
    if views.rolls_the_other_way(outlines):
        other = "x" if axis == "y" else "y"
        raise HolotomoError(
            f"The cell rolls about the image's {other} axis, not about {axis}. "
            f"Set the roll axis to {other}."
        )
    settings: dict[str, Any] = {"algorithm": algorithm, "axis": axis, **coverage(given)}
    field = phase.astype(np.complex64)
    # Maps with neither amplitude nor fringes are projections: there is no diffraction to undo.
    diffracted = algorithm == "rytov" and bool(np.ptp(amplitude) > 0 or views.has_fringes(phase))
    settings["light"] = "diffracted" if diffracted else "straight rays"
    if diffracted:
        field.imag = _log_amplitude(amplitude)
        # Angles of the opposite sense describe the mirrored cell, lit from the other side.
        mirrored = views.beam_agreement(phase, field.imag, given) < -0.1
        settings["beam_direction"] = "-z" if mirrored else "+z"
        if mirrored:
            np.conjugate(field, out=field)
    field, used = views.bridge_gaps(field, given, outlines)
    progress(10, 100)

    def solving(done: int, total: int) -> None:
        progress(10 + 80 * done // total, 100)

    vacuum_per_px = 2e3 * np.pi * pixel_um / wavelength_nm
    if algorithm == "rytov":
        wavenumber_per_px = medium * vacuum_per_px if diffracted else np.inf
        volume = back_propagate(field.real, field.imag, used, wavenumber_per_px, solving)
    else:
        volume = back_project(field.real, used, solving)
    del field, phase
    volume *= _in_every_view(len(volume)) / np.float32(vacuum_per_px)
    settings["constraint"] = constrain(volume)
    if diffracted:
        # A wave scatters off RI² − medium², where a ray is delayed by RI − medium.
        volume = np.sqrt(np.maximum(1 + volume * np.float32(2 / medium), 0)) - 1
        volume *= np.float32(medium)
    volume += np.float32(medium)
    progress(100, 100)
    ri = volume if axis == "y" else np.ascontiguousarray(volume.swapaxes(1, 2))
    return Tomogram(ri, pixel_um, given, maps.optics, settings)


def _check_size(frames: int, height: int, width: int) -> None:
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
