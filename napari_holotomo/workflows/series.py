"""The one cell of a series of holograms or phase maps."""

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.flow.cell import (
    OK,
    CellResult,
    fallback_values,
    heaviest_cell,
    measure_in_3d,
    typical_view,
)
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.holography.doubts import refuse_doubtful_cell
from napari_holotomo.holography.torn import torn_note
from napari_holotomo.tomography.errors import RollError
from napari_holotomo.workflows.cells import centre_of
from napari_holotomo.workflows.phase import PhaseSource
from napari_holotomo.workflows.settings import AnalysisSettings
from napari_holotomo.workflows.tomogram import make_tomogram

NO_CELLS = (
    "No cells were found flowing through it. Check that cells cross the frame, and the pixel "
    "size. If it shows one cell that rolls on the spot, give --input cell."
)
_MEASURED_FRAMES = 7
_SPECK = 0.03  # of the frame's area


def analyse_series(
    source: PhaseSource,
    angles: np.ndarray | None,
    settings: AnalysisSettings,
    guessed: bool,
    progress: Progress,
) -> CellResult:
    """Measure the cell of a series, at these `angles` in radians if they are known.

    `guessed` means that the user did not call it a series, so it may show only an empty channel.
    """
    alpha = settings.alpha_ml_per_g
    result, count = measure_in_2d(source, alpha)
    if count > 1 and not settings.tomograms:
        raise HolotomoError(
            "No cells were found flowing through it, only several that lie still. Measure those "
            "with 'holotomo phase --cells'."
        )
    if guessed and (not count or _is_debris(result)):
        raise HolotomoError(NO_CELLS)
    if source.torn_frames:
        NOTES.warning(torn_note(source.torn_frames))
    if settings.tomograms:
        try:
            result.tomogram = make_tomogram(
                source,
                angles,
                settings.chosen_algorithm,
                spheres=settings.spheres,
                axis=settings.axis,
                device=settings.device,
                progress=progress,
            )
        except RollError as error:
            if count != 1:
                raise
            result.status = error.status
            NOTES.warning(str(error))
        else:
            measure_in_3d(result, result.tomogram, alpha)
            return result
    if not count:
        raise HolotomoError("No whole cell was found in it. Choose another file.")
    result.values["dry_mass_pg"] = result.values["dry_mass_2d_pg"]
    return result


def measure_in_2d(source: PhaseSource, alpha_ml_per_g: float) -> tuple[CellResult, int]:
    """The largest whole cell of a series, as medians over a few frames.

    The number tells how many cells of about its size a typical frame holds.
    """
    whole = source.whole_frames
    frames = [whole[i] for i in spread(len(whole), _MEASURED_FRAMES)]
    maps, rows, counts = source.reconstruct(frames), {}, []
    refuse_doubtful_cell(maps)
    for index, frame in enumerate(frames):
        table = measure_cells(maps, index, alpha_ml_per_g).table
        if found := heaviest_cell(table, allowed=~table["at_edge"]):
            rows[frame], alike = found
            counts.append(alike)
    if not rows:
        return CellResult(OK), 0
    typical, values = typical_view(rows)
    result = CellResult(OK, values, maps=source.reconstruct([typical]))
    result.values |= fallback_values(maps.settings)
    if source.recording.kind == "holograms":
        result.hologram = source.recording.frames[typical]
        result.values["focus_um"] = float(np.median(maps.focus_um))
    return result, int(np.median(counts))


def _is_debris(result: CellResult) -> bool:
    """A series shows its cell large or in the middle. A speck in a channel is neither."""
    assert result.maps is not None and result.maps.optics.pixel_size_um is not None
    phase = result.maps.phase[0]
    area_px = result.values["area_um2"] / result.maps.optics.pixel_size_um**2
    offset_px = np.hypot(*(np.array(centre_of(phase)) - np.array(phase.shape) / 2))
    return bool(area_px < _SPECK * phase.size and offset_px > np.sqrt(area_px))
