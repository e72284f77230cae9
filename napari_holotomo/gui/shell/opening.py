"""Hand the files that the user opens to the states that read them."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.opening import open_events
from napari_holotomo.gui.shell.sample_names import MEASUREMENT
from napari_holotomo.gui.shell.samples import sample_events, sample_recording
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.results.tomograms import is_tomogram
from napari_holotomo.workflows.kinds.files import (
    COMPANION_SUFFIXES,
    companion_kind,
    is_one_tomogram,
    measurements_among,
)
from napari_holotomo.workflows.kinds.frames import OFF_AXIS

ANGLE_SUFFIXES = (".txt", ".csv", ".tsv")


def open_paths(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Open whatever the user has dropped or chosen, and show the dock that works on it."""
    if paths and all(path.suffix.lower() in COMPANION_SUFFIXES for path in paths):
        _open_companions(workspace, paths)
        return
    measurements = measurements_among(paths)
    openers = [partial(_open_events, path) for path in measurements]
    if measurements and not is_one_tomogram(measurements):
        workspace.open_measurements(openers)
        return
    open_holograms(workspace, paths)
    if openers:
        workspace.events.open(openers)


def open_holograms(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Open a recording, its angles, a saved tomogram or a results folder, or one of each."""
    angles = [path for path in paths if path.suffix.lower() in ANGLE_SUFFIXES]
    others = [path for path in paths if path not in angles]
    if not others:
        if angles:
            workspace.tomogram.set_angles(angles[0])
            workspace.show("Tomogram")
        return

    def work(progress: Progress) -> tuple[list[Path], list[Path]]:
        # More paths than these are the images of a series.
        saved = {path: _saved_tomogram(path) for path in others} if len(others) < 5 else {}
        volumes = [volume for volume in saved.values() if volume]
        if len(volumes) > 1:
            raise HolotomoError("These are several tomograms. Open one at a time.")
        return [path for path in others if not saved.get(path)], volumes

    def done(result: tuple[list[Path], list[Path]]) -> None:
        frames, volumes = result
        if frames:
            workspace.holograms.open(partial(open_recording, frames))
        if angles:
            workspace.tomogram.set_angles(angles[0])
        if volumes:
            workspace.tomogram.load(volumes[0])
            workspace.show("Tomogram")

    workspace.holograms.close()
    workspace.holograms.opening.start("Opening", work, done)
    workspace.open_dock("Holograms")


def open_tomogram(workspace: Workspace, path: Path | None) -> None:
    if path is None:
        workspace.events.opening.fail("This cell has no tomogram. The Flow dock says why.")
        return
    if not workspace.flow.is_flow:  # whose cells these are, and whose run may still go on
        workspace.holograms.close()
    workspace.tomogram.load(path)
    workspace.open_dock("Tomogram")


def open_sample(workspace: Workspace, name: str) -> None:
    if name == MEASUREMENT:
        workspace.open_measurements([sample_events], "Simulating the sample")
    else:
        workspace.holograms.open(partial(sample_recording, name), "Simulating the sample")
        workspace.open_dock("Holograms")


def _open_companions(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Give gates, models and references to the dock that uses them. It reports any error."""
    for kind, group in groupby(sorted(paths, key=companion_kind), companion_kind):
        files = list(group)
        if kind == "gates":
            workspace.gates.import_gates(files)
            workspace.open_dock("Gates")
        elif kind == "references":
            workspace.recognition.add_files(files)
            workspace.open_dock("Recognise")
        elif kind == "can":
            workspace.holograms.method.set_model(files[0], "can")
            workspace.open_dock("Holograms" if workspace.holograms.kind == OFF_AXIS else "CAN")
        elif kind == "detector":
            workspace.detector.choose(files[0])
            workspace.open_dock("Flow")
        else:
            workspace.classify.choose_model(files[0])
            workspace.open_dock("Classify")


def _open_events(path: Path, progress: Progress) -> Events:
    return open_events(path, progress=progress)


def _saved_tomogram(path: Path) -> Path | None:
    file = min(path.glob("cell_*.ome.tif"), default=path) if path.is_dir() else path
    return file if is_tomogram(file) else None
