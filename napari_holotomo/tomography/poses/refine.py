"""Improve all poses and the body together, by damped Gauss-Newton steps."""

from functools import partial

import numpy as np
from scipy.linalg import lapack

from napari_holotomo.tomography.poses.body import Body
from napari_holotomo.tomography.poses.geometry import accumulate, cross_matrices, steps_between
from napari_holotomo.tomography.poses.harmonics import harmonic_count, turning_matrices

_SHIFT_PRICE = 100.0  # for a shift of one radius: the centre of mass is nearly right
_STEPS_OF_HOPE = 5  # a fit hardly ever gains more than so many times its last gain


class EvenTurning:
    """A price on changes in the speed or the axis of turning, for views in the order of time."""

    def __init__(self, stiffness: float, intervals: np.ndarray, rotations: np.ndarray) -> None:
        count = len(rotations)
        step = max(np.linalg.norm(steps_between(rotations), axis=1).mean(), 2 / count)
        # Dividing by the step makes the price the same at any frame rate.
        self.gains = np.sqrt(stiffness / count) / step**2 * intervals.mean() / intervals[:, None]

    def cost(self, rotations: np.ndarray) -> float:
        return float(np.sum(self._changes(steps_between(rotations)) ** 2))

    def linearised(self, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Slopes `(view − 2, 9, 3)` by the turns of three neighbouring views, and the errors."""
        steps = steps_between(rotations)
        cross = cross_matrices(steps)
        end = (np.eye(3) + cross @ cross / 12 - cross / 2) * self.gains[..., None]
        start = end.mT
        slopes = np.concatenate([start[:-1], -end[:-1] - start[1:], end[1:]], axis=1)
        return np.ascontiguousarray(slopes), -self._changes(steps)

    def _changes(self, steps: np.ndarray) -> np.ndarray:
        speeds = self.gains * steps
        return speeds[1:] - speeds[:-1]


def refine(
    body: Body,
    prior: EvenTurning | None = None,
    *,
    shifts: bool = False,
    tolerance: float = 0.01,
    to_beat: float = np.inf,
) -> Body:
    """The nearest best fit. With `shifts`, each view may also move in its plane.

    It gives up once its pace shows that the cost will stay above `to_beat`.
    """

    def total_cost(body: Body) -> float:
        moved = _SHIFT_PRICE * float(np.vdot(body.shifts, body.shifts)) / len(body.shifts)
        return body.cost + moved + (prior.cost(body.rotations) if prior else 0.0)

    damping, cost = 1e-3, total_cost(body)
    for _ in range(12):
        equations = _NormalEquations(body, prior, 5 if shifts else 3)
        for _ in range(5):
            step = equations.solve(damping)
            turned = body.rotations @ accumulate(step[:, None, :3])[:, 1]
            trial = Body(body.moments, turned, body.shifts + (step[:, 3:] if shifts else 0))
            if (gain := cost - total_cost(trial)) > 0:
                break
            damping *= 10
        else:
            break
        body, cost, damping = trial, cost - gain, max(damping / 5, 1e-5)
        if gain < tolerance or body.cost - _STEPS_OF_HOPE * gain > to_beat:
            break
    return body


class _NormalEquations:
    """For the views' parameters and the body's coefficients at once.

    The views' own part is banded, and is eliminated first. So the work grows only in proportion
    to the number of views.
    """

    def __init__(self, body: Body, prior: EvenTurning | None, parameters: int) -> None:
        from napari_holotomo.tomography.poses import kernels

        moments, self.parameters = body.moments, parameters
        views, lines, orders = len(moments), len(moments.lines), moments.highest_order
        gains = 1 / np.sqrt(body.variance * orders * views * lines)
        slopes = np.empty((views, parameters, orders, lines))
        rotations = np.ascontiguousarray(body.rotations)
        kernels.fill_slopes(_turning(body), moments.slopes, rotations, moments.lines, gains, slopes)
        self._couple(body, slopes.astype(np.float32))

        self.bands = np.zeros((views * parameters, 2 * parameters + 3 if prior else parameters))
        self.descent = np.zeros(views * parameters)
        errors = (body.residuals * gains[:, None])[1:].reshape(orders, views, lines)
        errors = np.ascontiguousarray(errors.swapaxes(0, 1)).reshape(views, -1)
        add = partial(
            kernels.add_equations, stride=parameters, bands=self.bands, descent=self.descent
        )
        add(slopes.reshape(views, parameters, -1), errors, np.arange(parameters))
        diagonal = self.bands.reshape(views, parameters, -1)[..., 0]
        self.scale = diagonal[:, :3].sum() / (3 * views)
        if parameters == 5:
            diagonal[:, 3:] += _SHIFT_PRICE / views
            self.descent.reshape(views, -1)[:, 3:] -= _SHIFT_PRICE / views * body.shifts
        if prior:
            places = (parameters * np.arange(3)[:, None] + np.arange(3)).ravel()
            add(*prior.linearised(body.rotations), places)

    def _couple(self, body: Body, slopes: np.ndarray) -> None:
        """The body's own part, and how it depends on the views. Its ridge allows float32."""
        views, parameters, orders, lines = slopes.shape
        tables = [t.astype(np.float32).T.reshape(views, lines, -1) for t in body.tables]
        counts = [harmonic_count(order + 1) for order in range(orders)]
        coupling = np.empty((views, parameters, sum(counts)), np.float32)
        self.body_part, start = np.zeros((sum(counts), sum(counts))), 0
        for index, count in enumerate(counts):
            odd, part = 1 - index % 2, slice(start, start := start + count)
            np.matmul(slopes[:, :, index], tables[odd][..., :count], out=coupling[..., part])
            self.body_part[part, part] = body.fits[odd].gram[:count, :count]
        self.coupling = coupling.reshape(views * parameters, -1)

    def solve(self, damping: float) -> np.ndarray:
        """The step `(view, parameter)`: a turn about the lab's x, y and z, and then any shift."""
        from napari_holotomo.tomography.poses import kernels

        bands, reduced = self.bands.copy(), np.empty_like(self.coupling)
        bands[:, 0] += damping * self.scale + 1e-9
        factor = lapack.dpbtrf(bands.T, lower=1, overwrite_ab=1)[0]
        recent = np.empty((len(factor), reduced.shape[1]))
        kernels.solve_lower_banded(factor.T, self.coupling, reduced, recent)
        alone = lapack.dpbtrs(factor, self.descent, lower=1)[0]  # the step if the body stayed
        body_part, pull = self.body_part - reduced.T @ reduced, alone.astype("f4") @ self.coupling
        body_step = lapack.dposv(body_part.T, pull, lower=1, overwrite_a=1)[1].astype("f4")
        step = alone + lapack.dpbtrs(factor, self.coupling @ body_step, lower=1)[0]
        return step.reshape(-1, self.parameters)


def _turning(body: Body) -> np.ndarray:
    """`(order, axis, view, line)`: how the predicted moments change as the cell turns."""
    orders, views, lines = body.moments.values.shape
    turning = np.empty((orders, 3, views, lines))
    for odd, matrices in enumerate(turning_matrices(orders - 1)):
        turned = (matrices @ body.fits[odd].coefficients).transpose(2, 0, 1)
        slopes = turned.reshape(-1, turned.shape[2]) @ body.tables[odd]
        turning[odd::2] = slopes.reshape(-1, 3, views, lines)
    return turning
