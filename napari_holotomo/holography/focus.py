"""Autofocus by Tamura's coefficient: a cell's amplitude is flattest where it is in focus."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.holography.arrays import Array, like, namespace, to_numpy
from napari_holotomo.holography.propagate import Propagator

_WINDOW_PX = 320  # larger maps are focused on their busiest part
_SCAN_PLANES = 33
_FINEST_STEP = 1.5  # of defocus; the depth of field at the band's edge is about 4


@dataclass(frozen=True)
class Focus:
    """Where a frame is sharpest, and how far from there it still looks the same."""

    defocus: float
    tolerance: float


def reach(shape: tuple[int, ...]) -> float:
    """The defocus beyond which a cell's fringes spill out of the frame, and are lost."""
    return 6.0 * min(max(shape), _WINDOW_PX)


def contrast(amplitude: Array, where: Array | None = None) -> np.ndarray:
    """Variance over squared mean for each frame: the fourth power of Tamura's coefficient.

    It has the same minimum, and is a parabola near it.
    """
    xp = namespace(amplitude)
    values = xp.reshape(amplitude, (amplitude.shape[0], -1))
    if where is not None:
        values = xp.take(values, where, axis=1)
    mean = xp.mean(values, axis=1, keepdims=True)
    values = values - mean
    spread = to_numpy(xp.vecdot(values, values)) / values.shape[1]
    return spread / (to_numpy(mean)[:, 0] ** 2 + 1e-30)


class FocusSearch:
    """The search in one flattened `(y, x)` field."""

    def __init__(self, field: Array, propagator: Propagator) -> None:
        self._window = _busiest_window(field)
        field = field[self._window]
        if field.shape != propagator.shape:
            propagator = Propagator(field.shape, propagator.optics)
        self._propagator = propagator
        self._spectrum = propagator.spectrum(field[None, ...])
        self._reach = reach(field.shape)

    def scan(self) -> float:
        """Roughly, the deepest valley over the whole range, or 0 if there is none.

        The lowest value will not do: dust and walls are sharpest in focus, and fade with distance.
        """
        planes = self._reach * np.sinh(np.linspace(-3, 3, _SCAN_PLANES)) / np.sinh(3)
        values = np.concatenate([self._contrast(part) for part in np.array_split(planes, 5)])
        walls = np.minimum(np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1])
        depth = walls / (values + 1e-12)
        return float(planes[np.argmax(depth)]) if depth.max() > 1.02 else 0.0

    def refine(self, start: float, near_cells: np.ndarray) -> Focus:
        """Walk downhill from `start`, looking only at the cells' neighbourhood."""
        inside = np.flatnonzero(near_cells[self._window])
        where = like(inside, self._spectrum) if inside.size > 16 else None
        step = max(2 * _FINEST_STEP, abs(start) / 10)
        planes = start + step * np.array([-1.0, 0, 1])
        values = self._contrast(planes, where)
        while (best := int(np.argmin(values))) in (0, len(planes) - 1):
            step *= 1.5
            further = planes[best] + (step if best else -step)
            if abs(further) > self._reach:
                return Focus(start, self._reach)
            at = len(planes) if best else 0
            planes = np.insert(planes, at, further)
            values = np.insert(values, at, self._contrast(planes[at : at + 1], where))
        for _ in range(4):
            best = int(np.argmin(values))
            around = slice(best - 1, best + 2)
            curvature, vertex = _parabola(planes[around], values[around])
            tolerance = float(np.sqrt(max(0.15 * values[best], 1e-4) / curvature))
            if np.ptp(planes[around]) <= max(4 * _FINEST_STEP, 3 * tolerance):
                break
            between = (planes[around][:-1] + planes[around][1:]) / 2
            values = np.insert(values[around], [1, 2], self._contrast(between, where))
            planes = np.insert(planes[around], [1, 2], between)
        return Focus(vertex, tolerance)

    def _contrast(self, planes: np.ndarray, where: Array | None = None) -> np.ndarray:
        fields = self._propagator.planes(self._spectrum, planes)
        return contrast(namespace(fields).abs(fields), where)


def _parabola(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Curvature and vertex through three points, of which the middle one is the lowest."""
    slopes = np.diff(y) / np.diff(x)
    curvature = max(float((slopes[1] - slopes[0]) / (x[2] - x[0])), 1e-30)
    return curvature, float((x[0] + x[1]) / 2 - slopes[0] / (2 * curvature))


def _busiest_window(field: Array) -> tuple[slice, ...]:
    if max(field.shape) <= _WINDOW_PX:
        return slice(None), slice(None)
    sample = to_numpy(field[::4, ::4])
    busy = ndimage.gaussian_filter(np.abs(sample - sample.mean()) ** 2, _WINDOW_PX / 24)
    centre = np.unravel_index(np.argmax(busy), busy.shape)
    starts = (
        int(np.clip(4 * c - _WINDOW_PX // 2, 0, max(0, n - _WINDOW_PX)))
        for c, n in zip(centre, field.shape, strict=True)
    )
    return tuple(slice(s, min(s + _WINDOW_PX, n)) for s, n in zip(starts, field.shape, strict=True))
