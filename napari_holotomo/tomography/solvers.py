"""Filtered back-projection and Rytov diffraction tomography, for a roll about y.

Both take views `(view, y, x)` and return the phase delay per voxel, float32 `(z, y, x)`, as deep
as the views are wide and centred on them.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import finufft
import numpy as np
from scipy import fft, sparse

from napari_holotomo.progress import Progress
from napari_holotomo.tomography.angles import view_weights

_CORES = min(os.cpu_count() or 1, 8)


def back_project(phase: np.ndarray, angles: np.ndarray, progress: Progress) -> np.ndarray:
    """Straight rays: ramp-filter each row, then one sparse product for each slab of depths."""
    views, height, width = phase.shape
    length = fft.next_fast_len(2 * width, real=True)
    spectrum = fft.rfft(phase, length, workers=_CORES)
    spectrum *= _ramp(length)[: length // 2 + 1]
    spectrum *= view_weights(angles).astype(np.float32)[:, None, None]
    rows = fft.irfft(spectrum, length, workers=_CORES).transpose(0, 2, 1).reshape(-1, height)
    del spectrum
    x = np.arange(width, dtype=np.float32) - (width - 1) / 2
    cos, sin = np.cos(angles).astype(np.float32), np.sin(angles).astype(np.float32)
    starts = np.arange(views, dtype=np.int32) * length
    volume = np.empty((width, height, width), np.float32)

    def slab(first: int) -> None:
        z = x[first : first + 4]
        place = (z[:, None, None] * sin + x[:, None] * cos + (width - 1) / 2).reshape(-1, views)
        left = np.floor(place)
        index = left.astype(np.int32)
        weights = np.hstack([1 - (place - left), place - left])
        columns = np.hstack([index % length + starts, (index + 1) % length + starts])
        pointers = np.arange(len(place) + 1, dtype=np.int32) * 2 * views
        matrix = sparse.csr_array(
            (weights.ravel(), columns.ravel(), pointers), shape=(len(place), len(rows))
        )
        volume[first : first + 4] = (matrix @ rows).reshape(-1, width, height).transpose(0, 2, 1)

    _on_all_cores(slab, range(0, width, 4), progress)
    return volume


def back_propagate(
    phase: np.ndarray,
    log_amplitude: np.ndarray,
    angles: np.ndarray,
    wavenumber_per_px: float,
    progress: Progress,
) -> np.ndarray:
    """Rytov: each view's spectrum lies on a cap of the Ewald sphere in the volume's spectrum.

    The roll leaves the frequency along y alone, so each such frequency is one small 2D
    non-uniform FFT. `wavenumber_per_px` is the light's in the medium; infinity flattens the caps.
    """
    _, height, width = phase.shape
    rows, length = fft.next_fast_len(height + height // 8, real=True), fft.next_fast_len(2 * width)
    ky, ku = 2 * np.pi * fft.rfftfreq(rows), 2 * np.pi * fft.fftfreq(length)
    passed = int(np.count_nonzero(ky < wavenumber_per_px))
    phase_y = fft.rfft(phase, rows, axis=1, workers=_CORES)
    amplitude_y = fft.rfft(log_amplitude, rows, axis=1, workers=_CORES)
    ramp = (_ramp(length) / length * np.exp(0.5j * (width - 1) * ku)).astype(np.complex64)
    weights = view_weights(angles).astype(np.float32)[:, None] / 2
    cos, sin = (f(angles).astype(np.float32)[:, None] for f in (np.cos, np.sin))
    off_grid = width // 2 - (width - 1) / 2  # the NUFFT's origin is a voxel; ours is the centre
    planes = np.zeros((width, len(ky), width), np.complex64)

    def plane(row: int) -> None:
        sine = np.hypot(ky[row], ku) / wavenumber_per_px
        kept = np.flatnonzero(sine < 1)
        along = (-np.hypot(ky[row], ku[kept]) * np.tan(np.arcsin(sine[kept]) / 2)).astype("f4")
        across = ku[kept].astype(np.float32)
        real, imaginary = (
            fft.fft(part[:, row], length)[:, kept] * ramp[kept] * weights
            for part in (phase_y, amplitude_y)
        )
        # The index is real, so each view also gives the mirror image of its cap.
        values = np.hstack([real - 1j * imaginary, real + 1j * imaginary])
        across, along = np.tile(across, 2), np.concatenate([along, -along])
        kz, kx = across * sin + along * cos, across * cos - along * sin
        if off_grid:
            shift = off_grid * (kz + kx)
            values *= np.cos(shift) + 1j * np.sin(shift)
        planes[:, row] = finufft.nufft2d1(
            kz.ravel(), kx.ravel(), values.ravel(), (width, width),
            eps=1e-3, nthreads=1, upsampfac=2.0, spread_sort=0,
        )  # fmt: skip

    _on_all_cores(plane, range(passed), progress)
    return np.ascontiguousarray(fft.irfft(planes, rows, axis=1, workers=_CORES)[:, :height])


def _ramp(length: int) -> np.ndarray:
    """|frequency|, from its kernel in space: sampling it directly would lose the mean."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    kernel[0] = 0.25
    return fft.fft(kernel).real.astype(np.float32)


def _on_all_cores(work: Callable[[int], None], items: Sequence[int], progress: Progress) -> None:
    pool = ThreadPoolExecutor(_CORES)
    try:
        for done, _ in enumerate(pool.map(work, items), 1):
            progress(done, len(items))
    finally:
        pool.shutdown(cancel_futures=True)
