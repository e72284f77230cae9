"""Simulated flow videos on which detectors are compared, from easy to crowded, and their truth."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

import napari_holotomo as ht
from napari_holotomo.learning.detector.instances import Instance
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo

OPTICS = ht.Optics(532, 0.16, 1.335)
LENGTH_UM, WIDTH_UM, SPEED_UM = 89.6, 64, 4


@dataclass(frozen=True)
class Level:
    in_view: float  # cells, on average
    depth_um: float  # the most, either side of the focus
    lanes: bool = False  # three lanes, in which no cells meet; else anywhere, and at any speed
    contrast: tuple[float, float] = (0.012, 0.03)
    speckle: float = 0.02


LEVELS = {
    "sparse": Level(4, 5, lanes=True),
    "defocused": Level(4, 20, lanes=True),
    "faint": Level(4, 10, lanes=True, contrast=(0.003, 0.008), speckle=0.08),
    "busy": Level(7, 10),
    "crowded": Level(14, 10),
}


def video(name, held_out, frames=80):
    """Videos that are `held_out` have other cells, debris, fringes and direction of flow."""
    level, seed = LEVELS[name], list(LEVELS).index(name) + 100 * held_out
    rng, way_um = np.random.default_rng(seed), LENGTH_UM + 1.3 * SPEED_UM * frames
    count, places = round(level.in_view * way_um / LENGTH_UM), []
    for number in range(count):
        if level.lanes:
            start = LENGTH_UM / 2 - way_um * (number + rng.uniform(0, 1)) / count
            places.append((19 * (number % 3 - 1) + rng.uniform(-1, 1), start, SPEED_UM))
        else:
            start = LENGTH_UM / 2 - rng.uniform(0, way_um)
            places.append((rng.uniform(-22, 22), start, SPEED_UM * rng.uniform(0.8, 1.2)))
    cells = []
    for place in places:
        contrast = rng.uniform(*level.contrast)
        body = phantoms.cell(
            int(rng.integers(1e6)),
            rng.uniform(3.5, 7),
            int(rng.integers(4)),
            contrast,
            contrast / 2,
        )
        depth_um = rng.uniform(-level.depth_um, level.depth_um)
        cells.append(FlowingCell(body, *place, depth_um, rng.uniform(45, 75)))
    shape = (round(WIDTH_UM / 0.16), round(LENGTH_UM / 0.16))[:: -1 if held_out else 1]
    recorder = Recorder((0.3, -0.24) if held_out else (0.27, 0.31), speckle=level.speckle)
    channel = Channel(90 * held_out, walls_um=30, debris=6)
    return SimulatedVideo(cells, OPTICS, (frames, *shape), channel, recorder, seed)


def truth(simulation, frame):
    """Each cell's whole silhouette, as it would be in focus, whatever lies over it."""
    time, pixel_um, found = simulation.times[frame], simulation.optics.pixel_size_um, []
    for cell in simulation.cells:
        place, reach = simulation.place_px(cell, time), int(cell.body.radius_um / pixel_um) + 2
        if (place < -reach).any() or (place > np.add(simulation.shape[1:], reach)).any():
            continue
        across = np.radians(simulation.channel.direction_deg + 90 + cell.tilt_deg)
        roll = Rotation.from_rotvec(
            cell.angle(time) * np.array([0, np.sin(across), np.cos(across)])
        )
        corner = np.round(place).astype(int) - reach
        points_um = (
            np.moveaxis(np.indices((2 * reach + 1,) * 2), 0, -1) + corner - place
        ) * pixel_um
        mask = np.zeros(points_um.shape[:2], bool)
        for body in cell.body.turned(roll.as_matrix()).outline:
            inverse = np.linalg.inv((body.axes_um @ body.axes_um.T)[1:, 1:])
            offsets = points_um - body.centre_um[1:]
            mask |= ((offsets @ inverse) * offsets).sum(axis=-1) < 1
        found.append(Instance.within(mask, corner, simulation.shape[1:]))
    return [each for each in found if each is not None]
