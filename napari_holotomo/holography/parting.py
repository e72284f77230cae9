"""Parting cells that touch.

The phase is cut along all its valleys, which gives too many pieces. Pieces are then joined again,
unless a deep valley or a narrow waist lies between them. No size in pixels or µm is assumed.
"""

import heapq
import operator

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_holotomo.holography.regions import Regions, typical

_BLUR = 0.09  # of the cells' radius: finer detail is texture
_ONE_CELL = 0.985  # a body that is this elliptic is not cut
_ROUND_PART = 0.98  # nor is a part between waists that is this elliptic
_ROUND_RING = 0.95  # or this elliptic, if it is a ring
_ROUND_CHAIN = 0.965  # or this elliptic, if all the other parts are too
_WAIST = 0.85  # of the narrower side's width
_DIMPLE = 0.9  # a hollow that is this elliptic lies in a cell, and not between cells
_VALLEY_WEIGHT = 12.0
_NARROW_CONTACT = 0.45  # of the smaller piece's width: it parts cells even without a valley
_MARGIN_HEIGHT = 0.4  # of a neighbour's height: a lower piece is its margin
_SMALLEST_SHARE = 0.3  # of a typical cell's mass: a lighter piece is a bleb or an organelle


def part_cells(phase: np.ndarray, body: np.ndarray) -> np.ndarray:
    """Number the cells in the mask `body`, with gaps. The background of `phase` is at 0."""
    slope = np.hypot(*np.gradient(phase))
    radius_px = 2.4 * phase[body].sum() / max(slope[body].sum(), 1e-9)  # exact for a ball
    blur_px = float(np.clip(_BLUR * radius_px, 1, min(phase.shape) / 20 + 1))
    smooth = ndimage.gaussian_filter(phase, blur_px)
    valley, mean_curvature = _curvatures(smooth)
    dimples = _dimples(valley, mean_curvature, body)
    body = _with_round_holes_filled(body | dimples)
    valley[ndimage.binary_dilation(dimples) & (valley > 0)] = 0
    labels, count = ndimage.label(body)
    several = (Regions(labels).ellipses()[0] < _ONE_CELL)[labels] & body
    if not several.any():
        return labels
    for number, box in enumerate(ndimage.find_objects(labels * several), start=1):
        if box is not None:
            inside = labels[box] == number
            parts = split_at_waists(inside, _WAIST)
            labels[box][inside] = count + parts[inside]
            several[box] &= ~(_round_cells(parts, phase[box])[parts] & inside)
            count += int(parts.max())
    if not several.any():
        return labels
    valley *= blur_px**2 / np.maximum(smooth, 0.5 * phase[body].mean())
    # The pieces also end at waists, where the phase may be level.
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(several), blur_px)
    relief = valley + 0.1 * blur_px * np.maximum(_curvatures(depth)[0], 0)
    pieces = watershed(np.where(several, relief, np.inf), mask=several)
    whole = Regions(labels * ~several).sum(phase)
    cells = _join(pieces, phase, valley, whole)[pieces]
    return np.where(several, cells + count, labels)


def split_at_waists(body: np.ndarray, waist: float) -> np.ndarray:
    """Number the parts of a mask between which it narrows to `waist` times their width."""
    depth = ndimage.distance_transform_edt(np.pad(body, 1))
    # Cutting the tops off joins equal peaks along a long cell's ridge, which `h_maxima` would not.
    tops = local_maxima(reconstruction(np.minimum(waist * depth, depth - 0.8), depth))
    seeds, _ = ndimage.label(tops, np.ones((3, 3)))
    return watershed(-depth, seeds, mask=depth > 0)[1:-1, 1:-1]


def _round_cells(parts: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """Which parts are whole cells: elliptic, and too heavy for a bleb."""
    regions = Regions(parts)
    mass = regions.sum(phase)
    elliptic, length = regions.ellipses()
    offset = np.indices(parts.shape) - regions.centres()[:, parts]
    middle = np.pi * (offset**2).sum(axis=0) < 0.15 * regions.area[parts]
    hollow = Regions(parts * middle, len(mass)).mean(phase) < 0.9 * regions.mean(phase)
    ring = hollow & (elliptic > _ROUND_RING) & (length < 1.3)
    heavy = mass > 0.15 * mass.max()
    chain = np.count_nonzero(heavy) > 1 and (elliptic[heavy] > _ROUND_CHAIN).all()
    return heavy & ((elliptic > _ROUND_PART) & (length < 1.6) | ring | chain)


def _curvatures(image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest curvature at each pixel, and the mean over all directions."""
    along_y = np.gradient(image, axis=0)
    yy, xx = (ndimage.correlate1d(image, [1, -2, 1], axis, mode="nearest") for axis in (0, 1))
    mean = (yy + xx) / 2
    return mean + np.hypot((yy - xx) / 2, np.gradient(along_y, axis=1)), mean


def _dimples(largest: np.ndarray, curvature: np.ndarray, body: np.ndarray) -> np.ndarray:
    """The round hollows in cells, such as a red cell's.

    A gap between three cells has corners. A gap between two is a saddle, which curves down too.
    """
    hollows, count = ndimage.label(curvature > 0)
    regions = Regions(hollows)
    elliptic, length = regions.ellipses()
    bowl = regions.sum(largest) < 2.2 * regions.sum(curvature)  # 1 for a perfect bowl
    hollows *= ((elliptic > _DIMPLE) & (length < 2.5) & bowl)[hollows]
    shores = Regions(ndimage.maximum_filter(hollows, 3) * (hollows == 0), count + 1)
    return (shores.mean(body) > 0.6)[hollows]


def _with_round_holes_filled(body: np.ndarray) -> np.ndarray:
    holes, _ = ndimage.label(~body)
    regions = Regions(holes)
    return body | ((regions.ellipses()[0] > 0.95) & ~regions.at_edge())[holes]


def _join(
    pieces: np.ndarray, phase: np.ndarray, valley: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """For each piece, the number of its cell. The weakest border is always removed first.

    `known` holds the masses of the frame's round cells.
    """
    regions = Regions(pieces)
    area, mass = regions.area.tolist(), regions.sum(phase).tolist()
    squares, cubes = ((regions.sum(phase**n) + 1e-9).tolist() for n in (2, 3))  # for heights
    borders = _borders(pieces, valley, phase)
    cell = np.arange(len(area))

    def strength(a: int, b: int) -> float:
        """Below 0, the two are one cell."""
        length, depth, height = borders[a][b]
        (low, lower), (high, _) = sorted((cubes[n] / squares[n], n) for n in (a, b))
        no_dip = height / length > 0.9 * mass[lower] / area[lower]
        is_margin = least > 0 and no_dip and low < _MARGIN_HEIGHT * high
        if is_margin or min(mass[a], mass[b]) < least:
            return depth / length - 10
        # Counted in pixels' sides, a slanting border is 4/π times too long on average.
        contact = length / (4 / np.pi) / (4 * min(area[a], area[b]) / np.pi) ** 0.5
        return _VALLEY_WEIGHT * depth / length + _NARROW_CONTACT - contact

    least = 0.0
    for _ in range(2):  # the first round makes the cells' domes whole, and shows what they weigh
        queue = [(strength(a, b), a, b) for a, near in enumerate(borders) for b in near if a < b]
        heapq.heapify(queue)
        while queue and queue[0][0] < 0:
            queued, a, b = heapq.heappop(queue)
            if b not in borders[a] or queued != strength(a, b):
                continue
            for sums in (area, mass, squares, cubes):
                sums[a], sums[b] = sums[a] + sums[b], 0
            cell[b] = a
            del borders[a][b], borders[b][a]
            for other, border in borders[b].items():
                del borders[other][b]
                if other in borders[a]:
                    border = tuple(map(operator.add, border, borders[a][other]))
                borders[a][other] = borders[other][a] = border
            borders[b] = {}
            for other in borders[a]:
                heapq.heappush(queue, (strength(a, other), a, other))
        least = _least_mass(np.maximum(mass, 0), known[known > 0])
    while (cell[cell] != cell).any():
        cell = cell[cell]
    return cell


def _least_mass(pieces: np.ndarray, known: np.ndarray) -> float:
    """The lightest piece that is a cell. Many round cells show how light one can be."""
    masses = np.concatenate([pieces, known])
    usual = typical(masses, masses)
    known = known[known > 0.2 * usual]
    lightest = np.quantile(known, 0.25) if len(known) >= 10 else 0
    return float(np.clip(0.5 * lightest, _SMALLEST_SHARE * usual, 0.6 * usual))


def _borders(pieces: np.ndarray, *images: np.ndarray) -> list[dict[int, tuple[float, ...]]]:
    """For each piece and each neighbour: their border's length, and `images` summed along it."""
    count, width = int(pieces.max()) + 1, pieces.shape[1] + 1
    flat, *values = (np.pad(image, (0, 1)).ravel() for image in (pieces, *images))
    inside = np.flatnonzero(flat)
    here, there = np.tile(inside, 2), np.concatenate([inside + 1, inside + width])
    meet = (flat[there] != flat[here]) & (flat[there] > 0)
    here, there = here[meet], there[meet]
    first, second = np.sort([flat[here], flat[there]], axis=0).astype(np.int64)
    pairs, which, lengths = np.unique(first * count + second, False, True, True)
    sums = [np.bincount(which, np.maximum(v[here], v[there])).tolist() for v in values]
    borders: list[dict[int, tuple[float, ...]]] = [{} for _ in range(count)]
    for pair, *border in zip(pairs.tolist(), lengths.tolist(), *sums, strict=True):
        a, b = divmod(pair, count)
        borders[a][b] = borders[b][a] = tuple(border)
    return borders
