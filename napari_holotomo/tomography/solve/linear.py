"""The volume that fits views in any poses, to first order in its contrast.

Where the views leave gaps in the spectrum, they are filled by what cells have in common: no part
is thinner than the medium, and the index is even over most of the cell (total variation).
"""

from functools import partial, reduce
from itertools import pairwise
from operator import call, iadd

import numpy as np

from napari_holotomo.core.arrays import Array, constant, namespace
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import CORES, on_all_cores
from napari_holotomo.learning.device import Device
from napari_holotomo.tomography.blocks import blocks
from napari_holotomo.tomography.filters import blur, robust_sd
from napari_holotomo.tomography.solve.constraint import dip_below_medium, typical_contrast
from napari_holotomo.tomography.solve.gridding import hartley_matrix
from napari_holotomo.tomography.solve.spectra import Caps

_STEP = np.float32(1 / 1.3)  # the weighted normal operator's eigenvalues reach about 1.3
_PADDING = 1.5  # with less, a point's spread would not reach across the cell, and the mass is off
_DENOISING_STEPS = 4  # each costs a tenth of a convolution
_LEAST_PLANES = 28  # that are worth a core of their own


class LinearSolver:
    """Weighted least squares by FISTA. Each step is one convolution, however many the views."""

    def __init__(self, caps: Caps, device: Device) -> None:
        self.caps, self.device, size = caps, device, caps.size
        self.period = int(_PADDING * size) | 1
        self.transfer: Array = None  # made beside the first back-propagation, on another core
        squares = (np.arange(size) - (size - 1) / 2) ** 2
        self.ball = squares[:, None, None] < (size / 2) ** 2 - squares[:, None] - squares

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
        volume = ahead = denoise(target) if start is None else start
        for step in range(steps):
            moved = target - self._normal(ahead)
            moved *= _STEP
            moved += ahead
            previous, volume = volume, denoise(moved)
            ahead = np.subtract(volume, previous, out=moved)
            ahead *= np.float32(step / (step + 3))
            ahead += volume
            progress(step + 1, steps)
        # Both priors move a little mass. Give back whatever the views show at coarse scales.
        return volume + blur(target - self._normal(volume), 2.0)

    def _back_propagate(self, values: np.ndarray) -> np.ndarray:
        if self.transfer is not None:
            return self.caps.back_propagate(values)
        _ = self.caps.weights  # which both threads need
        jobs = partial(self.caps.back_propagate, values), partial(self.caps.transfer, self.period)
        volume, transfer = on_all_cores(call, jobs)
        self.transfer = self.device.put(transfer)
        return volume

    def _normal(self, volume: np.ndarray) -> np.ndarray:
        """The volume's views, propagated back: a convolution, by Hartley transforms."""
        from napari_holotomo.tomography.solve import kernels

        size, cube = len(volume), self.device.put(kernels.mix_mirrors(volume))
        xp, waves = namespace(cube), constant(hartley_matrix(self.period, size), cube)
        middle = self.period // 2

        def filtered(slab: slice) -> Array:
            along_z = xp.reshape(waves[slab] @ xp.reshape(cube, (size, -1)), (-1, size, size))
            for planes in blocks((len(along_z), self.period, self.period), self.device):
                first, end = slab.start + planes.start, slab.start + planes.stop
                # The views fill only a ball of the spectrum, so its corners are left out.
                lowest_z = max(first - middle, middle - end + 1, 0)
                reach = min(int(np.sqrt((middle + 2) ** 2 - lowest_z**2)), middle)
                kept = slice(middle - reach, middle + reach + 1)
                spectra = xp.reshape(waves[kept] @ along_z[planes], (-1, size)) @ waves[kept].T
                transfer = self.transfer[first:end, kept, kept]
                spectra = xp.reshape(spectra, transfer.shape)
                spectra *= transfer
                rows = xp.reshape(spectra, (-1, transfer.shape[2])) @ waves[kept]
                along_z[planes] = waves[kept].T @ xp.reshape(rows, (end - first, -1, size))
            return waves[slab].T @ xp.reshape(along_z, (-1, size * size))

        parts = max(min(CORES, self.period // _LEAST_PLANES), 1) if self.device.is_numpy else 1
        ends = [self.period * part // parts for part in range(parts + 1)]
        result = reduce(iadd, on_all_cores(filtered, [slice(*pair) for pair in pairwise(ends)]))
        result = kernels.mix_mirrors(self.device.get(result).reshape(volume.shape))
        result *= self.ball
        return result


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
        for _ in range(_DENOISING_STEPS):
            kernels.add_divergence(volume, self.flux, self.lowest, result)
            kernels.add_gradient(result, np.float32(1 / 6.5), self.weight, self.flux)
        kernels.add_divergence(volume, self.flux, self.lowest, result)
        return result
