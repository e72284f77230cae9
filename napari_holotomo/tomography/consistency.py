"""The angles under which a series of views can be the projections of one rigid body.

Across the roll axis, a view's moment of order k varies with the angle only through the harmonics
k, k − 2, … (the Helgason-Ludwig conditions). Fitting those harmonics is the same as fitting a
smooth volume and matching its reprojections, at the cost of a few small matrix products.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import ndimage
from scipy.interpolate import BSpline

ORDERS = 10
_ROWS = 20
_RIDGE = 3e-3  # without it, huge harmonics over a tiny angle would explain any smooth change
_UNEXPLAINED = 2e-3  # no order is trusted further than this: diffraction is not projection


def row_moments(
    small: np.ndarray, y: np.ndarray, x: np.ndarray, tilt: float, inside: np.ndarray
) -> np.ndarray:
    """`(order − 1, frame, row)` Legendre moments of the pixels `inside`, across the axis."""
    rows, columns = np.nonzero(inside)
    along = y[rows] * np.cos(tilt) + x[columns] * np.sin(tilt)
    across = x[columns] * np.cos(tilt) - y[rows] * np.sin(tilt)
    middles, spacing = np.linspace(along.min(), along.max(), _ROWS + 4, retstep=True)
    bands = np.exp(-(((along - middles[2:-2, None]) / max(spacing, y[1] - y[0])) ** 2))
    reach = np.where(bands > 0.02, np.abs(across), 0).max(axis=1, keepdims=True) + 1e-9
    basis = legvander(np.clip(across / reach, -1, 1), ORDERS)[..., 1:] * bands[..., None]
    basis /= np.linalg.norm(basis, axis=1, keepdims=True)
    return (small[:, rows, columns] @ basis.astype(np.float32)).transpose(2, 1, 0).astype(float)


@dataclass(frozen=True)
class Fit:
    """`cost` is lower for better angles. `explained` is the share of the views' change."""

    angles: np.ndarray
    cost: float
    explained: float


class Consistency:
    """Scores and improves angles, given the moments and each frame's `travel` from 0 to 1."""

    def __init__(self, moments: np.ndarray, travel: np.ndarray) -> None:
        changes = moments - moments.mean(axis=1, keepdims=True)
        self.change = float((changes**2).sum()) + 1e-30
        self.moments = moments.copy()
        self.moments[1::2] = changes[1::2]  # the even orders' constant says nothing of the angle
        self.travel = travel
        self.energy = (self.moments**2).sum(axis=(1, 2)) + 1e-30

    def paces(self) -> list[np.ndarray]:
        """Angles up to a factor, as fast as the views change: first guesses at an uneven roll."""
        frames = len(self.travel)
        smooth = ndimage.gaussian_filter1d(self.moments, frames / 60, axis=1, mode="nearest")
        speed = np.sqrt((np.diff(smooth, axis=1) ** 2).sum(axis=(0, 2))) + 1e-30
        speeds = [ndimage.gaussian_filter1d(speed, frames / 20)]
        signed = [self._signed_speed(width) for width in (1, 2.5)]
        speeds += [
            speed for speed in signed if 0 < np.count_nonzero(np.diff(speed > 0)) <= frames / 15
        ]
        paths = [np.cumulative_sum(speed, include_initial=True) for speed in speeds]
        return [path / np.ptp(path) for path in paths]

    def _signed_speed(self, width: float) -> np.ndarray:
        """Where the views stop and then retrace their last change, the roll has reversed."""
        smooth = ndimage.gaussian_filter1d(self.moments[:4], width, axis=1, mode="nearest")
        steps = np.diff(smooth, axis=1).swapaxes(0, 1).reshape(len(self.travel) - 1, -1)
        speed = np.linalg.norm(steps, axis=1) + 1e-30
        sense = np.ones(len(speed))
        for last, now in pairwise(np.flatnonzero(speed > 0.45 * np.median(speed))):
            if steps[last] @ steps[now] < -0.3 * speed[last] * speed[now]:
                sense[(last + now + 1) // 2 :] *= -1
        return speed * sense * (1 if speed @ sense > 0 else -1)

    def score(self, angles: np.ndarray, orders: int = ORDERS) -> Fit:
        misfit = self.energy[:orders].copy()
        for order in range(1, orders + 1):
            waves = _waves(angles, order)[0]
            shares = waves.T @ self.moments[order - 1]
            misfit[order - 1] -= np.vdot(shares, np.linalg.solve(_gram(waves), shares))
        cost = np.log(misfit + self._floor(orders)).sum()
        return Fit(angles, float(cost), float(1 - misfit.sum() / self.change))

    def costs(self, candidates: np.ndarray, orders: int) -> np.ndarray:
        """The cost of each of many `(candidate, frame)` angles."""
        total = np.zeros(len(candidates))
        for order, floor in enumerate(self._floor(orders), start=1):
            waves = _waves(candidates, order)[0]
            shares = waves.mT @ self.moments[order - 1]
            fitted = (shares * np.linalg.solve(_gram(waves), shares)).sum(axis=(1, 2))
            total += np.log(self.energy[order - 1] - fitted + floor)
        return total

    def improve(self, angles: np.ndarray, pieces: int, orders: int, stiffness: float = 0.0) -> Fit:
        """Gauss-Newton steps on an even roll plus a spline of `pieces` (0 for none)."""
        basis, bending = self._spline(pieces)
        bending = bending * stiffness
        weights = np.linalg.lstsq(basis, angles)[0]
        fit, damping = self.score(basis @ weights, orders), 1e-3

        def total(fit: Fit, weights: np.ndarray) -> float:
            return fit.cost + float(weights @ bending @ weights)

        for _ in range(12):
            curvature, slope = self._derivatives(fit.angles, orders, basis)
            curvature, slope = curvature + bending, slope - bending @ weights
            scale = np.trace(curvature - bending) / len(weights) * np.eye(len(weights))
            while damping < 1e3:
                step = np.linalg.solve(
                    curvature + damping * scale + 1e-12 * np.eye(len(weights)), slope
                )
                trial = self.score(basis @ (weights + step), orders)
                if total(trial, weights + step) < total(fit, weights):
                    break
                damping *= 8
            else:
                break
            fit, weights, damping = trial, weights + step, damping / 8
            if np.std(basis @ step) < 2e-3:
                break
        return fit

    def loosen(self, fit: Fit) -> Fit:
        """Let each frame find its own angle, for a roll that is jerky from frame to frame."""
        each = np.eye(len(fit.angles))
        for _ in range(3):
            curvature, slope = self._derivatives(fit.angles, ORDERS, each)
            step = np.linalg.solve(curvature + 0.05 * np.trace(curvature) / len(each) * each, slope)
            if (trial := self.score(fit.angles + step)).cost > fit.cost - 0.05:
                break
            fit = trial
        return fit

    def _floor(self, orders: int) -> np.ndarray:
        return _UNEXPLAINED * (self.energy[:orders] + self.energy.mean())

    def _spline(self, pieces: int) -> tuple[np.ndarray, np.ndarray]:
        """The basis, and the quadratic form of ∫ (d²θ/dt²)² dt."""
        if pieces == 0:
            return np.column_stack([1 - self.travel, self.travel]), np.zeros((2, 2))
        knots = np.arange(-3, pieces + 4) / pieces
        second = np.diff(np.eye(pieces + 3), 2, axis=0)
        basis = BSpline.design_matrix(self.travel, knots, 3, extrapolate=True).toarray()
        return basis, second.T @ second * pieces**3

    def _derivatives(
        self, angles: np.ndarray, orders: int, basis: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Half the cost's curvature and descent, with the harmonics refitted as the angles move."""
        curvature, slope = np.zeros((len(angles),) * 2), np.zeros(len(angles))
        for order, floor in enumerate(self._floor(orders), start=1):
            (waves, slopes), moments = _waves(angles, order), self.moments[order - 1]
            inverse = np.linalg.solve(_gram(waves), waves.T)
            amounts = inverse @ moments
            misfit = self.energy[order - 1] - np.vdot(waves.T @ moments, amounts) + floor
            speed = slopes @ amounts
            free = np.eye(len(angles)) - waves @ inverse - (order % 2 == 0) / len(angles)
            curvature += (speed @ speed.T) * free / misfit
            slope += (speed * (moments - waves @ amounts)).sum(axis=1) / misfit
        return basis.T @ curvature @ basis, basis.T @ slope


def _waves(angles: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """The harmonics `(..., frame, wave)` that an order holds, and their slopes."""
    harmonics = np.arange(order, 0, -2)
    turns = np.exp(1j * angles[..., None] * harmonics)
    waves, slopes = turns.view(float), (1j * harmonics * turns).view(float)
    # Even orders also have a constant.
    return (waves if order % 2 else waves - waves.mean(axis=-2, keepdims=True)), slopes


def _gram(waves: np.ndarray) -> np.ndarray:
    frames, count = waves.shape[-2:]
    return waves.mT @ waves + _RIDGE * frames / 2 * np.eye(count)
