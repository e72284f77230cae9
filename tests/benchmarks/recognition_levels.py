"""How often both tests reject pairs of Gaussian samples from one population.

python -m tests.benchmarks.recognition_levels [TRIALS]
"""

import sys

import numpy as np

from napari_holotomo.inline.recognition.statistics import Moments, two_sample_tests

LEVELS = (0.05, 0.01, 1e-3, 1e-4)
BATCH = 1000


def main(trials=200_000):
    rng = np.random.default_rng(0)
    print("variables    n   trials  test   rejected, over the level, at", *LEVELS)
    for size, count, share in (
        (16, 20, 0.02),
        (16, 30, 0.1),
        (16, 50, 1),
        (16, 100, 1),
        (2, 10, 5),
        (2, 50, 5),
    ):
        batches, rejected = max(1, round(share * trials / BATCH)), np.zeros((2, len(LEVELS)))
        for _ in range(batches):
            pair = rng.standard_normal((2, BATCH, count, size), np.float32)
            tests = two_sample_tests(*map(Moments.of, pair))
            rejected += (np.array([tests.box_p, tests.hotelling_p])[..., None] < LEVELS).sum(1)
        for name, counts in zip(("Box", "T²"), rejected, strict=True):
            ratios = counts / (batches * BATCH) / LEVELS
            cells = (f"{r:6.2f} ({n:.0f})" for r, n in zip(ratios, counts, strict=True))
            print(f"{size:9} {count:4} {batches * BATCH:8}  {name:4}", *cells, flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
