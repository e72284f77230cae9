"""Many samples, beside dclab: python -m tests.benchmarks.experiment [SAMPLES [EVENTS]]

The measurements are random numbers, compressed as dclab does it. Each size runs in a new process,
with a tenth of the samples and with all. Times are CPU times, and leave out Python's imports.
dclab's is `apply_filter` and the count for each dataset, which is open and has read its features.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import dclab
import numpy as np

import napari_holotomo as ht
from tests.benchmarks.gating import CORNERS, FEATURES


def timed(work, *arguments):
    start = time.process_time()
    return work(*arguments), 1000 * (time.process_time() - start)


def write(path, seed, count):
    random = np.random.default_rng(seed)
    with dclab.RTDCWriter(path) as writer:
        writer.store_metadata({"setup": {"software version": "ShapeIn 2.4.0"}})
        writer.store_feature("area_um", random.lognormal(4, 0.3, count).astype("f4"))
        writer.store_feature("deform", random.lognormal(-3.5, 0.5, count).astype("f4"))


def dclab_counts(datasets, gate):
    polygon = dclab.PolygonFilter(FEATURES, gate.points) if gate.shape == "polygon" else None
    for dataset in datasets:
        filters = dataset.config["filtering"]
        filters["polygon filters"] = []
        if polygon:
            dataset.polygon_filter_add(polygon)
        else:
            for feature, limits in zip(FEATURES, np.transpose(gate.points), strict=True):
                filters[f"{feature} min"], filters[f"{feature} max"] = limits
        dataset.apply_filter()
    return [int(np.count_nonzero(dataset.filter.all)) for dataset in datasets]


def measure(path):
    open_experiment = ht.open_experiment
    study, reopening = timed(open_experiment, path)
    gates = list(study.gates)
    _, counting = timed(study.counts, gates[0].id)

    def move(gate):
        return list(study.counts(study.gates.put(gate).id).values())

    moves = [replace(g, points=np.multiply(g.points, 1 + n / 99)) for g in gates for n in range(6)]
    ours = [timed(move, gate) for gate in moves]
    study.table(FEATURES, gates[0].id)
    unit = 2**20 if sys.platform == "darwin" else 2**10
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
    print(
        f"{len(study.samples)} samples: reopening {reopening:.0f} ms, and {counting:.0f} ms more "
        f"for all counts; at most {peak_mb:.0f} MB"
    )
    datasets = [dclab.new_dataset(sample.path) for sample in study.samples]
    theirs = [timed(dclab_counts, datasets, gate) for gate in moves]
    # dclab rounds a rectangle's limits to the features' float32.
    assert np.abs(np.subtract([c for c, _ in ours], [c for c, _ in theirs])).max() <= 2
    for number, gate in enumerate(gates):
        a, b = (np.median([ms for _, ms in each[6 * number :][1:6]]) for each in (ours, theirs))
        print(f"  moving a {gate.shape}: {a:.0f} ms; dclab {b:.0f} ms ({b / a:.1f} times)")


def main(samples=100, events=100_000):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["HOLOTOMO_DATA_DIR"] = name
        paths = [folder / f"donor{n // 2}_{'ab'[n % 2]}.rtdc" for n in range(samples)]
        for seed, path in enumerate(paths):
            write(path, seed, events)
        for count in (samples // 10, samples):
            with ht.open_experiment(folder / f"{count}.holotomo") as study:
                _, adding = timed(study.add, paths[:count])
                study.gates.put(ht.Gate.polygon(*FEATURES, CORNERS))
                study.gates.put(ht.Gate.rectangle(*FEATURES, (32, 72), (0.01, 0.05)))
            print(f"Adding {count} samples of {events:,} events: {adding:.0f} ms", flush=True)
            code = f"from {__spec__.name} import measure; measure({str(study.path)!r})"
            subprocess.run([sys.executable, "-c", code], check=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
