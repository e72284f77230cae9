"""One sample of an experiment: opening its file, and reading its values within gates."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError, cause_of
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.columns import Columns, counting_models, stamp_of, summary_of
from napari_holotomo.events.experiment.record import SampleRecord
from napari_holotomo.events.experiment.settings import SampleView, Settings
from napari_holotomo.events.gates import GateSet
from napari_holotomo.events.opening import open_events
from napari_holotomo.io.store.looking import has_entries

MISSING = "Its file is missing. Find it again, or remove the sample."
NOT_ANALYSED = "It is a flow video that has not been analysed yet. Analyse it first."


class Sample(SampleRecord):
    """A measurement in an experiment. Get it from `study.samples`, `study[name]` or `study.add`.

    Assign to `name`, `condition`, `replicate` or `ticked` to change and store them. `values`,
    `count` and `percent` read only the features that they need, from any thread. Use `events` for
    images and labels.

    Attributes
    ----------
    id : str
        A key that never changes.
    columns : mapping-like
        `columns[feature]` gives the values of all events, without keeping the file open.
    """

    def __init__(self, settings: Settings, id: str) -> None:
        super().__init__(settings, id)
        self._view = SampleView(settings, id, self._forget)
        self.columns = Columns(self, self._view)
        self._events: Events | None = None
        self._users, self._kept_open = 0, False
        self._gates: GateSet | None = None
        self._is_fresh = False  # whether the summary is from the file itself, since any change
        self._failure: tuple[object, str] | None = None  # the file's stamp, and the message
        self._lock = threading.RLock()

    def __repr__(self) -> str:
        return f"<Sample {self.name!r}>"

    @property
    def problem(self) -> str:
        """Why it has no events, as far as that is known without opening it. Otherwise empty."""
        return "" if self._events is not None else self._problem_at(stamp_of(self.path))

    def _problem_at(self, stamp: list[int] | None) -> str:
        if stamp is None:
            return MISSING
        if self.needs_analysis:
            return NOT_ANALYSED
        return self._failure[1] if self._failure and self._failure[0] == stamp else ""

    @property
    def models(self) -> dict[str, dict[str, Any]]:
        """The `task` and `classes` of each model that can count it, by the model's score."""
        if (events := self._events) is not None:
            return counting_models(events)
        return dict(self._summary.get("models", {}))

    @property
    def events(self) -> Events:
        """Its events, whose `gates` are the experiment's. They stay open until `release()`."""
        return self.open()

    @property
    def is_open(self) -> bool:
        """Whether `events` returns at once."""
        return self._events is not None

    @property
    def gates(self) -> GateSet:
        """The shared gates with this sample's nudges, as `events.gates` but with no open file."""
        if self._gates is None:
            self._gates = GateSet(self.columns, self._view.gates)
        return self._gates

    @property
    def corrections(self) -> dict[str, Any]:
        """The `medium` and `temperature_c` that were given for it, or else for the experiment."""
        return self._view.corrections

    def lacks(self, features: Iterable[str] = (), gate: str | None = None) -> str:
        """Say why this sample cannot give these features within a gate.

        Parameters
        ----------
        features : iterable of str
            The names of the features.
        gate : str, optional
            The id of a shared gate.

        Returns
        -------
        str
            The cause and what to do, or "" if nothing is lacking.
        """
        gated = [name for each in self._settings.lineage(gate) for name in each.features]
        try:
            if self._events is None:
                if problem := self._problem_at(stamp := stamp_of(self.path)):
                    return problem
                if stamp != self._summary.get("stamp"):
                    self._is_fresh = False
                    self.summary(fresh=True)
            absent = [name for name in [*gated, *features] if name not in self.columns]
            return self._why_absent(absent[0]) if absent else ""
        except HolotomoError as error:
            return cause_of(error, self.path)

    def mask(self, gate: str | None = None) -> np.ndarray:
        """Which events pass the gate with this id. It raises where `lacks` gives a reason."""
        self._require((), gate)
        return self.gates.mask(gate)

    def values(self, feature: str, gate: str | None = None) -> np.ndarray:
        """Read a feature of the events in a gate.

        Parameters
        ----------
        feature : str
            The feature's name.
        gate : str, optional
            The id of a shared gate. The default is all events.

        Returns
        -------
        ndarray
            A value for each event in the gate. It may hold NaN.

        Raises
        ------
        HolotomoError
            If the sample lacks something. `lacks` gives the same reason without raising.
        """
        self._require([feature], gate)
        values = self.columns[feature]
        return values if gate is None else values[self.gates.mask(gate)]

    def count(self, gate: str | None = None) -> int:
        """The number of events in the gate with this id. It raises as `values` does."""
        self._require((), gate)
        return self.gates.count(self.gates.lineage(gate))

    def percent(self, gate: str | None = None) -> float:
        """The gate's share of those events of its parent that have a value on its axes."""
        self._require((), gate)
        return self.gates.percent(self.gates.lineage(gate))

    def open(self, progress: Progress = no_progress) -> Events:
        """As `events`. The first opening of a recording finds its cells, and reports progress."""
        with self.opened(progress) as events:
            self._kept_open = True
            return events

    @contextmanager
    def opened(self, progress: Progress = no_progress) -> Iterator[Events]:
        """Its events for a `with` block. They are closed again unless something else uses them."""
        with self._lock:
            events = self._events if self._events is not None else self._open(progress)
            self._users += 1
        try:
            yield events
        finally:
            with self._lock:
                self._users -= 1
                self._close_if_unused()

    def release(self) -> None:
        """Close its events. The features that were read stay in memory."""
        with self._lock:
            self._kept_open = False
            self._close_if_unused()

    def take(self, events: Events, close: Callable[[Events], None] | None = None) -> None:
        """Use open events as this sample's. `close` is given the events that they replace."""
        with self._lock:
            old = self._events
            self._use(events, stamp_of(events.path))
            self._kept_open = True
            self.columns.forget()
            if old is not None and old is not events:
                (close or type(old).close)(old)

    def summary(self, fresh: bool = False) -> dict[str, Any]:
        """What is known of the file. With `fresh`, the file has been opened since any change."""
        if not self._summary or (fresh and not self._is_fresh):
            with self.opened() as events:
                if not self._is_fresh:
                    self._summarise(events, self._summary.get("stamp"))
        return self._summary

    def follow_settings(self, kinds: set[str], formulas: Iterable[str]) -> None:
        """Drop what is outdated now that these kinds of documents have changed."""
        events = self._events
        if kinds & {"formula", "task", "correction"}:
            self._forget()
        if "formula" in kinds and events is not None:
            for name in formulas:
                events.forget(name)
        if "correction" in kinds and events is not None:
            events.apply_corrections()
        if "optics" in kinds and events is None:
            self._failure = None
            self._forget()
            if self.kind not in ("rtdc", "tomograms"):
                self._summary = {}  # the features and their units depend on the optics

    def follow_tasks(self) -> None:
        """Bring its label file up to date with the experiment's tasks, if it can be reached now."""
        if self._view.tasks.waiting() and (self.is_open or has_entries(self.path)):
            with suppress(HolotomoError), self.opened() as events:  # else when it is next opened
                _ = events.tasks

    def _open(self, progress: Progress) -> Events:
        if self._file.closed:
            raise HolotomoError(f"{self._file.path}: The experiment is closed. Open it again.")
        if (stamp := stamp_of(self.path)) is None or self.needs_analysis:
            raise HolotomoError(f"{self.path}: {self.problem}")
        try:
            events = open_events(self.path, self._settings.optics, progress=progress)
        except HolotomoError as error:
            self._failure = stamp, cause_of(error, self.path)
            raise
        try:
            self._use(events, stamp)
        except BaseException:
            events.close()
            raise
        return events

    def _use(self, events: Events, stamp: list[int] | None) -> None:
        before = self._summary
        if (before.get("stamp"), before.get("fingerprint")) != (stamp, events.fingerprint):
            self.columns.forget()
        if before.get("fingerprint", events.fingerprint) != events.fingerprint:
            events.notes.append(f"{self.name}: Its file has changed since it was last opened.")
            NOTES.warning(events.notes[-1])
        self._settings.adopt(self.id, events)
        self._view.joining = True  # which changes no value, so what was read stays
        try:
            events.join(self._view)
        finally:
            self._view.joining = False
        self._summarise(events, stamp)
        self._events, self._failure = events, None

    def _summarise(self, events: Events, stamp: list[int] | None) -> None:
        self._summary, self._is_fresh = summary_of(events, stamp), True
        if self.id in self._file["sample"] and self._summary != self._file["summary"].get(self.id):
            with suppress(HolotomoError):  # a read-only experiment can still be looked at
                self._file.put("summary", {self.id: self._summary})

    def _close_if_unused(self) -> None:
        if self._events is not None and not self._users and not self._kept_open:
            events, self._events = self._events, None
            with events, suppress(HolotomoError):
                if self._summary and self._summary.get("models") != counting_models(events):
                    self._summarise(events, self._summary["stamp"])

    def _forget(self) -> None:
        self._is_fresh = False
        self.columns.forget(keep=self._summary.get("plain", ()))

    def _require(self, features: Iterable[str], gate: str | None) -> None:
        if reason := self.lacks(features, gate):
            raise HolotomoError(f"{self.name}: {reason}")

    def _why_absent(self, feature: str) -> str:
        if formula := self._settings.formulas.get(feature):
            return self._why_absent(next(f for f in formula.features if f not in self.columns))
        for model in self._settings.models.values():
            if model["feature"] == feature:
                return f"It has not been scored with {model['name']}. Score it first."
        if feature == "emodulus" and (needs := self.summary()["modulus_needs"]):
            return str(needs)
        return f"It has no feature “{feature}”."
