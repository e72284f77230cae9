"""Finding the outlines of the cells in one phase map."""

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_holotomo.holography.background import BackgroundFitter

_OUTLINE_LEVELS = np.arange(0.2, 0.61, 0.025)  # as fractions of a cell's height
_MIN_HEIGHT_RAD = 0.1
_MIN_AREA_PX = 12


def find_outlines(phase: np.ndarray) -> np.ndarray:
    """Label the cells. Each is thresholded by its own height, so faint ones are found too."""
    fitter = BackgroundFitter(phase.shape, max_degree=2)
    smooth = ndimage.gaussian_filter(phase, 1.0)
    around = smooth[fitter.enlarge(fitter.fit(phase[None]).clear[0])]
    level = float(np.median(around))
    ripple = 1.48 * float(np.median(np.abs(around - level)))
    smooth, phase = smooth - level, phase - level
    least = max(6 * ripple, _MIN_HEIGHT_RAD, 0.1 * float(smooth.max()))
    islands, _ = ndimage.label(smooth > max(2.5 * ripple, 0.25 * least))
    slope = np.hypot(*np.gradient(smooth))
    labels, count = np.zeros(phase.shape, np.int32), 0
    for number, box in enumerate(ndimage.find_objects(islands), start=1):
        island = islands[box] == number
        if smooth[box][island].max() < least:
            continue
        level = _rim_level(smooth[box][island], slope[box][island])
        body = island & (phase[box] > level)
        # Fill a red cell's dimple first, so that the cell is not split there.
        solid = ndimage.binary_fill_holes(ndimage.binary_closing(np.pad(body, 2), iterations=2))
        parts = _split_touching(solid)[2:-2, 2:-2] * island
        for part in range(1, parts.max() + 1):
            cell = parts == part
            if cell.sum() >= _MIN_AREA_PX and smooth[box][cell].max() >= least:
                count += 1
                labels[box][cell] = count
    return labels


def _rim_level(phase: np.ndarray, slope: np.ndarray) -> float:
    """The foot of the steepest part of the rim, which leaves out a halo around the cell."""
    height = float(np.percentile(phase, 98))
    near = np.abs(phase / height - _OUTLINE_LEVELS[:, None]) < 0.07
    steepness = (near @ slope) / np.maximum(near.sum(axis=1), 1)
    return float(_OUTLINE_LEVELS[np.argmax(steepness >= 0.75 * steepness.max())]) * height


def _split_touching(body: np.ndarray) -> np.ndarray:
    """Split touching cells where their common outline narrows."""
    depth = ndimage.distance_transform_edt(body)
    # Cutting the tops off joins equal peaks along a long cell's ridge, which `h_maxima` would not.
    centres = local_maxima(reconstruction(depth - max(1.0, 0.2 * depth.max()), depth)) & body
    seeds, _ = ndimage.label(centres, np.ones((3, 3)))
    return watershed(-depth, seeds, mask=body)
