"""The frames of a folder that a camera's software is still writing.

A frame counts once a later one has begun, as no format tells whether its last bytes have arrived.
Frames keep the numbers that they will have in the finished folder.
"""

import os
import re
import time
from array import array
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.io.listing import is_image_name
from napari_holotomo.io.reading import DAMAGED, DamagedFileError, reading
from napari_holotomo.io.recordings.empty_field import empty_fields
from napari_holotomo.io.recordings.frame_order import in_frame_order
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.images import ImageFiles

POLL_S = 0.05
_PATIENCE_S = 5  # a file that stays unreadable for this long, while later ones come, is damaged
_GAP_S = 1  # for a missing number, as some programs write several files at once


class GrowingFolder:
    """`look` finds what is new. Then `count` frames can be `read`, from the files in `names`.

    `changed_at` is when something last came, by `time.monotonic`. `late` are the files that came
    after later ones had been taken, and so were left out.
    """

    def __init__(self, source: Source) -> None:
        self.images: ImageFiles | None = None
        self.names: list[str] = []  # text takes far less memory than paths
        self.late: list[str] = []
        self.changed_at = time.monotonic()
        self._source, self._folder = source, source.path
        self._starts = array("q", [0])  # each file's first frame, and last the count
        self._is_last_open = False  # the last file is a stack that may still grow
        self._has_stacks: bool | None = None
        self._taken: set[str] = set()
        self._first_seen: dict[str, float] = {}  # of the files that are not taken yet
        self._newest: tuple[int, float] = (0, 0.0)  # the last file's size and time
        self._closed_stack: tuple[Path, int, int] | None = None  # with its bytes and frames
        self._failed_at: float | None = None

    @property
    def count(self) -> int:
        return self._starts[-1]

    def look(self, is_over: bool = False) -> None:
        """Take the frames that are complete. If it `is_over`, the very last one counts too."""
        with self._source.lock, reading(self._folder):
            before, now, seen = self.count, time.monotonic(), self._first_seen
            listed = os.listdir(self._folder)  # noqa: PTH208 many times faster
            new = filter(is_image_name, (name for name in listed if name not in self._taken))
            self._first_seen = {name: seen.get(name, now) for name in new}
            queue, newest = self._queue(), self._newest
            with suppress(IndexError, FileNotFoundError):
                status = queue[-1].stat()
                self._newest = status.st_size, status.st_mtime
            self._check_closed_stack()
            for place, path in enumerate(queue):
                # A listing can miss a file that is made while it runs, but the next one cannot.
                is_due = path.name in self._taken or (path.name in seen and self._follows_on(path))
                if not (is_due or is_over) or not self._take(queue, place, is_over):
                    break
            if (self.count, self._newest) != (before, newest) or self._first_seen.keys() - seen:
                self.changed_at = now

    def read(self, index: int) -> np.ndarray:
        """Read a frame. One that is still being written is waited for."""
        number = bisect_right(self._starts, index) - 1
        path, page = self._folder / self.names[number], index - self._starts[number]
        state, deadline = None, 0.0
        while True:
            with suppress(HolotomoError):
                if _is_filled(frame := self._read_page(path, page)):
                    return frame
            status = path.stat()
            if state != (state := (status.st_size, status.st_mtime)):
                age_s = max(self._newest[1] - status.st_mtime, 0)  # both by the drive's clock
                deadline = time.monotonic() + _PATIENCE_S - age_s
            assert self.images is not None
            self.images.release()
            if time.monotonic() > deadline:
                return self._read_page(path, page)
            time.sleep(POLL_S)

    def _read_page(self, path: Path, page: int) -> np.ndarray:
        assert self.images is not None
        frames = self.images.frames(path, is_last=True)
        if page >= len(frames):
            raise DamagedFileError(f"{path}: {DAMAGED}")
        if len(frames) > 1 and not self._has_stacks:
            raise HolotomoError(f"{path} is a stack among single images.")
        return frames.stored(page)

    def _queue(self) -> list[Path]:
        """The files that may give further frames, in order."""
        last = [self._folder / name for name in self.names[-1:]]
        paths = [*last, *(self._folder / name for name in self._first_seen)]
        paths = in_frame_order(paths)[0] if len(paths) > 1 else paths
        aside = set(empty_fields(paths)).difference(last)
        paths = [path for path in paths if path not in aside]
        start = paths.index(last[0]) if last else 0
        self.late += [path.name for path in paths[:start]]
        self._taken.update(path.name for path in (*paths[:start], *aside))
        return paths[start + 1 :] if last and not self._is_last_open else paths[start:]

    def _follows_on(self, path: Path) -> bool:
        """False while a file may still come that belongs before this one."""
        if not self.names or time.monotonic() - self._first_seen[path.name] > _GAP_S:
            return True
        was_counting = len(self.names) == 1 or not _skips_a_number(*self.names[-2:])
        return not (was_counting and _skips_a_number(self.names[-1], path.name))

    def _take(self, queue: list[Path], place: int, is_over: bool) -> bool:
        """Take the complete frames of a file. Returns whether those are all that it will have."""
        path, later = queue[place], len(queue) - place - 1
        if self._has_stacks is False:
            is_whole = bool(later) or (is_over and self._is_readable(path))
            if is_whole:
                self._put(path, 1, is_open=False)
            return is_whole
        try:
            images = self.images = self.images or ImageFiles(self._source, queue)
            # A program may make the next file before it has finished this one.
            is_whole = later > 1 or (later == 1 and not images.is_damaged(queue[-1]))
            images.release()
            count = len(images.frames(path, is_last=not is_whole))
        except HolotomoError as error:
            return self._after_failure(path, error, later, is_over)
        self._failed_at, is_whole = None, is_whole or is_over
        if self._has_stacks is None and (is_whole or count > 1):
            self._has_stacks = count > 1
        if is_whole or count > 1:
            self._put(path, count if is_whole else count - 1, is_open=not is_whole)
        if is_whole and self._has_stacks:
            self._closed_stack = path, path.stat().st_size, count
        return is_whole

    def _after_failure(self, path: Path, error: Exception, later: int, is_over: bool) -> bool:
        """Wait for a file that cannot be read. If it stays so, do as for a finished folder."""
        if not later and (self.count or not is_over):
            return False
        self._failed_at = self._failed_at or time.monotonic()
        if not is_over and time.monotonic() < self._failed_at + _PATIENCE_S:
            return False
        if self.images is None or self._has_stacks or len(self.images.first.frames) > 1:
            raise error  # later frames would be misnumbered
        self._has_stacks = False
        self._put(path, 1, is_open=False)
        return True

    def _is_readable(self, path: Path) -> bool:
        with suppress(HolotomoError):
            return _is_filled(self._read_page(path, 0))
        return False

    def _put(self, path: Path, count: int, is_open: bool) -> None:
        if path.name not in self._taken:
            self._taken.add(path.name)
            self.names.append(path.name)
            self._starts.append(self.count)
        self._starts[-1] = max(self.count, self._starts[-2] + count)
        self._is_last_open = is_open

    def _check_closed_stack(self) -> None:
        if self._closed_stack is None or self.images is None:
            return
        path, size, count = self._closed_stack
        now = count
        with suppress(HolotomoError, OSError):  # its description may just be being written
            if (new_size := path.stat().st_size) != size:
                self.images.release()
                now = len(self.images.frames(path, is_last=True))
                self._closed_stack = path, new_size, count
        if now > count:
            raise HolotomoError(
                f"{path.name} has grown after a later file had begun, so several series are being "
                "recorded here at once. Record one position into each folder."
            )


def _is_filled(frame: np.ndarray) -> bool:
    """False if it ends in the zeros of space that was reserved for it."""
    return bool(frame[-1].any() or np.mean(frame[0] != 0) < 0.9)


def _skips_a_number(before: str, name: str) -> bool:
    pairs = zip(re.findall(r"\d+", before), re.findall(r"\d+", name), strict=False)
    steps = [int(b) - int(a) for a, b in pairs if a != b]
    return len(steps) == 1 and steps[0] > 1
