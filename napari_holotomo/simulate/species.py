"""Simulated species of microorganism, whose specimens differ in size, pose and contents."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from napari_holotomo.core.optics import Optics

OPTICS = Optics(wavelength_nm=532, pixel_size_um=0.4, medium_index=1.333)
SIDE_PX = 256
DISTANCE_UM = (150.0, 300.0)
SIZE_SD = CONTRAST_SD = 0.05  # between specimens, as shares
GREY, NOISE_GREY = 110, 2.0


@dataclass(frozen=True)
class Species:
    """A rod with round ends, or a ball if it is as long as it is wide."""

    length_um: float
    width_um: float
    index_step: float  # over the medium's
    absorption_per_um: float  # of the amplitude
    band_um: float = 0.0  # the period of its cross walls or ribs
    bands: float = 0.0  # their share of the contrast
    grain: float = 0.0  # the share that is random, in grains of about 1 µm


SPECIES = {
    "filament": Species(30, 4, 0.020, 0.06, band_um=3.0, bands=0.25, grain=0.05),
    "diatom": Species(18, 8, 0.015, 0.02, band_um=2.0, bands=0.5, grain=0.3),
    "coccus": Species(6, 6, 0.020, 0.0, grain=0.1),
    "alga": Species(9, 7, 0.010, 0.12, grain=0.2),
    "rod": Species(7, 2.5, 0.030, 0.0, grain=0.05),
}


def specimen_field(
    species: Species, specimen: int, angle_rad: float, offset_px: tuple[float, float] = (0, 0)
) -> np.ndarray:
    """The light just behind specimen number `specimen`, in a field twice as wide as the frame."""
    wavelength_nm, pixel_um, _ = OPTICS.require("Simulating")
    rng = np.random.default_rng(specimen)
    length, width = (species.length_um, species.width_um) * rng.normal(1, SIZE_SD, 2)
    index_step, absorption = rng.normal(1, CONTRAST_SD, 2) * (
        species.index_step,
        species.absorption_per_um,
    )
    y, x = ((np.arange(2 * SIDE_PX) - SIDE_PX - offset) * pixel_um for offset in offset_px)
    along = x * np.cos(angle_rad) + y[:, None] * np.sin(angle_rad)
    across = y[:, None] * np.cos(angle_rad) - x * np.sin(angle_rad)
    beyond = np.maximum(np.abs(along) - max(length - width, 0) / 2, 0)
    path_um = 2 * np.sqrt(np.maximum(width**2 / 4 - across**2 - beyond**2, 0))

    inside = path_um > 0
    grains = rng.normal(size=(64, 64))  # a micrometre each, fixed in the specimen
    contents = 1 + species.grain * ndimage.map_coordinates(
        grains, [along[inside] + 32, across[inside] + 32]
    )
    if species.band_um:
        contents += species.bands * np.cos(2 * np.pi * along[inside] / species.band_um)
    path_um[inside] *= np.maximum(contents, 0)
    return np.exp(path_um * (2j * np.pi * index_step / (wavelength_nm * 1e-3) - absorption))


def species_hologram(
    species: Species | str, specimen: int, shot: int = 0, distance_um: float | None = None
) -> np.ndarray:
    """An 8-bit in-line hologram. Each `shot` has another pose, place, distance and noise."""
    wavelength_nm, pixel_um, medium = OPTICS.require("Simulating")
    rng = np.random.default_rng([specimen, shot])
    angle, offset = rng.uniform(0, 2 * np.pi), rng.uniform(-20, 20, 2)
    drawn_um = rng.uniform(*DISTANCE_UM)
    kind = SPECIES[species] if isinstance(species, str) else species
    field = specimen_field(kind, specimen, angle, tuple(offset))
    frequencies = fft.fftfreq(len(field), pixel_um) ** 2
    most = medium / (wavelength_nm * 1e-3)
    axial = np.sqrt(most**2 - frequencies - frequencies[:, None]) - most
    field = fft.ifft2(fft.fft2(field) * np.exp(2j * np.pi * axial * (distance_um or drawn_um)))
    frame = slice(SIDE_PX // 2, SIDE_PX // 2 + SIDE_PX)
    grey = GREY * np.abs(field[frame, frame]) ** 2 + rng.normal(0, NOISE_GREY, (SIDE_PX, SIDE_PX))
    return np.clip(np.round(grey), 0, 255).astype(np.uint8)
