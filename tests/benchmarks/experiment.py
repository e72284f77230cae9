"""Many samples, beside dclab: python -m tests.benchmarks.experiment

The measurements are random numbers, compressed as dclab does it. A moved gate is counted in every
sample. dclab runs `apply_filter` and counts, on datasets that it has open. It stores no gate, so
our wait for the disk is left out.
"""

import os
import tempfile
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path

import dclab
import numpy as np

import napari_holotomo as ht
from tests.benchmarks.exchange import holotomo_s, python_s
from tests.benchmarks.gating import CORNERS, FEATURES, MOVES
from tests.benchmarks.speed_table import fastest_s, report

EVENTS = 100_000


def write(path, seed, count=EVENTS):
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


def measure(path, files):
    size = f"{len(files)} samples of {EVENTS:,} events"
    with ht.open_experiment(path) as study:
        study.add(files)
        polygon = study.gates.put(ht.Gate.polygon(*FEATURES, CORNERS))
        rectangle = study.gates.put(ht.Gate.rectangle(*FEATURES, (32, 72), (0.01, 0.05)))

    def reopen():
        with ht.open_experiment(path) as study:
            study.counts(polygon.id)

    def open_with_dclab():
        datasets.extend(map(dclab.new_dataset, files))
        dclab_counts(datasets, polygon)

    datasets = []
    peer = "dclab", fastest_s(open_with_dclab, 1)
    report("Opening an experiment, and counting a gate", size, fastest_s(reopen, 2), peer=peer)
    with ht.open_experiment(path) as study:

        def counts(gate):
            return list(study.counts(gate.id).values())

        for gate in (polygon, rectangle):
            times = []
            for factor in 1 + np.arange(1, MOVES + 1) / 99:
                moved = study.gates.put(replace(gate, points=np.multiply(gate.points, factor)))
                works = partial(counts, moved), partial(dclab_counts, datasets, moved)
                times.append([fastest_s(work, 1) for work in works])
            ours, dclabs = np.min(times, axis=0)
            # dclab rounds a rectangle's limits to the features' float32.
            assert np.abs(np.subtract(counts(moved), dclab_counts(datasets, moved))).max() <= 2
            report(f"Moving a {gate.shape} in an experiment", size, ours, peer=("dclab", dclabs))
    for dataset in datasets:
        dataset.close()


def commands(folder, files):
    """Whole commands, start-up included."""
    size, names = f"{len(files)} samples of {EVENTS:,} events", [file.name for file in files]
    code = f"import h5py, hdf5plugin\nfor name in {names}: h5py.File(name)['events/deform'][:]"
    with chdir(folder):
        floor, study = ("reading a feature", python_s("-c", code)), f"{len(files)}.holotomo"
        for name, line in {
            "experiment": f"new{study} {' '.join(names)}",
            "compare": f"{study} --reference a --feature deform -o {study}.csv",
            "report": f"{study} -o {study}.html",
        }.items():
            report(f"`{name}`", size, holotomo_s(f"{name} {line}"), floor=floor)


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOLOTOMO_DATA_DIR"] = folder
        files = [Path(folder, f"donor{n // 2}_{'ab'[n % 2]}.rtdc") for n in range(100)]
        for seed, path in enumerate(files):
            write(path, seed)
        for count in (10, 100):
            measure(Path(folder, f"{count}.holotomo"), files[:count])
            commands(folder, files[:count])


if __name__ == "__main__":
    main()
