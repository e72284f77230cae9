"""The library of references, and how the organism on screen compares with them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.wording import plural
from napari_holotomo.figures.recognition_report import save_recognition
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.matching import rank
from napari_holotomo.inline.recognition.specimen import Specimen, specimen_of
from napari_holotomo.inline.recognition.trials import Curves, curves
from napari_holotomo.io.references import Library, clean_name, read_reference, save_reference
from napari_holotomo.workflows.inline.recognition import (
    Recognition,
    Sighting,
    read_specimens,
    recognize,
)


class RecognitionState:
    """While it is wanted, the selected organism is recognised without being asked.

    `result` is that organism's, or the whole recording's after `recognise_all`. `curves` are
    against the reference named `against`, or else the nearest. `problem` says why the organism
    cannot be a `specimen`.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        jobs, holograms, sections = workspace.jobs, workspace.holograms, workspace.sections
        self.comparing, self.plotting, self.saving = jobs.new(), jobs.new(), jobs.new_save()
        self.storing = jobs.new("A change to the library is still being stored.")
        self.library = Library()
        self.references: list[Reference] = []
        self.specimen: Specimen | None = None
        self.result: Recognition | None = None
        self.curves: Curves | None = None
        self.against: str | None = None
        self.problem = self.message = ""
        self._holograms, self._sections = holograms, sections
        self._wanted = False
        self._subject: Any = None
        sections.changed.connect(self._follow)
        self._follow()

    def want(self, wanted: bool) -> None:
        if wanted != self._wanted:
            self._wanted = wanted
            if wanted and not self.comparing.doing:
                self._compare()  # another window may have changed the library

    def show_against(self, name: str) -> None:
        self.against = name
        self._plot()

    def recognise_all(self) -> None:
        """Recognise each frame's main organism, or each organism of a single frame."""
        if (source := self._sections.source) is None:
            return

        def work(progress: Progress) -> Recognition:
            known, every = self.library.references(), len(source) == 1
            result = recognize(source, known, every_organism=every, progress=progress)
            return replace(result, remarks=self.library.problems)

        self.comparing.start("Recognising", work, self._take)

    def add(self, name: str, every_frame: bool = False) -> None:
        specimen, source = self.specimen, self._sections.source
        if specimen is None or source is None:
            return

        def work(progress: Progress) -> str:
            clean_name(name)
            specimens = read_specimens(source, progress=progress) if every_frame else [specimen]
            return self._add(name, specimens)

        self._store("Adding to the library", work)

    def add_files(self, paths: Sequence[Path]) -> None:
        """Add saved references to the library, under their own names."""

        def work(_: Progress) -> str:
            return " ".join(self._add(r.name, r.specimens) for r in map(read_reference, paths))

        self._store("Adding to the library", work)

    def rename(self, name: str, new_name: str) -> None:
        def work(_: Progress) -> str:
            self.library.rename(name, new_name)
            return f"Renamed {name} to {clean_name(new_name)}."

        self._store("Renaming", work)

    def remove(self, name: str, specimen: Specimen | None = None) -> None:
        def work(_: Progress) -> str:
            kept = self.library.remove(name, [specimen] if specimen else None)
            return f"Removed. To have it back, import {kept}"

        self._store("Removing", work)

    def save(self, path: Path) -> None:
        def done(paths: list[Path]) -> None:
            self.message = f"Saved {paths[0].name}, with an SVG and three tables."

        if (result := self.result) is not None:
            against = self.against
            self.saving.save(
                path, lambda _: save_recognition(path, result, against, overwrite=True), done
            )

    def export(self, reference: Reference, path: Path) -> None:
        def done(_: None) -> None:
            self.message = f"Saved {path.name}."

        self.saving.save(path, lambda _: save_reference(path, reference, overwrite=True), done)

    def _add(self, name: str, specimens: Sequence[Specimen]) -> str:
        added, reference = self.library.add(name, specimens), self.library[name]
        if not added:
            return f"{reference.name} has this already."
        count = len(reference.specimens)
        return f"Stored. {reference.name} has {count} {plural('specimen', count)}."

    def _store(self, doing: str, work: Callable[[Progress], str]) -> None:
        def done(message: str) -> None:
            self.message = message
            self._compare()

        if not self.storing.doing:  # a later request would drop this one
            self.message = ""
            self.storing.start(doing, work, done)

    def _follow(self) -> None:
        subject = self._sections.volume, self._sections.selected
        if subject != self._subject:
            self._subject = subject
            self.specimen = self.result = self.curves = self.against = None
            self.problem = self.message = ""
            self.comparing.cancel()
            self.plotting.cancel()
            if self._wanted:
                self._compare()
        self.changed.emit()

    def _compare(self) -> None:
        sections, frame = self._sections, self._holograms.frame
        source, volume, organism = sections.source, sections.volume, sections.selected
        cut, shown = self.specimen, self.result

        def work(progress: Progress) -> tuple[list[Reference], Specimen | str, Recognition | None]:
            known = self.library.references()
            if source is None or volume is None or organism is None:
                return known, "", None
            path = source.recording.path
            try:
                specimen = cut or specimen_of(volume, organism, path.name, frame)
            except HolotomoError as error:
                return known, str(error), None
            if not known:
                return known, specimen, None
            if shown and {match.reference for match in shown.overall.matches} == set(known):
                return known, specimen, shown
            progress(0, 0)
            ranking = rank([specimen], known)
            seen = [Sighting(frame, volume.objects.index(organism), organism, ranking)]
            result = Recognition(path, ranking, seen, source.settings, self.library.problems)
            return known, specimen, result

        def done(found: tuple[list[Reference], Specimen | str, Recognition | None]) -> None:
            self.references, specimen, result = found
            self.specimen = None if isinstance(specimen, str) else specimen
            self.problem = specimen if isinstance(specimen, str) else ""
            self._take(result)

        self.comparing.start("Comparing", work, done)

    def _take(self, result: Recognition | None) -> None:
        self.result = result
        self._plot()

    def _plot(self) -> None:
        def done(drawn: Curves) -> None:
            self.curves = drawn
            self.changed.emit()

        self.curves = None
        self.plotting.cancel()
        if self.result is not None:
            ranking = self.result.overall
            known = ranking.match(self.against).reference.specimens
            self.plotting.start(
                "Making the plots", lambda _: curves(ranking.specimens, known), done
            )
        self.changed.emit()
