"""Find the poses of views when nothing is given: in the order of time first, then in any order."""

from collections.abc import Iterable

import numpy as np

from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.tomography.poses.any_order import PoseGrid, fits_from_scratch, untangle
from napari_holotomo.tomography.poses.body import CLEAR_GAIN, Body
from napari_holotomo.tomography.poses.in_time import fits_in_time, order_by_likeness
from napari_holotomo.tomography.poses.moments import Moments
from napari_holotomo.tomography.poses.refine import EvenTurning, refine
from napari_holotomo.tomography.prepare.views import Views

_MOST_UNORDERED_VIEWS = 250  # any others are placed by the body that these give


class Search:
    """Holds the views' moments, by highest order. Low orders find a fit, and order 10 ends it."""

    def __init__(self, views: Views, progress: Progress = no_progress) -> None:
        self.views, self.progress, highest = views, progress, Moments.of(views, 10)
        self.moments = {order: highest.up_to(order) for order in (4, 6, 8)} | {10: highest}

    def in_time(self, intervals: np.ndarray) -> Body:
        """The best fit in which the cell turns smoothly from each view to the next."""
        rough = self._best(fits_in_time(self.moments, intervals))
        return smoothed(self.moments[10], rough.rotations, intervals)

    def in_any_order(self, intervals: np.ndarray) -> Body:
        """As `in_time`, unless the views fit clearly better in another order."""
        in_time = self.in_time(intervals)
        if is_convincing(in_time):
            return in_time
        # A real cell in the order of time fits less well than a simulated one, and no other
        # order would mend that.
        from_scratch = explained_change(in_time) < 0.8 or not self.moments[6].changes_smoothly()
        order = np.random.default_rng(0).permutation(len(self.views))[:_MOST_UNORDERED_VIEWS]
        if from_scratch:
            order = order[order_by_likeness(self.moments[10].of_views(order))]
        moments = {highest: each.of_views(order) for highest, each in self.moments.items()}
        all_views = self.moments[8].up_to(8, 16)
        grid = PoseGrid(all_views.of_views(order), 300)

        starts = [in_time.rotations[order]]
        if from_scratch:
            chained = fits_in_time(moments, np.ones(len(order) - 1))
            starts.append(self._best(chained).rotations)
        fits = [untangle(Body(moments[8], start), grid, 12) for start in starts]
        if from_scratch:
            coarse = PoseGrid(moments[6].up_to(6, 12), 200)
            for fit in fits_from_scratch(moments[8], coarse, grid):
                fits.append(fit)
                self.progress(len(fits), 12)
                lowest = sorted(fit.cost for fit in fits)
                if lowest[2] < lowest[0] + 0.01:  # three searches agree
                    break
        best = min(fits, key=lambda fit: fit.cost)
        best = untangle(best, grid, 40, 99) if from_scratch else best

        rotations = np.empty_like(in_time.rotations)
        if len(order) < len(rotations):
            rotations = PoseGrid(all_views, 300).best_poses(best)
        rotations[order] = best.rotations
        to_beat = in_time.cost - CLEAR_GAIN / 2
        unordered = polished(self.moments[10], rotations, None, to_beat)
        return unordered if unordered.cost < to_beat else in_time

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


def polished(
    moments: Moments,
    rotations: np.ndarray,
    prior: EvenTurning | None = None,
    to_beat: float = np.inf,
) -> Body:
    """The nearest best fit, in which each view may also move in its plane."""
    return refine(Body(moments, rotations), prior, shifts=True, tolerance=4e-3, to_beat=to_beat)


def smoothed(moments: Moments, rough: np.ndarray, intervals: np.ndarray) -> Body:
    """As `polished`, with an even turn unless the views clearly show an uneven one."""
    loose = polished(moments, rough, EvenTurning(0.01, intervals, rough))
    prior, to_beat = EvenTurning(300, intervals, loose.rotations), loose.cost + CLEAR_GAIN / 2
    even = polished(moments, loose.rotations, prior, to_beat)
    return even if even.cost < to_beat else loose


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
