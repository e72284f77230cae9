"""Simulated microscopes to train on, with another simulator than the bundled CAN's."""

from dataclasses import dataclass

import numpy as np

import napari_holotomo as ht
from napari_holotomo.simulate import fields, phantoms
from tests.holography.recorder import record


@dataclass(frozen=True)
class Microscope:
    """`absorption` is how much of the amplitude's logarithm a radian of phase takes away."""

    optics: ht.Optics
    size_px: int
    carrier: tuple[float, float]
    aperture: float
    absorption: float = 0.0
    depth_um: float = 4.0

    def recording(self, seed, frames):
        """One rolling cell's holograms and its true phase. The fringes drift between frames."""
        rng, shape = np.random.default_rng(seed), (self.size_px,) * 2
        cell = phantoms.cell(seed, rng.uniform(4, 6)).moved((0, *rng.uniform(-1.5, 1.5, 2)))
        angles = np.linspace(0, 2 * np.pi, frames, endpoint=False)
        views = fields.diffracted_fields(cell, self.optics, shape, angles, slice_um=1.5)
        views = views * np.exp(-self.absorption * _phase(views))
        cycles = np.hypot(*np.meshgrid(*[np.fft.fftfreq(self.size_px)] * 2))
        limit = self.aperture * self.optics.pixel_size_um / (1e-3 * self.optics.wavelength_nm)
        views = np.fft.ifft2(np.fft.fft2(views) * (cycles < limit))
        depth_um = rng.uniform(-self.depth_um, self.depth_um)
        holograms = []
        for view in views:
            blurred = np.fft.ifft2(
                np.fft.fft2(view) * fields.propagator(shape, self.optics, depth_um)
            )
            drift = np.exp(2j * np.pi * rng.random())
            holograms.append(record(blurred * drift, self.carrier, 0, 0.5, 2, rng.integers(2**31)))
        return np.array(holograms), _phase(views)

    def save(self, folder, cells, frames):
        paths = [folder / f"cell_{seed}.npy" for seed in range(cells)]
        for seed, path in enumerate(paths):
            np.save(path, self.recording(seed, frames)[0])
        return paths


def _phase(views):
    return np.unwrap(np.angle(views), axis=2)


# A pupil so narrow that a cell is only a few resolved spots across.
NARROW = Microscope(ht.Optics(647, 0.139, 1.335), 192, (0.21, 0.27), 0.15)
# Pigmented cells in blue light: their middles pass a tenth of the intensity.
ABSORBING = Microscope(ht.Optics(450, 0.139, 1.335), 192, (0.21, 0.27), 0.36, absorption=0.3)
# Small frames with coarse fringes, which the published network can learn on two cores.
SMALL = Microscope(ht.Optics(647, 0.17, 1.335), 128, (0.18, 0.2), 0.32)
