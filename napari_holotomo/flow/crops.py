"""Prepare one cell's crops: build their references, remove specks, and centre the maps."""

import numpy as np
from scipy import ndimage

from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.flow.blobs import EIGHT
from napari_holotomo.flow.tracks import View
from napari_holotomo.holography.reference import Patchwork
from napari_holotomo.tomography.prepare.cleaning import box_mean, heaviest_parts
from napari_holotomo.tomography.prepare.views import find_centres, reaches_px


def patchwork(view: View) -> Patchwork:
    """Build a reference for this crop from the empty parts of up to four background frames."""
    scene, step = view.scene, view.scene.probe.step
    window = tuple(slice(a, a + n) for a, n in zip(view.corner, view.hologram.shape, strict=True))
    grid = tuple(slice(part.start // step, part.stop // step) for part in window)
    empty = ~scene.occupied[:, *grid]
    lacking = np.ones(empty.shape[1:], bool)
    chosen: list[int] = []
    # The frames nearest in time have the most alike dust and drift.
    order = np.argsort(np.abs(np.array(scene.times) - view.frame), kind="stable")
    while not chosen or (len(chosen) < 4 and (empty & lacking).any()):
        chosen.append(order[np.argmax((empty[order] & lacking).sum(axis=(1, 2)))])
        lacking &= ~empty[chosen[-1]]
    pieces = [scene.holograms[i][window] for i in chosen]
    return Patchwork(pieces, empty[chosen], view.others, view.clear)


def isolate(maps: PhaseMaps) -> np.ndarray:
    """Erase, in place, specks that were too small to be followed. Returns the cell's masks."""
    smooth = box_mean(maps.phase, 3)
    above = smooth > 0.12 * np.median(smooth.max(axis=(1, 2)))
    bodies = heaviest_parts(above, smooth, EIGHT)
    if (specks := above & ~bodies).any():
        specks = (box_mean(specks, 7) > 0) & (box_mean(bodies, 5) == 0)
        maps.phase[specks], maps.amplitude[specks] = 0, 1
    return bodies


def better_focus_um(maps: PhaseMaps, bodies: np.ndarray) -> float | None:
    """The focus of the sharpest views if a speck has misled many others, or else None."""
    near = box_mean(bodies, 3) > 0
    blur = ((maps.amplitude - 1) ** 2 * near).sum(axis=(1, 2)) / (near.sum(axis=(1, 2)) + 1)
    usual = np.quantile(blur, 0.2)
    focus_um = float(np.median(maps.focus_um[blur <= usual]))
    misled = (blur > 1.5 * usual) & (np.abs(maps.focus_um - focus_um) > 3)
    return focus_um if misled.mean() > 0.15 else None


def touches(view: View, body: np.ndarray) -> bool:
    """Whether the focused cell reaches into the area that was erased as a neighbour."""
    if view.others is None:
        return False
    points = (np.argwhere(body) + 0.5) * np.divide(view.others.shape, body.shape) - 0.5
    erased = ndimage.map_coordinates(view.others.astype(float), points.T, order=1, mode="nearest")
    return bool(erased.max(initial=0) > 0.2)


def same_mass(maps: PhaseMaps, bodies: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Mark the views whose mass agrees with the `trusted` ones. The others are faulty."""
    mass = (maps.phase * (box_mean(bodies, 13) > 0)).sum(axis=(1, 2), dtype=float)
    stray = np.abs(mass - (usual := np.median(mass[trusted])))
    tolerance = np.clip(6 * np.median(stray[trusted]), 0.04 * usual, 0.15 * usual)
    # A flat cell seen edge-on refracts, and seems heavier. Its thickness rests on those views.
    area = np.count_nonzero(bodies, axis=(1, 2))
    edge_on = (area < 0.9 * np.median(area[trusted])) & (mass > usual) & trusted
    return stray < np.where(edge_on, 0.2 * usual, tolerance)


def centred(maps: PhaseMaps, bodies: np.ndarray) -> tuple[PhaseMaps, np.ndarray]:
    """The maps cropped close around the cell, and its centres `(frame, 2)` in the originals."""
    centres_px = find_centres(maps.phase)[0]
    centres = centres_px[:, ::-1] + (np.array(maps.phase.shape[1:]) - 1) / 2
    reach = reaches_px(bodies, centres_px, bodies.shape[1:])
    half = int(1.25 * np.percentile(reach, 90)) + 4
    corners, size = (
        np.round(centres).astype(int).clip(0, np.array(bodies.shape[1:]) - 1),
        2 * half + 1,
    )

    def crop(stack: np.ndarray, outside: float) -> np.ndarray:
        padded = np.pad(stack, ((0, 0), (half, half), (half, half)), constant_values=outside)
        return np.stack(
            [p[y : y + size, x : x + size] for p, (y, x) in zip(padded, corners, strict=True)]
        )

    phase, amplitude = crop(maps.phase, 0), crop(maps.amplitude, 1)
    return PhaseMaps(phase, maps.optics, amplitude, maps.focus_um), centres
