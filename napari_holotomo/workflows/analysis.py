"""One run under way: analyse the cells of a recording, and store each as it is finished."""

import logging
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, MachineError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.flow.tracks import Track
from napari_holotomo.io.provenance import provenance
from napari_holotomo.io.recordings.acquisition import Acquisition
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.writer import (
    FinishedCell,
    ResultsWriter,
)
from napari_holotomo.workflows.cells import columns_of, fallback_total, finished_cell
from napari_holotomo.workflows.phase import PhaseSource, load_reference
from napari_holotomo.workflows.series import NO_CELLS, analyse_series
from napari_holotomo.workflows.settings import (
    AnalysisSettings,
)
from napari_holotomo.workflows.stamps import (
    frame_marks,
    stamp_of,
)
from napari_holotomo.workflows.tracking import UncopiedFrames, follow_cells, trail_of

# Called on the caller's thread with a cell's row, and its track as rows (frame, y, x).
OnCell = Callable[[Row, np.ndarray], None]

_MOST_THREADS = 6  # each holds a cell's holograms and volume, and uses further cores itself


@dataclass
class Analysis:
    """One run under way. `failures` holds the cause for each cell that must be tried again."""

    recording: Recording
    optics: Optics
    settings: AnalysisSettings
    writer: ResultsWriter
    inputs: dict[str, Any]
    fingerprint: str
    on_cell: OnCell
    is_followed: bool = False
    failures: dict[int, str] = field(default_factory=dict)

    def reopen(self) -> None:
        """Go on after an end. The cells that the end cut off are followed and measured again."""
        record = self.writer.record
        if (first_cell := record.get("final_cells")) is not None:
            self.writer.reopen(first_cell)
            del record["final_cells"]
            self.writer.write_record()

    def run_flow_video(self, threads: int | None, progress: Progress) -> None:
        recording, writer, reference = self.recording, self.writer, self.settings.reference
        if recording.path.is_dir() and recording.path.samefile(writer.folder):
            raise HolotomoError(
                f"{writer.folder}: Results would mix with the frames here. Choose another folder."
            )
        stamp = stamp_of(recording.files)
        if isinstance(reference, str | os.PathLike):
            reference = load_reference(reference, recording)
        acquisition = recording if isinstance(recording, Acquisition) else None

        def report(done: int, total: int) -> None:
            if acquisition is not None:
                acquisition.refresh()  # also while we are behind, so that it shows
            progress(done, total)

        with about(recording.path):
            video = FlowVideo(
                UncopiedFrames(recording.frames),
                self.optics,
                reference,
                self.settings.detector,
                self.settings.device,
                (lambda: False) if acquisition is None else acquisition.wait_for_frames,
                report,
            )

        hashes: dict[int, int] = {}  # by which labels find their frames in a changed video
        writer.frame_hashes = hashes
        video.on_frame = lambda index, image: hashes.update({index: results.frame_hash(image)})

        def deliver(cell: FinishedCell) -> None:
            self._begin({}, flow=True)
            if self.is_followed and cell.row["cell"] >= video.final_cells:
                writer.record["final_cells"] = video.final_cells
                writer.write_record()  # first, or after a kill this cell would pass for whole
            self._deliver(cell)

        follow_cells(
            video,
            self._analyse,
            deliver,
            skip=writer.done,
            threads=threads or min(os.cpu_count() or 1, _MOST_THREADS),
            progress=report,
        )
        # Frames that could not be read only because the file went away are no bad frames.
        if recording.closed or (acquisition is None and stamp != stamp_of(recording.files)):
            raise HolotomoError(
                f"{recording.path}: It changed or went away during the run. Run it again."
            )
        if not writer.begun and not self.failures:
            raise HolotomoError(f"{recording.path}: {NO_CELLS}")
        writer.record |= {"bad_frames": video.bad_frames, "direction_deg": video.direction_deg}
        if self.is_followed:
            writer.record |= {"frames": len(recording), "final_cells": video.final_cells}
            writer.record |= {"frame_marks": frame_marks(recording), "notes": recording.notes}

    def run_series(self, angles: np.ndarray | None, chosen: bool, progress: Progress) -> None:
        settings = self.settings
        source = PhaseSource(
            self.recording,
            self.optics,
            settings.reference,
            method=settings.method,
            model=settings.model,
            device=settings.device,
        )
        guessed = not chosen and self.recording.kind == "holograms"
        with about(self.recording.path):
            result = analyse_series(source, angles, settings, guessed, progress)
        frames = 0, len(source) - 1
        cell = finished_cell(0, frames, result, inputs=self.inputs, analysis=settings.record())
        details = result.tomogram.settings if result.tomogram else {"phase": source.settings}
        self._begin(details, flow=False)
        self._deliver(cell)

    def finish(self) -> None:
        """Write the table, and then raise if cells failed. A failure never replaces results."""
        writer, failures = self.writer, dict(sorted(self.failures.items()))
        if writer.begun and not (failures and writer.replaces):
            rows = results.read_rows(writer.work_folder)
            # So that the table itself shows what it lacks.
            missing = [{"cell": n, "status": f"failed: {why}"} for n, why in failures.items()]
            table = sorted([*rows, *missing], key=lambda row: row["cell"])
            details = {"cells": len(rows), "failed": failures, **fallback_total(rows)}
            writer.finish(columns_of(rows), table, **details)
        if failures:
            kept = "The other cells are kept"
            if writer.replaces:
                kept = "The earlier results stay until all cells are done"
            raise MachineError(
                f"{writer.folder}: {len(failures):,} of the cells could not be analysed. "
                f"{failures[min(failures)]} {kept}. Run it again for the missing ones."
            )

    def _analyse(self, track: Track, progress: Progress) -> FinishedCell | None:
        """None if the computer or a library failed. That is no result, so it is not stored."""
        settings = self.settings
        try:
            result = analyse_cell(
                track,
                self.optics,
                tomogram=settings.tomograms,
                algorithm=settings.chosen_algorithm,
                spheres=settings.spheres,
                alpha_ml_per_g=settings.alpha_ml_per_g,
                method=settings.method,
                model=settings.model,
                device=settings.device,
                progress=progress,
            )
            frames = int(track.first_frame), int(track.last_frame)
            return finished_cell(
                track.number,
                frames,
                result,
                trail_of(track),
                inputs=self.inputs,
                analysis=settings.record(),
            )
        except Exception as error:  # the other cells go on
            logging.getLogger(__name__).warning("Cell %d failed", track.number, exc_info=True)
            self.failures[int(track.number)] = _failure_text(error)
            return None

    def _begin(self, settings: dict[str, Any], flow: bool) -> None:
        if not self.writer.begun:
            settings = settings | {"recording": self.fingerprint}
            details: dict[str, Any] = {
                "optics": self.optics,
                "settings": settings,
                "analysis": self.settings.record(),
            }
            if flow and (marks := frame_marks(self.recording)):
                details |= {"frame_marks": marks, "followed": self.is_followed}
            notes = settings.get("notes", self.recording.notes)
            self.writer.begin(provenance("cells", self.inputs, flow=flow, notes=notes, **details))

    def _deliver(self, cell: FinishedCell) -> None:
        self.writer.add(cell)
        self.on_cell(cell.row, cell.trail.path)


def _failure_text(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "The computer ran out of memory, so close other programs."
    if isinstance(error, HolotomoError):
        return str(error)
    return f"There was an unexpected error ({type(error).__name__}: {error}). Please report it."
