"""Descriptors in which what tells the named classes apart counts for more."""

import numpy as np
from scipy.linalg import eigh

from napari_holotomo.classify.assist.table import Table

_SHRINKAGE, _MOST_EXAMPLES = 0.1, 20_000


class Likeness:
    """The table's values and Fisher's discriminants of the classes, each with half the weight."""

    def __init__(self, table: Table, rows: np.ndarray, indices: np.ndarray) -> None:
        step = -(-len(rows) // _MOST_EXAMPLES)
        values, indices = table[rows[::step]].astype(float), indices[::step]
        classes, places = np.unique(indices, return_inverse=True)
        means = np.array([values[indices == each].mean(0) for each in classes])
        inside, between, size = values - means[places], means - means.mean(0), values.shape[1]
        scatter = inside.T @ inside / len(values)
        # Few examples hide most of the scatter, so they are trusted less.
        scatter += (_SHRINKAGE * np.trace(scatter) / size + 1 / len(values) / size) * np.eye(size)
        axes = eigh(between.T @ between, scatter)[1][:, ::-1][:, : len(classes) - 1]
        axes /= np.sqrt((values @ axes).var(0).sum()) or 1
        self._table = table
        self._matrix = (np.hstack([np.eye(size), axes]) / np.sqrt(2)).astype(np.float32)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self._table[rows] @ self._matrix)
