"""Analyse the cells of a flow video while tracking goes on."""

import threading
from collections import deque
from collections.abc import Callable, Container
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Cancelled, Progress
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.flow.tracks import Track
from napari_holotomo.io.recordings.frames import Frames
from napari_holotomo.io.results.folder import Trail
from napari_holotomo.io.results.writer import FinishedCell

_POLL_S = 0.1
_HELD_PER_THREAD = 3  # cells that are not yet delivered; each holds its tomogram


class UncopiedFrames:
    """The same `frames` for one who changes none. Copying a frame takes as long as reading it."""

    def __init__(self, frames: Frames) -> None:
        self._frames = frames

    def __getattr__(self, name: str) -> Any:
        return getattr(self._frames, name)

    def __len__(self) -> int:
        return len(self._frames)

    def __getitem__(self, key: Any) -> np.ndarray:
        frames = self._frames
        if not isinstance(key, int) or not 0 <= key < len(frames):
            return frames[key]
        return np.asarray(frames.to_grey(frames.stored(key)), frames.dtype)


def trail_of(track: Track) -> Trail:
    views = track.longest_segment()
    frame = views[len(views) // 2].frame if views else track.path[len(track.path) // 2][0]
    return Trail(np.array(track.path, float), int(frame), float(track.diameter_px) / 2)


def follow_cells(
    video: FlowVideo,
    analyse: Callable[[Track, Progress], FinishedCell | None],
    deliver: Callable[[FinishedCell], None],
    *,
    skip: Container[int],
    threads: int,
    progress: Progress,
) -> None:
    """`analyse` each cell on a thread, and `deliver` the results in order on this one.

    A cell for which `analyse` returns None is left out.
    """
    pending: deque[Future] = deque()
    stopped = threading.Event()
    frame = 0

    def check_cancelled(done: int, total: int) -> None:
        if stopped.is_set():
            raise Cancelled

    def collect(unfinished: int) -> None:
        """Deliver what is ready, and wait until at most so many cells are `unfinished`.

        Cells that finish behind a slow one wait for it, but their threads go on.
        """
        while pending:
            busy = [cell for cell in pending if not cell.done()]
            if not busy or busy[0] is not pending[0]:
                if (cell := pending.popleft().result()) is not None:
                    deliver(cell)
            elif len(busy) > unfinished or len(pending) > _HELD_PER_THREAD * threads:
                wait(busy, _POLL_S, FIRST_COMPLETED)
            else:
                return
            progress(frame, len(video.frames) + 1)

    def tracking(done: int, frames: int) -> None:
        nonlocal frame
        frame = max(frame, done)  # the first frames are searched twice
        progress(frame, len(video.frames) + 1)
        collect(len(pending))

    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        try:
            for track in video.cells(tracking):
                if track.number not in skip:
                    pending.append(pool.submit(analyse, track, check_cancelled))
                    del track
                    collect(threads)  # waiting cells hold their holograms
            collect(0)
        finally:
            stopped.set()
    progress(len(video.frames) + 1, len(video.frames) + 1)
