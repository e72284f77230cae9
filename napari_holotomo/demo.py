"""The demo: a simulated flow video with its results, and an experiment with its report."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress, part_of
from napari_holotomo.core.threads import one_blas_thread, thread_pool
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.experiment.comparing import Question
from napari_holotomo.events.experiment.simulated import make_simulated_experiment
from napari_holotomo.events.experiment.study import open_experiment
from napari_holotomo.figures.demo_summary import draw_summary
from napari_holotomo.figures.report.page import save_report
from napari_holotomo.io.output import PathLike, check_outputs
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.writer import writing_results
from napari_holotomo.simulate.samples import SimulatedFlow, flow_video
from napari_holotomo.workflows.population import Run, analyse_recording
from napari_holotomo.workflows.simulated_rtdc import experiment_paths

VIDEO, SUMMARY = "simulated_flow.npz", "summary.png"
STUDY, REPORT = "experiment/Simulated experiment.holotomo", "experiment/report.html"


@dataclass(frozen=True)
class DemoResult:
    recording: Path
    summary: Path
    report: Path
    run: Run


def run_demo(
    folder: PathLike, *, overwrite: bool = False, progress: Progress = no_progress
) -> DemoResult:
    """Write the sample's results into `folder`, with its video, a summary and an experiment."""
    video, summary, sample = Path(folder) / VIDEO, Path(folder) / SUMMARY, flow_video()
    study, report = Path(folder) / STUDY, Path(folder) / REPORT
    # The summary comes last, so the video without it is from an interrupted demo.
    record = results.read_record(folder) or {}
    source = Path(record.get("inputs", {}).get("recording", {}).get("path", ""))
    interrupted = (not record or source.name == VIDEO) and video.is_file() and not summary.exists()
    if overwrite or not interrupted:
        with writing_results(folder, None, overwrite=overwrite) as writer:
            experiment = [study, report, *experiment_paths(study.parent).values()]
            check_outputs([video, summary, *experiment], overwrite=overwrite)
            holograms = _frames(sample, part_of(progress, 0, 40))
            writer.write(
                VIDEO, lambda path: _write(path, holograms=holograms, **asdict(sample.optics))
            )
    with open_recording(video) as recording:
        run = analyse_recording(
            recording,
            folder,
            overwrite=overwrite,
            keep_finished=not overwrite,
            progress=part_of(progress, 40, 80),
        )
        with writing_results(folder, None, overwrite=True) as writer:
            make_simulated_experiment(study, part_of(progress, 80, 90))
            _report(study, report)
            writer.write(SUMMARY, lambda path: draw_summary(path, sample, recording, run.folder))
    progress(100, 100)
    return DemoResult(video, summary, report, run)


def _report(experiment: Path, report: Path) -> None:
    """Gate the large white cells, and compare their deformation and their share."""
    with open_experiment(experiment) as study:
        gate = study.gates.put(Gate.range("area_um", 50, 160, "large white cells"))
        questions = [Question(feature, "control", gate.id) for feature in ("deform", None)]
        save_report(report, study, questions, overwrite=True)


def _write(path: Path, **arrays: Any) -> None:
    with path.open("wb") as stream:
        np.savez(stream, **arrays)  # noise does not compress


def _frames(sample: SimulatedFlow, progress: Progress) -> np.ndarray:
    video = sample.holograms
    frames = np.empty(video.shape, video.dtype)
    with one_blas_thread(), thread_pool(os.cpu_count()) as pool:
        for index, frame in enumerate(pool.map(video.__getitem__, range(len(video)))):
            frames[index] = frame
            progress(index + 1, len(video))
    return frames
