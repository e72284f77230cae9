"""Remove the straight fringes that reflections in a cover glass add to a whole frame."""

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.inline.crop import resized

_SMALLEST_PX = 96
_TILES = 8  # along each side
_MIN_AMPLITUDE = 0.01  # of the light
_MAX_FRINGE_SETS = 3


def without_fringes(hologram: np.ndarray) -> np.ndarray:
    """A hologram whose background is 1, divided by its fringes if it has any."""
    for _ in range(_MAX_FRINGE_SETS if min(hologram.shape) >= _SMALLEST_PX else 0):
        contrast = hologram - 1
        fy, fx = _strongest_wave(contrast)
        amplitudes = _tile_amplitudes(contrast, fy, fx)
        # An organism's rings are in a few tiles only, a crowd's run in all directions, and the
        # fringes along a filament grow finer with the distance from it.
        low, high = np.quantile(np.abs(amplitudes), [0.25, 0.75])
        others = (fx, -fy), (0.6 * fy, 0.6 * fx)
        if low < max(_MIN_AMPLITUDE, 0.6 * high) or any(
            np.median(np.abs(_tile_amplitudes(contrast, *other))) > 0.4 * low for other in others
        ):
            break
        # The spectrum's bins are coarse. Refine them by the phase change from tile to tile.
        fy, fx = (
            f + float(np.angle(np.vdot(tiles[1:-2], tiles[2:-1]))) * _TILES / (2 * np.pi * n)
            for f, tiles, n in zip(
                (fy, fx), (amplitudes, amplitudes.T), hologram.shape, strict=True
            )
        )
        amplitudes = _tile_amplitudes(contrast, fy, fx)
        y, x = (np.arange(n) for n in hologram.shape)
        wave = np.outer(phasor(2 * np.pi * (fy * y % 1)), phasor(2 * np.pi * (fx * x % 1)))
        fringes = (resized(amplitudes, list(hologram.shape)) * wave).real
        hologram = hologram / np.maximum(1 + fringes, 0.2)
    return hologram


def _strongest_wave(contrast: np.ndarray) -> tuple[float, float]:
    """The strongest frequency `(fy, fx)`, in cycles per pixel.

    Periods longer than a tile are ignored, and so is the pattern of a Bayer mosaic.
    """
    size = [scipy.fft.next_fast_len(n, True) for n in contrast.shape]
    power = np.abs(scipy.fft.rfft2(contrast, size))
    fy, fx = scipy.fft.fftfreq(size[0]), scipy.fft.rfftfreq(size[1])
    slow = (np.abs(f) * n < _TILES for f, n in zip((fy, fx), contrast.shape, strict=True))
    power[np.ix_(*slow)] = power[np.abs(fy) > 0.45] = power[:, fx > 0.45] = 0
    row, column = np.unravel_index(power.argmax(), power.shape)
    return float(fy[row]), float(fx[column])


def _tile_amplitudes(contrast: np.ndarray, fy: float, fx: float) -> np.ndarray:
    """This wave's amplitude and phase around the middle of each tile."""
    weights = []
    for f, n in zip((fy, fx), contrast.shape, strict=True):
        places = np.arange(n)
        apart = (places + 0.5) * _TILES / n - np.arange(0.5, _TILES)[:, None]
        window = np.exp(-2 * apart**2) * np.minimum(np.minimum(places, places[::-1]) + 0.5, n / 32)
        window /= window.sum(axis=1, keepdims=True)
        weights.append((window * phasor(-2 * np.pi * (f * places % 1))).astype(np.complex64))
    down, across = weights
    return 2 * (down.real @ contrast + 1j * (down.imag @ contrast)) @ across.T
