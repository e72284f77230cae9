"""Fit polynomials in y and x to the chosen pixels of small images, by least squares."""

import math
from functools import lru_cache

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.linalg.lapack import dtrtri

_PATCHES = 40  # the number of independent patches in a small map, whose ripples are correlated
_PATCH_PX = 14**2


@lru_cache(maxsize=32)
def legendre(size: int, degree: int) -> np.ndarray:
    """Legendre's polynomials at the centres of `size` pixels, as `(pixel, order)`. Read it only."""
    return legvander((np.arange(size) + 0.5) * 2 / size - 1, degree)


class Polynomials:
    """Polynomials of these `degrees`, from a `(pixel, order)` basis along y and one along x.

    They are meant to hold in the `lit` pixels. The images are shrunk from maps of `map_shape`.
    """

    def __init__(
        self,
        bases: list[np.ndarray],
        lit: np.ndarray,
        degrees: list[int],
        map_shape: tuple[int, int],
    ) -> None:
        self._degrees, self._size, orders = np.array(degrees), bases[0].shape[1], degrees[-1] + 1
        along_y, along_x = (basis[:, :orders] for basis in bases)
        self._down, self._across = along_y.T.copy(), along_x.copy()
        self._drawing = bases[0], bases[1].T.astype(np.float32, order="C")
        self._in_y, self._in_x = np.array(
            [(i, d - i) for d in range(orders) for i in range(d + 1)]
        ).T
        self._last = (self._degrees + 1) * (self._degrees + 2) // 2 - 1  # each degree's last term
        # The basis is separable, so its normal equations are two small matrix products.
        first, second = np.triu_indices(orders)
        pair = np.zeros((orders, orders), int)
        pair[first, second] = pair[second, first] = np.arange(first.size)
        self._pairs = self._down[first] * self._down[second], along_x[:, first] * along_x[:, second]
        self._entries = (
            pair[self._in_y][:, self._in_y] * first.size + pair[self._in_x][:, self._in_x]
        )
        self._lit_gram = self._gram(lit[None].astype(float))
        self._ridge = 1e-7 * np.eye(len(self._in_y))
        self._patches = max(_PATCHES, math.prod(map_shape) / _PATCH_PX)

    def fit(
        self, values: np.ndarray, clear: np.ndarray, least_error: float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Fit the `clear` pixels, at the degree with the lowest expected error in the others.

        Returns each frame's coefficients by order in y and in x, its degree, and its residual.
        """
        weights = clear.astype(float)
        gram = self._gram(weights)
        weights *= values
        moments = (self._down @ weights @ self._across)[:, self._in_y, self._in_x]
        if len(self._degrees) == 1:
            best = np.zeros(len(values), int)
            terms = np.linalg.solve(gram + self._ridge, moments[:, :, None])[:, :, 0]
        else:
            total = np.vecdot(weights, weights).sum(axis=1, keepdims=True)
            best, terms = self._best_degree(gram, moments, total, least_error)
        coefficients = np.zeros((len(values), self._size, self._size))
        coefficients[:, self._in_y, self._in_x] = terms
        fitted = (self._drawing[0] @ coefficients).astype(np.float32) @ self._drawing[1]
        return coefficients, self._degrees[best], values - fitted

    def _best_degree(
        self, gram: np.ndarray, moments: np.ndarray, total: np.ndarray, least_error: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which degree suits each frame best, and its terms. `total` is the sum of squares."""
        # Degrees are nested, so one Cholesky factor serves them all.
        whiten = np.linalg.cholesky(gram + self._ridge)
        for factor in whiten:  # LAPACK reads each as its transpose, and inverts it in place
            dtrtri(factor.T, overwrite_c=True)
        scores, count = (whiten @ moments[:, :, None])[:, :, 0], gram[:, :1, 0]
        variance = (total - np.cumsum(scores**2, axis=1)[:, self._last]) / count
        hidden = self._lit_gram - gram
        leverage = np.cumsum(np.vecdot(whiten @ hidden, whiten), axis=1)[:, self._last]
        leverage *= count / np.maximum(hidden[:, :1, 0], 1)
        best = np.argmin((variance + least_error**2) * (1 + leverage / self._patches), axis=1)
        scores[np.arange(len(self._in_y)) > self._last[best, None]] = 0
        return best, (scores[:, None] @ whiten)[:, 0]

    def _gram(self, weights: np.ndarray) -> np.ndarray:
        sums = self._pairs[0] @ weights @ self._pairs[1]
        return sums.reshape(len(sums), -1).take(self._entries, axis=1)
