"""From files of holograms to specimens, references and an answer for each frame."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError, about, cause_of
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.inline.recognition.calibration import Reference
from napari_holotomo.inline.recognition.matching import NONE, Ranking, rank
from napari_holotomo.inline.recognition.series import followed
from napari_holotomo.inline.recognition.specimen import VARIABLES, Specimen, specimen_of
from napari_holotomo.inline.recognition.statistics import least_sound_size
from napari_holotomo.inline.recognition.trials import SAMPLE_SIZE
from napari_holotomo.inline.sections import NOTHING_FOUND, Organism
from napari_holotomo.io.output import PathLike, bare_name
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.references import SUFFIX, Library, read_reference
from napari_holotomo.workflows.inline.sections import SectionSource

MOST_SPECIMENS = 128  # that one file gives a reference, evenly spread over its frames
MOST_PIXELS = 10_000
_MAX_OVERALL = 500  # frames that a long video's overall answer rests on, and that stay in memory


@dataclass(frozen=True, eq=False)
class Sighting:
    """One organism in one frame, 0 being the main one. Without a ranking, `problem` says why."""

    frame: int
    number: int
    organism: Organism | None
    ranking: Ranking | None = None
    problem: str = ""


@dataclass(frozen=True, eq=False)
class Recognition:
    """`overall` ranks the references for the main organism, over all the frames."""

    path: Path
    overall: Ranking
    sightings: Sequence[Sighting]
    settings: dict[str, object] = field(default_factory=dict)
    remarks: Sequence[str] = ()  # on the library
    file_notes: Sequence[str] = ()

    @property
    def answer(self) -> str:
        return self.overall.answer

    @property
    def counts(self) -> dict[str, int]:
        """How many sightings got each answer, the commonest first."""
        return dict(Counter(s.ranking.answer for s in self.sightings if s.ranking).most_common())

    @property
    def notes(self) -> list[str]:
        notes = [*self.overall.notes, *self.file_notes, *self.remarks]
        least = least_sound_size(VARIABLES)
        if self.overall.matches[0].volume.sample_size < least:
            notes.append(
                f"With fewer than {least} pixels, Box's M rejects the volume far more often than "
                "its level says. The answer does not rest on it."
            )
        return notes


def recognize(
    source: SectionSource | PathLike | Sequence[PathLike],
    references: Sequence[Reference | PathLike] | None = None,
    optics: Optics | None = None,
    *,
    every_organism: bool = False,
    sample_size: int = SAMPLE_SIZE,
    progress: Progress = no_progress,
) -> Recognition:
    """Find which known organism each frame shows.

    Parameters
    ----------
    source : SectionSource, path or sequence of paths
        The holograms.
    references : sequence of Reference or paths, optional
        The known organisms. By default, the user's library. A file has the optics of `source`,
        unless it states others.
    optics : Optics, optional
        Values that are used in place of the file's own.
    every_organism : bool
        Rank the references for every organism in a frame, not only for the main one.
    sample_size : int
        The number of pixels in each sample of the statistical tests.
    progress : callable, optional
        Called with the steps done and their total.

    Returns
    -------
    Recognition
        Its `answer` is for the main organism over all frames; `sightings` has each frame.

    Raises
    ------
    HolotomoError
        If a file cannot be read, there is no reference, or no organism is found.
    """
    if not isinstance(source, SectionSource):
        with SectionSource(source, optics) as opened:
            return recognize(
                opened,
                references,
                every_organism=every_organism,
                sample_size=sample_size,
                progress=progress,
            )
    if not VARIABLES < sample_size <= MOST_PIXELS:
        raise HolotomoError(
            f"Box's M needs more pixels than its {VARIABLES} variables. Give a sample size from "
            f"{VARIABLES + 1} to {MOST_PIXELS:,}."
        )
    remarks: list[str] = []
    if references is None:
        library = Library()
        references, remarks = library.references(), library.problems
    if not references:
        raise HolotomoError(" ".join(["There is no reference to compare it with.", *remarks]))
    known = _references(references, source, progress)
    sightings = []
    main: list[Specimen] = []
    for frame, number, organism, found in _specimens(
        source, range(len(source)), every_organism, progress
    ):
        if isinstance(found, str):
            sightings.append(Sighting(frame, number, organism, problem=found))
            continue
        ranking = rank([found], known, sample_size)
        sightings.append(Sighting(frame, number, organism, replace(ranking, specimens=())))
        if not main or frame - main[-1].frame >= len(source) / _MAX_OVERALL:
            main.append(found)
    if not main:
        raise HolotomoError(f"{source.recording.path}: {sightings[0].problem}")
    overall = ranking if len(sightings) == 1 else rank(main, known, sample_size)
    path, notes = source.recording.path, tuple(source.recording.notes)
    return Recognition(path, overall, sightings, source.settings, remarks, notes)


def read_specimens(
    source: SectionSource | PathLike, optics: Optics | None = None, progress: Progress = no_progress
) -> list[Specimen]:
    """Describe the main organism of each frame, as needed to make a reference.

    Parameters
    ----------
    source : SectionSource or path
        Holograms, or a saved reference. Long videos are only sampled.
    optics : Optics, optional
        Values that are used in place of the file's own.
    progress : callable, optional
        Called with the steps done and their total.

    Returns
    -------
    list of Specimen
        One for each frame that shows an organism.

    Raises
    ------
    HolotomoError
        If the file cannot be read, or no frame shows an organism.
    """
    if not isinstance(source, SectionSource):
        if Path(source).suffix.lower() == SUFFIX:
            return list(read_reference(source).specimens)
        with SectionSource(source, optics) as opened:
            return read_specimens(opened, progress=progress)
    frames = spread(len(source), MOST_SPECIMENS)
    found = [each for *_, each in _specimens(source, frames, False, progress)]
    if not (specimens := [each for each in found if isinstance(each, Specimen)]):
        raise HolotomoError(f"{source.recording.path}: {found[0]}")
    return specimens


def _specimens(
    source: SectionSource, frames: Sequence[int], every_organism: bool, progress: Progress
) -> Iterator[tuple[int, int, Organism | None, Specimen | str]]:
    """Frame, number, organism, and its specimen or the reason why there is none."""
    found: dict[int, Sequence[Organism]] = {}
    problems = {}
    for done, frame in enumerate(frames):
        progress(done, 2 * len(frames))
        try:
            volume = source.volume(frame, lambda *_: progress(len(found), 2 * len(frames)))
            found[frame] = volume.objects
        except HolotomoError as error:  # one black frame must not cost a video its answer
            found[frame] = ()
            problems[frame] = cause_of(error, source.recording.path)
    if not every_organism and any(not o.still for each in found.values() for o in each):
        # A resting organism must not become the main one in frames where nothing moves.
        found = {frame: [o for o in each if not o.still] for frame, each in found.items()}
    if any(found.values()):
        found |= followed(found, volume.pixel_size_um)
    for done, (frame, organisms) in enumerate(found.items(), len(frames)):
        if not organisms:
            yield frame, 0, None, problems.get(frame, NOTHING_FOUND)
        elif len(frames) > 1:
            volume = source.volume(frame, objects=organisms)
        for number, organism in enumerate(organisms[: None if every_organism else 1]):
            progress(done, 2 * len(frames))
            cut: Specimen | str
            try:
                cut = specimen_of(volume, organism, source.recording.path.name, frame)
            except HolotomoError as error:
                cut = str(error)
            yield frame, number, organism, cut
    progress(1, 1)


def _references(
    given: Sequence[Reference | PathLike], source: SectionSource, progress: Progress
) -> list[Reference]:
    """A file is named by its stem, or by its path where that would not tell it from another."""
    known = [each for each in given if isinstance(each, Reference)]
    paths = {Path(p).resolve(): Path(p) for p in given if isinstance(p, str | os.PathLike)}
    loaded = [(path, _reference_in(path, source, progress)) for path in paths.values()]
    names = Counter([NONE, *(r.name for r in known), *(r.name for _, r in loaded)])
    return known + [
        Reference(str(path), reference.specimens) if names[reference.name] > 1 else reference
        for path, reference in loaded
    ]


def _reference_in(path: Path, unknown: SectionSource, progress: Progress) -> Reference:
    if path.suffix.lower() == SUFFIX:
        return read_reference(path)
    with open_recording(path) as recording, about(path):
        # The user's corrections apply to this file too, if it states the same optics.
        same = recording.optics == unknown.recording.optics
        optics = unknown.optics if same else recording.optics.over(unknown.optics)
        specimens = read_specimens(SectionSource(recording, optics), progress=progress)
    return Reference(default_name(path), tuple(specimens))


def default_name(path: Path) -> str:
    return bare_name(path.resolve() if path.is_dir() else path)
