"""95% confidence intervals of counted shares, which hold for few events and near 0 and 1."""

import numpy as np

_Z = 1.959963984540054

Counts = np.ndarray | int


def wilson_interval(count: Counts, total: Counts) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's score interval of `count / total`; NaN where `total` is 0."""
    hits, size = np.asarray(count, float), np.where(np.asarray(total) > 0, total, np.nan)
    half = _Z * np.sqrt(hits * (size - hits) / size + _Z**2 / 4)
    low, high = ((hits + _Z**2 / 2 + sign * half) / (size + _Z**2) for sign in (-1, 1))
    return np.where((hits == 0) & (size > 0), 0, low), np.where(hits == size, 1, high)


def ratio_interval(
    count: Counts, total: int, other_count: Counts, other_total: int
) -> tuple[np.ndarray, np.ndarray]:
    """The interval of a ratio of two shares, from their Wilson intervals (MOVER)."""
    first = np.divide(count, total), *wilson_interval(count, total)
    second = np.divide(other_count, other_total), *wilson_interval(other_count, other_total)
    with np.errstate(divide="ignore"):
        return _lower_limit_of_ratio(first, second), 1 / _lower_limit_of_ratio(second, first)


def _lower_limit_of_ratio(
    numerator: tuple[np.ndarray, ...], denominator: tuple[np.ndarray, ...]
) -> np.ndarray:
    (p, low, _), (q, _, high) = numerator, denominator
    above, below = low * (2 * p - low), high * (2 * q - high)
    root = p * q + np.sqrt(np.maximum((p * q) ** 2 - above * below, 0))
    return above / np.where(above > 0, root, 1)
