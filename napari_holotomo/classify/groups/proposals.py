"""Which cells to propose as the next group."""

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.metrics import euclidean_distances

_CLUSTERS, _MOST_CLUSTERED = 16, 5000
_FEW = 50  # cells


def new_cluster(values: np.ndarray, seen: np.ndarray, size: int) -> np.ndarray:
    """The places in `values` of the cells at the middle of the cluster least like any `seen`."""
    sample = values[:: -(-len(values) // _MOST_CLUSTERED)]
    count = int(np.clip(len(sample) // size, 1, _CLUSTERS))
    clusters = MiniBatchKMeans(count, n_init=1, random_state=0).fit(sample)
    centres = clusters.cluster_centers_
    if len(seen):
        choice = euclidean_distances(centres, seen).min(1).argmax()
    else:
        choice = np.bincount(clusters.labels_).argmax()
    return np.argsort(((values - centres[choice]) ** 2).sum(1), kind="stable")[:size]


def next_class(scores: np.ndarray, seen_counts: np.ndarray) -> tuple[int, np.ndarray]:
    """Choose a class, and give the places of its likely cells, from the most to the least alike.

    `scores` are by cell and class. Classes of which few cells have been seen come first.
    """
    best = scores.argmax(1)
    waiting = np.minimum(np.bincount(best, minlength=len(seen_counts)), 3 * _FEW)
    index = int((waiting / (seen_counts + _FEW)).argmax())
    places = np.flatnonzero(best == index)
    second, first = np.sort(scores[places], axis=1)[:, -2:].T
    return index, places[np.argsort(second - first, kind="stable")]
