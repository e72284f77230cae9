"""The simulated samples, as recordings and as a measurement."""

from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.opening import open_events
from napari_holotomo.gui.shell.sample_names import (
    CELL_FIELD,
    FLOW_VIDEO,
    INLINE_FIELD,
    MEASUREMENT,
    ROLLING_CELL,
)
from napari_holotomo.io.output import atomic_outputs
from napari_holotomo.io.recordings.contents import Contents
from napari_holotomo.io.recordings.frames import Source, array_frames
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.io.store.places import data_folder
from napari_holotomo.simulate.samples import cell_field, flow_video, rolling_cell

_MEASURED_EVENTS = 1000
_SIMULATORS = {ROLLING_CELL: cache(rolling_cell), CELL_FIELD: cache(cell_field)}


def sample_recording(name: str) -> Recording:
    if name == FLOW_VIDEO:
        return _flow_recording()
    if name == INLINE_FIELD:
        return _inline_recording()
    sample, source = _SIMULATORS[name](), Source(Path(name))
    contents = Contents(
        array_frames(source, sample.holograms),
        kind="holograms",
        optics=sample.optics,
        reference=array_frames(source, sample.reference),
        angles=sample.angles,
    )
    return Recording(source, contents, [])


def _flow_recording() -> Recording:
    """The simulated video is kept as a file, so that results can be saved beside it."""
    path = data_folder() / "samples" / f"{FLOW_VIDEO}.npz"
    if not path.exists():
        sample = flow_video()
        with atomic_outputs([path], overwrite=True) as (draft,), draft.open("wb") as stream:
            np.savez(stream, holograms=np.asarray(sample.holograms), **asdict(sample.optics))
    return open_recording(path)


def _inline_recording() -> Recording:
    """The simulated hologram is kept as a file, so that its organisms can be labelled."""
    path = data_folder() / "samples" / f"{INLINE_FIELD}.npz"
    if not path.exists():
        from napari_holotomo.simulate.inline import plankton_field

        hologram, optics, _ = plankton_field()
        with atomic_outputs([path], overwrite=True) as (draft,), draft.open("wb") as stream:
            np.savez(stream, hologram=hologram, **asdict(optics))
    return open_recording(path)


def sample_events(progress: Progress) -> Events:
    """The simulated measurement is kept as a file, so that its labels and gates last."""
    path = data_folder() / "samples" / f"{MEASUREMENT}.rtdc"
    if not path.exists():
        from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

        write_simulated_rtdc(path, _MEASURED_EVENTS, overwrite=True, progress=progress)
    return open_events(path)
