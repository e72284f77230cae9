"""Restore the whole turns (multiples of 2π) that are lost at a very steep rim.

The light from such a rim misses the sideband. The cell's inside is still right, but for whole turns
that no unwrapping can count. Two things tell them: a cell is nowhere lighter than its medium, and a
ball's curvature and width fix its height. Other cells with such a rim get no mass.
"""

import numpy as np
from scipy import ndimage
from skimage.morphology import local_maxima, reconstruction
from skimage.segmentation import watershed

from napari_holotomo.holography.ball import fit_ball
from napari_holotomo.holography.masks import closed
from napari_holotomo.holography.regions import Regions

_TURN = 2 * np.pi
_DARK = 0.55  # an amplitude that a rim with a lost turn falls below
_DIM = 0.72  # the same for a tall ball, whose rim is brighter where it jumps by just one turn
_MARGIN_PX = 5
_SPECK_PX = 5  # a smaller radius leaves no inside to tell from the rim
_THIN_PX = 3  # a body is deeper than this
_PEAK_PX = 1.5
_EIGHT = np.ones((3, 3), bool)
_SECTORS = 16
_MOST_TURNS = 6
_LEAST_SPAN_RAD = 5.5  # a lower cell that has lost a turn would have sunk below 0
_HIDES_TURN_RAD = 3.9


def may_have_lost_turns(amplitude: np.ndarray) -> list[int]:
    """Those of the `(frame, y, x)` maps that are worth a call of `restore_turns`."""
    return np.flatnonzero(amplitude.min(axis=(1, 2)) < _DIM).tolist()


def restore_turns(phase: np.ndarray, amplitude: np.ndarray, band: float) -> np.ndarray:
    """Mend one map in place, and mask the cells that stay in doubt.

    `band` is the sideband's radius in cycles per map pixel.
    """
    doubt = np.zeros(phase.shape, bool)
    dark = (amplitude < _DARK) & (phase != 0)
    dim = (amplitude < _DIM) & (phase != 0) if phase.max() > _LEAST_SPAN_RAD else dark
    if np.count_nonzero(dim) < 8:
        return doubt
    low, level = np.quantile(phase[::2, ::2], (0.05, 0.25))
    ripple = min(float(level - low), 0.4)  # about the background's SD, even in a crowd
    bodies = _bodies((np.abs(phase) > max(0.5, 3 * ripple)) | dark, dark, dim, phase)
    for label, box in enumerate(ndimage.find_objects(bodies), start=1):
        if box is None:  # it lay in another's hole
            continue
        box = tuple(slice(max(0, s.start - _MARGIN_PX), s.stop + _MARGIN_PX) for s in box)
        cell = _Cell(phase[box], amplitude[box], bodies[box], label, band, ripple)
        if (cell.has_steep_rim(0.25) or cell.hides_a_turn()) and not cell.mend():
            doubt[box] |= cell.body
    return doubt


def _bodies(
    objects: np.ndarray, dark: np.ndarray, dim: np.ndarray, phase: np.ndarray
) -> np.ndarray:
    """Number the round parts of those objects that have dark pixels, or are tall and have dim."""
    islands, _ = ndimage.label(closed(objects[None])[0])
    bodies, count = np.zeros_like(islands), 0
    regions = Regions(islands)
    is_tall = regions.max(phase) > _LEAST_SPAN_RAD
    darkness = np.where(is_tall, regions.sum(dim), regions.sum(dark))
    for label, box in enumerate(ndimage.find_objects(islands), start=1):
        if darkness[label] < 8:
            continue
        solid = ndimage.binary_fill_holes(np.pad(islands[box] == label, 1))
        depth = ndimage.distance_transform_edt(solid)
        if depth.max() <= _THIN_PX:
            continue
        seeds, found = ndimage.label(_centres(depth), _EIGHT)
        parts = solid if found == 1 else watershed(-depth, seeds, mask=solid)
        parts = parts[1:-1, 1:-1]
        bodies[box] = np.where(parts > 0, parts + count, bodies[box])
        count += found
    return bodies


def _centres(depth: np.ndarray) -> np.ndarray:
    """The tops of those peaks that stand out by `_PEAK_PX`."""
    is_deep, is_top = depth > _THIN_PX, depth >= depth.max() - _PEAK_PX
    if (is_deep & ~is_top & (depth == ndimage.maximum_filter(depth, 3))).any() or (
        ndimage.label(is_top, _EIGHT)[1] > 1
    ):  # most objects have one peak, and need no slow search
        is_top = local_maxima(reconstruction(depth - _PEAK_PX, depth))
    return is_top & is_deep


class _Cell:
    """One round object, in views of the maps around it."""

    def __init__(
        self,
        phase: np.ndarray,
        amplitude: np.ndarray,
        bodies: np.ndarray,
        label: int,
        band: float,
        ripple: float,
    ) -> None:
        self.phase, self.amplitude, self.band = phase, amplitude, band
        self.ripple = ripple
        self.body = bodies == label
        self.radius = float(np.sqrt(self.body.sum() / np.pi))
        self.depth = ndimage.distance_transform_edt(self.body)
        self.core = self.depth > min(0.4 * self.radius, 0.7 * self.depth.max())
        self.near = ndimage.binary_dilation(self.body, iterations=3) & (self.body | (bodies == 0))
        self.y, self.x = np.indices(phase.shape) - np.argwhere(self.body).mean(0)[:, None, None]
        turn = np.arctan2(self.y, self.x) / _TURN % 1
        self.sector = (turn * _SECTORS).astype(int) % _SECTORS

    def has_steep_rim(self, share: float, darkness: float = _DARK) -> bool:
        """Whether most of the rim is dark, and has this share of the steepest visible slope."""
        slope = np.hypot(*(np.diff(self.phase, axis=axis, append=0) for axis in (0, 1)))
        steep = slope.flat[self._lowest_on_rim(-slope)] > share * _TURN * self.band
        dark = self.amplitude.flat[self._lowest_on_rim(self.amplitude)] < 1.2 * darkness
        return bool(np.mean(steep & dark) > 0.5)

    def mend(self) -> bool:
        """Add the lost turns. Returns whether the cell can now be trusted."""
        moat = np.median(self.phase.flat[self._lowest_on_rim(self.phase)])
        is_clear = np.median(self.amplitude[self.core]) > _DARK
        sunk, turns = (
            (is_clear and moat < -0.45 - 3 * self.ripple) or self._is_sunk(),
            self._turns_of_a_ball(),
        )
        hides = self.hides_a_turn()
        if turns is not None and (turns or sunk or hides):
            ball = fit_ball(self.phase, self.amplitude, self.near, self.band, self._guesses(turns))
            if ball is not None:
                self.phase[self.near] = ball[self.near]
                return True
            return not (sunk or hides or self.has_steep_rim(0.45))
        return self._lift_pit() if sunk else not hides

    def hides_a_turn(self) -> bool:
        """The light that the rim loses tells how much phase it climbs too steeply to be seen."""
        values = self.phase[self.body]
        if not (
            np.ptp(values) > _LEAST_SPAN_RAD
            # A halo around several cells is low in the middle.
            and abs(np.median(self.phase[self.core])) > max(_LEAST_SPAN_RAD, values.max()) / 2
            and self.has_steep_rim(0.45, _DIM)
            and (self.has_steep_rim(0.45) or self._turns_of_a_ball() is not None)
        ):
            return False
        absorbed = max(0.0, 1 - float(np.median(self.amplitude[self.core])) ** 2)
        lost = np.sum(1 - self.amplitude[self.near] ** 2) - absorbed * self.body.sum()
        return bool(2 * self.band * lost / self.radius > _HIDES_TURN_RAD)

    def _lowest_on_rim(self, values: np.ndarray) -> np.ndarray:
        """The flat index of the lowest value in each sector of the rim."""
        rim = np.flatnonzero(self.near & ~self.core)
        rim = rim[np.argsort(values.flat[rim])]
        return rim[np.unique(self.sector.flat[rim], return_index=True)[1]]

    def _is_sunk(self) -> bool:
        return bool(np.mean(self.phase[self.body] < -0.8 - 3 * self.ripple) > 0.06)

    def _dome(self, turns: int) -> tuple[np.ndarray, float]:
        """The ball that fits the core with these turns added, and its relative misfit."""
        y, x = self.y[self.core], self.x[self.core]
        height = self.phase[self.core] + _TURN * turns
        terms = np.c_[np.ones_like(y), y, x, y * y + x * x]
        fit = np.linalg.lstsq(terms, height * np.abs(height), rcond=None)[0]
        if fit[3] >= 0 or fit[0] <= 0:
            return np.zeros(4), np.inf
        centre = -fit[1:3] / (2 * fit[3])
        top = fit[0] - fit[3] * centre @ centre  # a ball's squared phase is a paraboloid
        misfit = np.std(np.sqrt(np.maximum(terms @ fit, 0)) - height) / (np.ptp(height) + 1e-9)
        centre -= self.y[0, 0], self.x[0, 0]
        return np.array([*centre, np.sqrt(-top / fit[3]), np.sqrt(top)]), float(misfit)

    def _turns_of_a_ball(self) -> int | None:
        """The turns at which the core's curvature fits the cell's width. None if it is no ball."""
        domes = [self._dome(turns) for turns in range(_MOST_TURNS)]
        # The body's outline is blurred outwards by about half a pixel.
        turns = int(np.argmin([abs(ball[2] + 0.5 - self.radius) for ball, _ in domes]))
        return turns if domes[turns][1] < 0.07 else None

    def _guesses(self, turns: int) -> list[np.ndarray]:
        domes = (self._dome(k) for k in (turns, turns + 1, turns - 1) if k >= 0)
        return [ball for ball, misfit in domes if np.isfinite(misfit)]

    def _lift_pit(self) -> bool:
        """Raise by one turn a cell that falls at its dark rim, and rises from there."""
        if self.radius < _SPECK_PX:
            return False
        distance = np.hypot(self.y, self.x)
        ring, moat = self._lowest_on_rim(self.amplitude), self._lowest_on_rim(self.phase)
        falls_at_rim = (distance.flat[ring] - distance.flat[moat] < 1.8) & (
            self.phase.flat[moat] < -0.3
        )
        if (
            falls_at_rim.mean() < 0.7
            or np.median(self.amplitude[self.core]) < _DARK
            or np.median(self.phase.flat[moat]) < -0.6 * _TURN
        ):
            return False
        direction = np.arctan2(self.y, self.x)
        rim = np.interp(direction, direction.flat[ring], distance.flat[ring], period=_TURN)
        is_low = np.ptp(self.phase[self.body]) < 1.2 * _TURN  # a tall cell may have lost more
        self.phase += _TURN * np.clip((rim - distance) / 2 + 0.38, 0, 1)
        # A rim that is not a sharp, dark line leaves in doubt which pixels have lost the turn.
        return bool(is_low and np.median(self.amplitude.flat[ring]) < 0.4 and not self._is_sunk())
