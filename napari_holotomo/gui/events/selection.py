"""The current sample, event, gate and task that all docks share, and remembering them."""

from typing import Any

from psygnal import Signal

from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.events.labels import Labels
from napari_holotomo.gui.events.loading import (
    OpenSample,
)
from napari_holotomo.gui.events.memory import ViewMemory

# These parts of the view belong to one sample. All others stay as they are when it changes.
_OWN_VIEW = {"event", "channel", "only", "assist", "threshold-1"}


class Selection:
    """`current` are the events of `sample`.

    `measurement_changed` comes alone when another sample or experiment is shown: all else has
    then changed too.
    """

    measurement_changed = Signal()
    event_changed = Signal()
    channel_changed = Signal()
    population_changed = Signal()  # another gate is selected, or the selected one may have moved
    gates_changed = Signal()
    labels_changed = Signal()  # labels, the list of tasks, or the current task
    features_changed = Signal()

    experiment: Experiment
    _memory: ViewMemory  # the experiment's

    def __init__(self) -> None:
        self.sample: Sample | None = None
        self.current: Events | None = None
        self.event = 0
        self.gate: str | None = None
        self.task: str | None = None
        self.channel: str | None = None
        self._open: dict[Sample, OpenSample] = {}

    @property
    def samples(self) -> list[Sample]:
        return self.experiment.samples

    @property
    def name(self) -> str:
        """The current sample's name, for a view's heading."""
        return "No sample is open" if self.sample is None else self.sample.name

    @property
    def labels(self) -> Labels | None:
        """The labels of the current task."""
        return None if self.current is None or not self.task else self.current.labels(self.task)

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

    def set_task(self, task: str | None) -> None:
        if self.current is not None and task != self.task:
            self.task = task
            self.remember("task", task)
            self.labels_changed.emit()

    def remember(self, name: str, value: Any) -> None:
        """Keep a JSON value of the view, with the experiment or else with the sample."""
        if self.sample is not None:
            if name not in _OWN_VIEW:
                self._memory.put(name, value)
            self._memory_of(name).put(name, value)

    def recall(self, name: str, default: Any = None) -> Any:
        if self.sample is None:
            return default
        return self._memory_of(name).get(name, self._memory.get(name, default))

    def flush(self) -> None:
        for memory in (self._memory, *(opened.memory for opened in self._open.values())):
            memory.flush()

    @property
    def _is_one_file(self) -> bool:
        """A file that is open by itself keeps the whole view, which then travels with it."""
        return len(self.samples) == 1 and not self.experiment.is_named

    def _memory_of(self, name: str) -> ViewMemory:
        is_own = name in _OWN_VIEW or self._is_one_file
        return (
            self._open[self.sample].memory if is_own and self.sample in self._open else self._memory
        )

    def _show(self, sample: Sample | None) -> None:
        events = None if sample is None else self._open[sample].events
        if events is self.current:
            return
        self.sample, self.current = sample, events
        self.event, self.gate, self.task, self.channel = 0, None, None, None
        if sample is not None and events is not None:
            if self._is_one_file:  # the samples that join it will be seen in the same way
                for name, value in self._open[sample].memory.values.items():
                    self.remember(name, value)
            self._memory.put("sample", sample.id)
            self.event = min(self.recall("event", 0), len(events) - 1)
            self.gate = self._existing(self.recall("gate"))
            if not all(f in events for g in events.gates.lineage(self.gate) for f in g.features):
                self.gate = None  # for this sample only; the sample list says what it lacks
            task, tasks = self.recall("task"), events.tasks  # another sample may have deleted it
            self.task = task if task in tasks else next(iter(tasks), None)
            channel = self.recall("channel")
            self.channel = channel if channel in events.channels else None
            self.channel = self.channel or next(iter(events.channels), None)
        self.measurement_changed.emit()

    def _existing(self, gate: str | None) -> str | None:
        if gate is None or self.current is None:
            return None
        return gate if any(each.id == gate for each in self.current.gates) else None
