"""Thread pools, and the settings of the process that their threads share."""

import os
import threading
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from napari_holotomo.core.progress import Progress, no_progress

CORES = min(os.cpu_count() or 1, 8)
_HELPERS = ThreadPoolExecutor(max(CORES - 1, 1))  # they stay, as starting threads takes long
Item = TypeVar("Item")
Result = TypeVar("Result")


class _SharedSetting:
    """A setting of the whole process. The first thread in makes it, and the last out undoes it."""

    def __init__(self, make: Callable[[], AbstractContextManager[object]]) -> None:
        self._make, self._lock, self._undo, self._users = make, threading.Lock(), ExitStack(), 0

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._undo.enter_context(self._make())
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._undo.close()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  (SciPy has its own BLAS, which is found only once loaded)

    return ThreadpoolController().select(user_api="blas")


_blas_limit = _SharedSetting(lambda: _blas().limit(limits=1))
_ignoring = _SharedSetting(lambda: warnings.catch_warnings(action="ignore"))


def one_blas_thread() -> AbstractContextManager[None]:
    """Limit BLAS to one thread.

    Our matrix products are small, and several BLAS threads make them slower whenever another core
    is busy.
    """
    return _blas_limit.held()


def without_warnings() -> AbstractContextManager[None]:
    """Ignore all warnings. Unlike `warnings.catch_warnings`, it is safe on several threads."""
    return _ignoring.held()


@contextmanager
def thread_pool(threads: int | None) -> Iterator[ThreadPoolExecutor]:
    """A thread pool that drops its queued work on exit, so that cancelling is quick."""
    pool = ThreadPoolExecutor(threads)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress = no_progress
) -> list[Result]:
    """This thread takes one item after another, and so do the helper threads that are free.

    It never waits for a busy one, so several cells can be in work at once, and `work` may itself
    call this function. If items fail, the error of the first is raised.
    """
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def take_items(report: Progress) -> None:
        while not errors:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = work(item)
                report(len(results), len(items))
            except BaseException as error:
                errors[index] = error

    asked = [_HELPERS.submit(take_items, no_progress) for _ in range(min(CORES, len(items)) - 1)]
    take_items(progress)
    wait([helper for helper in asked if not helper.cancel()])
    if errors:
        raise errors[min(errors)]
    return [results.pop(index) for index in range(len(items))]
