"""The built-in simulated recordings."""

from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_fields
from napari_holotomo.simulate.phantoms import Truth
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo

_PIXEL_UM, _MEDIUM = 0.085, 1.335
_OPTICS = Optics(wavelength_nm=532, pixel_size_um=_PIXEL_UM, medium_index=_MEDIUM)
# The crowded field's groups: the middle of each (x + iy, in µm), and its number of cells.
_GROUPS = {-40 - 31j: 3, 2 - 2j: 4, 40 + 31j: 3, 22 - 36j: 2, -42 + 8j: 2, -14 + 35j: 2}
_GROUPS |= dict.fromkeys([-12 - 42j, -8 - 27j, 49 - 39j, 35 - 13j], 1)
_GROUPS |= dict.fromkeys([50 + 1j, -46 + 38j, 12 + 41j, 15 + 24j], 1)


@dataclass(frozen=True, eq=False)
class SimulatedRecording:
    """Uint8 `holograms` `(frame, y, x)` and their `reference` `(y, x)`.

    `truths` and `centres_px` (y, x) have an entry for each cell, and `truth` is the first's.
    """

    holograms: np.ndarray
    reference: np.ndarray
    angles: np.ndarray | None
    optics: Optics
    truths: tuple[Truth, ...]
    centres_px: tuple[tuple[float, float], ...]

    @property
    def truth(self) -> Truth:
        return self.truths[0]


def rolling_cell(seed: int = 0) -> SimulatedRecording:
    """A cell with a nucleus and five droplets, rolling once about y, slightly out of focus."""
    size, grid, views = 256, 96, 75  # an odd count, so that no view repeats the opposite one
    phantom = phantoms.cell(seed, radius_um=6.5, droplets=5)
    angles = np.linspace(0, 2 * np.pi, views, endpoint=False)
    coarse = replace(_OPTICS, pixel_size_um=_PIXEL_UM * size / grid)
    fields = diffracted_fields(phantom, coarse, (grid, grid), angles, slice_um=0.4)
    holograms, reference = Recorder(defocus_um=3.0).record(fields, _OPTICS, (size, size), seed)
    centre = ((size - 1) / 2, (size - 1) / 2)
    return SimulatedRecording(
        holograms, reference, angles, _OPTICS, (phantom.truth(_MEDIUM),), (centre,)
    )


def cell_field(seed: int = 0) -> SimulatedRecording:
    """One hologram of five cells: three healthy, one distorted and one dead."""
    size, grid = 768, 288
    rng = np.random.default_rng(seed)
    cells = [phantoms.cell(seed + i, radius) for i, radius in enumerate((6.0, 5.0, 4.5))]
    cells += [phantoms.distorted_cell(seed, 4.5), phantoms.dead_cell(seed)]
    places_um = np.array([(0, 0), (-18, -17), (18, 17), (-17, 18), (17, -18)], float)
    places_um += rng.uniform(-1.5, 1.5, places_um.shape)
    coarse = replace(_OPTICS, pixel_size_um=_PIXEL_UM * size / grid)
    field = np.ones((1, grid, grid), np.complex64)
    for phantom, place in zip(cells, places_um, strict=True):
        # The cells lie side by side, so each scatters the empty beam.
        field += diffracted_fields(phantom.moved((0, *place)), coarse, (grid, grid)) - 1
    holograms, reference = Recorder(defocus_um=3.0).record(field, _OPTICS, (size, size), seed)
    centres = tuple((float(y), float(x)) for y, x in places_um / _PIXEL_UM + (size - 1) / 2)
    truths = tuple(phantom.truth(_MEDIUM) for phantom in cells)
    return SimulatedRecording(holograms, reference, None, _OPTICS, truths, centres)


def crowded_field(seed: int = 0) -> SimulatedRecording:
    """One hologram of 24 cells. Sixteen of them touch, in groups of two to four."""
    optics, rng = replace(_OPTICS, pixel_size_um=0.14), np.random.default_rng(seed)
    bodies: list[phantoms.Phantom] = []
    cells = []
    for middle_um, count in _GROUPS.items():
        radii_um = rng.uniform(3.8, 5.8, count)
        for radius_um, place_um in zip(radii_um, _cluster(radii_um, rng) + middle_um, strict=True):
            contrast = rng.uniform(0.016, 0.024)
            bodies.append(phantoms.cell(seed + len(bodies), radius_um, 3, contrast))
            cells.append(FlowingCell(bodies[-1], place_um.imag, place_um.real, depth_um=3))
    video = SimulatedVideo(cells, optics, (1, 768, 896), Channel(debris=0), seed=seed)
    truths = tuple(body.truth(_MEDIUM) for body in bodies)
    centres = tuple((float(y), float(x)) for y, x in (video.place_px(cell, 0) for cell in cells))
    return SimulatedRecording(np.asarray(video), video.reference, None, optics, truths, centres)


def _cluster(radii_um: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Places (x + iy) about 0 for round cells, each of which touches the one before it."""
    turns = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.uniform(0.9, 1.5, len(radii_um) - 1))
    steps = 0.97 * (radii_um[:-1] + radii_um[1:]) * np.exp(1j * turns)
    places = np.cumsum([0j, *steps])
    return places - places.mean()


def speckled_cells(seed: int = 0) -> tuple[np.ndarray, Optics, np.ndarray]:
    """A hologram of three cells in heavy speckle, its optics, and the true field `(1, y, x)`."""
    size, grid = 384, 128
    cells = (
        phantoms.cell(seed, 5.5),
        phantoms.dead_cell(seed, 5.0),
        phantoms.distorted_cell(seed, 4),
    )
    coarse = replace(_OPTICS, pixel_size_um=_PIXEL_UM * size / grid)
    field = np.ones((1, grid, grid), np.complex64)
    for phantom, place in zip(cells, [(-5, -7), (-4, 7), (8, 0)], strict=True):
        field *= diffracted_fields(phantom.moved((0, *place)), coarse, (grid, grid))
    holograms, _ = Recorder(speckle=0.3).record(field, _OPTICS, (size, size), seed)
    return holograms[0], _OPTICS, field


@dataclass(frozen=True, eq=False)
class SimulatedFlow:
    """Lazy `holograms` (`np.asarray` makes them all), and the truth of each of their `cells`."""

    holograms: SimulatedVideo
    optics: Optics
    truths: tuple[Truth, ...]


def flow_video(seed: int = 0) -> SimulatedFlow:
    """Six cells of three kinds roll along x in three lanes, past debris and between walls.

    The third also tumbles. All but the dead one, which is the fourth, have a nucleus.
    """
    optics = replace(_OPTICS, pixel_size_um=0.14)
    bodies = [
        phantoms.cell(seed, 6.0, droplets=5, contrast=0.016),
        phantoms.distorted_cell(seed + 1, 4.0),
        phantoms.cell(seed + 2, 4.5, droplets=3),
        phantoms.dead_cell(seed + 3, 6.0),
        phantoms.cell(seed + 4, 5.0),
        phantoms.cell(seed + 5, 5.5, contrast=0.016),
    ]
    cells = [
        FlowingCell(bodies[0], 0, -42, 1.25, depth_um=5, tilt_deg=3),
        FlowingCell(bodies[1], -20, -52, 1.1, depth_um=-8, unevenness_rad=0.2),
        FlowingCell(bodies[2], 20, -64, 1.15, depth_um=10, um_a_turn=48, tumble_deg=35),
        FlowingCell(bodies[3], 1, -88, 1.25, depth_um=-4, tilt_deg=-4),
        FlowingCell(bodies[4], -19, -88, 1.1, depth_um=2, unevenness_rad=0.15),
        FlowingCell(bodies[5], 19, -100, 1.15, depth_um=-11, um_a_turn=60),
    ]
    channel = Channel(walls_um=30, dropped=(31, 70, 71))
    video = SimulatedVideo(cells, optics, (120, 448, 576), channel, seed=seed)
    return SimulatedFlow(video, optics, tuple(body.truth(_MEDIUM) for body in bodies))
