"""What is kept of each cell: its row of cells.csv, its pictures and its files."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from napari_holotomo.flow.cell import CellResult, fallback_values
from napari_holotomo.io.ome import write_ome_tiff
from napari_holotomo.io.provenance import Inputs, provenance
from napari_holotomo.io.results import folder
from napari_holotomo.io.results.folder import Picture, Row, Trail
from napari_holotomo.io.results.tomograms import write_tomogram
from napari_holotomo.io.results.writer import FinishedCell
from napari_holotomo.io.tables.writer import write_columns
from napari_holotomo.tomography.readout.measure import READOUT_LABELS
from napari_holotomo.tomography.tomogram import Tomogram

RI, PHASE, HOLOGRAM = "refractive index", "phase", "hologram"

# column: (words, unit)
COLUMN_LABELS = {
    "cell": ("Cell", ""),
    "first_frame": ("First frame", ""),
    "last_frame": ("Last frame", ""),
    "status": ("Status", ""),
    **READOUT_LABELS,
    "area_um2": ("Area", "µm²"),
    "mean_phase_rad": ("Mean phase", "rad"),
    "dry_mass_2d_pg": ("Dry mass in 2D", "pg"),
    "focus_um": ("Focus", "µm"),
    "views": ("Views", ""),
    "angular_coverage_deg": ("Angular coverage", "°"),
    "coverage": ("Coverage", ""),
    "misfit": ("Misfit", ""),
    "resolution_um": ("Resolution", "µm"),
    "view_error": ("View error", ""),
    "angles": ("Angles", ""),
}
TEXT_COLUMNS = ("status", "angles", "classical_frame_numbers")


def columns_of(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys([*COLUMN_LABELS, *(name for row in rows for name in row)]))


def fallback_total(rows: Iterable[Row]) -> dict[str, int]:
    """For a run's record: in how many frames, over all cells, a CAN was not used."""
    counts = [row["classical_frames"] for row in rows if row.get("classical_frames") is not None]
    return {"classical_frames": sum(counts)} if counts else {}


def finished_cell(
    number: int,
    frames: tuple[int, int],
    result: CellResult,
    trail: Trail = folder.NOWHERE,
    *,
    inputs: Inputs | None,
    analysis: Mapping[str, Any],
) -> FinishedCell:
    """For a cell of a flow video and for that of a series alike."""
    row = {"cell": number, "first_frame": frames[0], "last_frame": frames[1]}
    pictures: dict[str, Picture] = {}
    files: dict[str, Callable[[Path], None]] = {}
    values = result.values
    if result.tomogram is not None:
        values = values | fallback_values(result.tomogram.settings.get("phase") or {})
        pictures[RI] = middle_slice(result.tomogram)
        files[folder.tomogram_name(number)] = partial(
            write_tomogram, tomogram=result.tomogram, inputs=inputs, analysis=analysis
        )
    if count := len(result.inclusions.get("inclusion", ())):
        table = {"cell": np.full(count, number), **result.inclusions}
        files[folder.inclusions_name(number)] = partial(write_columns, columns=table)
    if result.maps is not None:
        phase = result.maps.phase[0]
        (pixel_um,) = result.maps.optics.require("A cell's picture", "pixel_size_um")
        y, x = centre_of(phase)
        pictures[PHASE] = Picture(phase, pixel_um, (y, x))
        if result.hologram is not None:
            zoom = result.hologram.shape[1] / phase.shape[1]
            centre = (y + 0.5) * zoom - 0.5, (x + 0.5) * zoom - 0.5
            pictures[HOLOGRAM] = Picture(result.hologram, pixel_um / zoom, centre)
        if analysis.get("tomograms") is False:
            camera_um = pictures.get(HOLOGRAM, pictures[PHASE]).pixel_size_um
            for name, picture in pictures.items():
                record = provenance(
                    "crop",
                    inputs,
                    optics=replace(result.maps.optics, pixel_size_um=picture.pixel_size_um),
                    camera_pixels_per_pixel=picture.pixel_size_um / camera_um,
                )
                files[f"{folder.CROPS}/cell_{number:04d}_{name}.ome.tif"] = partial(
                    _write_crop, name=name, picture=picture, record=record
                )
    return FinishedCell(row | {"status": result.status} | values, trail, pictures, files)


def middle_slice(tomogram: Tomogram) -> Picture:
    """The XY slice through the cell's centre."""
    z, y, x = centre_of(tomogram.ri - np.float32(tomogram.medium_index))
    return Picture(tomogram.ri[round(z)].copy(), tomogram.voxel_size_um, (y, x))


def centre_of(contrast: np.ndarray) -> list[float]:
    """Of the largest object, so that a neighbour does not draw it aside."""
    strength = np.abs(contrast)
    labels, count = ndimage.label(strength > 0.15 * strength.max())
    if not count:
        return [(size - 1) / 2 for size in contrast.shape]
    largest = 1 + np.bincount(labels.ravel())[1:].argmax()
    return [float(place.mean()) for place in np.nonzero(labels == largest)]


def _write_crop(path: Path, name: str, picture: Picture, record: dict[str, Any]) -> None:
    write_ome_tiff(
        path,
        [[picture.image]],
        layers=[name],
        shape=(1, *picture.image.shape),
        axis="T",
        pixel_size_um=picture.pixel_size_um,
        record=record,
    )
