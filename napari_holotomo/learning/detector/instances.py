"""Cells as boxes with masks, and how well one list of them matches another. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

SURE = 0.5  # the score from which a detection is taken for a cell
_SAME_MASK = 0.6  # IoU


@dataclass(frozen=True, eq=False)
class Instance:
    """`mask` fills the box whose first pixel is (`top`, `left`). Masks may overlap."""

    top: int
    left: int
    mask: np.ndarray
    score: float = 1.0
    at_edge: bool = False  # cut by the edge of the frame

    @classmethod
    def within(
        cls, mask: np.ndarray, corner: Sequence[int], shape: Sequence[int], score: float = 1.0
    ) -> "Instance | None":
        """The part of `mask`, put at `corner`, that is in a frame of this `shape`, if any."""
        points = np.argwhere(mask) + corner
        points = points[((points >= 0) & (points < shape)).all(axis=1)]
        if not len(points):
            return None
        first, end = points.min(axis=0), points.max(axis=0) + 1
        tight = mask[tuple(map(slice, first - corner, end - corner))].copy()
        at_edge = bool((first == 0).any() or (end == shape).any())
        return cls(int(first[0]), int(first[1]), tight, score, at_edge)

    @property
    def box(self) -> tuple[int, int, int, int]:
        """Top, left, bottom and right; the last two are beyond the cell, as in a slice."""
        return self.top, self.left, self.top + self.mask.shape[0], self.left + self.mask.shape[1]

    @property
    def window(self) -> tuple[slice, slice]:
        top, left, bottom, right = self.box
        return slice(top, bottom), slice(left, right)

    def resampled(self, source: Sequence[int], target: Sequence[int]) -> "Instance | None":
        """From a frame of the shape `source` to one of `target` that spans the same field."""
        zoom, corner = np.divide(target, source), np.array([self.top, self.left])
        first = np.floor(corner * zoom).astype(int)
        size = np.ceil((corner + self.mask.shape) * zoom).astype(int) - first
        # Empty around the box, but not beyond the frame's edge, which the cell may cross.
        before = (corner > 0).astype(int)
        after = (corner + self.mask.shape < source).astype(int)
        padded = np.pad(self.mask, np.column_stack([before, after])).astype(np.float32)
        offset = (first + 0.5) / zoom - 0.5 - corner + before
        share = ndimage.affine_transform(
            padded, 1 / zoom, offset, tuple(size), order=1, mode="nearest"
        )
        return Instance.within(share > 0.5, first.tolist(), target, self.score)


def instances_of(labels: np.ndarray, least_area: float = 0) -> list[Instance]:
    """Each connected patch of one number, so a number may be used for several cells."""
    found = []
    for number, box in enumerate(ndimage.find_objects(labels), start=1):
        if box is not None:
            patches, count = ndimage.label(labels[box] == number, np.ones((3, 3)))
            corner = [part.start for part in box]
            masks = (patches == patch for patch in range(1, count + 1))
            large = (mask for mask in masks if np.count_nonzero(mask) >= least_area)
            found += [Instance.within(mask, corner, labels.shape) for mask in large]
    return [each for each in found if each is not None]


def labels_of(instances: Sequence[Instance], shape: Sequence[int]) -> np.ndarray:
    """Numbered from 1. Where masks overlap, the earlier one is on top."""
    labels = np.zeros(shape, np.uint16)
    for number, each in reversed(list(enumerate(instances, start=1))):
        labels[each.window][each.mask] = number
    return labels


def iou(a: Instance, b: Instance, of: str = "masks") -> float:
    """Intersection over union of their "masks" or their "boxes"."""
    top, left = max(a.top, b.top), max(a.left, b.left)
    bottom, right = min(a.box[2], b.box[2]), min(a.box[3], b.box[3])
    if bottom <= top or right <= left:
        return 0.0
    one, other = (
        e.mask[top - e.top :, left - e.left :][: bottom - top, : right - left] for e in (a, b)
    )
    if of == "boxes":
        return one.size / (a.mask.size + b.mask.size - one.size)
    shared = np.count_nonzero(one & other)
    return float(shared / (np.count_nonzero(a.mask) + np.count_nonzero(b.mask) - shared))


def without_duplicates(instances: Sequence[Instance]) -> list[Instance]:
    """Drop the instances whose mask repeats an earlier one's, even if their boxes differ."""
    kept: list[Instance] = []
    for each in instances:
        if all(iou(each, other) < _SAME_MASK for other in kept):
            kept.append(each)
    return kept


@dataclass(frozen=True)
class Agreement:
    """`precision` and `recall` are those of the detections that are `SURE`."""

    ap: float
    precision: float
    recall: float
    cells: int


def agreement(
    found: Sequence[Sequence[Instance]], truth: Sequence[Sequence[Instance]], of: str = "masks"
) -> Agreement:
    """Average precision at IoU 0.5 over these frames: the area under the precision's envelope.

    Detections of equal score enter together, so their order does not matter. Cells that are cut
    by the frame's edge count neither way.
    """
    cells = sum(not cell.at_edge for frame in truth for cell in frame)
    judged = [pair for frame in zip(found, truth, strict=True) for pair in _match(*frame, of)]
    if not cells or not judged:
        return Agreement(0.0 if cells else np.nan, np.nan, 0.0 if cells else np.nan, cells)
    scores, right = np.array(sorted(judged, reverse=True), float).T
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    hits = np.cumsum(right)[ends]
    envelope = np.maximum.accumulate((hits / (ends + 1))[::-1])[::-1]
    sure = right[scores >= SURE]
    return Agreement(
        float(envelope @ np.diff(hits, prepend=0) / cells),
        float(sure.mean()) if len(sure) else np.nan,
        float(sure.sum() / cells),
        cells,
    )


def _match(
    found: Sequence[Instance], truth: Sequence[Instance], of: str
) -> list[tuple[float, bool]]:
    """The surest first, each detection takes the free cell that it fits best."""
    free, judged = list(truth), []
    for each in sorted(found, key=lambda each: -each.score):
        fits = {cell: fit for cell in free if (fit := iou(each, cell, of)) >= 0.5}
        best = max(fits, key=lambda cell: (not cell.at_edge, fits[cell]), default=None)
        if best is not None:
            free.remove(best)
        if not (best or each).at_edge:
            judged.append((each.score, best is not None))
    return judged
