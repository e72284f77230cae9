"""A differential count: the classes' shares in a sample, corrected for a classifier's errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_DRAWS = 2000
_ROUNDS = 3000


class Shares(NamedTuple):
    """Each class's share as a fraction, and its 95% interval. NaN where it cannot be told."""

    share: np.ndarray
    low: np.ndarray
    high: np.ndarray


def corrected_shares(called: ArrayLike, confusion: ArrayLike, known: ArrayLike = 0) -> Shares:
    """The mix of classes that best explains how many cells were `called` each class.

    `confusion[true][called]` counts held-out cells, whose mix may be any other. `known` counts
    further cells of the sample by their true class. The interval covers the chance in both the
    sample's counts and the confusion matrix. A class that was never recognised has no share, and
    neither has a class that it was mistaken for.
    """
    called, confusion = np.asarray(called, float), np.asarray(confusion, float)
    known = np.broadcast_to(np.asarray(known, float), called.shape)
    size, rng = len(called), np.random.default_rng(0)
    total = called.sum() + known.sum()
    if not total:
        return Shares(*np.full((3, size), np.nan))
    # Errors that were never seen may still happen: each class gets part of an error, shared out.
    prior = np.where(np.eye(size), 0.5, 0.3 / (size - 1))
    rates = np.stack([rng.dirichlet(row, _DRAWS) for row in confusion + prior], axis=2)
    counts = rng.standard_gamma(called + 0.5, (_DRAWS, size))
    drawn = np.linalg.solve(rates, counts[..., None])[..., 0] if called.any() else 0 * counts
    drawn = drawn + rng.standard_gamma(known + 0.5 * (not called.any()), (_DRAWS, size))
    low, high = np.percentile(drawn / drawn.sum(1, keepdims=True), [2.5, 97.5], axis=0).clip(0, 1)
    # Left as it is, a class that was never recognised would take any number of the others' cells.
    unrecognised = confusion.diagonal() == 0
    usable = np.where(unrecognised[:, None], np.eye(size), confusion)
    share = (_likeliest_counts(called, usable + 1e-6) + known) / total
    limits = np.array([share, np.minimum(low, share), np.maximum(high, share)])
    is_unknown = (unrecognised | confusion[unrecognised].any(axis=0)) & called.any()
    return Shares(*np.where(is_unknown, np.nan, limits))


def _likeliest_counts(called: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    """Expectation maximisation. Unlike the matrix's inverse, it gives no count below zero."""
    rates = confusion / confusion.sum(1, keepdims=True)
    counts = np.full(len(called), called.mean())
    for _ in range(_ROUNDS if called.any() else 0):
        before, counts = counts, counts * (rates @ (called / (counts @ rates)))
        if np.abs(counts - before).max() < 1e-8 * called.sum():
            break
    return counts
