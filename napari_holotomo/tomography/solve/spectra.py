"""Where the views lie in the volume's spectrum.

To first order in the cell's contrast (Rytov), a view's spectrum is the volume's on a cap of the
Ewald sphere. Lengths are in pixels, and `wavenumber` is the light's in the medium. An infinite
wavenumber flattens the caps, which makes the views projections along straight rays.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import fft, ndimage

from napari_holotomo.core.arrays import phasor

_NUFFT: dict[str, Any] = {"eps": 3e-3, "upsampfac": 1.25, "nthreads": 1}


class Caps:
    """The samples that square views of `size` pixels give of a cube of that size."""

    def __init__(self, rotations: np.ndarray, size: int, wavenumber: float) -> None:
        self.size, self.views = size, len(rotations)
        ky, kx = np.meshgrid(*[2 * np.pi * fft.fftfreq(size)] * 2, indexing="ij")
        kz = axial_frequencies(size, wavenumber)
        self.kept = (kx**2 + ky**2 + kz**2 < 0.998 * np.pi**2) & (kz > -0.8 * wavenumber)
        self.in_lab = np.stack([k[self.kept] for k in (kx, ky, kz)]).astype(np.float32)
        in_cell = rotations.astype(np.float32) @ self.in_lab
        self.points = np.ascontiguousarray(in_cell.swapaxes(0, 1)[::-1].reshape(3, -1))  # z, y, x
        to_the_middle = phasor((size - 1) / 2 * (self.in_lab[0] + self.in_lab[1]))
        self._gains = to_the_middle * (1 + self.in_lab[2] / np.float32(wavenumber))

    def values(self, field: np.ndarray) -> np.ndarray:
        """The volume's spectrum `(view, point)`, from views as phase + i log amplitude."""
        return fft.fft2(field.conj(), workers=-1, overwrite_x=True)[:, self.kept] * self._gains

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
        counts = np.bincount(bins, minlength=side**3).astype(np.float32)
        cube = (counts + counts[::-1]).reshape(side, side, side)  # the volume is real
        density = ndimage.gaussian_filter(cube, 0.42 * fineness, truncate=2.5)
        return np.float32(2 / (fineness * self.size) ** 3) / density.ravel()[bins]

    def back_propagate(self, field: np.ndarray) -> np.ndarray:
        """The weighted sum of all views: nearly the volume, wherever they cover the spectrum."""
        plan, gains = self._transform
        return plan.execute(self.values(field).ravel() * gains).real

    def point_spread(self, side: int) -> np.ndarray:
        """What `back_propagate` makes of the views of a point, which is at the index 0."""
        import finufft  # only when needed: on macOS it crashes in a process that has torch

        weights = self.weights.astype(np.complex64)
        z, y, x = self.points
        return finufft.nufft3d1(z, y, x, weights, (side,) * 3, modeord=1, **_NUFFT).real

    @cached_property
    def _transform(self) -> tuple[Any, np.ndarray]:
        import finufft

        plan = finufft.Plan(1, (self.size,) * 3, dtype="complex64", **_NUFFT)
        plan.setpts(*self.points)
        off_grid = self.size // 2 - (self.size - 1) / 2  # its origin is a voxel; ours is the middle
        return plan, self.weights * phasor(off_grid * self.points.sum(axis=0))


def axial_frequencies(size: int, wavenumber: float) -> np.ndarray:
    """For each frequency of a view, how its phase changes along the beam, in radians a pixel."""
    k = 2 * np.pi * fft.fftfreq(size)
    squares = k[:, None] ** 2 + k**2
    return (-squares / (wavenumber + np.sqrt(np.maximum(wavenumber**2 - squares, 0)))).astype("f4")
