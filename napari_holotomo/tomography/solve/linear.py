"""The volume that fits views in any poses, to first order in its contrast.

Where the views leave gaps in the spectrum, they are filled by what cells have in common: no part
is thinner than the medium, and the index is even over most of the cell (total variation).
"""

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import Array, fft_of
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import thread_pool
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.cores import in_blocks
from napari_holotomo.tomography.filters import blur, robust_sd
from napari_holotomo.tomography.solve.constraint import dip_below_medium, typical_contrast
from napari_holotomo.tomography.solve.spectra import Caps

_STEP = np.float32(1 / 1.3)  # the weighted normal operator's eigenvalues reach about 1.3


class LinearSolver:
    """Weighted least squares by FISTA. Each step is one convolution, however many the views."""

    def __init__(self, caps: Caps, device: Device) -> None:
        self.caps, self.device, size = caps, device, caps.size
        self.padded = fft.next_fast_len(int(1.5 * size), real=True)
        self.transfer: Array = None  # made beside the first back-propagation, on another core
        squares = (np.arange(size) - (size - 1) / 2) ** 2
        self.ball = squares[:, None, None] + squares[:, None] + squares < (size / 2) ** 2

    def solve(
        self,
        values: np.ndarray,
        steps: int,
        smoothing: float = 0.0,
        start: np.ndarray | None = None,
        progress: Progress = no_progress,
    ) -> np.ndarray:
        """The phase delay of each voxel, from `Caps.values`.

        `smoothing` is a share of the cell's typical contrast.
        """
        target = self._back_propagate(values) * self.ball
        lowest = np.float32(-np.inf if dip_below_medium(target) else 0)
        if smoothing:  # noise that is left would be clipped at the medium, and become mass
            noise = robust_sd(np.diff(target[::2, ::2])[self.ball[::2, ::2, 1:]]) / np.sqrt(2)
            smoothing = max(smoothing * typical_contrast(np.abs(target)), 0.5 * noise)
        denoise = _Denoiser(len(target), smoothing, lowest)
        volume = ahead = np.maximum(target, lowest) if start is None else start
        for step in range(steps):
            previous, volume = volume, denoise(ahead + _STEP * (target - self._normal(ahead)))
            ahead = volume + np.float32(step / (step + 3)) * (volume - previous)
            progress(step + 1, steps)
        # Both priors move a little mass. Give back whatever the views show at coarse scales.
        return volume + blur(target - self._normal(volume), 2.0)

    def _back_propagate(self, values: np.ndarray) -> np.ndarray:
        if self.transfer is not None:
            return self.caps.back_propagate(values)
        _ = self.caps.weights  # which both threads need
        with thread_pool(1) as pool:
            transfer = pool.submit(self.caps.transfer, self.padded)
            volume = self.caps.back_propagate(values)
            self.transfer = self.device.put(transfer.result())
        return volume

    def _normal(self, volume: np.ndarray) -> np.ndarray:
        """The volume's views, propagated back. Axis by axis, no row of padding is transformed."""
        size, padded, cube = len(volume), self.padded, self.device.put(volume)
        ffts = fft_of(cube)

        def filtered(planes: slice) -> Array:
            spectra = ffts.fft(ffts.fft(along_z[planes, ...], n=padded, axis=1), n=padded, axis=2)
            spectra *= self.transfer[planes, ...]
            return ffts.ifft(ffts.ifft(spectra, axis=2)[..., :size], axis=1)[:, :size, :]

        along_z = ffts.rfft(cube, n=padded, axis=0)
        result = ffts.irfft(in_blocks(filtered, self.transfer, self.device), n=padded, axis=0)
        return self.device.get(result[:size, ...]) * self.ball


class _Denoiser:
    """Total variation with a lower bound (Beck and Teboulle, 2009). Each call resumes the last."""

    def __init__(self, size: int, weight: float, lowest: np.float32) -> None:
        self.weight, self.lowest = np.float32(weight), lowest
        self.flux = np.zeros((3, size**3 + size**2), np.float32)

    def __call__(self, volume: np.ndarray) -> np.ndarray:
        from napari_holotomo.tomography.solve import kernels

        if not self.weight:
            return np.maximum(volume, self.lowest)
        volume, result = np.ascontiguousarray(volume), np.empty(volume.shape, np.float32)
        for _ in range(2):
            kernels.add_divergence(volume, self.flux, self.lowest, result)
            kernels.add_gradient(result, np.float32(1 / 6.5), self.weight, self.flux)
        kernels.add_divergence(volume, self.flux, self.lowest, result)
        return result
