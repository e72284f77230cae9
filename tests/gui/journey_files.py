"""Simulated files for the journeys. `simulated_inputs` gives a journey's arguments."""

from dataclasses import asdict
from functools import partial
from unittest.mock import patch

import numpy as np
import tifffile

import napari_holotomo as ht
from napari_holotomo.gui.holograms.state import typed_optics
from napari_holotomo.simulate import rtdc
from napari_holotomo.simulate.samples import cell_field, flow_video
from napari_holotomo.simulate.species import species_hologram
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.flow.video import OPTICS, Cell, Video
from tests.gui.journeys import TASK

INLINE_OPTICS = {"wavelength": "532 nm", "pixel_size": "0.4 um", "medium_index": "1.333"}
UNKNOWN_UM = 220
ROUND = {"radii": (4.8, 5, 5.2), "px_a_turn": 260, "droplets": ((1.5, 3, 1.8), (-2.5, -2, 2.2))}
TREATED = [Cell(lane, -40, 14, contrast=0.032, nucleus=2.8, **ROUND) for lane in (100, 220)]


def simulated_inputs(name, folder):
    return globals()[name](folder)


def phase(folder):
    sample = cell_field()
    tifffile.imwrite(path := folder / "five cells.tif", sample.holograms[0])
    optics = sample.optics
    typed = {
        "wavelength": f"{optics.wavelength_nm:g} nm",
        "pixel_size": f"{optics.pixel_size_um:g} um",
    }
    return path, typed, folder


def flow(folder, sample=None):
    """A camera's frames, and a finished video of heavier cells with larger nuclei."""
    sample = sample or flow_video()
    (folder / "camera").mkdir()
    frames = [folder / f"camera/frame_{n}.tif" for n in range(len(sample.holograms))]
    for number, path in enumerate(frames):
        tifffile.imwrite(path, sample.holograms[number])
    treated = np.asarray(Video(TREATED, 30, (330, 300)))
    np.savez(other := folder / "treated.npz", holograms=treated, **asdict(OPTICS))
    optics = {name: text.replace("µ", "u") for name, text in typed_optics(sample.optics).items()}
    return frames, optics, other, 60, 0.98, folder


def _rich_in_doublets(path, count, seed):
    """Its feature `userdef2` is 1 for a doublet."""
    with patch.object(rtdc, "draw_cells", partial(rtdc.draw_cells, doublets=0.3)):
        return write_simulated_rtdc(path, count, seed=seed)


def labelling(folder, count=200):
    path = _rich_in_doublets(folder / "day 1.rtdc", 2 * count, seed=0)
    with ht.open_events(path) as events:
        return path, (events["userdef2"] > 0).tolist(), count, folder


def classify(folder, count=200):
    path, answers, *_ = labelling(folder, count)
    with ht.open_events(path) as events:
        events.labels(TASK).set(range(count), answers[:count])
    return path, _rich_in_doublets(folder / "day 2.rtdc", 2 * count, seed=1), folder


def inline(folder):
    known, unknown = folder / "diatom.tif", folder / "pond water.tif"
    tifffile.imwrite(known, species_hologram("diatom", 0))
    tifffile.imwrite(unknown, species_hologram("diatom", 1, distance_um=UNKNOWN_UM))
    return known, "diatom", unknown, INLINE_OPTICS
