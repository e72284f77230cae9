"""Split a volume into its cells. Voxels may have unequal sides, given as (z, y, x)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.morphology import h_maxima

from napari_holotomo.tomography.filters import gaussian_matrix, robust_sd, separable
from napari_holotomo.tomography.readout.regions import Box

_FAINTEST_CYTOPLASM = 0.005  # of RI above the medium
_SMALLEST_CELL_FL, _SMALLEST_CELL_VOXELS = 0.15, 60
_WIDEST_NECK = 0.75  # of the smaller cell's width; a wider one is the waist of a single cell
_SMALLEST_LOBE = 0.4  # of the largest lobe's width; a smaller one is a bleb
_ROUNDNESS = 1.15  # how much a round cell's depth may differ from its length or width
_SHAPE_VOXELS = 20_000  # enough to see the lobes of an object


@dataclass(frozen=True)
class Found:
    """A cell. `label` is its object in the labels, which cells that touch have in common."""

    label: int
    box: Box
    centre_um: tuple[float, ...]
    touches: bool


def medium_level(ri: np.ndarray) -> float:
    """The RI that the volume has outside its cells, from its six faces."""
    faces = [np.take(ri, (0, -1), axis).ravel() for axis in range(3)]
    values = np.concatenate(faces)
    if np.isnan(values).mean() > 0.5:  # padding
        values = ri[::2, ::2, ::2]
    return float(np.nanmedian(values))


def cubic_voxels(ri: np.ndarray, sides_um: np.ndarray, voxel_um: float) -> np.ndarray:
    """The volume interpolated on cubes. Straight lines keep the mass and add no ringing."""
    if np.allclose(sides_um, voxel_um, rtol=1e-4):
        return ri
    matrices = []
    for size, side_um in zip(ri.shape, sides_um, strict=True):
        count = max(2, round(size * side_um / voxel_um))
        places = (np.arange(count) - (count - 1) / 2) * voxel_um / side_um + (size - 1) / 2
        distance = np.abs(np.clip(places, 0, size - 1)[:, None] - np.arange(size))
        matrices.append(np.maximum(1 - distance, 0).astype(np.float32))
    offset = ri.flat[0]  # so that rounding leaves an even medium even
    return separable(ri - offset, matrices) + offset


def find_cells(contrast: np.ndarray, sides_um: np.ndarray) -> tuple[np.ndarray, list[Found]]:
    """Label the objects in RI − medium, and list their cells from the largest to the smallest."""
    sigmas = np.maximum(sides_um.min() / sides_um, 0.3)
    smooth = separable(contrast, list(map(gaussian_matrix, contrast.shape, sigmas)))
    sample = smooth[::2, ::2, ::2]
    if np.sum(sample * np.abs(sample)) < 0:  # the medium is denser than the cells
        smooth *= -1
    peak = float(smooth.max())
    level = max(min(_FAINTEST_CYTOPLASM, 0.25 * peak), 0.04 * peak, 4 * robust_sd(sample), 1e-5)
    labels, count = ndimage.label(smooth > level)
    sizes = np.bincount(labels[labels > 0], minlength=count + 1)
    smallest = max(_SMALLEST_CELL_VOXELS, _SMALLEST_CELL_FL / sides_um.prod())
    boxes, cells = ndimage.find_objects(labels), []
    taken = np.zeros(count + 1, bool)
    for label in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes >= smallest)].tolist():
        box = boxes[label - 1]
        own = labels[box] == label
        if not own.any() or np.quantile(smooth[box][own], 0.9) < 1.5 * level:
            continue  # it lies within a larger cell, or is a ripple of the medium
        own = ndimage.binary_fill_holes(own) & (~taken[labels[box]] | own)
        labels[box][own], taken[label] = label, True
        corner_um = np.array([part.start for part in box]) * sides_um
        centres = _lobes_um(own, sides_um)
        cells += [Found(label, box, tuple(corner_um + c), len(centres) > 1) for c in centres]
    labels[~taken[labels]] = 0
    return labels, cells


def is_as_deep_as_wide(labels: np.ndarray, cell: Found) -> bool:
    """Whether the cell spans about as many slices as pixels along its length or its width."""
    spread = np.cov(np.nonzero(labels[cell.box] == cell.label))
    depth, (width, length) = np.sqrt(spread[0, 0]), np.sqrt(np.linalg.eigvalsh(spread[1:, 1:]))
    return bool(width / _ROUNDNESS <= depth <= length * _ROUNDNESS)


def cut_out(
    ri: np.ndarray, labels: np.ndarray, cell: Found, sides_um: np.ndarray, medium: float
) -> np.ndarray:
    """The cell with room for its blurred rim. Its neighbours are replaced by medium."""
    widths_um = np.array([part.stop - part.start for part in cell.box]) * sides_um
    margins = np.ceil(max(0.3 * widths_um.min(), 10 * sides_um.min()) / sides_um).astype(int) + 1
    box = tuple(
        slice(max(part.start - margin, 0), part.stop + margin)
        for part, margin in zip(cell.box, margins, strict=True)
    )
    crop, objects = ri[box].copy(), labels[box]
    if ((objects > 0) & (objects != cell.label)).any():
        nearest = ndimage.distance_transform_edt(
            objects == 0, sides_um, return_distances=False, return_indices=True
        )
        crop[objects[tuple(nearest)] != cell.label] = medium
    return crop


def _lobes_um(mask: np.ndarray, sides_um: np.ndarray) -> list[np.ndarray]:
    """The centre of each thick part that a neck sets apart from the others."""
    volume_fl = np.count_nonzero(mask) * sides_um.prod()
    voxel_um = max(sides_um.min(), (volume_fl / _SHAPE_VOXELS) ** (1 / 3))
    shape = np.pad(cubic_voxels(mask.astype(np.float32), sides_um, voxel_um) > 0.5, 1)
    # Smoothed and raised a little, so that the steps of a thin object make no necks.
    depth = ndimage.gaussian_filter(ndimage.distance_transform_edt(shape), 0.7)
    peaks = h_maxima(np.log(depth + 0.5), -np.log(_WIDEST_NECK)) > 0
    if np.count_nonzero(peaks) > 1:
        # Peaks of exactly the same height are all kept, even on one ridge.
        lobes = np.zeros(shape.shape, bool)
        places = np.argwhere(peaks & (depth > _SMALLEST_LOBE * depth.max()))
        centres = []
        for place in sorted(map(tuple, places), key=lambda place: -depth[place]):
            if not lobes[place]:
                parts, _ = ndimage.label(depth + 0.5 > _WIDEST_NECK * (depth[place] + 0.5))
                lobes |= parts == parts[place]
                centres.append((np.array(place) - 0.5) * voxel_um - sides_um / 2)
        if len(centres) > 1:
            return centres
    return [np.array(ndimage.center_of_mass(mask)) * sides_um]
