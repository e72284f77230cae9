"""The simulated samples, as recordings, a measurement and an experiment."""

from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.base import Events
from napari_holotomo.events.experiment.file import SUFFIX
from napari_holotomo.events.opening import open_events
from napari_holotomo.gui.shell.sample_names import (
    CELL_FIELD,
    EXPERIMENT,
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
from napari_holotomo.simulate.samples import crowded_field, flow_video, rolling_cell

_MEASURED_EVENTS = 1000
_rolling_cell = cache(rolling_cell)


def sample_recording(name: str) -> Recording:
    """All but the rolling cell are kept as files, so that results can be saved beside them."""
    if name == ROLLING_CELL:
        return _rolling_recording()
    path = data_folder() / "samples" / f"{name}.npz"
    if not path.exists():
        simulators = {CELL_FIELD: _crowded, FLOW_VIDEO: _flowing, INLINE_FIELD: _plankton}
        arrays = simulators[name]()
        with atomic_outputs([path], overwrite=True) as (draft,), draft.open("wb") as stream:
            np.savez(stream, **arrays)
    return open_recording(path)


def _rolling_recording() -> Recording:
    sample, source = _rolling_cell(), Source(Path(ROLLING_CELL))
    contents = Contents(
        array_frames(source, sample.holograms),
        kind="holograms",
        optics=sample.optics,
        reference=array_frames(source, sample.reference),
        angles=sample.angles,
    )
    return Recording(source, contents, [])


def _crowded() -> dict[str, Any]:
    sample = crowded_field()
    return {"holograms": sample.holograms, "reference": sample.reference, **asdict(sample.optics)}


def _flowing() -> dict[str, Any]:
    sample = flow_video()
    return {"holograms": np.asarray(sample.holograms), **asdict(sample.optics)}


def _plankton() -> dict[str, Any]:
    from napari_holotomo.simulate.inline import plankton_field

    hologram, optics, _ = plankton_field()
    return {"hologram": hologram, **asdict(optics)}


def sample_events(progress: Progress) -> Events:
    """The simulated measurement is kept as a file, so that its labels and gates last."""
    path = data_folder() / "samples" / f"{MEASUREMENT}.rtdc"
    if not path.exists():
        from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

        write_simulated_rtdc(path, _MEASURED_EVENTS, overwrite=True, progress=progress)
    return open_events(path)


def sample_experiment(progress: Progress) -> Path:
    """The simulated experiment's file. It is made once, so that the work on it lasts."""
    path = data_folder() / "samples" / EXPERIMENT / f"{EXPERIMENT}{SUFFIX}"
    if not path.exists():
        from napari_holotomo.events.experiment.simulated import make_simulated_experiment

        make_simulated_experiment(path, progress)
    return path
