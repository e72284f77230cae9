"""Open any file or folder as events."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_holotomo.core.errors import NOTES, about
from napari_holotomo.core.imports import collector_paused
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.unmatched import unmatched_notes
from napari_holotomo.io.output import PathLike
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.workflows.kinds.files import FileKind, file_kind

if TYPE_CHECKING:
    from napari_holotomo.events.sources.recordings import OpenedRecording


def open_events(
    path: PathLike,
    optics: Optics | None = None,
    reference: PathLike | None = None,
    *,
    kind: str | None = None,
    choices: Mapping[str, Any] | None = None,
    progress: Progress = no_progress,
    read_only: bool = False,
) -> Events:
    """An RT-DC measurement, a results folder, the cells in holograms, or pictures of cells.

    `optics`, `reference` and `kind` ("off-axis", "in-line" or "pictures") are for recordings, and
    are remembered. So are `choices`: an off-axis hologram's `sideband` and `focus`, or an in-line
    one's `background`, `method` and `suppress_twin`. Nothing that is opened is ever written to,
    and with `read_only` neither is its label store.
    """
    source = Source(Path(path))
    try:  # each kind loads its own libraries
        events: Events
        found = file_kind(source.path)
        if found is FileKind.MEASUREMENT:
            with collector_paused():
                from napari_holotomo.events.sources.rtdc import RtdcEvents

            events = RtdcEvents(source, read_only, optics.pixel_size_um if optics else None)
        elif found is FileKind.RESULTS:
            from napari_holotomo.events.sources.results import ResultEvents

            events = ResultEvents(source, read_only)
        else:
            from napari_holotomo.events.sources.recordings import OpenedRecording

            opened = OpenedRecording(source, optics, reference, kind, choices, read_only)
            events = _found_in(opened, progress)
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


def _found_in(opened: "OpenedRecording", progress: Progress) -> Events:
    from napari_holotomo.events.sources.crops import CropEvents
    from napari_holotomo.events.sources.organisms import OrganismEvents
    from napari_holotomo.events.sources.pictures import PictureEvents
    from napari_holotomo.workflows.kinds.frames import IN_LINE, PICTURES

    if opened.kind == PICTURES:
        return PictureEvents(opened)
    return (OrganismEvents if opened.kind == IN_LINE else CropEvents)(opened, progress)
