"""Find the files of samples again after they were moved or renamed."""

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.experiment.arrivals import IGNORED, WATCHED
from napari_holotomo.events.experiment.discovery import find_samples
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.experiment.paths import follow, link_to
from napari_holotomo.events.experiment.sample import Sample
from napari_holotomo.events.opening import open_events
from napari_holotomo.workflows.kinds.files import EVENT_KINDS, file_kind


def find_files(samples: Sequence[Sample], place: Path, progress: Progress) -> dict[Sample, Path]:
    """The file in `place` of each missing sample. Names are alike, so the contents decide."""
    taken = {os.path.realpath(sample.path) for sample in samples if not sample.missing}
    free = [path for path in find_samples([place]) if os.path.realpath(path) not in taken]
    missing = [sample for sample in samples if sample.missing]
    fingerprint, found = cache(fingerprint_of), {}
    for done, sample in enumerate(missing):
        progress(done, len(missing))
        alike = sorted(free, key=lambda path: -_common_end(path, sample.path))
        known = sample.fingerprint
        if path := next((path for path in alike if known and fingerprint(path) == known), None):
            found[sample] = path
            free.remove(path)
    return found


def fingerprint_of(path: Path) -> str | None:
    """What identifies the contents of a file, or None if it cannot be read. Nothing is analysed."""
    with suppress(HolotomoError):
        if file_kind(path) in EVENT_KINDS:
            with open_events(path, read_only=True) as events:
                return events.fingerprint
        from napari_holotomo.io.recordings.frame_list import fingerprint_for_store
        from napari_holotomo.io.recordings.recording import open_recording

        with open_recording(path) as recording:
            return fingerprint_for_store(recording)
    return None


def links_from(
    file: ExperimentFile, samples: Sequence[Sample], home: Path
) -> dict[str, dict[str, Any]]:
    """The records whose paths would be stored otherwise for an experiment at `home`."""
    places = {sample.id: sample.path for sample in samples}
    changes: dict[str, dict[str, Any]] = {k: {} for k in ("sample", "model", WATCHED, IGNORED)}
    for kind, changed in changes.items():
        for id, record in file[kind].items():
            paths = {k: follow(record[k], file.path) for k in ("path", "video") if k in record}
            if kind == "sample":
                paths["path"] = places[id]
            links = {key: link_to(path, home) for key, path in paths.items() if path.exists()}
            if record | links != record:
                changed[id] = record | links
    return changes


def _common_end(a: Path, b: Path) -> int:
    return sum(takewhile(bool, map(eq, reversed(a.parts), reversed(b.parts))))
