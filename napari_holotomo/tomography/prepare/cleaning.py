"""Cleaning phase maps before they are inverted, and refusing those that cannot be."""

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.tomography.errors import TOO_FAINT
from napari_holotomo.tomography.filters import gaussian_matrix, separable

_NEIGHBOURS = ndimage.generate_binary_structure(2, 1)


def check_unwrapped(phase: np.ndarray) -> None:
    """Wrapped phase spans one turn at most, and leaps across nearly all of it."""
    span = np.ptp(phase, axis=(1, 2))
    for frame in np.flatnonzero((span > 1.5 * np.pi) & (span < 2.2 * np.pi)):
        if np.count_nonzero(np.abs(np.diff(phase[frame])) > 1.5 * np.pi) >= 8:
            raise HolotomoError(
                f"The phase of frame {frame} is still wrapped: it jumps by 2π. "
                "Unwrap the maps, or start from the holograms.",
                status="the phase is wrapped",
            )


def level_background(phase: np.ndarray) -> np.ndarray:
    """A copy of the maps without the offset and tilt that their borders show."""
    _, height, width = phase.shape
    y, x = np.linspace(-1, 1, height, dtype="f4"), np.linspace(-1, 1, width, dtype="f4")
    rows, columns = np.nonzero(_border((height, width), 1))
    border = phase[:, rows, columns].astype(float)
    basis = np.stack([np.ones(len(rows)), y[rows], x[columns]])
    plane = np.median(border, axis=1)[:, None] * [1.0, 0.0, 0.0]
    for _ in range(3):
        residual = border - plane @ basis
        scale = 6 * np.median(np.abs(residual), axis=1, keepdims=True) + 1e-9
        weighted = np.maximum(1 - (residual / scale) ** 2, 0)[:, None] ** 2 * basis
        plane += (np.linalg.pinv(weighted @ basis.T) @ (weighted @ residual[..., None]))[..., 0]
    offset, tilt_y, tilt_x = plane.astype(np.float32).T[..., None, None]
    levelled = phase - (offset + tilt_y * y[:, None])
    levelled -= tilt_x * x
    return levelled


def log_amplitude(amplitude: np.ndarray) -> np.ndarray:
    """In any unit, relative to the empty beam. The floor keeps dark pixels from dominating."""
    edges = amplitude[:, _border(amplitude.shape[1:], 1)]
    relative = amplitude / np.maximum(np.median(edges, axis=1), 1e-30)[:, None, None]
    return np.log(np.maximum(relative, 0.05, out=relative), out=relative)


def beside_the_cell(phase: np.ndarray) -> np.ndarray:
    """A mask of what lies beside the cell without turning with it. Refuses views with no cell."""
    step = max(1, min(phase.shape[1:]) // 48)
    along_y, along_x = (gaussian_matrix(size, max(step, 1.5), step) for size in phase.shape[1:])
    small = separable(phase, [along_y, along_x])
    if np.median(small.max(axis=(1, 2))) < -np.median(small.min(axis=(1, 2))):
        small = -small
    peaks = small.max(axis=(1, 2))
    # The quietest of the border, since a large cell reaches the middle of each side.
    noise = np.quantile(np.abs(small[:, _border(small.shape[1:], 3)]), 0.4) / 0.524
    if (usual := np.median(peaks)) < max(6 * noise, 1e-3):
        raise HolotomoError(
            "The phase maps show no cell: nothing stands out from the background. "
            "Give a series of one cell, with some empty medium around it.",
            status=TOO_FAINT,
        )
    y, x = ((np.arange(size) - (size - 1) / 2) / size for size in small.shape[1:])
    central = np.exp(-(y[:, None] ** 2 + x**2) / 0.1)
    above = small > np.maximum(0.1 * np.minimum(peaks, usual), 3 * noise)[:, None, None]
    cell = np.zeros(small.shape, bool)
    for frame, view in enumerate(small):
        labels, count = ndimage.label(above[frame], _NEIGHBOURS)
        masses = np.bincount(labels.ravel(), (view * central).ravel())[1:] if count > 1 else 0
        cell[frame] = labels == 1 + np.argmax(masses)
    beside = above & ~cell
    erased = np.zeros(phase.shape, bool)
    # Whatever turns with the cell passes behind it, so the cell alone would seem to change mass.
    if beside.any() and _mass_spread(small * cell) < _mass_spread(small * (cell | beside)) + 0.003:
        in_plane = np.ones((1, 3, 3), bool)
        rough = ndimage.binary_dilation(beside, in_plane, 3)
        rough &= ~ndimage.binary_dilation(cell, in_plane)
        erased = rough.take(along_y.argmax(axis=0), axis=1).take(along_x.argmax(axis=0), axis=2)
    small *= cell
    sums = small.sum(axis=(1, 2))
    if (empty := sums < 0.3 * np.median(sums)).any():
        raise HolotomoError(
            f"The cell is missing from frame {np.argmax(empty)} ({empty.sum()} of {len(empty)} "
            "frames in all). Leave out those frames and their angles.",
            status="missing from some frames",
        )
    return erased


def reaches_the_edge(phase: np.ndarray) -> bool:
    """Whether the edge of the maps cuts off over 1% of the cell, in more than a few views."""
    sections = [np.abs(phase.sum(axis=axis)) for axis in (1, 2)]
    at_the_edge = np.maximum(*(s[:, [0, -1]].max(axis=1) / s.max(axis=1) for s in sections))
    return bool(np.quantile(at_the_edge, 0.85) > 0.28)


def has_fringes(phase: np.ndarray) -> bool:
    """Does the phase undershoot just outside the cell, as a diffracted field's does?"""
    sample = phase[:: -(-len(phase) // 6)]
    smooth = ndimage.gaussian_filter(sample, (0, 1, 1))
    peak = float(smooth.flat[np.argmax(np.abs(smooth))])
    if peak == 0:
        return False
    rings = np.stack([ndimage.distance_transform_edt(view / peak < 0.15) for view in smooth])
    rings, values = np.rint(rings).astype(int).ravel(), sample.ravel() / peak
    counts = np.maximum(np.bincount(rings), 1)
    means = np.bincount(rings, values) / counts
    errors = np.sqrt(np.bincount(rings, (values - means[rings]) ** 2)) / counts
    return bool(((means + 4 * errors)[1:16] < -0.005).any())


def _mass_spread(maps: np.ndarray) -> float:
    sums = maps.sum(axis=(1, 2))
    return float(sums.std() / (sums.mean() + 1e-12))


def _border(shape: tuple[int, ...], width_px: int) -> np.ndarray:
    border = np.ones(shape, bool)
    border[width_px:-width_px, width_px:-width_px] = False
    return border
