"""The default test, on one number for each replicate and condition, and Holm's correction."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

PAIRED = "paired t-test"
UNPAIRED = "Welch's t-test"
PARTLY_PAIRED = "Kenward-Roger t-test for partly paired replicates"


@dataclass(frozen=True)
class Estimate:
    """An effect with its standard error. Without a `test`, there is only the effect."""

    effect: float
    error: float = np.nan
    degrees_of_freedom: float = np.nan
    test: str = ""

    @property
    def p_value(self) -> float:
        return float(2 * special.stdtr(self.degrees_of_freedom, -abs(self.effect) / self.error))

    @property
    def interval(self) -> tuple[float, float]:
        half = float(special.stdtrit(self.degrees_of_freedom, 0.975)) * self.error
        return self.effect - half, self.effect + half


def estimate_effect(means: np.ndarray) -> Estimate:
    """`means` is `(replicate, 2)`: the reference, then the condition, with NaN for a missing one.

    The design alone chooses the test. There is none with one replicate, or without any spread.
    """
    present = np.isfinite(means)
    reference, condition = means[present[:, 0], 0], means[present[:, 1], 1]
    pairs = means[present.all(axis=1)]
    if not reference.size or not condition.size:
        return Estimate(np.nan)
    if min(reference.size, condition.size) < 2:
        # One pair says more than the difference between one donor and the others.
        return Estimate(float(np.diff(pairs)[0, 0] if len(pairs) else _gap(reference, condition)))
    rounding = 1e-13 * np.abs(means[present]).max()
    if len(pairs) < 2:
        if max(np.ptp(reference), np.ptp(condition)) <= rounding:
            return Estimate(_gap(reference, condition))
        return _welch(reference, condition)
    differences = pairs[:, 1] - pairs[:, 0]
    if np.ptp(differences) <= rounding:
        return Estimate(float(differences.mean()))
    if pairs.size == present.sum():
        error = differences.std(ddof=1) / np.sqrt(len(pairs))
        return Estimate(float(differences.mean()), float(error), len(pairs) - 1, PAIRED)
    return _partly_paired(means)


def holm(p_values: ArrayLike) -> np.ndarray:
    """Correct for several comparisons (Holm 1979). NaN is no comparison, and stays NaN."""
    corrected = np.array(p_values, float)
    count = np.isfinite(corrected).sum()
    order = np.argsort(corrected)[:count]
    steps = corrected[order] * np.arange(count, 0, -1)
    corrected[order] = np.minimum(np.maximum.accumulate(steps), 1)
    return corrected


def _gap(reference: np.ndarray, condition: np.ndarray) -> float:
    return float(condition.mean() - reference.mean())


def _welch(reference: np.ndarray, condition: np.ndarray) -> Estimate:
    sizes = np.array([reference.size, condition.size])
    variances = np.array([reference.var(ddof=1), condition.var(ddof=1)]) / sizes
    freedom = 1 / ((variances / variances.sum()) ** 2 / (sizes - 1)).sum()
    error = float(np.sqrt(variances.sum()))
    return Estimate(_gap(reference, condition), error, float(freedom), UNPAIRED)


def _partly_paired(means: np.ndarray) -> Estimate:
    """Correlated pairs, fitted by REML and tested as in Kenward and Roger (1997).

    A pair's sum and its difference are independent, with a variance each. A mean without a partner
    has the average of the two. With complete pairs only, this is the paired t-test.
    """
    unit = np.nanstd(means)
    means = (means - np.nanmean(means)) / unit
    present = np.isfinite(means)
    paired = present.all(axis=1)
    root = np.sqrt(0.5)
    # Each kind of row: its values, its share of the intercept and effect, and of the variances.
    kinds = [
        (means[paired] @ [root, root], [2 * root, root], [1, 0]),
        (means[paired] @ [-root, root], [0, root], [0, 1]),
        (means[present[:, 0] & ~paired, 0], [1, 0], [0.5, 0.5]),
        (means[present[:, 1] & ~paired, 1], [1, 1], [0.5, 0.5]),
    ]
    values = np.concatenate([kind[0] for kind in kinds])
    sizes = [len(kind[0]) for kind in kinds]
    design = np.repeat([kind[1] for kind in kinds], sizes, axis=0)
    parts = np.repeat([kind[2] for kind in kinds], sizes, axis=0)
    freedom = len(values) - 2

    def fit(log_ratio: float) -> tuple[float, np.ndarray, np.ndarray]:
        variances = parts @ [np.exp(log_ratio), 1]
        information = design.T / variances @ design
        fixed = np.linalg.solve(information, design.T / variances @ values)
        size = ((values - design @ fixed) ** 2 / variances).sum() / freedom
        deviance = freedom * np.log(size) + np.log(variances).sum()
        return deviance + np.linalg.slogdet(information)[1], fixed, variances * size

    best = optimize.minimize_scalar(lambda ratio: fit(ratio)[0], bounds=(0, 30), method="bounded")
    _, fixed, variances = fit(best.x)
    weighted = design.T / variances
    covariance = np.linalg.inv(weighted @ design)
    first = np.einsum("an,ni,bn->iab", weighted, parts, weighted)
    second = np.einsum("an,ni,nj,bn->ijab", weighted / variances, parts, parts, weighted)
    second -= np.einsum("iab,bc,jcd->ijad", first, covariance, first) / 2
    information = parts.T / variances**2 @ parts / 2 - np.einsum("ab,ijba->ij", covariance, second)
    uncertainty = np.linalg.inv(information)
    second -= np.einsum("iab,bc,jcd->ijad", first, covariance, first) / 2
    row = covariance[1]
    variance = row[1] + 2 * np.einsum("ij,a,ijab,b->", uncertainty, row, second, row)
    slopes = first @ row @ row
    degrees = 2 * row[1] ** 2 / (slopes @ uncertainty @ slopes)
    error = float(np.sqrt(variance) * unit)
    return Estimate(float(fixed[1] * unit), error, float(degrees), PARTLY_PAIRED)
