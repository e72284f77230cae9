"""From one cell's recording to a tomogram, its readouts and a results folder."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G
from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.flow.cell import OK, CellResult, measure_in_3d, readout_values
from napari_holotomo.holography.doubts import refuse_doubtful_cell
from napari_holotomo.holography.torn import torn_note
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import Inputs, input_files, provenance
from napari_holotomo.io.recordings.fingerprint import files_fingerprint
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.writer import writing_results
from napari_holotomo.io.tables.angles import read_angles
from napari_holotomo.tomography.readout.inclusions import Inclusions
from napari_holotomo.tomography.readout.measure import READOUT_FORMS, CellReadouts
from napari_holotomo.tomography.reconstruct import DEFAULT_ALGORITHM, reconstruct_tomogram
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.cells import COLUMN_LABELS, columns_of, finished_cell
from napari_holotomo.workflows.phase import PhaseSource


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
        if recording.cut_short and values.ndim == 1:  # so it is the last frames that are missing
            values = values[: len(recording)]
        if values.size != len(recording):
            raise HolotomoError(
                f"There are {values.size} angles for the {len(recording)} frames of "
                f"{recording.path.name}. Give one angle for each frame."
            )
    return values


def make_tomogram(
    source: PhaseSource,
    angles: PathLike | ArrayLike | None = None,
    algorithm: str = DEFAULT_ALGORITHM,
    *,
    spheres: bool = False,
    axis: str | None = None,
    device: str = "auto",
    progress: Progress = no_progress,
) -> Tomogram:
    """Reconstruct a tomogram from a series of one rolling cell. Torn frames are left out.

    Parameters
    ----------
    source : PhaseSource
        The series.
    angles : path or array, optional
        Each frame's roll angle: radians, or a table in radians or degrees. By default they are
        the file's own, or else are recovered from the frames.
    algorithm, spheres
        As for `reconstruct_tomogram`.
    axis : {"y", "x"}, optional
        The image axis that the cell rolls about. By default it is detected.
    device : {"auto", "cpu", "cuda"}
        Where the work is done.
    progress : callable, optional
        Called with the steps done, out of 100.

    Returns
    -------
    Tomogram
        The refractive index as `(z, y, x)`, with its voxel size in µm.

    Raises
    ------
    HolotomoError
        If optics are missing, the angles do not match the frames, or no roll can be found.
    """

    with about(source.recording.path):
        source.optics.require("A tomogram")
    values = angles_for(source.recording, angles)
    if values is not None and source.torn_frames:
        values = values[source.whole_frames]
    maps = source.reconstruct(source.whole_frames, part_of(progress, 0, 50))
    with about(source.recording.path):
        refuse_doubtful_cell(maps)
        tomogram = reconstruct_tomogram(
            maps,
            values,
            algorithm,
            spheres=spheres,
            axis=axis,
            device=device,
            progress=part_of(progress, 50, 100),
        )
    tomogram.settings["phase"] = maps.settings or source.settings
    if source.recording.notes:
        tomogram.settings["notes"] = source.recording.notes
    if torn := source.torn_frames:
        tomogram.settings |= {
            "torn_frames": torn,
            "notes": [*source.recording.notes, torn_note(torn)],
        }
    if files := [file for file in source.recording.files if file.is_file()]:  # samples have none
        tomogram.settings["recording"] = files_fingerprint(files)
    return tomogram


def tomogram_outputs(folder: PathLike) -> list[Path]:
    """The files that `save_tomogram` writes."""
    names = results.tomogram_name(0), results.TABLE, results.RECORD, results.DATABASE
    return [Path(folder) / name for name in (*names, results.inclusions_name(0))]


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
    """Save a tomogram and its readouts as a results folder.

    Parameters
    ----------
    folder : path
        It gets the volume as an OME-TIFF, and cells.csv.
    tomogram : Tomogram
        From `make_tomogram` or `reconstruct_tomogram`.
    readouts : CellReadouts, optional
        From `measure`. Without them, readouts and inclusions are both found here.
    inclusions : Inclusions, optional
        From `find_compartments`. Their table is saved beside the volume.
    inputs : mapping, optional
        The files used, by role: "recording", "reference" or "angles".
    settings : mapping, optional
        Anything else to record, such as a corrected surface level.
    alpha_ml_per_g : float
        The refractive-index increment for dry mass, in mL/g.
    overwrite : bool
        Replace existing output. An input is never replaced.

    Returns
    -------
    dict
        The row of cells.csv. Column names end in their unit, as in `volume_fl`.

    Raises
    ------
    HolotomoError
        If no cell is found, or the folder cannot be written or holds other results.
    """
    with writing_results(folder, None, overwrite=overwrite, inputs=input_files(inputs)) as writer:
        if writer.record.get("flow") or writer.record.get("recordings"):
            raise HolotomoError(
                f"{folder}: It holds the results of a whole population. Choose another folder."
            )
        result = CellResult(OK, tomogram=tomogram)
        if readouts is None:
            with about((inputs or {}).get("recording") or ""):
                measure_in_3d(result, tomogram, alpha_ml_per_g)
        else:
            result.values = readout_values(tomogram, readouts)
        if inclusions is not None:
            result.inclusions = inclusions.table(alpha_ml_per_g)
        analysis = {"alpha_ml_per_g": alpha_ml_per_g, **(settings or {})}
        count = len(tomogram.angles) + len(tomogram.settings.get("torn_frames", ()))
        frames = 0, max(count - 1, 0)  # another instrument's tomogram has no views
        cell = finished_cell(0, frames, result, inputs=inputs, analysis=analysis)
        details = {"optics": tomogram.optics, "settings": tomogram.settings, "analysis": analysis}
        notes = tomogram.settings.get("notes", [])
        writer.begin(provenance("cells", inputs, notes=notes, **details))
        writer.add(cell)
        writer.finish(columns_of([cell.row]), [cell.row])
    return cell.row


def readout_texts(row: Mapping[str, Any]) -> dict[str, str]:
    """A row's readouts for people to read, such as {"Dry mass": "165.2 pg"}."""
    texts = {}
    for name, form in (READOUT_FORMS | {"area_um2": ".1f"}).items():
        words, unit = COLUMN_LABELS[name]
        if row.get(name) is not None and np.isfinite(row[name]):
            texts[words] = f"{row[name]:{form}} {unit}".strip()
            if name == "nucleus_ri_difference":
                texts[words] += " (denser)" if row[name] > 0 else " (thinner)"
        elif name == "nucleus_volume_fl" and row.get("mean_ri_inside") is not None:
            texts["Nucleus"] = "none seen"  # older results have neither column
    return texts


def angle_texts(row: Mapping[str, Any]) -> dict[str, str]:
    """Where a row's angles came from, and how far its tomogram can be trusted."""
    forms = {"angles": "{}", "coverage": "{:.0%}", "misfit": "{:.1%}", "resolution_um": "{:.2f} µm"}
    return {
        COLUMN_LABELS[name][0]: form.format(row[name])
        for name, form in forms.items()
        if row.get(name) is not None
    }
