"""From a recording to a results folder, with a row for each cell. A run can be resumed."""

import logging
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo import __version__
from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, Optics, check_alpha
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.flow.cell import CellResult, analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.flow.tracks import Track
from napari_holotomo.holography.methods import ModelChoice, chosen_model, model_input, model_record
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import input_files, provenance
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.writer import FinishedCell, ResultsWriter, writing_results
from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.detector.files import (
    Detector,
    DetectorChoice,
    load_detector,
    require_extra,
)
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.reconstruct import check_algorithm
from napari_holotomo.workflows.cells import columns_of, fallback_total, finished_cell
from napari_holotomo.workflows.kinds.flow import is_flow_video
from napari_holotomo.workflows.phase import PhaseSource, Reference, load_reference
from napari_holotomo.workflows.series import NO_CELLS, analyse_series
from napari_holotomo.workflows.stamps import digest_of, fingerprint_of, stamp_of
from napari_holotomo.workflows.tomogram import angles_for
from napari_holotomo.workflows.tracking import follow_cells, trail_of

# Called on the caller's thread with a cell's row, and its track as rows (frame, y, x).
OnCell = Callable[[Row, np.ndarray], None]

LOST_WORKER_WAIT_S = 30  # a lost worker's task takes a moment to let go of its folder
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


def analyse_recording(
    recording: Recording,
    folder: PathLike,
    optics: Optics | None = None,
    *,
    tomograms: bool = True,
    flow: bool | None = None,
    angles: PathLike | ArrayLike | None = None,
    axis: str | None = None,
    algorithm: str = "rytov",
    alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G,
    method: str = "classical",
    model: ModelChoice = None,
    detector: DetectorChoice | None = None,
    device: str = "auto",
    reference: Reference = None,
    overwrite: bool = False,
    keep_finished: bool = False,
    threads: int | None = None,
    progress: Progress = no_progress,
    on_cell: OnCell = lambda row, path: None,
) -> Run:
    """Measure every cell of a flow video, or the one cell of a series, into `folder`.

    `flow` overrules which of the two it is taken for. Without `tomograms`, cells are measured in
    2D. `angles` and `axis` are for a series. An interrupted run goes on when it is
    called again; with `keep_finished`, its finished results are no obstacle either. `on_cell` is
    told of each cell once it is on disk, first of those from the interrupted run. With the method
    "can", `model` replaces the bundled network. A `detector`, a Mask R-CNN, finds a flow video's
    cells in place of the built-in one.
    """
    optics = recording.optics_with(optics)
    network = chosen_model(method, model)
    if recording.kind == "phase":  # no network will run, so the record names none
        method, model, network = "classical", None, None
    analysis = {"tomograms": tomograms, "algorithm": algorithm, "method": method, "device": device}
    analysis |= {"alpha_ml_per_g": alpha_ml_per_g, **model_record(network)}
    if detector is not None:
        require_extra()
        detector = load_detector(detector)
        analysis["detector"] = detector.title
    with about(recording.path):
        if detector is not None:
            if flow is False or angles is not None or recording.kind == "phase":
                raise HolotomoError(
                    "A detector is for a flow video of holograms, which takes no angles. Leave "
                    "it out for a series of one cell."
                )
            flow = True
        check_analysis(algorithm, alpha_ml_per_g)
        where = Device(device)
        analysis["device"] = where.name
        optics.require("A tomogram" if tomograms else "Measuring cells")
        if flow and (recording.kind == "phase" or angles is not None):
            raise HolotomoError(
                "A flow video is of holograms, and takes no angles. Analyse it as one cell."
            )
    given = {"reference": reference, "angles": angles}
    companions = {role: p for role, p in given.items() if isinstance(p, str | os.PathLike)}
    companions |= model_input(model)
    if detector is not None and detector.path is not None:
        companions["detector"] = detector.path
    radians = None if flow else angles_for(recording, angles)
    others = input_files({"reference": companions.get("reference")})
    job: dict[str, Any] = {
        "version": __version__,
        "recording": fingerprint_of(recording),
        "stamp": stamp_of(recording.files + others),
        "angles": radians is not None and digest_of(radians),
        "reference": reference is not None and (bool(others) or digest_of(np.asarray(reference))),
        **{"flow": flow, "axis": axis, **asdict(optics), **analysis},
        "device": where.for_arrays,
    }
    with writing_results(
        folder,
        job,
        overwrite=overwrite,
        inputs=recording.files + input_files(companions),
        keep_finished=keep_finished,
        wait_s=LOST_WORKER_WAIT_S if keep_finished else 1,
    ) as writer:
        inputs = {"recording": recording.path, **companions}
        work = _Work(
            recording, optics, writer, inputs, analysis, job["recording"], on_cell, network
        )
        for row, trail in results.read_cells(writer.work_folder) if writer.resumed else ():
            on_cell(row, trail.path)
        if not (writer.resumed and results.is_finished(writer.work_folder)):
            chosen = flow is not None or radians is not None
            if writer.resumed:
                flow = writer.record["flow"]
            elif not chosen:
                flow = is_flow_video(recording, optics, progress)
            if flow:
                work.follow(reference, detector, threads, progress)
            elif not writer.done:
                work.one_cell(radians, axis, reference, chosen, progress)
            rows = results.read_rows(writer.work_folder)
            writer.finish(columns_of(rows), rows, cells=len(rows), **fallback_total(rows))
        return Run.of(folder, len(writer.done))


def check_analysis(algorithm: str, alpha_ml_per_g: float) -> None:
    """Refuse now what would otherwise fail for every cell."""
    check_alpha(alpha_ml_per_g)
    check_algorithm(algorithm)


@dataclass
class _Work:
    recording: Recording
    optics: Optics
    writer: ResultsWriter
    inputs: dict[str, Any]
    analysis: dict[str, Any]
    fingerprint: str
    on_cell: OnCell
    model: Model | None

    def follow(
        self,
        reference: Reference,
        detector: Detector | None,
        threads: int | None,
        progress: Progress,
    ) -> None:
        recording, writer = self.recording, self.writer
        if recording.path.is_dir() and recording.path.samefile(writer.folder):
            raise HolotomoError(
                f"{writer.folder}: Results would mix with the frames here. Choose another folder."
            )
        stamp = stamp_of(recording.files)
        if isinstance(reference, str | os.PathLike):
            reference = load_reference(reference, recording)
        with about(recording.path):
            video = FlowVideo(
                recording.frames, self.optics, reference, detector, self.analysis["device"]
            )
        follow_cells(
            video,
            self._analyse,
            lambda cell: self._deliver(cell, {}, flow=True),
            skip=writer.done,
            threads=threads or min(os.cpu_count() or 1, _MOST_THREADS),
            progress=progress,
        )
        # Frames that could not be read only because the file went away are no bad frames.
        if recording.closed or stamp != stamp_of(recording.files):
            raise HolotomoError(
                f"{recording.path}: It changed or went away during the run. Run it again."
            )
        if not writer.begun:
            raise HolotomoError(f"{recording.path}: {NO_CELLS}")
        writer.record |= {"bad_frames": video.bad_frames, "direction_deg": video.direction_deg}

    def one_cell(
        self,
        angles: np.ndarray | None,
        axis: str | None,
        reference: Reference,
        chosen: bool,
        progress: Progress,
    ) -> None:
        options = {name: self.analysis[name] for name in ("method", "device")}
        source = PhaseSource(self.recording, self.optics, reference, model=self.model, **options)
        guessed = not chosen and self.recording.kind == "holograms"
        with about(self.recording.path):
            result = analyse_series(source, angles, axis, self.analysis, guessed, progress)
        frames = 0, len(source) - 1
        cell = finished_cell(0, frames, result, inputs=self.inputs, analysis=self.analysis)
        settings = result.tomogram.settings if result.tomogram else {"phase": source.settings}
        self._deliver(cell, settings, flow=False)

    def _analyse(self, track: Track, progress: Progress) -> FinishedCell:
        def finished(result: CellResult) -> FinishedCell:
            frames = int(track.first_frame), int(track.last_frame)
            details: dict[str, Any] = {"inputs": self.inputs, "analysis": self.analysis}
            return finished_cell(track.number, frames, result, trail_of(track), **details)

        options: dict[str, Any] = self.analysis | {"model": self.model}
        options["tomogram"] = options.pop("tomograms")
        options.pop("detector", None)
        try:
            return finished(analyse_cell(track, self.optics, progress=progress, **options))
        except Exception as error:  # one bad cell never stops a run
            logging.getLogger(__name__).warning("Cell %d failed", track.number, exc_info=True)
            return finished(CellResult(f"analysis failed ({type(error).__name__})"))

    def _deliver(self, cell: FinishedCell, settings: dict[str, Any], flow: bool) -> None:
        if not self.writer.begun:
            settings = settings | {"recording": self.fingerprint}
            details = {"optics": self.optics, "settings": settings, "analysis": self.analysis}
            notes = settings.get("notes", self.recording.notes)
            self.writer.begin(provenance("cells", self.inputs, flow=flow, notes=notes, **details))
        self.writer.add(cell)
        self.on_cell(cell.row, cell.trail.path)
