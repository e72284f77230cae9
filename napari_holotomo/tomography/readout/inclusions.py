"""Small, bright bodies in a cell, such as lipid droplets."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from skimage.measure import label
from skimage.segmentation import flood, watershed

from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G, check_alpha
from napari_holotomo.tomography.filters import blur, extreme_nearby, robust_sd
from napari_holotomo.tomography.readout.regions import Box, bounding_box
from napari_holotomo.tomography.readout.segment import checked_mask, painted_mask
from napari_holotomo.tomography.tomogram import Tomogram

_LEAST_EXCESS = 0.006  # RI above the surroundings; less is the cytoplasm's own texture
_LIPID_RI = 1.395  # more than a nucleus has, so such a body may be larger
_LARGEST, _LARGEST_LIPID = 0.3, 0.5  # radii, as fractions of the cell's

# column: (words, unit)
INCLUSION_LABELS = {
    "inclusion": ("Inclusion", ""),
    "x_um": ("x", "µm"),
    "y_um": ("y", "µm"),
    "z_um": ("z", "µm"),
    "volume_fl": ("Volume", "fL"),
    "mean_ri": ("Mean RI", ""),
    "dry_mass_pg": ("Dry mass", "pg"),
}


@dataclass(frozen=True, eq=False)
class Inclusions:
    """`labels` is int32 `(z, y, x)`: 0, or 1 to `count` in the order of the other arrays.

    `centres_um` are `(z, y, x)` from the centre of the tomogram's first voxel.
    """

    labels: np.ndarray
    count: int
    volumes_fl: np.ndarray
    centres_um: np.ndarray
    mean_ri: np.ndarray
    medium_index: float

    def dry_masses_pg(self, alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G) -> np.ndarray:
        return (self.mean_ri - self.medium_index) * self.volumes_fl / check_alpha(alpha_ml_per_g)

    def table(self, alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G) -> dict[str, np.ndarray]:
        """The columns of `INCLUSION_LABELS`, with an entry for each inclusion."""
        z, y, x = self.centres_um.T
        masses = self.dry_masses_pg(alpha_ml_per_g)
        columns = np.arange(1, self.count + 1), x, y, z, self.volumes_fl, self.mean_ri, masses
        return dict(zip(INCLUSION_LABELS, columns, strict=True))


def find_inclusions(
    tomogram: Tomogram, mask: ArrayLike, painted: ArrayLike | None = None
) -> Inclusions:
    """The bodies in the cell's `mask` that stand out, outlined at half their height.

    `painted` replaces the search. Each connected part of one value in it is an inclusion, so
    touching ones stay apart if their values differ. Only the parts inside the cell count.
    """
    cell = checked_mask(mask, tomogram)
    box, labels = bounding_box(cell, 2), np.zeros(cell.shape, np.int32)
    if painted is None:
        labels[box] = _search(tomogram, box, cell[box])
    else:
        inside = painted_mask(painted, tomogram) & cell
        labels[box] = _numbered(np.asarray(painted)[box], inside[box])

    places = _places(labels[box] > 0, box)
    numbers, ri = labels[tuple(places.T)] - 1, tomogram.ri[tuple(places.T)]
    sizes, voxel_um = np.bincount(numbers), tomogram.voxel_size_um
    centres = np.column_stack([np.bincount(numbers, along) / sizes for along in places.T])
    return Inclusions(
        labels,
        count=len(sizes),
        volumes_fl=sizes * voxel_um**3,
        centres_um=centres * voxel_um,
        mean_ri=np.bincount(numbers, ri) / sizes,
        medium_index=tomogram.medium_index,
    )


def _places(mask: np.ndarray, box: Box) -> np.ndarray:
    """The indices `(voxel, axis)` of a box's mask in the whole volume."""
    places = np.transpose(np.unravel_index(np.flatnonzero(mask), mask.shape))
    return places + [part.start for part in box]


def _numbered(painted: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """The connected parts of each value, numbered from 1 in the order of those values."""
    labels, values = np.zeros(inside.shape, np.int32), painted[inside]
    labels[inside] = 1 + np.unique(values, return_inverse=True)[1]
    parts = label(labels)[inside]
    labels[inside] = 1 + np.unique(np.c_[labels[inside], parts], axis=0, return_inverse=True)[1]
    return labels


def _search(tomogram: Tomogram, box: Box, inside: np.ndarray) -> np.ndarray:
    """The labels within `box`, from the brightest inclusion to the faintest."""
    sigma_px = max(0.6, 0.1 / tomogram.voxel_size_um)
    smooth = blur(tomogram.ri[box] - np.float32(tomogram.medium_index), sigma_px)
    values = smooth[inside]
    usual = float(np.median(values))
    noise = robust_sd(values - blur(smooth, 2 * sigma_px)[inside])
    # Ringing grows with the cell's contrast, and with that of its brightest droplet.
    least = max(_LEAST_EXCESS, 0.3 * abs(usual), 0.2 * (values.max() - usual), 8 * noise)

    if not (bright := inside & (smooth > usual + least)).any():
        return np.zeros(inside.shape, np.int32)
    near = bounding_box(bright, 1)
    is_peak = bright[near] & (smooth[near] == extreme_nearby(smooth[near], np.maximum))
    peaks = _places(is_peak, near)
    bodies, seen = np.zeros((2, *inside.shape), bool)
    seeds, count = np.zeros(inside.shape, np.int32), 0
    smooth_inside = np.where(inside, smooth, np.float32(-1))
    for peak in map(tuple, peaks[np.argsort(-smooth[tuple(peaks.T)], kind="stable")]):
        if seen[peak]:
            continue
        top = float(smooth[peak])
        summit = _above(smooth_inside, peak, top - max(0.18 * (top - usual), least / 2))
        shoulder = (seen & summit).any()
        seen |= summit
        if shoulder:
            continue
        # What surrounds it may be the nucleus rather than the cytoplasm.
        near = bounding_box(summit, max(3, int(np.count_nonzero(summit) ** (1 / 3))))
        excess = top - max(usual, float(np.median(smooth[near][inside[near]])))
        if excess < least:
            continue
        body = _above(smooth_inside, peak, top - excess / 2)
        largest = _LARGEST_LIPID if tomogram.medium_index + top > _LIPID_RI else _LARGEST
        if np.count_nonzero(body) < largest**3 * len(values):
            count += 1
            bodies |= body
            seeds[peak] = count

    if count:
        near = bounding_box(bodies)
        seeds[near] = watershed(-smooth[near], seeds[near], mask=bodies[near])
    return seeds


def _above(smooth: np.ndarray, peak: tuple[int, ...], level: float) -> np.ndarray:
    """The voxels that connect to `peak` without dipping below `level`."""
    above = smooth >= level
    box = bounding_box(above)
    start = tuple(place - part.start for place, part in zip(peak, box, strict=True))
    above[box] = flood(above[box], start, connectivity=1)
    return above
