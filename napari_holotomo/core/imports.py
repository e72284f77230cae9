"""Loading large libraries sooner."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

_host_freezes = False  # remembered, as Python counts the frozen objects one by one


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes no garbage, yet Python would search all of napari's objects for some."""
    global _host_freezes
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            _host_freezes = _host_freezes or gc.get_freeze_count() > 0
            if not _host_freezes:  # count the new objects as old, or the search comes now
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
