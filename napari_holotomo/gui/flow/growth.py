"""Keep the current sample up to date while a run adds cells to its results."""

import time
from collections.abc import Callable
from contextlib import suppress

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.opening import open_events
from napari_holotomo.events.sources.results import ResultEvents
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs

_READING_SHARE = 0.1  # of the time, as thousands of cells take a while to read
_FEW_CELLS = 200  # which are read at once


class GrowingResults:
    """The run may be this window's or a command's. New cells wait while the user `is_busy`."""

    def __init__(self, jobs: Jobs, events: EventsState, is_busy: Callable[[], bool]) -> None:
        self._reading, self._events, self._is_busy = jobs.new(), events, is_busy
        self._next_read, self._is_wanted_again = 0.0, False

    def poll(self) -> None:
        old, start = self._events.current, time.monotonic()
        self._is_wanted_again = bool(self._reading.doing)
        if not isinstance(old, ResultEvents) or old.finished or self._is_wanted_again:
            return
        if self._is_busy() or start < self._next_read:
            return

        def work(progress: Progress) -> Events | None:
            with suppress(HolotomoError):  # as when the results are being replaced
                return open_events(old.path) if old.has_grown() else None
            return None

        def done(new: Events | None) -> None:
            if isinstance(new, ResultEvents):
                if len(new) > _FEW_CELLS:
                    self._next_read = start + (time.monotonic() - start) / _READING_SHARE
                if old is not self._events.current or self._is_busy():
                    new.close()
                elif new.begins_with(old):
                    self._events.grow(new)
                else:
                    self._events.open(lambda _: new)
            if self._is_wanted_again:
                self.poll()

        self._reading.start("Reading the new cells", work, done)
