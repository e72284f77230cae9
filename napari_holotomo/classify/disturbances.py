"""Simulate changes of brightness, speckle and fringe direction in a raw image."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from napari_holotomo.classify.fringes import band_filter, band_radius, find_carrier
from napari_holotomo.core.arrays import phasor

_DARK = 0.03  # of the usual fringe power, where phase means nothing


@dataclass(frozen=True)
class Disturbance:
    """`speckle` is the standard deviation of a factor on each pixel. `degrees` is ±."""

    brightness: float = 1.0
    speckle: float = 0.0
    degrees: float = 0.0

    @property
    def alters_light(self) -> bool:
        return self.brightness != 1 or self.speckle > 0

    def name(self, fringes: bool = True) -> str:
        parts = [
            f"brightness {100 * (self.brightness - 1):+g}%" if self.brightness != 1 else "",
            f"speckle {self.speckle:g}" if self.speckle else "",
            f"{'fringes' if fringes else 'cell'} rotated within ±{self.degrees:g}°"
            if self.degrees
            else "",
        ]
        return (", ".join(filter(None, parts)) or "as recorded").capitalize()


DISTURBANCES = (
    Disturbance(),
    Disturbance(brightness=0.5),
    Disturbance(brightness=1.5),
    *(Disturbance(speckle=sigma) for sigma in (0.01, 0.03, 0.05)),
    *(Disturbance(degrees=limit) for limit in (3, 6, 10)),
    Disturbance(speckle=0.05, degrees=10),
)


class RawImage:
    """An image of light, to be disturbed. One with `fringes` is an off-axis hologram."""

    def __init__(self, image: np.ndarray, fringes: bool) -> None:
        self._dtype, self._values = image.dtype, np.asarray(image, np.float32)
        self._fringes = fringes and bool(np.isfinite(self._values).all())
        if self._fringes:
            self._carrier = find_carrier(self._values)
            self._sideband = self._band(self._values, self._carrier, band_radius(self._carrier))

    def disturbed(self, how: Disturbance, degrees: float, rng: np.random.Generator) -> np.ndarray:
        """Return the disturbed image, rounded and saturated as the camera would.

        The fringes turn by `degrees`, as when the reference beam is moved. The cell does not turn.
        """
        values = self._values
        if degrees and self._fringes:
            values = values + 2 * (self._sideband * (self._tilt(degrees) - 1)).real
        values = values * how.brightness
        if how.speckle:
            values *= 1 + how.speckle * rng.standard_normal(values.shape, np.float32)
        if self._dtype.kind in "iu":
            limits = np.iinfo(self._dtype)
            values = np.clip(np.rint(values, dtype=float), limits.min, limits.max)
        return values.astype(self._dtype)

    def phase_change(self, disturbed: np.ndarray, degrees: float, radius: float) -> np.ndarray:
        """The radians by which a phase map from a sideband of this radius would be off."""
        if not self._fringes:
            return np.zeros(disturbed.shape, np.float32)
        after = self._band(disturbed.astype(np.float32), self._turned(degrees), radius)
        before = self._band(self._values, self._carrier, radius)
        ratio = after * (before * self._tilt(degrees)).conj()
        return np.angle(ratio + _DARK * np.abs(ratio).mean())

    def _band(self, values: np.ndarray, carrier: np.ndarray, radius: float) -> np.ndarray:
        """The complex fringes around a carrier, which they keep."""
        dy, dx = (
            (fft.fftfreq(size) - frequency + 0.5) % 1 - 0.5
            for size, frequency in zip(values.shape, carrier, strict=True)
        )
        kept = band_filter(np.hypot(dy[:, None], dx), radius)
        return fft.ifft2(fft.fft2(values - values.mean()) * kept)

    def _turned(self, degrees: float) -> np.ndarray:
        turned = complex(*self._carrier[::-1]) * np.exp(1j * np.radians(degrees))
        return np.array([turned.imag, turned.real])

    def _tilt(self, degrees: float) -> np.ndarray:
        """The plane wave that takes the carrier to its new direction."""
        change = self._turned(degrees) - self._carrier
        along_y, along_x = (
            phasor(2 * np.pi * frequency * (np.arange(size) - (size - 1) / 2))
            for size, frequency in zip(self._values.shape, change, strict=True)
        )
        return along_y[:, None] * along_x
