"""Putting a rolling cell's centre in the middle of its maps, and its roll axis upright.

The axis is given by its tilt: the angle from the image's y axis towards its x axis.
"""

import numpy as np
from scipy import fft, ndimage, optimize

from napari_holotomo.tomography.filters import gaussian_matrix, separable

_SMALL_PX = 44


def shrink(phase: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Small, smooth maps, with the y and x of their pixels from the centre of the originals."""
    step = max(1, round(min(phase.shape[1:]) / _SMALL_PX))
    matrices = [gaussian_matrix(size, max(0.8 * step, 1.0), step) for size in phase.shape[1:]]
    y, x = (np.linspace(-1, 1, len(m)) * (m.shape[1] - 1) / 2 for m in matrices)
    return separable(phase, matrices), y, x


def centres_px(phase: np.ndarray) -> np.ndarray:
    """Each map's centre of mass `(frame, 2)`, from the map's centre.

    It is the projection of the cell's own, so a cell that is centred on it rolls about it.
    """
    small, y, x = shrink(phase)
    small *= np.sign(small.sum())
    peak = np.median(small.max(axis=(1, 2)))
    # A soft window well outside the rim keeps out the background without cutting into the cell.
    body = ndimage.uniform_filter((small > 0.15 * peak).astype(np.float32), (0, 7, 7))
    small *= np.minimum(6 * body, 1)
    total = small.sum(axis=(1, 2), dtype=float)
    return np.column_stack([small.sum(axis=2) @ y, small.sum(axis=1) @ x]) / total[:, None]


def centre_closely(field: np.ndarray) -> np.ndarray:
    """Complex maps centred on their cell, and without the empty field far around it."""
    centres = centres_px(field.real)
    small, y, x = shrink(field.real)
    seen = np.abs(small) > 0.1 * np.median(np.abs(small).max(axis=(1, 2)))
    frames, rows, columns = np.nonzero(seen)
    reach = np.hypot(y[rows] - centres[frames, 0], x[columns] - centres[frames, 1]).max()
    shape = np.array(field.shape[1:])
    margins = np.maximum(shape - (2.5 * reach + 12), 0).astype(int) // 2
    if not margins.all():
        return shift(field, -centres)
    steps = np.clip(np.round(centres).astype(int), -margins, margins)
    height, width = shape - 2 * margins
    close = [
        f[y : y + height, x : x + width] for f, (y, x) in zip(field, margins + steps, strict=True)
    ]
    return shift(np.stack(close), steps - centres)


def shift(field: np.ndarray, by_px: np.ndarray) -> np.ndarray:
    """Complex `(frame, y, x)` maps whose background is 0, each moved by its own `(y, x)`."""
    for axis in (1, 2):
        field = _slide(field, by_px[:, axis - 1, None, None], axis)
    return field


def upright(field: np.ndarray, tilt: float) -> np.ndarray:
    """The maps turned by three shears, so that an axis of this small tilt becomes y."""
    y, x = (np.arange(size) - (size - 1) / 2 for size in field.shape[1:])
    along_x = -np.tan(tilt / 2) * y[None, :, None]
    field = _slide(field, along_x, 2)
    return _slide(_slide(field, np.sin(tilt) * x[None, None, :], 1), along_x, 2)


def find_tilt(
    small: np.ndarray, y: np.ndarray, x: np.ndarray, radius_px: float, near: str | None
) -> float:
    """The roll axis of centred maps, from −π/4 to 3π/4, or only near the "y" or "x" axis.

    Rolling moves no mass along the axis, so the spectrum along that line never changes.
    """
    changes = (small - small.mean(axis=0)).reshape(len(small), -1)
    sample = changes[:: -(-len(changes) // 120)]
    mixes = np.linalg.eigh(sample @ sample.T)[1]
    modes = (mixes[:, -8:].T @ sample).reshape(-1, len(y), len(x))
    frequencies = np.arange(1, 9) / radius_px

    def change(tilts: np.ndarray) -> np.ndarray:
        ky, kx = (np.outer(f(tilts), frequencies).reshape(-1, 1) for f in (np.cos, np.sin))
        lines = ((np.exp(1j * ky * y) @ modes) * np.exp(1j * kx * x)).sum(axis=2)
        return (np.abs(lines) ** 2).sum(axis=0).reshape(len(tilts), -1)

    tilts = np.radians(np.arange(-45, 135, 3.0))
    scan = change(tilts)
    weights = 1 / (scan.mean(axis=0) + 1e-30)
    allowed = (near is None) | ((tilts < np.pi / 4) == (near == "y"))
    best = tilts[allowed][np.argmin(scan[allowed] @ weights)]
    bounds = best + np.radians([-3, 3])
    found = optimize.minimize_scalar(
        lambda tilt: change(np.array([tilt]))[0] @ weights, bounds=bounds, options={"xatol": 1e-3}
    )
    # A smooth cell hardly tells a few degrees apart, so a tilt must fit clearly better than none.
    straight = np.pi / 2 * round(best / (np.pi / 2))
    return float(
        found.x if change(np.array([straight]))[0] @ weights > 1.5 * found.fun else straight
    )


def _slide(field: np.ndarray, amounts: np.ndarray, axis: int) -> np.ndarray:
    size = field.shape[axis]
    length = fft.next_fast_len(size + int(np.abs(amounts).max()) + 2)
    turns = 2 * np.pi * fft.fftfreq(length).reshape((-1, 1) if axis == 1 else -1)
    spectrum = fft.fft(field, length, axis=axis, workers=-1)
    spectrum *= np.exp(-1j * turns * amounts).astype(np.complex64)
    moved = fft.ifft(spectrum, axis=axis, workers=-1, overwrite_x=True)
    return moved[:, :size] if axis == 1 else moved[:, :, :size]
