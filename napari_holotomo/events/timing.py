"""Two features of an RT-DC measurement: its frames' contours, and the time between events."""

from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.cytometry.avalanches import AVALANCHE_MS, events_in_frame, gaps_ms, is_clock
from napari_holotomo.cytometry.gates import NO_AVALANCHE, TIME_GAP, Gate
from napari_holotomo.events.base import Events

CONTOURS, GAP = "contour_count", TIME_GAP


def feature_titles(events: Events) -> dict[str, str]:
    """The titles of the timing features that these events can have, by name. Nothing is read."""
    titles = {}
    if "nevents" in events:
        titles[CONTOURS] = "Contours in the frame"
    elif "frame" in events or "time" in events:  # the events that were not stored go uncounted
        titles[CONTOURS] = "Contours in the frame (at least)"
    if "time" in events:  # which dclab derives from the frames and their rate, where it can
        titles[GAP] = "Time since the last event [ms]"
    return titles


def derive(events: Events, feature: str) -> np.ndarray:
    return _contour_counts(events) if feature == CONTOURS else _gaps_ms(events)


def times_s(events: Events) -> np.ndarray | None:
    """The time stamps, or else what the frame numbers and the frame rate give."""
    if (time := _clock(events, "time")) is not None:
        return np.where(np.isfinite(time), time, np.nan)
    frame, rate = _clock(events, "frame"), events.metadata.get("imaging", {}).get("frame rate")
    return frame / float(rate) if frame is not None and rate else None


@dataclass(frozen=True)
class Avalanches:
    """The events in the order of time. `crowded` marks those within `limit_ms` of the last."""

    time_s: np.ndarray
    crowded: np.ndarray
    limit_ms: float
    frame_ms: float | None  # from one frame to the next

    @property
    def summary(self) -> str:
        count, total = np.count_nonzero(self.crowded), len(self.crowded)
        text = (
            f"{count:,} of {total:,} events ({count / total:.1%}) came within "
            f"{self.limit_ms:g} ms of the one before."
        )
        if self.frame_ms and self.frame_ms > self.limit_ms:
            text += (
                f" Frames are {self.frame_ms:.3g} ms apart here, so only events that share a frame "
                f"count. A limit of {1.14 * self.frame_ms:.3g} ms takes in the next frame too."
            )
        return text


def avalanches(events: Events, limit_ms: float = AVALANCHE_MS) -> Avalanches:
    if GAP not in events or (time_s := times_s(events)) is None:
        raise HolotomoError(
            f"{events.path}: Avalanches are found by the events' times, which it does not have."
        )
    order = np.argsort(time_s, kind="stable")[: np.count_nonzero(~np.isnan(time_s))]
    gaps, frame_ms = events[GAP][order], None
    if (frame := _clock(events, "frame")) is not None:  # the stated frame rate can be wrong
        frames = np.diff(frame[order[:5000]].astype(float))
        if (frames > 0).any():
            frame_ms = float(np.median(gaps[1:5000][frames > 0] / frames[frames > 0]))
    return Avalanches(time_s[order], gaps <= limit_ms, limit_ms, frame_ms)


def avalanche_gate(limit_ms: float = AVALANCHE_MS) -> Gate:
    """Keeps the events outside avalanches, and the first, which has no event before it."""
    return Gate.range(GAP, 0, limit_ms, f"{NO_AVALANCHE} ({limit_ms:g} ms)", inverted=True)


def _clock(events: Events, feature: str) -> np.ndarray | None:
    return events[feature] if feature in events and is_clock(events[feature]) else None


def _gaps_ms(events: Events) -> np.ndarray:
    if (time_s := times_s(events)) is None:
        return np.full(len(events), np.nan)
    return gaps_ms(time_s, _clock(events, "frame"))


def _contour_counts(events: Events) -> np.ndarray:
    """The instrument's count, but never fewer than the events stored for that frame."""
    clocks = [clock for name in ("frame", "time") if (clock := _clock(events, name)) is not None]
    counts = events_in_frame(*clocks).astype(float) if clocks else np.ones(len(events))
    return np.fmax(counts, events["nevents"]) if "nevents" in events else counts
