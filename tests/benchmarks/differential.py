"""How often a differential count's 95% intervals hold the truth, in simulated samples.

python -m tests.benchmarks.differential

Each sample has its own classifier, held-out cells and mix, which is unlike the training set's.
"""

import numpy as np

from napari_holotomo.cytometry.differential import corrected_shares
from napari_holotomo.cytometry.intervals import wilson_interval


def coverage(classes, held_out, cells, accuracy, samples, seed=0):
    """The share of intervals that hold the truth: corrected, and from the plain counts."""
    rng, hits = np.random.default_rng(seed), []
    trained = 0.75 ** np.arange(classes) / (0.75 ** np.arange(classes)).sum()
    for _ in range(samples):
        errors = rng.gamma(0.5, size=(classes, classes)) * (1 - np.eye(classes))
        rates = accuracy * np.eye(classes) + (1 - accuracy) * errors / errors.sum(1, keepdims=True)
        confusion = rng.multinomial(np.ceil(held_out * trained).astype(int), rates)
        truth = rng.dirichlet(np.ones(classes))
        called = rng.multinomial(cells, truth @ rates)
        intervals = corrected_shares(called, confusion)[1:], wilson_interval(called, cells)
        hits.append([(low <= truth) & (truth <= high) for low, high in intervals])
    return np.mean(hits, (0, 2))


def main():
    print("classes  held out  cells  accuracy  corrected  plain")
    for case in (
        (2, 60, 2000, 0.9),
        (5, 100, 500, 0.8),
        (5, 200, 10_000, 0.9),
        (5, 200, 10_000, 0.98),
        (12, 200, 5000, 0.8),
        (12, 2800, 5000, 0.9),
    ):
        samples = 1200 // case[0]
        print(*case, *(f"{share:.1%}" for share in coverage(*case, samples)), sep="\t", flush=True)


if __name__ == "__main__":
    main()
