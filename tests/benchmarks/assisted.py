"""How many cells assisted labelling shows before it has found 90% of one class.

Run with `python -m tests.benchmarks.assisted`. Known labels are replayed through `Assistant` and a
real label store, from one yes drawn at random. As in the grid, a page is chosen before the page
ahead of it has been answered.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import map_coordinates
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import napari_holotomo as ht
from napari_holotomo.classify.assist.assistant import Assistant
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.classify import simulated_lines as cell_lines
from tests.classify.red_cells import load, write_pictures
from tests.conftest import REAL_DATA

PAGE = 40
CLASSES = ("burr", "teardrop", "schistocyte", "microcyte")


def replay(rank, truth, start, growth=0.0):
    """The share of all cells shown. `rank(answered)` orders the others."""
    shown, answered = np.array([start]), 1
    while truth[shown].sum() < 0.9 * truth.sum():
        order = rank(shown[:answered])
        answered, size = len(shown), max(PAGE, int(growth * len(shown)))
        shown = np.append(shown, order[~np.isin(order, shown)][:size])
    return (np.searchsorted(np.cumsum(truth[shown]), 0.9 * truth.sum()) + 1) / len(truth)


def ours(assistant, task, truth):
    labels = assistant.events.labels(task)

    def rank(answered):
        new = answered[np.isnan(labels.values[answered])]
        labels.set(new, truth[new])
        return assistant.likeliest(task)

    return rank


def polar_features(images):
    """The size of each ring's angular harmonics, in images of equal mean and contrast."""
    images = images - images.mean((1, 2), keepdims=True)
    images /= images.std((1, 2), keepdims=True)
    points = np.arange(1, 16)[:, None] * np.exp(2j * np.pi * np.arange(48) / 48) + 15.5 + 15.5j
    rings = np.array([map_coordinates(i, [points.imag, points.real], order=1) for i in images])
    waves = np.fft.rfft(rings)[..., :13]
    features = np.dstack([waves[..., :1].real, np.abs(waves[..., 1:])]).reshape(len(images), -1)
    return (features - features.mean(0)) / features.std(0)


def svm(features, truth):
    def rank(answered):
        if truth[answered].all():
            return np.argsort(((features - features[answered].mean(0)) ** 2).sum(1))
        model = SVC(gamma="auto", class_weight="balanced").fit(features[answered], truth[answered])
        return np.argsort(-rbf_kernel(features, model.support_vectors_) @ model.dual_coef_[0])

    return rank


def spread(shares):
    return f"mean {np.mean(shares):.1%}, worst {max(shares):.1%} of {len(shares)} starts"


def report(assistant, name, truth, starts, features=None):
    firsts = np.random.default_rng(0).choice(np.flatnonzero(truth), starts, replace=False)
    shares = [replay(ours(assistant, f"{name} {n}", truth), truth, n) for n in firsts]
    print(f"  {name}, {truth.sum():,} of {len(truth):,} (at best {0.9 * truth.mean():.1%})")
    print(f"    Holotomo: {spread(shares)}", flush=True)
    if features is not None:  # slow, so its pages grow by a tenth of the cells shown
        shares = [replay(svm(features, truth), truth, n, growth=0.1) for n in firsts[:2]]
        print(f"    SVM on polar features: {spread(shares)}", flush=True)


def read(events):
    start, assistant = time.process_time(), Assistant(events)
    assistant.table().fill(np.arange(len(events)), lambda *_: None)
    print(f"  reading and describing: {len(events) / (time.process_time() - start):,.0f} cells/s")
    return assistant


def disputes(assistant, truth):
    """Of 300 yes and 700 no, 50 are given the wrong label."""
    rng = np.random.default_rng(0)
    classes = (np.flatnonzero(truth), 300), (np.flatnonzero(~truth), 700)
    rows = np.concatenate([rng.choice(members, count, replace=False) for members, count in classes])
    wrong = rng.choice(rows, 50, replace=False)
    assistant.events.labels("slips").set(rows, truth[rows] ^ np.isin(rows, wrong))
    found = np.isin(assistant.disputed("slips"), wrong)
    print(f"  50 slips in 1,000 burr labels: {found.sum()} are among the {len(found)} disputed")


def red_cells(folder, starts):
    print("Red cells with their published labels")
    data = load(REAL_DATA)
    truths = {name: data["label"] == n for n, name in enumerate(data["class_names"])}
    features = polar_features(data["image"].astype(float))
    with ht.open_events(write_pictures(folder / "red.rtdc", data["image"])) as events:
        assistant = read(events)
        for name in CLASSES:
            report(assistant, name, truths[name], starts, features if name in CLASSES[:2] else None)
        disputes(assistant, truths["burr"])


def simulated(folder, starts):
    path = write_simulated_rtdc(folder / "cells.rtdc", 3000, distinct=3000)
    with ht.open_events(path) as events:
        doublet, images = events["userdef2"] > 0, events.images[:]
    for name, file in (
        ("images and features", path),
        ("whole frames alone", write_pictures(folder / "bare.rtdc", images)),
    ):
        print(f"Simulated RT-DC cells: {name}")
        with ht.open_events(file) as events:
            report(read(events), "doublets", doublet, starts)
    print("Simulated RT-DC cells: features alone")
    # With the first file's seed, these would be the same cells, and would have its labels.
    with ht.open_events(write_simulated_rtdc(folder / "plain.rtdc", 3000, False, seed=1)) as events:
        report(read(events), "doublets", events["userdef2"] > 0, starts)
    print("Simulated raw holograms, stored as images")
    line, day = cell_lines.Line(), cell_lines.random_day(0)
    holograms, debris = cell_lines.record_line(line, day, 600, debris=0.05)
    with ht.open_events(write_pictures(folder / "holograms.rtdc", holograms)) as events:
        report(read(events), "debris", debris, starts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--only", choices=["red_cells", "simulated"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["HOLOTOMO_DATA_DIR"] = folder
        for part in (red_cells, simulated):
            if options.only in (None, part.__name__):
                part(Path(folder), options.starts)


if __name__ == "__main__":
    main()
