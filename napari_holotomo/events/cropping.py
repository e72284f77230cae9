"""A cell's own part of an image, and its outline."""

import numpy as np


def cut(image: np.ndarray, centre: tuple[float, ...], shape: tuple[int, ...]) -> np.ndarray:
    """The part of `image` around `centre`. Beyond the image, its edge is repeated."""
    rows, columns = (
        np.clip(round(middle - (size - 1) / 2) + np.arange(size), 0, limit - 1)
        for middle, size, limit in zip(centre, shape, image.shape, strict=True)
    )
    return image[np.ix_(rows, columns)]


def outline_of(mask: np.ndarray) -> np.ndarray | None:
    """The longest contour of a mask, as `(point, 2)`."""
    from skimage.measure import find_contours

    contours = find_contours(np.pad(mask, 1).astype(np.float32), 0.5)
    return max(contours, key=len) - 1 if contours else None
