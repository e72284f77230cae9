"""How long work reports to a progress bar, and is cancelled."""

from collections.abc import Callable

# Called with (done, total) on the caller's thread. Raising from it cancels the work.
Progress = Callable[[int, int], None]


def no_progress(done: int, total: int) -> None:
    """The default callback."""
