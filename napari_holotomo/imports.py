"""Loading large libraries sooner."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading makes no garbage, yet Python would search all of napari's objects for some."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            if not gc.get_freeze_count():  # count the new objects as old, or the search comes now
                gc.freeze()
                gc.unfreeze()
            gc.enable()
