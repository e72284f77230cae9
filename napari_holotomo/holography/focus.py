"""Autofocus by Tamura's coefficient: a cell's amplitude is flattest where it is in focus."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.core.arrays import Array, like, namespace, to_numpy
from napari_holotomo.holography.propagate import Propagator

_WINDOW_PX = 320  # larger maps are focused on their busiest part
_NEIGHBOUR_MARGIN_PX = 16
_SCAN_PLANES = np.sinh(np.linspace(-3, 3, 33)) / np.sinh(3)  # shares of the reach
_FINE_PLANES = np.sinh(np.linspace(-3, 3, 97)) / np.sinh(3)  # `edge_contrast` has narrow valleys
_ABSORBING = 0.2  # of the light that falls on a cell's neighbourhood
_SPECKLE_PX = 1.0  # finer grain gives `edge_contrast` false valleys
_FINEST_STEP = 1.5  # of defocus; the depth of field at the band's edge is about 4


@dataclass(frozen=True)
class Focus:
    """Where a frame is sharpest, and how far from there it still looks the same."""

    defocus: float
    tolerance: float
    radius_px: float = 0.0  # of the cell's neighbourhood


def reach(shape: tuple[int, ...]) -> float:
    """The largest usable defocus. Beyond it, a cell's fringes leave the frame."""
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
    spread = xp.vecdot(values, values) / values.shape[1]
    return to_numpy(spread / (mean[:, 0] ** 2 + 1e-30))


def absorbs(field: np.ndarray, near_cell: np.ndarray) -> bool:
    """Whether the cell takes light out of the field. The sum is the same at any focus."""
    light = np.abs(field) ** 2
    return bool(1 - light.mean() / np.median(light) > _ABSORBING * near_cell.mean())


def edge_contrast(fields: Array, where: Array) -> np.ndarray:
    """A focus measure for absorbing cells: the share of edges that no thin object explains.

    In focus, such a cell is dark in proportion to its phase, so its amplitude is far from flat.
    """
    xp = namespace(fields)
    # `where` counts the pixels of whole rows, and has none in the last row or column.
    width, flat = fields.shape[2], xp.reshape(fields, (fields.shape[0], -1))
    inner, steps = xp.take(flat, where, axis=1), []
    for offset in (width, 1):
        beside = xp.take(flat, where + offset, axis=1)
        middle = beside + inner
        steps.append((beside - inner) * xp.conj(middle) * (1 / (xp.abs(middle) + 1e-9)))
    both = xp.concat(steps, axis=1)
    amplitude_step, phase_step = xp.real(both), xp.imag(both)
    explained = xp.vecdot(amplitude_step, phase_step) ** 2 / (
        xp.vecdot(phase_step, phase_step) + 1e-30
    )
    total = xp.sum(xp.abs(both) ** 2, axis=1) + 1e-30
    return to_numpy((xp.vecdot(amplitude_step, amplitude_step) - explained) / total)


def scan(field: Array, propagator: Propagator) -> float:
    """Find the rough focus: the deepest valley of the contrast, or 0 if there is none.

    The lowest value would be wrong, because the contrast of dust and walls falls with distance.
    """
    field = field[_busiest_window(field)]
    propagator = propagator.for_shape(field.shape)
    spectrum, xp = propagator.spectrum(field[None, ...]), namespace(field)
    planes = reach(field.shape) * _SCAN_PLANES
    values = np.concatenate(
        [contrast(xp.abs(propagator.planes(spectrum, part))) for part in np.array_split(planes, 5)]
    )
    walls = np.minimum(np.maximum.accumulate(values), np.maximum.accumulate(values[::-1])[::-1])
    depth = walls / (values + 1e-12)
    return float(planes[np.argmax(depth)]) if depth.max() > 1.02 else 0.0


def sharpen(field: Array, propagator: Propagator, labels: np.ndarray, cells: np.ndarray) -> bool:
    """Refocus each further cell, in place, in a field that is focused on the first of `cells`.

    `cells` are numbers in the image `labels`. Returns whether any of them lay at another depth.
    """
    changed, boxes = False, ndimage.find_objects(labels)
    for cell in cells[1:]:
        window = widened(boxes[cell - 1], _NEIGHBOUR_MARGIN_PX, labels.shape)
        cell_mask, patch = labels[window] == cell, field[window]
        local = propagator.for_shape(patch.shape)
        focus = FocusSearch(patch, local, cell_mask).refine(0.0)
        if abs(focus.defocus) <= focus.tolerance:
            continue
        # The cell's fringes reach beyond it: blend in all that is nearer to it than to the others.
        own = ndimage.distance_transform_edt(~cell_mask)
        others = (labels[window] > 0) & ~cell_mask
        room = np.minimum(ndimage.distance_transform_edt(~others), _NEIGHBOUR_MARGIN_PX)
        room = room if others.any() else _NEIGHBOUR_MARGIN_PX
        blend = np.clip((room - own) / np.minimum(room, 4).clip(1), 0, 1).astype(np.float32)
        sharp = local(patch[None, ...], np.array([focus.defocus]))[0, ...]
        sharp = patch + like(blend, field) * (sharp - patch)
        if _unevenness(sharp) >= _unevenness(patch):  # a dark speck was only spread out
            continue
        field[window] = sharp
        changed = True
    return changed


class FocusSearch:
    """The search for one cell's focus, in a flattened `(y, x)` field."""

    def __init__(self, field: Array, propagator: Propagator, near_cell: np.ndarray) -> None:
        (box,) = ndimage.find_objects(near_cell.view(np.uint8))
        window = widened(box, _WINDOW_PX // 4, near_cell.shape)
        field = field[window]
        self._propagator = propagator.for_shape(field.shape)
        self._spectrum = self._propagator.spectrum(field[None, ...])
        self._near_cell = near_cell[window]
        self._absorbs = False
        self._where = like(np.flatnonzero(self._near_cell), field)
        self._reach = reach(field.shape)

    def refine(self, start: float) -> Focus:
        """Walk downhill from `start`, looking only at the cell's neighbourhood."""
        step, planes = _first_planes(start)
        amplitude = namespace(self._spectrum).abs(self._propagator.planes(self._spectrum, planes))
        self._absorbs = self._is_dark(to_numpy(amplitude[1, ...]))
        if self._absorbs:  # the start came from Tamura's coefficient, and may be far off
            inner = np.pad(self._near_cell[:-1, :-1], (0, 1))
            self._where = like(np.flatnonzero(inner), self._spectrum)
            planes = np.append(start, self._reach * _FINE_PLANES / 2)
            smooth = self._propagator.blurred(self._spectrum, _SPECKLE_PX)
            fields = (self._propagator.planes(smooth, part) for part in np.array_split(planes, 10))
            values = np.concatenate([edge_contrast(each, self._where) for each in fields])
            start = float(planes[np.argmin(values)])
            step, planes = _first_planes(start)
        values = self._contrast(planes) if self._absorbs else contrast(amplitude, self._where)
        while (best := int(np.argmin(values))) in (0, len(planes) - 1):
            step *= 1.5
            further = planes[best] + (step if best else -step)
            if abs(further) > self._reach:
                return Focus(start, self._reach)
            at = len(planes) if best else 0
            planes = np.insert(planes, at, further)
            values = np.insert(values, at, self._contrast(planes[at : at + 1]))
        for _ in range(4):
            best = int(np.argmin(values))
            around = slice(best - 1, best + 2)
            curvature, vertex = _parabola(planes[around], values[around])
            tolerance = float(np.sqrt(max(0.15 * values[best], 1e-4) / curvature))
            if np.ptp(planes[around]) <= max(4 * _FINEST_STEP, 3 * tolerance):
                break
            between = (planes[around][:-1] + planes[around][1:]) / 2
            values = np.insert(values[around], [1, 2], self._contrast(between))
            planes = np.insert(planes[around], [1, 2], between)
        return Focus(vertex, tolerance, float(np.sqrt(self._where.shape[0] / np.pi)))

    def _is_dark(self, amplitude: np.ndarray) -> bool:
        """Whether the cell is darker than its surroundings, in a plane near its focus."""
        light, near = amplitude**2, self._near_cell
        return near.mean() < 0.9 and light[near].mean() < (1 - _ABSORBING) * light[~near].mean()

    def _contrast(self, planes: np.ndarray) -> np.ndarray:
        fields = self._propagator.planes(self._spectrum, planes)
        if self._absorbs:
            return edge_contrast(fields, self._where)
        return contrast(namespace(fields).abs(fields), self._where)


def _first_planes(start: float) -> tuple[float, np.ndarray]:
    """The first step of a search, and the planes a step before `start`, at it, and after it."""
    step = max(2 * _FINEST_STEP, abs(start) / 10)
    return step, start + step * np.array([-1.0, 0, 1])


def _unevenness(field: Array) -> float:
    amplitude = np.abs(to_numpy(field))
    return float(np.sqrt(np.abs(amplitude - np.median(amplitude))).mean())


def _parabola(x: np.ndarray, y: np.ndarray) -> tuple[float, float]:
    """Curvature and vertex through three points, of which the middle one is the lowest."""
    slopes = np.diff(y) / np.diff(x)
    curvature = max(float((slopes[1] - slopes[0]) / (x[2] - x[0])), 1e-30)
    return curvature, float((x[0] + x[1]) / 2 - slopes[0] / (2 * curvature))


def widened(box: tuple[slice, ...], margin_px: int, shape: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(
        slice(max(0, side.start - margin_px), min(size, side.stop + margin_px))
        for side, size in zip(box, shape, strict=True)
    )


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
