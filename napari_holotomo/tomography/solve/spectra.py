"""Where the views lie in the volume's spectrum.

To first order in the cell's contrast (Rytov), a view's spectrum is the volume's on a cap of the
Ewald sphere. Lengths are in pixels, and `wavenumber` is the light's in the medium. An infinite
wavenumber flattens the caps, which makes the views projections along straight rays.
"""

from functools import cached_property

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.tomography.blocks import in_blocks
from napari_holotomo.tomography.filters import blur
from napari_holotomo.tomography.solve.gridding import spectrum_of_cosines, sum_of_waves


class Caps:
    """The samples that square views of `size` pixels give of a cube of that size."""

    def __init__(self, rotations: np.ndarray, size: int, wavenumber: float) -> None:
        self.size, self.views = size, len(rotations)
        ky, kx = np.meshgrid(*[2 * np.pi * fft.fftfreq(size)] * 2, indexing="ij")
        kz = axial_frequencies(size, wavenumber)
        self.kept = (kx**2 + ky**2 + kz**2 < 0.998 * np.pi**2) & (kz > -0.8 * wavenumber)
        self.in_lab = np.stack([k[self.kept] for k in (kx, ky, kz)]).astype(np.float32)
        to_zyx = rotations.swapaxes(0, 1)[::-1].astype(np.float32)
        self.points = to_zyx @ self.in_lab  # (axis, view, point)
        to_the_middle = phasor((size - 1) / 2 * (self.in_lab[0] + self.in_lab[1]))
        self._gains = to_the_middle * (1 + self.in_lab[2] / np.float32(wavenumber))

    def values(self, field: np.ndarray) -> np.ndarray:
        """The volume's spectrum `(view, point)`, from views as phase + i log amplitude."""
        kept = np.flatnonzero(self.kept)

        def of_views(views: slice) -> np.ndarray:
            spectra = fft.fft2(field[views].conj(), overwrite_x=True)
            return spectra.reshape(len(spectra), -1).take(kept, axis=1) * self._gains

        return in_blocks(of_views, field)

    def bins(self, side: int) -> np.ndarray:
        """Each point's flat index in a cube of an odd `side`, which spans the whole spectrum."""
        nearest = self.points * np.float32(side // 2 / np.pi) + np.float32(side // 2 + 0.5)
        z, y, x = nearest.astype(np.int32)
        return (z * side + y) * side + x

    @cached_property
    def weights(self) -> np.ndarray:
        """Each point's share of the spectrum around it: small where many views overlap."""
        side = int(1.5 * self.size) | 1
        bins, fineness = self.bins(side), (side - 1) / self.size
        counts = np.zeros(side**3, np.float32)
        np.add.at(counts, bins.ravel(), np.float32(1))
        cube = (counts + counts[::-1]).reshape(side, side, side)  # the volume is real
        density = blur(cube, 0.42 * fineness)
        return np.float32(2 / (fineness * self.size) ** 3) / density.ravel().take(bins)

    def back_propagate(self, values: np.ndarray) -> np.ndarray:
        """The weighted sum of the `values`: nearly the volume, wherever they cover the spectrum."""
        return sum_of_waves(self.points, values * self.weights, self.size)

    def transfer(self, period: int) -> np.ndarray:
        """The spectrum of what `back_propagate` makes of a point's views, with 0 in its middle."""
        # The spread still ripples at the cube's faces. Cut off there, its sum, and with it the mass
        # of a large cell, would jump by a few percent from one size of the grid to the next.
        return spectrum_of_cosines(self.points, self.weights, period, fade_px=min(4, period / 12))


def axial_frequencies(size: int, wavenumber: float) -> np.ndarray:
    """For each frequency of a view, how its phase changes along the beam, in radians a pixel."""
    k = 2 * np.pi * fft.fftfreq(size)
    squares = k[:, None] ** 2 + k**2
    return (-squares / (wavenumber + np.sqrt(np.maximum(wavenumber**2 - squares, 0)))).astype("f4")
