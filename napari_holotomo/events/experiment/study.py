"""An experiment: its samples, and all that they share."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from napari_holotomo.core.errors import NOTES, HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.cytometry.formulas import parse_formula
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment import recent
from napari_holotomo.events.experiment.discovery import find_samples, is_flow_video
from napari_holotomo.events.experiment.file import SUFFIX, Documents, ExperimentFile
from napari_holotomo.events.experiment.finding import find_files, fingerprint_of
from napari_holotomo.events.experiment.names import numbered, sample_names, suggest_design
from napari_holotomo.events.experiment.paths import follow, link_to
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.settings import ALL, TYPED, Model, Settings, plain_text
from napari_holotomo.events.gates import GateTree
from napari_holotomo.io.output import PathLike, atomic_outputs, bare_name, writing
from napari_holotomo.io.store.database import Store
from napari_holotomo.workflows.kinds.files import EVENT_KINDS, file_kind

if TYPE_CHECKING:
    import pandas as pd

    from napari_holotomo.cytometry.statistics.comparison import Comparison
    from napari_holotomo.events.exchange.output import Report
    from napari_holotomo.events.experiment.batch import Outcome
    from napari_holotomo.workflows.settings import AnalysisSettings

_TEMPLATE_KINDS = ("gate", "task", "formula", "optics", "analysis", "view")


def open_experiment(
    path: PathLike | None = None, *, template: PathLike | None = None
) -> "Experiment":
    """Open an experiment, or make a new one. Every change is on disk when it returns.

    Parameters
    ----------
    path : str or Path, optional
        Its file, such as "study.holotomo", which is made on first use. Without a path, a new
        experiment is kept in the user's data folder until `save_as` gives it a name.
    template : str or Path, optional
        An earlier experiment. The new one starts with its gates, tasks, models, formulas,
        corrections and plots, and with no samples.

    Returns
    -------
    Experiment
        Use it in `with`, or call `close()`.

    Raises
    ------
    HolotomoError
        If the file is damaged or is not an experiment, or if it exists and a template is given.

    Examples
    --------
    >>> with ht.open_experiment("study.holotomo") as study:  # doctest: +SKIP
    ...     study.add("donor1/M001_data.rtdc", condition="control", replicate="donor 1")
    ...     cells = study.gates.put(ht.Gate.range("area_um", 25, 120, "cells"))
    ...     study.table(["deform"], gate=cells.id)
    """
    target = recent.unnamed_path() if path is None else _absolute(path)
    if target.is_dir():
        raise HolotomoError(f"{target}: This is a folder. Name a file, such as study.holotomo.")
    if target.exists() and file_kind(target) in EVENT_KINDS:
        raise HolotomoError(
            f"{target}: This is a measurement. Name the experiment's file, such as study{SUFFIX}."
        )
    if target.exists() and template is not None:
        raise HolotomoError(f"{target}: This experiment exists. Give the new one another name.")
    start = {} if template is None else _template(_absolute(template), target)
    file = ExperimentFile(target)
    if start or (path is not None and not target.exists()):
        with writing(target):
            target.parent.mkdir(parents=True, exist_ok=True)
        file.write(start)
    return Experiment(file)


class Experiment:
    """Samples that share gates, tasks, models and corrections. Get one from `open_experiment`.

    Labels and scores stay in each file's own label store. Where a method takes a `gate`, that is
    the id of a shared gate, and None stands for all events.

    Attributes
    ----------
    gates : GateTree
        The shared gates, with `put`, `remove`, `undo` and `lineage` as in `events.gates`.
    view : dict-like
        JSON values by name, such as the window's plots. Assigning a value stores it.
    """

    def __init__(self, file: ExperimentFile) -> None:
        self._file = file
        self._settings = Settings(file, self._own_store)
        self._samples: dict[str, Sample] = {}
        self._formula_names = set(file["formula"])
        self.gates = GateTree(self._settings.gates)
        self.view = Documents(file, "view")
        file.listeners.append(self._follow)
        self._follow({"sample"})
        self._update_links()
        self._remember()

    @property
    def path(self) -> Path:
        """The experiment's file."""
        return self._file.path

    @property
    def is_named(self) -> bool:
        """False while it is kept in the user's data folder. `save_as` names it."""
        return not recent.is_unnamed(self.path)

    @property
    def title(self) -> str:
        """Its file's name, or without one, a description of its samples."""
        if self.is_named:
            return self.path.stem
        if len(samples := self.samples) < 2:
            return samples[0].name if samples else "New experiment"
        return f"{samples[0].name} and {len(samples) - 1} more"

    @property
    def samples(self) -> list[Sample]:
        """All samples, in the order in which they were added."""
        return list(self._samples.values())

    @property
    def ticked(self) -> list[Sample]:
        """The samples that tables, comparisons and batches include."""
        return [sample for sample in self.samples if sample.ticked]

    @property
    def conditions(self) -> list[str]:
        """The conditions of the ticked samples, each once."""
        return list(dict.fromkeys(filter(None, (sample.condition for sample in self.ticked))))

    @property
    def titles(self) -> dict[str, str]:
        """The title of each feature that any sample has, by the feature's name."""
        return {name: title for sample in self.samples for name, title in sample.titles.items()}

    @property
    def features(self) -> list[str]:
        """The names of the features that any sample has."""
        return list(self.titles)

    def __getitem__(self, name: str) -> Sample:
        """The sample with this name or id."""
        found = self._samples.get(name) or next((s for s in self.samples if s.name == name), None)
        if found is None:
            raise HolotomoError(f"{self.path}: It has no sample “{name}”.")
        return found

    def sample_of(self, events: Events) -> Sample | None:
        """The sample whose `events` these are."""
        return next((s for s in self.samples if s.is_open and s.events is events), None)

    def add(
        self,
        paths: PathLike | Iterable[PathLike],
        condition: str | None = None,
        replicate: str | int | None = None,
        *,
        progress: Progress = no_progress,
    ) -> list[Sample]:
        """Add measurements as samples. One that is already a sample is not added again.

        Gates that a file has stored become shared gates. A damaged file in a folder is added too,
        and its `problem` says what is wrong. A copy of another sample's file is not ticked.

        Parameters
        ----------
        paths : path or iterable of paths
            Anything that `open_events` opens, or folders, which are searched with their subfolders.
        condition, replicate : str, optional
            For all of these samples. By default they are suggested from the names.
        progress : callable
            Called as `progress(done, total)`. Raise from it to stop. The samples stay, except
            recordings that it had not come to.

        Returns
        -------
        list of Sample

        Raises
        ------
        HolotomoError
            If a path does not exist, a folder holds no measurement, or a measurement that was
            named cannot be read.
        """
        given = [_absolute(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        known = set(self._samples)
        samples = self._register(find_samples(given))
        new = [sample for sample in samples if sample.id not in known]
        fields = {"condition": condition, "replicate": replicate}
        if typed := {key: value for key, value in fields.items() if value is not None}:
            self.edit(dict.fromkeys(samples, typed))
        for done, sample in enumerate(new):
            try:
                progress(done, len(new))
            except BaseException:  # a flow video that is not identified would count each frame
                self.remove(*(s for s in new[done:] if file_kind(s.path) not in EVENT_KINDS))
                raise
            if file_kind(sample.path) not in EVENT_KINDS:  # finding its cells can take minutes
                self._identify_recording(sample)
            elif (reason := sample.lacks()) and sample.path in given:
                self.remove(*new)
                raise HolotomoError(f"{sample.path}: {reason}")
        self._untick_copies(new)
        return samples

    def add_events(self, events: Events, close: Callable[[Events], None] | None = None) -> Sample:
        """Add events that are already open. They join the experiment, which will close them.

        If their sample was open, its old events are closed at once, or else handed to `close`.
        """
        [sample] = self._register([_absolute(events.path)])
        sample.take(events, close)
        return sample

    def remove(self, *samples: Sample) -> None:
        """Take samples out of the experiment. Their files and labels stay as they are."""
        ids = {sample.id for sample in samples}
        changes = {kind: dict.fromkeys(ids) for kind in ("sample", "summary", "correction")}
        nudges = [key for key in self._file["nudge"] if key.partition(" ")[0] in ids]
        self._file.write(changes | {"nudge": dict.fromkeys(nudges)})
        self._remember()

    def edit(self, edits: Mapping[Sample, Mapping[str, Any]]) -> None:
        """Change the `name`, `condition`, `replicate` or `ticked` of several samples at once."""
        self._settings.edit_samples({sample.id: fields for sample, fields in edits.items()})

    def read_design(self, path: PathLike, *, progress: Progress = no_progress) -> list[Sample]:
        """Take the conditions and replicates from a table. Files that it names are added.

        Parameters
        ----------
        path : str or Path
            A table with the columns `file`, `condition` and `replicate`. A file is given by its
            path, by the end of its path, or by its sample's name.
        progress : callable
            Called as `progress(done, total)` while files are added.

        Returns
        -------
        list of Sample
            Those that the table names.

        Raises
        ------
        HolotomoError
            If a line fits no sample or several, contradicts another, or has an empty cell.
        """
        from napari_holotomo.events.experiment.design import read_design

        edits: dict[Sample, dict[str, str]] = {}
        for named, fields in read_design(_absolute(path), self.samples, self.path).items():
            samples = [named] if isinstance(named, Sample) else self.add(named, progress=progress)
            edits |= dict.fromkeys(samples, fields)
        self.edit(edits)
        if others := [s.name for s in self.ticked if s not in edits and "condition" in s.suggested]:
            NOTES.warning(f"The table does not name {', '.join(others)}. Check their conditions.")
        return list(edits)

    def find_missing(self, place: PathLike, *, progress: Progress = no_progress) -> list[Sample]:
        """Look for the files of missing samples. They are known by their contents, not their names.

        Parameters
        ----------
        place : str or Path
            A file, or a folder, which is searched with its subfolders.
        progress : callable
            Called as `progress(done, total)`.

        Returns
        -------
        list of Sample
            Those that were found.
        """
        found = find_files(self.samples, _absolute(place), progress)
        links = {s.id: {**s.record, "path": link_to(path, self.path)} for s, path in found.items()}
        self._file.put("sample", links)
        return list(found)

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
        link = {"path": link_to(_absolute(path), self.path)} if path else {}
        self._settings.add_model(digest, {"name": name, "feature": feature} | link)

    @property
    def tasks(self) -> list[str]:
        """The names of the labelling tasks, which every sample offers."""
        return self._settings.tasks

    def add_task(self, task: str) -> None:
        """Offer a labelling task in every sample."""
        if not (task := plain_text(task)):
            raise HolotomoError("A task needs a name, such as 'doublet'.")
        self._settings.add_task(task)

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
        name, formulas = plain_text(name), self._settings.formulas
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

    def lacking(self, features: Iterable[str] = (), gate: str | None = None) -> dict[Sample, str]:
        """Why each ticked sample that `values` or `counts` leaves out cannot give these."""
        features = list(features)
        return {sample: why for sample in self.ticked if (why := sample.lacks(features, gate))}

    def values(self, feature: str, gate: str | None = None) -> dict[Sample, np.ndarray]:
        """A feature's values in a gate, for each ticked sample that has them. See `lacking`."""
        return {s: s.values(feature, gate) for s in self.ticked if not s.lacks([feature], gate)}

    def counts(self, gate: str | None = None) -> dict[Sample, int]:
        """The number of events in a gate, for each ticked sample that has its features."""
        usable = (sample for sample in self.ticked if not sample.lacks((), gate))
        return {sample: sample.gates.count(sample.gates.lineage(gate)) for sample in usable}

    def table(
        self,
        features: str | Sequence[str] = (),
        gate: str | None = None,
        *,
        progress: Progress = no_progress,
    ) -> "pd.DataFrame":
        """Make a table with a row for each ticked sample.

        Parameters
        ----------
        features : sequence of str
            The features to summarise.
        gate : str, optional
            The id of a shared gate. The default is all events.
        progress : callable
            Called as `progress(done, total)`.

        Returns
        -------
        pandas.DataFrame
            The columns are `sample`, `condition`, `replicate`, `count` and `percent` (of the
            parent gate). Each feature adds `FEATURE_n` (the events with a value), `_mean`, `_sd`,
            `_median`, `_q1` and `_q3`. `nudged` says whether the sample has its own version of
            the gate or of a parent. Where a sample lacks something, its numbers are NaN and
            `note` says why.
        """
        from napari_holotomo.events.experiment.tables import sample_table

        return sample_table(self.ticked, _listed(features), gate, progress)

    def event_table(self, features: str | Sequence[str], gate: str | None = None) -> "pd.DataFrame":
        """Make a table with a row for each event of the ticked samples.

        Parameters
        ----------
        features : sequence of str
            The features to include. One that a sample lacks is NaN there.
        gate : str, optional
            The id of a shared gate. The default is all events.

        Returns
        -------
        pandas.DataFrame
            The columns are `sample`, `condition`, `replicate`, `event` and the features.

        Raises
        ------
        HolotomoError
            If a ticked sample cannot be read or gated, or if no sample has a feature.
        """
        from napari_holotomo.events.experiment.tables import event_table

        return event_table(self.require_ticked(), _listed(features), gate)

    def export_table(
        self,
        path: PathLike,
        features: str | Sequence[str],
        gate: str | None = None,
        *,
        overwrite: bool = False,
        progress: Progress = no_progress,
    ) -> "Report":
        """Save `event_table(features, gate)` as a .csv file, one sample at a time."""
        from napari_holotomo.events.experiment.exporting import export_event_table

        samples = self.require_ticked()
        return export_event_table(samples, Path(path), _listed(features), gate, overwrite, progress)

    def export(
        self,
        folder: PathLike,
        gate: str | None = None,
        format: str = "csv",
        *,
        scheduler: str | None = None,
        overwrite: bool = False,
        progress: Progress = no_progress,
    ) -> "Outcome":
        """Save the events of each ticked sample in a file of its name, as `export_events` does.

        Files that are up to date are kept, so a stopped run goes on.

        Parameters
        ----------
        folder : str or Path
            Where the files go.
        gate : str, optional
            The id of a shared gate. The default is all events.
        format : {"csv", "rtdc", "fcs"}
            The kind of file.
        scheduler : str, optional
            The address of a Dask cluster, which must see the experiment, its files and `folder`.
        overwrite : bool
            Replace files that hold something else.
        progress : callable
            Called as `progress(done, total)`. Raise from it to cancel.

        Returns
        -------
        Outcome
            The names of the samples that were `done` or `kept`, and why any `failed`.
        """
        from napari_holotomo.events.experiment.exporting import export_samples, output_paths

        outputs = output_paths(self.require_ticked(), _absolute(folder), format)
        written = Documents(self._file, "export")
        return export_samples(outputs, gate, overwrite, written, scheduler, progress)

    def analyse(
        self,
        folder: PathLike | None = None,
        *,
        settings: "AnalysisSettings | None" = None,
        scheduler: str | None = None,
        overwrite: bool = False,
        progress: Progress = no_progress,
        **options: Any,
    ) -> "Outcome":
        """Measure the cells of each ticked flow video. Its results are then the sample's events.

        It uses the experiment's `optics`. The settings are kept for the videos that are added
        later. Finished videos and cells are kept, so a stopped run goes on.

        Parameters
        ----------
        folder : str or Path, optional
            It gets a results folder for each sample. By default, each goes beside its video.
        settings : AnalysisSettings, optional
            How to analyse them. The default is as last time.
        scheduler : str, optional
            The address of a Dask cluster, which must see the experiment, its files and `folder`.
        overwrite : bool
            Analyse again what was analysed with other settings.
        progress : callable
            Called as `progress(done, total)`. Raise from it to cancel.
        **options
            Any parameter of `AnalysisSettings`, in place of the value in `settings`.

        Returns
        -------
        Outcome
            The names of the samples that were `done` or `kept`, and why any `failed`.
        """
        from napari_holotomo.events.experiment.analysing import analyse_samples, settings_to_use

        samples, stored = self.require_ticked(), Documents(self._file, "analysis")
        return analyse_samples(
            samples,
            None if folder is None else _absolute(folder),
            self.optics,
            settings_to_use(stored, settings, options, overwrite or not _any_analysed(samples)),
            overwrite,
            self._use_results,
            scheduler,
            progress,
        )

    def compare(
        self,
        feature: str | None,
        reference: str,
        gate: str | None = None,
        *,
        condition: str | None = None,
        reservoir: bool = False,
    ) -> "Comparison":
        """Compare a condition with the reference, as `compare_conditions` does.

        Ticked samples with the same condition and replicate are pooled.

        Parameters
        ----------
        feature : str or None
            The feature's name. None compares the gate's share of its parent, in percent.
        reference : str
            The condition to compare with, such as "control".
        gate : str, optional
            The id or the name of a shared gate. The default is all events.
        condition : str, optional
            The condition to report, if there are several others. `p_value` is corrected for all.
        reservoir : bool
            Subtract each replicate's median in the reservoir from that in the channel, as DCscope
            does. Otherwise, measurements in the reservoir are left out.

        Returns
        -------
        Comparison
            `effect`, `interval`, `p_value` and `p_value_lmm`. Its `note` names the samples that
            were left out, and says if no test is possible.

        Raises
        ------
        HolotomoError
            If fewer than two conditions have the feature, or a name is unknown.
        """
        from napari_holotomo.events.experiment.comparing import Question, compare_one, gate_named

        question = Question(feature, reference, gate_named(self, gate), reservoir)
        return compare_one(self, question, condition)

    def require_ticked(self) -> list[Sample]:
        """As `ticked`, but it raises if there is none."""
        if not (samples := self.ticked):
            raise HolotomoError(f"{self.path}: No sample is ticked. Add or tick one.")
        return samples

    def subscribe(self, listener: Callable[[set[str]], None]) -> None:
        """Call `listener(kinds)` after each change, on the thread that made it.

        The kinds are "sample", "summary" (a sample's count or features), "gate", "nudge", "task",
        "model", "formula", "correction", "optics" and "view".
        """
        self._file.listeners.append(listener)

    def refresh(self) -> bool:
        """Take in what another window has stored. True if anything changed."""
        return self._file.refresh()

    def save_as(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Go on in a file of this name. An experiment that had a name keeps that file too.

        Parameters
        ----------
        path : str or Path
            Such as "study.holotomo". Beside the data, it can be moved together with them.
        overwrite : bool
            Replace a file that exists.
        """
        old, target = self.path, _absolute(path)
        if target == old:
            return
        self.refresh()
        inputs = [sample.path for sample in self.samples]
        with atomic_outputs([target], overwrite=overwrite, inputs=inputs) as (draft,):
            self._file.copy_to(draft, self._links_from(target))
        self._file.switch_to(target)
        self._remember()
        if recent.is_unnamed(old):
            recent.forget(old)
            with suppress(OSError):
                old.unlink()

    def close(self) -> None:
        """Close the samples' files. Nothing is left to save."""
        if not self._file.closed:
            self._remember()
            self._file.closed = True
            for sample in self.samples:
                sample.release()
                sample.columns.forget()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _register(self, paths: list[Path]) -> list[Sample]:
        """Store a record for each new path, and suggest names and a design for all samples."""
        self.refresh()
        ids = {os.path.realpath(sample.path): sample.id for sample in self.samples}
        for sample in self.samples:
            if video := sample.video:  # its results may stand for it by now
                ids[os.path.realpath(video)] = sample.id
        before, is_empty = self._file["sample"], not self._samples and not len(self.gates)
        records = dict(before)
        for path in paths:
            if (real := os.path.realpath(path)) not in ids:
                ids[real] = id = secrets.token_hex(4)
                parts = [*path.parent.parts[1:], bare_name(path)]
                records[id] = {"path": link_to(path, self.path), "parts": parts, "typed": []}
                records[id]["ticked"] = True
        if len(records) > len(before):
            records = _suggested(records | _settled(before, _suggested(records)))
            changed = {id: new for id, new in records.items() if new != before.get(id)}
            alone = is_empty and len(records) == 1 and not self.is_named
            self._file.write({"sample": changed, "state": {"gates in file": alone or None}})
            self._remember()
        return [self._samples[id] for id in dict.fromkeys(ids[os.path.realpath(p)] for p in paths)]

    def _identify_recording(self, sample: Sample) -> None:
        found = {
            "fingerprint": fingerprint_of(sample.path),
            "needs_analysis": is_flow_video(sample.path, self.optics),
        }
        self._file.put("sample", {sample.id: {**sample.record, **found}})

    def _use_results(self, sample: Sample, results: Path) -> None:
        """From now on, the results of a flow video stand for it."""
        video = sample.record.get("video", sample.record["path"])
        changes = {"path": link_to(results, self.path), "video": video, "fingerprint": None}
        sample.release()
        self._file.put("sample", {sample.id: {**sample.record, **changes, "needs_analysis": False}})
        sample.lacks()  # reads its count and its features

    def _untick_copies(self, new: list[Sample]) -> None:
        """A file that is there twice would count as two replicates."""
        first: dict[str, Sample] = {}
        copies: dict[Sample, dict[str, bool]] = {}
        for sample in self.samples:
            if sample.kind == "rtdc" and (summary := self._file["summary"].get(sample.id)):
                original = first.setdefault(summary["fingerprint"], sample)
                if original is not sample and sample in new:
                    copies[sample] = {"ticked": False}
                    NOTES.warning(f"{sample.name} is a copy of {original.name}, so it is unticked.")
        if copies:
            self.edit(copies)

    def _own_store(self) -> Store | None:
        if self.is_named or not self._file["state"].get("gates in file") or not self._samples:
            return None
        [sample] = self.samples
        return None if sample.problem else sample.events.store

    def _follow(self, kinds: set[str]) -> None:
        if "sample" in kinds:
            before = self._samples
            self._samples = {
                id: before.get(id) or Sample(self._settings, id) for id in self._file["sample"]
            }
            for id in before.keys() - self._samples.keys():
                before[id].release()
        if kinds & {"formula", "correction", "optics"}:
            self._formula_names |= set(self._file["formula"])
            for sample in self.samples:
                sample.follow_settings(kinds, self._formula_names)

    def _links_from(self, home: Path) -> dict[str, dict[str, Any]]:
        """The records whose paths would be stored otherwise for an experiment at `home`."""
        changes: dict[str, dict[str, Any]] = {"sample": {}, "model": {}}
        for kind, changed in changes.items():
            for id, record in self._file[kind].items():
                paths = {k: follow(record[k], self.path) for k in ("path", "video") if k in record}
                if kind == "sample":
                    paths["path"] = self._samples[id].path
                links = {key: link_to(path, home) for key, path in paths.items() if path.exists()}
                if record | links != record:
                    changed[id] = record | links
        return changes

    def _update_links(self) -> None:
        if any((changes := self._links_from(self.path)).values()):
            with suppress(HolotomoError):  # a read-only experiment can still be looked at
                self._file.write(changes)

    def _remember(self) -> None:
        if self._samples or self.is_named:
            recent.remember(self.path, self.title, [sample.path for sample in self.samples])
        else:
            recent.forget(self.path)


def _suggested(records: dict[str, Any]) -> dict[str, Any]:
    """The records with a name, a condition and a replicate wherever the user has typed none."""
    parts = [record["parts"] for record in records.values()]
    taken = [record["name"] for record in records.values() if "name" in record["typed"]]
    names = numbered([plain_text(name) for name in sample_names(parts)], taken)
    found = {}
    for id, name, (condition, replicate) in zip(records, names, suggest_design(parts), strict=True):
        fields = {"name": name, "condition": plain_text(condition), "replicate": replicate}
        found[id] = records[id] | {k: v for k, v in fields.items() if k not in records[id]["typed"]}
    return found


def _settled(before: Mapping[str, Any], suggested: Mapping[str, Any]) -> dict[str, Any]:
    """Fix a whole design as if it had been typed, where an unrelated file would change it."""
    whole = {id: old for id, old in before.items() if old["condition"] and old["replicate"]}
    is_design = all(len({old[k] for old in whole.values()}) > 1 for k in ("condition", "replicate"))
    if is_design and any(
        suggested[id]["condition"] != old["condition"] for id, old in whole.items()
    ):
        return {id: old | {"typed": sorted(TYPED)} for id, old in whole.items()}
    return {}


def _template(path: Path, home: Path) -> dict[str, Any]:
    if not path.is_file():
        raise HolotomoError(f"{path}: There is no such experiment. Check the path.")
    source = ExperimentFile(path)
    models = {
        digest: record | {"path": link_to(follow(record["path"], path), home)}
        if "path" in record
        else record
        for digest, record in source["model"].items()
    }
    corrections = {ALL: source["correction"].get(ALL)}
    return {kind: source[kind] for kind in _TEMPLATE_KINDS} | {
        "model": models,
        "correction": corrections,
    }


def _any_analysed(samples: Sequence[Sample]) -> bool:
    return any(sample.video and not sample.needs_analysis for sample in samples)


def _absolute(path: PathLike) -> Path:
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 keeps links


def _listed(features: str | Sequence[str]) -> list[str]:
    return [features] if isinstance(features, str) else list(features)
