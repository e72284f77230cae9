"""Remove the twin images of objects, one object after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.core.arrays import phasor
from napari_holotomo.inline.crop import Crop, filled, quantile
from napari_holotomo.inline.phase_retrieval import Retrieval
from napari_holotomo.inline.propagate import propagate

_OUTLINE_LEVEL = 0.3  # of an object's own height
_CAREFUL_OBJECTS = 8


@dataclass(frozen=True)
class Spot:
    """An object in pixels, at a defocus (wavelength × distance). `strength` is light scattered."""

    y: float
    x: float
    defocus: float
    radius: float
    strength: float = 0.0

    @property
    def is_point(self) -> bool:
        """Whether it is too small beside its first ring to add rings of its own."""
        return self.radius**2 < 0.12 * self.defocus


@dataclass(frozen=True)
class Effort:
    """How thorough a retrieval is. It uses rings out to `zones` times the first one's radius."""

    iterations: int
    zones: float
    max_px: int


QUICK, CAREFUL, BEST = Effort(14, 3.4, 108), Effort(25, 5, 200), Effort(60, 5, 320)


@dataclass(frozen=True)
class Cutout:
    """One object in its `crop`: its `mask`, its field minus 1, and its `light` at the camera."""

    crop: Crop
    mask: np.ndarray
    field: np.ndarray
    light: np.ndarray

    def subtract_from(self, contrast: np.ndarray) -> None:
        """Remove its rings from the frame, so that fainter neighbours show."""
        contrast[self.crop.window] -= self.crop.enlarged(np.abs(1 + self.light) ** 2 - 1)


def cut_out(contrast: np.ndarray, spot: Spot, wavelength_px: float, effort: Effort) -> Cutout:
    """Retrieve the strongest object within the spot's radius, as far as it extends."""
    zone = math.sqrt(spot.defocus)
    half = max(20, 1.5 * spot.radius + min(effort.zones * zone, spot.defocus / 2))
    crop = Crop.around(contrast, spot.y, spot.x, half, zone / (2 * effort.zones), effort.max_px)
    defocus, wavelength_px = spot.defocus / crop.zoom**2, wavelength_px / crop.zoom
    field = Retrieval(crop.contrast, wavelength_px).field(defocus, effort.iterations)

    height = ndimage.gaussian_filter(np.abs(field), 0.7)
    y, x = crop.within(spot.y, spot.x)
    rows, columns = np.ogrid[: len(height), : height.shape[1]]
    near = np.hypot(rows - y, columns - x) <= spot.radius / crop.zoom + 2
    top = np.unravel_index(np.argmax(height * near), height.shape)
    above = height >= max(
        _OUTLINE_LEVEL * height[top], min(3 * quantile(height, 0.5), 0.7 * height[top])
    )
    # A large, clear cell shows only as its rim and its grains.
    joined = ndimage.label(ndimage.maximum_filter(above, 3))[0]
    mask = filled(ndimage.minimum_filter(joined == joined[top], 3))
    margin = 5 + 2 * round(0.15 * math.sqrt(mask.sum()))
    soft = ndimage.gaussian_filter(ndimage.maximum_filter(mask, margin).astype(np.float32), 1)
    method, wavelength_px = ("angular", wavelength_px) if wavelength_px else ("fresnel", 1.0)
    light = propagate(field * soft, defocus / wavelength_px, wavelength_px, method)
    return Cutout(crop, mask, field, light)


def retrieved_field(
    hologram: np.ndarray, spots: Sequence[Spot], wavelength_px: float
) -> np.ndarray:
    """The field at the camera: the measured amplitude, with the phase that these objects give it.

    A wavelength of 0 stands for Fresnel's approximation.
    """
    rest, light = hologram - 1, np.ones(hologram.shape, np.complex64)
    for number, spot in enumerate(spots):
        effort = BEST if number == 0 else CAREFUL if number < _CAREFUL_OBJECTS else QUICK
        found = cut_out(rest, spot, wavelength_px, effort)
        found.subtract_from(rest)
        light[found.crop.window] += found.crop.enlarged(found.light)
    return np.sqrt(hologram) * phasor(np.angle(light))
