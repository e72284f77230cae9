"""How long work reports to a progress bar, and is cancelled."""

from collections.abc import Callable

# Called with (done, total) on the caller's thread. Raising from it cancels the work.
Progress = Callable[[int, int], None]


class Cancelled(BaseException):
    """Raised by a `Progress` to stop the work. As no `Exception`, it never passes for bad input."""


def no_progress(done: int, total: int) -> None:
    """The default callback."""


def part_of(progress: Progress, first: int, last: int, whole: int = 100) -> Progress:
    """For a step of the work that takes `progress` from `first` to `last` of `whole`."""
    return lambda done, total: progress(first + (last - first) * done // max(total, 1), whole)
