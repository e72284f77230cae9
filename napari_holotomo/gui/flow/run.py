"""Analysing a flow video without loading torch into the window's process."""

from functools import partial
from pathlib import Path
from typing import Any

from napari_holotomo.core.progress import Progress
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.learning import run
from napari_holotomo.workflows.population import OnCell, analyse_recording


def analyse(recording: Recording, progress: Progress, on_cell: OnCell, **options: Any) -> None:
    """As `analyse_recording`. A run on a graphics card gets a process of its own."""
    callbacks: dict[str, Any] = {"progress": progress, "on_cell": on_cell}
    if options["device"] in ("auto", "cpu"):
        analyse_recording(recording, **callbacks, **options)
    else:
        task = partial(_analyse_files, recording.files, **options)
        run.call(task, progress=progress, callbacks={"on_cell": on_cell})


def detector_file(record: dict[str, Any]) -> Path | None:
    """Of the Mask R-CNN that found a run's cells, if one did."""
    name = record.get("inputs", {}).get("detector", {}).get("path")
    return Path(name) if name else None


def _analyse_files(files: list[Path], **options: Any) -> None:
    with open_recording(files) as recording:
        analyse_recording(recording, **options)
