"""The nucleus: one large, compact body with a clear edge, denser or thinner than the cytoplasm."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from napari_holotomo.tomography.filters import blur
from napari_holotomo.tomography.readout.inclusions import Inclusions, find_inclusions
from napari_holotomo.tomography.readout.locate import bounding_box, main_object
from napari_holotomo.tomography.readout.segment import Segmentation, painted_mask
from napari_holotomo.tomography.tomogram import Tomogram


def find_nucleus(
    tomogram: Tomogram,
    surface: Segmentation,
    inclusions: Inclusions | None = None,
    painted: ArrayLike | None = None,
) -> np.ndarray:
    """The nucleus as a boolean `(z, y, x)` mask, which is empty where none is seen.

    A `painted` mask replaces the search. Only its part inside the cell counts.
    """
    if painted is not None:
        return painted_mask(painted, tomogram) & surface.mask
    if inclusions is None:
        inclusions = find_inclusions(tomogram, surface.mask)
    nucleus, box = np.zeros(surface.mask.shape, bool), bounding_box(surface.mask, 2)
    cell = surface.mask[box]
    core = blur(cell, surface.rim_width_px / 2) > 0.97
    core &= ~ndimage.binary_dilation(inclusions.labels[box] > 0)
    if not core.any():
        return nucleus
    contrast = tomogram.ri[box] - np.float32(tomogram.medium_index)
    smooth = blur(contrast * core, 1.0) / (blur(core, 1.0) + 1e-6)
    low, usual, high = np.quantile(smooth[core], [0.02, 0.5, 0.98]).tolist()
    step = high - usual if high - usual > usual - low else low - usual
    if abs(step) > 0.15 * abs(usual) and usual + step > 0.25 * usual:
        nucleus[box] = main_object(np.sign(step) * (smooth - usual) * core, abs(step) / 2) & cell
    return nucleus
