"""Every object in an in-line hologram, in x, y and z.

The weightiest peak of the volume is focused, retrieved and taken out of the hologram, and then the
next. A peak that was only another object's ring or twin image has gone by its turn.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.inline.focus.autofocus import (
    SURE_RINGS,
    Focus,
    find_focus,
    is_blurred,
    quick_focus,
)
from napari_holotomo.inline.focus.scan import CLEAR, NEAREST, ON_SENSOR, Lead, scan, seen_again
from napari_holotomo.inline.focus.starts import fitted_focus
from napari_holotomo.inline.twin import CAREFUL, QUICK, Cutout, Spot, cut_out

MIN_SIDE_PX = 32
_MOST_LEADS = 1500
_MOST_STRONG = 8  # peaks that get the slower search
_MOST_FITTED = 4
_VERY_CLEAR, _CLEAR_OF_RINGS = 60.0, 12.0
_PLAIN_RINGS = 1.15  # of evidence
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
    search = _Search(hologram - 1, wavelength_px)
    leads = scan(search.rest, progress)
    highest = max((lead.height for lead in leads if lead.defocus > ON_SENSOR), default=0)
    # Where rings fill the frame, nothing stands clear of them, so the first is always tried.
    leads[1:] = [
        lead
        for lead in leads[1:]
        if lead.height > 0.05 * highest and lead.clearness > CLEAR and lead.defocus > NEAREST
    ][:_MOST_LEADS]
    for number, lead in enumerate(leads):
        progress(number, len(leads))
        search.follow(lead, is_strong=number == 0 or lead.height > 0.5 * highest)
    if search.found:
        found = _main_first(search.found, hologram.shape)
        return _fitted(hologram - 1, found, wavelength_px, progress)
    # A dark, smooth body close by looks like a picture of one, until it is fitted.
    spots = [_refocused(hologram - 1, spot, 0, wavelength_px) for spot in search.doubted[:1]]
    return [spot for spot in spots if spot.defocus > 1.4 * ON_SENSOR]


def has_rings(hologram: np.ndarray) -> bool:
    """Whether its weightiest peak is beyond doubt an object out of focus. It takes no optics."""
    if min(hologram.shape) < 1.5 * MIN_SIDE_PX or not (leads := scan(hologram - 1, no_progress)):
        return False
    focus = quick_focus(hologram - 1, leads[0], 0, _PLAIN_RINGS)
    plain = focus.evidence > _PLAIN_RINGS and focus.defocus > 2 * ON_SENSOR
    return plain and is_blurred(hologram - 1, leads[0], focus, 0)


class _Search:
    def __init__(self, contrast: np.ndarray, wavelength_px: float) -> None:
        self.rest, self._wavelength_px = contrast, wavelength_px
        self.found: list[_Found] = []
        self.doubted: list[Spot] = []
        self._owner = np.zeros(contrast.shape, np.int16)  # from 1; -1 on what is no object
        self._strong = 0

    def follow(self, lead: Lead, is_strong: bool) -> None:
        rest, wavelength_px = self.rest, self._wavelength_px
        if self._is_taken(lead):
            return
        now = seen_again(rest, lead)
        is_gone = now.height < 0.7 * lead.height
        if self._strong and (is_gone or (now.clearness < _CLEAR_OF_RINGS and not is_strong)):
            return
        # The less a peak stands out, the more its rings must prove. Noise reaches 0.6.
        needed = 0.8
        risen = max(now.height / lead.height, 1)  # a neighbour's twin image may have cancelled it
        if lead.clearness * risen**2 > _VERY_CLEAR and (is_strong or now.clearness > CLEAR):
            needed = 0.25 if is_strong else 0.5
        thorough = is_strong and self._strong < _MOST_STRONG
        if thorough:
            self._strong += 1
            focus = find_focus(rest, lead, wavelength_px)
        elif (focus := quick_focus(rest, lead, wavelength_px, needed)).evidence <= needed:
            return
        spot = Spot(lead.y, lead.x, focus.defocus, 0.5 * math.sqrt(lead.defocus))
        cutout = cut_out(rest, spot, wavelength_px, QUICK)
        if thorough:
            y, x, reach = _extent(cutout)
            spot = Spot(y, x, focus.defocus, reach)
            cutout = cut_out(rest, spot, wavelength_px, CAREFUL)
        is_object = focus.evidence > needed
        if not is_object and thorough and lead.clearness > _VERY_CLEAR:
            # A large, dark object has rings on one side of its edge, and none in its spectrum.
            is_object = is_blurred(rest, lead, focus, wavelength_px)
            self.doubted.append(replace(spot, defocus=max(spot.defocus, 2 * ON_SENSOR)))
        cutout.take_from(rest)
        self._keep(cutout, focus, is_object and focus.defocus > ON_SENSOR)

    def _is_taken(self, lead: Lead) -> bool:
        y, x, reach = round(lead.y), round(lead.x), 2 + round(0.3 * math.sqrt(lead.defocus))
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
            if not _apart(focus, other) or len(y) < 4:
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
    """The main object is the weightiest at the depth that has most weight: not a lone speck.

    An object weighs less if the frame cuts its rings, as it does a neighbour's in a crop.
    """
    if not found:
        return []
    spots = [each.spot() for each in found]
    places, depths = np.array([(s.y, s.x) for s in spots]), np.log([s.defocus for s in spots])
    room = np.minimum(places + 1, shape - places).min(axis=1)
    whole = np.minimum(room / np.minimum(3 * np.exp(depths / 2), 0.4 * min(shape)), 1) ** 3
    weights = whole * np.array(
        [math.sqrt(f.strength) * np.clip(f.evidence, 0.6, 1.2) ** 2 for f in found]
    )
    company = np.exp(-(np.subtract.outer(depths, depths) ** 2) / (2 * _SAME_DEPTH**2))
    usual = company[np.argmax(company @ weights)]
    main = np.argmax(weights * usual)
    return [found[n] for n in sorted(range(len(spots)), key=lambda n: (n != main, -weights[n]))]


def _fitted(
    contrast: np.ndarray, found: list[_Found], wavelength_px: float, progress: Progress
) -> list[Spot]:
    """The first few at their fitted focus, unless a stronger one's rings would steer the fit."""
    spots = [each.spot() for each in found]
    for number, spot in enumerate(spots[:_MOST_FITTED]):
        progress(0, 0)
        evidence, reach = found[number].evidence, spot.radius + 5 * math.sqrt(spot.defocus)
        is_outshone = any(
            other.strength > 1.5 * spot.strength
            and math.hypot(other.y - spot.y, other.x - spot.x) < reach + other.radius
            for other in spots
        )
        if not is_outshone and (number == 0 or (evidence < SURE_RINGS and not spot.is_point)):
            spots[number] = _refocused(contrast, spot, evidence, wavelength_px)
    # Taken out at a wrong focus, an object leaves rings that pass for fainter ones.
    moved = [spot for spot, first in zip(spots, found, strict=True) if _apart(spot, first)]
    spots = [spot for spot in spots if not any(_is_left_by(spot, other) for other in moved)]
    # What the fit pushes against the sensor is a speck on it.
    return [spot for spot in spots if spot.defocus > 1.1 * ON_SENSOR] or spots


def _apart(one: Spot | Focus, other: Spot | _Found) -> bool:
    return abs(math.log(one.defocus / other.defocus)) >= _SAME_DEPTH


def _is_left_by(spot: Spot, other: Spot) -> bool:
    near = math.hypot(other.y - spot.y, other.x - spot.x) < other.radius + math.sqrt(other.defocus)
    return near and spot.strength < other.strength


def _refocused(contrast: np.ndarray, spot: Spot, evidence: float, wavelength_px: float) -> Spot:
    fitted = replace(spot, defocus=fitted_focus(contrast, spot, evidence, wavelength_px))
    if not _apart(fitted, spot):
        return fitted
    cutout = cut_out(contrast, fitted, wavelength_px, CAREFUL)  # its outline was a blurred one
    y, x, _ = _extent(cutout)
    return replace(fitted, y=y, x=x, radius=math.sqrt(cutout.mask.sum() / np.pi) * cutout.crop.zoom)
