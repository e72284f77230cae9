"""Finding the cell in a volume: its sign, its box, its smoothing and its rim."""

from dataclasses import dataclass

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.tomography.errors import TOO_FAINT
from napari_holotomo.tomography.filters import blur, robust_sd, rough_blur
from napari_holotomo.tomography.readout.regions import Regions, ball_radius_px, bounding_box, filled
from napari_holotomo.tomography.readout.rim import Rim, fit_rim
from napari_holotomo.tomography.tomogram import Tomogram

_NO_CELL = (
    "The tomogram shows no cell: nothing stands out from the medium. "
    "Check the phase maps and the medium index."
)


@dataclass(frozen=True, eq=False)
class Located:
    """`smooth` is sign × (RI − medium), denoised; `sign` is −1 for a bubble or a dense medium."""

    sign: float
    smooth: np.ndarray
    body: np.ndarray  # a generous outline of the cell
    rim: Rim


def locate(tomogram: Tomogram) -> Located:
    contrast = tomogram.ri - np.float32(tomogram.medium_index)
    step = 2 if min(contrast.shape) >= 64 else 1
    coarse = blur(contrast, 0.8 * step, step)
    sign = 1.0 if np.sum(coarse * np.abs(coarse)) >= 0 else -1.0
    if sign < 0:
        coarse, contrast = -coarse, -contrast
    noise = _background_noise(coarse)
    if coarse.max() < max(8 * noise, 1e-5):
        raise HolotomoError(_NO_CELL, status=TOO_FAINT)

    # Most of the mass lies above the cytoplasm's contrast, however bright the rest is.
    values = np.sort(coarse[main_object(coarse, max(0.02 * coarse.max(), 3 * noise))])
    faint = float(values[np.searchsorted(np.cumsum(values, dtype=float), 0.15 * values.sum())])
    rough_level = max(0.45 * faint, min(3 * noise, faint))
    rough = main_object(coarse, rough_level)
    radius_px = step * ball_radius_px(rough)
    if radius_px < 3:
        raise HolotomoError(_NO_CELL, status=TOO_FAINT)

    sigma_px = max(0.8, radius_px / 30)
    smooth = _blurred(contrast, sigma_px)
    core = np.flatnonzero(rough_blur(rough, radius_px / step / 8) > 0.9)
    sample = tuple(i * step for i in np.unravel_index(core[:: 1 + len(core) // 5000], rough.shape))
    grain = robust_sd(contrast[sample] - smooth[sample]) if len(core) else 0.0
    # Noise would crumple the surface and add to its area.
    if (wanted := min(2.0 * np.sqrt(grain / faint), radius_px / 9)) > sigma_px:
        smooth = _blurred(contrast, wanted)
    body = main_object(smooth, rough_level)
    if body.all() or not body.any():
        raise HolotomoError(_NO_CELL, status=TOO_FAINT)
    rim = fit_rim(smooth, body)
    if not rim.level > 0:
        raise HolotomoError(_NO_CELL, status=TOO_FAINT)
    return Located(sign, smooth, body, rim)


def _blurred(contrast: np.ndarray, sigma_px: float) -> np.ndarray:
    """`blur`, without work on the empty margins that a cell in a wide field has."""
    box = bounding_box(contrast != 0, int(4.5 * sigma_px) + 1)
    if contrast[box].size > 0.7 * contrast.size:
        return blur(contrast, sigma_px)
    smooth = np.zeros(contrast.shape, np.float32)
    smooth[box] = blur(contrast[box], sigma_px)
    return smooth


def main_object(smooth: np.ndarray, level: float, within: np.ndarray | None = None) -> np.ndarray:
    """The heaviest region above `level`, favouring the centre, with its hollows filled."""
    mask = smooth > level
    if not mask.any():
        return mask
    box = bounding_box(mask)
    if (regions := Regions(mask[box])).count > 1:
        masses = regions.sums(smooth[box] if within is None else smooth[box] * within[box])
        centres = regions.centres_px() + [part.start for part in box]
        away = np.linalg.norm(centres - (np.array(smooth.shape) - 1) / 2, axis=1)
        scores = masses / (1 + (away / (0.62 * regions.sizes().max() ** (1 / 3))) ** 2)
        mask[box] = regions.only(np.arange(regions.count) == np.argmax(scores))
        box = bounding_box(mask)
    mask[box] = _sealed(filled(mask[box]))
    return mask


def _sealed(mask: np.ndarray) -> np.ndarray:
    """The mask with any hollow that opens only through a tear, as a dead cell's may."""
    sigma_px = max(0.1 * min(mask.shape), 1.0)
    rough = blur(mask, sigma_px, step=max(1, int(sigma_px / 2)))
    walls = np.minimum(np.maximum.accumulate(rough), np.maximum.accumulate(rough[::-1])[::-1])
    for level in (0.4, 0.3, 0.2, 0.1):
        hollow = (rough < level / 2) & (walls > level)  # along z alone, which is quick to see
        if hollow.any() and (filled(rough > level) & hollow).any():
            margin = int(3 * sigma_px)
            swollen = filled(blur(np.pad(mask, margin), sigma_px) > level)
            closed = blur(swollen, sigma_px)[(slice(margin, -margin),) * 3] > 1 - level
            return filled(mask | closed)
    return mask


def _background_noise(coarse: np.ndarray) -> float:
    """From the dips below the medium, which no cell of this sign contributes to."""
    dips = coarse[coarse < -1e-7]
    return -1.4826 * float(np.median(dips)) if dips.size > coarse.size / 20 else 0.0
