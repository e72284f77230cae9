"""Report the progress of long jobs, and cancel them."""

from collections.abc import Callable

# Called with (done, total) on the caller's thread. Raising from it cancels the work.
Progress = Callable[[int, int], None]


class Cancelled(BaseException):
    """Raised by a `Progress` callback to stop the work.

    It is not an `Exception`, so `except Exception` cannot mistake it for bad input.
    """


def no_progress(done: int, total: int) -> None:
    """Ignore the progress. This is the default callback."""


def part_of(progress: Progress, first: int, last: int, whole: int = 100) -> Progress:
    """Return a callback for one step, which moves `progress` from `first` to `last` of `whole`."""
    return lambda done, total: progress(first + (last - first) * done // max(total, 1), whole)
