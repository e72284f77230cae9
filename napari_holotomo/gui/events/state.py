"""The open measurements, and the current event, gate and task that all docks share."""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.labels import Labels
from napari_holotomo.gui.events.memory import ViewMemory
from napari_holotomo.gui.shell.jobs import Jobs

Opener = Callable[[Progress], Events]


class EventsState:
    """`event`, `gate`, `task` and `channel` belong to `current`, and are remembered with it.

    `measurement_changed` comes alone when another measurement is chosen, opened or closed: all
    else has then changed too.
    """

    measurement_changed = Signal()
    arrived = Signal()  # all that was asked for has opened
    event_changed = Signal()
    channel_changed = Signal()
    population_changed = Signal()  # another gate is selected, or the selected one may have moved
    gates_changed = Signal()
    labels_changed = Signal()  # labels, the list of tasks, or the current task
    features_changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.opening, self._preparing = jobs.new(), jobs.new()
        self._jobs = jobs
        self.current: Events | None = None
        self.event = 0
        self.gate: str | None = None
        self.task: str | None = None
        self.channel: str | None = None
        self._memories: dict[Events, ViewMemory] = {}

    @property
    def measurements(self) -> list[Events]:
        return list(self._memories)

    @property
    def labels(self) -> Labels | None:
        """The labels of the current task."""
        return None if self.current is None or not self.task else self.current.labels(self.task)

    def prepare(self) -> None:
        """Load dclab while the user looks for a file: that takes longer than opening one."""
        reader = "napari_holotomo.events.sources.rtdc"
        if reader not in sys.modules:
            self._preparing.start("Loading dclab", lambda _: import_module(reader), lambda _: None)

    def open(self, openers: Sequence[Opener], doing: str = "Opening") -> None:
        """Add measurements and choose the first. One that fails does not stop the others."""

        def work(progress: Progress) -> tuple[dict[Events, ViewMemory], list[str]]:
            opened, errors = {}, []
            for opener in openers:
                try:
                    events = opener(progress)
                    opened[events] = _prepared(events)
                except HolotomoError as error:
                    errors.append(str(error))
            return opened, errors

        def done(result: tuple[dict[Events, ViewMemory], list[str]]) -> None:
            opened, errors = result
            for events, memory in opened.items():
                self._add(events, memory)
            if kept := [events for events in opened if events in self._memories]:
                self.choose(kept[0])
            if errors:
                self.opening.fail("\n".join(errors))
            else:
                self.arrived.emit()

        self.flush()
        self.opening.start(doing, work, done)

    def choose(self, events: Events | None) -> None:
        if events is self.current:
            return
        self.current = events
        self.event, self.gate, self.task, self.channel = 0, None, None, None
        if events is not None:
            self.event = min(self.recall("event", 0), len(events) - 1)
            self.gate = self._existing(self.recall("gate"))
            self.task = self.recall("task") or next(iter(events.tasks), None)
            channel = self.recall("channel")
            self.channel = channel if channel in events.channels else None
            self.channel = self.channel or next(iter(events.channels), None)
        self.measurement_changed.emit()

    def remove(self, events: Events) -> None:
        """Close one measurement. A training or an export that reads it goes on to its end."""
        self._memories.pop(events).flush()
        if events is self.current:
            self.choose(next(reversed(self._memories), None))
        else:
            self.measurement_changed.emit()
        self._jobs.afterwards(events.close)

    def go_to(self, event: int) -> None:
        if self.current is not None and event != self.event and 0 <= event < len(self.current):
            self.event = int(event)
            self.remember("event", self.event)
            self.event_changed.emit()

    def set_channel(self, channel: str) -> None:
        if self.current is not None and channel != self.channel:
            self.channel = channel
            self.remember("channel", channel)
            self.channel_changed.emit()

    def select_gate(self, gate: str | None) -> None:
        if (gate := self._existing(gate)) != self.gate:
            self.gate = gate
            self.remember("gate", gate)
            self.population_changed.emit()

    def gates_edited(self) -> None:
        """Call this after putting or removing a gate."""
        if self.gate is not None:
            self.gate = self._existing(self.gate)
            self.remember("gate", self.gate)
            self.population_changed.emit()
        self.gates_changed.emit()

    def set_task(self, task: str) -> None:
        if self.current is not None and task != self.task:
            self.task = task
            self.remember("task", task)
            self.labels_changed.emit()

    def remember(self, name: str, value: Any) -> None:
        """Keep a JSON value of the view with the current measurement."""
        if self.current is not None:
            self._memories[self.current].put(name, value)

    def recall(self, name: str, default: Any = None) -> Any:
        return default if self.current is None else self._memories[self.current].get(name, default)

    def flush(self) -> None:
        for memory in self._memories.values():
            memory.flush()

    def close(self) -> None:
        self.flush()
        for events in self._memories:
            events.close()

    def _add(self, events: Events, memory: ViewMemory) -> None:
        """Add a measurement. If the same file is already open, replace it."""
        earlier = [each for each in self._memories if _same(each.path, events.path)]
        self._memories[events] = memory
        for each in earlier:
            if each is self.current:
                self.choose(events)
            self.remove(each)

    def _existing(self, gate: str | None) -> str | None:
        if gate is None or self.current is None:
            return None
        return gate if any(each.id == gate for each in self.current.gates) else None


def _prepared(events: Events) -> ViewMemory:
    """Read what the first look needs, so that the main thread does not have to."""
    try:
        memory = ViewMemory(events.store)
        len(events.gates)
        if task := memory.get("task") or next(iter(events.tasks), None):
            events.labels(task)
    except BaseException:
        events.close()
        raise
    return memory


def _same(path: Path, other: Path) -> bool:
    with suppress(OSError):
        return path.samefile(other)
    return path == other
