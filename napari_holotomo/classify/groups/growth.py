"""Find where a group ends, by looking at a few of its pages."""

import numpy as np

# Strays become more common along a group. So the mean of their shares on two pages is an estimate
# of their share between those pages, and most often too high.
MOST_STRAYS = 0.14


class Growth:
    """A search by halving, in `rows` that run from the most to the least alike.

    The rows before `good` belong to the group. Those from `bad` on do not.
    """

    def __init__(self, rows: np.ndarray) -> None:
        self.rows, self.good, self.bad = rows, 0, len(rows)
        self._first_share: float | None = None

    @property
    def is_over(self) -> bool:
        return self.good >= self.bad

    def next_span(self, size: int) -> slice:
        """The page to look at: the first, and then the middle one of those in doubt."""
        pages = -(-(self.bad - self.good) // size)
        start = self.good + (pages // 2 * size if self.good else 0)
        return slice(start, min(start + size, self.bad))

    def judge(self, span: slice, stray_share: float) -> np.ndarray:
        """Take in how a page was. Return the rows before it that now belong to the group."""
        if self._first_share is None:
            self._first_share = stray_share
        if (self._first_share + stray_share) / 2 > MOST_STRAYS:
            self.bad = span.start
            return self.rows[:0]
        passed, self.good = self.rows[self.good : span.start], span.stop
        return passed
