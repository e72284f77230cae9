"""Prepare holograms for a Mask R-CNN, and convert between its masks and the tracker's blobs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.flow.probe import Probe
from napari_holotomo.holography.carrier import Sideband
from napari_holotomo.holography.demodulate import Demodulator
from napari_holotomo.learning import run
from napari_holotomo.learning.detector.files import Detector
from napari_holotomo.learning.detector.instances import SURE, Instance, iou

_CLAIM = 0.15  # of a blob, which masks must cover: a neighbour's may just reach into it

# From a raw hologram to its cells, in camera pixels, the surest first.
Finder = Callable[[np.ndarray], Sequence[Instance]]


class Fringes:
    """A hologram's fringes as complex numbers, on a grid that is `binning` times as coarse.

    Shrinking the hologram itself would wipe them out. It takes no reference and no focus.
    """

    def __init__(self, shape: tuple[int, int], sideband: Sideband, binning: float) -> None:
        self.shape = max(8, round(shape[0] / binning)), max(8, round(shape[1] / binning))
        radius = min(sideband.radius, 0.5 / binning)
        self._demodulate = Demodulator(shape, replace(sideband, radius=radius))

    def __call__(self, hologram: np.ndarray) -> np.ndarray:
        if not np.isfinite(hologram).all():
            raise HolotomoError("This frame holds NaN or infinite values. Choose another.")
        field = self._demodulate(hologram[None])[0]
        field /= np.abs(field).mean() + 1e-30
        zoom = np.divide(self.shape, field.shape)
        return ndimage.zoom(field, zoom, order=2, mode="nearest", grid_mode=True)


def finder(
    detector: Detector,
    shape: tuple[int, int],
    sideband: Sideband,
    pixel_size_um: float,
    least_score: float = SURE,
    device: str = "auto",
) -> Finder:
    fringes = Fringes(shape, sideband, detector.pixel_size_um / pixel_size_um)

    def find(hologram: np.ndarray) -> list[Instance]:
        found = run.detect(detector, fringes(hologram), least_score, device)
        return [cell for each in found if (cell := each.resampled(fringes.shape, shape))]

    return find


def ignoring_debris(
    find: Finder, samples: Iterable[tuple[np.ndarray, np.ndarray]], probe: Probe
) -> Finder:
    """Wrap a finder so that it ignores stuck debris, which looks like a cell in one frame."""
    still = []
    for hologram, changed in samples:
        for cell in find(hologram):
            box = tuple(slice(s.start // probe.step, s.stop // probe.step + 1) for s in cell.window)
            if not changed[box].any():
                still.append(cell)
    stuck: list[Instance] = []
    for cell in still:
        if sum(iou(cell, other) > 0.7 for other in still) >= 3 and not _among(cell, stuck):
            stuck.append(cell)
    return lambda hologram: [cell for cell in find(hologram) if not _among(cell, stuck)]


def _among(cell: Instance, others: Sequence[Instance]) -> bool:
    return any(iou(cell, other) > 0.6 for other in others)


def outlines(labels: np.ndarray, probe: Probe, shape: tuple[int, int]) -> list[Instance]:
    """The blobs on the probe's grid, as smooth masks in camera pixels."""
    cells, zoom, rim = [], 1 / probe.step, 3
    padded = np.pad(labels, rim, "edge")
    for number, tight in enumerate(ndimage.find_objects(labels), start=1):
        if tight is None:
            continue
        box = tuple(slice(part.start, part.stop + 2 * rim) for part in tight)
        soft = ndimage.gaussian_filter((padded[box] == number).astype(np.float32), 0.6)
        corner = [(part.start - 1) * probe.step for part in tight]
        size = [(part.stop - part.start + 2) * probe.step for part in tight]
        offset = rim - 1 - float(probe.to_px(np.zeros(1))[0]) * zoom
        share = ndimage.affine_transform(soft, [zoom, zoom], offset, tuple(size), order=1)
        cells.append(Instance.within(share > 0.5, corner, shape))
    return [cell for cell in cells if cell is not None]


def labels_from_masks(
    cells: Sequence[Instance], changed: np.ndarray, probe: Probe
) -> tuple[np.ndarray, np.ndarray]:
    """Two label images on the coarse grid: the `cells`, and those plus the rest of `changed`."""
    seeds, nearest = np.zeros(probe.shape, np.int32), np.full(probe.shape, np.inf)
    y, x = (np.round(probe.to_px(np.arange(size))).astype(int) for size in probe.shape)
    for number, cell in enumerate(cells, start=1):
        # A sliver that enters is often found twice, which would start a track with no cell.
        if cell.at_edge and any(c.at_edge and iou(c, cell) > 0.2 for c in cells[: number - 1]):
            continue
        top, left, bottom, right = cell.box
        box = slice(*np.searchsorted(y, (top, bottom))), slice(*np.searchsorted(x, (left, right)))
        rows, columns = y[box[0], None] - top, x[box[1]] - left
        height, width = cell.mask.shape
        distance = np.hypot(rows / height - 0.5, columns / width - 0.5)
        own = cell.mask[rows, columns] & (distance < nearest[box])
        seeds[box][own], nearest[box][own] = number, distance[own]
    # Blobs that the built-in detector has parted stay parted: a seed spreads only in its own.
    claimed = seeds.copy()
    for number, box in enumerate(ndimage.find_objects(changed), start=1):
        if box is None:
            continue
        body = changed[box] == number
        if np.count_nonzero(inside := seeds[box] * body) >= _CLAIM * np.count_nonzero(body):
            nearest_seed = ndimage.distance_transform_edt(inside == 0, None, False, True)
            claimed[box][body] = inside[*nearest_seed][body]
    return claimed, np.where((claimed == 0) & (changed > 0), changed + len(cells), claimed)
