"""Where the fit of a body starts from, and on which crop.

A hologram shows a near body's rim but hardly its inside, which a fit that starts from nothing is
slow to fill. So some starts are already domes over the body's shadow.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_holotomo.inline.crop import Crop
from napari_holotomo.inline.focus.autofocus import CLEAR_RINGS, SURE_RINGS
from napari_holotomo.inline.focus.fit import BUBBLE, MOSTLY_CLEAR, MOSTLY_DARK, Start, fit_body
from napari_holotomo.inline.focus.scan import ON_SENSOR
from napari_holotomo.inline.focus.shadow import dome, extent
from napari_holotomo.inline.twin import Spot

_NO_RINGS = 0.8  # of evidence
_HOLLOW = 0.1
_LARGE = 0.6  # of the area within its first ring


@dataclass(frozen=True)
class _Plan:
    """The planes of the empty starts, of the domes and of the crop, as shares of a guess."""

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


_AGAIN = _Plan((1, 0.85, 1.18), (1, 0.85), (1, 2.2, 3.6))
_FAR_NEARER = _Plan((1, 0.5), (0.5, 0.35, 0.25, 0.17, 0.11), crop_for=0.25)


def fitted_focus(contrast: np.ndarray, spot: Spot, evidence: float, wavelength_px: float) -> float:
    """The defocus of the body that best explains the rings around this spot."""
    defocus, plan = spot.defocus, _first_plan(spot, evidence)
    for turn in range(3):
        guess, crop = defocus, _crop(contrast, spot, math.sqrt(plan.crop_for * defocus))
        least, form = ON_SENSOR / crop.zoom**2, dome(crop, spot.y, spot.x)
        starts = [start for start in plan.starts(guess / crop.zoom**2) if start.defocus > least]
        found, hollowness = fit_body(crop.contrast, form, starts, least, wavelength_px / crop.zoom)
        defocus = found * crop.zoom**2
        if turn == 0 and hollowness > _HOLLOW and spot.radius**2 > 2 * guess:
            plan = _FAR_NEARER  # a wide, flat body's rim mimics rings from many times as far
        elif 0.8 < defocus / guess / plan.crop_for < 1.25:
            break
        else:
            plan = _AGAIN  # a focus far from the guess needs a crop of its own
    return defocus


def _first_plan(spot: Spot, evidence: float) -> _Plan:
    """The less evidence for the first guess, the farther from it the starts lie."""
    empty, domes = [1, 0.88, 1.14], [] if spot.is_point else [1, 0.8]
    if evidence < CLEAR_RINGS:
        empty, domes = [1, 0.82, 1.25], [] if spot.is_point else [1, 0.7]
        # It may be a cell's focal spot. But a near plane would only mimic a small body's rings.
        if domes and (evidence < _NO_RINGS or spot.radius**2 > _LARGE * spot.defocus):
            empty, domes = [*empty, 0.25, 0.5], [*domes, 0.45, 0.25]
    if evidence < _NO_RINGS:
        empty += [2, 3.2]
    if evidence < SURE_RINGS:  # with the camera at a cell's focal spot, its rings look nearer
        empty, domes = [*empty, 2.3], [*domes, 2.3]
    return _Plan(empty, domes)


def _crop(contrast: np.ndarray, spot: Spot, zone: float) -> Crop:
    """A clear body's spot may be only a part of its rim, so its shadow can widen the crop."""
    y, x, half = spot.y, spot.x, max(24, 1.3 * spot.radius + 4 * zone)
    if not spot.is_point and (whole := extent(Crop.around(contrast, y, x, 2 * half, 1, 160), y, x)):
        middle_y, middle_x, reach = whole
        if reach + max(abs(middle_y - y), abs(middle_x - x)) + 2 * zone > half:
            y, x, half = middle_y, middle_x, max(half, reach + 2.5 * zone)
    return Crop.around(contrast, y, x, half, zone / 8, 96)
