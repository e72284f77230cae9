"""Estimate one object's distance, without a given range.

A sharpness measure fails here: it peaks on the raw rings, or where a round cell focuses light like
a lens. Two other measures are combined instead: the rings in the hologram's spectrum, and the cost
of the simplest object that explains the hologram from that distance. The result is the first guess
for the fit in `body_fit`.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.inline.crop import Crop
from napari_holotomo.inline.focus.rings import RingSpectrum
from napari_holotomo.inline.focus.scan import MIN_DEFOCUS, MIN_PROMINENCE, Candidate, max_defocus
from napari_holotomo.inline.phase_retrieval import Retrieval

_STEP = 0.015  # between the planes whose rings are tried, as a share of the distance
_COST_WEIGHT = 4.0  # of the cost's logarithm, against the rings' evidence
CLEAR_EVIDENCE, SURE_EVIDENCE = 1.8, 3.0
_BASELINE_PLANES = 61  # a median over this many shows the evidence that is no sharp peak


@dataclass(frozen=True)
class Focus:
    """`evidence` is that of the rings at this defocus. Noise gives less than 1."""

    defocus: float
    evidence: float


@dataclass(frozen=True)
class _SearchRange:
    """The distances to search, as multiples of a candidate's defocus, and the crop's size.

    `zones` is the crop's half side, in radii of the first ring.
    """

    nearest: float
    farthest: float
    zones: float
    max_px: int


_NARROW, _WIDE = _SearchRange(1 / 12, 2.5, 4.0, 128), _SearchRange(0, 5, 5.5, 640)


def quick_focus(
    contrast: np.ndarray, candidate: Candidate, wavelength_px: float, needed: float
) -> Focus:
    """Focus a candidate. If the rings' evidence is below `needed`, it is not refined."""
    planes, evidence, peaks = _ring_evidence(contrast, candidate, wavelength_px, _NARROW)
    best = peaks[0]
    if evidence[best] > needed and not _agree(planes[best], candidate):
        tried = np.unique([*peaks[:2], np.argmin(np.abs(planes - candidate.defocus))])
        best = tried[
            _best_plane(contrast, candidate, wavelength_px, planes[tried], evidence[tried], 54)
        ]
    return Focus(float(planes[best]), float(evidence[best]))


def find_focus(contrast: np.ndarray, candidate: Candidate, wavelength_px: float) -> Focus:
    """Focus a candidate over a wide range, because a large object peaks far behind itself."""
    planes, evidence, peaks = _ring_evidence(contrast, candidate, wavelength_px, _WIDE)
    best = peaks[0]
    is_clear = evidence[best] > CLEAR_EVIDENCE
    if not (is_clear and _agree(planes[best], candidate)):
        # A round object's own spectrum has rings too, which can be mistaken for defocus.
        likely = peaks[evidence[peaks] > 0.8 * evidence[best]]
        within = np.flatnonzero(planes <= max(candidate.defocus, planes[likely].max()))
        others = [np.argmin(np.abs(planes - candidate.defocus))] if is_clear else within[::-20]
        tried = np.union1d(np.intersect1d(peaks[:5], within), others)
        # Those rings fit a wide range of distances alike, while true rings fit only one.
        sharp = evidence - 0.6 * ndimage.median_filter(evidence, _BASELINE_PLANES, mode="nearest")
        # Costs mislead where rings fill the frame, as a far plane can use light from outside.
        sharp *= 1 if candidate.prominence > MIN_PROMINENCE else 4
        best = tried[
            _best_plane(contrast, candidate, wavelength_px, planes[tried], sharp[tried], 108)
        ]
    return Focus(float(planes[best]), float(evidence[best]))


def is_blurred(
    contrast: np.ndarray, candidate: Candidate, focus: Focus, wavelength_px: float
) -> bool:
    """Whether an object at this focus explains the hologram better than one on the sensor."""
    planes = np.array([1.0, focus.defocus])
    return _best_plane(contrast, candidate, wavelength_px, planes, np.array([0.4, 0]), 96) == 1


def _ring_evidence(
    contrast: np.ndarray, candidate: Candidate, wavelength_px: float, search: _SearchRange
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The planes, the evidence for each, and the indices of its peaks, the highest first."""
    first = max(search.nearest * candidate.defocus, MIN_DEFOCUS)
    last = min(search.farthest * candidate.defocus, max_defocus(contrast.shape))
    last = max(last, candidate.defocus, 2 * MIN_DEFOCUS)
    planes = np.exp(np.arange(math.log(first), math.log(last), _STEP))
    half = max(28, search.zones * math.sqrt(candidate.defocus))
    crop = Crop.around(contrast, candidate.y, candidate.x, half, 1, search.max_px)
    evidence = RingSpectrum(crop.contrast, wavelength_px / crop.zoom).evidence(
        planes / crop.zoom**2
    )
    tops = evidence == ndimage.maximum_filter1d(evidence, 15)
    return planes, evidence, np.flatnonzero(tops)[np.argsort(-evidence[tops])]


def _agree(defocus: float, candidate: Candidate) -> bool:
    return abs(math.log(defocus / candidate.defocus)) < 0.2


def _best_plane(
    contrast: np.ndarray,
    candidate: Candidate,
    wavelength_px: float,
    planes: np.ndarray,
    evidence: np.ndarray,
    max_px: int,
) -> int:
    """The index of the plane with the best balance of evidence and cost.

    Costs are comparable only on one crop, so the crop must suit all the planes.
    """
    half = max(24, 3.5 * math.sqrt(max(candidate.defocus, planes.max())))
    crop = Crop.around(
        contrast, candidate.y, candidate.x, half, math.sqrt(planes.min()) / 8, max_px
    )
    retrieval = Retrieval(crop.contrast, wavelength_px / crop.zoom)
    costs = on_all_cores(lambda plane: retrieval.cost(plane / crop.zoom**2, 20), planes.tolist())
    return int(np.argmax(evidence - _COST_WEIGHT * np.log(costs)))
