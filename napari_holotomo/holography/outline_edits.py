"""Split, merge, fill, confirm and delete cells. Each function returns changed labels.

A stroke is the `(y, x)` points, in pixels, that the mouse went through.
"""

from itertools import pairwise

import numpy as np
from scipy import ndimage
from skimage.draw import line

_SMALLEST_PART = 0.05  # of a cell; a stroke that only grazes a neighbour leaves it whole


def split(labels: np.ndarray, stroke: np.ndarray) -> np.ndarray:
    """Cut the cells that the stroke crosses. The largest part keeps the cell's number."""
    result, cut = labels.copy(), _pixels_of(stroke, labels.shape)
    for cell in _cells_under(labels, cut):
        whole = labels == cell
        (box,) = ndimage.find_objects(whole.view(np.uint8))
        inside = whole[box]
        parts, _ = ndimage.label(inside & ~cut[box])
        areas = np.bincount(parts.ravel())[1:]
        kept = [1 + n for n in np.argsort(-areas) if areas[n] >= _SMALLEST_PART * areas.sum()]
        if len(kept) > 1:
            # The line itself goes to the nearest part, so that no mass is lost.
            nearest = ndimage.distance_transform_edt(~np.isin(parts, kept), return_indices=True)[1]
            for part in kept[1:]:
                result[box][inside & (parts[*nearest] == part)] = new_number(result)
    return result


def merge(labels: np.ndarray, stroke: np.ndarray) -> np.ndarray:
    """Give the cells under the stroke one number, the lowest of theirs."""
    cells = _cells_under(labels, _pixels_of(stroke, labels.shape))
    return np.where(np.isin(labels, cells), min(cells, key=abs, default=0), labels)


def delete(labels: np.ndarray, stroke: np.ndarray) -> np.ndarray:
    cells = _cells_under(labels, _pixels_of(stroke, labels.shape))
    return np.where(np.isin(labels, cells), 0, labels)


def confirm(labels: np.ndarray, stroke: np.ndarray) -> np.ndarray:
    """Negate the cells' numbers, which confirms them as single cells, or takes that back."""
    cells = _cells_under(labels, _pixels_of(stroke, labels.shape))
    return np.where(np.isin(labels, cells), -labels, labels)


def new_number(labels: np.ndarray) -> int:
    return int(np.abs(labels).max()) + 1


def fill(labels: np.ndarray, cell: int) -> np.ndarray:
    """Give a cell the background that it encloses."""
    return np.where(ndimage.binary_fill_holes(labels == cell) & (labels == 0), cell, labels)


def _cells_under(labels: np.ndarray, pixels: np.ndarray) -> list[int]:
    return [cell for cell in np.unique(labels[pixels]).tolist() if cell]


def _pixels_of(stroke: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    pixels, points = np.zeros(shape, bool), np.rint(stroke).astype(int).tolist()
    for start, end in pairwise([points[0], *points]):
        y, x = line(*start, *end)
        inside = (y >= 0) & (y < shape[0]) & (x >= 0) & (x < shape[1])
        pixels[y[inside], x[inside]] = True
    return pixels
