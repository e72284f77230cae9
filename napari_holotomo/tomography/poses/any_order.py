"""Search for the poses of views in any order, by comparing each with the body from all sides."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from napari_holotomo.tomography.poses.body import Body, fit_harmonics, predict
from napari_holotomo.tomography.poses.geometry import poses_all_around, rolls
from napari_holotomo.tomography.poses.harmonics import harmonics
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.poses.refine import refine

_GRID_ERROR = 0.01  # of an order's energy is lost because a view lies between the grid's poses


class PoseGrid:
    """All poses in steps of about 12°: beam directions, each with its spins about the beam."""

    def __init__(self, moments: Moments, beams: int) -> None:
        self.moments = moments
        lines = len(moments.lines)
        self.frames = poses_all_around(beams)
        self.spins = rolls(np.pi * np.arange(2 * lines) / lines, np.array([0, 0, 1]))
        self.tables = harmonics(moments.lines_in_the_cell(self.frames), moments.highest_order)
        self.floor = _GRID_ERROR * moments.error_scale + 1e-14
        around = moments.all_around() - moments.round_part[:, None, None]
        spun = around[..., np.arange(lines) - np.arange(2 * lines)[:, None]]
        # (view, spin, order, line)
        self.spun = np.ascontiguousarray(spun.transpose(1, 2, 0, 3), np.float32)

    def best_poses(self, body: Body, views: np.ndarray | slice = slice(None)) -> np.ndarray:
        """For each of these views, the grid's pose in which it is most like `body`."""
        predicted = predict(body.fits, self.tables)
        distances = self._distances(self.spun[views], predicted, body.variance + self.floor)
        return self._poses(distances.argmin(axis=1))

    def anneal(self, rotations: np.ndarray) -> np.ndarray:
        """Fit the body to every view in every pose, by how likely each is, ever more strictly."""
        body, mean = Body(self.moments, rotations), self.moments.round_part[:, None]
        predicted, variance = predict(body.fits, self.tables), body.variance
        for strictness in np.geomspace(2, 12, 20, dtype=np.float32):
            distances = self._distances(self.spun, predicted, variance)
            distances -= distances.min(axis=1, keepdims=True)
            odds = np.exp(np.maximum(-strictness * distances, -30))
            odds = (odds / odds.sum(axis=1, keepdims=True)).reshape(-1, len(self.frames))
            sums = np.tensordot(self.spun.reshape(len(odds), *self.spun.shape[2:]), odds, (0, 0))
            weights = np.repeat(odds.sum(axis=0, dtype=float), len(self.moments.lines))
            averages = sums.swapaxes(1, 2).reshape(len(mean), -1) / weights
            predicted = predict(fit_harmonics(self.tables, averages + mean, weights), self.tables)
            explained = (predicted - mean) * (2 * averages - predicted + mean) @ weights
            variance = self.moments.energy - explained / weights.sum() + self.floor
        return self._poses(distances.argmin(axis=1))

    def _distances(
        self, spun: np.ndarray, predicted: np.ndarray, variance: np.ndarray
    ) -> np.ndarray:
        """`(view, pose)` mean squares, in units of each order's variance, less each view's own."""
        views, spins, orders, lines = spun.shape
        scale = (1 / np.sqrt(variance * (orders - 2) * lines))[:, None].astype(np.float32)
        scale[:2] = 0  # the mass and its centre tell nothing of the pose
        model = (predicted - self.moments.round_part[:, None]).reshape(orders, -1, lines)
        model = (model.swapaxes(0, 1).astype(np.float32) * scale).reshape(-1, orders * lines)
        distances = spun.reshape(-1, orders * lines) @ (-2 * model * scale.repeat(lines)).T
        distances += (model**2).sum(axis=1)
        return distances.reshape(views, spins * len(model))

    def _poses(self, indices: np.ndarray) -> np.ndarray:
        spin, beam = np.divmod(indices, len(self.frames))
        return self.frames[beam] @ self.spins[spin]


def fits_from_scratch(moments: Moments, coarse: PoseGrid, fine: PoseGrid) -> Iterator[Body]:
    """A few fits, each from random poses of its own."""
    for seed in range(8):
        start = Rotation.from_quat(np.random.default_rng(seed).normal(size=(len(moments), 4)))
        yield untangle(Body(moments, coarse.anneal(start.as_matrix())), fine, 24, seed)


def untangle(body: Body, grid: PoseGrid, tries: int, seed: int = 0) -> Body:
    """Move groups of views that sit on the wrong side of a nearly symmetric cell.

    Such views hold each other in place. So a whole group is taken out of the fit, placed anew by
    the other views alone, and kept there if the fit is better.
    """
    rng, body = np.random.default_rng(seed), refine(body)
    for attempt in range(tries):
        beams = body.rotations[:, :, 2]
        likeness = beams @ beams[rng.integers(len(beams))]
        likeness = np.abs(likeness) if attempt % 2 else likeness
        group = likeness > np.quantile(likeness, rng.uniform(0.5, 0.85))
        others = Body(grid.moments.of_views(~group), body.rotations[~group])
        placed = body.rotations.copy()
        placed[group] = grid.best_poses(others, group)
        cosine = ((placed * body.rotations).sum(axis=(1, 2)) - 1) / 2
        if (moved := cosine < np.cos(0.5)).any():
            trial = Body(body.moments, np.where(moved[:, None, None], placed, body.rotations))
            trial = refine(trial, to_beat=body.cost)
            body = trial if trial.cost < body.cost else body
    return body
