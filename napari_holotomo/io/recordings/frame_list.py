"""The name and the content of each frame of a recording, read only when asked for."""

import base64
import hashlib
import io
import os
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.imports import collector_paused
from napari_holotomo.io.listing import in_counted_order, natural_key
from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.fingerprint import files_fingerprint
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.images import read_image
from napari_holotomo.io.recordings.picture_folder import names_within, spread
from napari_holotomo.io.recordings.recording import VIDEO_SUFFIXES, Recording

UNREAD = 0  # in place of a digest
_QUICK_FRAMES, _QUICK_BYTES = 2000, 2**26
_VIDEO_BLOCKS = 256
_THUMBNAIL_PX = 12


def short_hash(content: bytes) -> int:
    """A hash of 63 bits. Stored labels depend on it, so it must never change."""
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little") >> 1


def pack(numbers: Sequence[int] | np.ndarray) -> str:
    return base64.b64encode(np.asarray(numbers, "<i8").tobytes()).decode()


def unpack(text: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(text), "<i8")


def fingerprint_for_store(recording: Recording) -> str:
    """The recording's fingerprint. It uses the file order of version 1, to find those stores."""
    files = _version_1_files(recording) if recording.files else []
    with suppress(FileNotFoundError):  # asking each file whether it is there takes long
        if files:
            return files_fingerprint(files)
    files = [file for file in files if file.is_file()]
    if not files:  # a sample, which is in memory
        return hashlib.sha256(recording.frames[len(recording) // 2].tobytes()).hexdigest()[:32]
    return files_fingerprint(files)


class FrameList:
    """The name, size and hash (digest) of each frame of a recording.

    A frame that is a file is hashed by its bytes. Any other frame is hashed by its pixels, is named
    by its number, and has a size of 0. `digests` holds the hashes computed so far. A stamp is a
    number that is quick to get, and that changes whenever the frame may have changed.
    """

    def __init__(self, recording: Recording) -> None:
        self.digests = [UNREAD] * len(recording)
        self._recording, self._frames, self._path = recording, recording.frames, recording.path
        aside = set(recording.set_aside)
        self._files = [f for f in recording.files if f not in aside] if aside else recording.files
        self.are_files = recording.path.is_dir() and len(self._files) >= len(self)
        frame_bytes = self._frames.size * self._frames.stored_dtype.itemsize
        self.are_quick_to_read = len(self) <= _QUICK_FRAMES and frame_bytes <= _QUICK_BYTES

    @cached_property
    def paths(self) -> set[str]:
        """The paths that open this recording. For an OME data set, any of its files does."""
        members = [] if self._path.is_dir() else self._files
        return {str(path.resolve()) for path in (self._path, *members)}

    def __len__(self) -> int:
        return len(self.digests)

    @cached_property
    def names(self) -> list[str]:
        if self.are_files:
            return names_within(self._path, self._files[: len(self)])
        return [str(row) for row in range(len(self))]

    @cached_property
    def rows_by_name(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.names)}

    @cached_property
    @collector_paused()
    def statuses(self) -> list[tuple[int, int]]:
        """Each frame's size in bytes and stamp."""
        if self.are_files:
            return [_file_status(file) for file in self._files[: len(self)]]
        if not self._files:  # a sample, which is in memory
            whole = fingerprint_for_store(self._recording)
        elif self._path.suffix.lower() in VIDEO_SUFFIXES:
            # The same on every computer, as another decoder may give other pixels.
            with reading(self._path):
                whole = files_fingerprint(self._files, _VIDEO_BLOCKS)
        else:
            whole = pack([_file_status(file)[1] for file in self._files])
        start = short_hash(whole.encode()) >> 1
        return [(0, start + row) for row in range(len(self))]

    @cached_property
    def version_1_rows(self) -> Sequence[int]:
        """Today's row of each frame that a store of version 1 names by its number, or -1."""
        aside = set(self._recording.set_aside)
        earlier = [file for file in _version_1_files(self._recording) if file not in aside]
        planes = self._recording.planes
        if not planes and (earlier == self._files or not self._files):
            return range(len(self))
        counts = {file: 1 if self.are_files else _frame_count(file) for file in earlier}
        planes = planes or [(file, page) for file in self._files for page in range(counts[file])]
        rows = {plane: row for row, plane in enumerate(planes[: len(self)])}
        return [rows.get((file, page), -1) for file in earlier for page in range(counts[file])]

    def digest(self, row: int) -> int:
        """The frame's hash. Raises if the frame cannot be read."""
        if self.digests[row] == UNREAD:
            if self.are_files:
                content = _content_of(self._files[row])
            else:
                pixels = self._frames.stored(row)
                content = pixels.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes()
            self.digests[row] = short_hash(content)
        return self.digests[row]

    def try_digest(self, row: int) -> int:
        """The frame's hash, or `UNREAD` if it is damaged. The other frames keep their labels."""
        with suppress(HolotomoError):
            return self.digest(row)
        return UNREAD

    def spread(self, count: int) -> list[int]:
        """At most `count` rows, evenly spaced from the first to the last."""
        return spread(range(len(self)), count)

    def thumbnail(self, row: int) -> list[float] | None:
        """A few of the pixels of a picture that is a file."""
        with suppress(HolotomoError):
            if self.are_files:
                picture = self._frames[row]
                y, x = (np.linspace(0, n - 1, _THUMBNAIL_PX, dtype=int) for n in picture.shape)
                pixels = picture[np.ix_(y, x)].real.astype(float)
                return list(np.nan_to_num(pixels).round(3).ravel().tolist())
        return None


def _content_of(file: Path) -> bytes:
    """Without a buffer or a context, which take longer than reading a small picture does."""
    try:
        with io.FileIO(str(file)) as stream:
            return stream.readall()
    except OSError:
        with reading(file):
            raise


def _file_status(file: Path) -> tuple[int, int]:
    """Its size in bytes, and a stamp that changes if it is edited or another takes its name."""
    try:
        status = os.stat(str(file))  # noqa: PTH116 is faster
    except OSError:  # it has gone since the folder was opened
        return 0, short_hash(os.urandom(8))
    marks = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return status.st_size, short_hash(b"%d %d %d %d" % marks)


@collector_paused()
def _version_1_files(recording: Recording) -> list[Path]:
    if not recording.path.is_dir():
        return [recording.path]
    files = recording.files
    counted = in_counted_order(files) if files else None
    return counted or sorted(files, key=lambda file: natural_key(file.name))


def _frame_count(file: Path) -> int:
    with closing(Source(file, watched=False)) as source, reading(file):
        return len(read_image(source).frames)
