"""Analysing a flow video without loading torch into the window's process."""

from functools import partial
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import OutputExistsError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.learning import run
from napari_holotomo.workflows.population import OnCell, analyse_recording
from napari_holotomo.workflows.settings import AnalysisSettings


def analyse(
    recording: Recording,
    folder: Path,
    optics: Optics,
    settings: AnalysisSettings,
    overwrite: bool,
    progress: Progress,
    on_cell: OnCell,
) -> str:
    """Run `analyse_recording`. Return "", or a description of the results that it would replace.

    A run on a graphics card gets a process of its own.
    """
    options: dict[str, Any] = {"folder": folder, "optics": optics, "settings": settings}
    options |= {"overwrite": overwrite, "keep_finished": not overwrite}
    if settings.device in ("auto", "cpu"):
        return _analyse(recording, progress=progress, on_cell=on_cell, **options)
    task = partial(_analyse_files, recording.files, **options)
    return run.call(task, progress=progress, callbacks={"on_cell": on_cell})


def input_file(record: dict[str, Any], role: str) -> Path | None:
    """The file that a run used as its "detector" or "reference", if it used one."""
    name = record.get("inputs", {}).get(role, {}).get("path")
    return Path(name) if name else None


def _analyse(recording: Recording, **options: Any) -> str:
    try:
        analyse_recording(recording, **options)
    except OutputExistsError as error:
        return error.conflict
    return ""


def _analyse_files(files: list[Path], **options: Any) -> str:
    with open_recording(files) as recording:
        return _analyse(recording, **options)
