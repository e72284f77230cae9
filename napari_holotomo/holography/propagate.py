"""Propagate a field along the optical axis with the angular spectrum method.

A distance z is given as `defocus` = λ·z / (n·pixel²). That needs no optics, so a hologram can be
focused even if its microscope is unknown.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import Array, constant, fft_in_place, like, namespace, phasor
from napari_holotomo.core.optics import Optics

_MARGIN_PX = 8


def phase_rate(squared: np.ndarray, wavelength_px: float) -> np.ndarray:
    """The phase of these squared frequencies for a `defocus` of 1.

    A wavelength of 0 gives Fresnel's approximation.
    """
    cosine = np.sqrt(np.maximum(1 - wavelength_px**2 * squared, 0))
    return (-2 * np.pi * squared / (1 + cosine)).astype(np.float32, copy=False)


class Propagator:
    """Refocuses fields of one shape. Without full optics it uses Fresnel's approximation."""

    def __init__(self, shape: tuple[int, ...], optics: Optics) -> None:
        self.shape = shape
        self.optics = optics
        self._padded = [scipy.fft.next_fast_len(n + _MARGIN_PX, True) for n in shape]
        self._ramps = [
            np.sin(np.linspace(0, np.pi / 2, p - n + 2, dtype="f4")[1:-1]) ** 2
            for p, n in zip(self._padded, shape, strict=True)
        ]
        fy, fx = (scipy.fft.fftfreq(n) for n in self._padded)
        squared = fy[:, None] ** 2 + fx**2
        self.um_per_defocus, wavelength_px = float("nan"), 0.0
        if not optics.missing():
            wavelength_nm, pixel_um, medium = optics.require("Refocusing")
            wavelength_px = wavelength_nm * 1e-3 / medium / pixel_um
            self.um_per_defocus = pixel_um / wavelength_px
        self._for_part = lru_cache(maxsize=32)(lambda part: Propagator(part, optics))
        self._rings: dict[float, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}
        self._phase_per_defocus = phase_rate(squared, wavelength_px)
        self._quarter = self._phase_per_defocus[: len(fy) // 2 + 1, : len(fx) // 2 + 1].copy()

    def for_shape(self, shape: tuple[int, ...]) -> "Propagator":
        """A propagator for a part of the field."""
        return self if tuple(shape) == self.shape else self._for_part(tuple(shape))

    def spectrum(self, fields: Array) -> Array:
        """The spectra of `(..., y, x)` fields, padded so that each edge fades into its opposite."""
        xp, (*frames, height, width) = namespace(fields), fields.shape
        ramp_y, ramp_x = (constant(ramp, fields) for ramp in self._ramps)
        padded = xp.empty((*frames, *self._padded), dtype=fields.dtype, device=fields.device)
        padded[..., :height, :width] = fields
        first, last = fields[..., :1], fields[..., -1:]
        padded[..., :height, width:] = last + (first - last) * ramp_x
        first, last = padded[..., :1, :], padded[..., height - 1 : height, :]
        padded[..., height:, :] = last + (first - last) * ramp_y[:, None]
        return fft_in_place(padded, (-2, -1))

    def blurred(self, spectra: Array, sigma_px: float) -> Array:
        """The spectra of the same fields after a Gaussian blur."""
        return spectra * like(np.exp(2 * np.pi * sigma_px**2 * self._phase_per_defocus), spectra)

    def planes(self, spectra: Array, defocus: np.ndarray) -> Array:
        """The fields at these distances: one for each spectrum, or many for one."""
        return self._fields(spectra * self._kernels(defocus, spectra))

    def _kernels(self, defocus: np.ndarray, other: Array) -> Array:
        distances = like(np.asarray(defocus, np.float32)[:, None, None], other)
        # The kernels are the same at opposite frequencies, so a quarter of each is enough.
        xp, kernels = namespace(other), phasor(distances * constant(self._quarter, other))
        height, width = self._padded
        mirrored = xp.flip(kernels[:, :, 1 : (width + 1) // 2], axis=2)
        kernels = xp.concat([kernels, mirrored], axis=2)
        mirrored = xp.flip(kernels[:, 1 : (height + 1) // 2, :], axis=1)
        return xp.concat([kernels, mirrored], axis=1)

    def _fields(self, spectra: Array) -> Array:
        """The fields of these spectra, which are overwritten."""
        return fft_in_place(spectra, (-2, -1), inverse=True)[:, : self.shape[0], : self.shape[1]]

    def distance(self, spectra: np.ndarray, targets: np.ndarray, most: float) -> np.ndarray:
        """The defocus, within ±`most`, that makes each spectrum most like its target."""
        rings, planes, kernels = self._ring_kernels(most)
        found = []
        for product in (spectra * targets.conj()).reshape(len(spectra), -1):
            sums = np.bincount(rings, product.real) + 1j * np.bincount(rings, product.imag)
            likeness = np.abs(kernels @ sums.astype(np.complex64))
            # An empty target is equally like every plane: stay, or a cell would be blurred away.
            found.append(planes[np.argmax(likeness * (1 - 1e-4 * np.abs(planes) / most))])
        return np.array(found)

    def _ring_kernels(self, most: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Propagation depends on the frequency's size alone, so a spectrum sums into rings."""
        if most not in self._rings:
            size = np.sqrt(-self._phase_per_defocus.ravel())
            rings = np.round(size / size.max() * 400).astype(int)
            rates = np.bincount(rings, -(size**2)) / np.maximum(np.bincount(rings), 1)
            planes = most * np.sinh(np.linspace(-5, 5, 401)) / np.sinh(5)
            self._rings[most] = rings, planes, phasor(np.outer(planes, rates))
        return self._rings[most]

    def __call__(self, fields: Array, defocus: np.ndarray) -> Array:
        """Each of the `(frame, y, x)` fields at its own distance."""
        if not defocus.any():
            return fields
        spectra = self.spectrum(fields)
        spectra *= self._kernels(defocus[:1] if np.ptp(defocus) == 0 else defocus, spectra)
        return self._fields(spectra)
