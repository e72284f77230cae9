"""The file from which interrupted training resumes: safetensors, beside the model to come."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.numpy

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.learning.detector.files import Detector, load_detector
from napari_holotomo.learning.weight_files import BAD_FILE_ERRORS, Weights

_KEY = "napari-holotomo-checkpoint"
_FORMAT_VERSION = 1


class Checkpoint(NamedTuple):
    """`job` identifies the inputs and settings. `state` is all else that resuming needs."""

    job: dict[str, Any]
    arrays: Weights
    state: dict[str, Any]

    @classmethod
    def of_detector(cls, job: dict[str, Any], detector: Detector) -> "Checkpoint":
        state = {
            "backbone": detector.backbone,
            "pixel_size_um": detector.pixel_size_um,
            "record": detector.record,
        }
        return cls(job, detector.weights, state)


def checkpoint_of(output: PathLike) -> Path:
    """The path of the checkpoint for a model that will be saved as `output`."""
    return Path(f"{Path(output)}.checkpoint")


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    header = {
        "format_version": _FORMAT_VERSION,
        "job": checkpoint.job,
        "course": checkpoint.state,
        "digest": _digest(checkpoint.arrays),
    }
    with atomic_outputs([path], overwrite=True) as (draft,):
        draft.write_bytes(safetensors.numpy.save(checkpoint.arrays, {_KEY: json.dumps(header)}))


def load_checkpoint(path: Path, job: dict[str, Any], overwrite: bool) -> Checkpoint | None:
    """Return what was saved for this `job`, or None if training must start anew.

    A file that is damaged, or of another job, raises an error unless `overwrite` is set.
    """
    if not path.exists():
        return None
    problem = "This checkpoint is damaged"
    with suppress(HolotomoError, *BAD_FILE_ERRORS):
        checkpoint = _read(path)
        if checkpoint is not None and checkpoint.job == job:
            return checkpoint
        problem = "This unfinished training had other recordings, settings or another version"
    if not overwrite:
        raise OutputExistsError.of(
            f"{path}: {problem}", "Choose another name for the model, or start anew"
        )
    return None


def _read(path: Path) -> Checkpoint | None:
    """Return None for a format version that is not known."""
    with safetensors.safe_open(path, "np") as file:
        if _KEY not in file.metadata():
            return _read_old_detector_checkpoint(path)
        header, names = json.loads(file.metadata()[_KEY]), file.keys()
        arrays = {name: file.get_tensor(name) for name in names}
    if header["format_version"] != _FORMAT_VERSION:
        return None
    if header["digest"] != _digest(arrays):
        raise ValueError("The arrays do not match their digest.")
    # The first release named its own version in the job. An update must not end a training.
    job = {key: value for key, value in dict(header["job"]).items() if key != "version"}
    return Checkpoint(job, arrays, header["course"])


def _read_old_detector_checkpoint(path: Path) -> Checkpoint:
    """The first release saved an unfinished detector as a model file, with the job inside."""
    detector = load_detector(path)
    return Checkpoint.of_detector({"frames": detector.record["job"]}, detector)


def _digest(arrays: Weights) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()
