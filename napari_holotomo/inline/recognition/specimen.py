"""Describe one organism for recognition, by its pixels in eight sections."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.optics import Optics
from napari_holotomo.inline.sections import InlineVolume, Organism, Volume
from napari_holotomo.inline.segment import (
    STEPS,
    Outline,
    Scattered,
    check_contrast,
    regridded,
    segment,
)

SECTIONS = 8
VARIABLES = 2 * SECTIONS  # real and imaginary part of each section in turn
FOCUSED = 3  # the section in focus
IN_FOCUS = slice(2 * FOCUSED, 2 * FOCUSED + 2)
# Between sections, as wavelength × distance / radius²: light from any organism spreads alike.
SPACING = 0.4
FOCUS_SHIFTS = 2  # half spacings by which a focus may be off, either way
_OVERSAMPLING = 2  # random pixels come from a finer grid, so that few are drawn twice
_MAX_RINGS_PX = 512


@dataclass(frozen=True, eq=False)
class Signature:
    """All pixels' mean `(shift, 16)` and covariance `(shift, 16, 16)`, in the blurred sections.

    The middle one is for the focus that was found, and the others for a slightly wrong one.
    """

    mean: np.ndarray
    covariance: np.ndarray
    radius_um: float
    roundness: float  # 4π area / perimeter², which bending a filament does not change


@dataclass(frozen=True, eq=False)
class Specimen:
    """The focused `field` around an organism, whose place `organism` gives in that crop.

    An in-line specimen keeps its `hologram` too, over its background, so that it can be focused
    anew. `corner_px` is where the field's first pixel lies in it.
    """

    field: np.ndarray
    optics: Optics
    organism: Organism
    hologram: np.ndarray | None = None
    corner_px: tuple[int, int] = (0, 0)
    file: str = ""
    frame: int = 0

    @property
    def pixel_size_um(self) -> float:
        return self.optics.require("Recognition", "pixel_size_um")[0]

    @property
    def radius_um(self) -> float:
        return self.outline.radius_px * self.pixel_size_um

    @property
    def is_cut(self) -> bool:
        """Whether the outline runs into the edge of the field."""
        (first, last), room = self.outline.box(), self.outline.step_px
        return bool((first < room).any() or (last > np.subtract(self.field.shape, 1 + room)).any())

    @cached_property
    def scattered(self) -> Scattered:
        return Scattered(self.field)

    @cached_property
    def outline(self) -> Outline:
        found = self.organism
        return segment(self.scattered, found.y_px, found.x_px, found.radius_um / self.pixel_size_um)

    @cached_property
    def signature(self) -> Signature:
        return signature_of(self.outline, self.pixel_size_um)

    @cached_property
    def pixels(self) -> np.ndarray:
        """The variables of Moon and Javidi (2006): `(pixel, 16)`, inside the outline."""
        outline = self.outline
        y_px, x_px = (
            grid[0] + np.arange(_OVERSAMPLING * len(grid)) * outline.step_px / _OVERSAMPLING
            for grid in (outline.y_px, outline.x_px)
        )
        depths = (np.arange(SECTIONS) - FOCUSED) * SPACING
        light, inside = self.scattered.on(y_px, x_px), regridded(outline, y_px, x_px)
        return _through_sections(light, inside, depths * (_OVERSAMPLING * STEPS) ** 2)


def specimen_of(volume: Volume, organism: Organism, file: str = "", frame: int = 0) -> Specimen:
    """Cut an organism out of its volume, or say why it cannot be recognised."""
    half = round(4 * organism.radius_um / volume.pixel_size_um) + 16
    for _ in range(2):  # a filament reaches beyond the first crop
        crop = volume.around(organism, half)
        top, left = np.subtract(crop.origin_px, volume.origin_px).tolist()
        field = _without_neighbours(crop.field(organism.z_um), volume, organism, top, left)
        hologram, corner = _hologram_crop(volume, organism, top, left, field.shape)
        specimen = Specimen(field, volume.optics, crop.objects[0], hologram, corner, file, frame)
        outline, middle = specimen.outline, crop.objects[0]
        reach = np.abs(outline.box() - (middle.y_px, middle.x_px)).max() + outline.radius_px
        if reach < half or field.shape == volume.shape:
            break
        half *= 3
    check_contrast(specimen.outline)
    return specimen


def signature_of(outline: Outline, pixel_size_um: float) -> Signature:
    depths = (
        (np.arange(2 * (SECTIONS + FOCUS_SHIFTS) - 1) - 2 * FOCUSED - FOCUS_SHIFTS) * SPACING / 2
    )
    # Faded out beyond the rim, so that neighbours and the twin image stay out of the sections.
    near = np.minimum(8 * ndimage.gaussian_filter(outline.inside.astype(np.float32), STEPS / 2), 1)
    values = _through_sections(outline.light * near, outline.inside, depths * STEPS**2)
    sections = np.arange(2 * FOCUS_SHIFTS + 1)[:, None] + 2 * np.arange(SECTIONS)
    chosen: np.ndarray = (2 * sections[..., None] + (0, 1)).reshape(-1, VARIABLES)
    mean = values.mean(0, dtype=np.float64)
    covariance = (values - mean).T @ (values - mean) / len(values)
    return Signature(
        mean[chosen],
        covariance[chosen[:, :, None], chosen[:, None]],
        outline.radius_px * pixel_size_um,
        math.pi * (outline.radius_px / outline.step_px) ** 2 / len(values),
    )


def _through_sections(light: np.ndarray, inside: np.ndarray, defocus: np.ndarray) -> np.ndarray:
    """Fresnel sections of the scattered light, as `(pixel, 2 × section)`."""
    down, across = (
        phasor(np.outer(np.pi * defocus, scipy.fft.fftfreq(n) ** 2).astype(np.float32))
        for n in light.shape
    )
    sections = scipy.fft.ifft2(scipy.fft.fft2(light) * down[:, :, None] * across[:, None])
    return np.ascontiguousarray(sections[:, inside].T, np.complex64).view(np.float32)


def _without_neighbours(
    field: np.ndarray, volume: Volume, organism: Organism, top: int, left: int
) -> np.ndarray:
    """The field without the neighbours that touch this organism, which one outline would join."""
    y, x = np.ogrid[top : top + len(field), left : left + field.shape[1]]
    radius = organism.radius_um / volume.pixel_size_um
    for other in volume.objects:
        theirs = other.radius_um / volume.pixel_size_um
        apart = math.hypot(other.y_px - organism.y_px, other.x_px - organism.x_px)
        if 0.7 < apart / (radius + theirs) < 2 and theirs > radius / 2:  # else a part, or a speck
            reach = np.hypot(y - other.y_px, x - other.x_px) / theirs
            own = np.hypot(y - organism.y_px, x - organism.x_px) / radius
            field = np.where(reach < np.minimum(own, 3), 1, field)
    return field


def _hologram_crop(
    volume: Volume, organism: Organism, top: int, left: int, shape: tuple[int, ...]
) -> tuple[np.ndarray | None, tuple[int, int]]:
    """The part of an in-line hologram that this crop's light reached, and the crop's corner."""
    if not isinstance(volume, InlineVolume):
        return None, (0, 0)
    spread_px = volume.wavelength_um * abs(organism.z_um) / volume.pixel_size_um**2 / 2
    rings = min(math.ceil(spread_px), _MAX_RINGS_PX)
    y, x = min(top, rings), min(left, rings)
    part = volume.hologram[top - y : top + shape[0] + rings, left - x : left + shape[1] + rings]
    return part.astype(np.float16), (y, x)
