"""The size, shape and texture of the cell in a picture."""

import math

import numpy as np
from scipy import ndimage

from napari_holotomo.io.recordings.stored_phase import edge_level

VERSION = 1  # of the method, for the cache
TITLES = {
    "area_px": "Area [px²]",
    "length_px": "Length [px]",
    "breadth_px": "Breadth [px]",
    "aspect_ratio": "Aspect ratio",
    "circularity": "Circularity",
    "solidity": "Solidity",
    "cell_contrast": "Cell contrast",
    "texture_sd": "Texture SD",
    "texture_gradient": "Texture gradient [1/px]",
    "picture_width_px": "Picture width [px]",
    "picture_height_px": "Picture height [px]",
}


def measure_picture(picture: np.ndarray) -> dict[str, float]:
    """The features of `TITLES`. A picture in which no cell stands out has only its own size."""
    from skimage.measure import regionprops

    height, width = picture.shape
    values = {"picture_width_px": float(width), "picture_height_px": float(height)}
    image = np.nan_to_num(picture.astype(np.float32))
    mask = main_object(image)
    if mask.sum() < 5:
        return values
    (cell,) = regionprops(mask.astype(np.uint8))
    length, breadth = cell.axis_major_length, cell.axis_minor_length
    values |= {
        "area_px": cell.area,
        "length_px": length,
        "breadth_px": breadth,
        "aspect_ratio": length / breadth if breadth else math.nan,
        "circularity": min(1, 4 * math.pi * cell.area / cell.perimeter_crofton**2),
        "solidity": cell.solidity,
        "cell_contrast": image[mask].mean() - edge_level(image),
    }
    if (inner := ndimage.binary_erosion(mask, iterations=2)).any():  # the rim is no texture
        values["texture_sd"] = image[inner].std()
        values["texture_gradient"] = np.hypot(*np.gradient(image))[inner].mean()
    return values


def main_object(image: np.ndarray) -> np.ndarray:
    """The largest patch that stands out from the level at the image's edge."""
    from skimage.filters import threshold_otsu

    contrast = np.abs(ndimage.median_filter(image, 3) - edge_level(image))
    # The root keeps a few bright droplets from being taken for the cell.
    contrast = np.sqrt(contrast)
    patches, count = ndimage.label(contrast > threshold_otsu(contrast))
    if not count:
        return np.zeros(image.shape, bool)
    return ndimage.binary_fill_holes(patches == np.bincount(patches[patches > 0]).argmax())
