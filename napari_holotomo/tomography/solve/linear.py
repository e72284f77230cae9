"""The volume that fits views in any poses, to first order in its contrast.

Where the views leave gaps in the spectrum, they are filled by what cells have in common: no part
is thinner than the medium, and the index is even over most of the cell (total variation).
"""

import numpy as np
from scipy import fft

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.tomography.filters import blur, robust_sd
from napari_holotomo.tomography.solve.constraint import dip_below_medium, typical_contrast
from napari_holotomo.tomography.solve.spectra import Caps

_STEP = np.float32(1 / 1.3)  # the weighted normal operator's eigenvalues reach about 1.3


class LinearSolver:
    """Weighted least squares by FISTA. Each step is one convolution, however many the views."""

    def __init__(self, caps: Caps) -> None:
        self.caps, size = caps, caps.size
        self.padded = fft.next_fast_len(int(1.5 * size), real=True)
        self.transfer = fft.rfftn(caps.point_spread(self.padded), workers=-1).real
        squares = (np.arange(size) - (size - 1) / 2) ** 2
        self.ball = squares[:, None, None] + squares[:, None] + squares < (size / 2) ** 2

    def solve(
        self,
        field: np.ndarray,
        steps: int,
        smoothing: float = 0.0,
        start: np.ndarray | None = None,
        progress: Progress = no_progress,
    ) -> np.ndarray:
        """The phase delay of each voxel. `smoothing` is a share of the cell's typical contrast."""
        target = self.caps.back_propagate(field) * self.ball
        lowest = np.float32(-np.inf if dip_below_medium(target) else 0)
        if smoothing:  # noise that is left would be clipped at the medium, and become mass
            noise = robust_sd(np.diff(target[::2, ::2])[self.ball[::2, ::2, 1:]]) / np.sqrt(2)
            smoothing = max(smoothing * typical_contrast(np.abs(target)), 0.5 * noise)
        denoise = _Denoiser(target.shape, smoothing, lowest)
        volume = ahead = np.maximum(target, lowest) if start is None else start
        for step in range(steps):
            previous, volume = volume, denoise(ahead + _STEP * (target - self._normal(ahead)))
            ahead = volume + np.float32(step / (step + 3)) * (volume - previous)
            progress(step + 1, steps)
        # Both priors move a little mass. Give back whatever the views show at coarse scales.
        return volume + blur(target - self._normal(volume), 2.0)

    def _normal(self, volume: np.ndarray) -> np.ndarray:
        """The volume's views, propagated back. Axis by axis, no row of padding is transformed."""
        size, padded = len(volume), self.padded
        with fft.set_workers(-1 if size > 64 else 1):
            spectrum = fft.fft(fft.fft(fft.rfft(volume, padded, 2), padded, 1), padded, 0)
            spectrum *= self.transfer
            spectrum = fft.ifft(fft.ifft(spectrum, axis=0, overwrite_x=True)[:size], axis=1)
            return fft.irfft(spectrum[:, :size], padded, 2)[:, :, :size] * self.ball


class _Denoiser:
    """Total variation with a lower bound (Beck and Teboulle, 2009). Each call resumes the last."""

    def __init__(self, shape: tuple[int, ...], weight: float, lowest: np.float32) -> None:
        self.weight, self.lowest = np.float32(weight), lowest
        self.flux = np.zeros((3, *shape), np.float32)

    def __call__(self, volume: np.ndarray) -> np.ndarray:
        if not self.weight:
            return np.maximum(volume, self.lowest)
        for _ in range(2):
            level = self._denoised(volume) * np.float32(1 / 6.5)
            for axis, flux in enumerate(self.flux):
                flux.swapaxes(0, axis)[:-1] += np.diff(level, axis=axis).swapaxes(0, axis)
            length = np.sqrt(np.einsum("i...,i...", self.flux, self.flux))
            self.flux *= self.weight / np.maximum(length, self.weight)
        return self._denoised(volume)

    def _denoised(self, volume: np.ndarray) -> np.ndarray:
        result = volume + self.flux.sum(axis=0)
        for axis, flux in enumerate(self.flux):
            result.swapaxes(0, axis)[1:] -= flux.swapaxes(0, axis)[:-1]
        return np.maximum(result, self.lowest, out=result)
