"""Two-sample tests of equal covariances and equal means, on many pairs of samples at once."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from napari_holotomo.core.errors import HolotomoError

LEVEL = 1e-4
# A direction with less than this share of the largest variance holds only float32 rounding.
_FLAT = 1e-11


@dataclass(frozen=True)
class Moments:
    """Means `(..., p)` and unbiased covariances `(..., p, p)` of samples of `count` rows each."""

    count: int
    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def of(cls, samples: np.ndarray) -> "Moments":
        """From `(..., count, p)`."""
        samples = np.asarray(samples, np.float64)
        count = samples.shape[-2]
        if count < 2 or not np.isfinite(samples).all():
            raise HolotomoError("A sample needs two rows or more, and finite numbers only.")
        mean = samples.mean(-2)
        centred = samples - mean[..., None, :]
        return cls(count, mean, centred.swapaxes(-1, -2) @ centred / (count - 1))

    def part(self, variables: slice) -> "Moments":
        covariance = self.covariance[..., variables, variables]
        return Moments(self.count, self.mean[..., variables], covariance)


@dataclass(frozen=True)
class Tests:
    """A value for each pair. `box_m` has Box's correction, so that it is compared with χ².

    `variables` counts those that the pair was tested in: fewer than given if some are collinear.
    """

    box_m: np.ndarray
    box_p: np.ndarray
    hotelling_t2: np.ndarray
    hotelling_p: np.ndarray
    variables: np.ndarray


def two_sample_tests(a: Moments, b: Moments) -> Tests:
    """Box's M by its χ² approximation, and Hotelling's T² by its exact F.

    Directions in which neither sample varies are left out, with their degrees of freedom; means
    that differ there give an infinite T². One in which only one sample varies gives an infinite M.
    """
    size = a.mean.shape[-1]
    if min(a.count, b.count) <= size:
        raise HolotomoError(
            f"Box's M needs samples larger than the number of variables. Draw more than {size}."
        )
    free_a, free_b = a.count - 1, b.count - 1
    free = free_a + free_b
    pooled = (free_a * a.covariance + free_b * b.covariance) / free
    # In units of each variable's spread, so that the answer does not depend on its unit.
    spread = np.sqrt(np.einsum("...ii->...i", pooled))
    magnitude = np.maximum(np.abs(a.mean), np.abs(b.mean))
    spread = np.where(spread > 1e-12 * magnitude, spread, np.where(magnitude > 0, magnitude, 1))
    variances, axes = np.linalg.eigh(pooled / spread[..., :, None] / spread[..., None, :])
    kept = variances > _FLAT * np.maximum(variances[..., -1:], 1)
    rank = kept.sum(-1)
    axes = axes / spread[..., :, None]
    whiten = axes * (kept / np.sqrt(np.where(kept, variances, 1)))[..., None, :]

    filler = np.eye(size) * ~kept[..., None, :]
    m = np.zeros(rank.shape)
    for sample, weight in ((a, free_a), (b, free_b)):
        whitened = whiten.swapaxes(-1, -2) @ sample.covariance @ whiten + filler
        sign, log_volume = np.linalg.slogdet(whitened)
        m = m - weight * np.where(sign > 0, log_volume, -np.inf)
    p = np.maximum(rank, 1)
    correction = (2 * p**2 + 3 * p - 1) / (6 * (p + 1)) * (1 / free_a + 1 / free_b - 1 / free)
    m = np.maximum(m, 0) * (1 - correction)

    difference = (a.mean - b.mean)[..., None, :]
    t2 = ((difference @ whiten) ** 2).sum((-1, -2)) * a.count * b.count / (a.count + b.count)
    t2 = np.where((np.abs(difference @ axes)[..., 0, :] * ~kept).max(-1) > 1e-4, np.inf, t2)
    rest = free - p + 1
    return Tests(m, chdtrc(p * (p + 1) / 2, m), t2, fdtrc(p, rest, t2 * rest / (p * free)), rank)


def least_sound_size(variables: int) -> int:
    """Below this sample size, Box's approximation rejects far more often than its level."""
    return max(10, 3 * variables + 2)


def intercorrelation(covariance: np.ndarray) -> np.ndarray:
    """r = √((Σλ² − p) / (p (p − 1))) over the correlation matrix's eigenvalues λ.

    That is the RMS of its off-diagonal entries. A constant correlates with nothing.
    """
    size = covariance.shape[-1]
    spread = np.sqrt(np.einsum("...ii->...i", covariance))
    spread = np.where(spread > 0, spread, np.inf)
    correlation = covariance / spread[..., :, None] / spread[..., None, :] * (1 - np.eye(size))
    return np.sqrt((correlation**2).sum((-1, -2)) / (size * (size - 1)))
