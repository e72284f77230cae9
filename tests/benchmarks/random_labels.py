"""The AUC that training reports for labels that mean nothing. An honest one averages 0.5.

python -m tests.benchmarks.random_labels
"""

import tempfile
from pathlib import Path

import numpy as np

import napari_holotomo as ht
from tests.classify.blobs import QUICK, alternating, discs
from tests.classify.red_cells import write_pictures

CELLS, RUNS = 300, 24


def main():
    rng, aucs = np.random.default_rng(0), []
    with tempfile.TemporaryDirectory() as folder:
        path = write_pictures(Path(folder, "cells.rtdc"), discs(alternating(CELLS)))
        with ht.open_events(path) as events:
            for run in range(RUNS):
                events.labels(f"coin {run}").set(range(CELLS), rng.random(CELLS) < 0.5)
                model = ht.train_classifier(events, f"coin {run}", seed=run, **QUICK)
                aucs.append(model.record["validation"]["auc"])
    print(f"AUC {np.mean(aucs):.3f}, standard error {np.std(aucs, ddof=1) / RUNS**0.5:.3f}")


if __name__ == "__main__":
    main()
