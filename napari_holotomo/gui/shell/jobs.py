"""Background work, with progress, Cancel and one message when it fails."""

import itertools
import logging
import threading
from collections.abc import Callable, Container
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Cancelled, Progress

T = TypeVar("T")

# Runs a function on the main thread, soon. May be called from any thread.
Post = Callable[[Callable[[], None]], None]


class Job:
    """One kind of background work, of which only the latest request counts.

    Requests are numbered. An older one stops at its next progress report, and whatever it still
    returns is dropped. `doing` says what runs ("" when idle), `fraction` how far it has come (None
    if unknown), and `error` why the last request failed.
    """

    changed = Signal()
    _THREADS = 2  # so that a request need not wait for one that is slow to notice its end

    def __init__(self, post: Post) -> None:
        self.doing = ""
        self.fraction: float | None = None
        self.error = ""
        self.error_type: type[Exception] | None = None  # of the exception behind `error`
        self._post = post
        self._numbers = itertools.count()
        self._wanted: dict[int, str] = {}  # what each request that still counts is doing
        self.unfinished: set[Future[None]] = set()  # dropped requests too, until they notice
        self._threads = ThreadPoolExecutor(self._THREADS, thread_name_prefix="holotomo")

    def start(self, doing: str, work: Callable[[Progress], T], done: Callable[[T], None]) -> None:
        """Run `work(progress)` off the main thread, then `done(result)` on it."""
        self._make_way()
        self._wanted[request := next(self._numbers)] = doing
        future = self._threads.submit(self._run, request, work, done)
        self.unfinished.add(future)
        future.add_done_callback(self.unfinished.discard)
        self._show()

    def cancel(self) -> None:
        """Drop the running request, and the last one's error."""
        self._wanted.clear()
        self._show()

    def fail(self, error: str) -> None:
        """Show a message, in place of a running request that a new one would replace."""
        self._make_way()
        self._show(error=error)

    def close(self) -> None:
        self._wanted.clear()
        self._threads.shutdown(wait=False)

    def _make_way(self) -> None:
        self._wanted.clear()

    @property
    def _first_wanted(self) -> str:
        return next(iter(self._wanted.values()), "")

    def _run(self, request: int, work: Callable[[Progress], Any], done: Any) -> None:
        def progress(count: int, total: int) -> None:
            if request not in self._wanted:
                raise Cancelled
            if total > 1:
                self._post(partial(self._advance, request, count / total))

        try:
            progress(0, 0)
            result = work(progress)
        except Cancelled:
            return
        except Exception as error:
            if request in self._wanted:
                self._post(partial(self._failed, request, _message(error), type(error)))
            return
        self._post(partial(self._finish, request, result, done))

    def _advance(self, request: int, fraction: float) -> None:
        if request in self._wanted:
            self._show(fraction, self.error, self.error_type)

    def _failed(self, request: int, message: str, error_type: type[Exception]) -> None:
        if request in self._wanted:
            del self._wanted[request]
            self._show(error=message, error_type=error_type)

    def _finish(self, request: int, result: Any, done: Any) -> None:
        if request not in self._wanted:
            return
        del self._wanted[request]
        self.doing, self.fraction = self._first_wanted, None
        done(result)  # may start the next step, so that the progress bar does not blink
        self.changed.emit()

    def _show(
        self,
        fraction: float | None = None,
        error: str = "",
        error_type: type[Exception] | None = None,
    ) -> None:
        doing, self.error_type = self._first_wanted, error_type
        if (doing, fraction, error) != (self.doing, self.fraction, self.error):
            self.doing, self.fraction, self.error = doing, fraction, error
            self.changed.emit()


class SaveJob(Job):
    """Writes files that the user has named, in turn. Only `cancel` stops a save.

    `saved` is the path of the last one, once it is complete.
    """

    _THREADS = 1

    def __init__(self, post: Post) -> None:
        super().__init__(post)
        self.saved: Path | None = None

    @property
    def message(self) -> str:
        return f"Saved {self.saved}" if self.saved else ""

    @property
    def obstacle(self) -> str:
        """Why another save cannot start now."""
        return "A save is under way." if self.doing else ""

    def save(
        self, path: Path, work: Callable[[Progress], T], done: Callable[[T], None] | None = None
    ) -> None:
        def finish(result: T) -> None:
            self.saved = path
            if done is not None:
                done(result)

        self.saved = None
        self.start(f"Saving {path.name}", work, finish)

    def _make_way(self) -> None:
        """Earlier saves go on."""


class Jobs:
    """All the jobs of one viewer, and the work that closing its window would lose."""

    def __init__(self, post: Post) -> None:
        self.post = post
        self._jobs: list[Job] = []
        self._unsaved_checks: list[Callable[[], str]] = []

    @property
    def busy(self) -> bool:
        return any(job.doing for job in self._jobs)

    def new(self, warning: str = "") -> Job:
        """A new job. If the user closes the window while it runs, `warning` is shown first."""
        job = Job(self.post)
        self._add(job, warning)
        return job

    def new_save(self) -> SaveJob:
        job = SaveJob(self.post)
        self._add(job, "A save is still under way.")
        return job

    def add_unsaved_check(self, check: Callable[[], str]) -> None:
        """For work that no job holds. `check` says what closing would lose, or returns ""."""
        self._unsaved_checks.append(check)

    def unsaved_work(self) -> str:
        """All that closing the window would lose, in sentences for the user."""
        warnings = (check() for check in self._unsaved_checks)
        return " ".join(dict.fromkeys(filter(None, warnings)))

    def _add(self, job: Job, warning: str) -> None:
        self._jobs.append(job)
        self.add_unsaved_check(lambda: warning if job.doing else "")

    def afterwards(self, close: Callable[[], None], unrelated: Container[Job] = ()) -> None:
        """Close a file once the work that runs now has ended. All but `unrelated` may read it."""
        jobs = (job for job in self._jobs if job not in unrelated)
        running = [future for job in jobs for future in job.unfinished.copy()]

        def close_later() -> None:
            wait(running)
            close()

        threading.Thread(target=close_later, name="holotomo closing").start()

    def close(self) -> None:
        for job in self._jobs:
            job.close()


def _message(error: Exception) -> str:
    if isinstance(error, HolotomoError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This computer has too little free memory for that. Close other programs."
    logging.getLogger(__name__).error("Background work failed", exc_info=error)
    return f"An unexpected fault stopped the work. Please report it: {error!r}"
