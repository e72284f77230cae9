"""Fingerprints that show whether two runs had the same input."""

import hashlib
from pathlib import Path

import numpy as np

from napari_holotomo.io.recordings.fingerprint import files_fingerprint
from napari_holotomo.io.recordings.recording import Recording


def fingerprint_of(recording: Recording) -> str:
    """The recording's identity. Sample data has no files, so one frame is hashed instead."""
    files = [file for file in recording.files if file.is_file()]
    return files_fingerprint(files) if files else digest_of(recording.frames[len(recording) // 2])


def stamp_of(files: list[Path]) -> str:
    """A hash of the files' sizes and times. Unlike a fingerprint, it changes with any edit."""
    found = [file.stat() for file in files if file.is_file()]
    return digest_of(np.array([(status.st_size, status.st_mtime_ns // 10**6) for status in found]))


def digest_of(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()[:32]
