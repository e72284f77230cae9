"""Find the field of a channel's straight walls in one frame, so that they need no reference."""

import numpy as np
from scipy import ndimage

from napari_holotomo.core.arrays import phasor

_PIECES = 6  # a wall looks the same in nearly all pieces of its length, and a cell in few
_LEAST_STEP = 0.12  # of the field, from one pixel to the next
_MAX_TILT = 0.2  # pixels across for each pixel along
_MARGIN_PX = 6


def wall_field(field: np.ndarray) -> np.ndarray | None:
    """The factor that walls put on a `(y, x)` field. None if no wall runs from edge to edge."""
    if (along_x := _along_x(field)) is not None:
        return along_x
    along_y = _along_x(field.T)
    return None if along_y is None else along_y.T


def _along_x(field: np.ndarray) -> np.ndarray | None:
    height, width = field.shape
    field = np.multiply(field, 1 / np.quantile(np.abs(field[::3, ::3]), 0.85), order="C")
    steps = np.diff(field, axis=0) * field[:-1].conj()  # the same whatever the background's phase
    sharp = steps - ndimage.uniform_filter1d(steps, 15, axis=0)
    sharp[:3] = sharp[-3:] = 0  # the frame's own edges
    if np.abs(ndimage.uniform_filter1d(sharp, 5, axis=1)).max(axis=0).min() < _LEAST_STEP:
        return None
    y, x = np.arange(height - 1)[:, None], np.arange(width) - (width - 1) / 2

    # Shearing the rows is a phase ramp in their spectra, so any tilt is one sum.
    every = max(1, width // 40)
    spectra, frequency = np.fft.fft(sharp[:, ::every], axis=0), np.fft.fftfreq(height - 1)[:, None]

    def best_of(first: float, step: float, count: int) -> tuple[float, np.ndarray]:
        """The tilt at which the columns add up best, and the spectrum of their mean."""
        ramp = 2 * np.pi * frequency * x[::every]
        sheared, further, means = spectra * phasor(first * ramp), phasor(step * ramp), []
        weights = np.full(spectra.shape[1], 1 / spectra.shape[1], spectra.dtype)
        for _ in range(count):
            means.append(sheared @ weights)
            sheared *= further
        best = int(np.argmax(np.linalg.norm(means, axis=1)))
        return first + best * step, means[best]

    tilt, _ = best_of(-_MAX_TILT, 1.5 / width, int(2 * _MAX_TILT * width / 1.5) + 1)
    tilt, mean = best_of(tilt - 1 / width, 0.1 / width, 21)
    if np.abs(np.fft.ifft(mean)).max() < _LEAST_STEP / 2:
        return None
    sheared = y + tilt * x
    straight = _between_rows(sharp, sheared)
    pieces = np.array([part.mean(axis=1) for part in np.array_split(straight, _PIECES, axis=1)])
    usual = _median(pieces, axis=0)
    alike = (np.abs(pieces - usual) < 0.35 * np.abs(usual)).sum(axis=0) >= _PIECES - 1
    walls = alike & (np.abs(usual) > _LEAST_STEP)
    # A row of cells is alike in its pieces too, but not within them.
    unevenness = np.median(np.abs(straight[walls] - usual[walls, None]), axis=1)
    walls[walls.copy()] = unevenness < 0.3 * np.abs(usual[walls])
    if not walls.any():
        return None
    near = ndimage.binary_dilation(walls, iterations=_MARGIN_PX)
    places = np.broadcast_arrays(sheared, np.arange(width))
    rows = ndimage.map_coordinates(field, places, order=5, mode="nearest")
    turn = np.angle(np.sum(rows[1:] * rows[:-1].conj(), axis=1))
    for (zone,) in ndimage.find_objects(ndimage.label(near)[0]):
        # The profile that all columns share; it runs on through a wall's dark line.
        profile = np.linalg.svd(rows[zone], full_matrices=False)[0][:, 0]
        turn[zone.start : zone.stop - 1] = np.angle(profile[1:] * profile[:-1].conj())
    if (beside := ~near[:-1]).any():  # the smooth background's slope is left to its own fit
        slope = np.polyfit(y[:-1, 0][beside], turn[beside], 1)
        turn = (turn - np.polyval(slope, y[:-1, 0])) * ~beside
    size = np.interp(y[:, 0], y[near, 0], np.median(np.abs(rows[near]), axis=1))
    factor = size * phasor(np.append(0, np.cumsum(turn)))
    at = np.arange(height)[:, None] - tilt * x
    return ndimage.map_coordinates(factor, [at], order=5, mode="nearest").astype(np.complex64)


def _between_rows(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each column's values at its own `y`, by linear interpolation."""
    height, width = values.shape
    y = np.clip(y, 0, height - 1)
    row = np.minimum(y.astype(int), height - 2)
    at = row * width + np.arange(width)
    above = values.take(at)
    return above + (y - row).astype(np.float32) * (values.take(at + width) - above)


def _median(values: np.ndarray, axis: int) -> np.ndarray:
    return np.median(values.real, axis=axis) + 1j * np.median(values.imag, axis=axis)
