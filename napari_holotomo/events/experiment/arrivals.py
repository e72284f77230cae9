"""Notice the measurements that have come into an experiment's folders."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.events.experiment.discovery import find_samples
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.experiment.paths import follow, link_to
from napari_holotomo.events.experiment.sample import Sample

WATCHED, IGNORED = "watched folder", "ignored path"  # kinds of document


def documents_for(paths: Iterable[Path], file: ExperimentFile) -> dict[str, Any]:
    """For these paths, what `WATCHED` and `IGNORED` store."""
    return {str(p): {"path": link_to(p, file.path), "since": time.time()} for p in paths}


def folders_to_watch(given: Sequence[Path], found: Sequence[Path], home: Path | None) -> list[Path]:
    """The folders that were searched, and the experiment's own if its samples lie in it."""
    folders = [path for path in given if path.is_dir() and path not in found]
    if home is not None and any(path.is_relative_to(home) for path in found):
        folders.append(home)
    return folders


def new_measurements(file: ExperimentFile, samples: Sequence[Sample]) -> list[Path]:
    ignored = (follow(each["path"], file.path) for each in file[IGNORED].values())
    own = (path for sample in samples for path in (sample.path, sample.video) if path)
    known, new = set(map(os.path.realpath, (*ignored, *own))), []
    for watched in file[WATCHED].values():
        with suppress(HolotomoError, OSError):  # a drive may be away
            for path in find_samples([follow(watched["path"], file.path)]):
                if os.path.realpath(path) not in known and _came_after(path, watched["since"]):
                    known.add(os.path.realpath(path))
                    new.append(path)
    return new


def _came_after(path: Path, since: float) -> bool:
    status = path.stat()
    return max(status.st_mtime, status.st_ctime) > since  # a copy keeps the first of these times
