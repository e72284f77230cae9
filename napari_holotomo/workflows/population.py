"""From a recording to a results folder, with a row for each cell. A run can be resumed."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import input_files
from napari_holotomo.io.recordings.acquisition import Acquisition
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.writer import (
    resumable_jobs,
    stored_jobs,
    writing_results,
)
from napari_holotomo.learning.detector.files import (
    require_extra,
)
from napari_holotomo.learning.device import Device
from napari_holotomo.workflows.analysis import Analysis, OnCell
from napari_holotomo.workflows.kinds.flow import is_flow_video
from napari_holotomo.workflows.resuming import describe_input, followed_run
from napari_holotomo.workflows.settings import (
    DETECTOR_NEEDS_VIDEO,
    NOT_A_FLOW_VIDEO,
    AnalysisSettings,
    Job,
)
from napari_holotomo.workflows.tomogram import angles_for

LOST_WORKER_WAIT_S = 30  # a lost worker's task takes a moment to let go of its folder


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
    followed = followed_run(recording, folder)
    source = describe_input(recording, optics, settings, radians, followed)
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
        analysis = Analysis(recording, optics, settings, writer, inputs, job["recording"], on_cell)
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
