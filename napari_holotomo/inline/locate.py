"""Locate every object in an in-line hologram, in x, y and z.

The strongest candidate is focused, retrieved and subtracted from the hologram, and then the next
one. A candidate that was only another object's ring or twin image has vanished when its turn comes.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.arrays import keep_freed_memory
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.inline.focus.autofocus import (
    SURE_EVIDENCE,
    Focus,
    find_focus,
    is_blurred,
    quick_focus,
)
from napari_holotomo.inline.focus.scan import (
    MIN_DEFOCUS,
    MIN_PROMINENCE,
    SENSOR_DUST_DEFOCUS,
    Candidate,
    remeasure,
    scan,
)
from napari_holotomo.inline.twin import CAREFUL, QUICK, Cutout, Spot, cut_out

MIN_SIDE_PX = 32
_MAX_CANDIDATES = 1500
_MAX_THOROUGH = 8  # strong candidates that get the slower search
_MAX_FITTED = 4  # objects that get the body fit
_HIGH_PROMINENCE, _MIN_LOCAL_PROMINENCE = 60.0, 12.0
_MIN_RING_EVIDENCE = 1.15  # from which a frame counts as an in-line hologram
_SAME_DEPTH = 0.15  # as a share of the distance


@dataclass
class _Found:
    """Sums over an object's pixels, so that its parts can be joined."""

    area: float
    y: float
    x: float
    strength: float
    defocus: float
    evidence: float

    def spot(self) -> Spot:
        radius = math.sqrt(self.area / math.pi)
        return Spot(self.y / self.area, self.x / self.area, self.defocus, radius, self.strength)


def locate(
    hologram: np.ndarray, wavelength_px: float, progress: Progress = no_progress
) -> list[Spot]:
    """The objects in a hologram whose background is 1, the main one first.

    A wavelength of 0 stands for Fresnel's approximation.
    """
    if min(hologram.shape) < MIN_SIDE_PX:
        return []
    keep_freed_memory()
    search = _Search(hologram - 1, wavelength_px)
    candidates = scan(search.remaining, progress)
    highest = max(
        (candidate.height for candidate in candidates if candidate.defocus > SENSOR_DUST_DEFOCUS),
        default=0,
    )
    # Where rings fill the frame, no peak is prominent, so the first is always tried.
    candidates[1:] = [
        candidate
        for candidate in candidates[1:]
        if candidate.height > 0.05 * highest
        and candidate.prominence > MIN_PROMINENCE
        and candidate.defocus > MIN_DEFOCUS
    ][:_MAX_CANDIDATES]
    with one_blas_thread():
        for number, candidate in enumerate(candidates):
            progress(number, len(candidates))
            search.examine(candidate, is_strong=number == 0 or candidate.height > 0.5 * highest)
    if search.found:
        found = _main_first(search.found, hologram.shape)
        return _refine_focus(hologram - 1, found, wavelength_px, progress)
    # A dark, smooth body near the sensor seems to be in focus already. Only the fit can tell.
    spots = [_refocused(hologram - 1, spot, 0, wavelength_px) for spot in search.uncertain[:1]]
    return [spot for spot in spots if spot.defocus > 1.4 * SENSOR_DUST_DEFOCUS]


def has_rings(hologram: np.ndarray) -> bool:
    """Whether the strongest candidate is clearly an object out of focus. Needs no optics."""
    if min(hologram.shape) < 1.5 * MIN_SIDE_PX:
        return False
    contrast = hologram - 1
    if not (candidates := scan(contrast, no_progress)):
        return False
    focus = quick_focus(contrast, candidates[0], 0, _MIN_RING_EVIDENCE)
    is_clear = focus.evidence > _MIN_RING_EVIDENCE and focus.defocus > 2 * SENSOR_DUST_DEFOCUS
    return is_clear and is_blurred(contrast, candidates[0], focus, 0)


class _Search:
    """Examines candidates in turn, and subtracts each one from the `remaining` contrast."""

    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        self.remaining, self._wavelength_px = contrast, wavelength_px
        self.found: list[_Found] = []
        self.uncertain: list[Spot] = []
        # Each pixel's object, counted from 1. It is -1 where a candidate was no object.
        self._owner = np.zeros(contrast.shape, np.int16)
        self._thorough_count = 0

    def examine(self, candidate: Candidate, is_strong: bool) -> None:
        remaining, wavelength_px = self.remaining, self._wavelength_px
        if self._is_taken(candidate):
            return
        needed = self._needed_evidence(candidate, is_strong)
        if needed is None:
            return
        thorough = is_strong and self._thorough_count < _MAX_THOROUGH
        if thorough:
            self._thorough_count += 1
            focus = find_focus(remaining, candidate, wavelength_px)
        elif (focus := quick_focus(remaining, candidate, wavelength_px, needed)).evidence <= needed:
            return
        spot = Spot(candidate.y, candidate.x, focus.defocus, 0.5 * math.sqrt(candidate.defocus))
        cutout = cut_out(remaining, spot, wavelength_px, QUICK)
        if thorough:
            y, x, reach = _extent(cutout)
            spot = Spot(y, x, focus.defocus, reach)
            cutout = cut_out(remaining, spot, wavelength_px, CAREFUL)
        is_object = focus.evidence > needed
        if not is_object and thorough and candidate.prominence > _HIGH_PROMINENCE:
            # A large, dark object has rings on one side of its edge, and none in its spectrum.
            is_object = is_blurred(remaining, candidate, focus, wavelength_px)
            self.uncertain.append(replace(spot, defocus=max(spot.defocus, 2 * SENSOR_DUST_DEFOCUS)))
        cutout.subtract_from(remaining)
        self._keep(cutout, focus, is_object and focus.defocus > SENSOR_DUST_DEFOCUS)

    def _needed_evidence(self, candidate: Candidate, is_strong: bool) -> float | None:
        """The evidence that its rings must give, or None if it vanished with another object."""
        now = remeasure(self.remaining, candidate)
        is_gone = now.height < 0.7 * candidate.height
        is_hidden = now.prominence < _MIN_LOCAL_PROMINENCE and not is_strong
        if self._thorough_count and (is_gone or is_hidden):
            return None
        # It may have grown, if a neighbour's twin image had cancelled it.
        prominence = candidate.prominence * max(now.height / candidate.height, 1) ** 2
        # A prominent peak needs less evidence than noise can give, which is 0.6.
        if prominence > _HIGH_PROMINENCE and is_strong:
            return 0.25
        return 0.5 if prominence > _HIGH_PROMINENCE and now.prominence > MIN_PROMINENCE else 0.8

    def _is_taken(self, candidate: Candidate) -> bool:
        y, x = round(candidate.y), round(candidate.x)
        reach = 2 + round(0.3 * math.sqrt(candidate.defocus))
        near = self._owner[max(0, y - reach) : y + reach + 1, max(0, x - reach) : x + reach + 1]
        return bool(near.any())

    def _keep(self, cutout: Cutout, focus: Focus, is_object: bool) -> None:
        crop = cutout.crop
        owner = self._owner[crop.window]
        mask = crop.enlarged(cutout.mask.astype(np.float32)) > 0.5
        touched, mask = np.unique(owner[mask]), mask & (owner == 0)
        if not (is_object and mask.any()):
            owner[mask] = -1
            return
        y, x = (at + part.start for at, part in zip(np.nonzero(mask), crop.window, strict=True))
        strength = float((np.abs(cutout.field[cutout.mask]) ** 2).mean()) * len(y)
        for number in touched[touched > 0]:
            other = self.found[number - 1]
            if not _differ_in_depth(focus, other) or len(y) < 4:
                other.area, other.strength = other.area + len(y), other.strength + strength
                other.y, other.x = other.y + float(y.sum()), other.x + float(x.sum())
                owner[mask] = number
                return
        sums = len(y), float(y.sum()), float(x.sum())
        self.found.append(_Found(*sums, strength, focus.defocus, focus.evidence))
        owner[mask] = len(self.found)


def _extent(cutout: Cutout) -> tuple[float, float, float]:
    """The object's y and x, and how far it reaches from there."""
    crop, points = cutout.crop, np.argwhere(cutout.mask)
    centre = points.mean(axis=0)
    return *crop.in_frame(*centre), float(np.abs(points - centre).max() + 0.5) * crop.zoom


def _main_first(found: list[_Found], shape: tuple[int, ...]) -> list[_Found]:
    """Sort the objects by weight, with the main object first.

    The main object is the strongest at the depth that has the most weight, so a lone speck is not
    chosen. An object weighs less if the frame cuts its rings, as happens to a neighbour in a crop.
    """
    spots = [each.spot() for each in found]
    places, depths = np.array([(s.y, s.x) for s in spots]), np.log([s.defocus for s in spots])
    room = np.minimum(places + 1, shape - places).min(axis=1)
    uncut = np.minimum(room / np.minimum(3 * np.exp(depths / 2), 0.4 * min(shape)), 1) ** 3
    weights = uncut * np.array(
        [math.sqrt(f.strength) * np.clip(f.evidence, 0.6, 1.2) ** 2 for f in found]
    )
    same_depth = np.exp(-(np.subtract.outer(depths, depths) ** 2) / (2 * _SAME_DEPTH**2))
    at_main_depth = same_depth[np.argmax(same_depth @ weights)]
    main = np.argmax(weights * at_main_depth)
    return [found[n] for n in sorted(range(len(spots)), key=lambda n: (n != main, -weights[n]))]


def _refine_focus(
    contrast: np.ndarray, found: list[_Found], wavelength_px: float, progress: Progress
) -> list[Spot]:
    """Fit the focus of the first few objects, except those near a stronger one."""
    spots = [each.spot() for each in found]
    for number, spot in enumerate(spots[:_MAX_FITTED]):
        progress(0, 0)
        evidence, reach = found[number].evidence, spot.radius + 5 * math.sqrt(spot.defocus)
        has_stronger_neighbour = any(
            other.strength > 1.5 * spot.strength
            and math.hypot(other.y - spot.y, other.x - spot.x) < reach + other.radius
            for other in spots
        )
        if not has_stronger_neighbour and (
            number == 0 or (evidence < SURE_EVIDENCE and not spot.is_point)
        ):
            spots[number] = _refocused(contrast, spot, evidence, wavelength_px)
    # An object that was subtracted at a wrong focus leaves rings that look like fainter objects.
    moved = [
        spot for spot, first in zip(spots, found, strict=True) if _differ_in_depth(spot, first)
    ]
    spots = [spot for spot in spots if not any(_is_remnant_of(spot, other) for other in moved)]
    # An object that the fit moves onto the sensor is dust.
    return [spot for spot in spots if spot.defocus > 1.1 * SENSOR_DUST_DEFOCUS] or spots


def _differ_in_depth(one: Spot | Focus, other: Spot | _Found) -> bool:
    return abs(math.log(one.defocus / other.defocus)) >= _SAME_DEPTH


def _is_remnant_of(spot: Spot, other: Spot) -> bool:
    near = math.hypot(other.y - spot.y, other.x - spot.x) < other.radius + math.sqrt(other.defocus)
    return near and spot.strength < other.strength


def _refocused(contrast: np.ndarray, spot: Spot, evidence: float, wavelength_px: float) -> Spot:
    from napari_holotomo.inline.focus.starts import fitted_focus  # loads numba, which is slow

    fitted = replace(spot, defocus=fitted_focus(contrast, spot, evidence, wavelength_px))
    if not _differ_in_depth(fitted, spot):
        return fitted
    cutout = cut_out(contrast, fitted, wavelength_px, CAREFUL)  # its outline was a blurred one
    y, x, _ = _extent(cutout)
    return replace(fitted, y=y, x=x, radius=math.sqrt(cutout.mask.sum() / np.pi) * cutout.crop.zoom)
