"""Analysing a flow video without loading torch into the window's process."""

import multiprocessing
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Cancelled, Progress
from napari_holotomo.io.recordings.acquisition import behind_text, open_acquisition
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.learning import run
from napari_holotomo.workflows.analysis import OnCell
from napari_holotomo.workflows.population import analyse_recording
from napari_holotomo.workflows.settings import AnalysisSettings

# Told how the following goes, and the camera's newest frame if there is a new one.
OnState = Callable[[str, np.ndarray | None], None]

_REPORT_S = 0.2
_PAUSE_S = 3
_WAITING = "Waiting for the camera. If the recording is over, click Stop following."


def analyse(
    recording: Recording,
    folder: Path,
    optics: Optics,
    settings: AnalysisSettings,
    overwrite: bool,
    progress: Progress,
    on_cell: OnCell,
    stop: threading.Event | None,
    on_state: OnState,
) -> str:
    """Run `analyse_recording`. Return "", or a description of the results that it would replace.

    With `stop`, the recording's folder is followed, and `on_state` is told how that goes.
    A run on a graphics card gets a process of its own.
    """
    options: dict[str, Any] = {"folder": folder, "optics": optics, "settings": settings}
    options |= {"overwrite": overwrite, "keep_finished": not overwrite}
    callbacks: dict[str, Any] = {"on_cell": on_cell}
    is_here = settings.device in ("auto", "cpu")
    if stop is None and is_here:
        return _analyse(recording, progress=progress, **callbacks, **options)
    if stop is None:
        task = partial(_analyse_files, recording.files, **options)
        return run.call(task, progress=progress, callbacks=callbacks)
    callbacks["on_state"] = on_state
    if is_here:
        return _follow(recording.path, stop, progress=progress, **callbacks, **options)
    with multiprocessing.get_context("spawn").Manager() as manager:
        shared_stop = manager.Event()

        def pass_on_stop(done: int, total: int) -> None:
            if stop.is_set():
                shared_stop.set()
            progress(done, total)

        task = partial(_follow, recording.path, shared_stop, **options)
        return run.call(task, progress=pass_on_stop, callbacks=callbacks)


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


def _follow(
    path: Path, stop: threading.Event, progress: Progress, on_state: OnState, **options: Any
) -> str:
    """Only the user ends it, as a camera may pause for any time."""
    next_report = last_frame_at = 0.0
    shown = 0
    is_left = False

    def report(done: int, total: int) -> None:
        nonlocal next_report, last_frame_at, shown, is_left
        if is_left:
            return
        try:
            progress(0, 0)  # nobody knows the total
        except Cancelled:
            if done < len(acquisition):
                raise
            # The user has gone on to another file. Only the last cells are left, so finish them.
            is_left = True
            acquisition.stop()
            return
        if (now := time.monotonic()) < next_report:
            return
        next_report, count, newest = now + _REPORT_S, len(acquisition), None
        if count > shown:
            shown, last_frame_at = count, now
            with suppress(HolotomoError, OSError):  # the run itself counts bad frames
                newest = acquisition.frames[count - 1]
        done = min(done, count)
        if done == count and now - last_frame_at > _PAUSE_S:
            on_state(_WAITING, newest)
        else:
            behind = behind_text(count - done, acquisition.seconds_behind(done))
            on_state(f"Frame {done:,}. {behind}.", newest)

    with open_acquisition(path, stop=stop, progress=progress) as acquisition:
        return _analyse(acquisition, progress=report, **options)
