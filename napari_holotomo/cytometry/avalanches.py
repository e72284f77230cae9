"""Time gaps between events. In an avalanche, events follow each other too closely to sort."""

import numpy as np

AVALANCHE_MS = 0.38  # Herbig et al. (2022): a little over one frame at 3,000 a second


def is_clock(values: np.ndarray | None) -> bool:
    """Whether a time or frame column holds real values. Some programs write only zeros."""
    known = np.empty(0) if values is None else values[np.isfinite(values)]
    return bool(len(known) and known.min() < known.max())


def gaps_ms(time_s: np.ndarray, frame: np.ndarray | None = None) -> np.ndarray:
    """The time since the event before, whatever the rows' order.

    It is 0 for a frame's later events, and NaN for the first event and for those with no time.
    """
    order = np.argsort(time_s, kind="stable")[: np.count_nonzero(~np.isnan(time_s))]
    times = time_s[order].astype(float)
    steps = np.diff(times)
    if frame is not None and np.array_equal(times, times.astype(np.float32)):
        # After an hour, single precision cannot tell one frame from two. The frame numbers can.
        frames = np.diff(frame[order].astype(float))
        if (counted := frames > 0).any():
            usual = counted & (frames <= np.percentile(frames[counted], 90))  # not across pauses
            exact = frames * steps[usual].sum() / frames[usual].sum()
            rounding = 1.5 * np.spacing(times[1:].astype(np.float32))
            steps = np.where((np.abs(exact - steps) <= rounding) & (frames >= 0), exact, steps)
    gaps = np.full(len(time_s), np.nan)
    gaps[order[1:]] = 1000 * steps
    return gaps


def events_in_frame(*clocks: np.ndarray) -> np.ndarray:
    """For each event, count the events with the same value in all of `clocks`.

    One clock is not enough, because joined runs repeat frame numbers.
    """
    order = np.lexsort(clocks)
    starts = np.any([clock[order][1:] != clock[order][:-1] for clock in clocks], axis=0)
    group = np.cumsum(np.r_[False, starts])
    counts = np.empty(len(order), np.int64)
    counts[order] = np.bincount(group)[group]
    return counts
