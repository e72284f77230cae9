"""Hand the files that the user opens to the states that read them.

What only holograms, pictures or simulations need is imported late, because it is slow to load.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.file import SUFFIX as EXPERIMENT_SUFFIX
from napari_holotomo.events.opening import open_events
from napari_holotomo.gui.shell.own_cells import open_tables, open_tree
from napari_holotomo.gui.shell.sample_names import EXPERIMENT, MEASUREMENT
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.io.listing import VIDEO_SUFFIXES, awaits_images
from napari_holotomo.workflows.kinds import OFF_AXIS
from napari_holotomo.workflows.kinds.files import (
    COMPANION_SUFFIXES,
    FileKind,
    companion_kind,
    file_kind,
    is_one_tomogram,
    measurements_among,
)

ANGLE_SUFFIXES = (".txt", ".csv", ".tsv")
_TOMOGRAM_KINDS = (FileKind.TOMOGRAM, FileKind.VOLUME)


def open_paths(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Open whatever the user has dropped or chosen, and show the dock that works on it."""
    if paths and all(path.suffix.lower() in COMPANION_SUFFIXES for path in paths):
        _open_companions(workspace, paths)
        return
    if len(paths) == 1 and paths[0].suffix.lower() == EXPERIMENT_SUFFIX:
        workspace.open_experiment(paths[0])
        return
    if len(paths) == 1 and awaits_images(paths[0]):
        _await_frames(workspace, paths[0])
        return
    if open_tables(workspace, paths):
        return
    measurements = measurements_among(paths)
    trees = list(filter(_is_tree, paths))
    videos = [path for path in paths if path.suffix.lower() in VIDEO_SUFFIXES]
    if trees and len(paths) == 1 and not measurements:
        open_tree(workspace, trees[0])
    elif trees or len(measurements) > 1 or len(videos) > 1:
        others = measurements_among([path for path in paths if path not in trees])
        workspace.add_samples([*trees, *others, *videos])
    elif not measurements:
        open_holograms(workspace, paths)
    elif is_one_tomogram(measurements):
        open_holograms(workspace, paths)
        workspace.events.open(partial(_open_events, measurements[0]))
    else:
        workspace.open_measurement(partial(_open_events, measurements[0]))


def open_holograms(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Open a recording, its angles, a tomogram or a results folder, or one of each."""
    from napari_holotomo.gui.tomogram.import_state import ImportState
    from napari_holotomo.io.recordings.recording import open_recording
    from napari_holotomo.workflows.kinds.folders import opens_as_pictures

    angles = [path for path in paths if path.suffix.lower() in ANGLE_SUFFIXES]
    others = [path for path in paths if path not in angles]
    if not others:
        if angles:
            workspace.tomogram.set_angles(angles[0])
            workspace.show("Tomogram")
        return

    def work(progress: Progress) -> tuple[list[Path], dict[Path, FileKind]] | None:
        if len(paths) == 1 and opens_as_pictures(paths[0]):
            return None
        # Many paths are usually the images of a series, so only the first are looked at.
        files = [_first_tomogram(path) for path in (others if len(others) < 5 else others[:2])]
        volumes = {file: kind for file in files if (kind := file_kind(file)) in _TOMOGRAM_KINDS}
        if len(volumes) > 1:
            raise HolotomoError(
                "These are several tomograms. Open one at a time, or measure all of them with "
                "'holotomo measure'."
            )
        taken = {path for path, file in zip(others, files, strict=False) if file in volumes}
        return [path for path in others if path not in taken], volumes

    def done(result: tuple[list[Path], dict[Path, FileKind]] | None) -> None:
        if result is None:
            workspace.open_measurement(partial(_open_events, paths[0]))
            return
        frames, volumes = result
        if frames:
            workspace.holograms.open(partial(open_recording, frames))
        if angles:
            workspace.tomogram.set_angles(angles[0])
        for path, kind in volumes.items():
            if kind is FileKind.TOMOGRAM:
                workspace.tomogram.load(path)
                workspace.show("Tomogram")
            else:
                workspace.state_of(ImportState).open(path)
                workspace.open_dock("Tomogram")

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
    from napari_holotomo.gui.shell.samples import sample_events, sample_experiment, sample_recording

    if name == MEASUREMENT:
        workspace.open_measurement(sample_events, "Simulating the sample")
    elif name == EXPERIMENT:
        opening = workspace.events.opening
        opening.start("Simulating the samples", sample_experiment, workspace.open_experiment)
        workspace.open_dock("Events")
    else:
        workspace.holograms.open(partial(sample_recording, name), "Simulating the sample")
        workspace.open_dock("Holograms")


def _await_frames(workspace: Workspace, folder: Path) -> None:
    """Open an empty folder once the camera has begun to write into it."""
    from napari_holotomo.io.recordings.acquisition import open_acquisition

    workspace.holograms.close()
    workspace.holograms.opening.start(
        "The folder is empty. Waiting for frames",
        lambda progress: open_acquisition(folder, progress=progress).close(),
        lambda _: open_holograms(workspace, [folder]),
    )
    workspace.open_dock("Holograms")


def _open_companions(workspace: Workspace, paths: Sequence[Path]) -> None:
    """Give gates, models and references to the dock that uses them. It reports any error."""
    for kind, group in groupby(sorted(paths, key=companion_kind), companion_kind):
        files = list(group)
        if kind == "gates":
            workspace.gates.import_gates(files)
            workspace.open_dock("Gates")
        elif kind == "references":
            from napari_holotomo.gui.recognise.state import RecognitionState

            workspace.state_of(RecognitionState).add_files(files)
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


def _is_tree(path: Path) -> bool:
    """Whether a folder is to be searched for samples. One with images in it is a recording."""
    with suppress(OSError, HolotomoError):  # opening it will say what is wrong
        if path.is_dir() and file_kind(path) is not FileKind.RESULTS:
            from napari_holotomo.io.recordings.picture_folder import picture_names

            return not picture_names(path) or bool(measurements_among([path]))
    return False


def _open_events(path: Path, progress: Progress) -> Events:
    return open_events(path, progress=progress)


def _first_tomogram(path: Path) -> Path:
    """The tomogram in a results folder, or else the path itself."""
    return min(path.glob("cell_*.ome.tif"), default=path) if path.is_dir() else path
