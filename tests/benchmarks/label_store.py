"""Time to store one key's label, with thirty classes: `python -m tests.benchmarks.label_store`."""

import os
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from napari_holotomo.events.identities import Rows
from napari_holotomo.events.labels import Labels
from napari_holotomo.events.tasks.catalogue import Catalogue
from napari_holotomo.io.store.database import Store
from napari_holotomo.io.store.schema import connect
from tests.benchmarks.speed_table import fastest_s, report

KEYS, CLASSES = 300, 30


def measure(folder, count):
    """A key and a bare commit take turns, so that both meet the disk in the same state."""
    rng = np.random.default_rng(0)
    with (
        closing(Store(folder / str(count), str(count))) as store,
        closing(connect(folder / f"{count}.floor")) as floor,
    ):
        labels = Labels(Catalogue(count, store, Rows()), "task")
        labels.start([f"class {number}" for number in range(CLASSES)])
        labels.set(np.arange(count // 2), rng.integers(CLASSES, size=count // 2))
        floor.execute("CREATE TABLE labels (event, label)")
        times = [
            (
                fastest_s(partial(labels.set, *key), 1),
                fastest_s(partial(floor.execute, "INSERT INTO labels VALUES (?, ?)", key), 1),
            )
            for key in rng.integers([count, CLASSES], size=(KEYS, 2)).tolist()
        ]
    key_s, commit_s = np.median(times, axis=0)
    size = f"{count:,} events, {CLASSES} classes"
    report("Store a key's label", size, key_s, floor=("one SQLite commit", commit_s))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HOLOTOMO_DATA_DIR"] = scratch
        for count in (100_000, 1_000_000):
            measure(Path(scratch), count)
