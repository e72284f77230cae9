"""Find the poses of views when nothing is given: in the order of time first, then in any order."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.tomography.poses.any_order import PoseGrid, fits_from_scratch, untangle
from napari_holotomo.tomography.poses.body import CLEAR_GAIN, Body
from napari_holotomo.tomography.poses.in_time import FINE_LINES, fits_in_time, order_by_likeness
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.poses.refine import EvenTurning, refine
from napari_holotomo.tomography.prepare.views import Views

_MOST_UNORDERED_VIEWS = 250  # any others are placed by the body that these give


class Search:
    """Holds the views' moments, by highest order. Low orders find a fit, and order 10 ends it."""

    def __init__(self, views: Views, progress: Progress = no_progress) -> None:
        self.views, self.progress = views, progress
        self.moments = {order: Moments.of(views, order) for order in (4, 6, 8, 10)}

    @cached_property
    def _fine(self) -> Moments:
        return Moments.of(self.views, 8, FINE_LINES)

    def in_time(self, intervals: np.ndarray) -> Body:
        """The best fit in which the cell turns smoothly from each view to the next."""
        rough = self._best(fits_in_time(self.moments, self._fine, intervals))
        return smoothed(self.moments[10], rough.rotations, intervals)

    def in_any_order(self, intervals: np.ndarray) -> Body:
        """As `in_time`, unless the views fit clearly better in another order."""
        in_time = self.in_time(intervals)
        if is_convincing(in_time):
            return in_time
        sample = np.random.default_rng(0).permutation(len(self.views))[:_MOST_UNORDERED_VIEWS]
        order = sample[order_by_likeness(self.moments[10].of_views(sample))]
        moments = {highest: each.of_views(order) for highest, each in self.moments.items()}
        all_views = Moments.of(self.views, 8, 16)
        grid = PoseGrid(all_views.of_views(order), 300)

        starts = [in_time.rotations[order]]
        # A real cell in the order of time fits less well than a simulated one, and no other
        # order would mend that.
        from_scratch = explained_change(in_time) < 0.8 or not self.moments[6].changes_smoothly()
        if from_scratch:
            chained = fits_in_time(moments, self._fine.of_views(order), np.ones(len(order) - 1))
            starts.append(self._best(chained).rotations)
        fits = [untangle(Body(moments[8], start), grid, 12) for start in starts]
        if from_scratch:
            coarse = PoseGrid(Moments.of(self.views, 6, 12).of_views(order), 200)
            for fit in fits_from_scratch(moments[8], coarse, grid):
                fits.append(fit)
                self.progress(len(fits), 12)
                lowest = sorted(fit.cost for fit in fits)
                if lowest[2] < lowest[0] + 0.01:  # three searches agree
                    break
        best = untangle(min(fits, key=lambda fit: fit.cost), grid, 40 if from_scratch else 0, 99)

        rotations = np.empty_like(in_time.rotations)
        if len(order) < len(rotations):
            rotations = PoseGrid(all_views, 300).best_poses(best)
        rotations[order] = best.rotations
        unordered = polished(self.moments[10], rotations)
        return unordered if unordered.cost < in_time.cost - CLEAR_GAIN / 2 else in_time

    def _best(self, fits: Iterable[Body]) -> Body:
        tried = []
        for fit in fits:
            self.progress(0, 12)  # a chance to cancel
            tried.append(fit)
            lowest = min(fit.cost for fit in tried)
            agreeing = sum(fit.cost < lowest + 0.01 for fit in tried)
            if is_convincing(fit) or agreeing >= 3:
                break
        return min(tried, key=lambda fit: fit.cost)


def polished(moments: Moments, rotations: np.ndarray, prior: EvenTurning | None = None) -> Body:
    """The nearest best fit, in which each view may also move in its plane."""
    return refine(Body(moments, rotations), prior, shifts=True, tolerance=4e-3)


def smoothed(moments: Moments, rough: np.ndarray, intervals: np.ndarray) -> Body:
    """As `polished`, with an even turn unless the views clearly show an uneven one."""
    loose = polished(moments, rough, EvenTurning(0.01, intervals, rough))
    even = polished(moments, loose.rotations, EvenTurning(300, intervals, loose.rotations))
    return even if even.cost < loose.cost + CLEAR_GAIN / 2 else loose


def explained_change(body: Body, misfit: np.ndarray | None = None) -> float:
    """The share of the change between views that the body explains, or that leaves `misfit`."""
    misfit = body.misfit if misfit is None else misfit
    size = body.moments.relative_size
    return 1 - (size(misfit) / max(size(body.moments.change), 1e-9)) ** 2


def is_convincing(body: Body) -> bool:
    """Whether all that the body leaves unexplained is noise, which is new in every frame."""
    residuals = body.residuals.reshape(body.moments.values.shape)
    lasting = np.maximum((residuals[:, 1:] * residuals[:, :-1]).mean(axis=(1, 2)), 0)
    least = 0.9 if body.moments.changes_smoothly() else 0.995
    return explained_change(body) > least and explained_change(body, lasting) > 0.99
