"""Separate cells from the smooth background of a phase map, and fit that background."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.core.arrays import Array, constant, like, to_numpy
from napari_holotomo.holography.banded import Banded
from napari_holotomo.holography.masks import closed, dilated
from napari_holotomo.holography.polynomials import Polynomials, legendre
from napari_holotomo.holography.sign import rim_vote

_DEGREES = (1, 2, 3, 4, 6, 8, 10)
_FLAT_RAD = 0.008  # a background this flat gains nothing from more terms
_IN_PLANE = np.pad(ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))


@dataclass(frozen=True)
class Background:
    """The fit for each frame. Images are on the fitter's coarse grid."""

    coefficients: np.ndarray  # (frame, order in y, order in x)
    degree: np.ndarray  # (frame,)
    clear: np.ndarray  # True away from cells
    residual: np.ndarray  # the phase with the background taken away
    ripple_rad: np.ndarray  # (frame,) how far the clear pixels stray from the fit

    @property
    def peak_rad(self) -> np.ndarray:
        """The height of each frame's tallest object, of either sign."""
        return np.abs(self.residual).max(axis=(1, 2))

    @property
    def has_object(self) -> np.ndarray:
        """Which frames hold more than ripples."""
        return self.peak_rad > np.maximum(6 * self.ripple_rad, 0.05)

    def neighbourhoods(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell with its surroundings, numbered through all frames, and each frame's count."""
        least = np.maximum(0.25 * self.peak_rad, 5 * self.ripple_rad)
        least[~self.has_object] = np.inf
        cores = np.abs(self.residual) > least[:, None, None]
        labels, _ = ndimage.label(dilated(dilated(dilated(cores))), _IN_PLANE)
        return labels, np.diff(np.maximum.accumulate(labels.max(axis=(1, 2))), prepend=0)

    def cells(self, frame: int, labels: np.ndarray) -> np.ndarray:
        """The numbers of one frame's `neighbourhoods`, the heaviest first."""
        weight = np.bincount(labels[frame].ravel(), np.abs(self.residual[frame]).ravel())
        return np.argsort(-weight[1:])[: np.count_nonzero(weight[1:])] + 1


class BackgroundFitter:
    """Fits polynomials around the cells in maps of one shape, up to a given degree.

    `lit` is the part of the frame that light reaches, if that is not all of it. A `crowded`
    fitter takes longer: it has a finer grid, which sees the narrow gaps between cells.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        max_degree: int = _DEGREES[-1],
        lit: np.ndarray | None = None,
        crowded: bool = False,
    ) -> None:
        self.shape, self.lit, self.crowded = shape, lit, crowded
        step = max(1, min(3, round(min(shape) / 40)), min(shape) // 200)
        if crowded:
            step = max(1, min(shape) // 250)
        self._coarse_index = [
            np.arange(n) * (n // step) // n for n in shape
        ]  # each pixel's coarse pixel
        members = [np.eye(owner[-1] + 1, dtype="f4")[:, owner] for owner in self._coarse_index]
        averages = [m / m.sum(axis=1, keepdims=True) for m in members]
        self._average_down, self._average_across = Banded(averages[0]), averages[1].T.copy()
        self._degrees = [d for d in _DEGREES if d <= max(2, min(max_degree, min(shape) // 8))]
        self._fine = self._basis(shape)
        self._fine_x = self._fine[1].T.astype(np.float32)
        self._lit = self.shrink(np.ones(shape, "f4") if lit is None else lit.astype("f4")) > 0.99
        self._coarse = [a @ basis for a, basis in zip(averages, self._fine, strict=True)]
        self._polynomials: dict[tuple[int, ...], Polynomials] = {}
        edge = max(1, min(self._lit.shape) // 20)
        self._border = self._lit & ~ndimage.binary_erosion(self._lit, iterations=edge)
        self._inner = ndimage.binary_erosion(self._lit, np.ones((5, 5)), border_value=1)

    def suited_to(self, phase: Array) -> "BackgroundFitter":
        """This fitter, or a `crowded` one if these maps are busy even at their border."""
        coarse = self.shrink(phase)
        rest = self._solve(coarse, np.broadcast_to(self._lit, coarse.shape), [2])[2]
        bumps = np.abs(rest - ndimage.uniform_filter(rest, (0, 5, 5), mode="nearest"))
        usual, most = np.median(bumps[:, self._border]), np.quantile(bumps[:, self._lit], 0.99)
        if usual < max(0.07 * most, _FLAT_RAD):
            return self
        # Noise makes bumps too, but they are far lower than the cells.
        height = self._solve(coarse, np.broadcast_to(self._border, coarse.shape), [2])[2]
        at_border = np.ptp(np.quantile(height[:, self._border], (0.05, 0.95)))
        if at_border < 0.15 * np.ptp(np.quantile(height[:, self._lit], (0.01, 0.99))):
            return self
        return BackgroundFitter(self.shape, self._degrees[-1], self.lit, crowded=True)

    def shrink(self, maps: Array) -> np.ndarray:
        """`(frame, y, x)` maps averaged onto the coarse grid."""
        return to_numpy(self._average_down @ maps @ constant(self._average_across, maps))

    def enlarge(self, coarse: np.ndarray) -> np.ndarray:
        """A coarse image on the maps' grid."""
        return coarse.take(self._coarse_index[1], axis=1).take(self._coarse_index[0], axis=0)

    def surface(
        self, coefficients: np.ndarray, other: Array, shape: tuple[int, int] | None = None
    ) -> Array:
        """Evaluate the polynomials on the maps' grid or `shape`, on the device of `other`."""
        along_y, along_x = self._fine if shape is None else self._basis(shape)
        left = (along_y @ coefficients).astype(np.float32)
        right = self._fine_x if shape is None else along_x.T.astype(np.float32)
        return like(left, other) @ constant(right, other)

    def plane(self, slopes: np.ndarray) -> np.ndarray:
        """The coefficients of planes with these `(frame, 2)` slopes per pixel."""
        coefficients = np.zeros((len(slopes), *[self._degrees[-1] + 1] * 2))
        coefficients[:, [1, 0], [0, 1]] = slopes * self.shape / 2
        return coefficients

    def fit(self, phase: Array) -> Background:
        """Find the cells in unwrapped `(frame, y, x)` phase, and fit what lies around them.

        The background is the floor that the cells stand on. It need not be most of the frame.
        """
        coarse = self.shrink(phase)
        # One cell may fill most of a frame, but hardly its border: start on the border's floor.
        clear = np.broadcast_to(self._border, coarse.shape)
        residual = self._solve(coarse, clear, [2])[2]
        up = np.where(rim_vote(residual, self._inner) < 0, -1, 1).astype("f4")[:, None, None]
        for _ in range(4 if self.crowded else 1):
            height, ripple = _above_floor(up * residual, clear, 0.5 if self.crowded else 1)
            clear = self._border & (np.abs(height) <= 1.5 * ripple + _FLAT_RAD)
            residual = self._solve(coarse, clear, [2])[2]
        # The border says little about the middle, so first find cells by their steep rims.
        height, ripple = _above_floor(up * residual, clear)
        steep = _enclosed_by_rims(height, clear)
        tall = (size := np.abs(height)) > 4 * ripple
        usual = (size * tall).sum((1, 2), keepdims=True) / np.maximum(_count(tall), 1)
        tall &= size > (0.5 * usual).astype(size.dtype)
        gentle = [d for d in self._degrees if 2 <= d <= 4]
        for degrees in [gentle] * (3 if self.crowded else 1) + [self._degrees] * 2:
            wanted = self._away_from(steep | tall)
            clear = np.where(_count(wanted) > 0.02 * self._lit.size, wanted, clear)
            coefficients, degree, residual = self._solve(coarse, clear, degrees)
            height, ripple = _above_floor(up * residual, clear)
            tall = np.abs(height) > (2.5 if self.crowded else 3.5) * ripple + _FLAT_RAD
            tall = ~closed(~tall)  # single pixels are noise
        return Background(coefficients, degree, clear, residual, ripple.ravel())

    def _away_from(self, cells: np.ndarray) -> np.ndarray:
        """The lit pixels outside the cells, with as wide a margin as the gaps between allow."""
        clear = self._lit & ~cells
        least = 0.35 * _count(clear)
        for _ in range(2):
            cells = dilated(cells)
            fewer = self._lit & ~cells
            clear = np.where(_count(fewer) > least, fewer, clear)
        return clear

    def fit_where(self, maps: Array, clear: np.ndarray) -> np.ndarray:
        """The coefficients that fit `maps` on these coarse pixels."""
        return self._solve(self.shrink(maps), clear, self._degrees)[0]

    def _basis(self, shape: tuple[int, int]) -> list[np.ndarray]:
        return [legendre(n, self._degrees[-1]) for n in shape]

    def _solve(
        self, values: np.ndarray, clear: np.ndarray, degrees: list[int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The coefficients, the degree and the residual of each frame's best fit."""
        if (key := tuple(degrees)) not in self._polynomials:
            self._polynomials[key] = Polynomials(self._coarse, self._lit, degrees, self.shape)
        coefficients, degree, residual = self._polynomials[key].fit(values, clear, _FLAT_RAD)
        return coefficients, degree, residual if self.lit is None else residual * self._lit


def lit_part(amplitude: np.ndarray) -> np.ndarray | None:
    """Mask the part of the frame that a field stop leaves lit. None if all of it is lit."""
    smooth = ndimage.uniform_filter(amplitude, 5)
    regions, _ = ndimage.label(smooth < 0.2 * np.quantile(smooth, 0.85))
    edges = np.concatenate([regions[0], regions[-1], regions[:, 0], regions[:, -1]])
    dark = np.isin(regions, edges[edges > 0])
    if dark.mean() < 0.005:
        return None
    return ~ndimage.binary_dilation(dark, iterations=5)


def _above_floor(
    height: np.ndarray, clear: np.ndarray, share: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """The height above the lowest `share` of the clear pixels, and the SD of their ripple.

    The ripple is measured downwards, where cells that were missed add nothing.
    """
    low, level = _masked_quantiles(height, clear, (0.16 * share, 0.5 * share))
    return height - level, level - low


def _enclosed_by_rims(height: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Mask steep slopes, and the tops that they cut off from the known `floor`."""
    slope = np.sqrt(sum(step * step for step in np.gradient(height, axis=(1, 2))))
    (usual,) = _masked_quantiles(slope, floor, (0.5,))
    rims = slope > np.maximum(4 * usual, 0.1 * slope.max(axis=(1, 2), keepdims=True))
    regions, count = ndimage.label(~rims, _IN_PLANE)
    # A gap between cells is cut off too, but its rims lead upwards.
    hollow = ndimage.uniform_filter(height, (0, 3, 3), mode="nearest") - height
    is_open = np.bincount(regions.ravel(), hollow.ravel(), count + 1) > 0
    is_open[regions[floor]] = True
    is_open[0] = False
    return ~is_open[regions]


def _count(masks: np.ndarray) -> np.ndarray:
    """How many pixels each frame's mask has, as `(frame, 1, 1)`."""
    return masks.view(np.uint8).sum(axis=(1, 2), dtype=np.uint32, keepdims=True)


def _masked_quantiles(
    values: np.ndarray, where: np.ndarray, shares: tuple[float, ...]
) -> list[np.ndarray]:
    """Each frame's quantiles over a mask, as `(frame, 1, 1)`."""
    values, where = values.reshape(len(values), -1), where.reshape(len(values), -1)
    count, frames = where.view(np.uint8).sum(axis=1, dtype=np.uint32), np.arange(len(values))
    if count.max() < where.shape[1] / 4:  # such as the border: leave out what no frame uses
        used = np.flatnonzero(where.any(axis=0) | (np.arange(where.shape[1]) == 0))
        values, where = values.take(used, axis=1), where.take(used, axis=1)
    ordered = np.where(where, values, np.inf)
    ordered.sort(axis=1)
    return [ordered[frames, (share * count).astype(int)][:, None, None] for share in shares]
