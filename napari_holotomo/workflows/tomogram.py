"""From one cell's recording to a tomogram, its readouts and a results folder."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.errors import HolotomoError, about
from napari_holotomo.io.angles import read_angles
from napari_holotomo.io.fingerprint import files_fingerprint
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import Inputs, input_files, provenance, write_json
from napari_holotomo.io.recording import Recording
from napari_holotomo.io.tables import csv_rows, sidecar
from napari_holotomo.io.tomograms import write_tomogram
from napari_holotomo.optics import DEFAULT_ALPHA_ML_PER_G
from napari_holotomo.progress import Progress, no_progress
from napari_holotomo.tomography.inclusions import Inclusions, find_inclusions
from napari_holotomo.tomography.readouts import READOUT_LABELS, CellReadouts, measure_segmentation
from napari_holotomo.tomography.reconstruct import reconstruct_tomogram
from napari_holotomo.tomography.segment import segment
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.phase import PhaseSource

CELL_COLUMNS = [
    *["cell", "first_frame", "last_frame", "status"],
    *READOUT_LABELS,
    *["inclusion_count", "inclusion_volume_fl"],
]


def angles_for(
    recording: Recording, angles: PathLike | ArrayLike | None = None
) -> np.ndarray | None:
    """An angle in radians for each frame: as given (a file or values), the file's own, or None."""
    origin = recording.path
    if isinstance(angles, str | os.PathLike):
        origin, angles = Path(angles), read_angles(angles)
    if angles is None:
        angles = recording.angles
    if angles is None:
        return None
    with about(origin):
        values = np.asarray(angles, dtype=float)
        if values.size != len(recording):
            raise HolotomoError(
                f"There are {values.size} angles for the {len(recording)} frames of "
                f"{recording.path.name}. Give one angle for each frame."
            )
    return values


def make_tomogram(
    source: PhaseSource,
    angles: PathLike | ArrayLike | None = None,
    algorithm: str = "rytov",
    *,
    axis: str | None = None,
    progress: Progress = no_progress,
) -> Tomogram:
    """Reconstruct the phase of every frame, then the volume. Progress counts to 100."""

    def half(start: int) -> Progress:
        return lambda done, total: progress(start + 50 * done // max(total, 1), 100)

    with about(source.recording.path):
        source.optics.require("A tomogram")
    values = angles_for(source.recording, angles)
    maps = source.reconstruct(progress=half(0))
    with about(source.recording.path):
        tomogram = reconstruct_tomogram(maps, values, algorithm, axis=axis, progress=half(50))
    tomogram.settings["phase"] = maps.settings or source.settings
    if files := [file for file in source.recording.files if file.is_file()]:  # samples have none
        tomogram.settings["recording"] = files_fingerprint(files)
    return tomogram


def tomogram_outputs(folder: PathLike) -> list[Path]:
    """The files that `save_tomogram` writes, for `check_outputs`."""
    table = Path(folder) / "cells.csv"
    return [Path(folder) / "cell_0000.ome.tif", table, sidecar(table)]


def save_tomogram(
    folder: PathLike,
    tomogram: Tomogram,
    readouts: CellReadouts | None = None,
    inclusions: Inclusions | None = None,
    *,
    inputs: Inputs | None = None,
    settings: Mapping[str, Any] | None = None,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write the volume and cells.csv into `folder`, and return the table's row.

    `readouts` come from `measure` and `inclusions` from `find_inclusions`; without readouts, both
    are found here. `inputs` names the files used, by role ("recording", "reference", "angles").
    `settings` is anything else to record, such as a corrected level.
    """
    outputs = tomogram_outputs(folder)
    with atomic_outputs(outputs, overwrite=overwrite, inputs=input_files(inputs)) as drafts:
        return write_results(
            drafts, tomogram, readouts, inclusions, inputs, settings, alpha_ml_per_g
        )


def write_results(
    drafts: list[Path],
    tomogram: Tomogram,
    readouts: CellReadouts | None = None,
    inclusions: Inclusions | None = None,
    inputs: Inputs | None = None,
    settings: Mapping[str, Any] | None = None,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
) -> dict[str, Any]:
    """Fill drafts of `tomogram_outputs`, for callers that save more files along with them."""
    if readouts is None:
        with about((inputs or {}).get("recording") or ""):
            readouts, inclusions = _measure(tomogram, alpha_ml_per_g)
    row = {"cell": 0, "first_frame": 0, "last_frame": len(tomogram.angles) - 1, "status": "ok"}
    row |= asdict(readouts)
    if inclusions is not None:
        row["inclusion_count"] = inclusions.count
        row["inclusion_volume_fl"] = float(np.sum(inclusions.volumes_fl))
    details = {"alpha_ml_per_g": alpha_ml_per_g, **(settings or {})}
    volume, table, notes = drafts
    write_tomogram(volume, tomogram, inputs, analysis=details)
    with csv_rows(table, CELL_COLUMNS) as add:
        add(row)
    record = provenance(
        "cells", inputs, optics=tomogram.optics, settings=tomogram.settings, analysis=details
    )
    write_json(notes, record)
    return row


def _measure(tomogram: Tomogram, alpha_ml_per_g: float) -> tuple[CellReadouts, Inclusions]:

    surface = segment(tomogram)
    readouts = measure_segmentation(tomogram, surface, alpha_ml_per_g)
    return readouts, find_inclusions(tomogram, surface.mask)


def readout_texts(row: Mapping[str, Any]) -> dict[str, str]:
    """A row of cells.csv for people to read, such as {"Dry mass": "165.2 pg"}."""
    labels = READOUT_LABELS | {
        "inclusion_count": ("Inclusions", ""),
        "inclusion_volume_fl": ("Inclusion volume", "fL"),
    }
    forms = {"mean_ri": ".4f", "ri_sd": ".4f", "sphericity": ".3f", "inclusion_count": "d"}
    forms["equivalent_radius_um"] = ".2f"
    return {
        label: f"{row[name]:{forms.get(name, '.1f')}} {unit}".strip()
        for name, (label, unit) in labels.items()
        if name in row
    }
