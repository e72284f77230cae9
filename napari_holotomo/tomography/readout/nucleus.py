"""The nucleus: a large body with a clear edge, denser or thinner than the cytoplasm around it."""

import numpy as np
from numpy.typing import ArrayLike

from napari_holotomo.tomography.filters import blur, resized, robust_sd, rough_blur
from napari_holotomo.tomography.readout.inclusions import Inclusions, find_inclusions
from napari_holotomo.tomography.readout.regions import (
    Regions,
    ball_radius_px,
    bounding_box,
    depths_px,
    filled,
)
from napari_holotomo.tomography.readout.segment import Segmentation, painted_mask
from napari_holotomo.tomography.tomogram import Tomogram

_GRID_RADIUS_PX = 20  # a larger cell is searched on a coarser grid
_ROUNDS = 4
_SETTLED = 0.01  # the share of the nucleus that changes in a round
_LEAST_THICKNESS_UM = 4.0  # of a cell with a nucleus; red cells and bacteria are thinner
_LEAST_SHARE = 0.027  # of the cell's volume; a smaller dense body is an inclusion
_LEAST_STEP = 0.08  # of the cytoplasm's contrast; a uniform bead varies by less
_HOLLOW = 0.25  # of the cytoplasm's contrast; a fainter body is full of medium


def find_nucleus(
    tomogram: Tomogram,
    surface: Segmentation,
    inclusions: Inclusions | None = None,
    painted: ArrayLike | None = None,
) -> np.ndarray:
    """The nucleus as a boolean `(z, y, x)` mask, which is empty where none is seen.

    A `painted` mask replaces the search. Only its part inside the cell counts.
    """
    if painted is not None:
        return painted_mask(painted, tomogram) & surface.mask
    if inclusions is None:
        inclusions = find_inclusions(tomogram, surface.mask)
    nucleus, box = np.zeros(surface.mask.shape, bool), bounding_box(surface.mask, 3)
    cell = surface.mask[box]
    step = max(1, round(ball_radius_px(cell) / _GRID_RADIUS_PX))
    coarse_cell = blur(cell, 0.5 * step, step) > 0.5
    rim_px = max(0.7 * surface.rim_width_px / step + 0.5, 2.3)
    least_depth_px = _LEAST_THICKNESS_UM / (2 * step * tomogram.voxel_size_um)
    depth = depths_px(coarse_cell, max(least_depth_px, rim_px + 1.5))
    if depth.max() < least_depth_px:
        return nucleus

    # The rim's slope and the inclusions hide what lies there. Their neighbours stand in for them.
    halo_px = max(1.0, surface.rim_width_px / 3)
    clear = (depth > rim_px) & (blur(inclusions.labels[box] > 0, halo_px, step) < 0.05)
    outer = clear & (depth <= rim_px + 1.5)
    contrast = blur(tomogram.ri[box] - np.float32(tomogram.medium_index), 0.4 * step, step)
    if not outer.any() or not (cytoplasm := np.median(contrast[outer])):
        return nucleus
    # From here on, 0 is the cytoplasm and −1 is the medium. Cytoplasm lines the whole surface.
    lining = depth < rim_px / 2
    relative = (contrast / cytoplasm - 1) * ~lining
    denser = _spread(relative, clear | lining)
    # A dense spot at the edge of a thin nucleus, such as a nucleolus, would dent its outline.
    noise = robust_sd((denser - blur(denser, 1.5))[clear])
    spots = clear & (denser > max(_LEAST_STEP, 5 * noise))
    spotless = clear & (blur(spots, 1.5 * halo_px / step) < 0.03)
    thinner = -_spread(relative, spotless | lining)

    fields = [
        _outline(denser, coarse_cell, clear, outer),
        _outline(thinner, coarse_cell, spotless, outer, highest=1 - _HOLLOW),
    ]
    if found := [field for field in fields if field is not None]:
        largest = max(found, key=lambda field: np.count_nonzero(field > 0))
        nucleus[box] = (resized(largest, cell.shape) > 0) & cell
    return nucleus


def _outline(
    excess: np.ndarray,
    cell: np.ndarray,
    clear: np.ndarray,
    outer: np.ndarray,
    highest: float = np.inf,
) -> np.ndarray | None:
    """A field that is positive in the body where `excess` is high, if that is like a nucleus.

    `excess` was measured only where it is `clear`, of which `outer` is the part next to the rim.
    """
    if (least_size := _LEAST_SHARE * np.count_nonzero(cell)) > np.count_nonzero(clear):
        return None
    level = float(np.quantile(excess[clear], 1 - _LEAST_SHARE / 2)) / 2
    if level < _LEAST_STEP / 2:
        return None
    body = _lobes(cell & (excess > level), least_size / 3)
    for _ in range(_ROUNDS):
        # The step is read on both sides of the edge, as neither side is uniform in a real cell.
        soft = blur(body, 2.0)
        around, within = clear & (soft > 0.02) & (soft < 0.15), clear & (soft > 0.72) & (soft < 0.9)
        if not around.any() or not within.any() or body[outer].mean() > 0.4:
            return None
        foot, top = float(np.median(excess[around])), float(np.median(excess[within]))
        if top - foot < _LEAST_STEP / 2:
            return None
        # Blur shrinks a round body's half height. So give it the size that holds its excess.
        near = excess[cell & (soft > 0.02)]
        fraction = np.clip((near - foot) / (top - foot), -0.3, 1).mean()
        level = float(np.quantile(near, np.clip(1 - fraction, 0, 1)))
        previous, body = body, _lobes(cell & (excess > level), least_size / 3)
        if np.count_nonzero(body != previous) < _SETTLED * np.count_nonzero(body):
            break

    seen = body & clear
    if np.count_nonzero(body) < least_size or np.count_nonzero(seen) < 0.5 * np.count_nonzero(body):
        return None
    stands_out = top - foot > max(_LEAST_STEP, 3 * robust_sd(excess[around]))
    is_hollow = np.median(excess[seen]) > highest
    is_shell = np.mean(excess[seen] > level) < 0.75
    if not stands_out or is_hollow or is_shell:
        return None
    height = np.abs(excess - np.float32(level)) + np.float32(1e-6)
    return np.where(body, height, -height)


def _spread(contrast: np.ndarray, known: np.ndarray) -> np.ndarray:
    """A light blur of the `known` voxels, which carries their values into the others."""
    sums, weights = np.zeros((2, *known.shape), np.float32)
    for sigma_px, weight in ((1.0, 1.0), (3.0, 0.02), (9.0, 1e-4)):
        sums += weight * rough_blur(contrast * known, sigma_px)
        weights += weight * rough_blur(known, sigma_px)
    return sums / (weights + np.float32(1e-20))


def _lobes(mask: np.ndarray, least_size: float) -> np.ndarray:
    """The largest part and those of a like size, with their holes, such as nucleoli, filled."""
    regions = Regions(mask)
    sizes = regions.sizes()
    return filled(regions.only(sizes > max(least_size, 0.25 * sizes.max(initial=0))))
