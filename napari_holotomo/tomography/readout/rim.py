"""Where the cell's surface lies within its blurred rim."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.core.threads import CORES, on_all_cores
from napari_holotomo.tomography.readout.regions import ball_radius_px

_SAMPLE_PX = 0.75  # along each ray
_STEP_PX = 0.05  # of their interpolated profile; with coarser steps, the volume would jump
_RAYS = 1200
_THIN = 0.6  # of the plateau; in a thin cell, the profile falls below this further in
_FLAT = 0.02  # of the rim's steepest slope
_UNSETTLED = 0.02, 0.18  # shares of that slope, between which a plateau turns into a rise


@dataclass(frozen=True)
class Rim:
    """Contrasts on the surface and just inside it, and how wide the step between them is."""

    level: float
    plateau: float
    width_px: float


def fit_rim(smooth: np.ndarray, body: np.ndarray) -> Rim:
    """Fit the outermost step of a smooth, positive contrast around the rough outline `body`.

    The surface is put where a sharp step up to the plateau would hold the same mass as the
    blurred one. Unlike the half height, that place does not move with blur or diffraction.
    """
    radius = ball_radius_px(body)
    depth, profile, area = _profile(smooth, body, radius)
    slope = np.gradient(profile, _STEP_PX)

    # The first clear rise from outside is the cell's; a later one is the nucleus's.
    start = int(np.searchsorted(depth, -1.0))
    crests = (slope[1:-1] >= slope[:-2]) & (slope[1:-1] > slope[2:])
    clear = 1 + np.flatnonzero(crests & (slope[1:-1] > 0.15 * slope[start:].max()))
    clear = clear[clear >= start - 2 / _STEP_PX]
    steepest = int(clear[0]) if len(clear) else start + int(np.argmax(slope[start:]))
    inward = slope[steepest:]
    gentlest = np.minimum.accumulate(inward)
    flat = (inward < _FLAT * inward[0]) | (inward > gentlest + 0.03 * inward[0])
    last = int(np.argmax(flat)) if flat.any() else len(inward) - 1
    top = steepest + int(np.argmin(inward[: last + 1]))
    # A wide blur runs the rim into the nucleus's rise. The rim is as wide inside as outside.
    foot = int(np.argmax(slope[steepest::-1] < 0.25 * inward[0]))
    inner = np.quantile(profile[steepest:], 0.85)  # a nucleus is broad, and ringing is not
    is_thin = profile[-1] < _THIN * profile[top]  # as a red cell is, which has no nucleus
    if not is_thin and top > steepest + foot and inner > 1.25 * profile[steepest + foot]:
        # The more the profile still rises at its gentlest, the more of that is the nucleus's.
        still_rising = np.interp(slope[top] / inward[0], _UNSETTLED, [0, 1])
        unsettled = 1 if top > steepest + 2.5 * foot else still_rising
        top -= round(unsettled * (top - steepest - foot))
    plateau = float(profile[top])
    width = plateau / max(float(slope[steepest]), plateau / radius)

    # Ringing overshoots the plateau: average it out. In a hollow or a thin cell the profile goes on
    # falling, and its top is no overshoot.
    end, further = (min(top + round(n * width / _STEP_PX), len(depth) - 1) for n in (1, 2))
    settled = float(profile[top : end + 1].mean())
    if 0.85 * plateau < settled < plateau and profile[further] > 0.75 * plateau:
        plateau, top = settled, end
    # Noise that may not fall below the medium leaves a floor around the cell. It is not blur.
    outside = np.clip((depth - depth[steepest]) / width + 2.5, 0, 1)
    floor = float(np.clip(profile[np.argmax(outside > 0)], 0, 0.05 * plateau))
    held = float(((profile - floor) * area * outside)[: top + 1].sum()) / (plateau - floor)
    filled = np.cumsum(area[top::-1])
    place = np.interp(held, filled, depth[top::-1] - _STEP_PX / 2)
    level = float(np.clip(np.interp(place, depth, profile), 0.25 * plateau, 0.65 * plateau))
    return Rim(level, plateau, width)


def _profile(
    smooth: np.ndarray, body: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Depths below the outline, the typical contrast there, and the relative area there."""
    # Rays start where the outline cuts the grid's edges, which samples its area evenly enough.
    inner, outer = boundary_pairs(body)
    chosen = np.random.default_rng(0).permutation(inner.shape[1])[:_RAYS]
    inner, outer = inner[:, chosen], outer[:, chosen]
    high, low = smooth[tuple(inner)], smooth[tuple(outer)]
    level = np.median(high + low) / 2
    points = outer + (inner - outer) * np.clip((level - low) / (high - low + 1e-12), -1, 2)

    def at(places: np.ndarray) -> np.ndarray:
        return ndimage.map_coordinates(smooth, places, order=1, mode="nearest")

    normals = np.stack([at(points + e[:, None]) - at(points - e[:, None]) for e in np.eye(3)])
    normals /= np.linalg.norm(normals, axis=0) + 1e-20
    reach = np.ceil(0.6 * radius + 4)
    depth = np.arange(-reach, reach, _STEP_PX)
    sampled = np.arange(-reach, reach + 1, _SAMPLE_PX)
    places = points[:, None] + normals[:, None] * sampled[:, None]
    rays = np.sort(np.concatenate(on_all_cores(at, np.array_split(places, CORES, axis=1))))
    # The middle half of the rays ignores droplets, neighbours and a nucleus at the rim.
    quarter = rays.shape[1] // 4
    samples = rays[:, quarter : rays.shape[1] - quarter].mean(axis=1)
    between = [(depth + reach) / _SAMPLE_PX]
    profile = ndimage.map_coordinates(samples, between, float, order=3, mode="nearest")
    return depth, profile, np.maximum(1 - depth / radius, 0.05) ** 2


def boundary_pairs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices `(3, pair)` of neighbouring voxels, the first inside `mask` and the second not."""
    inner, outer = [], []
    for axis, step in enumerate(np.eye(3, dtype=int)[..., None]):
        changes = np.diff(mask, axis=axis)
        first = np.array(np.unravel_index(np.flatnonzero(changes), changes.shape))
        inside = mask[tuple(first)]
        inner.append(first + step * ~inside)
        outer.append(first + step * inside)
    return np.hstack(inner), np.hstack(outer)
