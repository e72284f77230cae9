"""The keys and clicks that it takes to label all red cells a group at a time.

Run with `python -m tests.benchmarks.groups`. The known labels are replayed through `Groups`, which
the dock uses too, and a real label store. The user makes no mistakes, and names every stray.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

import napari_holotomo as ht
from tests.classify.group_replay import replay
from tests.classify.red_cells import load, write_pictures
from tests.conftest import REAL_DATA


def measure(assistant, names, truth, size):
    start, task = time.process_time(), f"shape {len(assistant.events.tasks)}"
    labels = assistant.events.add_task(task, names.tolist())
    cost = replay(ht.Groups(assistant, task), names[truth], size)
    right, filled, total = labels.indices == truth, labels.filled, cost["keys"] + cost["clicks"]
    recalls = {name: right[truth == n].mean() for n, name in enumerate(names.tolist())}
    print(
        f"Pages of {size}: {np.count_nonzero(labels.indices >= 0):,} of {len(truth):,} cells have "
        f"a class, {right.mean():.2%} the right one (balanced: {np.mean([*recalls.values()]):.1%})."
        f"\n  {cost['keys']:,} keys + {cost['clicks']:,} clicks = {total:,}, "
        f"{total / len(truth):.1%} of one key a cell."
        f"\n  Looked at {cost['shown']:,} cells on {cost['pages']} pages. Filled in "
        f"{filled.sum():,}, {right[filled].mean():.1%} right."
        f"\n  {', '.join(f'{name} {share:.0%}' for name, share in recalls.items())}"
        f"\n  {time.process_time() - start:.0f} s of CPU time.",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[48], help="cells on a page")
    sizes, cells = parser.parse_args().sizes, load(REAL_DATA)
    with tempfile.TemporaryDirectory() as folder:
        path = write_pictures(Path(folder) / "red cells.rtdc", cells["image"])
        with ht.open_events(path) as events:
            assistant = ht.Assistant(events)
            for size in sizes:
                measure(assistant, cells["class_names"], cells["label"], size)
