"""One object's distance, with no range given.

Sharpness will not do: it is greatest on the raw rings, or where a round cell focuses the light as
a lens does. Two things that have neither fault are weighed together instead: the rings in the
hologram's spectrum, and the cost of the simplest object that would cast the hologram from there.
That is the first guess for a fit of the body itself.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.inline.crop import Crop
from napari_holotomo.inline.focus.rings import RingSpectrum
from napari_holotomo.inline.focus.scan import CLEAR, NEAREST, Lead, farthest
from napari_holotomo.inline.twin_solver import retrieve

_STEP = 0.015  # between the planes whose rings are tried, as a share of the distance
_COST_WEIGHT = 4.0  # of the cost's logarithm, against the rings' evidence
CLEAR_RINGS, SURE_RINGS = 1.8, 3.0  # of evidence
_WIDE_RANGE = 61  # planes


@dataclass(frozen=True)
class Focus:
    """`evidence` is that of the rings at this defocus. Noise gives less than 1."""

    defocus: float
    evidence: float


@dataclass(frozen=True)
class _Search:
    """Its range, as shares of a peak's own defocus, and its crop."""

    before: float
    beyond: float
    zones: float
    most_px: int


_NARROW, _WIDE = _Search(1 / 12, 2.5, 4.0, 128), _Search(0, 5, 5.5, 640)


def quick_focus(contrast: np.ndarray, lead: Lead, wavelength_px: float, needed: float) -> Focus:
    """The focus of what made this peak, unless its rings give less evidence than is `needed`."""
    planes, evidence, peaks = _rings(contrast, lead, wavelength_px, _NARROW)
    best = peaks[0]
    if evidence[best] > needed and not _agree(planes[best], lead):
        tried = np.unique([*peaks[:2], np.argmin(np.abs(planes - lead.defocus))])
        best = tried[_cheapest(contrast, lead, wavelength_px, planes[tried], evidence[tried], 54)]
    return Focus(float(planes[best]), float(evidence[best]))


def find_focus(contrast: np.ndarray, lead: Lead, wavelength_px: float) -> Focus:
    """The focus of what made this peak, even if it is a large object that peaks far beyond it."""
    planes, evidence, peaks = _rings(contrast, lead, wavelength_px, _WIDE)
    best = peaks[0]
    is_clear = evidence[best] > CLEAR_RINGS
    if not (is_clear and _agree(planes[best], lead)):
        # A round object's own spectrum has rings too, which can pass for those of a distance.
        likely = peaks[evidence[peaks] > 0.8 * evidence[best]]
        within = np.flatnonzero(planes <= max(lead.defocus, planes[likely].max()))
        others = [np.argmin(np.abs(planes - lead.defocus))] if is_clear else within[::-20]
        tried = np.union1d(np.intersect1d(peaks[:5], within), others)
        # They fit a wide range of distances alike, and true rings only one.
        own = evidence - 0.6 * ndimage.median_filter(evidence, _WIDE_RANGE, mode="nearest")
        # Costs mislead where rings fill the frame, since a far plane can blame what lies outside.
        own *= 1 if lead.clearness > CLEAR else 4
        best = tried[_cheapest(contrast, lead, wavelength_px, planes[tried], own[tried], 108)]
    return Focus(float(planes[best]), float(evidence[best]))


def is_blurred(contrast: np.ndarray, lead: Lead, focus: Focus, wavelength_px: float) -> bool:
    """Whether an object at this focus is a simpler explanation than a picture of one."""
    planes = np.array([1.0, focus.defocus])
    return _cheapest(contrast, lead, wavelength_px, planes, np.array([0.4, 0]), 96) == 1


def _rings(
    contrast: np.ndarray, lead: Lead, wavelength_px: float, search: _Search
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The planes, the evidence for each, and the numbers of its peaks from the highest down."""
    most = max(
        min(search.beyond * lead.defocus, farthest(contrast.shape)), lead.defocus, 2 * NEAREST
    )
    planes = np.exp(
        np.arange(math.log(max(search.before * lead.defocus, NEAREST)), math.log(most), _STEP)
    )
    half = max(28, search.zones * math.sqrt(lead.defocus))
    crop = Crop.around(contrast, lead.y, lead.x, half, 1, search.most_px)
    evidence = RingSpectrum(crop.contrast, wavelength_px / crop.zoom).evidence(
        planes / crop.zoom**2
    )
    tops = evidence == ndimage.maximum_filter1d(evidence, 15)
    return planes, evidence, np.flatnonzero(tops)[np.argsort(-evidence[tops])]


def _agree(defocus: float, lead: Lead) -> bool:
    return abs(math.log(defocus / lead.defocus)) < 0.2


def _cheapest(
    contrast: np.ndarray,
    lead: Lead,
    wavelength_px: float,
    planes: np.ndarray,
    evidence: np.ndarray,
    most_px: int,
) -> int:
    """Costs can be compared only on one crop, so it must suit all the planes."""
    half = max(24, 3.5 * math.sqrt(max(lead.defocus, planes.max())))
    crop = Crop.around(contrast, lead.y, lead.x, half, math.sqrt(planes.min()) / 8, most_px)
    return int(np.argmax(evidence - _COST_WEIGHT * _log_costs(crop, planes, wavelength_px)))


def _log_costs(crop: Crop, planes: np.ndarray, wavelength_px: float) -> np.ndarray:
    found = retrieve(crop.contrast, planes / crop.zoom**2, wavelength_px / crop.zoom, rounds=20)
    return np.log(found.costs)
