"""From a recording to a results folder, with a row for each cell. A run can be resumed."""

import logging
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, MachineError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.flow.tracks import Track
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import input_files, provenance
from napari_holotomo.io.recordings.acquisition import Acquisition
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.writer import (
    FinishedCell,
    ResultsWriter,
    resumable_jobs,
    stored_jobs,
    stored_records,
    writing_results,
)
from napari_holotomo.learning.detector.files import (
    require_extra,
)
from napari_holotomo.learning.device import Device
from napari_holotomo.workflows.cells import columns_of, fallback_total, finished_cell
from napari_holotomo.workflows.kinds.flow import is_flow_video
from napari_holotomo.workflows.phase import PhaseSource, load_reference
from napari_holotomo.workflows.series import NO_CELLS, analyse_series
from napari_holotomo.workflows.settings import (
    DETECTOR_NEEDS_VIDEO,
    NOT_A_FLOW_VIDEO,
    AnalysisSettings,
    Job,
)
from napari_holotomo.workflows.stamps import (
    digest_of,
    fingerprint_of,
    frame_marks,
    has_followed,
    stamp_of,
)
from napari_holotomo.workflows.tomogram import angles_for
from napari_holotomo.workflows.tracking import UncopiedFrames, follow_cells, trail_of

# Called on the caller's thread with a cell's row, and its track as rows (frame, y, x).
OnCell = Callable[[Row, np.ndarray], None]

LOST_WORKER_WAIT_S = 30  # a lost worker's task takes a moment to let go of its folder
_CATCHING_UP_S = 5  # a followed folder pauses at a gap in its files' numbers
_MOST_THREADS = 6  # each holds a cell's holograms and volume, and uses further cores itself


@dataclass(frozen=True)
class Run:
    """A finished run. `resumed` counts the cells that were kept from an interrupted one."""

    folder: Path
    rows: list[Row]
    flow: bool
    bad_frames: list[int]
    resumed: int

    @classmethod
    def of(cls, folder: PathLike, resumed: int = 0) -> "Run":
        record, rows = results.read_record(folder) or {}, results.read_rows(folder)
        return cls(Path(folder), rows, record["flow"], record.get("bad_frames", []), resumed)

    @property
    def statuses(self) -> Counter[str]:
        return Counter(row["status"] for row in self.rows)


def no_cell_report(row: Row, track: np.ndarray) -> None:
    """Ignore a finished cell. This is the default callback."""


def analyse_recording(
    recording: Recording,
    folder: PathLike,
    optics: Optics | None = None,
    *,
    settings: AnalysisSettings | None = None,
    overwrite: bool = False,
    keep_finished: bool = False,
    threads: int | None = None,
    progress: Progress = no_progress,
    on_cell: OnCell = no_cell_report,
    **options: Any,
) -> Run:
    """Measure every cell of a flow video, or the one cell of a series, into a results folder.

    An interrupted run goes on when it is called again with the same input and settings. So does
    a run that followed a folder, if more frames have come since.

    Parameters
    ----------
    recording : Recording
        From `open_recording`, or from `open_acquisition` to follow a folder that is being written.
    folder : path
        The results folder. It gets cells.csv, and a tomogram or crops of each cell.
    optics : Optics, optional
        Values that are used in place of the file's own.
    settings : AnalysisSettings, optional
        How to analyse it.
    overwrite : bool
        Replace other results in the folder, once the new ones are complete.
    keep_finished : bool
        If the folder holds the finished results of this same analysis, return them.
    threads : int, optional
        How many cells are analysed at once. The default is one for each core, and at most six.
    progress : callable, optional
        Called with the steps done and their total. For a flow video, the steps are its frames.
    on_cell : callable, optional
        Called with each cell's row, and its track as rows (frame, y, x) in camera pixels, once
        the cell is on disk. The cells of an interrupted run come first.
    **options
        Any parameter of `AnalysisSettings`, such as `angles` or `tomograms`, in place of the
        value in `settings`.

    Returns
    -------
    Run
        Its `rows` are those of cells.csv. A cell that cannot be measured has a `status` that
        says why.

    Raises
    ------
    HolotomoError
        If the recording or the settings cannot be used, or the folder holds other results. Also
        if memory ran out or a library failed for some cells: the others are then kept, also in
        cells.csv, and the next call tries the missing ones again.
    """
    optics = recording.optics_with(optics)
    with about(recording.path):
        given = (settings or AnalysisSettings()).replace(**options)
    settings = _settings_for(recording, optics, given)
    companions = given.files()
    if settings.model is None:
        companions.pop("model", None)
    if settings.detector is not None and settings.detector.path is not None:
        companions["detector"] = settings.detector.path
    radians = None if settings.flow else angles_for(recording, settings.angles)
    followed = _followed_run(recording, folder)
    source = _describe_input(recording, optics, settings, radians, followed)
    is_following = isinstance(recording, Acquisition)
    has_grown = bool(followed) and (is_following or len(recording) > followed.get("frames", 0))
    if followed and recording.kind == "holograms" and radians is None:
        settings = settings.replace(flow=settings.flow is not False)

    def job_of(settings: AnalysisSettings) -> Job:
        job = source | settings.record() | {"flow": settings.flow, "axis": settings.axis}
        return job | {"device": Device(settings.device).for_arrays}

    may_go_on = keep_finished or (has_grown and not overwrite)
    earlier_jobs = stored_jobs(folder) if may_go_on else resumable_jobs(folder)
    settings, job = settings.resuming(earlier_jobs, job_of)
    with writing_results(
        folder,
        job,
        overwrite=overwrite,
        inputs=recording.files + input_files(companions),
        keep_finished=may_go_on,
        wait_s=LOST_WORKER_WAIT_S if keep_finished else 1,
    ) as writer:
        inputs = {"recording": recording.path, **companions}
        analysis = _Analysis(recording, optics, settings, writer, inputs, job["recording"], on_cell)
        analysis.is_followed = is_following or bool(followed)
        if has_grown and writer.resumed:
            analysis.reopen()
        for row, trail in results.read_cells(writer.work_folder) if writer.resumed else ():
            on_cell(row, trail.path)
        if not (writer.resumed and results.is_complete(writer.work_folder)):
            flow = settings.flow
            chosen = flow is not None or radians is not None
            if writer.resumed:
                flow = writer.record["flow"]
            elif not chosen:
                flow = is_flow_video(recording, optics, progress)
            if flow:
                analysis.run_flow_video(threads, progress)
            elif not writer.done:
                analysis.run_series(radians, chosen, progress)
            analysis.finish()
        return Run.of(folder, len(writer.done))


def _settings_for(
    recording: Recording, optics: Optics, given: AnalysisSettings
) -> AnalysisSettings:
    """Check the settings against this recording and computer, and load the networks."""
    if given.detector is not None:
        require_extra()
    settings = given.with_networks_loaded()
    with about(recording.path):
        if isinstance(recording, Acquisition) and settings.flow is False:
            raise HolotomoError("Only a flow video can be followed, and not a series of one cell.")
        if settings.detector is not None or isinstance(recording, Acquisition):
            settings = settings.replace(flow=True)
        if recording.kind == "phase":
            if settings.detector is not None:
                raise HolotomoError(DETECTOR_NEEDS_VIDEO)
            if settings.flow:
                raise HolotomoError(NOT_A_FLOW_VIDEO)
            settings = settings.replace(method="classical", model=None)  # no network will run
        settings = settings.replace(device=Device(settings.device).name)
        optics.require("A tomogram" if settings.tomograms else "Measuring cells")
    return settings


def _followed_run(recording: Recording, folder: PathLike) -> dict[str, Any]:
    """The record of the run in `folder` that followed this recording. Empty if there is none."""
    runs = {place: run for place, run in stored_records(folder).items() if run.get("followed")}
    marks = frame_marks(recording) if runs else []
    for place, record in runs.items():
        if has_followed(record, marks) and frames_are_in_place(recording, place):
            return record
    return {}


def frames_are_in_place(recording: Recording, folder: Path) -> bool:
    """False if a frame was deleted or put in, as that moves the last frame of the stored cells."""
    hashes = dict(results.read_frame_hashes(folder).tolist())
    if isinstance(recording, Acquisition):
        needed, deadline = max(hashes, default=0), time.monotonic() + _CATCHING_UP_S
        while len(recording) < needed and time.monotonic() < deadline and not recording.has_ended:
            recording.wait_for_frames()
        hashes.pop(len(recording), None)  # its newest frame does not count yet
    if (last := max(hashes, default=None)) is None:
        return True
    return last < len(recording) and results.frame_hash(recording.frames[last]) == hashes[last]


def _describe_input(
    recording: Recording,
    optics: Optics,
    settings: AnalysisSettings,
    radians: np.ndarray | None,
    followed: dict[str, Any],
) -> Job:
    """The part of a job that changes when its files, arrays or optics do.

    A followed folder has no lasting fingerprint. It gets a name, and is known by its frame marks.
    """
    reference = settings.reference
    files = input_files({"reference": settings.files().get("reference")})
    if followed or isinstance(recording, Acquisition):
        name, stamped = followed["job"]["recording"] if followed else uuid.uuid4().hex, files
    else:
        name, stamped = fingerprint_of(recording), recording.files + files
    return {
        "recording": name,
        "stamp": stamp_of(stamped),
        "angles": radians is not None and digest_of(radians),
        "reference": reference is not None and (bool(files) or digest_of(np.asarray(reference))),
        **asdict(optics),
    }


@dataclass
class _Analysis:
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
