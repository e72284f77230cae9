"""Import large libraries faster."""

import gc
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

_THREAD_NAME = "holotomo imports"
_starting = threading.Lock()  # a thread is listed before it has started, but cannot be joined yet
_is_frozen = False  # cached, because gc.get_freeze_count() is slow


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector during imports.

    Imports make little garbage, but each collection would search all of napari's objects.
    """
    global _is_frozen
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            _is_frozen = _is_frozen or gc.get_freeze_count() > 0
            if not _is_frozen:  # mark the new objects as old, to avoid a collection
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def keep_libraries() -> None:
    """Tell the garbage collector never to search what exists now. It does this only once.

    Searching all loaded libraries pauses the window for half a second, now and then, and whenever
    napari removes a layer. Call it while no large data exists, because that might never be freed.
    """
    global _is_frozen
    if not (_is_frozen or gc.get_freeze_count()):
        gc.freeze()
    _is_frozen = True


def import_in_background(*modules: str) -> None:
    """Import modules on a thread, shortly before the main thread needs them."""

    def load() -> None:
        for name in modules:
            import_module(name)

    if not set(modules) <= sys.modules.keys():
        start_imports(load)


def start_imports(load: Callable[[], None]) -> threading.Thread:
    """Call `load`, which imports libraries, on a thread."""
    thread = threading.Thread(target=collector_paused()(load), name=_THREAD_NAME)
    with _starting:
        thread.start()
    return thread


def import_in_turn(name: str) -> ModuleType:
    """Import a module. A new one waits until the threads have finished their imports.

    If two threads import a library whose modules import each other, such as pyqtgraph, one of them
    can get it half made. Do not call this during an import: a thread may be waiting for that one.
    """
    with _starting:
        threads = threading.enumerate()
    for thread in threads:
        if thread.name == _THREAD_NAME and name not in sys.modules:
            thread.join()
    return import_module(name)
