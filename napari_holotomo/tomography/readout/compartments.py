"""A cell's parts: its surface, its nucleus and its inclusions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.core.threads import one_blas_thread
from napari_holotomo.tomography.readout.inclusions import Inclusions, find_inclusions
from napari_holotomo.tomography.readout.nucleus import find_nucleus
from napari_holotomo.tomography.readout.segment import Segmentation, segment
from napari_holotomo.tomography.tomogram import Tomogram


@dataclass(frozen=True, eq=False)
class Compartments:
    """`surface.mask`, `nucleus` and `inclusions.labels` have the shape of the tomogram."""

    surface: Segmentation
    nucleus: np.ndarray
    inclusions: Inclusions


def find_compartments(
    tomogram: Tomogram,
    *,
    level: float | None = None,
    mask: ArrayLike | None = None,
    nucleus: ArrayLike | None = None,
    inclusions: ArrayLike | None = None,
) -> Compartments:
    """Outline the main cell, its nucleus and its inclusions, as `measure` does.

    Parameters
    ----------
    tomogram
        A reconstructed or an opened tomogram.
    level, mask, nucleus, inclusions
        Corrections, as for `measure`.

    Returns
    -------
    Compartments
        `surface.mask` and `nucleus` are boolean masks, and `inclusions.labels` numbers the
        inclusions from 1. `inclusions.table()` gives the place, volume, RI and dry mass of each.

    Raises
    ------
    HolotomoError
        If no cell stands out, there is no surface at `level`, or a mask has another shape.
    """
    with one_blas_thread():  # once, rather than in each filter
        surface = segment(tomogram, level, mask)
        bodies = find_inclusions(tomogram, surface.mask, inclusions)
        return Compartments(surface, find_nucleus(tomogram, surface, bodies, nucleus), bodies)
