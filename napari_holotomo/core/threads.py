"""Thread pools, and the settings of the process that their threads share."""

import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController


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
