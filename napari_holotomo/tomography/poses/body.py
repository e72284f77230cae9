"""The smooth rigid body that best explains a series of views in given poses.

Project a body onto a line, and take the projection's moment of order n. As a function of the
line's direction, that moment holds only spherical harmonics of the degrees n, n − 2, … (the
Helgason-Ludwig conditions). Each view measures it for all the lines in its own plane. So fitting
those harmonics is the same as fitting a smooth volume to the views, at the cost of a few small
matrix products.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import linalg

from napari_holotomo.tomography.poses.harmonics import harmonic_count, harmonics
from napari_holotomo.tomography.poses.moments import Moments

CLEAR_GAIN = 0.3  # in a body's cost. Diffraction alone lets freer poses gain up to about 0.2.
_RIDGE = 3e-4  # without it, huge harmonics over a tiny angle would explain any smooth change
_MODEL_ERROR = 2e-3  # of an order's energy is never explained, as light does not go straight
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class HarmonicFit:
    """For the even or the odd orders. `coefficients` is `(harmonic, order)`."""

    coefficients: np.ndarray
    gram: np.ndarray  # the matrix of the normal equations, with the ridge
    ridge: np.ndarray


class Body:
    """The fit to `moments` in the poses `rotations`, after moving each view by its `shifts`.

    `cost` is the mean logarithm of the orders' misfits, so a fall of 0.7 halves them.
    """

    def __init__(
        self, moments: Moments, rotations: np.ndarray, shifts: np.ndarray | None = None
    ) -> None:
        self.moments, self.rotations = moments, rotations
        self.shifts = np.zeros((len(rotations), 2)) if shifts is None else shifts
        self.values = moments.shifted(self.shifts).reshape(moments.highest_order + 1, -1)
        self.tables = harmonics(moments.lines_in_the_cell(rotations), moments.highest_order)
        self.fits = fit_harmonics(self.tables, self.values)
        self.residuals = self.values - predict(self.fits, self.tables)
        misfit = np.vecdot(self.residuals, self.residuals)
        for odd, fit in enumerate(self.fits):
            misfit[odd::2] += fit.ridge @ fit.coefficients**2
        self.variance = _variance(moments, misfit)
        self.cost = float(_cost(self.variance))

    @property
    def misfit(self) -> np.ndarray:
        """For each order, the mean square error on the views that the body was fitted to."""
        return (self.residuals**2).mean(axis=1)

    def left_out_misfit(self) -> np.ndarray:
        """For each order, the mean square error on views that had no part in fitting the body."""
        views, squares = len(self.rotations), np.zeros(len(self.values))
        for odd, (fit, table) in enumerate(zip(self.fits, self.tables, strict=True)):
            values = self.values[odd::2]
            sums = table @ values.T
            for fold in range(_FOLDS):
                part, wanted = (
                    each.reshape(len(each), views, -1)[:, fold::_FOLDS].reshape(len(each), -1)
                    for each in (table, values)
                )
                gram = fit.gram - part @ part.T - np.diag(_ridge(odd, len(part), part.shape[1]))
                coefficients = _solved(gram, sums - part @ wanted.T, odd, len(self.values))
                squares[odd::2] += ((wanted - coefficients.T @ part) ** 2).sum(axis=1)
        return squares / self.values.shape[1]


def costs_in(moments: Moments, candidates: np.ndarray) -> np.ndarray:
    """The `Body.cost` for each of many `(candidate, view, 3, 3)` series of poses, all at once."""
    count, values = len(candidates), moments.values.reshape(moments.highest_order + 1, -1)
    lines = moments.lines_in_the_cell(candidates.reshape(-1, 3, 3))
    misfit = np.tile(np.vecdot(values, values), (count, 1))
    for odd, table in enumerate(harmonics(lines, moments.highest_order)):
        tables = table.reshape(len(table), count, -1).swapaxes(0, 1)
        gram = tables @ tables.mT + np.diag(_ridge(odd, len(table), values.shape[1]))
        shares = np.linalg.solve(np.linalg.cholesky(gram), tables @ values[odd::2].T)
        misfit[:, odd::2] -= (shares**2 * _harmonics_of_orders(odd, len(values))).sum(axis=1)
    return _cost(_variance(moments, misfit))


def _variance(moments: Moments, misfit: np.ndarray) -> np.ndarray:
    return misfit / moments.values[0].size + _MODEL_ERROR * moments.error_scale + 1e-14


def _cost(variance: np.ndarray) -> np.ndarray:
    return np.log(variance[..., 1:]).mean(axis=-1)


def _ridge(odd: int, count: int, directions: float) -> np.ndarray:
    ridge = np.full(count, _RIDGE * directions)
    ridge[0] *= odd  # the round part is free
    return ridge


def fit_harmonics(
    tables: tuple[np.ndarray, np.ndarray], values: np.ndarray, weights: np.ndarray | None = None
) -> list[HarmonicFit]:
    """Least squares for `(order, direction)` values, given the harmonics in those directions."""
    fits = []
    for odd, table in enumerate(tables):
        weighted = table if weights is None else table * weights
        ridge = _ridge(odd, len(table), table.shape[1] if weights is None else weights.sum())
        gram = weighted @ table.T
        gram.ravel()[:: len(gram) + 1] += ridge
        coefficients = _solved(gram, weighted @ values[odd::2].T, odd, len(values))
        fits.append(HarmonicFit(coefficients, gram, ridge))
    return fits


def _solved(gram: np.ndarray, sums: np.ndarray, odd: int, orders: int) -> np.ndarray:
    """Each order uses the first few harmonics, so one triangular factor serves them all."""
    factor = linalg.lapack.dpotrf(gram.T, lower=1)[0]
    shares = linalg.blas.dtrsm(1, factor, sums, lower=1) * _harmonics_of_orders(odd, orders)
    return linalg.blas.dtrsm(1, factor, shares, lower=1, trans_a=1)


@cache
def _harmonics_of_orders(odd: int, orders: int) -> np.ndarray:
    """`(harmonic, order)`: whether each of the even or the odd orders holds that harmonic."""
    counts = [harmonic_count(order) for order in range(odd, orders, 2)]
    return np.arange(counts[-1])[:, None] < counts


def predict(fits: list[HarmonicFit], tables: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    """The body's moments `(order, direction)`, given the harmonics in those directions."""
    values = np.empty((sum(fit.coefficients.shape[1] for fit in fits), tables[0].shape[1]))
    for odd, (fit, table) in enumerate(zip(fits, tables, strict=True)):
        values[odd::2] = fit.coefficients.T @ table
    return values
