"""The quick model: kernel ridge regression of the labels, 1 for yes and 0 for no.

It needs no second class and no tuning, and leaving a fold out costs one more solve.
"""

import numpy as np

from napari_holotomo.classify.assist.table import Table, blocks
from napari_holotomo.core.progress import Progress

FOLDS = 10
_SHARPNESS, _RIDGE = 0.5, 0.3
_UNSEEN = 0.1  # the score of a cell unlike any with a label: worth a look before a plain no
_CENTRES, _MOST_LABELS, _BLOCK = 800, 8000, 512


class QuickModel:
    """Scores are near 1 for yes and near 0 for no, but are no probabilities.

    With `folds`, which gives each event's, an event is scored without the labels of its own fold.
    """

    def __init__(
        self,
        table: Table,
        rows: np.ndarray,
        is_yes: np.ndarray,
        progress: Progress,
        folds: np.ndarray | None = None,
    ) -> None:
        self._table, self._folds = table, folds
        self._centres = table[rows[_sample_labels(is_yes, _CENTRES)[0]]]
        kept, weights = _sample_labels(is_yes, _MOST_LABELS)
        rows, targets = rows[kept], is_yes[kept] - _UNSEEN
        size, fold = len(self._centres), np.zeros(len(rows)) if folds is None else folds[rows]
        count = 1 if folds is None else FOLDS
        squares, sums = np.zeros((count, size, size)), np.zeros((count, size))
        for number in range(count):
            for block in blocks(np.flatnonzero(fold == number), _BLOCK):
                progress(0, 0)
                root = np.sqrt(weights[block])
                near = self._kernel(table[rows[block]]) * root[:, None]
                squares[number] += near.T @ near
                sums[number] += (targets[block] * root) @ near
        if folds is not None:
            np.subtract(squares.sum(0), squares, out=squares)
            sums = sums.sum(0) - sums
        penalty = _RIDGE * (self._kernel(self._centres) + 1e-4 * np.eye(size))
        self._weights = np.empty((size, count), np.float32)
        for number in range(count):
            progress(0, 0)
            self._weights[:, number] = np.linalg.solve(squares[number] + penalty, sums[number])

    def scores(self, rows: np.ndarray, progress: Progress) -> np.ndarray:
        parts = [np.empty(0, np.float32)]
        for block in blocks(rows, _BLOCK):
            progress(0, 0)
            by_fold = self._kernel(self._table[block]) @ self._weights
            fold = 0 if self._folds is None else self._folds[block]
            parts.append(by_fold[np.arange(len(block)), fold] + _UNSEEN)
        return np.concatenate(parts)

    def _kernel(self, values: np.ndarray) -> np.ndarray:
        near = (2 * _SHARPNESS * values) @ self._centres.T
        near -= _SHARPNESS * (values**2).sum(1)[:, None]
        near -= _SHARPNESS * (self._centres**2).sum(1)
        return np.asarray(np.exp(near, out=near))


def _sample_labels(is_yes: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw up to `most` labels, up to half from the rarer class. Return them and their weights."""
    rng = np.random.default_rng(0)
    rare, common = sorted((np.flatnonzero(is_yes), np.flatnonzero(~is_yes)), key=len)
    first = rng.permutation(rare)[: most // 2]
    second = rng.permutation(common)[: most - len(first)]
    stands_for = len(rare) / max(len(first), 1), len(common) / max(len(second), 1)
    return np.concatenate([first, second]), np.repeat(stands_for, (len(first), len(second)))
