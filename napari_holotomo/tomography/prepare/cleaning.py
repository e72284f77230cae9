"""Cleaning phase maps before they are inverted, and refusing those that cannot be."""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.tomography.errors import TOO_FAINT
from napari_holotomo.tomography.filters import gaussian_matrix, separable

_CROSS = ndimage.generate_binary_structure(2, 1)


def check_unwrapped(phase: np.ndarray, first_frame: int) -> None:
    """Wrapped phase spans one turn at most, and leaps across nearly all of it."""
    span = np.ptp(phase, axis=(1, 2))
    for frame in np.flatnonzero((span > 1.5 * np.pi) & (span < 2.2 * np.pi)):
        if np.count_nonzero(np.abs(np.diff(phase[frame])) > 1.5 * np.pi) >= 8:
            raise HolotomoError(
                f"The phase of frame {first_frame + frame} is still wrapped: it jumps by 2π. "
                "Unwrap the maps, or start from the holograms.",
                status="the phase is wrapped",
            )


def background(phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The offset and tilt that each map's border shows: a column and a row, to be added."""
    _, height, width = phase.shape
    y, x = np.linspace(-1, 1, height, dtype="f4"), np.linspace(-1, 1, width, dtype="f4")
    rows, columns = np.nonzero(_border((height, width), 1))
    basis = np.stack([np.ones(len(rows), np.float32), y[rows], x[columns]])
    products = (basis[:, None] * basis).reshape(9, -1).T
    border = _on_the_border(phase, 1)
    plane = _medians(border) * np.array([1, 0, 0], np.float32)
    for _ in range(3):
        residual = border - plane @ basis
        scale = 6 * _medians(np.abs(residual)) + 1e-9
        weights = (1 - np.minimum(np.abs(residual) / scale, 1) ** 2) ** 2
        gram = (weights @ products).reshape(-1, 3, 3) + 1e-3 * np.eye(3)
        plane += np.linalg.solve(gram, ((weights * residual) @ basis.T)[..., None])[..., 0]
    offset, tilt_y, tilt_x = plane.T[..., None, None]
    return offset + tilt_y * y[:, None], tilt_x * x


def beam_levels(amplitude: np.ndarray) -> np.ndarray:
    """The empty beam's amplitude in each view, as `(view, 1, 1)`."""
    return np.maximum(_medians(_on_the_border(amplitude, 1)), 1e-30)[..., None]


def box_mean(maps: np.ndarray, width_px: int) -> np.ndarray:
    """SciPy's `uniform_filter` on each map, but several times faster."""
    return separable(maps, [_box_matrix(size, width_px) for size in maps.shape[1:]])


@lru_cache(16)
def _box_matrix(size: int, width_px: int) -> np.ndarray:
    sums = ndimage.correlate1d(np.eye(size, dtype=np.float32), np.ones(width_px), axis=0)
    return sums / width_px


def heaviest_parts(mask: np.ndarray, weights: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """In each image of a stack, the connected part of `mask` that has the most weight."""
    # One tall picture, with an empty row after each image, is labelled fastest.
    tall = np.pad(mask, ((0, 0), (0, 1), (0, 0)))
    labels = ndimage.label(tall.reshape(-1, tall.shape[2]), neighbours)[0].reshape(tall.shape)
    chosen = np.maximum.accumulate(labels.max(axis=(1, 2)))  # the numbers rise from image to image
    firsts, labels = np.append(0, chosen[:-1]) + 1, labels[:, :-1]
    for image in np.flatnonzero(chosen > firsts):
        inside = mask[image]
        masses = np.bincount(labels[image][inside] - firsts[image], weights[image][inside])
        chosen[image] = firsts[image] + masses.argmax()
    return mask & (labels == chosen[:, None, None])


def beside_the_cell(phase: np.ndarray) -> np.ndarray | None:
    """A mask of what lies beside the cell and does not turn, or None. Refuses empty views."""
    step = max(1, min(phase.shape[1:]) // 48)
    along_y, along_x = (gaussian_matrix(size, max(step, 1.5), step) for size in phase.shape[1:])
    small = separable(phase, [along_y, along_x])
    if np.median(small.max(axis=(1, 2))) < -np.median(small.min(axis=(1, 2))):
        small = -small
    peaks = small.max(axis=(1, 2))
    # The quietest of the border, since a large cell reaches the middle of each side.
    border = np.sort(np.abs(_on_the_border(small, 3)), axis=None)
    noise = border[int(0.4 * len(border))] / 0.524
    if (usual := np.median(peaks)) < max(6 * noise, 1e-3):
        raise HolotomoError(
            "The phase maps show no cell: nothing stands out from the background. "
            "Give a series of one cell, with some empty medium around it.",
            status=TOO_FAINT,
        )
    y, x = ((np.arange(size) - (size - 1) / 2) / size for size in small.shape[1:])
    central = np.exp(-(y[:, None] ** 2 + x**2) / 0.1, dtype=np.float32)
    above = small > np.maximum(0.1 * np.minimum(peaks, usual), 3 * noise)[:, None, None]
    cell = heaviest_parts(above, small * central, _CROSS)
    beside, erased = above & ~cell, None
    # Whatever turns with the cell passes behind it, so the cell alone would seem to change mass.
    if beside.any() and _mass_spread(small * cell) < _mass_spread(small * (cell | beside)) + 0.003:
        rough = (box_mean(beside, 7) > 0) & (box_mean(cell, 3) == 0)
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
    sections = [np.abs(maps @ np.ones(maps.shape[2], np.float32)) for maps in (phase, phase.mT)]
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


def _medians(rows: np.ndarray) -> np.ndarray:
    """As a column. Sorting is several times faster than `np.median`."""
    ordered, count = np.sort(rows), rows.shape[1]
    return (ordered[:, (count - 1) // 2, None] + ordered[:, count // 2, None]) / 2


def _on_the_border(maps: np.ndarray, width_px: int) -> np.ndarray:
    return maps.reshape(len(maps), -1).take(np.flatnonzero(_border(maps.shape[1:], width_px)), 1)


def _border(shape: tuple[int, ...], width_px: int) -> np.ndarray:
    border = np.ones(shape, bool)
    border[width_px:-width_px, width_px:-width_px] = False
    return border
