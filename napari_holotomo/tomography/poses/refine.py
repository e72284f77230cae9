"""Improve all poses and the body together, by damped Gauss-Newton steps."""

import numpy as np
from scipy import linalg
from scipy.spatial.transform import Rotation

from napari_holotomo.tomography.poses.body import Body
from napari_holotomo.tomography.poses.geometry import cross_matrices, steps_between
from napari_holotomo.tomography.poses.harmonics import harmonic_count, turning_matrices

_SHIFT_PRICE = 100.0  # for a shift of one radius: the centre of mass is nearly right


class EvenTurning:
    """A price on changes in the speed or the axis of turning, for views in the order of time."""

    def __init__(self, stiffness: float, intervals: np.ndarray, rotations: np.ndarray) -> None:
        count = len(rotations)
        step = max(np.linalg.norm(steps_between(rotations), axis=1).mean(), 2 / count)
        # Dividing by the step makes the price the same at any frame rate.
        self.gains = np.sqrt(stiffness / count) / step**2 * intervals.mean() / intervals[:, None]

    def residuals(self, rotations: np.ndarray) -> np.ndarray:
        return np.diff(self.gains * steps_between(rotations), axis=0)

    def jacobian(self, rotations: np.ndarray) -> np.ndarray:
        """`(view − 2, 3, 9)`: each residual depends on the turns of three neighbouring views."""
        cross = cross_matrices(steps_between(rotations))
        common = np.eye(3) + cross @ cross / 12
        end, start = ((common + sign * cross / 2) * self.gains[..., None] for sign in (1, -1))
        return np.concatenate([start[:-1], -end[:-1] - start[1:], end[1:]], axis=2)


def refine(
    body: Body, prior: EvenTurning | None = None, *, shifts: bool = False, tolerance: float = 0.01
) -> Body:
    """The nearest best fit. With `shifts`, each view may also move in its plane."""

    def total_cost(body: Body) -> float:
        uneven = float(np.sum(prior.residuals(body.rotations) ** 2)) if prior else 0.0
        return body.cost + uneven + _SHIFT_PRICE * float(np.mean(np.sum(body.shifts**2, axis=1)))

    damping, cost = 1e-3, total_cost(body)
    for _ in range(12):
        equations = _NormalEquations(body, prior, 5 if shifts else 3)
        for _ in range(5):
            step = equations.solve(damping)
            turned = body.rotations @ Rotation.from_rotvec(step[:, :3]).as_matrix()
            trial = Body(body.moments, turned, body.shifts + (step[:, 3:] if shifts else 0))
            if (gain := cost - total_cost(trial)) > 0:
                break
            damping *= 10
        else:
            break
        body, cost, damping = trial, cost - gain, max(damping / 5, 1e-5)
        if gain < tolerance:
            break
    return body


class _NormalEquations:
    """For the views' parameters and the body's coefficients at once.

    The views' own part is banded, and is eliminated first. So the work grows only in proportion
    to the number of views.
    """

    def __init__(self, body: Body, prior: EvenTurning | None, parameters: int) -> None:
        views, lines = len(body.moments), len(body.moments.lines)
        orders = range(1, body.moments.highest_order + 1)
        weights = 1 / (body.variance * len(orders) * views * lines)
        slopes = _slopes(body, parameters)
        weighted = slopes * weights[:, None, None, None]

        tables = [t.T.reshape(views, lines, -1) for t in body.tables]
        ends = np.cumsum([harmonic_count(n) for n in orders])
        self.coupling = np.empty((views, parameters, ends[-1]))
        self.body_part = np.zeros((ends[-1], ends[-1]))
        for n, end in zip(orders, ends, strict=True):
            own, part = slice(harmonic_count(n)), slice(end - harmonic_count(n), end)
            np.matmul(weighted[n], tables[n % 2][..., own], out=self.coupling[..., part])
            self.body_part[part, part] = weights[n] * body.fits[n % 2].gram[own, own]
        self.coupling = self.coupling.reshape(views * parameters, -1)

        def by_view(values: np.ndarray) -> np.ndarray:
            return values[1:].transpose(1, 2, 0, 3).reshape(views, parameters, -1)

        blocks = by_view(weighted) @ by_view(slopes).mT
        residuals = body.residuals[1:].reshape(-1, views, lines)
        descent = np.einsum("nvpl,nvl->vp", weighted[1:], residuals)[..., None]
        self.scale = np.trace(blocks[:, :3, :3], axis1=1, axis2=2).mean() / 3
        if parameters == 5:
            blocks[:, [3, 4], [3, 4]] += _SHIFT_PRICE / views
            descent[:, 3:, 0] -= _SHIFT_PRICE / views * body.shifts

        self.parameters = parameters
        self.bands = np.zeros((2 * parameters + 3, views * parameters))
        self.descent = np.zeros(views * parameters)
        self._add(blocks, descent, np.arange(parameters))
        if prior:
            jacobian, residuals = prior.jacobian(body.rotations), prior.residuals(body.rotations)
            places = (parameters * np.arange(3)[:, None] + np.arange(3)).ravel()
            self._add(jacobian.mT @ jacobian, -jacobian.mT @ residuals[..., None], places)

    def _add(self, blocks: np.ndarray, descent: np.ndarray, places: np.ndarray) -> None:
        """Add one block for each view. `places` count from that view's first parameter."""
        starts = self.parameters * np.arange(len(blocks))[:, None]
        row, column = np.nonzero(places[:, None] >= places)
        band = places[row] - places[column]
        flat = band * len(self.descent) + starts + places[column]
        np.add.at(self.bands.reshape(-1), flat.ravel(), blocks[:, row, column].ravel())
        np.add.at(self.descent, (starts + places).ravel(), descent.ravel())

    def solve(self, damping: float) -> np.ndarray:
        """The step `(view, parameter)`: a turn about the lab's x, y and z, and then any shift."""
        from napari_holotomo.tomography.poses import kernels

        bands = self.bands.copy()
        bands[0] += damping * self.scale + 1e-9
        factor = linalg.lapack.dpbtrf(bands, lower=1)[0]
        reduced = np.column_stack([self.coupling, self.descent])
        kernels.solve_lower_banded(factor, reduced)
        products = reduced.T @ reduced
        body_factor = linalg.cho_factor(self.body_part - products[:-1, :-1], check_finite=False)
        body_step = linalg.cho_solve(body_factor, -products[:-1, -1], check_finite=False)
        step = linalg.lapack.dpbtrs(factor, self.descent - self.coupling @ body_step, lower=1)[0]
        return step.reshape(-1, self.parameters)


def _slopes(body: Body, parameters: int) -> np.ndarray:
    """`(order, view, parameter, line)`: how the predicted moments move towards the measured."""
    moments = body.moments
    views, lines = len(moments), len(moments.lines)
    slopes = np.empty((moments.highest_order + 1, views, parameters, lines))
    for odd, matrices in enumerate(turning_matrices(moments.highest_order)):
        in_the_cell = (matrices @ body.fits[odd].coefficients).mT @ body.tables[odd]
        in_the_cell = in_the_cell.reshape(3, -1, views, lines).transpose(1, 2, 0, 3)
        slopes[odd::2, :, :3] = body.rotations.mT @ in_the_cell
    if parameters == 5:
        slopes[:, :, 3:] = -moments.slopes[:, :, None] * moments.lines[:, :2].T
    return slopes
