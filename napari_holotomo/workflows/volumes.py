"""Open and measure tomograms that other instruments made."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError, about
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics, check_alpha
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.flow.cell import OK, QUALITY_COLUMNS, TOUCHES, tomogram_values
from napari_holotomo.io.output import PathLike, check_outputs
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.recordings.frames import check_loadable
from napari_holotomo.io.results.tomograms import is_tomogram, read_tomogram
from napari_holotomo.io.tables.writer import saving_table, table_outputs, write_rows
from napari_holotomo.io.volumes.reader import open_volume
from napari_holotomo.io.volumes.stack import Stack
from napari_holotomo.tomography.errors import TOO_FAINT
from napari_holotomo.tomography.readout import split
from napari_holotomo.tomography.readout.measure import READOUT_LABELS
from napari_holotomo.tomography.tomogram import Tomogram

_PLACE_COLUMNS = ("z_um", "y_um", "x_um")
# How far a volume's medium may lie from the medium index before it is shifted, and refused.
_SAME_MEDIUM, _OTHER_MEDIUM = 0.0005, 0.02
_MOST_UNCUT_VOXELS = 256**3


@dataclass(eq=False)
class Scene:
    """A volume on its own voxels, whose sides are (z, y, x), with any number of cells."""

    ri: np.ndarray
    sides_um: np.ndarray
    optics: Optics
    medium_index: float
    notes: list[str]

    @cached_property
    def _objects(self) -> tuple[np.ndarray, list[split.Found]]:
        return split.find_cells(self.ri - np.float32(self.medium_index), self.sides_um)

    @property
    def cells(self) -> list[split.Found]:
        return self._objects[1]

    @property
    def has_round_cells(self) -> bool:
        """Whether most cells span about as many slices as pixels. True if there is none."""
        are_round = [split.is_as_deep_as_wide(self._objects[0], cell) for cell in self.cells]
        return 2 * sum(are_round) >= len(are_round)

    def tomogram(self, cell: split.Found | None = None) -> Tomogram:
        """One cell or the whole volume, on cubic voxels."""
        ri, voxel_um = self.ri, float(self.sides_um.min())
        # A lone cell keeps its whole volume, and so gets the same readouts on every route.
        cubes_per_voxel = float(self.sides_um.prod()) / voxel_um**3
        is_large = ri.size * cubes_per_voxel > _MOST_UNCUT_VOXELS
        if cell is not None and (len(self.cells) > 1 or is_large):
            ri = split.cut_out(ri, self._objects[0], cell, self.sides_um, self.medium_index)
        check_loadable((round(ri.size * cubes_per_voxel),), np.float32)
        settings = {"stored_voxel_um": self.sides_um.tolist(), "notes": self.notes}
        optics = replace(self.optics, pixel_size_um=voxel_um)
        cubes = split.cubic_voxels(ri, self.sides_um, voxel_um)
        return Tomogram(cubes, voxel_um, np.empty(0), optics, settings)


def open_tomogram(
    path: PathLike,
    optics: Optics | None = None,
    *,
    slice_spacing_um: float | None = None,
    time_point: int = 0,
) -> Tomogram:
    """Open a refractive-index volume, from another instrument or from napari-holotomo.

    Parameters
    ----------
    path : str or Path
        A TIFF, HDF5, TCF, MRC, MATLAB or NumPy file.
    optics : Optics, optional
        The pixel size and the medium index. They win over what another instrument's file states.
    slice_spacing_um : float, optional
        The distance between slices. If neither you nor the file gives it, a pixel size in `optics`
        counts for all three sides of a voxel, provided that the cells then come out round.
    time_point : int
        Which volume of a time series, from 0.

    Returns
    -------
    Tomogram
        The whole volume. Unequal voxels are interpolated to cubes of their shortest side.
        `measure` gives its main cell, and `measure_volumes` gives every cell.

    Raises
    ------
    HolotomoError
        If the file holds no such volume, or the voxel size or the medium index is not known.
    """
    if is_tomogram(path):
        return read_tomogram(path)
    with open_volume(Path(path)) as stack, about(path):
        scene = read_scene(stack, optics, slice_spacing_um, time_point)
        for note in scene.notes:
            NOTES.warning(note)
        return scene.tomogram()


def read_scene(
    stack: Stack,
    optics: Optics | None = None,
    slice_spacing_um: float | None = None,
    time_point: int = 0,
    microscope: Optics | None = None,
) -> Scene:
    """One time point, with what is given, else what the file states, else the `microscope`'s."""
    if not 0 <= time_point < stack.time_points:
        raise HolotomoError(f"Choose a time point from 0 to {stack.time_points - 1}.")
    given, saved, notes = optics or Optics(), microscope or Optics(), []
    z_um, *across_um = stack.sides_um
    y_um, x_um = (given.pixel_size_um or side or saved.pixel_size_um for side in across_um)
    z_um = Optics(pixel_size_um=slice_spacing_um).pixel_size_um or z_um
    lacks_spacing, z_um = z_um is None, z_um or given.pixel_size_um
    optics = given.over(stack.optics).over(saved)
    medium = optics.medium_index
    if not (y_um and x_um and z_um and medium):
        needed = {"pixel size": y_um and x_um, "slice spacing": z_um, "medium index": medium}
        missing = [name for name, value in needed.items() if not value]
        raise HolotomoError(
            f"This tomogram does not state the {' or the '.join(missing)}. Give "
            f"{'it' if len(missing) == 1 else 'them'}, as the instrument's software shows."
        )

    ri = stack.read(time_point)
    level = split.medium_level(ri)
    if not abs(level - medium) <= _OTHER_MEDIUM:
        raise HolotomoError(
            f"The medium index is {medium:g}, but around its cells this tomogram has "
            f"{level:.4f}. Check the medium index."
        )
    if abs(level - medium) > _SAME_MEDIUM:
        # An instrument measures only the difference from the medium, and adds the index to it.
        ri += np.float32(medium - level)
        notes.append(
            f"Around its cells the tomogram has an RI of {level:.4f}. All its values were shifted "
            f"to match the medium index of {medium:g}."
        )
    ri[np.isnan(ri)] = medium
    scene = Scene(ri, np.array([z_um, y_um, x_um]), optics, medium, notes)
    if lacks_spacing:
        # A flat cell cannot be told from a round one whose slices lie further apart.
        if not scene.has_round_cells:
            raise HolotomoError(
                "This tomogram does not state the slice spacing, and its cells are not round with "
                f"slices {z_um:g} µm apart. Give the slice spacing, as the instrument's software "
                "shows."
            )
        notes.append(
            f"No slice spacing is stated. It is taken as {z_um:g} µm, like the pixel size, because "
            "the cells then come out round."
        )
    return scene


def measure_volumes(
    paths: Sequence[PathLike],
    output: PathLike | None = None,
    optics: Optics | None = None,
    *,
    slice_spacing_um: float | None = None,
    microscope: Optics | None = None,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> list[dict[str, Any]]:
    """Measure every cell in refractive-index volumes.

    Parameters
    ----------
    paths : sequence of str or Path
        Files that `open_tomogram` opens.
    output : str or Path, optional
        A CSV file for the rows.
    optics, slice_spacing_um
        As for `open_tomogram`.
    microscope : Optics, optional
        Values for what neither `optics` nor a file states.
    alpha_ml_per_g : float
        The refractive-index increment for dry mass, in mL/g.
    overwrite : bool
        Replace an existing `output`.
    progress : callable, optional
        Called with the files done, and their number.

    Returns
    -------
    list of dict
        A row for each cell, with its `file`, `time_point`, `cell`, `status`, place and readouts.
        Unless `status` is "ok", it says why the cell has no readouts.

    Raises
    ------
    HolotomoError
        If a file cannot be opened as a tomogram, or `output` cannot be written.
    """
    alpha = check_alpha(alpha_ml_per_g)
    if output is not None:
        check_outputs(table_outputs(output), overwrite=overwrite, inputs=paths)
    rows, used = [], []
    for done, path in enumerate(map(Path, paths)):
        progress(done, len(paths))
        if is_tomogram(path):  # ours is of one cell
            found = [{"time_point": 0, "cell": 0} | _readouts(read_tomogram(path), alpha)]
        else:
            found = []
            with open_volume(path) as stack, about(path):
                for time_point in range(stack.time_points):
                    scene = read_scene(stack, optics, slice_spacing_um, time_point, microscope)
                    found += [{"time_point": time_point} | row for row in _rows(scene, alpha)]
                    for note in scene.notes:
                        NOTES.warning(f"{path.name}: {note}")
            sizes = {"voxel_um": scene.sides_um, "medium_index": scene.medium_index}
            used.append({"file": path, **sizes, "notes": scene.notes})
        rows += [{"file": str(path)} | row for row in found]
    if output is not None:
        inputs = {f"volume {number}": path for number, path in enumerate(paths)}
        record = provenance("volume-cells", inputs, volumes=used, alpha_ml_per_g=alpha)
        first = ("file", "time_point", "cell", "status", *_PLACE_COLUMNS[::-1], *READOUT_LABELS)
        columns = list(dict.fromkeys([*first, *(name for row in rows for name in row)]))
        with saving_table(output, record, overwrite=overwrite, inputs=paths) as draft:
            write_rows(draft, columns, rows)
    return rows


def _rows(scene: Scene, alpha_ml_per_g: float) -> Iterator[dict[str, Any]]:
    if not scene.cells:
        yield {"status": TOO_FAINT}
    for number, cell in enumerate(scene.cells):
        place = {
            n: round(float(um), 3) for n, um in zip(_PLACE_COLUMNS, cell.centre_um, strict=True)
        }
        if cell.touches:
            yield {"cell": number, **place, "status": TOUCHES}
        else:
            yield {"cell": number, **place} | _readouts(scene.tomogram(cell), alpha_ml_per_g)


def _readouts(tomogram: Tomogram, alpha_ml_per_g: float) -> dict[str, Any]:
    try:
        values = tomogram_values(tomogram, alpha_ml_per_g)
    except HolotomoError as error:
        return {"status": error.status or "has no clear surface"}
    of_views = ("views", *QUALITY_COLUMNS)
    return {"status": OK} | {name: v for name, v in values.items() if name not in of_views}
