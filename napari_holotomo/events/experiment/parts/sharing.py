"""Read and change what all samples share: models, tasks, corrections, optics and formulas."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.wording import tidied
from napari_holotomo.cytometry.formulas import parse_formula
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.experiment.parts.members import Members
from napari_holotomo.events.experiment.paths import absolute, follow, link_to
from napari_holotomo.events.experiment.settings import ALL, Model
from napari_holotomo.events.experiment.task_changes import offer_task
from napari_holotomo.workflows.kinds.files import EVENT_KINDS, file_kind


class Sharing(Members):
    def __init__(self, file: ExperimentFile) -> None:
        super().__init__(file)
        self._formula_names = set(file["formula"])
        file.listeners.append(self._follow_settings)
        self._settings.spread_tasks = self._spread_tasks

    @property
    def models(self) -> dict[str, Model]:
        """The classifiers that `score_samples` has used, by the feature that holds their scores."""
        return {
            record["feature"]: Model(
                record["name"], digest, record.get("path") and follow(record["path"], self.path)
            )
            for digest, record in self._settings.models.items()
        }

    def add_model(self, feature: str, digest: str, name: str, path: Path | None = None) -> None:
        """Remember a classifier and the feature for its scores. `score_samples` does this."""
        link = {"path": link_to(absolute(path), self.path)} if path else {}
        self._settings.add_model(digest, {"name": name, "feature": feature} | link)

    @property
    def tasks(self) -> list[str]:
        """The names of the labelling tasks, which every sample offers."""
        return list(self._file["task"])

    def add_task(self, task: str) -> None:
        """Offer a labelling task in every sample."""
        if not (task := tidied(task)):
            raise HolotomoError("A task needs a name, such as 'doublet'.")
        offer_task(self._file, task)

    @property
    def corrections(self) -> dict[str, Any]:
        """The `medium` and `temperature_c` that were given for all samples."""
        return dict(self._file["correction"].get(ALL, {}))

    def set_corrections(
        self, medium: str | None = None, temperature_c: float | None = None
    ) -> None:
        """Say what Young's modulus needs, for all samples that have no correction of their own.

        Parameters
        ----------
        medium : str, optional
            Such as "CellCarrier". For None, each file's own is used.
        temperature_c : float, optional
            In °C. For None, each file's own is used.

        Raises
        ------
        HolotomoError
            If the medium is unknown or the temperature is not plausible.
        """
        self._settings.set_corrections(medium, temperature_c)

    @property
    def optics(self) -> Optics | None:
        """The optics of its recordings, in place of what they state. Assign to change them.

        A sample whose events are open keeps its optics until it is released.
        """
        return self._settings.optics

    @optics.setter
    def optics(self, optics: Optics | None) -> None:
        self._file.put("optics", {ALL: optics and asdict(optics)})
        for sample in self.samples:  # telling a flow video from fields takes the pixel size
            if not (sample.missing or sample.is_open or file_kind(sample.path) in EVENT_KINDS):
                self._identify_recording(sample)

    @property
    def formulas(self) -> dict[str, str]:
        """The formula of each feature that `define` has made."""
        return dict(self._file["formula"])

    def define(self, name: str, formula: str | None) -> None:
        """Define a feature by a formula, in all samples. The formula is never run as code.

        Parameters
        ----------
        name : str
            The new feature's name, or that of an earlier formula to change.
        formula : str or None
            Such as "area_um / size_x^2". None deletes the feature.

        Raises
        ------
        HolotomoError
            If the formula has a mistake, the name is a measured feature's, or the feature to
            delete is still in use.
        """
        name, formulas = tidied(name), self._settings.formulas
        if formula is None:
            users = [gate.label for gate in self.gates if name in gate.features]
            users += [other for other, each in formulas.items() if name in each.features]
            if users:
                raise HolotomoError(f"“{users[0]}” uses {name}. Delete that first.")
            self._file.put("formula", {name: None})
            return
        parsed = parse_formula(formula)
        for sample in self.samples:  # so that all features are known
            if sample.event_count is None:
                sample.lacks()
        if not name or (name in self.titles and name not in formulas):
            raise HolotomoError("The feature needs a name of its own. Choose another.")
        if self.titles:
            parsed.check([*self.titles, *formulas])
        used = list(parsed.features)
        while used:
            if (feature := used.pop()) == name:
                raise HolotomoError(f"The formula for {name} uses {name} itself. Change it.")
            used += formulas[feature].features if feature in formulas else ()
        self._file.put("formula", {name: parsed.text})

    def _spread_tasks(self) -> None:
        for sample in self.samples:
            sample.follow_tasks()

    def _follow_settings(self, kinds: set[str]) -> None:
        if kinds & {"formula", "correction", "optics", "task"}:
            self._formula_names |= set(self._file["formula"])
            for sample in self.samples:
                sample.follow_settings(kinds, self._formula_names)
