"""Estimate a hologram's field on a coarse grid. That shows cells, and is faster than an FFT."""

import numpy as np

from napari_holotomo.core.arrays import phasor
from napari_holotomo.holography.carrier import Sideband

_SPACING_UM = 1.6  # several probes across the smallest cell


class Probe:
    """Fits a mean and a fringe to a small tile at each point of a grid."""

    def __init__(self, shape: tuple[int, int], sideband: Sideband, pixel_size_um: float) -> None:
        carrier = np.array([sideband.fy, sideband.fx])
        twin = np.hypot(*((2 * carrier + 0.5) % 1 - 0.5))
        self.tile = int(np.clip(np.ceil(1.3 / min(np.hypot(*carrier), twin)), 4, min(shape) // 8))
        self.step = max(self.tile, min(round(_SPACING_UM / pixel_size_um), min(shape) // 16))
        self.tile = max(self.tile, min(self.step // 2, 8))
        self.step_um = self.step * pixel_size_um
        self.shape = (shape[0] // self.step, shape[1] // self.step)
        self._start = (self.step - self.tile) // 2
        turn = 2 * np.pi * carrier @ np.indices((self.tile,) * 2).reshape(2, -1)
        design = np.column_stack([np.cos(turn), -np.sin(turn), np.ones_like(turn)])
        weights = np.zeros((2, self.tile, self.step), np.float32)
        fit = np.linalg.pinv(design)[:2].reshape(2, self.tile, self.tile)
        weights[..., self._start : self._start + self.tile] = fit
        self._weights = np.tile(weights, self.shape[1])

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """The complex fringe at each grid point. It still holds the carrier, as all frames do."""
        from napari_holotomo.flow.kernels import fit_tiles

        # Each further type, and an array that can be written to, would be compiled anew.
        dtype = frame.dtype if frame.dtype in (np.uint8, np.uint16) else np.float32
        frame = np.ascontiguousarray(frame, dtype).view()
        frame.flags.writeable = False
        field = np.empty((*self.shape, 2), np.float32)
        fit_tiles(frame, self._weights, self.step, self._start, field)
        return field.view(np.complex64)[..., 0]

    def to_px(self, grid: np.ndarray) -> np.ndarray:
        """Grid coordinates as camera pixels."""
        return grid * self.step + self._start + (self.tile - 1) / 2


def aligned(field: np.ndarray, other: np.ndarray) -> np.ndarray | None:
    """`field` with the brightness, piston and tilt of `other`, judged where they agree.

    None if they agree nowhere, as when a frame is blank or damaged.
    """
    from napari_holotomo.flow.kernels import compare_fields, mean_offset, plane_equations

    stride = max(1, min(field.shape) // 48)
    here, there = (np.array(f[::stride, ::stride], np.complex64, order="C") for f in (field, other))
    lit = (brightness := np.abs(there)) > 0.3 * _median(brightness)
    steps, points = np.empty((2, *lit.shape), np.float32), np.empty((4, np.count_nonzero(lit)))
    compare_fields(here, there, lit, steps, points)
    gain = _median(points[3]) if points.size else 0
    if not 0.05 < gain < 20:
        return None
    slopes = _median(steps[0, 1:]), _median(steps[1, :, 1:])
    plane = np.array([mean_offset(points, *slopes), *slopes])
    for limit in (1.5, 0.7, 0.35):
        plane_equations(points, plane, limit, equations := np.zeros((3, 4)))
        plane += np.linalg.lstsq(equations[:, :3], equations[:, 3])[0]
    if equations[0, 0] < 0.3 * points.shape[1]:  # the points that agree
        return None
    y, x = (np.arange(size) / stride for size in field.shape)
    field = field * phasor(-plane[0] - plane[1] * y)[:, None]
    field *= phasor(-plane[2] * x) / gain
    return field


def _median(values: np.ndarray) -> float:
    """Of a few thousand finite values, for which this is faster than `np.median`."""
    ordered = np.sort(values, axis=None)
    return float(ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
