"""Outline an organism in its focused field.

The grid's step is proportional to the organism's size. So the result depends neither on the
camera's pixel size nor on the organism's position between pixels.
"""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.inline.crop import filled

STEPS = 7  # of the grid, in one radius
BLUR = 0.22  # in radii
EDGE = 0.4  # where the outline runs, as a share of the organism's contrast
_MARGIN, _REACH = 2.0, 10.0  # in radii: around the outline, and at most from its centre
_MIN_RADIUS_PX = 0.8
_MIN_CONTRAST = 3.0  # over the surroundings'

TOO_FAINT = (
    "The organism does not stand out from its surroundings. Check the focus and the optics, or "
    "use a clearer frame."
)


class Scattered:
    """Interpolates the scattered light (the field minus 1) between the pixels."""

    def __init__(self, field: np.ndarray) -> None:
        self.shape = field.shape
        self._terms = scipy.fft.dctn(np.asarray(field - 1, np.complex64), norm="ortho")

    def on(self, y_px: np.ndarray, x_px: np.ndarray, blur_px: float = 0.0) -> np.ndarray:
        """Its values on an evenly spaced grid, and 0 beyond the field."""
        down, across = (
            _cosine_basis(self.shape[0], y_px, blur_px),
            _cosine_basis(self.shape[1], x_px, blur_px),
        )
        return down @ self._terms[: down.shape[1], : across.shape[1]] @ across.T


@dataclass(frozen=True, eq=False)
class Outline:
    """`inside` and the blurred `light` lie on the grid `y_px` × `x_px` of the field's pixels.

    `radius_px` is 2 × area / perimeter: a ball's radius, or a long filament's width.
    """

    y_px: np.ndarray
    x_px: np.ndarray
    inside: np.ndarray
    light: np.ndarray
    radius_px: float
    contrast: float
    noise: float

    @property
    def step_px(self) -> float:
        return float(self.y_px[1] - self.y_px[0])

    def box(self) -> np.ndarray:
        """The first and last place inside, as `[[y, x], [y, x]]`."""
        rows, columns = self.y_px[self.inside.any(1)], self.x_px[self.inside.any(0)]
        return np.array([[rows[0], columns[0]], [rows[-1], columns[-1]]])


def segment(
    scattered: Scattered, y_px: float, x_px: float, radius_px: float, edge: float = EDGE
) -> Outline:
    """The outline of the organism at this place. `radius_px` is only a first guess."""
    centre, radius_px = np.array([y_px, x_px]), max(radius_px, 1.0)
    box = centre + np.array([[-1.5], [1.5]]) * radius_px
    outline = None
    for _ in range(6):
        grid = _grid(box, centre, radius_px)
        if outline is None:
            seed = np.hypot(grid[0][:, None] - y_px, grid[1] - x_px) <= radius_px
        else:
            seed = regridded(outline, *grid)
        outline = _threshold_outline(scattered, grid, seed, radius_px, edge)
        if outline.radius_px < _MIN_RADIUS_PX:
            raise HolotomoError(
                "The organism is less than two pixels wide, which is too small to recognise. "
                "Record it at a higher magnification."
            )
        earlier, box = box, outline.box()
        grown = np.abs(box - earlier).max() / radius_px
        if abs(outline.radius_px / radius_px - 1) < 0.02 and grown < 1:
            break
        radius_px = outline.radius_px
    assert outline is not None
    return outline


def check_contrast(outline: Outline) -> None:
    if outline.contrast < _MIN_CONTRAST * outline.noise:
        raise HolotomoError(TOO_FAINT)


def regridded(outline: Outline, y_px: np.ndarray, x_px: np.ndarray) -> np.ndarray:
    """What is inside the outline, on another grid."""
    down, across = (
        np.maximum(1 - np.abs(new[:, None] - old) / outline.step_px, 0)
        for new, old in ((y_px, outline.y_px), (x_px, outline.x_px))
    )
    return down @ outline.inside @ across.T > 0.5


def _grid(box: np.ndarray, centre: np.ndarray, radius_px: float) -> list[np.ndarray]:
    first, last = np.clip(box, centre - _REACH * radius_px, centre + _REACH * radius_px)
    counts = np.ceil(((last - first) / radius_px + 2 * _MARGIN) * STEPS).astype(int)
    counts = [scipy.fft.next_fast_len(count) for count in counts]
    return [
        middle + (np.arange(count) - (count - 1) / 2) * radius_px / STEPS
        for middle, count in zip((first + last) / 2, counts, strict=True)
    ]


def _threshold_outline(
    scattered: Scattered, grid: list[np.ndarray], seed: np.ndarray, radius_px: float, edge: float
) -> Outline:
    """Outline the patch of strong light that covers most of `seed`, with holes filled."""
    light = scattered.on(grid[0], grid[1], BLUR * radius_px)
    strength = np.abs(light)
    seeded = np.sort(strength[seed])
    contrast = float(seeded[int(0.9 * len(seeded))]) if len(seeded) else 0.0
    if contrast < 1e-4:
        raise HolotomoError(TOO_FAINT)
    patches = ndimage.label(strength > edge * contrast)[0]
    patch = patches == 1 + np.argmax(np.bincount(patches[seed], strength[seed])[1:])
    inside = filled(patch)
    smooth = ndimage.gaussian_filter(inside.astype(np.float32), 0.8, mode="nearest")
    perimeter = np.hypot(*np.gradient(smooth)).sum()
    # A guess that was far too small gives a grid with little or none of the rim on it.
    radius = float(min(2 * inside.sum() / max(perimeter, 1) / STEPS, 3) * radius_px)
    around = strength[~inside & (strength > 0)]
    noise = float(np.median(around)) if len(around) else contrast
    return Outline(grid[0], grid[1], inside, light, radius, contrast, noise)


def _cosine_basis(size: int, places: np.ndarray, blur_px: float) -> np.ndarray:
    """The cosine transform's terms at these places, without those too fine for the grid."""
    count = min(size, math.ceil(size / (places[1] - places[0])))
    rate = np.arange(count, dtype=np.float32) * np.float32(np.pi / size)
    weight = np.exp(-0.5 * (rate * np.float32(blur_px)) ** 2) * math.sqrt(2 / size)
    weight[0] /= math.sqrt(2)
    along = (places[:, None] + 0.5).astype(np.float32)
    return np.cos(along * rate) * weight * ((along >= 0) & (along <= size))
