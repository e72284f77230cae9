"""Simulated demodulated fields of cells, with their true phase.

Lengths are map pixels, and a defocus is in the unit of `holography.propagate`. Real frames differ
widely, so the cells, the aperture, the focus and each kind of noise do too.
"""

import math

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import phasor
from scripts.pretrain.cell_shapes import cell_layers, log_uniform

_MARGIN_PX = 8  # cut off at the end, so that the frame cuts cells


class FieldSimulator:
    """Makes square fields as the network gets them: levelled, and roughly in focus."""

    def __init__(self, size_px: int, seed: int) -> None:
        self._size, self._padded = size_px, size_px + 2 * _MARGIN_PX
        self._rng = np.random.default_rng(seed)
        self._x = np.arange(self._padded, dtype=np.float32) - (self._padded - 1) / 2
        self._y = self._x[:, None]
        frequency = fft.fftfreq(self._padded).astype(np.float32)
        self._f2 = frequency[:, None] ** 2 + frequency**2

    def __call__(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Amplitude + i · measured phase, the true phase, and each pixel's weight in the loss."""
        rng = self._rng
        # The sideband's filter passes `band`. The objective may pass less: at an aperture of
        # 0.15, about a quarter.
        band = 0.5 if rng.random() < 0.85 else rng.uniform(0.2, 0.5)
        aperture = band if rng.random() < 0.4 else rng.triangular(0.11, 0.7 * band, band)
        passed = np.cos(np.pi / 2 * ((np.sqrt(self._f2) / band - 0.85) / 0.15).clip(0, 1)) ** 2
        pupil = (self._f2 < aperture**2).astype(np.float32)
        level = rng.choice([0.04, 0.4, 1.0], p=[0.15, 0.35, 0.5])  # clean, usual, or poor
        speckle_size = level * 0.35 * rng.random() * (rng.random() < 0.65)
        field, phase, weight = self._cells(pupil, aperture, speckle_size)

        field = field * (1 + level * self._fixed_fringes(aperture))
        # Speckle from behind the cells multiplies their field, and stray light adds to it.
        carrier = field if rng.random() < 0.6 else 1
        coarseness = log_uniform(rng, 0.3, 2.2)
        speckle = self._noise(self._blur_gain(coarseness) * (pupil if rng.random() < 0.4 else 1))
        field = field + carrier * speckle_size / max(1, coarseness / 1.3) * speckle
        camera_noise = 0.003 + level * log_uniform(rng, 0.01 if speckle_size else 0.06, 0.3)
        field = field + camera_noise * self._noise(np.ones_like(passed))
        field = fft.ifft2(fft.fft2(field) * passed)

        # The network passes on what is left of the background, and a fit removes it afterwards.
        background = self._background()
        unwrapped = phase + np.angle(field * phasor(-phase)) + background
        field = np.abs(field) * self._illumination(level) + 1j * unwrapped
        inside = (slice(_MARGIN_PX, -_MARGIN_PX),) * 2
        return (
            field[inside].astype(np.complex64),
            (phase + background)[inside].astype(np.float32),
            weight[inside].astype(np.float32),
        )

    def _cells(
        self, pupil: np.ndarray, aperture: float, speckle_size: float
    ) -> tuple[np.ndarray, ...]:
        """Two groups of cells, each at its own depth."""
        rng = self._rng
        radius = max(rng.uniform(5**0.5, (0.45 * self._size) ** 0.5) ** 2, 2 / aperture)
        layers = self._halved(cell_layers(rng, 2 * self._padded, 2 * radius, aperture / 2))
        layers *= 1 + log_uniform(rng, 0.0005, 0.06) * self._grain(log_uniform(rng, 0.7, 5))
        softness = 0.1 if rng.random() < 0.55 else max(0.4, radius * log_uniform(rng, 0.01, 0.12))
        layers = self._filtered(layers, self._blur_gain(softness))

        depth_of_field = 5 * (0.5 / aperture) ** 1.5 + 0.03 * radius**2
        # Speckle misleads the search for the focus.
        spread = depth_of_field * log_uniform(rng, 0.01, 0.4) * (1 + 10 * speckle_size)
        defocus, far = spread * rng.normal(), rng.random() < 0.1
        fields, phase, weight = 1, 0, np.ones_like(self._f2)
        for number, layer in enumerate(layers):
            if number and not layer.any():
                break
            stays_blurred = bool(number) and far  # too far to focus: its blur is the target
            if stays_blurred:
                layer = layer * min(1, 3 / layer.max())
                defocus = depth_of_field * rng.uniform(3, 9) * rng.choice([-1, 1])
            elif number:
                defocus += 0.4 * spread * rng.normal()
            spectrum = fft.fft2(self._exit_field(layer)) * pupil
            kernel = phasor(np.float32(-math.pi * defocus) * self._f2)
            seen = fft.ifft2(spectrum * kernel)
            wanted = seen if stays_blurred else fft.ifft2(spectrum)
            # The filtered phase is near the filtered field's phase, and gives its whole turns.
            rough = self._filtered(layer, pupil * (kernel.real if stays_blurred else 1))
            phase = phase + rough + np.angle(wanted * phasor(-rough))
            weight *= (2 * np.abs(wanted)).clip(0.3, 1)
            fields = fields * seen
        return np.asarray(fields), np.asarray(phase), weight

    def _exit_field(self, phase: np.ndarray) -> np.ndarray:
        """A thick cell is never quite a phase object: it absorbs a little, and has a dark rim."""
        rng = self._rng
        ring = self._filtered(phase, self._blur_gain(0.7) - self._blur_gain(1.6))
        absorption = rng.choice([0, 0.05, 0.25], p=[0.45, 0.48, 0.07]) * rng.random()
        fade = absorption * phase + (rng.random() < 0.55) * rng.uniform(-0.05, 0.5) * np.abs(ring)
        grain = log_uniform(rng, 0.002, 0.12) * self._grain(log_uniform(rng, 0.5, 2))
        return np.exp(grain * phase.clip(0, 1) - np.minimum(fade, 1.5)) * phasor(phase)

    def _fixed_fringes(self, aperture: float) -> np.ndarray:
        """Stray reflections from cover glasses, and rings around dust that is far out of focus."""
        rng, total = self._rng, np.zeros(self._f2.shape, np.complex64)
        for _ in range(rng.integers(1, 4) * (rng.random() < 0.25)):
            frequency, turn = log_uniform(rng, 0.05, aperture), rng.uniform(0, 2 * math.pi)
            along = self._y * math.sin(turn) + self._x * math.cos(turn)
            bend = rng.normal() / 400 * (self._y**2 + self._x**2)
            wave = phasor(2 * math.pi * frequency * (along + bend) + rng.uniform(0, 7))
            total += rng.uniform(0.02, 0.16) * wave
        for _ in range(rng.integers(1, 4) * (rng.random() < 0.2)):
            y, x = (self._size * rng.uniform(-0.6, 0.6) for _ in range(2))
            squared, distance = (self._y - y) ** 2 + (self._x - x) ** 2, log_uniform(rng, 15, 200)
            rings = phasor(rng.choice([-1, 1]) * math.pi * squared / distance + rng.uniform(0, 7))
            total += (
                rng.uniform(0.04, 0.3) * rings * np.exp(-squared / (0.6 * aperture * distance) ** 2)
            )
        return total

    def _background(self) -> np.ndarray:
        rng = self._rng
        y, x = self._y / self._size * 2, self._x / self._size * 2
        terms = (1.5, y, x, y * y / 2, x * x / 2, x * y / 2, self._grain(12) / 2)
        return np.asarray(log_uniform(rng, 0.002, 0.05) * sum(rng.normal() * t for t in terms))

    def _illumination(self, level: float) -> np.ndarray:
        rng = self._rng
        blotches = level * 0.15 * rng.random() ** 3 * self._grain(log_uniform(rng, 2, 12))
        return np.exp(log_uniform(rng, 0.01, 0.2) * rng.normal() + self._background() + blotches)

    def _noise(self, gain: np.ndarray) -> np.ndarray:
        """Complex noise with this spectrum, and a standard deviation of 1 in each part."""
        white = self._rng.standard_normal((*gain.shape, 2), np.float32).view(np.complex64)[..., 0]
        return fft.ifft2(white * gain, norm="ortho") / np.sqrt(np.mean(gain**2))

    def _grain(self, sigma: float) -> np.ndarray:
        return self._noise(self._blur_gain(sigma)).real

    def _blur_gain(self, sigma: float) -> np.ndarray:
        return np.exp(np.maximum(-2 * math.pi**2 * sigma**2 * self._f2, -30))

    def _halved(self, images: np.ndarray) -> np.ndarray:
        """From the grid of twice the resolution, on which sharp rims are drawn without steps."""
        half = self._padded // 2
        spectra = fft.rfft2(images)[:, np.r_[:half, -half:0], : half + 1]
        return fft.irfft2(spectra) / 4

    def _filtered(self, images: np.ndarray, gain: np.ndarray) -> np.ndarray:
        return fft.irfft2(fft.rfft2(images) * gain[:, : self._padded // 2 + 1])
