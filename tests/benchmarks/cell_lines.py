"""The autoencoder route on simulated cell lines, from recordings on disk to scores on others.

python -m tests.benchmarks.cell_lines [easy medium hard illumination] [--folder DIR]
"""

import argparse
import tempfile
import time
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import tifffile
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

import napari_holotomo as ht
from napari_holotomo.classify.disturbances import Disturbance, RawImage
from napari_holotomo.classify.patches import read_patches
from napari_holotomo.classify.prediction import predict
from napari_holotomo.classify.robustness import robustness
from napari_holotomo.classify.training import train_classifier
from napari_holotomo.events.cropping import cut
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.metrics import classification_metrics
from tests.classify.simulated_lines import LEVELS, OPTICS, random_day, record_line, relit

CASES = [*LEVELS, "illumination"]
TRAINING, TESTING, CELLS = 8, 6, 110  # recordings, each of one line, and the cells in each


def recordings(case, folder, stack):
    """Each training recording has a day of its own. Each test day has both lines.

    Otherwise a model that had learnt the days could be right on whole recordings by luck.
    """
    for number in range(TRAINING + TESTING):
        seed, label = 100 * CASES.index(case) + number, number % 2
        if not (path := folder / f"{case}_{number}.tif").exists():
            day = random_day(seed if number < TRAINING else seed - label)
            if case == "illumination":
                line, day = LEVELS["medium"][0], relit(day, bright=label)
            else:
                line = LEVELS[case][label]
            tifffile.imwrite(path, record_line(line, day, CELLS, seed)[0])
        events = stack.enter_context(ht.open_events(path, OPTICS))
        events.outline = cache(events.outline)  # each needs a reconstruction, and is read often
        events.labels("line").set(np.arange(len(events)), bool(label))
        yield events


def labels_of(every):
    return np.concatenate([events.labels("line").values for events in every]).astype(int)


def baseline(read, training, testing):
    """The best of nine settings, chosen on the test recordings, which flatters it."""
    known, new = (np.concatenate([read(e) for e in side]) for side in (training, testing))
    pca = PCA(100, whiten=True, random_state=0).fit(known.reshape(len(known), -1))
    known, new = (pca.transform(side.reshape(len(side), -1)) for side in (known, new))
    tries = [
        LogisticRegression(C=c).fit(known[:, :k], labels_of(training)).predict_proba(new[:, :k])
        for k in (10, 30, 100)
        for c in (0.01, 0.1, 1)
    ]
    return max(
        (classification_metrics(p[:, 1], labels_of(testing)) for p in tries),
        key=lambda f: f["accuracy"],
    )


def raw_crops(events):
    frames = events.channel("hologram").frames
    crops = [cut(frames[i], events.centre(i, "hologram"), (88, 88)) for i in range(len(events))]
    return np.array(crops, np.float32)


def under_strong_speckle(events, model):
    """Some programs take 0.05 for the speckle's variance."""
    rng, how = np.random.default_rng(0), Disturbance(speckle=0.05**0.5)

    def disturb(image, event):
        return RawImage(image, True).disturbed(how, rng.uniform(-10, 10), rng)

    rows = np.arange(len(events))
    return run.score(model, read_patches(events, rows, model.preprocessing, disturb=disturb))


def report(case, folder):
    with ExitStack() as stack:
        every = list(recordings(case, folder, stack))
        training, testing = every[:TRAINING], every[TRAINING:]
        began = time.process_time()
        output = folder / f"{case}.safetensors"
        model = train_classifier(
            training, "line", output, architecture="autoencoder", overwrite=True
        )
        seconds, truth = time.process_time() - began, labels_of(testing)
        print(f"\n{case}: {len(labels_of(training))} cells to train, {len(truth)} to test")
        print(f"  training took {seconds:.0f} s of processor time")

        def patches(events):
            return read_patches(events, np.arange(len(events)), model.preprocessing)

        speckled = np.concatenate([under_strong_speckle(events, model) for events in testing])
        for name, figures in {
            "autoencoder": classification_metrics(
                np.concatenate([predict(e, model) for e in testing]), truth
            ),
            "  speckle 0.22, fringes within ±10°": classification_metrics(speckled, truth),
            "PCA + logistic, raw crops": baseline(raw_crops, training, testing),
            "PCA + logistic, the same patches": baseline(patches, training, testing),
        }.items():
            print(f"  {name:<36} {figures['accuracy']:.1%}  AUC {figures['auc']:.3f}")
        print(robustness(testing, "line", model), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--folder", type=Path, help="keeps the recordings for the next run")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := arguments.folder or Path(scratch)).mkdir(exist_ok=True)
        for case in arguments.cases:
            report(case, folder)
