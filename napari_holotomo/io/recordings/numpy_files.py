"""NumPy's .npy and .npz, read a frame at a time and never unpickled."""

import io
import math
import zipfile
from functools import cached_property
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.reading import DamagedFileError
from napari_holotomo.io.recordings.contents import Contents, named_contents
from napari_holotomo.io.recordings.cut_short import drop_unfinished, keep_first
from napari_holotomo.io.recordings.frames import Source, array_frames, check_loadable

# Stepping back in a zip member inflates it from its start, so small ones are kept in memory.
_KEPT_BYTES = 64 * 2**20
_HEADER_BYTES = 2**14


def npy_array(source: Source) -> "_StoredArray":
    stream = source.handles.enter_context(source.path.open("rb"))
    array = _StoredArray(stream, source.path.stat().st_size, zipped=False)
    if array.dtype.hasobject:
        raise HolotomoError(
            "It holds pickled Python objects, which are unsafe to load. Save a numeric array."
        )
    return array


def read_npy(source: Source) -> Contents:
    array = npy_array(source)
    frames = array_frames(source, array)
    if array.held_bytes < array.nbytes:
        keep_first(source, frames, len(frames) * array.held_bytes // array.nbytes)
    if not array.fortran:  # else any frame takes reading them all
        drop_unfinished(source, frames)
    return Contents(frames)


def read_npz(source: Source) -> Contents:
    return named_contents(source, npz_arrays(source))


def npz_arrays(source: Source) -> dict[str, "_StoredArray"]:
    archive = source.handles.enter_context(zipfile.ZipFile(source.path))
    arrays = {
        member.filename.removesuffix(".npy"): _StoredArray(
            source.handles.enter_context(archive.open(member)), member.file_size, zipped=True
        )
        for member in archive.infolist()
        if member.filename.endswith(".npy")
    }
    return {name: array for name, array in arrays.items() if not array.dtype.hasobject}


def read_npy_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The array's shape, whether it is in Fortran's order, and its type."""
    major, _ = npy.read_magic(stream)
    return (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(stream)


class _StoredArray:
    """An array in .npy format. Unlike a memory map, it keeps no pages of what was read."""

    def __init__(self, stream: IO[bytes], size: int, *, zipped: bool) -> None:
        head = io.BytesIO(stream.read(_HEADER_BYTES))  # NumPy would read any length it states
        self.shape, self.fortran, self.dtype = read_npy_header(head)
        self._stream, self._start = stream, head.tell()
        self.nbytes = math.prod(self.shape) * self.dtype.itemsize
        self.held_bytes = size - self._start
        if self.held_bytes < self.nbytes and (zipped or self.fortran) and not self.dtype.hasobject:
            raise DamagedFileError
        self._keep = self.fortran or (zipped and self.nbytes <= _KEPT_BYTES)

    def __getitem__(self, leading: tuple[int, ...]) -> np.ndarray:
        if self._keep or not leading:
            return self._whole[leading]
        index = int(np.ravel_multi_index(leading, self.shape[: len(leading)]))
        return self._block(index, self.shape[len(leading) :])

    def __array__(self, dtype: DTypeLike | None = None, copy: Any = None) -> np.ndarray:
        return np.array(self._whole, dtype=dtype)

    @cached_property
    def _whole(self) -> np.ndarray:
        check_loadable(self.shape, self.dtype)
        return self._block(0, self.shape[::-1]).T if self.fortran else self._block(0, self.shape)

    def _block(self, index: int, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape) * self.dtype.itemsize
        self._stream.seek(self._start + index * size)
        return np.frombuffer(self._stream.read(size), self.dtype).reshape(shape)
