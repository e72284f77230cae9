"""The simulated samples, as recordings."""

from functools import cache
from pathlib import Path

from napari_holotomo.io.contents import Contents
from napari_holotomo.io.frames import Source, array_frames
from napari_holotomo.io.recording import Recording
from napari_holotomo.simulate.samples import cell_field, rolling_cell

ROLLING_CELL, CELL_FIELD = "Simulated rolling cell", "Simulated field of cells"
_SIMULATORS = {ROLLING_CELL: cache(rolling_cell), CELL_FIELD: cache(cell_field)}


def sample_recording(name: str) -> Recording:
    sample, source = _SIMULATORS[name](), Source(Path(name))
    contents = Contents(
        array_frames(source, sample.holograms),
        kind="holograms",
        optics=sample.optics,
        reference=array_frames(source, sample.reference),
        angles=sample.angles,
    )
    return Recording(source, contents, [])
