"""An off-axis holographic microscope with an 8-bit camera, for any complex field."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate.fields import propagator

_MEAN_GREY = 90  # leaves room for the bright rings of a defocused cell


@dataclass(frozen=True)
class Recorder:
    """Frequencies are in cycles per camera pixel, as (y, x)."""

    carrier: tuple[float, float] = (0.27, 0.31)
    aperture: float = 0.125  # the objective's cut-off: NA × pixel size / wavelength
    defocus_um: float = 0.0
    aberration_rad: float = 2.0  # the size of the background's curvature and astigmatism
    speckle: float = 0.02  # RMS of the stray field, which is the same in every frame
    photons: float | None = 4000.0  # in an average pixel; None records no shot noise

    def record(
        self,
        fields: np.ndarray,
        optics: Optics,
        shape: tuple[int, int] | None = None,
        seed: int = 0,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Uint8 holograms `(frame, y, x)` of `fields`, and a reference `(y, x)` of the empty beam.

        `optics` holds the camera's pixel size at the sample. A `shape` larger than the fields'
        spreads them over that many camera pixels, edge to edge.
        """
        fields = np.asarray(fields, np.complex64).reshape(-1, *np.shape(fields)[-2:])
        height, width = shape = shape or (fields.shape[1], fields.shape[2])
        rng = np.random.default_rng(seed)
        pupil = np.hypot(fft.fftfreq(height)[:, None], fft.fftfreq(width)) <= self.aperture
        transfer = pupil * propagator(shape, optics, self.defocus_um) if self.defocus_um else pupil
        beam = self.beam(pupil, rng)
        y, x = np.ogrid[:height, :width]
        tilted = phasor(-2 * np.pi * ((self.carrier[0] * y + self.carrier[1] * x) % 1))

        def expose(field: np.ndarray | float) -> np.ndarray:
            light = np.abs(field * beam + tilted) ** 2 / 2
            if self.photons is not None:
                # At camera counts, Poisson noise is Gaussian, which is far quicker to draw.
                light += np.sqrt(light / self.photons) * rng.standard_normal(shape, np.float32)
            return np.clip(np.rint(_MEAN_GREY * light), 0, 255).astype(np.uint8)

        reference = expose(1.0)
        images = (fft.ifft2(_spectrum(f, shape) * transfer, norm="forward") for f in fields)
        return np.stack([expose(image) for image in images]), reference

    def beam(self, pupil: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The empty object beam, with its aberrations and speckle."""
        y, x = np.linspace(-1, 1, pupil.shape[0])[:, None], np.linspace(-1, 1, pupil.shape[1])
        oval, skew = rng.uniform(-0.3, 0.3, 2)
        curved = (x**2 + y**2 + oval * (x**2 - y**2)) / 2 + skew * x * y
        stray = fft.ifft2(pupil * phasor(rng.uniform(0, 2 * np.pi, pupil.shape)))
        stray *= self.speckle / np.sqrt(np.mean(np.abs(stray) ** 2))
        return phasor(self.aberration_rad * curved) * (1 + stray)


def _spectrum(field: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The field's spectrum on the camera's grid, whose first pixel centre lies nearer the edge."""
    small = fft.fft2(field, norm="forward")
    if field.shape == shape:
        return small
    rows, columns = (np.rint(fft.fftfreq(size) * size).astype(int) for size in field.shape)
    shift = rows[:, None] * (1 / shape[0] - 1 / len(rows)) + columns * (
        1 / shape[1] - 1 / len(columns)
    )
    spectrum = np.zeros(shape, np.complex64)
    spectrum[np.ix_(rows, columns)] = small * phasor(np.pi * shift)
    return spectrum
