"""What is measured in a tomogram once the user's brush strokes are applied."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from skimage.segmentation import watershed

from napari_holotomo.tomography.readout.corrections import INCLUSIONS, NUCLEUS, Corrections
from napari_holotomo.tomography.readout.inclusions import Inclusions, find_inclusions
from napari_holotomo.tomography.readout.measure import CellReadouts, measure_segmentation
from napari_holotomo.tomography.readout.neck import has_two_bodies
from napari_holotomo.tomography.readout.nucleus import find_nucleus
from napari_holotomo.tomography.readout.segment import Segmentation
from napari_holotomo.tomography.tomogram import Tomogram


@dataclass(frozen=True, eq=False)
class Found:
    """What the search finds inside a surface. It is kept while the user paints these parts."""

    surface: Segmentation
    nucleus: np.ndarray
    inclusions: Inclusions

    @classmethod
    def inside(cls, tomogram: Tomogram, surface: Segmentation) -> "Found":
        inclusions = find_inclusions(tomogram, surface.mask)
        return cls(surface, find_nucleus(tomogram, surface, inclusions), inclusions)

    def outline(self, part: str) -> np.ndarray:
        return self.nucleus if part == NUCLEUS else self.inclusions.labels > 0


@dataclass(frozen=True, eq=False)
class Measured:
    surface: Segmentation
    readouts: CellReadouts
    nucleus: np.ndarray
    inclusions: Inclusions
    counts: np.ndarray  # of the cell's voxels, in the volume's bins
    has_two_bodies: bool

    @classmethod
    def of(
        cls,
        tomogram: Tomogram,
        found: Found,
        corrections: Corrections,
        alpha_ml_per_g: float,
        edges: np.ndarray,
    ) -> "Measured":
        surface, inclusions = found.surface, found.inclusions
        if corrections.strokes[INCLUSIONS].any():
            # Paint joins the inclusion that it touches, so that neighbours stay apart.
            mask = corrections.over(found.outline(INCLUSIONS), INCLUSIONS)
            labels = watershed(np.zeros(mask.shape, np.uint8), inclusions.labels * mask, mask=mask)
            labels[mask & (labels == 0)] = inclusions.count + 1
            inclusions = find_inclusions(tomogram, surface.mask, labels)
        painted = corrections.over(found.nucleus, NUCLEUS)
        nucleus = find_nucleus(tomogram, surface, inclusions, painted)
        readouts = measure_segmentation(tomogram, surface, alpha_ml_per_g, nucleus, inclusions)
        counts, _ = np.histogram(tomogram.ri[surface.mask], edges)
        return cls(surface, readouts, nucleus, inclusions, counts, has_two_bodies(surface.mask))

    def row(self) -> dict[str, Any]:
        return asdict(self.readouts)
