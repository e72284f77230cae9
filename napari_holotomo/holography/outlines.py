"""Finding the outlines of the cells in one phase map."""

import numpy as np
from scipy import ndimage

from napari_holotomo.holography.parting import part_cells
from napari_holotomo.holography.regions import Regions, typical

_OUTLINE_LEVELS = np.arange(0.2, 0.61, 0.025)  # as fractions of a cell's height
MIN_HEIGHT_RAD = 0.1
_MIN_MARGIN_RAD = 0.02
_MIN_AREA_PX = 12
_BODY_LEVEL = 0.45  # of the mean height of an island's mass
_MARGIN_SHARE = 0.04  # of a cell's mass: less than this, beyond the rim, is not a margin


def find_outlines(phase: np.ndarray) -> np.ndarray:
    """Number the cells from 1. Each is outlined by its own height, so faint ones are found too."""
    smooth = ndimage.gaussian_filter(phase, 1.0, output=np.float32)
    level, ripple = background_level(smooth)
    smooth, phase = smooth - level, (phase - level).astype(np.float32)
    least = max(_least_height(smooth, ripple), MIN_HEIGHT_RAD)
    floor = max(min(2.5 * ripple, 0.4 * least), _MIN_MARGIN_RAD)
    islands, _ = ndimage.label(smooth > floor)
    regions = Regions(islands)
    height = regions.sum(smooth**2) / np.maximum(regions.sum(smooth), 1e-9)
    body = smooth > np.where(regions.max(smooth) > least, _BODY_LEVEL * height, np.inf)[islands]
    if not body.any():
        return np.zeros(phase.shape, np.int32)
    slope = np.hypot(*np.gradient(smooth))
    bodies = part_cells(phase, body)
    parts = Regions(bodies)
    peak = parts.max(smooth)
    tall = peak > np.maximum(least, 0.6 * parts.max(height[islands]))  # not a bump on a margin
    # The background swells too, most at the frame's edge, but it has no steep rim.
    steepness = parts.mean(slope) / typical(parts.mean(slope), parts.sum(smooth**2))
    swell = (steepness < 0.15) & parts.max(regions.at_edge()[islands])
    swell |= (steepness < 0.3) & (peak < 6 * ripple)
    bodies = _renumbered(bodies, tall & ~swell & ~_scraps(parts, smooth))
    if not bodies.any():
        return bodies
    nearest = ndimage.distance_transform_edt(bodies == 0, None, False, True)
    # A cell's ground is what stands above the background, and lies nearer to it than to others.
    grounds = bodies[*nearest] * ((islands == islands[*nearest]) & (islands > 0) | (bodies > 0))
    labels = np.zeros(phase.shape, np.int32)
    for cell, box in enumerate(ndimage.find_objects(grounds), start=1):
        own = bodies[box] == cell
        outline = _outline(own, grounds[box] == cell, phase[box], smooth[box], slope[box], ripple)
        labels[box][outline & (own | (bodies[box] == 0))] = cell
    large = Regions(labels).area >= _MIN_AREA_PX
    return _renumbered(labels, large & ~_ripples(labels, smooth, slope, ripple))


def background_level(smooth: np.ndarray) -> tuple[float, float]:
    """The background's phase and its ripple, even where cells cover most of the frame.

    Cells only add phase. So the level is the most common of the lower values, and the ripple is
    read from the values below it.
    """
    values = smooth.ravel()[:: 1 + smooth.size // 50_000]
    if np.mean(values < 0) > 0.02:  # with any noise, exactly 0 means that no light came
        values = values[values != 0]
    values = np.sort(values)
    span = len(values) // 6
    lower = values[: 4 * span + 1]
    start = int(np.argmin(lower[span:] - lower[: len(lower) - span]))
    middle = start + span // 2
    return float(values[middle]), 1.48 * float(values[middle] - values[middle // 2])


def _least_height(smooth: np.ndarray, ripple: float) -> float:
    """How tall a cell must be. A crowd makes the ripple seem larger, but shows what cells are."""
    above = smooth[smooth > 3 * ripple]
    if above.size < 0.1 * smooth.size:
        return 6 * ripple
    return float(np.clip(0.5 * np.median(above), 3 * ripple, 6 * ripple))


def _scraps(parts: Regions, smooth: np.ndarray) -> np.ndarray:
    """What is both far smaller and far lighter than the frame's cells."""
    mass = np.maximum(parts.sum(smooth), 0)
    small = parts.area < 0.25 * typical(parts.area, mass)
    return small & (mass < 0.1 * typical(mass, mass)) | (parts.area < _MIN_AREA_PX / 2)


def _ripples(
    labels: np.ndarray, smooth: np.ndarray, slope: np.ndarray, ripple: float
) -> np.ndarray:
    """What is low, and has a rim that is hardly steeper than the background itself."""
    rims = Regions(labels * ~ndimage.binary_erosion(labels, border_value=1), labels.max() + 1)
    background_slope = np.median(slope[smooth <= ripple])
    return (Regions(labels).mean(smooth) < 4.5 * ripple) & (
        rims.mean(slope) < 2.8 * background_slope
    )


def _renumbered(labels: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """The kept regions, numbered in reading order."""
    present = labels[keep[labels] & (labels > 0)]
    numbers, first = np.unique(present, return_index=True)
    new = np.zeros(len(keep), np.int32)
    new[numbers[np.argsort(first)]] = np.arange(1, len(numbers) + 1)
    return new[labels]


def _outline(
    body: np.ndarray,
    ground: np.ndarray,
    phase: np.ndarray,
    smooth: np.ndarray,
    slope: np.ndarray,
    ripple: float,
) -> np.ndarray:
    """One cell's mask, within its `ground`."""
    values = np.sort(smooth[body])
    height = min(values[int(0.98 * len(values))], 1.6 * values[len(values) // 2])  # not a droplet's
    level = _rim_level(smooth[ground], slope[ground], max(height, _MIN_MARGIN_RAD))
    inside = ground & (phase > level)
    if margin_rad := _margin_height(inside, ground, smooth, ripple):
        inside = ground & (smooth > min(level, 0.5 * margin_rad))
    parts, count = ndimage.label(inside)
    if count > 1:
        inside = parts == 1 + np.argmax(np.bincount(parts.ravel())[1:])
    return ndimage.binary_fill_holes(inside)


def _margin_height(
    inside: np.ndarray, ground: np.ndarray, smooth: np.ndarray, ripple: float
) -> float:
    """The phase of a spread cell's thin margin, or 0 if there is none.

    Blur and halos fall off steadily within a radius. A margin reaches farther, or is level.
    """
    least_mass = _MARGIN_SHARE * smooth[ground].sum()
    around = ground & ~inside
    values = smooth[around]
    if values.sum() < least_mass:
        return 0.0
    distance = ndimage.distance_transform_edt(~inside)[around]
    radius_px = np.sqrt(np.count_nonzero(inside) / np.pi)
    width_px = max(2, 0.15 * radius_px)
    rings = (distance / width_px).astype(int)
    mass = np.bincount(rings, values)
    count = np.bincount(rings)
    height = mass / np.maximum(count, 1)
    beyond = np.cumsum(mass[::-1])[::-1]
    clear = (height > max(5 * ripple, 2 * _MIN_MARGIN_RAD)) & (beyond > least_mass)
    clear &= count > 2 * radius_px * width_px  # a third of the way round, unlike a scrap
    level = height[1:] > np.maximum(0.78 * height[:-1], 8 * ripple)
    far = np.arange(1, len(height)) * width_px > 3 + radius_px
    if (clear[1:] & (level | far)).any():
        return float(np.median(values[rings > 0]))
    return 0.0


def _rim_level(phase: np.ndarray, slope: np.ndarray, height: float) -> float:
    """The foot of the steepest part of the rim, which leaves out a halo around the cell."""
    near = np.abs(phase / height - _OUTLINE_LEVELS[:, None]) < 0.07
    steepness = (near @ slope) / np.maximum(near.sum(axis=1), 1)
    return float(_OUTLINE_LEVELS[np.argmax(steepness >= 0.75 * steepness.max())]) * height
