"""A stored tree of gates, and the events that it selects."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.cytometry.gates import Gate, lineages
from napari_holotomo.cytometry.medians import median_of
from napari_holotomo.events.table import FeatureTable
from napari_holotomo.io.store.database import Store

T = TypeVar("T")
Lineage = Sequence[Gate]  # a gate after its ancestors; empty for all events

_MASK_BYTES = 64 * 2**20


class GateStorage(Protocol):
    """Where a tree of gates is kept: with a measurement's labels, or in an experiment."""

    @property
    def path(self) -> Path: ...

    @property
    def lines(self) -> dict[str, tuple[Gate, ...]]:
        """Each gate's lineage by its id, in tree order."""

    @property
    def can_undo(self) -> bool: ...

    def refresh(self) -> None: ...

    def change(self, gates: Mapping[str, Gate | None]) -> None:
        """Store gates by id, as one undo step. None deletes."""

    def undo(self) -> None: ...


class FileGates:
    """The gates in a measurement's label store."""

    def __init__(self, store: Store, path: Path) -> None:
        self._store, self.path = store, path
        self._history: list[dict[str, Gate | None]] = []
        self.refresh()

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def refresh(self) -> None:
        with about(self.path):
            self.lines = lineages(map(Gate.from_json, self._store.documents("gate").values()))

    def change(self, gates: Mapping[str, Gate | None]) -> None:
        before = {id: self.lines[id][-1] if id in self.lines else None for id in gates}
        if before != gates:
            self._write(gates)
            self._history.append(before)

    def undo(self) -> None:
        if self._history:
            self._write(self._history[-1])
            self._history.pop()

    def _write(self, gates: Mapping[str, Gate | None]) -> None:
        self._store.put("gate", {id: gate and gate.to_json() for id, gate in gates.items()})
        self.refresh()


class GateTree:
    """The stored gates, which iterate in tree order. A change is on disk when it returns."""

    def __init__(self, storage: GateStorage) -> None:
        self._storage = storage

    @property
    def _lines(self) -> dict[str, tuple[Gate, ...]]:
        return self._storage.lines

    def __iter__(self) -> Iterator[Gate]:
        return (line[-1] for line in self._lines.values())

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, id: object) -> bool:
        return id in self._lines

    def __getitem__(self, id: str) -> Gate:
        return self.lineage(id)[-1]

    def lineage(self, id: str | None) -> tuple[Gate, ...]:
        """List a gate and its ancestors. An event must pass them all.

        Parameters
        ----------
        id : str or None
            The id of a stored gate. None stands for all events.

        Returns
        -------
        tuple of Gate
            The outermost gate comes first.

        Raises
        ------
        HolotomoError
            If there is no such gate.
        """
        if id is None:
            return ()
        if (line := self._lines.get(id)) is None:
            raise HolotomoError(
                f"{self._storage.path}: That gate has been deleted. Choose another."
            )
        return line

    def refresh(self) -> bool:
        """Take in what another window has stored. True if anything changed."""
        before = self._lines
        self._storage.refresh()
        return self._lines != before

    def put(self, *gates: Gate) -> Gate:
        """Store gates as one undo step.

        Parameters
        ----------
        *gates : Gate
            Each replaces a stored gate with the same id.

        Returns
        -------
        Gate
            The last one given.

        Raises
        ------
        HolotomoError
            If a gate's parent is missing, or if the gates cannot be stored.
        """
        self.refresh()
        tree = lineages(({g.id: g for g in self} | {g.id: g for g in gates}).values())
        for gate in gates:
            if gate.id not in tree:
                raise HolotomoError(
                    f"{self._storage.path}: The gate {gate.label!r} lies within a gate that is "
                    "missing, or within itself. Choose another parent."
                )
        self._storage.change({gate.id: gate for gate in gates})
        return gates[-1]

    def put_once(self, gate: Gate) -> Gate:
        """Store a gate and return it. If one keeps the same events already, return that one."""
        same = (each for each in self if (each.region, each.parent) == (gate.region, gate.parent))
        return next(same, None) or self.put(gate)

    def remove(self, id: str) -> None:
        """Delete a gate and those within it."""
        self.refresh()
        within = [key for key, line in self._lines.items() if any(g.id == id for g in line)]
        self._storage.change(dict.fromkeys(within))

    @property
    def can_undo(self) -> bool:
        return self._storage.can_undo

    def undo(self) -> None:
        self._storage.undo()

    def free_name(self, stem: str) -> str:
        """The first of "stem 1", "stem 2" and so on that no gate has."""
        taken = {gate.name for gate in self}
        return next(name for n in range(len(taken) + 1) if (name := f"{stem} {n + 1}") not in taken)


class GateSet(GateTree):
    """The stored gates of some events, and what they select.

    `select`, `count` and `median` take any gates, such as another measurement's `lineage`.
    """

    def __init__(self, events: FeatureTable, storage: GateStorage) -> None:
        super().__init__(storage)
        self._events = events
        self._masks = _ResultCache(events, min(256, max(8, 8 * _MASK_BYTES // max(1, len(events)))))
        self._numbers = _ResultCache(events, 2000)

    def check(self, gates: Iterable[Gate]) -> None:
        """Refuse gates on features that these events lack."""
        for gate in gates:
            for feature in gate.features:
                if feature not in self._events:
                    advice = "Use a measurement that has it."
                    if feature == "emodulus":
                        advice = "Young's modulus needs the medium and the temperature."
                    raise HolotomoError(
                        f"{self._events.path}: It has no feature {feature!r}, which the gate "
                        f"{gate.label!r} needs. {advice}"
                    )

    def mask(self, id: str | None) -> np.ndarray:
        """Find the events that pass a stored gate and all its ancestors.

        Parameters
        ----------
        id : str or None
            The id of a stored gate. None stands for all events.

        Returns
        -------
        ndarray of bool
            One value for each event.

        Raises
        ------
        HolotomoError
            If there is no such gate, or if the events lack one of its features.
        """
        return self.select(self.lineage(id))

    def select(self, gates: Lineage) -> np.ndarray:
        """Find the events that pass all of these gates. Nothing is stored.

        Parameters
        ----------
        gates : sequence of Gate
            Any gates, such as those from `read_poly`.

        Returns
        -------
        ndarray of bool
            One value for each event.

        Raises
        ------
        HolotomoError
            If the events lack a feature that a gate needs.
        """
        self.check(gates)
        bits = np.full(-(-len(self._events) // 8), 255, np.uint8)
        for gate in gates:
            bits &= self._bits(gate)
        return np.unpackbits(bits, count=len(self._events)).view(bool)

    def count(self, gates: Lineage) -> int:
        if not gates:  # never cached, as no feature would show that a sample's file has grown
            return len(self._events)
        return self._number(gates, (), lambda: int(np.count_nonzero(self.select(gates))))

    def unmeasured(self, gates: Lineage) -> np.ndarray:
        """Which events of the last gate's parent have no value on that gate's axes."""
        self.check(gates)
        if not gates:
            return np.zeros(len(self._events), bool)
        return self.select(gates[:-1]) & ~gates[-1].measured(self._events)

    def count_unmeasured(self, gates: Lineage) -> int:
        def compute() -> int:
            return int(np.count_nonzero(self.unmeasured(gates)))

        if not gates:
            return 0
        # Without the last gate's region, so that dragging it does not count again.
        self.check(gates)
        features = [feature for gate in gates for feature in gate.features]
        key = "unmeasured", gates[-1].features, *(gate.region for gate in gates[:-1])
        return self._numbers.get(key, features, compute)

    def percent(self, gates: Lineage) -> float:
        """The last gate's share of those events of its parent that have a value on its axes."""
        measured = self.count(gates[:-1]) - self.count_unmeasured(gates)
        return 100 * self.count(gates) / measured if measured else np.nan

    def median(self, gates: Lineage, feature: str) -> float:
        """A feature's median over the events that pass and have a value. NaN if there are none."""

        return self._number(
            gates, (feature,), lambda: median_of(self._events[feature], self.select(gates))
        )

    def _bits(self, gate: Gate) -> np.ndarray:
        events = self._events
        return self._masks.get(
            gate.region, gate.features, lambda: np.packbits(gate.contains(events))
        )

    def _number(self, gates: Lineage, of: tuple[str, ...], compute: Callable[[], T]) -> T:
        self.check(gates)
        features = [*of, *(feature for gate in gates for feature in gate.features)]
        return self._numbers.get((of, *(gate.region for gate in gates)), features, compute)


class _ResultCache:
    """A cache of recent results. Each is valid only while its features are the same arrays."""

    def __init__(self, events: FeatureTable, most: int) -> None:
        self._events, self._most = events, most
        self._results: OrderedDict[Any, tuple[list[Any], Any]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Any, features: Sequence[str], compute: Callable[[], T]) -> T:
        columns = [self._events[feature] for feature in features]
        with self._lock:
            known = self._results.get(key)
        if known is None or any(a() is not b for a, b in zip(known[0], columns, strict=True)):
            known = [weakref.ref(column) for column in columns], compute()
        with self._lock:
            self._results[key] = known
            self._results.move_to_end(key)
            while len(self._results) > self._most:
                self._results.popitem(last=False)
        return known[1]
