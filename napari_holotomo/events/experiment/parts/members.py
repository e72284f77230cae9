"""Which samples an experiment has: adding, naming, finding and removing them."""

import os
import secrets
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import NOTES, HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment import arrivals, recent
from napari_holotomo.events.experiment.discovery import find_samples, is_flow_video
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.experiment.finding import find_files, fingerprint_of
from napari_holotomo.events.experiment.paths import absolute, link_to
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.experiment.settings import Settings
from napari_holotomo.events.experiment.suggesting import with_suggestions
from napari_holotomo.events.experiment.task_changes import FOLLOWED
from napari_holotomo.events.gates import GateTree
from napari_holotomo.io.output import PathLike, bare_name
from napari_holotomo.io.store.database import Store
from napari_holotomo.workflows.kinds.files import EVENT_KINDS, file_kind


class Members:
    def __init__(self, file: ExperimentFile) -> None:
        self._file = file
        self._settings = Settings(file, self._own_store)
        self._samples: dict[str, Sample] = {}
        self.gates = GateTree(self._settings.gates)
        file.listeners.append(self._follow_samples)
        self._follow_samples({"sample"})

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
        given = [absolute(p) for p in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        known = set(self._samples)
        samples = self._register(found := find_samples(given))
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
        self._watch(given, found)
        return samples

    def new_measurements(self) -> list[Path]:
        """The measurements that have come into its folders, and are no samples yet.

        Its folders are those that were added, and its own if samples lie there. Pass the paths to
        `add` or to `ignore`.
        """
        return arrivals.new_measurements(self._file, self.samples)

    def ignore(self, paths: Iterable[PathLike]) -> None:
        """Leave these paths out of `new_measurements`. They can still be added."""
        self._file.put(arrivals.IGNORED, arrivals.documents_for(map(absolute, paths), self._file))

    def add_events(self, events: Events, close: Callable[[Events], None] | None = None) -> Sample:
        """Add events that are already open. They join the experiment, which will close them.

        If their sample was open, its old events are closed at once, or else handed to `close`.
        """
        [sample] = self._register([absolute(events.path)])
        sample.take(events, close)
        return sample

    def remove(self, *samples: Sample) -> None:
        """Take samples out of the experiment. Their files and labels stay as they are."""
        ids = {sample.id for sample in samples}
        changes = {
            kind: dict.fromkeys(ids) for kind in ("sample", "summary", "correction", FOLLOWED)
        }
        nudges = [key for key in self._file["nudge"] if key.partition(" ")[0] in ids]
        paths = (path for sample in samples for path in (sample.path, sample.video) if path)
        changes[arrivals.IGNORED] = arrivals.documents_for(paths, self._file)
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
        for named, fields in read_design(absolute(path), self.samples, self.path).items():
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
        found = find_files(self.samples, absolute(place), progress)
        links = {s.id: {**s.record, "path": link_to(path, self.path)} for s, path in found.items()}
        self._file.put("sample", links)
        return list(found)

    def require_ticked(self) -> list[Sample]:
        """As `ticked`, but it raises if there is none."""
        if not (samples := self.ticked):
            raise HolotomoError(f"{self.path}: No sample is ticked. Add or tick one.")
        return samples

    def _register(self, paths: list[Path]) -> list[Sample]:
        """Store a record for each new path, and suggest names and a design for all samples."""
        self._file.refresh()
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
            records = with_suggestions(records, before)
            changed = {id: new for id, new in records.items() if new != before.get(id)}
            alone = is_empty and len(records) == 1 and not self.is_named
            self._file.write({"sample": changed, "state": {"gates in file": alone or None}})
            self._remember()
        return [self._samples[id] for id in dict.fromkeys(ids[os.path.realpath(p)] for p in paths)]

    def _watch(self, given: list[Path], found: list[Path]) -> None:
        home = self.path.parent if self.is_named else None
        folders = arrivals.folders_to_watch(given, found, home)
        if new := [each for each in folders if str(each) not in self._file[arrivals.WATCHED]]:
            self._file.put(arrivals.WATCHED, arrivals.documents_for(new, self._file))

    def _identify_recording(self, sample: Sample) -> None:
        found = {
            "fingerprint": fingerprint_of(sample.path),
            "needs_analysis": is_flow_video(sample.path, self._settings.optics),
        }
        self._file.put("sample", {sample.id: {**sample.record, **found}})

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

    def _follow_samples(self, kinds: set[str]) -> None:
        if "sample" in kinds:
            before = self._samples
            self._samples = {
                id: before.get(id) or Sample(self._settings, id) for id in self._file["sample"]
            }
            for id in before.keys() - self._samples.keys():
                before[id].release()

    def _remember(self) -> None:
        if self._samples or self.is_named:
            recent.remember(self.path, self.title, [sample.path for sample in self.samples])
        else:
            recent.forget(self.path)
