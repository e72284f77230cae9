"""From one track to that cell's phase maps, tomogram and readouts."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, MachineError
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.flow import crops
from napari_holotomo.flow.overlap import is_one_behind_another, may_be_several
from napari_holotomo.flow.tracks import Track, View
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.holography.doubts import refuse_doubtful_cell, with_doubts_of
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.tomography.errors import CUT_OFF, TOO_FAINT, TOO_FEW_FRAMES, RollError
from napari_holotomo.tomography.readout.compartments import find_compartments
from napari_holotomo.tomography.readout.measure import CellReadouts, measure, measure_segmentation
from napari_holotomo.tomography.readout.neck import has_two_bodies
from napari_holotomo.tomography.reconstruct import DEFAULT_ALGORITHM, reconstruct_tomogram
from napari_holotomo.tomography.tomogram import Tomogram

OK = "ok"
OVERLAPS = "overlaps another cell"
TOUCHES = "touches another cell"
SEVERAL = "looks like overlapping cells"
TWO_BODIES = "two joined bodies"
LEAVES = "leaves the view too early"
TOO_SMALL = "too small for a cell"
_FIRST_VIEWS = 15  # that are reconstructed where no tomogram is wanted
_MEASURED_VIEWS = 5
_LEAST_AREA_UM2 = 5
QUALITY_COLUMNS = (
    "angular_coverage_deg",
    "coverage",
    "misfit",
    "resolution_um",
    "view_error",
    "angles",
)


@dataclass
class CellResult:
    """`status` is "ok" or why not. `values` holds whatever could be measured, by column.

    `hologram` and `maps` show the cell in one typical frame, if it was ever whole and alone.
    """

    status: str
    values: dict[str, Any] = field(default_factory=dict)
    tomogram: Tomogram | None = None
    hologram: np.ndarray | None = None
    maps: PhaseMaps | None = None
    inclusions: dict[str, np.ndarray] = field(default_factory=dict)  # their table, by column


def analyse_cell(
    track: Track,
    optics: Optics,
    *,
    tomogram: bool = True,
    algorithm: str = DEFAULT_ALGORITHM,
    spheres: bool = False,
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    progress: Progress = no_progress,
    **phase_options: Any,
) -> CellResult:
    """Measure a cell in 2D and, with `tomogram`, in 3D.

    A cell that cannot be measured gives a status.
    A failure of the computer or of a library is raised.
    """
    if not (longest := track.longest_segment()):
        return CellResult(OVERLAPS if track.crowded_frames else CUT_OFF)

    def analyse(views: list[View]) -> CellResult:
        result, touched = CellResult(OK), False
        try:
            holograms = np.stack([view.hologram for view in views])
            references = [crops.patchwork(view) for view in views]
            reconstructor = PhaseReconstructor(holograms, optics, references, **phase_options)
            maps = reconstructor.reconstruct(progress=progress)
            bodies = crops.isolate(maps)
            if (focus_um := crops.better_focus_um(maps, bodies)) is not None:
                maps = reconstructor.refocused(focus_um).reconstruct(progress=progress)
                bodies = crops.isolate(maps)
            refuse_doubtful_cell(maps)
            if "classical_frames" in maps.settings:  # by their numbers in the video
                maps.settings["classical_frames"] = [views[i].frame for i in maps.classical_frames]
                result.values |= fallback_values(maps.settings)
            apart = ~np.array(list(map(crops.touches, views, bodies)))
            touched = int(np.count_nonzero(~apart)) > track.crowded_frames / 2
            trusted = apart & [view.segment_id == longest[0].segment_id for view in views]
            if np.count_nonzero(trusted) < min(5, len(longest) // 2 + 1):
                return CellResult(TOUCHES)
            usable = apart & bodies.any(axis=(1, 2)) & crops.same_mass(maps, bodies, trusted)
            maps = _frames_of(maps, np.flatnonzero(usable))
            _measure_in_2d(result, maps, holograms[usable], alpha_ml_per_g)
            if result.status != OK:
                return result
            close, centres = crops.centred(maps, bodies[usable])
            corners = np.array([view.corner for view in views])[usable]
            travel = (corners + centres * reconstructor.binning) @ track.travel_px
            in_a_crowd = any(view.others is not None for view in views)
            if not tomogram and may_be_several(close, travel, in_a_crowd):
                result.status = SEVERAL
            elif not tomogram:
                result.values["dry_mass_pg"] = result.values["dry_mass_2d_pg"]
            elif is_one_behind_another(close, travel):
                result.status = SEVERAL
            else:
                device = phase_options.get("device", "auto")
                volume = reconstruct_tomogram(
                    close,
                    None,
                    algorithm,
                    spheres=spheres,
                    travel=travel,
                    device=device,
                    progress=progress,
                )
                volume.settings["phase"] = maps.settings
                measure_in_3d(result, volume, alpha_ml_per_g)
        except RollError as error:
            result.status = TOUCHES if touched else _roll_status(track, error.status)
            if result.status not in (TOUCHES, OVERLAPS):  # a lone cell's mass needs no turn
                result.values["dry_mass_pg"] = result.values["dry_mass_2d_pg"]
        except MachineError:
            raise
        except HolotomoError as error:
            result.status = error.status or str(error)
        return result

    if not tomogram:
        result = analyse([longest[i] for i in spread(len(longest), _FIRST_VIEWS)])
        # A few views of many turns do not show that a lobed cell rolls as one.
        return (
            analyse(longest) if result.status == SEVERAL and len(longest) > _FIRST_VIEWS else result
        )
    result = analyse(longest)
    if result.status == OVERLAPS and len(track.views) > len(longest):
        return analyse(track.views)  # before and after a meeting, it may have rolled enough
    return result


def measure_in_3d(result: CellResult, tomogram: Tomogram, alpha: float) -> None:
    """Add the tomogram to `result`, with its readouts and its table of inclusions."""
    parts = find_compartments(tomogram)
    readouts = measure_segmentation(tomogram, parts.surface, alpha, parts.nucleus, parts.inclusions)
    result.values |= readout_values(tomogram, readouts)
    result.tomogram, result.inclusions = tomogram, parts.inclusions.table(alpha)
    if has_two_bodies(parts.surface.mask):
        result.status = TWO_BODIES


def tomogram_values(tomogram: Tomogram, alpha_ml_per_g: float) -> dict[str, Any]:
    return readout_values(tomogram, measure(tomogram, alpha_ml_per_g=alpha_ml_per_g))


def readout_values(tomogram: Tomogram, readouts: CellReadouts) -> dict[str, Any]:
    """By column: the readouts, or None for a missing one, and how far they can be trusted."""
    values = {name: None if np.isnan(value) else value for name, value in asdict(readouts).items()}
    quality = {name: tomogram.settings.get(name) for name in QUALITY_COLUMNS}
    return values | {"views": len(tomogram.angles)} | quality


def fallback_values(phase_settings: dict[str, Any]) -> dict[str, Any]:
    """For phase from a CAN, the frames that got the classical result instead."""
    if (frames := phase_settings.get("classical_frames")) is None:
        return {}
    return {"classical_frames": len(frames), "classical_frame_numbers": " ".join(map(str, frames))}


def heaviest_cell(
    table: dict[str, np.ndarray], allowed: np.ndarray | bool = True
) -> tuple[dict[str, float], int] | None:
    """The row of the heaviest `allowed` cell, and how many have about its mass. None if none has.

    A cell whose phase is in doubt has no mass, and is passed over.
    """
    mass = np.where(allowed, np.nan_to_num(table["dry_mass_pg"]), 0)
    if not mass.max(initial=0) > 0:
        return None
    row = {name: values[mass.argmax()] for name, values in table.items()}
    return row, int(np.count_nonzero(mass > 0.2 * mass.max()))


def typical_view(rows: dict[int, dict[str, float]]) -> tuple[int, dict[str, float]]:
    """From a cell's rows by frame, return the frame of median mass and the median readouts."""
    medians = {
        column: float(np.median([row[column.replace("_2d", "")] for row in rows.values()]))
        for column in ("area_um2", "mean_phase_rad", "dry_mass_2d_pg")
    }
    return sorted(rows, key=lambda frame: rows[frame]["dry_mass_pg"])[len(rows) // 2], medians


def _frames_of(maps: PhaseMaps, frames: np.ndarray) -> PhaseMaps:
    if not len(frames):
        raise HolotomoError("The cell is too faint to measure.", status=TOO_FAINT)
    phase, amplitude = maps.phase[frames], maps.amplitude[frames]
    settings = with_doubts_of(maps.settings, frames.tolist())
    return PhaseMaps(phase, maps.optics, amplitude, maps.focus_um[frames], settings)


def _measure_in_2d(
    result: CellResult, maps: PhaseMaps, holograms: np.ndarray, alpha: float
) -> None:
    """Add the 2D readouts to `result`, as medians over a few frames."""
    rows: dict[int, dict[str, float]] = {}
    pairs = 0
    for frame in spread(len(maps), _MEASURED_VIEWS):
        if found := heaviest_cell(measure_cells(maps, frame, alpha).table):
            rows[frame], alike = found
            pairs += alike > 1
    if not rows:
        raise HolotomoError("The cell is too faint to measure.", status=TOO_FAINT)
    typical, values = typical_view(rows)
    result.hologram = holograms[typical].copy()
    result.maps = _frames_of(maps, np.array([typical]))
    result.values["focus_um"] = float(np.median(maps.focus_um))
    if pairs > 0.35 * len(rows):
        result.status = TOUCHES
        return
    result.values |= values
    if result.values["area_um2"] < _LEAST_AREA_UM2:
        result.status = TOO_SMALL


def _roll_status(track: Track, status: str) -> str:
    """The status of a cell without a tomogram. Overlaps or a short path may be the real cause."""
    if (
        track.crowded_frames > 0.05 * len(track.path)
        or track.views[0].segment_id != track.views[-1].segment_id
    ):
        return OVERLAPS
    probe = track.views[0].scene.probe
    travel = np.abs(track.travel_px) / (np.array(probe.shape) * probe.step)
    return LEAVES if travel.max() < 0.7 or status == TOO_FEW_FRAMES else status
