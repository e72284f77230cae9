"""The tomogram, its outline as the user has corrected it, and its readouts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.figures.cut_away import Point, middle_of
from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.flow.cell import CellResult
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.io.recordings.fingerprint import files_fingerprint
from napari_holotomo.io.recordings.frame_list import fingerprint_for_store
from napari_holotomo.io.results.tomograms import read_tomogram, tomogram_record
from napari_holotomo.io.store.strokes import keep_strokes, kept_strokes
from napari_holotomo.tomography.errors import RollError
from napari_holotomo.tomography.poses.find import FEWEST_FRAMES
from napari_holotomo.tomography.readout.corrected import Found, Measured
from napari_holotomo.tomography.readout.corrections import CELL, INCLUSIONS, NUCLEUS, Corrections
from napari_holotomo.tomography.readout.segment import Segmentation, segment
from napari_holotomo.tomography.reconstruct import DEFAULT_ALGORITHM
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.kinds.frames import OFF_AXIS, PHASE
from napari_holotomo.workflows.series import measure_in_2d
from napari_holotomo.workflows.tomogram import angles_for, make_tomogram, save_tomogram
from napari_holotomo.workflows.warm_up import warm_up_tomography

HISTOGRAM_BINS = 96
CUT_AWAY, SURFACES, HIGHEST, SLICES = "Cut-away", "Surfaces", "Highest RI", "Slices"


class Volume:
    """A tomogram, where it came from, and how its values spread.

    `key` names the cell by its file's contents. `strokes` are those that were kept for it.
    """

    def __init__(self, tomogram: Tomogram, path: Path, inputs: dict[str, Any], key: str) -> None:
        self.tomogram, self.path, self.inputs, self.key = tomogram, path, inputs, key
        self.strokes = kept_strokes(key)
        ri, medium = tomogram.ri, tomogram.medium_index
        self.counts, self.edges = np.histogram(ri, HISTOGRAM_BINS)
        self.scale = RiScale.of(ri, medium)


@dataclass(frozen=True, eq=False)
class Rejected:
    """A cell whose views give no volume, as measured in 2D."""

    cell: CellResult
    reason: str


class TomogramState:
    """`volume`, then `outline` (at the level alone), then `measured` (with the corrections)."""

    changed = Signal()
    arrived = Signal()
    brush_wanted = Signal(str, str)  # "paint" or "erase", and the part
    point_changed = Signal()
    rendering_wanted = Signal()

    def __init__(self, jobs: Jobs, holograms: HologramState) -> None:
        self.making, self.measuring, self.saving = jobs.new(), jobs.new(), jobs.new_save()
        self._warming_up = jobs.new()
        jobs.add_unsaved_check(self._unsaved_work)
        self._holograms = holograms
        self.angles: Path | None = None
        self.algorithm, self.axis = DEFAULT_ALGORITHM, ""  # no axis: find it
        self.spheres = self.bands = False
        self.view = CUT_AWAY
        self.point: Point = (0, 0, 0)  # where the slices and the cut meet
        self.rejected: Rejected | None = None
        self._unsaved: dict[str, Corrections] = {}  # by key, if they could not be written
        self.volume: Volume | None = None
        self.level: float | None = None
        self.outline: Segmentation | None = None
        self.corrections: Corrections | None = None
        self.masks: dict[str, np.ndarray] = {}  # each part, with the corrections
        self._found: Found | None = None
        self._found_in: np.ndarray | None = None  # the cell's mask at that time
        self.measured: Measured | None = None
        self._outline_level: float | None = None
        holograms.opened.connect(self._warm_up)
        holograms.closed.connect(self._forget_angles)
        holograms.outdated.connect(self.discard)
        holograms.alpha_changed.connect(self.measure)

    @property
    def mask(self) -> np.ndarray | None:
        return self.masks.get(CELL)

    @property
    def scale(self) -> RiScale:
        assert self.volume is not None
        return replace(self.volume.scale, bands=self.bands)

    @property
    def shows_slices(self) -> bool:
        return self.view == SLICES and self.volume is not None

    def set_view(self, view: str) -> None:
        self.view = view
        self.rendering_wanted.emit()
        self.changed.emit()

    def set_bands(self, bands: bool) -> None:
        self.bands = bands
        self.changed.emit()

    def set_point(self, point: Iterable[float]) -> None:
        if self.volume is not None:
            last = np.subtract(self.volume.tomogram.ri.shape, 1)
            z, y, x = map(int, np.clip(list(point), 0, last))
            self.point = z, y, x
            self.point_changed.emit()

    def take_brush(self, mode: str, part: str) -> None:
        if self.view == SLICES:  # which would cover the brush
            self.view = CUT_AWAY
        self.brush_wanted.emit(mode, part)
        self.changed.emit()

    def obstacle(self) -> str:
        """Why no tomogram can be made yet."""
        holograms = self._holograms
        if holograms.recording is None:
            return "Open a series of one rolling cell: drop its holograms or phase maps on napari."
        if len(holograms.recording) == 1:
            return "This file has one frame. A tomogram needs a series of one rolling cell."
        if holograms.source is None:
            return "A tomogram needs the phase, which is not ready. See the Holograms dock."
        if missing := holograms.source.optics.missing():
            return f"Give the {' and the '.join(missing)} in the Holograms dock."
        return ""

    def recovers_angles(self) -> bool:
        recording = self._holograms.recording
        return recording is not None and recording.angles is None and self.angles is None

    def set_angles(self, path: Path | None) -> None:
        self.angles = path
        self.discard()
        if path is not None and (recording := self._holograms.recording) is not None:
            self.making.start("Reading", lambda _: angles_for(recording, path), lambda _: None)

    def set_method(self, algorithm: str, axis: str) -> None:
        if (algorithm, axis) != (self.algorithm, self.axis):
            self.algorithm, self.axis = algorithm, axis
            self._discard_reconstruction()

    def set_spheres(self, spheres: bool) -> None:
        if spheres != self.spheres:
            self.spheres = spheres
            self._discard_reconstruction()

    def _discard_reconstruction(self) -> None:
        """A tomogram that was opened without a recording stays, as none can be made anew."""
        if self._holograms.recording is not None:
            self.discard()

    def discard(self) -> None:
        self.volume = self.outline = self.corrections = self.measured = None
        self.masks, self.rejected, self._found, self._found_in = {}, None, None, None
        self.level = self.saving.saved = None
        if self.saving.error:
            self.saving.cancel()
        self.making.cancel()
        self.measuring.cancel()
        self.changed.emit()

    def reconstruct(self) -> None:
        source, angles = self._holograms.source, self.angles
        algorithm, axis = self.algorithm, self.axis or None
        if source is None:
            return

        spheres, alpha = self.spheres, self._holograms.alpha_ml_per_g

        def work(progress: Progress) -> Volume | Rejected:
            try:
                tomogram = make_tomogram(
                    source, angles, algorithm, spheres=spheres, axis=axis, progress=progress
                )
            except RollError as error:
                cell, count = measure_in_2d(source, alpha)
                if count != 1:
                    raise
                cell.status = error.status
                cell.values["dry_mass_pg"] = cell.values["dry_mass_2d_pg"]
                return Rejected(cell, str(error))
            recording, inputs = source.recording, {**source.inputs, "angles": angles}
            return Volume(tomogram, recording.path, inputs, fingerprint_for_store(recording))

        def done(result: Volume | Rejected) -> None:
            if isinstance(result, Volume):
                self.take(result)
            else:
                self.rejected = result

        self.discard()
        self.making.start("Reconstructing", work, done)

    def load(self, path: Path) -> None:
        """Open a saved tomogram with the α, level and corrections that it was saved with."""

        def work(progress: Progress) -> tuple[Volume, dict[str, Any]]:
            tomogram = read_tomogram(path)
            volume = Volume(tomogram, path, {"tomogram": path}, files_fingerprint([path]))
            analysis = (tomogram_record(path) or {}).get("analysis", {})
            if volume.strokes is None:
                volume.strokes = Corrections.from_record(analysis.get("brush"), tomogram.ri.shape)
            return volume, analysis

        def done(result: tuple[Volume, dict[str, Any]]) -> None:
            volume, analysis = result
            if "alpha_ml_per_g" in analysis:
                self._holograms.set_alpha(analysis["alpha_ml_per_g"])
            self.take(volume, analysis.get("level"))

        self.discard()
        self.making.start("Opening", work, done)

    def save(self, folder: Path) -> None:
        """Write the volume and the readouts on screen, with the corrections that gave them."""
        volume, measured, corrections = self.volume, self.measured, self.corrections
        if volume is None or measured is None or corrections is None:
            return
        level, alpha = self.level, self._holograms.alpha_ml_per_g

        def work(progress: Progress) -> None:
            brush = corrections.record() if corrections.count else None
            save_tomogram(
                folder,
                volume.tomogram,
                measured.readouts,
                measured.inclusions,
                inputs=volume.inputs,
                settings={"level": level, "level_used": measured.surface.level, "brush": brush},
                alpha_ml_per_g=alpha,
                overwrite=True,
            )

        def done(_: None) -> None:
            if self._unsaved.get(volume.key) is corrections:
                del self._unsaved[volume.key]
            if measured is not self.measured:  # the readouts on screen are not the saved ones
                self.saving.saved = None

        self.saving.save(folder, work, done)

    def set_level(self, level: float | None) -> None:
        if level != self.level:
            self.level = level
            self.measure()

    def paint(self, mask: np.ndarray, part: str = CELL) -> None:
        """Take a part's mask as the brush has left it."""
        if self.outline is None or self.corrections is None or part not in self.masks:
            return
        if not np.array_equal(mask, self.masks[part]):
            found = self._found
            outline = self.outline.mask if part == CELL or found is None else found.outline(part)
            self.corrections, self.masks[part] = self.corrections.painted(outline, mask, part), mask
            self._keep_strokes()
            self.measure()

    def discard_corrections(self) -> None:
        if self.volume is not None:
            self.corrections = Corrections.from_record(None, self.volume.tomogram.ri.shape)
            self._keep_strokes()
            if self.outline is not None:
                self.masks[CELL] = self.outline.mask
            self._show_parts()
            self.measure()

    def measure(self) -> None:
        volume, outline, level, mask = self.volume, self.outline, self.level, self.mask
        if self.rejected is not None:  # its dry mass is that of another α
            self.discard()
        if volume is None or (corrections := self.corrections) is None:
            return
        tomogram, alpha = volume.tomogram, self._holograms.alpha_ml_per_g
        known = self._found if mask is self._found_in else None

        def outlined(found: Segmentation) -> None:
            assert self.corrections is not None
            if self.outline is None:
                self.point = middle_of(found.mask)
            self.outline, self._outline_level = found, level
            self.masks[CELL] = self.corrections.over(found.mask)
            self.measure()

        def work(progress: Progress) -> tuple[Found, Measured]:
            assert outline is not None
            if (found := known) is None:
                painted = corrections.strokes[CELL].any()
                surface = segment(tomogram, outline.level, mask) if painted else outline
                progress(0, 0)
                found = Found.inside(tomogram, surface)
            return found, Measured.of(tomogram, found, corrections, alpha, volume.edges)

        def done(result: tuple[Found, Measured]) -> None:
            (self._found, self.measured), self._found_in = result, mask
            self._show_parts()
            self.changed.emit()

        self.measured = self.saving.saved = None
        if outline is None or level != self._outline_level:
            self.measuring.start(
                "Finding the surface", lambda _: segment(tomogram, level), outlined
            )
        else:
            self.measuring.start("Measuring", work, done)
        self.changed.emit()

    def _show_parts(self) -> None:
        if self._found is not None and self.corrections is not None:
            for part in (NUCLEUS, INCLUSIONS):
                self.masks[part] = self.corrections.over(self._found.outline(part), part)

    def take(self, volume: Volume, level: float | None = None) -> None:
        """Show and measure this volume."""
        shape = volume.tomogram.ri.shape
        kept = self._unsaved.get(volume.key, volume.strokes)
        self.corrections = kept.resized(shape) if kept else Corrections.from_record(None, shape)
        self.volume, self.level = volume, level
        self.point = shape[0] // 2, shape[1] // 2, shape[2] // 2
        self.measure()
        self.arrived.emit()

    def _keep_strokes(self) -> None:
        assert self.volume is not None and self.corrections is not None
        try:
            keep_strokes(self.volume.key, self.corrections)
        except HolotomoError as error:
            self._unsaved[self.volume.key] = self.corrections
            self.saving.fail(f"Your brush strokes are not saved yet. {error}")
        else:
            if self._unsaved.pop(self.volume.key, None):
                self.saving.cancel()

    def _unsaved_work(self) -> str:
        return "Some brush strokes could not be saved." if self._unsaved else ""

    def _warm_up(self) -> None:
        """While the user types the optics, so that the first tomogram does not wait for it."""
        recording, kind = self._holograms.recording, self._holograms.kind
        if recording is None or kind not in (OFF_AXIS, PHASE) or self._warming_up.doing:
            return
        if len(recording) >= FEWEST_FRAMES or recording.path.is_dir():  # a folder may grow
            self._warming_up.start("Preparing", warm_up_tomography, lambda _: None)

    def _forget_angles(self) -> None:
        self.spheres = False  # the next file may hold a cell
        self.set_angles(None)
