"""Open any file or folder as events."""

from pathlib import Path

from napari_holotomo.events.base import Events
from napari_holotomo.imports import collector_paused
from napari_holotomo.io.frames import Source
from napari_holotomo.io.output import PathLike
from napari_holotomo.optics import Optics
from napari_holotomo.progress import Progress, no_progress

MEASUREMENT_SUFFIXES = (".rtdc", ".tdms")


def is_results_folder(path: Path) -> bool:
    return (path / "cells.csv.json").is_file()


def open_events(
    path: PathLike,
    optics: Optics | None = None,
    reference: PathLike | None = None,
    *,
    progress: Progress = no_progress,
    read_only: bool = False,
) -> Events:
    """An RT-DC measurement, a results folder, or the cells in a recording of holograms.

    `optics` and `reference` are for recordings. Nothing that is opened is ever written to, and
    with `read_only` neither is its label store.
    """
    source = Source(Path(path))
    try:  # each kind loads its own libraries
        if source.path.suffix.lower() in MEASUREMENT_SUFFIXES:
            with collector_paused():
                from napari_holotomo.events.rtdc import RtdcEvents

            return RtdcEvents(source, read_only)
        if is_results_folder(source.path):
            from napari_holotomo.events.results import ResultEvents

            return ResultEvents(source, read_only)
        from napari_holotomo.events.crops import CropEvents

        return CropEvents(source, optics, reference, progress, read_only)
    except BaseException:
        source.close()
        raise
