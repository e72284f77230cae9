"""What a plot reads from: open events, or a sample whose file stays closed."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.study import Experiment
from napari_holotomo.events.gates import GateSet
from napari_holotomo.events.table import FeatureTable

Data = Experiment | Events | Sequence[Events]


@dataclass(frozen=True)
class Source:
    """`number` and `condition_number` choose colours, which so stay the same in every plot."""

    data: Events | Sample
    name: str
    condition: str = ""
    number: int = 0
    condition_number: int = 0
    nudged: frozenset[str] = frozenset()  # the ids of gates

    @property
    def columns(self) -> FeatureTable:
        return self.data.columns if isinstance(self.data, Sample) else self.data

    @property
    def gates(self) -> GateSet:
        return self.data.gates

    @property
    def corrections(self) -> Any:
        """What Young's modulus was calculated with, for the record of a figure."""
        return getattr(self.data, "corrections", None) or getattr(self.data, "elasticity", None)

    def opened(self) -> AbstractContextManager[Events]:
        return self.data.opened() if isinstance(self.data, Sample) else nullcontext(self.data)

    def title_of(self, feature: str) -> str:
        if isinstance(self.data, Sample):
            return self.data.titles.get(feature, feature)
        return self.data.title_of(feature)

    def lacks(self, features: Iterable[str], gate: str | None) -> str:
        """Why it cannot be plotted, or ""."""
        if isinstance(self.data, Sample):
            return self.data.lacks(features, gate)
        if gate is not None and gate not in self.gates:
            return "It does not have this gate."
        needed = [*features, *(f for each in self.gates.lineage(gate) for f in each.features)]
        if not (absent := [feature for feature in needed if feature not in self.data]):
            return ""
        reason = self.data.modulus_needs() if absent[0] == "emodulus" else ""
        return reason or f"It has no feature “{absent[0]}”."

    def trained(self, feature: str) -> np.ndarray | None:
        """The events that this feature's model trained on, if there are any."""
        stored = isinstance(self.data, Sample) and feature in self.data.summary()["plain"]
        if stored and not feature.startswith("ml_score_"):  # no score, so spare the opening
            return None
        with self.opened() as events:
            mask = events.added.trained(feature)
        return mask if mask.any() else None


def sources_of(data: Data, samples: Sequence[str] | None = None) -> list[Source]:
    """The samples with these names or ids. By default, all that are ticked."""
    if isinstance(data, Experiment):
        chosen = data.ticked if samples is None else [data[name] for name in samples]
        numbers = {sample: number for number, sample in enumerate(data.samples)}
        conditions = list(dict.fromkeys(map(_condition_of, data.samples)))
        return [
            Source(
                sample,
                sample.name,
                _condition_of(sample),
                numbers[sample],
                conditions.index(_condition_of(sample)),
                frozenset(sample.nudged),
            )
            for sample in chosen
        ]
    measurements = [data] if isinstance(data, Events) else data
    names = names_of(measurements)
    if unknown := set(samples or ()) - set(names):
        raise HolotomoError(f"There is no sample “{unknown.pop()}”. There is {', '.join(names)}.")
    sources = [Source(e, names[n], number=n) for n, e in enumerate(measurements)]
    return [source for source in sources if samples is None or source.name in samples]


def _condition_of(sample: Sample) -> str:
    """Cells at rest in the reservoir are never pooled with those in the channel."""
    return f"{sample.condition} (reservoir)".strip() if sample.is_reservoir else sample.condition


def names_of(measurements: Sequence[Events]) -> list[str]:
    """File names, with their folders where names alone do not tell them apart."""
    names = [events.path.stem for events in measurements]
    return [
        name if names.count(name) == 1 else f"{events.path.parent.name}/{name}"
        for name, events in zip(names, measurements, strict=True)
    ]
