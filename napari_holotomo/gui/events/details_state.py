"""The current event's features and traces, read only while a dock shows them."""

from dataclasses import dataclass

import numpy as np
from psygnal import Signal

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs


@dataclass(frozen=True, eq=False)
class EventDetails:
    events: Events
    event: int
    values: dict[str, float]
    traces: dict[str, tuple[np.ndarray, np.ndarray]]


class Details:
    """Reads the features, or with `traces`, only the traces: different docks show them."""

    changed = Signal()

    def __init__(self, jobs: Jobs, state: EventsState, traces: bool = False) -> None:
        self.reading = jobs.new()
        self._state, self._traces = state, traces
        self._last: EventDetails | None = None

    @property
    def current(self) -> EventDetails | None:
        """The current event's details, or None until they have been read."""
        last, state = self._last, self._state
        return last if last and (last.events, last.event) == (state.current, state.event) else None

    def read(self) -> None:
        events, event = self._state.current, self._state.event
        if events is None:
            self._last = None
            self.reading.cancel()
            return

        def work(progress: Progress) -> EventDetails:
            if self._traces:
                return EventDetails(events, event, {}, events.traces(event))
            return EventDetails(events, event, events.values_at(event), {})

        def done(details: EventDetails) -> None:
            self._last = details
            self.changed.emit()

        self.reading.start("Reading the features", work, done)
