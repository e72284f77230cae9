"""From one track to that cell's phase maps, tomogram and readouts."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.errors import HolotomoError
from napari_holotomo.flow.tracks import Track, View
from napari_holotomo.holography.cells import measure_cells
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.holography.reference import Patchwork
from napari_holotomo.holography.steps import spread
from napari_holotomo.maps import PhaseMaps
from napari_holotomo.optics import DEFAULT_ALPHA_ML_PER_G, Optics
from napari_holotomo.progress import Progress, no_progress
from napari_holotomo.tomography.alignment import centres_px
from napari_holotomo.tomography.inclusions import find_inclusions
from napari_holotomo.tomography.readouts import measure_segmentation
from napari_holotomo.tomography.reconstruct import reconstruct_tomogram
from napari_holotomo.tomography.recovery import RollError
from napari_holotomo.tomography.segment import segment
from napari_holotomo.tomography.tomogram import Tomogram

OK = "ok"
OVERLAPS = "overlaps another cell"
TOUCHES = "touches another cell"
LEAVES = "leaves the view too early"
AT_EDGE = "cut by the edge of the frame"
_MEASURED_VIEWS = 7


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


def analyse_cell(
    track: Track,
    optics: Optics,
    *,
    tomogram: bool = True,
    algorithm: str = "rytov",
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    progress: Progress = no_progress,
    **phase_options: Any,
) -> CellResult:
    """Measure a cell in 2D and, with `tomogram`, in 3D. A bad cell gives a status, not an error."""
    views = track.longest_spell()
    views = views if tomogram else [views[i] for i in spread(len(views), 15)]
    if not views:
        return CellResult(OVERLAPS if track.crowded_frames else AT_EDGE)
    result = CellResult(OK)
    try:
        holograms = np.stack([view.hologram for view in views])
        references = [_patchwork(view) for view in views]
        reconstructor = PhaseReconstructor(holograms, optics, references, **phase_options)
        maps = reconstructor.reconstruct(progress=progress)
        _measure_in_2d(result, maps, holograms, alpha_ml_per_g)
        if result.status == OK and not tomogram:
            result.values["dry_mass_pg"] = result.values["dry_mass_2d_pg"]
        elif result.status == OK:
            centred, travel = _centred(maps, views, reconstructor.binning, track)
            volume = reconstruct_tomogram(
                centred, None, algorithm, travel=travel, progress=progress
            )
            volume.settings["phase"] = maps.settings
            result.values |= tomogram_values(volume, alpha_ml_per_g)
            result.tomogram = volume
    except RollError as error:
        result.status = _why_no_roll(track, error.status)
    except HolotomoError as error:
        result.status = str(error).split(". ")[0]
    return result


def tomogram_values(tomogram: Tomogram, alpha_ml_per_g: float) -> dict[str, Any]:
    """The readouts, the inclusions, and how far the tomogram can be trusted."""
    surface = segment(tomogram)
    inclusions = find_inclusions(tomogram, surface.mask)
    return asdict(measure_segmentation(tomogram, surface, alpha_ml_per_g)) | {
        "inclusion_count": inclusions.count,
        "inclusion_volume_fl": float(np.sum(inclusions.volumes_fl)),
        "views": len(tomogram.angles),
        **{k: tomogram.settings.get(k) for k in ("angular_coverage_deg", "view_error", "angles")},
    }


def _patchwork(view: View) -> Patchwork:
    """The same window in the scene's frames, as few of them as leave no part occupied."""
    scene, step = view.scene, view.scene.probe.step
    window = tuple(slice(a, a + n) for a, n in zip(view.corner, view.hologram.shape, strict=True))
    grid = tuple(slice(part.start // step, part.stop // step) for part in window)
    empty = ~np.array([occupied[grid] for occupied in scene.occupied])
    lacking = np.ones(empty.shape[1:], bool)
    chosen: list[int] = []
    # Each view starts its search elsewhere, so that no one frame's noise is in all of them.
    order = np.roll(np.arange(len(empty)), view.frame)
    while not chosen or (len(chosen) < 4 and (empty & lacking).any()):
        chosen.append(order[np.argmax((empty[order] & lacking).sum(axis=(1, 2)))])
        lacking &= ~empty[chosen[-1]]
    pieces = [scene.holograms[i][window] for i in chosen]
    return Patchwork(pieces, empty[chosen], view.others, view.clear)


def _measure_in_2d(
    result: CellResult, maps: PhaseMaps, holograms: np.ndarray, alpha: float
) -> None:
    """The medians over a few frames."""
    rows: dict[int, dict[str, float]] = {}
    pairs = 0
    for frame in spread(len(maps), _MEASURED_VIEWS):
        table = measure_cells(maps, frame, alpha).table
        if len(mass := table["dry_mass_pg"]):
            pairs += int(np.count_nonzero(mass > 0.2 * mass.max()) > 1)
            rows[frame] = {name: values[mass.argmax()] for name, values in table.items()}
    if not rows:
        raise HolotomoError("too faint to measure")
    typical = sorted(rows, key=lambda frame: rows[frame]["dry_mass_pg"])[len(rows) // 2]
    result.hologram = holograms[typical]
    one = slice(typical, typical + 1)
    result.maps = PhaseMaps(maps.phase[one], maps.optics, maps.amplitude[one], maps.focus_um[one])
    result.values["focus_um"] = float(np.median(maps.focus_um))
    if pairs > 0.35 * len(rows):
        result.status = TOUCHES
        return
    columns = {
        "area_um2": "area_um2",
        "mean_phase_rad": "mean_phase_rad",
        "dry_mass_2d_pg": "dry_mass_pg",
    }
    for column, name in columns.items():
        result.values[column] = float(np.median([row[name] for row in rows.values()]))


def _centred(
    maps: PhaseMaps, views: list[View], binning: float, track: Track
) -> tuple[PhaseMaps, np.ndarray]:
    """The sound frames, cropped close around the cell, and how far it had travelled in each."""
    centres = centres_px(maps.phase) + (np.array(maps.phase.shape[1:]) - 1) / 2
    places = np.array([view.corner for view in views]) + (centres + 0.5) * binning
    y, x = np.indices(maps.phase.shape[1:], dtype=float)
    body = maps.phase > 0.2 * np.median(maps.phase.max(axis=(1, 2)))
    reach = [
        np.hypot(y[b] - cy, x[b] - cx).max(initial=0)
        for b, (cy, cx) in zip(body, centres, strict=True)
    ]
    half = int(1.3 * np.percentile(reach, 90)) + 5
    corners = np.round(centres).astype(int)

    def crop(stack: np.ndarray, outside: float) -> np.ndarray:
        padded = np.pad(stack, ((0, 0), (half, half), (half, half)), constant_values=outside)
        size = 2 * half + 1
        return np.stack(
            [p[y : y + size, x : x + size] for p, (y, x) in zip(padded, corners, strict=True)]
        )

    phase, amplitude = crop(maps.phase, 0), crop(maps.amplitude, 1)
    # A cell's mass is the same in every view, unless that frame is spoilt.
    mass = phase.sum(axis=(1, 2), dtype=float)
    stray = np.abs(mass / np.median(mass) - 1)
    sound = stray < max(0.06, 6 * np.median(stray))
    travel = places[sound] @ track.travel_px
    return PhaseMaps(phase[sound], maps.optics, amplitude[sound], maps.focus_um[sound]), travel


def _why_no_roll(track: Track, status: str) -> str:
    """A cell that was seen alone for only part of its way did not get the chance to roll."""
    if track.crowded_frames:
        return OVERLAPS
    probe = track.views[0].scene.probe
    travel = np.abs(track.travel_px) / (np.array(probe.shape) * probe.step)
    return LEAVES if travel.max() < 0.7 or status == "too few frames" else status
