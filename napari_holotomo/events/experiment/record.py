"""What an experiment stores about one of its samples."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from napari_holotomo.cytometry.gates import Gate
from napari_holotomo.events.experiment.columns import stamp_of
from napari_holotomo.events.experiment.paths import follow
from napari_holotomo.events.experiment.settings import Settings


class SampleRecord:
    """The part of `Sample` that never opens the sample's file."""

    def __init__(self, settings: Settings, id: str) -> None:
        self.id = id
        self._settings, self._file = settings, settings.file
        self._last_record: Mapping[str, Any] = self._file["sample"][id]
        self._found: tuple[object, Path] | None = None  # the stored link, and where it led
        self._summary: dict[str, Any] = self._file["summary"].get(id, {})  # empty until opened

    @property
    def record(self) -> Mapping[str, Any]:
        """What the experiment stores of it. A removed sample keeps its last record."""
        self._last_record = self._file["sample"].get(self.id, self._last_record)
        return self._last_record

    @property
    def name(self) -> str:
        """A name that no other sample of the experiment has."""
        return str(self.record["name"])

    @name.setter
    def name(self, name: str) -> None:
        self._settings.edit_samples({self.id: {"name": name}})

    @property
    def condition(self) -> str:
        """What was done to it, such as "control". It may be empty."""
        return str(self.record["condition"])

    @condition.setter
    def condition(self, condition: str) -> None:
        self._settings.edit_samples({self.id: {"condition": condition}})

    @property
    def replicate(self) -> str:
        """The donor, animal or day that it came from. It may be empty."""
        return str(self.record["replicate"])

    @replicate.setter
    def replicate(self, replicate: str) -> None:
        self._settings.edit_samples({self.id: {"replicate": replicate}})

    @property
    def ticked(self) -> bool:
        """Whether tables, comparisons and batches include it."""
        return bool(self.record["ticked"])

    @ticked.setter
    def ticked(self, ticked: bool) -> None:
        self._settings.edit_samples({self.id: {"ticked": ticked}})

    @property
    def suggested(self) -> set[str]:
        """Which of "name", "condition" and "replicate" are still suggestions from the path."""
        return {"name", "condition", "replicate"} - set(self.record["typed"])

    @property
    def path(self) -> Path:
        """Where its file is, or where it was last seen."""
        link = self.record["path"]
        if self._found is None or self._found[0] != link or not self._found[1].exists():
            stamp = self._summary.get("stamp") or [None]
            self._found = link, follow(link, self._file.path, stamp[0])
        return self._found[1]

    @property
    def video(self) -> Path | None:
        """Its flow video, if it was added as one. After the analysis, `path` is the results."""
        if link := self.record.get("video"):
            return follow(link, self._file.path)
        return self.path if self.needs_analysis else None

    @property
    def experiment_path(self) -> Path:
        """The file of its experiment."""
        return self._file.path

    @property
    def fingerprint(self) -> str | None:
        """A hash of its file's contents, or None if the file was never readable."""
        return self.record.get("fingerprint") or self._summary.get("fingerprint")

    @property
    def formulas(self) -> dict[str, str]:
        """The experiment's formulas, by the name of their feature."""
        return dict(self._file["formula"])

    @property
    def missing(self) -> bool:
        """Whether its file cannot be found. `study.find_missing` looks for it."""
        return stamp_of(self.path) is None

    @property
    def needs_analysis(self) -> bool:
        """Whether it is a flow video, whose cells `study.analyse` has yet to measure."""
        return bool(self.record.get("needs_analysis"))

    @property
    def event_count(self) -> int | None:
        """The number of its events, or None if it has never been opened."""
        return self._summary.get("count")

    @property
    def kind(self) -> str:
        """As `Events.kind`. It is empty if the file has never been opened."""
        return str(self._summary.get("kind", ""))

    @property
    def is_reservoir(self) -> bool:
        """Whether it is an RT-DC measurement in the reservoir, where cells are not deformed."""
        return self._summary.get("region") == "reservoir"

    @property
    def titles(self) -> dict[str, str]:
        """The title of each feature that it had when it was last opened, formulas included."""
        titles = dict(self._summary.get("titles", {}))
        for name, formula in self._settings.formulas.items():
            if all(feature in titles for feature in formula.features):
                titles.setdefault(name, name)
        return titles

    @property
    def nudged(self) -> set[str]:
        """The ids of the gates that have other points in this sample."""
        return set(self._settings.gates.nudges(self.id))

    def nudge(self, gate: Gate) -> None:
        """Give a shared gate other points in this sample alone. `gates.undo()` takes it back.

        From then on, moving that gate in this sample's `gates` moves only the nudge.

        Parameters
        ----------
        gate : Gate
            A shared gate with new points, as from `dataclasses.replace`.
        """
        self._settings.gates.nudge(self.id, gate)

    def reset_gate(self, id: str) -> None:
        """Drop the nudge of a gate, so that the shared one holds again."""
        self._settings.gates.reset(self.id, id)

    def set_corrections(
        self, medium: str | None = None, temperature_c: float | None = None
    ) -> None:
        """As `study.set_corrections`, for this sample alone. None leaves the experiment's."""
        self._settings.set_corrections(medium, temperature_c, self.id)
