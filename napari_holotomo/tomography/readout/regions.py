"""The boxes, connected parts, holes and depths of 3D masks.

A cell's mask has few runs of voxels along x. Working on those is many times faster than SciPy's
labelling, which visits every voxel.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

Box = tuple[slice, ...]


class Regions:
    """The parts of a mask whose voxels share faces, numbered from 0 by their first voxels."""

    def __init__(self, mask: np.ndarray) -> None:
        depth, height, width = mask.shape
        self.mask, self._shape = mask, (depth, height + 1, width + 1)
        padded = np.zeros(self._shape, bool)  # so that no run goes on into the next row or plane
        padded[:, :-1, 1:] = mask
        flat = padded.ravel()
        self._edges = np.flatnonzero(flat[1:] != flat[:-1]) + 1
        starts, ends = self._edges.reshape(-1, 2).T.copy()
        self._lengths = ends - starts

        # Each run touches a range of runs in the next row, and another in the next plane.
        steps = np.array([[width + 1], [(height + 1) * (width + 1)]])
        firsts = np.searchsorted(ends, starts + steps, "right").T.ravel()
        counts = np.searchsorted(starts, ends + steps).T.ravel() - firsts
        before = np.append(0, np.cumsum(counts))
        touched = np.arange(before[-1]) + np.repeat(firsts - before[:-1], counts)
        graph = sparse.csr_matrix((np.ones(len(touched)), touched, before[::2]), (len(starts),) * 2)
        self.count, self._numbers = connected_components(graph, directed=False)

    def sizes(self) -> np.ndarray:
        return np.bincount(self._numbers, self._lengths)

    def sums(self, values: np.ndarray) -> np.ndarray:
        runs = np.add.reduceat(values[self.mask], np.cumsum(self._lengths) - self._lengths)
        return np.bincount(self._numbers, runs)

    def centres_px(self) -> np.ndarray:
        """`(region, axis)`."""
        z, y, x = np.unravel_index(self._edges[::2], self._shape)
        middles = z, y, x - 1 + (self._lengths - 1) / 2
        sums = [np.bincount(self._numbers, middle * self._lengths) for middle in middles]
        return np.transpose(sums / self.sizes())

    def only(self, kept: np.ndarray) -> np.ndarray:
        """The mask of the regions for which `kept` is true."""
        if kept.all():
            return self.mask
        values = np.zeros(len(self._edges) + 1, bool)
        values[1::2] = kept[self._numbers]
        lengths = np.diff(self._edges, prepend=0, append=np.prod(self._shape))
        return np.repeat(values, lengths).reshape(self._shape)[:, :-1, 1:]


def filled(mask: np.ndarray) -> np.ndarray:
    """The mask with its holes."""
    empty = np.ones(np.add(mask.shape, 2), bool)
    np.logical_not(mask, out=empty[1:-1, 1:-1, 1:-1])
    regions = Regions(empty)
    if regions.count == 1:
        return mask
    return ~regions.only(np.arange(regions.count) == 0)[1:-1, 1:-1, 1:-1]


def depths_px(mask: np.ndarray, most_px: float) -> np.ndarray:
    """Each voxel's distance to the nearest one outside the mask, up to at least `most_px`."""
    reach = min(int(most_px) + 1, 180)  # twice its square fits in 16 bits
    squares = np.zeros(np.add(mask.shape, 2), np.uint16)
    squares[1:-1, 1:-1, 1:-1] = mask * np.uint16(reach**2)
    # The zeros around the mask keep the rows apart, so the array can be shifted as one long row.
    flat = squares.ravel()
    for stride in np.array(squares.strides) // squares.itemsize:
        further = flat.copy()
        for distance in range(1, reach):
            further += 2 * distance - 1
            shift = distance * stride
            np.minimum(flat[shift:], further[:-shift], out=flat[shift:])
            np.minimum(flat[:-shift], further[shift:], out=flat[:-shift])
    return np.sqrt(squares[1:-1, 1:-1, 1:-1], dtype=np.float32)


def bounding_box(mask: np.ndarray, margin_px: int = 0) -> Box:
    """The slices around a mask that is not empty."""
    box, shadow = [], np.asarray(mask.any(axis=0))
    for used in map(np.asarray, (mask.any(axis=(1, 2)), shadow.any(axis=1), shadow.any(axis=0))):
        first, last = np.flatnonzero(used)[[0, -1]].tolist()
        box.append(slice(max(first - margin_px, 0), min(last + 1 + margin_px, len(used))))
    return tuple(box)


def ball_radius_px(mask: np.ndarray) -> float:
    """The radius of a ball with the mask's volume."""
    return float(3 * np.count_nonzero(mask) / (4 * np.pi)) ** (1 / 3)
