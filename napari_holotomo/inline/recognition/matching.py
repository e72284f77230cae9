"""Decide which reference an organism matches, if any."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.inline.recognition.calibration import MAX_WIDENING, Reference
from napari_holotomo.inline.recognition.specimen import IN_FOCUS, Specimen
from napari_holotomo.inline.recognition.statistics import intercorrelation
from napari_holotomo.inline.recognition.trials import SAMPLE_SIZE, Trials, draw_samples, trials

NONE = "none of these"
_SMALL_RADIUS_PX = 2.5


@dataclass(frozen=True, eq=False)
class Match:
    """The calibrated result for one reference, and the tests of Moon and Javidi (2006)."""

    reference: Reference
    distance: float
    volume: Trials
    section: Trials

    @property
    def matches(self) -> bool:
        return self.distance <= self.reference.limit


@dataclass(frozen=True, eq=False)
class Ranking:
    """The references, with those that match first, and then by distance.

    `r` is the mean intercorrelation of the unknown organism's variables.
    """

    specimens: tuple[Specimen, ...]
    matches: tuple[Match, ...]
    r: float
    notes: Sequence[str]

    @property
    def recognised(self) -> bool:
        return self.matches[0].matches

    @property
    def answer(self) -> str:
        return self.matches[0].reference.name if self.recognised else NONE

    def match(self, name: str | None) -> Match:
        """The result for the reference with this name, or else the best result."""
        return next((m for m in self.matches if m.reference.name == name), self.matches[0])


def rank(
    specimens: Sequence[Specimen], references: Sequence[Reference], sample_size: int = SAMPLE_SIZE
) -> Ranking:
    """Rank the references by their median distance from the frames of one organism."""
    if not references:
        raise HolotomoError("There is no reference to compare it with. Add one first.")
    unknown, matches = draw_samples(specimens, sample_size, 0), []
    for reference in references:
        distance = np.median([reference.distance(specimen) for specimen in specimens])
        known = draw_samples(reference.specimens, sample_size, 1)
        tests = trials(unknown, known), trials(unknown.part(IN_FOCUS), known.part(IN_FOCUS))
        matches.append(Match(reference, float(distance), *tests))
    matches.sort(key=lambda match: (not match.matches, match.distance))
    r = float(intercorrelation(unknown.covariance).mean())
    return Ranking(tuple(specimens), tuple(matches), r, _notes(specimens, matches))


def _notes(specimens: Sequence[Specimen], matches: Sequence[Match]) -> list[str]:
    """Caveats to show with the answer."""
    notes = []
    if also := [match.reference.name for match in matches[1:] if match.matches]:
        notes.append(f"It also matches {', '.join(also)}.")
    radius_px = np.median([specimen.outline.radius_px for specimen in specimens])
    if radius_px < _SMALL_RADIUS_PX:
        notes.append(
            f"It is only about {2 * radius_px:.0f} pixels wide, so little but its size and "
            "contrast tells it from others."
        )
    if np.mean([specimen.is_cut for specimen in specimens]) > 0.5:
        notes.append("An edge cuts it, so only a part of it was compared.")
    nearest = matches[0].reference
    if len(nearest.specimens) == 1 and 1 < matches[0].distance / nearest.limit < MAX_WIDENING:
        notes.append(
            f"The nearest, {nearest.name}, has one specimen, which cannot show how its kind "
            "varies. Add more, in other poses, before you rule it out."
        )
    references = [] if matches[0].matches else [match.reference for match in matches]
    if other := [r.name for r in references if not _same_optics(specimens[0], r)]:
        notes.append(
            "Recorded with another wavelength, medium or resolution, which can hide a match: "
            f"{', '.join(other)}."
        )
    return notes


def _same_optics(specimen: Specimen, reference: Reference) -> bool:
    """Whether one of its specimens was recorded alike. Fine pixels of any size are alike."""
    wavelength_nm, pixel_um, medium = specimen.optics.require("Recognition")
    for other in reference.specimens:
        their_nm, their_um, their_medium = other.optics.require("Recognition")
        coarse = max(pixel_um, their_um) > min(specimen.radius_um, other.radius_um) / 3
        if (
            abs(their_nm / wavelength_nm - 1) < 0.04
            and abs(their_medium - medium) < 0.004
            and not (coarse and abs(np.log(their_um / pixel_um)) > 0.2)
        ):
            return True
    return False
