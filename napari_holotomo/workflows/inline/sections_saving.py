"""Choose the depths of sections, and save sections to files."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.inline.sections import InlineVolume, Volume
from napari_holotomo.io.ome import write_ome_tiff
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import input_files, provenance
from napari_holotomo.workflows.inline.sections import SectionSource

_MIN_DEFAULT_COUNT, _MAX_DEFAULT_COUNT, _MAX_COUNT = 11, 41, 10_000  # of sections
_DEFAULT_BYTES = 2**30


def saved_depths(
    volume: Volume,
    first_um: float | None = None,
    last_um: float | None = None,
    count: int | None = None,
) -> np.ndarray:
    """Evenly spaced depths. Unless an end is given, the focus is one of them."""
    if count is None:
        fitting = _DEFAULT_BYTES // (8 * math.prod(volume.shape))
        count = min(max(fitting, _MIN_DEFAULT_COUNT), _MAX_DEFAULT_COUNT) | 1  # odd
    if not 1 <= count <= _MAX_COUNT:
        raise HolotomoError(f"{count} sections cannot be made. Ask for 1 to {_MAX_COUNT:,}.")
    if first_um is None and last_um is None:
        (first, last), focus = _span(volume), volume.focus_um
        step = (last - first) / max(count - 1, 1)
        return focus + step * (np.arange(count) - min(round((focus - first) / step), count - 1))
    first = _span(volume)[0] if first_um is None else first_um
    last = _span(volume)[1] if last_um is None else last_um
    if first > last or (first == last and count > 1):
        raise HolotomoError(
            f"The sections would run from {first:g} to {last:g} µm. Give the nearer end first."
        )
    return np.linspace(first, last, count)


def browsed_depths(volume: Volume) -> np.ndarray:
    """Finely spaced depths through the hologram's own plane, the focus, and all organisms."""
    if not volume.objects:
        step = volume.pixel_size_um**2 / volume.wavelength_um * max(volume.shape) / 100
        return step * np.arange(0 if isinstance(volume, InlineVolume) else -200, 401)
    (first, last), focus = _span(volume), volume.focus_um
    if isinstance(volume, InlineVolume):
        last = max(2 * focus, 1.1 * max(each.z_um for each in volume.objects))
    first, last = min(first, 0), max(last, 0)
    step = max(min((last - first) / 200, abs(focus) / 100 or math.inf), (last - first) / 600)
    step = abs(focus) / round(abs(focus) / step) if abs(focus) > step else step
    return step * np.arange(math.floor(first / step), math.ceil(last / step) + 1)


def _span(volume: Volume) -> tuple[float, float]:
    focus = volume.focus_um
    if not isinstance(volume, InlineVolume):
        blur_um = 40 * volume.pixel_size_um**2 / volume.wavelength_um
        reach = max(blur_um, 3 * volume.objects[0].radius_um)
        return focus - reach, focus + reach
    low, high = np.percentile([each.z_um for each in volume.objects], [5, 95], method="nearest")
    return min(0.5 * focus, 0.9 * low), max(1.5 * focus, 1.1 * high)


def organism_rows(volume: Volume) -> list[dict[str, Any]]:
    """Positions are from the frame's corner, as on the canvas."""
    pixel = volume.pixel_size_um
    return [
        {"x_um": (o.x_px + 0.5) * pixel, "y_um": (o.y_px + 0.5) * pixel}
        | {"z_um": o.z_um, "radius_um": o.radius_um, "still": o.still}
        for o in volume.objects
    ]


def section_inputs(source: SectionSource) -> list[Path]:
    """The files that a result must never replace."""
    return source.recording.files + input_files({"reference": source.inputs.get("reference")})


def save_sections(
    path: PathLike,
    source: SectionSource,
    frame: int = 0,
    z_um: np.ndarray | None = None,
    *,
    volume: Volume | None = None,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> np.ndarray:
    """Save a frame's sections as an OME-TIFF, with amplitude and phase in radians.

    Parameters
    ----------
    path : path
        The OME-TIFF file.
    source : SectionSource
        The holograms.
    frame : int
        The frame number, from 0.
    z_um : array, optional
        Evenly spaced depths in µm. By default they lie around the focus.
    volume : Volume, optional
        That frame's volume, if it has been made already.
    overwrite : bool
        Replace existing output. An input is never replaced.
    progress : callable, optional
        Called with the steps done and their total.

    Returns
    -------
    numpy.ndarray
        The depths of the saved sections, in µm.

    Raises
    ------
    HolotomoError
        If the output exists or cannot be written, or a frame cannot be reconstructed.
    """
    inputs = section_inputs(source)
    with atomic_outputs([path], overwrite=overwrite, inputs=inputs) as (draft,):
        made = volume or source.volume(frame, progress)
        with about(source.recording.path):
            depths = saved_depths(made) if z_um is None else np.asarray(z_um, float).ravel()
            steps = np.diff(depths)
            if not len(depths) or (
                len(steps) and (steps.min() <= 0 or np.ptp(steps) > 1e-3 * steps[0])
            ):
                raise HolotomoError("A stack's depths must rise evenly. Make them with linspace.")

        def planes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for done, z in enumerate(depths.tolist()):
                progress(done, len(depths))
                field = made.field(z)
                yield np.abs(field), np.angle(field)

        details = {"frame": frame, "z_um": depths, "organisms": organism_rows(made)}
        write_ome_tiff(
            draft,
            planes(),
            layers=["amplitude", "phase"],
            shape=(len(depths), *made.shape),
            axis="Z",
            pixel_size_um=made.pixel_size_um,
            depth_um=float(steps[0]) if len(steps) else None,
            record=provenance(
                "sections", source.inputs, optics=made.optics, settings=source.settings, **details
            ),
        )
    return depths
