"""Choose the starting points and the crop for the body fit, and run it.

A hologram shows a near body's rim but hardly its inside, and a fit that starts from zero is slow to
fill it. So some starts are already domes over the body's shadow, which is the area that its strong
fringes enclose.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.inline.crop import Crop, filled
from napari_holotomo.inline.focus.autofocus import CLEAR_EVIDENCE, SURE_EVIDENCE
from napari_holotomo.inline.focus.body_fit import BUBBLE, MOSTLY_CLEAR, MOSTLY_DARK, Start, fit_body
from napari_holotomo.inline.focus.scan import SENSOR_DUST_DEFOCUS
from napari_holotomo.inline.twin import Spot

_WEAK_EVIDENCE = 0.8
_MAX_HOLLOWNESS = 0.1  # a hollower fit suggests a wrong plane
_SHADOW_LEVEL = 0.25  # as a share of the strongest fringes
_LARGE_AREA = 0.6  # as a share of the area within the first ring


@dataclass(frozen=True)
class _Plan:
    """Where the fit starts. Distances are multiples of a guess.

    Starts at the `empty` distances have no thickness, and those at `domes` have each of the
    heights. The crop suits an object at `crop_for`.
    """

    empty: Sequence[float]
    domes: Sequence[float]
    heights_rad: Sequence[float] = (1, 2.7)
    crop_for: float = 1.0

    def starts(self, guess: float) -> list[Start]:
        return [
            Start(guess, BUBBLE),
            *(Start(s * guess, angle) for s in self.empty for angle in (MOSTLY_CLEAR, MOSTLY_DARK)),
            *(Start(s * guess, MOSTLY_CLEAR, h) for s in self.domes for h in self.heights_rad),
        ]


_RETRY = _Plan((1, 0.85, 1.18), (1, 0.85), (1, 2.2, 3.6))
_MUCH_NEARER = _Plan((1, 0.5), (0.5, 0.35, 0.25, 0.17, 0.11), crop_for=0.25)


def fitted_focus(contrast: np.ndarray, spot: Spot, evidence: float, wavelength_px: float) -> float:
    """The defocus of the body that best explains the rings around this spot."""
    defocus, plan = spot.defocus, _first_plan(spot, evidence)
    for attempt in range(3):
        guess, crop = defocus, _crop(contrast, spot, math.sqrt(plan.crop_for * defocus))
        nearest, dome = SENSOR_DUST_DEFOCUS / crop.zoom**2, _dome(crop, spot.y, spot.x)
        starts = [start for start in plan.starts(guess / crop.zoom**2) if start.defocus > nearest]
        found, hollowness = fit_body(
            crop.contrast, dome, starts, nearest, wavelength_px / crop.zoom
        )
        defocus = found * crop.zoom**2
        if attempt == 0 and hollowness > _MAX_HOLLOWNESS and spot.radius**2 > 2 * guess:
            plan = _MUCH_NEARER  # a wide, flat body's rim mimics rings from many times as far
        elif 0.8 < defocus / guess / plan.crop_for < 1.25:
            break
        else:
            plan = _RETRY  # a focus far from the guess needs a crop of its own
    return defocus


def _first_plan(spot: Spot, evidence: float) -> _Plan:
    """The less evidence for the first guess, the farther from it the starts lie."""
    empty, domes = [1, 0.88, 1.14], [] if spot.is_point else [1, 0.8]
    if evidence < CLEAR_EVIDENCE:
        empty, domes = [1, 0.82, 1.25], [] if spot.is_point else [1, 0.7]
        # It may be a cell's focal spot. But a near plane would only mimic a small body's rings.
        if domes and (evidence < _WEAK_EVIDENCE or spot.radius**2 > _LARGE_AREA * spot.defocus):
            empty, domes = [*empty, 0.25, 0.5], [*domes, 0.45, 0.25]
    if evidence < _WEAK_EVIDENCE:
        empty += [2, 3.2]
    if evidence < SURE_EVIDENCE:  # with the camera at a cell's focal spot, its rings look nearer
        empty, domes = [*empty, 2.3], [*domes, 2.3]
    return _Plan(empty, domes)


def _crop(contrast: np.ndarray, spot: Spot, zone: float) -> Crop:
    """A clear body's spot may be only a part of its rim, so its shadow can widen the crop."""
    y, x, half = spot.y, spot.x, max(24, 1.3 * spot.radius + 4 * zone)
    if not spot.is_point and (
        whole := _shadow_extent(Crop.around(contrast, y, x, 2 * half, 1, 160), y, x)
    ):
        middle_y, middle_x, reach = whole
        if reach + max(abs(middle_y - y), abs(middle_x - x)) + 2 * zone > half:
            y, x, half = middle_y, middle_x, max(half, reach + 2.5 * zone)
    return Crop.around(contrast, y, x, half, zone / 8, 96)


def _dome(crop: Crop, y: float, x: float) -> np.ndarray:
    """A rounded thickness from 0 to 1 over the shadow nearest this place in the frame."""
    inward = ndimage.distance_transform_edt(_shadow(crop, y, x))
    return np.sqrt(1 - (1 - inward / max(inward.max(), 1)) ** 2)


def _shadow_extent(crop: Crop, y: float, x: float) -> tuple[float, float, float] | None:
    """The shadow's y, x and reach in the frame, unless it runs out of the crop."""
    points = np.argwhere(_shadow(crop, y, x))
    if not len(points) or points.min() < 2 or (points >= np.subtract(crop.contrast.shape, 2)).any():
        return None
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return *crop.in_frame(*middle), float(np.ptp(points, axis=0).max()) / 2 * crop.zoom


def _shadow(crop: Crop, y: float, x: float) -> np.ndarray:
    fringes = np.abs(ndimage.gaussian_filter(crop.contrast, 1))
    strong = ndimage.maximum_filter(fringes > _SHADOW_LEVEL * np.percentile(fringes, 99.5), 3)
    areas, count = ndimage.label(ndimage.minimum_filter(filled(strong), 3))
    if not count:
        return areas > 0
    apart = np.argwhere(areas) - crop.within(y, x)
    nearness = np.exp(-0.5 * (apart**2).sum(axis=1) / (min(areas.shape) / 5) ** 2)
    return areas == np.argmax(np.bincount(areas[areas > 0], nearness))
