"""Telling outlines that hold more than one cell."""

import numpy as np
from scipy import ndimage

from napari_holotomo.holography.outlines import MIN_HEIGHT_RAD
from napari_holotomo.holography.parting import split_at_waists
from napari_holotomo.holography.regions import Regions

_ELLIPTIC = 0.98
_SHALLOW_WAIST = 0.93  # too shallow to say where one cell ends
_FEWEST_CELLS = 5  # that show what is usual in a frame


def find_clumps(labels: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """For the labels 1, 2, ..., whether each is a clump. The background of `phase` is at 0.

    A clump is not round, and has two lobes or is far taller or heavier than the other cells.
    """
    regions = Regions(labels)
    elliptic, length = regions.ellipses()
    odd = ((elliptic < _ELLIPTIC) | (length > 1.3))[1:]
    clump = np.zeros(len(odd), bool)
    if not odd.any():
        return clump
    mass, whole = regions.sum(phase)[1:], ~regions.at_edge()[1:]
    if np.count_nonzero(whole) >= _FEWEST_CELLS:
        # Where cells lie on each other, their phases add up.
        peak = regions.max(ndimage.uniform_filter(phase, 3))[1:]
        usual = np.median(peak[whole])
        piled = peak > usual + max(0.4 * usual, 4 * np.median(np.abs(peak[whole] - usual)))
        clump = odd & _touching(labels)[1:] & (piled | (mass > 4 * np.median(mass[whole])))
        odd &= mass > 1.5 * np.median(mass[whole])
    boxes = ndimage.find_objects(labels)
    for index in np.flatnonzero(odd & ~clump):
        clump[index] = _has_two_lobes(labels[boxes[index]] == index + 1, phase[boxes[index]])
    return clump


def _touching(labels: np.ndarray) -> np.ndarray:
    touching = np.zeros(labels.max() + 1, bool)
    for a, b in ((labels[2:], labels[:-2]), (labels[:, 2:], labels[:, :-2])):
        meet = (a != b) & (a > 0) & (b > 0)
        touching[a[meet]] = touching[b[meet]] = True
    return touching


def _has_two_lobes(inside: np.ndarray, phase: np.ndarray) -> bool:
    """Judged on the thick part, as a spread cell's margin may have any shape."""
    height = np.percentile(phase[inside], 95)
    if height < MIN_HEIGHT_RAD:  # an outline that was drawn around nothing
        return False
    thick = ndimage.binary_fill_holes(inside & (phase > 0.25 * height))
    mass = Regions(split_at_waists(thick, _SHALLOW_WAIST)).sum(phase)
    return bool(np.count_nonzero(mass > 0.4 * mass.max()) > 1)
