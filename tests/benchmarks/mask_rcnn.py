"""Mask R-CNN beside the built-in detector, against the simulator's truth. Needs the extra.

python -m tests.benchmarks.mask_rcnn FOLDER [built-in] [trained] [corrected]

Videos and models are kept in FOLDER, and used again. "trained" learns from the built-in detector's
masks. "corrected" learns from the same, with every eighth frame set to the truth, as if painted.
"""

import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np

from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.learning.detector.files import load_detector
from napari_holotomo.learning.detector.instances import agreement, labels_of
from napari_holotomo.workflows.detector import VideoMasks, summary
from napari_holotomo.workflows.training.detector import train_detector
from tests.flow.scoring import _nearest
from tests.maskrcnn.videos import LEVELS, OPTICS, truth, video

# The last of them, "defocused", is what training holds out for its own AP.
TRAINING = ("sparse", "faint", "busy", "crowded", "defocused")


def saved(folder, name, held_out):
    path = folder / f"{name}{'_test' * held_out}.npz"
    if not path.exists():
        np.savez(path, holograms=np.asarray(video(name, held_out)), **asdict(OPTICS))
    return path


def model(folder, kind):
    if not (path := folder / f"{kind}.safetensors").exists():
        paths = [saved(folder, name, False) for name in TRAINING]
        for name, each in zip(TRAINING, paths, strict=True):
            simulation = video(name, False)
            with open_recording(each) as recording, VideoMasks(recording) as masks:
                for frame in masks.corrections.frames:
                    masks.corrections.remove(frame)
                for frame in range(0, len(recording), 8) if kind == "corrected" else ():
                    masks.corrections.put(frame, labels_of(truth(simulation, frame), masks.shape))
        train_detector(paths, path, start="none", minutes=1000)
    print(kind, summary(detector := load_detector(path)), detector.record["training"])
    return detector


def measured(simulation, frames, detector):
    """Of the cells that cross: how many get one row that is ok, and how many ok rows are off."""
    errors = {}
    for track in FlowVideo(frames, OPTICS, detector=detector).cells():
        result = analyse_cell(track, OPTICS, tomogram=False)
        if result.status == "ok":
            cell = _nearest(simulation, np.array(track.path))
            mass = np.inf if cell is None else simulation.cells[cell].body.truth(1.335).dry_mass_pg
            errors.setdefault(cell, []).append(abs(result.values["dry_mass_pg"] / mass - 1))
    rows = [error for each in errors.values() for error in each]
    return (
        f"{len(set(errors) - {None})} cells in {len(rows)} ok rows, "
        f"{sum(error > 0.1 for error in rows)} of them over 10% off"
    )


def compare(folder, kind):
    detector = None if kind == "built-in" else model(folder, kind)
    for name in LEVELS:
        simulation = video(name, True)
        with open_recording(saved(folder, name, True)) as recording, VideoMasks(recording) as masks:
            frames, began = range(0, len(recording), 2), time.monotonic()
            found = [
                masks.detect(detector, f, 0.05) if detector else masks.cells(f) for f in frames
            ]
            ms = 1000 * (time.monotonic() - began) / len(frames)
            true = [truth(simulation, frame) for frame in frames]
            boxes, shapes = (agreement(found, true, of) for of in ("boxes", "masks"))
            print(
                f"{kind:10} {name:10} AP boxes {boxes.ap:.3f} masks {shapes.ap:.3f}; masks' "
                f"precision {shapes.precision:.2f} recall {shapes.recall:.2f} of {shapes.cells}; "
                f"{ms:.0f} ms a frame; {measured(simulation, recording.frames, detector)}",
                flush=True,
            )


if __name__ == "__main__":
    (place := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    for each in sys.argv[2:] or ("built-in", "trained", "corrected"):
        compare(place, each)
