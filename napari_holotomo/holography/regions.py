"""Sums and shapes of all numbered regions of an image at once. Entry 0 is the background's."""

import numpy as np


class Regions:
    """The regions of `labels`. Each result has an entry for every number up to the largest.

    `entries` asks for at least so many.
    """

    def __init__(self, labels: np.ndarray, entries: int = 1) -> None:
        self._shape = labels.shape
        self._where = np.flatnonzero(labels != 0)  # much faster on booleans
        self._owner = labels.ravel()[self._where].astype(np.intp)
        self.area = np.bincount(self._owner, minlength=entries)

    def sum(self, image: np.ndarray) -> np.ndarray:
        return self._sum(image.ravel()[self._where])

    def mean(self, image: np.ndarray) -> np.ndarray:
        return self.sum(image) / np.maximum(self.area, 1)

    def median(self, image: np.ndarray) -> np.ndarray:
        """Meaningless for an empty region."""
        values = image.ravel()[self._where]
        ordered = np.append(values[np.lexsort((values, self._owner))], 0)
        return ordered[np.cumsum(self.area) - (self.area + 1) // 2]

    def max(self, image: np.ndarray) -> np.ndarray:
        largest = np.zeros(len(self.area), image.dtype)
        np.maximum.at(largest, self._owner, image.ravel()[self._where])
        return largest

    def at_edge(self) -> np.ndarray:
        edge = np.ones(self._shape, bool)
        edge[1:-1, 1:-1] = False
        return self.max(edge)

    def centres(self) -> np.ndarray:
        """`(2, region)`: y and x in pixels."""
        places = np.unravel_index(self._where, self._shape)
        return np.array([self._sum(place) for place in places]) / np.maximum(self.area, 1)

    def ellipses(self) -> tuple[np.ndarray, np.ndarray]:
        """How elliptic each region is, and its length over its width.

        The first is its area over that of the ellipse with the same second moments. That is 1 for
        an ellipse, 0.89 for two discs that touch, and 0.83 for a triangle.
        """
        y, x = np.unravel_index(self._where, self._shape) - self.centres()[:, self._owner]
        yy, xx, yx = (self._sum(v) / np.maximum(self.area, 1) for v in (y * y, x * x, y * x))
        mean, spread = (yy + xx) / 2 + 1 / 12, np.hypot((yy - xx) / 2, yx)  # a pixel adds 1/12
        long, short = np.sqrt(mean + spread), np.sqrt(mean - spread)
        return self.area / (4 * np.pi * long * short), long / short

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._owner, values, len(self.area))


def typical(values: np.ndarray, weights: np.ndarray) -> float:
    """The weighted median. With mass as the weight, many specks do not outvote a few cells."""
    order = np.argsort(values)  # `np.quantile` does the same, and takes twenty times as long
    total = np.cumsum(weights[order], dtype=float)
    return float(values[order[np.searchsorted(total, total[-1] / 2)]])
