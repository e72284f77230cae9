"""The file from which interrupted training goes on: safetensors, beside the model to come."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.output import PathLike, atomic_outputs
from napari_holotomo.learning.weight_files import FAULTS

_KEY = "napari-holotomo-checkpoint"
_FORMAT_VERSION = 1

Arrays = dict[str, np.ndarray]


def checkpoint_of(output: PathLike) -> Path:
    return Path(f"{Path(output)}.checkpoint")


def save_checkpoint(path: Path, job: dict[str, Any], arrays: Arrays, course: Any) -> None:
    record = {"format_version": _FORMAT_VERSION, "job": job, "course": course}
    text = json.dumps(record | {"digest": _digest(arrays)})
    with atomic_outputs([path], overwrite=True) as (draft,):
        draft.write_bytes(safetensors.numpy.save(arrays, {_KEY: text}))


def load_checkpoint(path: Path, job: dict[str, Any], overwrite: bool) -> tuple[Arrays, Any] | None:
    """What was saved for this very `job`. Any other file is given up only with `overwrite`."""
    if not path.exists():
        return None
    problem = "This checkpoint is damaged"
    try:
        with safetensors.safe_open(path, "np") as file:
            record, names = json.loads(file.metadata()[_KEY]), file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
        if (record["format_version"], record["job"]) != (_FORMAT_VERSION, job):
            problem = "This unfinished training had other recordings, settings or another version"
        elif record["digest"] == _digest(arrays):
            return arrays, record["course"]
    except FAULTS:
        pass
    if not overwrite:
        raise HolotomoError(
            f"{path}: {problem}. Choose another name for the model, or start anew with --overwrite."
        )
    return None


def _digest(arrays: Arrays) -> str:
    return hashlib.sha256(b"".join(arrays[name].tobytes() for name in sorted(arrays))).hexdigest()
