"""Tell whether a stored run was made from this input, so that it can go on."""

import time
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.provenance import input_files
from napari_holotomo.io.recordings.acquisition import Acquisition
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.io.results.writer import (
    stored_records,
)
from napari_holotomo.workflows.settings import (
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

_CATCHING_UP_S = 5  # a followed folder pauses at a gap in its files' numbers


def followed_run(recording: Recording, folder: PathLike) -> dict[str, Any]:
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


def describe_input(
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
