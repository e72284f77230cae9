"""A recording that grows while the camera's software writes it."""

import threading
import time
from collections import deque
from pathlib import Path

from napari_holotomo.core.errors import NOTES, HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.wording import some_of
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.frames import Frames, Source
from napari_holotomo.io.recordings.growing_folder import POLL_S, GrowingFolder
from napari_holotomo.io.recordings.recording import Recording

_FIRST_FRAMES = 3
_LOOKING_SHARE = 0.1  # of the time, as listing 100,000 files is slow


class _Watch:
    """Looks at the folder from time to time, until it has been idle or the user stops it."""

    def __init__(self, source: Source, until_idle_s: float | None, stop: threading.Event) -> None:
        self.folder, self.has_ended, self.stop = GrowingFolder(source), False, stop
        self._until_idle_s, self._next_look = until_idle_s, 0.0

    def look(self) -> None:
        if self.has_ended or (start := time.monotonic()) < self._next_look:
            return
        is_stopped = self.stop.is_set()
        self.folder.look()
        idle_s = start - self.folder.changed_at
        if is_stopped or (self._until_idle_s is not None and idle_s > self._until_idle_s):
            self.folder.look(is_over=True)
            self.has_ended = True
        self._next_look = start + max(POLL_S, min((time.monotonic() - start) / _LOOKING_SHARE, 1))


class Acquisition(Recording):
    """A `Recording` whose `frames` grow. Get it from `open_acquisition`.

    Its `files` are only the first ones.
    """

    def __init__(self, source: Source, watch: _Watch) -> None:
        folder, self._watch = watch.folder, watch
        assert folder.images is not None
        first, like = folder.images.first, folder.images.first.frames
        frames = Frames(source, folder.read, folder.count, like.stored_shape, like.stored_dtype)
        files = [source.path / name for name in folder.names[:_FIRST_FRAMES]]
        super().__init__(source, Contents(frames, optics=first.optics), files)
        self._arrivals = deque([(len(self), time.monotonic())])  # the count, and since when
        self._late = 0

    @property
    def has_ended(self) -> bool:
        """Whether no more frames will be taken."""
        return self._watch.has_ended

    def stop(self) -> None:
        """Take the frames that have been written, and no more. Any thread may call it."""
        self._watch.stop.set()

    def refresh(self) -> None:
        """Add the frames that have come. It costs nothing if it was called a moment ago."""
        self._watch.look()
        folder = self._watch.folder
        if folder.count > len(self):
            self.frames.shape = (folder.count, *self.frames.shape[1:])
            self._arrivals.append((folder.count, time.monotonic()))
        if late := folder.late[self._late :]:
            self._late = len(folder.late)
            self.notes.append(f"Left out, as later frames had come first: {some_of(late, 1)}.")
            NOTES.warning(self.notes[-1])

    def wait_for_frames(self) -> bool:
        """Wait a moment for more frames. False once no more will come."""
        if self.has_ended:
            return False
        count = len(self)
        self.refresh()
        if len(self) == count and not self.has_ended:
            time.sleep(POLL_S / 2)
        return True

    def seconds_behind(self, frame: int) -> float:
        """How long this frame has been waiting. Earlier frames cannot be asked for afterwards."""
        while self._arrivals and self._arrivals[0][0] <= frame:
            self._arrivals.popleft()
        return time.monotonic() - self._arrivals[0][1] if self._arrivals else 0.0


def open_acquisition(
    folder: PathLike,
    until_idle_s: float | None = None,
    *,
    stop: threading.Event | None = None,
    progress: Progress = no_progress,
) -> Acquisition:
    """Open a folder that a camera's software is writing, for `analyse_recording` to follow.

    It waits for the first frames. The folder may hold single images or numbered stacks.

    Parameters
    ----------
    folder : path
        It must exist, and may still be empty.
    until_idle_s : float, optional
        End once nothing has come for this many seconds. By default it goes on until it is stopped.
    stop : threading.Event, optional
        Setting it has the same effect as the acquisition's `stop()`, and also ends the waiting.
    progress : callable, optional
        Called while it waits.

    Returns
    -------
    Acquisition
        A `Recording` that grows. `stop()` ends it with the frames that have been written, and
        `seconds_behind(frame)` says how long a frame has been waiting.

    Raises
    ------
    HolotomoError
        If this is no folder, or if it ends without a frame.
    """
    if not (path := Path(folder)).is_dir():
        what = "This is a file" if path.exists() else "There is no such folder"
        raise HolotomoError(f"{path}: {what}. Choose the folder that the camera writes into.")
    source = Source(path, watched=False)
    watch = _Watch(source, until_idle_s, stop or threading.Event())
    try:
        while watch.folder.count < _FIRST_FRAMES and not watch.has_ended:
            progress(0, 0)
            time.sleep(POLL_S)
            watch.look()
        if not watch.folder.count:
            raise HolotomoError(
                f"{path}: No frame has come. Choose the folder that the camera writes its images "
                "(TIFF, PNG, JPEG or BMP) into."
            )
        return Acquisition(source, watch)
    except BaseException:
        source.close()
        raise


def behind_text(frames: int, seconds: float) -> str:
    """How far the analysis is behind the camera, for people to read."""
    if seconds < 1:
        return "Keeping up with the camera"
    return f"{seconds:,.0f} s behind the camera ({frames:,} frames)"
