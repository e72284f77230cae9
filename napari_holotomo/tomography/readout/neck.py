"""Whether an outline holds two bodies, as when a neighbour touches the cell and rolls with it."""

import numpy as np
from scipy import ndimage

from napari_holotomo.tomography.filters import blur
from napari_holotomo.tomography.readout.regions import ball_radius_px, bounding_box, depths_px

_GRID_PX = 40  # a larger cell is looked at on a coarser grid
_NECK = 0.65  # the widest neck, as a share of the smaller body's radius
_LEAST_RADIUS = 0.3  # of the larger body's; a smaller one has under 3% of its volume


def has_two_bodies(mask: np.ndarray) -> bool:
    """Whether a narrow neck joins two thick parts. A bud looks just like a neighbour."""
    mask = mask[bounding_box(mask, 2)]
    if (step := max(mask.shape) // _GRID_PX) > 1:
        mask = blur(mask, 0.5 * step, step) > 0.5
    depth = depths_px(mask, ball_radius_px(mask) + 2)
    deepest = float(depth.max())
    for radius in np.linspace(max(_LEAST_RADIUS * deepest, 3), deepest, 12):
        if not (thick := depth > _NECK * radius).any():
            continue
        box = bounding_box(thick)
        parts, count = ndimage.label(thick[box], np.ones((3, 3, 3)))
        if count > 1 and len(np.unique(parts[depth[box] >= radius])) > 1:
            return True
    return False
