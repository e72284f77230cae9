"""t-SNE of a sample of features, and places in it for any number of others."""

import numpy as np

from napari_holotomo.core.progress import Progress

FEWEST = 5
_COMPONENTS, _PERPLEXITY, _NEIGHBOURS = 50, 30, 7


class Embedding:
    """`places` is `(n, 2)`, for the sample's `(n, feature)`. The same seed gives the same map."""

    def __init__(self, sample: np.ndarray, seed: int = 0) -> None:
        from sklearn.manifold import TSNE

        self._mean = sample.mean(0)
        centred = (sample - self._mean).astype(float)
        self._axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :_COMPONENTS].astype("f4")
        self._sample = self._reduced(sample)
        # From the first two components, which keeps the clusters' order. Copies must not coincide.
        start = self._sample[:, :2] / (self._sample[:, 0].std() or 1)
        start = 1e-4 * (start + np.random.default_rng(seed).normal(0, 0.01, start.shape))
        perplexity = min(_PERPLEXITY, (len(sample) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, init=start, max_iter=750, random_state=seed)
        self.places = tsne.fit_transform(self._sample).astype(np.float32)

    def place(self, features: np.ndarray) -> np.ndarray:
        """Among each one's nearest neighbours in the sample, and never between two clusters."""
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(
            n_neighbors=min(_NEIGHBOURS, len(self._sample)), algorithm="brute"
        )
        distances, nearest = search.fit(self._sample).kneighbors(self._reduced(features))
        weights, around = (
            1 / (distances + 1e-3 * distances.mean() + 1e-9) ** 4,
            self.places[nearest],
        )
        gaps = np.linalg.norm(around[:, :, None] - around[:, None], axis=3)
        # The neighbour that the others agree with most, and the mean of those close to it.
        each = np.arange(len(features))
        gaps = gaps[each, np.einsum("nij,nj->ni", gaps, weights).argmin(1)]
        weights *= gaps <= np.minimum(np.median(gaps, 1, keepdims=True), self.places.std() / 8)
        return np.einsum("nk,nkd->nd", weights / weights.sum(1, keepdims=True), around)

    def _reduced(self, features: np.ndarray) -> np.ndarray:
        return (features - self._mean) @ self._axes


def embed(features: np.ndarray, seed: int, progress: Progress) -> Embedding:
    """Run t-SNE. It reports only its start, so only a worker process can be cancelled later."""
    progress(0, 1)
    return Embedding(features, seed)
