"""One classifier for the twelve red-cell shapes, beside an SVM on our descriptors.

python -m tests.benchmarks.red_cell_shapes [--steps N] [--seed N] [300 1000 all]

A quarter of the smears is kept for testing. The labels are drawn at random from the others. The
classifier gets them as a labelled file, and holds out its own part. The SVM trains on all of them,
and gets the best of three settings as judged on the test cells.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import napari_holotomo as ht
from napari_holotomo.classify.assist.descriptors import describe
from napari_holotomo.classify.patches import read_patches
from tests.classify import red_cells
from tests.conftest import REAL_DATA


def descriptors(events, preprocessing):
    patches = read_patches(events, np.arange(len(events)), preprocessing)
    return np.concatenate([describe(-patches[n : n + 500]) for n in range(0, len(patches), 500)])


def svm(train, labels, test, truth):
    scaler = StandardScaler().fit(train)
    fits = (SVC(C=c).fit(scaler.transform(train), labels) for c in (1, 3, 10))
    return max((fit.predict(scaler.transform(test)) for fit in fits), key=lambda p: sum(p == truth))


def figures(truth, predicted):
    balanced = balanced_accuracy_score(truth, predicted)
    return f"{accuracy_score(truth, predicted):.1%} (balanced {balanced:.1%})"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("labels", nargs="*", default=["300", "1000", "all"])
    parser.add_argument("--steps", type=int)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-svm", action="store_true")
    asked = parser.parse_args()
    data, rng = red_cells.load(REAL_DATA), np.random.default_rng(asked.seed)
    shaped = data["class_names"][data["label"]] != "uncategorised"
    images, smear = data["image"][shaped], data["smear"][shaped]
    kinds, labels = np.unique(data["label"][shaped], return_inverse=True)
    smears = rng.permutation(np.unique(smear))
    test = np.isin(smear, smears[: len(smears) // 4])
    pool, truth = rng.permutation(np.flatnonzero(~test)), labels[test]
    print(f"{len(truth):,} test cells")
    with tempfile.TemporaryDirectory() as folder:
        unseen = red_cells.write_pictures(Path(folder, "test.rtdc"), images[test])
        for count in asked.labels:
            rows = np.sort(pool[: None if count == "all" else int(count)])
            path = red_cells.write_pictures(Path(folder, f"{count}.rtdc"), images[rows])
            with ht.open_events(path) as labelled, ht.open_events(unseen) as other:
                shapes = labelled.labels("shape", classes=data["class_names"][kinds].tolist())
                shapes.set(np.arange(len(rows)), labels[rows])
                began = time.process_time()
                model = ht.train_classifier(labelled, "shape", steps=asked.steps)
                seconds, scores = time.process_time() - began, ht.predict(other, model)
                print(
                    f"{len(rows):,} labels: {figures(truth, scores.argmax(1))}, mean confidence "
                    f"{scores.max(1).mean():.1%}, own report "
                    f"{model.record['validation']['accuracy']:.1%}, "
                    f"{model.record['training']['steps']:,} steps, {seconds:.0f} s of CPU",
                    flush=True,
                )
                if not asked.no_svm:
                    train, new = (descriptors(e, model.preprocessing) for e in (labelled, other))
                    print(
                        "  SVM:", figures(truth, svm(train, labels[rows], new, truth)), flush=True
                    )


if __name__ == "__main__":
    main()
