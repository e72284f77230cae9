"""Streaming phase maps, and the cells in them, to files."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.maps import PhaseMaps, record_fallbacks
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.io.ome import write_ome_tiff
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.io.provenance import input_files, provenance, write_json
from napari_holotomo.io.tables.writer import csv_rows, table_outputs
from napari_holotomo.workflows.outlines import Outlines, chosen_outlines, for_measuring
from napari_holotomo.workflows.phase import PhaseSource


def phase_outputs(path: PathLike | None, cells: PathLike | None = None) -> list[Path]:
    """The files that `save_phase` and `save_cells` write, for `check_outputs`."""
    return ([Path(path)] if path else []) + (table_outputs(cells) if cells else [])


def save_phase(
    path: PathLike,
    source: PhaseSource,
    *,
    cells: PathLike | None = None,
    outlines: PathLike | ArrayLike | Outlines | None = None,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> int:
    """Save the phase, in radians, and the amplitude of every frame as an OME-TIFF.

    Parameters
    ----------
    path : path
        The OME-TIFF file.
    source : PhaseSource
        The maps, which are made a few at a time.
    cells : path, optional
        A CSV file that gets a row for each cell in each frame.
    outlines : path or array, optional
        Masks to measure: a TIFF, PNG or .npy file, a folder of them, or an array. They have the
        size of the frames or of the maps, and there is one for each frame or one for all. By
        default the cells are found, except in frames whose outlines were corrected in napari.
    alpha_ml_per_g : float
        The refractive-index increment for dry mass, in mL/g.
    overwrite : bool
        Replace existing output. An input is never replaced.
    progress : callable, optional
        Called with the steps done and their total.

    Returns
    -------
    int
        The number of rows in `cells`, or 0 without it.

    Raises
    ------
    HolotomoError
        If the output exists or cannot be written, or a frame cannot be reconstructed.
    """
    outputs = phase_outputs(path, cells)
    focus_um: list[float] = []
    record = _record("phase", source, angles_rad=source.recording.angles)
    record["focus_um"] = focus_um
    with (
        chosen_outlines(outlines, source) if cells else nullcontext() as chosen,
        atomic_outputs(outputs, overwrite=overwrite, inputs=_files(source, chosen)) as (
            draft,
            *others,
        ),
        ExitStack() as cleanup,
    ):
        table = (
            _CellTable(cleanup, others, source, chosen, alpha_ml_per_g)
            if chosen is not None
            else None
        )

        def planes() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for start, maps in source.batches(progress):
                focus_um.extend(maps.focus_um.tolist())
                _add_fallbacks(record, source, maps, start)
                if table:
                    table.add(maps, start)
                yield from zip(maps.phase, maps.amplitude, strict=True)

        write_ome_tiff(
            draft,
            planes(),
            layers=["phase", "amplitude"],
            shape=(len(source), *source.map_shape),
            axis="T",
            pixel_size_um=source.optics.pixel_size_um,
            record=record,
        )
        if table:
            table.finish()
    return table.count if table else 0


def save_cells(
    path: PathLike,
    source: PhaseSource,
    *,
    frames: Sequence[int] | None = None,
    outlines: PathLike | ArrayLike | Outlines | None = None,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> int:
    """Measure the cells in phase maps, and save a row for each cell in each frame.

    Parameters
    ----------
    path : path
        The CSV file. Column names end in their unit, as in `dry_mass_pg`.
    source : PhaseSource
        The maps.
    frames : sequence of int, optional
        Frame numbers, from 0. By default, all.
    outlines : path or array, optional
        Masks to measure: a TIFF, PNG or .npy file, a folder of them, or an array. They have the
        size of the frames or of the maps, and there is one for each frame or one for all. By
        default the cells are found, except in frames whose outlines were corrected in napari.
    alpha_ml_per_g : float
        The refractive-index increment for dry mass, in mL/g.
    overwrite : bool
        Replace existing output. An input is never replaced.
    progress : callable, optional
        Called with the steps done and their total.

    Returns
    -------
    int
        The number of rows.

    Raises
    ------
    HolotomoError
        If the output exists or cannot be written, or a frame cannot be reconstructed.
    """
    outputs = table_outputs(path)
    with (
        chosen_outlines(outlines, source) as chosen,
        atomic_outputs(outputs, overwrite=overwrite, inputs=_files(source, chosen)) as drafts,
        ExitStack() as cleanup,
    ):
        table = _CellTable(cleanup, drafts, source, chosen, alpha_ml_per_g)
        if frames is None:
            for start, maps in source.batches(progress):
                table.add(maps, start)
        else:
            for done, frame in enumerate(frames, 1):
                table.add(source.reconstruct([frame]), frame)
                progress(done, len(frames))
        table.finish()
    return table.count


class _CellTable:
    """The cells of successive frames, written as they are measured."""

    def __init__(
        self,
        cleanup: ExitStack,
        drafts: list[Path],
        source: PhaseSource,
        outlines: Outlines,
        alpha_ml_per_g: float,
    ) -> None:
        self.count = 0
        self._cleanup, self._path, self._alpha = cleanup, drafts[0], check_alpha(alpha_ml_per_g)
        self._add_row: Any = None
        self._source, self._sidecar = source, drafts[1]
        self._outlines = outlines
        self._record = _record(
            "phase-cells",
            source,
            outlines.path,
            alpha_ml_per_g=self._alpha,
            outlines=outlines.record,
        )

    def finish(self) -> None:
        write_json(self._sidecar, self._record)

    def add(self, maps: PhaseMaps, first_frame: int) -> None:
        from napari_holotomo.holography.cells import measure_cells

        _add_fallbacks(self._record, self._source, maps, first_frame)
        for frame in range(len(maps)):
            outlines = self._outlines.get(first_frame + frame, self._source.map_shape)
            table = measure_cells(maps, frame, self._alpha, **for_measuring(outlines)).table
            if self._add_row is None:
                columns = ["frame", *table]
                self._add_row = self._cleanup.enter_context(csv_rows(self._path, columns))
            for values in zip(*table.values(), strict=True):
                row = dict(zip(table, values, strict=True))
                self._add_row(row | {"frame": first_frame + frame})
                self.count += 1


def _record(
    kind: str, source: PhaseSource, masks: Path | None = None, **details: Any
) -> dict[str, Any]:
    return provenance(
        kind,
        {**source.inputs, "outlines": masks},
        optics=source.optics,
        camera_pixels_per_pixel=source.camera_pixels,
        settings=source.settings,
        notes=source.recording.notes,
        **details,
    )


def _add_fallbacks(
    record: dict[str, Any], source: PhaseSource, maps: PhaseMaps, first_frame: int
) -> None:
    if source.reconstructor is not None:  # stored phase has them in its record already
        record_fallbacks(record["settings"], maps, first_frame)


def _files(source: PhaseSource, outlines: Outlines | None) -> list[Path]:
    others = {role: source.inputs.get(role) for role in ("reference", "model")}
    return (
        source.recording.files + input_files(others) + ([] if outlines is None else outlines.files)
    )
