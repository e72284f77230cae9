"""Frames that are read on demand from an open file."""

import math
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.io.overwriting import OverwriteDetector
from napari_holotomo.io.reading import reading

MAX_FRAME_PIXELS = 80_000_000
MAX_FRAMES = 100_000_000
MAX_LOADED_BYTES = 8 * 2**30  # of anything that has to be in memory at once
MIN_FRAME_SIDE = 8

UNLIKE = "Frame {} differs from the first in size or type. Keep frames of one kind together."


class Source:
    """The open handles behind a recording. They close on request, or with their last user.

    A reader sets `cut_short` if frames are missing at the end.
    """

    def __init__(self, path: Path, watched: bool = True) -> None:
        self.path = path
        self.cut_short = False
        self.watch = OverwriteDetector(path) if watched else None
        self.lock = threading.RLock()
        self.handles = ExitStack()
        self._close = weakref.finalize(self, self.handles.close)

    @property
    def closed(self) -> bool:
        return not self._close.alive

    def close(self) -> None:
        with self.lock:
            self._close()


class Frames:
    """A read-only `(frame, y, x)` array whose frames are read when indexed, from any thread.

    `read(i)` gives one frame of `stored_shape`: `(y, x)`, or `(y, x, channel)` for colour,
    which `to_grey` turns into the float32 mean of red, green and blue. A file that is faster
    in one piece also gives `read_run(start, stop)`, for grey frames that follow each other.
    """

    ndim = 3

    def __init__(
        self,
        source: Source,
        read: Callable[[int], np.ndarray],
        count: int,
        stored_shape: tuple[int, ...],
        stored_dtype: DTypeLike,
        read_run: Callable[[int, int], np.ndarray] | None = None,
    ) -> None:
        check_size(count, stored_shape)
        stored = np.dtype(stored_dtype).newbyteorder("=")
        if stored.kind not in "uifc":
            raise HolotomoError(f"It holds {stored} values, not grey levels. Choose an image.")
        self.is_colour = len(stored_shape) == 3 and stored_shape[2] >= 3
        self.dtype = np.dtype(np.float32) if self.is_colour or stored == np.float16 else stored
        self.shape = (int(count), int(stored_shape[0]), int(stored_shape[1]))
        self.stored_shape, self.stored_dtype = stored_shape, stored
        self.to_grey: Callable[[np.ndarray], np.ndarray] = _mean_of_colours
        self._source, self._read, self._read_run = source, read, read_run

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def reads_runs(self) -> bool:
        """Whether frames that follow each other are read faster together."""
        return self._read_run is not None

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._frame, range(len(self)))

    def __getitem__(self, key: Any) -> np.ndarray:
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        if first is Ellipsis:
            return self[:][key]
        everything = range(len(self))
        if not isinstance(first, slice) and np.ndim(first) == 0:
            return self._frame(everything[first])[tuple(rest)]
        if isinstance(first, slice):
            chosen: Any = everything[first]
        elif np.asarray(first).dtype == bool:
            chosen = np.flatnonzero(first)
        else:
            chosen = first
        shape = np.broadcast_to(0, self.shape[1:])[tuple(rest)].shape
        with about(self._source.path):
            check_loadable((len(chosen), *shape), self.dtype)
        if self._read_run and not rest and len(chosen) and (np.diff(chosen) == 1).all():
            start, last = everything[chosen[0]], everything[chosen[-1]]
            if start <= last:  # not from the end round to the start
                with self._reading():
                    return np.asarray(self._read_run(start, last + 1), self.dtype)
        stack = np.empty((len(chosen), *shape), self.dtype)
        for row, index in enumerate(chosen):
            stack[row] = self._frame(everything[index])[tuple(rest)]
        return stack

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype=dtype)

    def stored(self, index: int) -> np.ndarray:
        """One frame as the file has it, with its colours."""
        with self._reading():
            frame = self._read(index)
            if frame.shape[:2] != self.shape[1:]:
                raise HolotomoError(
                    f"Frame {index} is {size_text(frame.shape[:2])} and the first is "
                    f"{size_text(self.shape)}. Keep frames of one size together."
                )
        return frame

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with self._source.lock, reading(self._source.path):
            if self._source.closed:
                raise HolotomoError("The file has been closed. Open it again.")
            if self._source.watch:
                self._source.watch.check()
            yield

    def _frame(self, index: int) -> np.ndarray:
        return np.array(self.to_grey(self.stored(index)), dtype=self.dtype, order="C")


def _mean_of_colours(frame: np.ndarray) -> np.ndarray:
    if frame.ndim == 2:
        return frame
    # A second or fourth channel is transparency.
    return frame[..., :3].mean(-1, np.float32) if frame.shape[2] >= 3 else frame[..., 0]


def array_frames(source: Source, array: Any) -> Frames:
    """The frames of an array or HDF5 dataset: one image or a stack, grey or colour."""
    shape = tuple(array.shape)
    frame_shape = shape[-3:] if len(shape) >= 3 and shape[-1] in (1, 3, 4) else shape[-2:]
    leading = shape[: len(shape) - len(frame_shape)]
    if len(shape) < 2 or sum(n > 1 for n in leading) > 1:
        raise HolotomoError(f"It holds an array of shape {shape}. Save frames as (frame, y, x).")
    count = math.prod(leading)

    def read(index: int) -> np.ndarray:
        return np.asarray(array[tuple(index if n > 1 else 0 for n in leading)])

    return Frames(source, read, count, frame_shape, array.dtype)


def check_size(count: int, frame_shape: tuple[int, ...]) -> None:
    """Refuse sizes that no camera gives, before any memory is set aside for them."""
    if count == 0:
        raise HolotomoError("It holds no frames. Choose another file.")
    if min(frame_shape[:2]) < MIN_FRAME_SIDE:
        raise HolotomoError(
            f"Its frames are {size_text(frame_shape[:2])}, too small for an image. "
            "Save frames as (frame, y, x)."
        )
    check_pixels(frame_shape, count)


def check_pixels(frame_shape: tuple[int, ...], count: int = 1) -> None:
    pixels = math.prod(frame_shape[:2])
    if pixels > MAX_FRAME_PIXELS or count > MAX_FRAMES or math.prod(frame_shape[2:]) > 4:
        raise HolotomoError(
            f"It claims {count:,} × {' × '.join(map(str, frame_shape))} values. The limits are "
            f"{MAX_FRAMES:,} frames of {MAX_FRAME_PIXELS // 10**6} megapixels, grey or RGB. "
            "Crop it, or export it again."
        )


def check_loadable(shape: tuple[int, ...], dtype: DTypeLike) -> None:
    """Refuse to hold more in memory than any one cell's series needs."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size > MAX_LOADED_BYTES:
        raise HolotomoError(
            f"This would take {size / 2**30:,.0f} GB of memory, and the limit is "
            f"{MAX_LOADED_BYTES // 2**30} GB. Crop the frames, or split the recording."
        )


def size_text(shape: tuple[int, ...]) -> str:
    """The last two axes as width × height."""
    return f"{shape[-1]} × {shape[-2]} px"
