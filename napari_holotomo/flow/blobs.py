"""The separate objects in a coarse map of how much a frame differs from the scene."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.segmentation import watershed

from napari_holotomo.flow.probe import Probe
from napari_holotomo.holography.regions import Regions

EIGHT = np.ones((3, 3), bool)
_FEWEST_POINTS = 4
_FINER = 3  # waists are sought between the grid's points
_WAIST = 0.78  # of the narrower neighbour's width
_SMALLEST_RADIUS_UM = 2.0
_DENSE = 3.0  # a cell this strong is found whole as it is


@dataclass(frozen=True)
class Blob:
    """An object that differs from the background. `centre` (y, x) is in pixels."""

    label: int
    centre: np.ndarray
    width_px: int  # the longer side of its box
    area: int  # grid points
    at_edge: bool


def label_blobs(strength: np.ndarray, probe: Probe) -> np.ndarray:
    """Label the regions whose strength exceeds 1, and split those joined at a narrow waist."""
    smooth = _smoothed(strength)
    labels, count = _regions_above_one(smooth)
    for label, (_, _, _, top, left, bottom, right) in _region_sums(labels):
        box = slice(max(top - 1, 0), bottom + 1), slice(max(left - 1, 0), right + 1)
        body = labels[box] == label
        if np.count_nonzero(body) < _FEWEST_POINTS:
            labels[box][body] = 0
            continue
        body = ndimage.binary_fill_holes(body)
        labels[box][body] = label
        parts = _split_at_waists(body, smooth[box], _SMALLEST_RADIUS_UM / probe.step_um)
        if parts is not None:
            labels[box][parts > 1] = parts[parts > 1] + count
            count += int(parts.max())
    return labels


def with_faint_cells(strength: np.ndarray, faint: np.ndarray, probe: Probe) -> np.ndarray:
    """`strength`, raised where a faint cell lies. `faint` exceeds 1 wherever there is not noise.

    A lower threshold for all would join dense cells through their rings of diffraction.
    """
    labels, _ = _regions_above_one(_smoothed(faint))
    regions = Regions(labels)
    peak = regions.max(strength)
    cells = (peak < _DENSE) & (regions.area > np.pi * (_SMALLEST_RADIUS_UM / probe.step_um) ** 2)
    if not cells.any():
        return strength
    elliptic, length = regions.ellipses()
    cells &= (elliptic > 0.9) & (length < 2.5)  # unlike an arc of such a ring
    gain = _DENSE / np.maximum(peak, 1e-9)
    return np.where(cells[labels], np.minimum(gain[labels] * strength, 2), strength)


def describe_blobs(labels: np.ndarray, probe: Probe) -> list[Blob]:
    blobs = []
    for label, (area, sum_y, sum_x, top, left, bottom, right) in _region_sums(labels):
        at_edge = min(top, left) == 0 or bottom == labels.shape[0] or right == labels.shape[1]
        width_px = max(bottom - top, right - left) * probe.step
        centre = probe.to_px(np.array([sum_y / area, sum_x / area]))
        blobs.append(Blob(label, centre, width_px, area, at_edge))
    return blobs


def _regions_above_one(values: np.ndarray) -> tuple[np.ndarray, int]:
    from napari_holotomo.flow.kernels import number_regions

    labels = np.zeros(values.shape, np.int32)
    return labels, number_regions(values, 1.0, labels)


def _region_sums(labels: np.ndarray) -> list[tuple[int, list[int]]]:
    """Each label that occurs, with its row from `sum_regions`."""
    from napari_holotomo.flow.kernels import sum_regions

    sums = np.zeros((labels.max() + 1, 7), np.int64)
    sum_regions(np.ascontiguousarray(labels, np.int32), sums)
    return [(label, row) for label, row in enumerate(sums.tolist()) if row[0]]


def _smoothed(strength: np.ndarray) -> np.ndarray:
    """A cell's phase passes through whole turns, and its fringes through nothing: smooth it."""
    from napari_holotomo.flow.kernels import capped_mean

    return capped_mean(np.ascontiguousarray(strength, np.float32), 2.0)


def _split_at_waists(
    body: np.ndarray, smooth: np.ndarray, least_radius: float
) -> np.ndarray | None:
    """The round parts of a body, numbered from 1, or None if it is one."""
    area = np.count_nonzero(body)
    if area < 2 * np.pi * least_radius**2 or body.all():
        return None
    points = np.argwhere(body)
    if np.hypot(*(points - points.mean(axis=0)).T).max() < 1.1 * np.sqrt(area / np.pi):
        return None  # round
    # Smoothing fills a waist in. An outline near the top keeps more of it.
    level = 0.3 + 0.7 * np.percentile(smooth[body], 80)
    height = np.where(body, smooth, np.minimum(smooth, 1))
    fine = ndimage.zoom(height, _FINER, order=1, mode="nearest", grid_mode=True) > level
    fine = ndimage.binary_fill_holes(fine)
    depth = ndimage.distance_transform_edt(fine) / _FINER
    if len(centres := _centres(depth, least_radius)) < 2:
        return None
    seeds = np.zeros(depth.shape, np.int32)
    seeds[*np.transpose(centres)] = 1 + np.arange(len(centres))
    middle = slice(_FINER // 2, None, _FINER)
    return watershed(-depth, seeds)[middle, middle] * body


def _centres(depth: np.ndarray, least_radius: float) -> list[np.ndarray]:
    """The maxima of the distance map that lie well apart, with a waist between them."""
    peaks = np.argwhere((depth == ndimage.maximum_filter(depth, 3)) & (depth > least_radius))
    centres: list[np.ndarray] = []
    for peak in peaks[np.argsort(-depth[*peaks.T], kind="stable")]:
        radius = depth[*peak]
        if any(np.hypot(*(peak - c)) / _FINER < 0.8 * (radius + depth[*c]) for c in centres):
            continue
        ridges, _ = ndimage.label(depth > _WAIST * radius, EIGHT)
        if all(ridges[*c] != ridges[*peak] for c in centres):
            centres.append(peak)
    return centres
