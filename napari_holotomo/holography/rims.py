"""Detect objects whose rim is steeper than the hologram resolves.

The light from such a rim misses the sideband, so multiples of 2π are lost from the phase, and the
cell looks too light. No unwrapping can restore them.
"""

import numpy as np
from scipy import ndimage

LEAST_SPAN_RAD = 5.5  # a lower object cannot have lost a turn and still be so steep


def unresolved_objects(phase: np.ndarray, amplitude: np.ndarray, band: float) -> list[np.ndarray]:
    """The masks of the objects that have lost turns. `band` is in cycles per map pixel."""
    steepest = 2 * np.pi * band
    solid = ndimage.binary_fill_holes(ndimage.binary_closing(np.abs(phase) > 0.5, iterations=2))
    labels, _ = ndimage.label(solid)
    slope, found = np.hypot(*np.gradient(phase)), []
    for label, box in enumerate(ndimage.find_objects(labels), start=1):
        is_wall = (np.array(phase[box].shape) >= np.array(phase.shape) - 4).sum() == 1
        if is_wall or np.ptp(phase[box]) < LEAST_SPAN_RAD:
            continue
        body = labels == label
        radius = np.sqrt(body.sum() / np.pi)
        rim_px = 2 * np.pi * radius * 0.5 / band  # one resolution cell wide
        if np.count_nonzero(slope[body] > 0.45 * steepest) < 0.4 * rim_px:
            continue
        core = ndimage.binary_erosion(body, iterations=max(1, int(0.4 * radius)))
        # A turn too few leaves a trough around the object or, failing that, a dark ring.
        trough = np.count_nonzero(phase[body] * np.sign(phase[core].sum()) < -0.8) / rim_px
        absorbed = max(0.0, 1 - float(np.median(amplitude[core])) ** 2) if core.any() else 0.0
        near = ndimage.binary_dilation(body, iterations=4)
        dark_px = (np.sum(1 - amplitude[near] ** 2) - absorbed * body.sum()) / (2 * np.pi * radius)
        if trough > 0.25 or 2 * steepest * dark_px > 3.9:
            found.append(body)
    return found
