"""The quick model: kernel ridge regression of the labels, with one output for each class.

It needs no second class and no tuning, and leaving a fold out costs one more solve.
"""

from typing import Protocol

import numpy as np

from napari_holotomo.classify.assist.table import blocks
from napari_holotomo.core.progress import Progress

FOLDS = 10
_SHARPNESS, _RIDGE = 0.5, 0.3
# No's and yes's scores for a cell unlike any with a label: worth a look before a plain no.
_UNSEEN = (0.9, 0.1)
_CENTRES, _MOST_LABELS, _BLOCK = 800, 8000, 512


class Values(Protocol):
    """Numbers by event, on the scale of a `Table`."""

    def __getitem__(self, rows: np.ndarray) -> np.ndarray: ...


class QuickModel:
    """Scores are near 1 for a cell's class and near 0 for the others, but are no probabilities.

    `labels` are indices of `classes` classes. Without that number they are no and yes.
    With `folds`, which gives each event's, an event is scored without the labels of its own fold.
    """

    def __init__(
        self,
        table: Values,
        rows: np.ndarray,
        labels: np.ndarray,
        progress: Progress,
        folds: np.ndarray | None = None,
        classes: int | None = None,
        ridge: float = _RIDGE,
    ) -> None:
        self._unseen = np.full(classes, 1 / classes) if classes else np.array(_UNSEEN)
        labels, classes = labels.astype(int), len(self._unseen)
        self._table, self._folds = table, folds
        self._centres = table[rows[_sample_labels(labels, _CENTRES)[0]]]
        kept, weights = _sample_labels(labels, _MOST_LABELS)
        rows, targets = rows[kept], np.eye(classes)[labels[kept]] - self._unseen
        size, fold = len(self._centres), np.zeros(len(rows)) if folds is None else folds[rows]
        count = 1 if folds is None else FOLDS
        squares, sums = np.zeros((count, size, size)), np.zeros((count, size, classes))
        for number in range(count):
            for block in blocks(np.flatnonzero(fold == number), _BLOCK):
                progress(0, 0)
                root = np.sqrt(weights[block])
                near = self._kernel(table[rows[block]]) * root[:, None]
                squares[number] += near.T @ near
                sums[number] += near.T @ (targets[block] * root[:, None])
        if folds is not None:
            np.subtract(squares.sum(0), squares, out=squares)
            sums = sums.sum(0) - sums
        penalty = ridge * (self._kernel(self._centres) + 1e-4 * np.eye(size))
        self._weights = np.empty((size, count, classes), np.float32)
        for number in range(count):
            progress(0, 0)
            self._weights[:, number] = np.linalg.solve(squares[number] + penalty, sums[number])

    def scores(self, rows: np.ndarray, progress: Progress) -> np.ndarray:
        """The scores, by event and class."""
        size, folds, classes = self._weights.shape
        parts = [np.empty((0, classes), np.float32)]
        for block in blocks(rows, _BLOCK):
            progress(0, 0)
            by_fold = self._kernel(self._table[block]) @ self._weights.reshape(size, -1)
            fold = 0 if self._folds is None else self._folds[block]
            parts.append(by_fold.reshape(-1, folds, classes)[np.arange(len(block)), fold])
        return np.concatenate(parts) + self._unseen.astype(np.float32)

    def _kernel(self, values: np.ndarray) -> np.ndarray:
        near = (2 * _SHARPNESS * values) @ self._centres.T
        near -= _SHARPNESS * (values**2).sum(1)[:, None]
        near -= _SHARPNESS * (self._centres**2).sum(1)
        return np.asarray(np.exp(near, out=near))


def _sample_labels(labels: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw up to `most` labels, as evenly from the classes as can be. Return them with weights."""
    rng, drawn, weights = np.random.default_rng(0), [], []
    classes = sorted((np.flatnonzero(labels == n) for n in np.unique(labels)[::-1]), key=len)
    for number, members in enumerate(classes):
        part = rng.permutation(members)[: most // (len(classes) - number)]
        most -= len(part)
        drawn.append(part)
        weights.append(np.full(len(part), len(members) / max(len(part), 1)))
    return np.concatenate(drawn), np.concatenate(weights)
