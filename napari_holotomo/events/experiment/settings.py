"""What an experiment's samples share: gates, tasks, models, formulas and corrections."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import tidied
from napari_holotomo.cytometry.formulas import Formula, parse_formula
from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.experiment.gates import SampleGates, SharedGates
from napari_holotomo.events.experiment.task_changes import (
    CHANGE,
    FOLLOWED,
    SampleTasks,
    task_record,
)
from napari_holotomo.events.gates import GateTree
from napari_holotomo.io.store.database import Store

ALL = "all"  # in place of a sample's id
TYPED = ("name", "condition", "replicate")


@dataclass(frozen=True)
class Model:
    """A classifier that has scored samples. `path` is its file, if that is known."""

    name: str
    digest: str
    path: Path | None


class Settings:
    """`own_store()` is as for `SharedGates`. `spread_tasks()` makes samples follow task changes."""

    def __init__(self, file: ExperimentFile, own_store: Callable[[], Store | None]) -> None:
        self.file, self._own_store = file, own_store
        self.spread_tasks: Callable[[], None] = lambda: None
        self.gates = SharedGates(file, own_store)
        self.lineage: Callable[[str | None], tuple[Gate, ...]] = GateTree(self.gates).lineage

    @property
    def models(self) -> Mapping[str, Any]:
        return self.file["model"]

    @property
    def formulas(self) -> dict[str, Formula]:
        return {name: parse_formula(text) for name, text in self.file["formula"].items()}

    @property
    def optics(self) -> Optics | None:
        stored = self.file["optics"].get(ALL)
        return Optics(**stored) if stored else None

    def add_model(self, digest: str, record: dict[str, Any]) -> None:
        known = self.models.get(digest, {})
        if known | record != known:
            self.file.put("model", {digest: known | record})

    def set_corrections(
        self, medium: str | None, temperature_c: float | None, sample: str = ALL
    ) -> None:
        from napari_holotomo.events.elasticity import checked_settings  # loads dclab

        settings = checked_settings(medium, temperature_c)
        given = {key: value for key, value in settings.items() if value is not None}
        if store := self._own_store():
            store.put("settings", {"elasticity": given or None})
        self.file.put("correction", {sample: given or None})

    def edit_samples(self, edits: Mapping[str, Mapping[str, Any]]) -> None:
        """Change the name, condition, replicate or tick of samples, by id, in one write."""
        self.file.refresh()
        stored, changed = self.file["sample"], {}
        for id, fields in edits.items():
            if id not in stored:
                raise HolotomoError(f"{self.file.path}: That sample has been removed.")
            if unknown := set(fields) - {*TYPED, "ticked"}:
                raise HolotomoError(f"A sample has no {unknown.pop()!r} that can be changed.")
            new = {k: bool(v) if k == "ticked" else tidied(v) for k, v in fields.items()}
            typed = sorted({*stored[id]["typed"], *new} - {"ticked"})
            changed[id] = stored[id] | new | {"typed": typed}
        names = [record["name"] for record in {**stored, **changed}.values()]
        for id in (id for id, fields in edits.items() if "name" in fields):
            if not (name := changed[id]["name"]) or names.count(name) > 1:
                raise HolotomoError("Each sample needs a name of its own. Choose another.")
        if any(stored[id] != record for id, record in changed.items()):
            self.file.put("sample", changed)

    def adopt(self, sample: str, events: Events) -> None:
        """Take in the gates and tasks that a file has stored, the first time that it is opened."""
        record = self.file["sample"].get(sample)
        if record is None or record.get("adopted"):
            return
        stored = events.store.documents("gate").values()
        changes = self.gates.adopted(sample, record["name"], stored)
        changes["task"] = {
            labels.task: task_record([] if labels.is_yes_no else labels.legend)
            for labels in map(events.labels, events.tasks)
            if labels.task not in self.file["task"]
        }
        changes[FOLLOWED] = {sample: len(self.file[CHANGE])}  # earlier ones were not meant for it
        changes["model"] = {
            about["digest"]: {"name": about["model"], "feature": name}
            for name in events.added.names
            if (about := events.added.about(name)).get("kind") == "classifier"
            and about["digest"] not in self.models
            and all(name != model["feature"] for model in self.models.values())
        }
        self.file.write(changes | {"sample": {sample: record | {"adopted": True}}})


class SampleView:
    """The `Shared` that a sample's events get. `forget()` drops what the sample has cached."""

    def __init__(self, settings: Settings, sample: str, forget: Callable[[], None]) -> None:
        self._settings, self._sample, self._forget = settings, sample, forget
        self.gates = SampleGates(settings.gates, sample)
        self.tasks = SampleTasks(settings.file, sample, lambda: settings.spread_tasks())
        self.joining = False

    @property
    def formulas(self) -> dict[str, Formula]:
        return self._settings.formulas

    @property
    def corrections(self) -> dict[str, Any]:
        stored = self._settings.file["correction"]
        return {**stored.get(ALL, {}), **stored.get(self._sample, {})}

    def score_name(self, digest: str) -> str | None:
        known = self._settings.models.get(digest)
        return str(known["feature"]) if known else None

    def add_model(self, digest: str, record: dict[str, Any]) -> None:
        self._settings.add_model(digest, record)

    def set_corrections(self, corrections: dict[str, Any]) -> None:
        has_own = self._sample in self._settings.file["correction"]
        self._settings.set_corrections(**corrections, sample=self._sample if has_own else ALL)

    def forget(self, feature: str) -> None:
        if not self.joining:
            self._forget()
