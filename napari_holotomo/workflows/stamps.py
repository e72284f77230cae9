"""Fingerprints that show whether two runs had the same input."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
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


def frame_marks(recording: Recording) -> list[str]:
    """For a folder, hashes of its frames 0, 1, 3, 7 and so on. They stay as the folder grows."""
    marks = []
    for power in range(len(recording).bit_length() if recording.path.is_dir() else 0):
        marks.append("unreadable")
        with suppress(HolotomoError):
            frame = recording.frames.stored(2**power - 1)
            marks[-1] = digest_of(frame[:: 1 + len(frame) // 512].astype("<f4"))[:16]
    return marks


def same_acquisition(marks: Sequence[str], others: Sequence[str]) -> bool:
    """Whether two lists of `frame_marks` are of one folder, perhaps at different times."""
    return bool(marks and others) and all(a == b for a, b in zip(marks, others, strict=False))


def has_followed(record: Mapping[str, Any], marks: Sequence[str]) -> bool:
    """Whether the run with this record followed the folder that now has these marks."""
    return bool(record.get("followed")) and same_acquisition(record["frame_marks"], marks)


def digest_of(values: np.ndarray) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()[:32]
