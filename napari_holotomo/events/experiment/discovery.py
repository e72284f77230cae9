"""Find the measurements in a folder tree."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.io.listing import IMAGE_SUFFIXES, natural_key
from napari_holotomo.io.results.folder import read_record
from napari_holotomo.workflows.kinds.files import (
    EVENT_KINDS,
    FileKind,
    file_kind,
    measurements_among,
)

_FEWEST_PICTURES = 4  # beside measurements, a folder with fewer holds figures and not a sample


def find_samples(paths: Iterable[Path]) -> list[Path]:
    """Each file as it is, and for each folder, all that can be opened as events within it."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise HolotomoError(f"{path}: There is no such file or folder. Check the path.")
        if path.is_dir() and file_kind(path) is not FileKind.RESULTS:
            found += _samples_in(path)
        elif file_kind(path) in (FileKind.GATES, FileKind.MODEL, FileKind.REFERENCES):
            raise HolotomoError(f"{path}: This holds no cells, so it cannot be a sample.")
        else:
            found += measurements_among([path]) or [path]
    return list(dict.fromkeys(found))


def is_flow_video(path: Path, optics: Optics | None) -> bool:
    """Whether its cells must be followed, as each of them would otherwise count many times."""
    if file_kind(path) is not FileKind.RECORDING:
        return False
    from napari_holotomo.io.recordings.recording import VIDEO_SUFFIXES, open_recording
    from napari_holotomo.workflows.kinds import flow
    from napari_holotomo.workflows.kinds.frames import OFF_AXIS, kind_of

    with suppress(HolotomoError), open_recording(path) as recording:  # opening it says why
        if kind_of(recording) != OFF_AXIS:
            return False
        if recording.optics_with(optics).pixel_size_um is None:
            return path.suffix.lower() in VIDEO_SUFFIXES
        return flow.is_flow_video(recording, optics)
    return False


def _samples_in(root: Path) -> list[Path]:
    measurements: list[Path] = []
    others: dict[Path, list[Path]] = {}  # the files of the folders without measurements
    seen: set[str] = set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if (real := os.path.realpath(name)) in seen:  # a link that leads in a circle
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = [each for each in subfolders if not each.startswith((".", "__MACOSX"))]
        if here := measurements_among([folder]):
            measurements += here
        else:
            others[folder] = [folder / file for file in files if not file.startswith(".")]
        if file_kind(folder) is FileKind.RESULTS:
            subfolders.clear()
    analysed = set(map(_recording_name, measurements))
    above = {parent for path in measurements for parent in path.parents}
    found = measurements + [
        path
        for folder, files in others.items()
        if folder not in above
        for path in _recordings(folder, files, _FEWEST_PICTURES if measurements else 1)
        if path.name not in analysed
    ]
    if not found:
        raise HolotomoError(f"{root}: No measurement was found in it. Choose another folder.")
    return sorted(found, key=lambda path: [natural_key(part) for part in path.parts])


def _recording_name(measurement: Path) -> str:
    """The name of the recording that a results folder was made from."""
    with suppress(HolotomoError):
        inputs = (read_record(measurement) or {}).get("inputs", {})
        return PureWindowsPath(inputs.get("recording", {}).get("path", "")).name
    return ""


def _recordings(folder: Path, files: list[Path], fewest_pictures: int) -> list[Path]:
    if not files:
        return []
    from napari_holotomo.io.recordings.recording import SUFFIXES
    from napari_holotomo.workflows.batch import separate_recordings

    readable = sorted(path for path in files if path.suffix.lower() in SUFFIXES)
    images = [path for path in readable if path.suffix.lower() in IMAGE_SUFFIXES]
    found = [path for path in readable if path.suffix.lower() not in IMAGE_SUFFIXES]
    found += sorted(path for path in files if path.suffix.lower() == ".fcs")
    if len(images) >= fewest_pictures and not found:
        found = images if len(images) == 1 else separate_recordings(images) or [folder]
    if found == [folder]:
        return found
    return [path for path in found if file_kind(path) in (FileKind.RECORDING, *EVENT_KINDS)]
