"""A near body's shadow: the area that its strong fringes enclose."""

import numpy as np
from scipy import ndimage

from napari_holotomo.inline.crop import Crop

_STRONG = 0.25  # as a share of the strongest fringes


def dome(crop: Crop, y: float, x: float) -> np.ndarray:
    """A rounded thickness from 0 to 1 over the shadow nearest this place in the frame."""
    inward = ndimage.distance_transform_edt(_shadow(crop, y, x))
    return np.sqrt(1 - (1 - inward / max(inward.max(), 1)) ** 2)


def extent(crop: Crop, y: float, x: float) -> tuple[float, float, float] | None:
    """The shadow's y, x and reach in the frame, unless it runs out of the crop."""
    points = np.argwhere(_shadow(crop, y, x))
    if not len(points) or points.min() < 2 or (points >= np.subtract(crop.contrast.shape, 2)).any():
        return None
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    return *crop.in_frame(*middle), float(np.ptp(points, axis=0).max()) / 2 * crop.zoom


def _shadow(crop: Crop, y: float, x: float) -> np.ndarray:
    fringes = np.abs(ndimage.gaussian_filter(crop.contrast, 1))
    strong = ndimage.maximum_filter(fringes > _STRONG * np.percentile(fringes, 99.5), 3)
    areas, count = ndimage.label(ndimage.minimum_filter(ndimage.binary_fill_holes(strong), 3))
    if not count:
        return areas > 0
    apart = np.argwhere(areas) - crop.within(y, x)
    nearness = np.exp(-0.5 * (apart**2).sum(axis=1) / (min(areas.shape) / 5) ** 2)
    return areas == np.argmax(np.bincount(areas[areas > 0], nearness))
