"""Telling a flow video, and analysing its cells on other cores while the tracking goes on."""

import threading
from collections import deque
from collections.abc import Callable, Container
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Cancelled, Progress, no_progress
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.flow.tracks import Track
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.results.folder import Trail
from napari_holotomo.io.results.writer import FinishedCell

_SHORT_SERIES_FRAMES, _SMALL_FIELD_UM = 400, 50
_LARGEST_FIELD_UM = 120  # no series of one cell is as wide as this both ways
_LARGEST_CELL_UM = 35
_POLL_S = 0.1


def may_flow(recording: Recording) -> bool:
    """Phase maps, and frames with angles, are of one cell; an .rtdc file has an event a frame."""
    video = recording.kind == "holograms" and recording.path.suffix.lower() != ".rtdc"
    return video and recording.angles is None and len(recording) > 2


def is_flow_video(
    recording: Recording, optics: Optics | None = None, progress: Progress = no_progress
) -> bool:
    """Whether cells cross these holograms."""
    optics = recording.optics_with(optics)
    if not may_flow(recording):
        return False
    (pixel_um,) = optics.require("Following cells", "pixel_size_um")
    field_um = np.array(recording.frames.shape[1:]) * pixel_um
    if field_um.min() > _LARGEST_FIELD_UM:
        return True
    video = None
    with suppress(HolotomoError):  # no steady background, as when a crop follows its cell
        video = FlowVideo(recording.frames, optics)
    if video is None or video.has_flow:
        return video is not None
    if len(recording) <= _SHORT_SERIES_FRAMES and field_um.max() <= _SMALL_FIELD_UM:
        return False
    # The quick look can miss cells that are rare or fast.
    far_um = min(_LARGEST_CELL_UM, 0.7 * field_um.min())
    return any(np.hypot(*track.travel_px) * pixel_um > far_um for track in video.cells(progress))


def trail_of(track: Track) -> Trail:
    views = track.longest_spell()
    frame = views[len(views) // 2].frame if views else track.path[len(track.path) // 2][0]
    return Trail(np.array(track.path, float), int(frame), float(track.diameter_px) / 2)


def follow_cells(
    video: FlowVideo,
    analyse: Callable[[Track, Progress], FinishedCell],
    deliver: Callable[[FinishedCell], None],
    *,
    skip: Container[int],
    threads: int,
    progress: Progress,
) -> None:
    """`analyse` each cell on a thread, and `deliver` the results in order on this one."""
    pending: deque[Future] = deque()
    stopped = threading.Event()
    total, frame = len(video.frames) + 1, 0

    def carry_on(done: int, total: int) -> None:
        if stopped.is_set():
            raise Cancelled

    def collect(leave: int) -> None:
        while pending and (len(pending) > leave or pending[0].done()):
            if wait([pending[0]], _POLL_S).done:
                deliver(pending.popleft().result())
            progress(frame, total)

    def tracking(done: int, frames: int) -> None:
        nonlocal frame
        frame = done
        progress(frame, total)
        collect(len(pending))

    with one_blas_thread(), ThreadPoolExecutor(threads) as pool:
        try:
            for track in video.cells(tracking):
                if track.number not in skip:
                    pending.append(pool.submit(analyse, track, carry_on))
                    del track
                    collect(threads)  # waiting cells hold their holograms
            collect(0)
        finally:
            stopped.set()
    progress(total, total)
