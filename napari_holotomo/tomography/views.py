"""Making phase maps fit to invert, and refusing those that are not. The roll is about y."""

import numpy as np
from scipy import fft, ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.tomography.angles import gaps
from napari_holotomo.tomography.filters import gaussian_matrix, separable

_WIDEST_STEP = np.radians(4.1)


def check_unwrapped(phase: np.ndarray) -> None:
    """Wrapped phase spans one turn at most, and leaps across nearly all of it."""
    span = np.ptp(phase, axis=(1, 2))
    for frame in np.flatnonzero((span > 1.5 * np.pi) & (span < 2.2 * np.pi)):
        if np.count_nonzero(np.abs(np.diff(phase[frame])) > 1.5 * np.pi) >= 8:
            raise HolotomoError(
                f"The phase of frame {frame} is still wrapped: it jumps by 2π. "
                "Unwrap the maps, or start from the holograms."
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


def isolate_cell(phase: np.ndarray) -> np.ndarray:
    """Erase, in place, whatever lies beside the cell without rolling with it.

    Returns the cell's silhouettes: small, smooth, positive maps. Refuses views with no cell.
    """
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
            "Give a series of one cell, with some empty medium around it."
        )
    y, x = ((np.arange(size) - (size - 1) / 2) / size for size in small.shape[1:])
    central = np.exp(-(y[:, None] ** 2 + x**2) / 0.1)
    cell, beside = np.zeros((2, *small.shape), bool)
    for frame, view in enumerate(small):
        labels, count = ndimage.label(view > max(0.1 * min(peaks[frame], usual), 3 * noise))
        main = 1 + np.argmax(np.bincount(labels.ravel(), (view * central).ravel(), 2)[1:])
        cell[frame] = labels == main
        if count > 1:
            in_its_rows = np.unique(labels[cell[frame].any(axis=1)])
            beside[frame] = np.isin(labels, in_its_rows[in_its_rows > 0]) & ~cell[frame]
    # Whatever rolls with the cell passes behind it, so the cell alone would seem to change mass.
    if beside.any() and _unrest(small * cell) < _unrest(small * (cell | beside)) + 0.003:
        in_plane = np.ones((1, 3, 3), bool)
        erased = ndimage.binary_dilation(beside, in_plane, 3)
        erased &= ~ndimage.binary_dilation(cell, in_plane)
        phase[erased[:, along_y.argmax(axis=0)][:, :, along_x.argmax(axis=0)]] = 0
    small *= cell
    sums = small.sum(axis=(1, 2))
    if (empty := sums < 0.3 * np.median(sums)).any():
        raise HolotomoError(
            f"The cell is missing from frame {np.argmax(empty)} ({empty.sum()} of {len(empty)} "
            "frames in all). Leave out those frames and their angles."
        )
    return small


def rolls_the_other_way(outlines: np.ndarray) -> bool:
    """A roll about y keeps each row's sum; one about x keeps each column's."""

    def change(sums: np.ndarray) -> float:
        return float(np.median(np.abs(sums - np.median(sums, axis=0)).sum(axis=1) / sums.sum(1)))

    return change(outlines.sum(axis=2)) > max(0.02, 4 * change(outlines.sum(axis=1)))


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


def beam_agreement(phase: np.ndarray, log_amplitude: np.ndarray, angles: np.ndarray) -> float:
    """From −1 to 1: do the angles turn the way that the diffraction says?

    A feature behind the focus is darker than one before it, and they move opposite ways as the
    cell rolls. To first order, ∂(log amplitude)/∂x is proportional to −∇² ∂(phase)/∂θ.
    """
    step = max(1, min(phase.shape[1:]) // 64)
    along_y, along_x = (gaussian_matrix(size, 2.0 * step, step) for size in phase.shape[1:])
    order = np.argsort(angles % (2 * np.pi))
    turn = np.diff(angles[order] % (2 * np.pi))
    near = (turn > 1e-4) & (turn < 0.4)
    smooth_phase = separable(phase, [along_y, along_x])[order]
    slope = np.gradient(separable(log_amplitude, [along_y, along_x])[order], axis=2)
    slope = (slope[1:] + slope[:-1])[near].ravel()
    change = np.diff(smooth_phase, axis=0)[near]
    curvature = np.add(*(ndimage.correlate1d(change, [1, -2, 1], axis) for axis in (1, 2))).ravel()
    return -float(slope @ curvature) / (
        float(np.linalg.norm(slope)) * float(np.linalg.norm(curvature)) + 1e-12
    )


def bridge_gaps(
    field: np.ndarray, angles: np.ndarray, outlines: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Add views where they are sparse, blending the two neighbours about the cell's centre.

    `field` is phase + i log amplitude. Without this, few views draw streaks across the rim.
    """
    order, widths = gaps(angles)
    if widths.max() <= _WIDEST_STEP:
        return field, angles
    width = field.shape[2]
    columns = outlines.sum(axis=1)
    seen_at = columns @ np.linspace(-1, 1, columns.shape[1]) * (width - 1) / 2 / columns.sum(axis=1)
    x, z = np.linalg.lstsq(np.stack([np.cos(angles), np.sin(angles)], axis=1), seen_at)[0]
    length = fft.next_fast_len(2 * width)

    def shift(angle: float) -> np.ndarray:
        centre = x * np.cos(angle) + z * np.sin(angle)
        return np.exp(-2j * np.pi * fft.fftfreq(length) * centre).astype(np.complex64)

    def centred(view: int, angle: float) -> np.ndarray:
        # From behind, a view is mirrored and its defocus reversed.
        behind = np.cos(angles[view] - angle) < 0
        seen = field[view, :, ::-1].conj() if behind else field[view]
        return fft.fft(seen, length) / shift(angle)

    added, added_angles = [], []
    for first, second, gap in zip(order, np.roll(order, -1), widths, strict=True):
        steps = int(np.ceil(gap / _WIDEST_STEP))
        if steps > 1:
            start, end = centred(first, angles[first]), centred(second, angles[first] + gap)
            for part in (step / steps for step in range(1, steps)):
                added_angles.append(angles[first] + part * gap)
                blend = ((1 - part) * start + part * end) * shift(added_angles[-1])
                added.append(fft.ifft(blend)[:, :width])
    return np.concatenate([field, np.stack(added)]), np.append(angles, added_angles)


def _unrest(maps: np.ndarray) -> float:
    sums = maps.sum(axis=(1, 2))
    return float(sums.std() / (sums.mean() + 1e-12))


def _border(shape: tuple[int, ...], width_px: int) -> np.ndarray:
    border = np.ones(shape, bool)
    border[width_px:-width_px, width_px:-width_px] = False
    return border
