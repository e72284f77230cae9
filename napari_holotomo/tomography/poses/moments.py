"""A few hundred numbers for each view, which are all that the search for poses looks at."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from napari_holotomo.tomography.prepare.views import Views


@dataclass(frozen=True, eq=False)
class Moments:
    """Each view, projected onto lines in its plane, as Chebyshev moments along those lines.

    `values` is `(order, view, line)`. Orders start at 0, and the lines span half a turn evenly.
    Each view is divided by its mass. Lengths are in units of `radius_px`.
    """

    values: np.ndarray
    radius_px: float

    @classmethod
    def of(cls, views: Views, highest_order: int, maps: np.ndarray | None = None) -> "Moments":
        """Of the views' own small maps, or of other `maps` on the same grid."""
        maps, places = views.small[0] if maps is None else maps, views.small[1]
        radius_px = 1.05 * views.radius_px + 2 * (places[1] - places[0])
        rows, columns = np.nonzero(np.hypot(places[:, None], places) < radius_px)
        points = np.column_stack([places[columns], places[rows]]) / radius_px
        along = _directions(highest_order + 1)[:, :2] @ points.T
        polynomials = [np.ones_like(along), 2 * along]
        while len(polynomials) <= highest_order:
            polynomials.append(polynomials[1] * polynomials[-1] - polynomials[-2])
        weights = np.concatenate(polynomials).T
        pixels = maps.reshape(len(maps), -1).take(rows * len(places) + columns, axis=1)
        values = (pixels.astype(float) @ weights).reshape(len(maps), len(polynomials), -1)
        values = np.ascontiguousarray(values.swapaxes(0, 1))
        return cls(values / values[0], radius_px)

    def up_to(self, highest_order: int, lines: int | None = None) -> "Moments":
        """Fewer orders, on any number of lines.

        Around the circle, a moment holds no wave above its order, so it is interpolated exactly.
        """
        old, new = self.values.shape[2], lines or highest_order + 1
        apart = np.pi * (np.arange(2 * old)[:, None] / old - np.arange(new) / new)
        waves = np.cos(np.arange(1, highest_order + 1)[:, None, None] * apart).sum(axis=0)
        return replace(self, values=self.all_around()[: highest_order + 1] @ ((0.5 + waves) / old))

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def highest_order(self) -> int:
        return len(self.values) - 1

    @property
    def lines(self) -> np.ndarray:
        """The lines' directions `(line, 3)` in the lab."""
        return _directions(self.values.shape[2])

    def lines_in_the_cell(self, rotations: np.ndarray) -> np.ndarray:
        """The lines' directions `(pose, line, 3)` in each of these poses."""
        xyz = rotations.swapaxes(0, 1).reshape(-1, 3) @ self.lines.T
        return xyz.reshape(3, len(rotations), -1).transpose(1, 2, 0)

    @cached_property
    def round_part(self) -> np.ndarray:
        """For each order, the value that a sphere would have in every view and direction."""
        means = self.values.mean(axis=(1, 2))
        means[1::2] = 0
        return means

    @cached_property
    def energy(self) -> np.ndarray:
        """For each order, the mean square of what differs from a sphere."""
        return ((self.values - self.round_part[:, None, None]) ** 2).mean(axis=(1, 2))

    @cached_property
    def error_scale(self) -> np.ndarray:
        """For each order, the energy that errors of the model are in proportion to."""
        return self.energy + self.energy.mean()

    @cached_property
    def change(self) -> np.ndarray:
        """For each order, the variance between views."""
        return self.values.var(axis=1).mean(axis=1)

    @cached_property
    def slopes(self) -> np.ndarray:
        """How fast each moment changes as its view moves along the line."""
        return _derivative(self.values)

    @cached_property
    def _curvatures(self) -> np.ndarray:
        return _derivative(self.slopes)

    @cached_property
    def lasting_change(self) -> np.ndarray:
        """The part of `change` that neighbouring views share. Noise has no part in it."""
        changes = self.values - self.values.mean(axis=1, keepdims=True)
        shared = (changes[:, 1:] * changes[:, :-1]).mean(axis=2).sum(axis=1)
        return np.maximum(shared, 0) / max(len(self) - 1, 1)

    def changes_smoothly(self) -> bool:
        """Whether each view is like the next, as in a video with many frames to a turn."""
        return self.relative_size(self.lasting_change) > 0.7 * self.relative_size(self.change)

    def shifted(self, shifts: np.ndarray) -> np.ndarray:
        """The values after moving each view by a small (x, y)."""
        if not shifts.any():
            return self.values
        along = shifts @ self.lines[:, :2].T
        return self.values + along * (self.slopes + along / 2 * self._curvatures)

    def of_views(self, views: np.ndarray) -> "Moments":
        return replace(self, values=np.ascontiguousarray(self.values[:, views]))

    def all_around(self) -> np.ndarray:
        """The values for lines over a whole turn. A reversed line negates the odd orders."""
        around = np.concatenate([self.values, self.values], axis=2)
        around[1::2, :, self.values.shape[2] :] *= -1
        return around

    def relative_size(self, squares: np.ndarray) -> float:
        """Mean squares for each order, as one RMS error relative to the views themselves."""
        counts = np.arange(len(squares)) + 1  # an order holds this many independent numbers
        return float(np.sqrt(counts @ squares / (counts @ (self.energy + self.round_part**2))))


def _derivative(values: np.ndarray) -> np.ndarray:
    """A Chebyshev polynomial's derivative is a sum of the lower ones of the other parity."""
    weighted = 2 * np.arange(1, len(values) + 1)[:, None, None] * values
    slopes = np.zeros_like(values)
    slopes[1::2] = np.cumsum(weighted[:-1:2], axis=0)
    slopes[2::2] = np.cumsum(weighted[1:-1:2], axis=0)
    return slopes


@cache
def _directions(count: int) -> np.ndarray:
    angles = np.pi * np.arange(count) / count
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
