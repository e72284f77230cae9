"""Open any file or folder as events."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_holotomo.core.errors import NOTES, HolotomoError, about
from napari_holotomo.core.imports import collector_paused
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.sources.subfolders import CLASSES, SAMPLES, label_by_subfolder
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.workflows.kinds.files import FileKind, file_kind, refuse_volume

if TYPE_CHECKING:
    from napari_holotomo.events.sources.recordings import OpenedRecording


def open_events(
    path: PathLike,
    optics: Optics | None = None,
    reference: PathLike | None = None,
    *,
    features: PathLike | None = None,
    subfolders: str | None = None,
    kind: str | None = None,
    choices: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
    read_only: bool = False,
) -> Events:
    """Open a measurement, a results folder, a recording, pictures or a table as events.

    The file itself is never changed. Labels, gates and settings go into a label store beside it.
    For a recording, `optics`, `reference`, `kind` and `choices` are remembered there.

    Parameters
    ----------
    path : str or Path
        An .rtdc or .tdms file, a results folder, holograms, a folder of pictures of cells, or a
        .csv or .fcs file with a row for each cell.
    optics : Optics, optional
        The wavelength (nm), pixel size (µm) and medium index. They win over what a recording
        states. An RT-DC file takes only the pixel size, and only if it states none.
    reference : str or Path, optional
        A hologram of the empty field.
    features : str or Path, optional
        A table with a row for each picture, and a column with their file names. By default it is
        the one of last time, or else the one that lies in the folder.
    subfolders : {"samples", "classes"}, optional
        What the subfolders of a folder of pictures are. Classes become the labels of the task
        "class". Samples, the default, are numbered in the feature `subfolder_index`.
    kind : {"off-axis", "in-line", "phase", "pictures"}, optional
        What a recording holds. By default this is detected from its frames.
    choices : mapping, optional
        For off-axis holograms: `sideband`, `focus`, `alpha_ml_per_g`, and `can`, which is True for
        the bundled CAN or a model's path. `can_frames` limits it to a list of frames. For in-line
        ones: `background`, `method` and `suppress_twin`.
    progress : callable
        Called as `progress(done, total)` while the work goes on.
    read_only : bool
        Do not write to the label store.

    Returns
    -------
    Events
        One row for each cell. Use it in `with`, or call `close()`.

    Raises
    ------
    HolotomoError
        If the file is missing, damaged or of an unknown kind, or if it holds no cells.
    """
    source = Source(Path(path))
    try:  # each kind loads its own libraries
        events: Events
        found = file_kind(source.path)
        if subfolders not in (None, CLASSES, SAMPLES):
            raise HolotomoError(f"Subfolders cannot be {subfolders!r}. Choose classes or samples.")
        may_be_pictures = found is FileKind.RECORDING and kind in (None, "pictures")
        if (features or subfolders) and not may_be_pictures:
            raise HolotomoError(f"{path}: Only pictures take a table of features or subfolders.")
        if found is FileKind.MEASUREMENT:
            with collector_paused():
                from napari_holotomo.events.sources.rtdc import RtdcEvents

            events = RtdcEvents(source, read_only, optics.pixel_size_um if optics else None)
        elif found is FileKind.RESULTS:
            from napari_holotomo.events.sources.results import ResultEvents

            events = ResultEvents(source, read_only)
        elif found is FileKind.TABLE:
            from napari_holotomo.events.sources.tables import TableEvents

            events = TableEvents(source, read_only)
        else:
            from napari_holotomo.events.sources.recordings import OpenedRecording

            if found is FileKind.VOLUME and kind is None:
                refuse_volume(source.path)
            meant = "pictures" if features or subfolders else kind
            opened = OpenedRecording(source, optics, reference, meant, choices, read_only)
            if meant != kind:
                opened.refuse_fringes()
            events = _found_in(opened, progress, features, subfolders)
            if not read_only:
                opened.remember()
        if source.watch:
            events.store.before_label = about(source.path)(source.watch.check)
        for note in unmatched_notes(events):
            events.notes.append(note)
            NOTES.warning(note)
        return events
    except BaseException:
        source.close()
        raise


def _found_in(
    opened: "OpenedRecording", progress: Progress, table: PathLike | None, subfolders: str | None
) -> Events:
    from napari_holotomo.workflows.kinds.frames import IN_LINE, PICTURES

    if opened.kind == PICTURES:
        from napari_holotomo.events.sources.pictures import PictureEvents

        events = PictureEvents(opened, Path(table) if table else None, subfolders == CLASSES)
        if subfolders == CLASSES:
            label_by_subfolder(events)
        return events
    from napari_holotomo.events.sources.crops import CropEvents
    from napari_holotomo.events.sources.organisms import OrganismEvents

    return (OrganismEvents if opened.kind == IN_LINE else CropEvents)(opened, progress)


def unmatched_notes(events: Events) -> list[str]:
    """Notes that tell the user about stored labels that are not shown."""
    notes = [
        f"{path.name} holds labels that cannot be matched to the cells of {events.path.name}, so "
        "they are not shown. They stay stored. Open the file that they were made on to see them."
        for path in events.store.unmatched
    ]
    notes += [
        f"Some labels of the task “{task}” were made on another copy, and are not shown. Their "
        "events cannot be told from others here. Export it again with frame and pos_x."
        for task in sorted(events.store.ambiguous_tasks)
    ]
    if events.kind != "rtdc":  # whose rows never change
        with suppress(HolotomoError):  # reading the labels reports it
            notes += [
                f"Some labels of the task “{task}” are for cells that are not in "
                f"{events.path.name} now. They stay stored, and return with their cells."
                for task in events.tasks
                if events.labels(task).has_unmatched
            ]
    return notes
