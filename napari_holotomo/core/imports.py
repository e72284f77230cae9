"""Import large libraries faster."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

_host_uses_freeze = False  # cached, because gc.get_freeze_count() is slow


@contextmanager
def collector_paused() -> Iterator[None]:
    """Pause the garbage collector during imports.

    Imports make little garbage, but each collection would search all of napari's objects.
    """
    global _host_uses_freeze
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            _host_uses_freeze = _host_uses_freeze or gc.get_freeze_count() > 0
            if not _host_uses_freeze:  # mark the new objects as old, to avoid a collection
                gc.freeze()
                gc.unfreeze()
            gc.enable()


def import_in_background(*modules: str) -> None:
    """Import modules on a thread, shortly before the main thread needs them."""

    def load() -> None:
        with collector_paused():
            for name in modules:
                import_module(name)

    if not set(modules) <= sys.modules.keys():
        threading.Thread(target=load, name="holotomo imports").start()
