"""Matching a video's tracks with the simulated cells that they follow."""

from dataclasses import dataclass

import numpy as np

from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo


@dataclass
class Found:
    """`cell` indexes the simulation's cells, or is None for a track that follows none."""

    cell: int | None
    track: object
    result: object
    errors: np.ndarray | None  # dry mass and volume (relative), and sphericity

    @property
    def is_right(self):
        return self.errors is not None and bool((abs(self.errors) <= [0.03, 0.05, 0.015]).all())


def follow(simulation, frames=None, **options):
    """Analyse `frames`, which are the simulation's own unless given."""
    frames = np.asarray(simulation) if frames is None else frames
    video = FlowVideo(frames, simulation.optics)
    found = []
    for track in video.cells():
        result = analyse_cell(track, simulation.optics, **options)
        cell, errors = _nearest(simulation, np.array(track.path)), None
        if cell is not None and "volume_fl" in result.values:
            truth, got = simulation.cells[cell].body.truth(1.335), result.values
            errors = np.array(
                [
                    got["dry_mass_pg"] / truth.dry_mass_pg - 1,
                    got["volume_fl"] / truth.volume_fl - 1,
                    got["sphericity"] - truth.sphericity,
                ]
            )
        found.append(Found(cell, track, result, errors))
    return video, found


def _nearest(simulation, path):
    times = simulation.times[path[:, 0].astype(int)]
    gaps = [
        np.median(np.hypot(*(simulation.place_px(cell, times) - path[:, 1:]).T))
        for cell in simulation.cells
    ]
    return int(np.argmin(gaps)) if min(gaps) * simulation.optics.pixel_size_um < 8 else None
