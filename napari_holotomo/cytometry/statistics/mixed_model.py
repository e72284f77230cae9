"""DCscope's test (Herbig et al. 2018), from each group's count, mean and sum of squares.

It compares `feature ~ group + (1 + group | repetition)` with the same model without the fixed
`group`, by likelihood ratio. Both are fitted by maximum likelihood, as lme4's `anova` does. The
fixed effects and the cells' variance are profiled out (Bates et al. 2015), which leaves three
numbers to fit: a factor of the replicates' covariance, in units of the cells' SD.
"""

import numpy as np
from scipy import optimize, special

_LOWER = np.tril_indices(2)
_UNEVEN = 3  # the largest sample's size over the smallest's


def mixed_model_p_value(counts: np.ndarray, means: np.ndarray, squares: float) -> float:
    """`counts` and `means` are `(replicate, 2)`, and `squares` is summed over all groups.

    A missing group has the count 0. The result is NaN if the cells of no group differ.
    """
    if not squares > 0:
        return np.nan
    present = counts > 0
    means = np.where(present, means - means[present].mean(), 0) / np.sqrt(squares / counts.sum())
    centres = means.sum(axis=0) / present.sum(axis=0)
    counts = counts.astype(float)
    with_effect = _lowest_deviance(counts, means, np.eye(2), [centres])
    # Without an effect there can be a minimum with the shared mean near either condition's.
    starts = [centres[0], centres.mean(), centres[1]]
    without = _lowest_deviance(counts, means, np.ones((2, 1)), starts)
    return float(special.chdtrc(1, max(without - with_effect, 0)))


def _lowest_deviance(
    counts: np.ndarray, means: np.ndarray, design: np.ndarray, centres: list[np.ndarray]
) -> float:
    present = counts > 0
    noise = np.diag(present.sum(axis=0) / counts.sum(axis=0))
    covariances = []
    for centre in centres:
        spread = np.where(present, means - centre, 0) / np.sqrt(present.sum(axis=0))
        covariances.append(spread.T @ spread * (1 + 1e-9 * np.eye(2)) + noise)
    if counts.max() > _UNEVEN * counts[present].min():
        # The large samples alone can make further minima, with another size or correlation.
        sizes = [np.sqrt(np.diag(each)) for each in (covariances[len(centres) // 2], noise)]
        correlations = [np.array([[1, r], [r, 1]]) for r in (-0.99, 0.99)]
        covariances += [np.outer(sd, sd) * each for sd in sizes for each in correlations]
    # Each covariance is both a start and the unit of the steps from it.
    problems = ((np.linalg.cholesky(each), counts, means, design) for each in covariances)
    return min(optimize.minimize(_deviance, [1, 0, 1], p, "BFGS", jac=True).fun for p in problems)


def _deviance(
    steps: np.ndarray, scale: np.ndarray, counts: np.ndarray, means: np.ndarray, design: np.ndarray
) -> tuple[float, np.ndarray]:
    """The profiled deviance, less a constant, and its gradient."""
    factor = scale @ np.array([[steps[0], 0], [steps[1], steps[2]]])
    (var_a, covariance), (_, var_b) = factor @ factor.T
    count_a, count_b = counts.T
    both, total = count_a * count_b, counts.sum()
    determinants = 1 + count_a * var_a + count_b * var_b + both * (factor[0, 0] * factor[1, 1]) ** 2
    # The inverse covariance of each replicate's two means, which also holds for a count of 0.
    cross = -both * covariance
    weights = np.array([[count_a + both * var_b, cross], [cross, count_b + both * var_a]])
    weights /= determinants
    weight = weights.sum(axis=2)
    weighted_means = np.einsum("abr,rb->a", weights, means)
    fixed = np.linalg.solve(design.T @ weight @ design, design.T @ weighted_means)
    residuals = means - design @ fixed
    weighted = np.einsum("abr,rb->ra", weights, residuals)
    between = (weighted * residuals).sum() / total
    slope = weight - weighted.T @ weighted / (1 + between)
    deviance = np.log(determinants).sum() + total * np.log1p(between)
    return deviance, (2 * scale.T @ slope @ factor)[_LOWER]
