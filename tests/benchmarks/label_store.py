"""CPU time to store one key, among a million events: `python -m tests.benchmarks.label_store`."""

import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np

from napari_holotomo.events.identities import Rows
from napari_holotomo.events.labels import Labels
from napari_holotomo.events.tasks.catalogue import Catalogue
from napari_holotomo.io.store.database import Store

EVENTS, KEYS = 1_000_000, 300


def cpu_ms(work, *arguments):
    start = time.process_time()
    work(*arguments)
    return 1e3 * (time.process_time() - start)


def measure(folder, name, classes, with_opinions=False):
    rng = np.random.default_rng(0)
    with closing(Store(folder / name, name)) as store:
        catalogue = Catalogue(EVENTS, store, Rows())
        labels = Labels(catalogue, "task")
        labels.start(classes)
        count = len(labels.classes)
        labels.set(np.arange(EVENTS // 2), rng.integers(count, size=EVENTS // 2))
        if with_opinions:
            Labels(catalogue, "task", "B").set(np.arange(EVENTS), rng.integers(count, size=EVENTS))
        keys = [cpu_ms(labels.set, row, int(row) % count) for row in rng.choice(EVENTS, KEYS)]
        reads = [cpu_ms(getattr, labels, "indices") for _ in range(20)]
        undos = [cpu_ms(labels.undo) for _ in range(20)]
        opening = cpu_ms(Labels, Catalogue(EVENTS, store, Rows()), "task")
    key, read, undo = map(np.median, (keys, reads, undos))
    print(f"{name}: key {key:.2f} ms, read all {read:.2f}, undo {undo:.2f}, open {opening:.0f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOLOTOMO_DATA_DIR"] = scratch
        thirty = [f"class {number}" for number in range(30)]
        measure(Path(scratch), "yes or no", None)
        measure(Path(scratch), "30 classes", thirty)
        measure(Path(scratch), "30 classes and a second opinion", thirty, True)
