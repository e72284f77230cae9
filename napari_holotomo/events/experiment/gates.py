"""The gates that an experiment's samples share, and each sample's nudges.

A nudge gives one sample its own points for a gate. Everything else about the gate stays shared.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.cytometry.gates import Gate, lineages
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.io.store.database import Store

Lines = dict[str, tuple[Gate, ...]]
_Changes = dict[str, dict[str, Any]]  # documents of the kinds "gate" and "nudge"


class SharedGates:
    """The storage of the shared tree, with one undo history for all samples.

    `own_store()` gives the label store of a file that is open by itself, or else None. Such a file
    keeps its gates with its labels, so they are there however it is opened next.
    """

    def __init__(self, file: ExperimentFile, own_store: Callable[[], Store | None]) -> None:
        self._file, self._own_store = file, own_store
        self._history: list[_Changes] = []
        self._lines: tuple[object, Lines] = None, {}
        self._nudges: tuple[object, dict[str, dict[str, Gate]]] = None, {}

    @property
    def path(self) -> Path:
        return self._file.path

    @property
    def lines(self) -> Lines:
        stored = self._file["gate"]
        if self._lines[0] is not stored:
            with about(self.path):
                self._lines = stored, lineages(map(Gate.from_json, stored.values()))
        return self._lines[1]

    @property
    def can_undo(self) -> bool:
        return bool(self._history)

    def nudges(self, sample: str) -> dict[str, Gate]:
        """The sample's own version of each gate that was nudged for it, by the gate's id."""
        stored = self._file["nudge"]
        if self._nudges[0] is not stored:
            found: dict[str, dict[str, Gate]] = {}
            for key, record in stored.items():
                owner, _, id = key.partition(" ")
                found.setdefault(owner, {})[id] = Gate.from_json(record)
            self._nudges = stored, found
        lines = self.lines
        return {
            id: _with_points(lines[id][-1], own)
            for id, own in self._nudges[1].get(sample, {}).items()
            if id in lines and _same_axes(lines[id][-1], own)
        }

    def refresh(self) -> None:
        self._file.refresh()
        if store := self._own_store():
            stored, ours = store.documents("gate"), self._file["gate"]
            if stored != ours:
                self._file.put("gate", dict.fromkeys(ours) | stored)

    def change(self, gates: Mapping[str, Gate | None], sample: str | None = None) -> None:
        """If a gate was nudged for `sample`, new points move the nudge and not the shared gate."""
        changes: _Changes = {"gate": {}, "nudge": {}}
        nudged = self.nudges(sample) if sample else {}
        for id, gate in gates.items():
            old = self.lines[id][-1] if id in self.lines else None
            if gate is None or old is None or not _same_axes(gate, old):
                keys = (key for key in self._file["nudge"] if key.partition(" ")[2] == id)
                changes["nudge"] |= dict.fromkeys(keys)
            elif id in nudged:
                if gate.points != nudged[id].points:
                    changes["nudge"][f"{sample} {id}"] = gate.to_json()
                gate = _with_points(gate, old)
            if gate != old:
                changes["gate"][id] = gate and gate.to_json()
        self._step(changes)

    def nudge(self, sample: str, gate: Gate) -> None:
        self.refresh()
        if gate.id not in self.lines or not _same_axes(gate, self.lines[gate.id][-1]):
            raise HolotomoError(
                f"{self.path}: Only a shared gate can be nudged, and it keeps its shape and its "
                "features. Store the gate for all samples first."
            )
        if self._own_store():  # there is no other sample to differ from
            self.change({gate.id: gate})
        elif gate != self.nudges(sample).get(gate.id):
            self._step({"nudge": {f"{sample} {gate.id}": gate.to_json()}})

    def reset(self, sample: str, id: str) -> None:
        if id in self.nudges(sample):
            self._step({"nudge": {f"{sample} {id}": None}})

    def undo(self) -> None:
        if self._history:
            self._write(self._history[-1])
            self._history.pop()

    def adopted(self, sample: str, name: str, stored: Iterable[Mapping[str, Any]]) -> _Changes:
        """The changes that bring in the gates that a sample's file has stored.

        Each selects the same events in that sample as before. A copy of a shared gate that was
        moved in the file becomes a nudge. Another gate whose name is taken gets the sample's name.
        """
        changes: _Changes = {"gate": {}, "nudge": {}}
        shared = {id: line[-1] for id, line in self.lines.items()}
        names = {gate.name for gate in shared.values()}
        new_ids: dict[str | None, str | None] = {None: None}
        for *_, own in lineages(map(Gate.from_json, stored)).values():
            gate = replace(own, parent=new_ids[own.parent])
            twin = next((other for other in shared.values() if _is_copy(gate, other)), None)
            if twin is None:
                if gate.id in shared:
                    gate = replace(gate, id=f"{gate.id}-{sample}")
                if gate.name in names:
                    gate = replace(gate, name=f"{gate.name} ({name})")
                changes["gate"][gate.id] = gate.to_json()
            elif twin.region != gate.region:
                changes["nudge"][f"{sample} {twin.id}"] = gate.to_json()
            new_ids[own.id] = (twin or gate).id
        return changes

    def _step(self, changes: _Changes) -> None:
        if any(changes.values()):
            before = {k: {name: self._file[k].get(name) for name in changes[k]} for k in changes}
            self._write(changes)
            self._history.append(before)

    def _write(self, changes: _Changes) -> None:
        if store := self._own_store():
            store.put("gate", changes.get("gate", {}))
        self._file.write(changes)


class SampleGates:
    """The shared tree with one sample's nudges in it."""

    def __init__(self, shared: SharedGates, sample: str) -> None:
        self._shared, self._sample = shared, sample

    @property
    def path(self) -> Path:
        return self._shared.path

    @property
    def lines(self) -> Lines:
        lines, nudges = self._shared.lines, self._shared.nudges(self._sample)
        if not nudges:
            return lines
        return {id: tuple(nudges.get(g.id, g) for g in line) for id, line in lines.items()}

    @property
    def can_undo(self) -> bool:
        return self._shared.can_undo

    def refresh(self) -> None:
        self._shared.refresh()

    def change(self, gates: Mapping[str, Gate | None]) -> None:
        self._shared.change(gates, self._sample)

    def undo(self) -> None:
        self._shared.undo()


def _same_axes(a: Gate, b: Gate) -> bool:
    return (a.shape, a.features) == (b.shape, b.features)


def _with_points(gate: Gate, other: Gate) -> Gate:
    shared = ("name", "inverted", "named_inverted", "parent", "id")
    return replace(other, **{field: getattr(gate, field) for field in shared})


def _is_copy(gate: Gate, other: Gate) -> bool:
    if (gate.parent, gate.inverted) != (other.parent, other.inverted):
        return False
    if gate.id == other.id:
        return _same_axes(gate, other)
    return (gate.name, gate.region) == (other.name, other.region)
