"""A cell's own part of an image, and its outline."""

import numpy as np


def cut(
    image: np.ndarray, centre: tuple[float, ...], shape: tuple[int, ...], fill: float | None = None
) -> np.ndarray:
    """The part of `image` around `centre`.

    Beyond the image it has the value `fill`. Without one the edge is repeated, which suits a
    model but looks smeared.
    """
    rows, columns = (
        round(middle - (size - 1) / 2) + np.arange(size)
        for middle, size in zip(centre, shape, strict=True)
    )
    height, width = image.shape
    part = image[np.ix_(rows.clip(0, height - 1), columns.clip(0, width - 1))]
    if fill is not None:
        part[(rows < 0) | (rows >= height)] = fill
        part[:, (columns < 0) | (columns >= width)] = fill
    return part


def outline_of(mask: np.ndarray) -> np.ndarray | None:
    """The longest contour of a mask, as `(point, 2)`."""
    from skimage.measure import find_contours

    contours = find_contours(np.pad(mask, 1).astype(np.float32), 0.5)
    return max(contours, key=len) - 1 if contours else None
