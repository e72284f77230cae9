"""How fast classifiers score, and the memory that a long file takes.

python -m tests.benchmarks.classifier_speed
"""

import tempfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
import psutil

import napari_holotomo as ht
from napari_holotomo.learning.classifier.architectures import build
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.mlp import Mlp
from napari_holotomo.learning.classifier.onnx_export import to_onnx
from napari_holotomo.learning.optimisation import weights_of
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.benchmarks.speed_table import fastest_s, report


def untrained(name, side):
    return Classifier(weights_of(build(name, side)), name, Preprocessing("brightfield", side, 0.68))


def each_s(score, inputs):
    """As the sorting paper: rounds of 500 events, one at a time."""
    return fastest_s(lambda: [score(patch) for patch in inputs], 10) / len(inputs)


def one_at_a_time(name):
    model, options = untrained(name, 18), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model), options)
    patches = np.random.default_rng(0).normal(size=(500, 18, 18)).astype(np.float32)
    onnx_s = each_s(lambda patch: session.run(None, {"patches": patch}), patches[:, None, None])
    ours_s = each_s(Mlp(model), patches)
    report(f"Score with `{name}`", "one event", ours_s, peer=("ONNX Runtime", onnx_s))


def read_images(path):
    with h5py.File(path) as file:
        images = file["events/image"]
        for start in range(0, len(images), 500):
            images[start : start + 500]


def whole_file(folder, count):
    # The images repeat, but are too many to stay unpacked in HDF5's cache.
    path = write_simulated_rtdc(Path(folder, f"{count}.rtdc"), count, distinct=1000)
    floor = "reading the images", fastest_s(partial(read_images, path))
    models = {"Doublet scores": "doublets", "Default classifier's scores": untrained("default", 40)}
    process = psutil.Process()
    with ht.open_events(path) as events:
        for work, model in models.items():
            ht.predict(events, model, range(100))
            seconds = fastest_s(partial(ht.predict, events, model), 2)
            report(f"{work} of a file", f"{count:,} events", seconds, floor=floor)
        used = [process.memory_info().rss]
        ht.predict(events, "doublets", progress=lambda *_: used.append(process.memory_info().rss))
    print(f"Scoring {count:,} events took {(max(used) - used[0]) / 2**20:.0f} MB more memory")


def main():
    for name in ("mlp-24-16-24", "mlp-240"):
        one_at_a_time(name)
    with tempfile.TemporaryDirectory() as folder:
        for count in (2000, 20_000):
            whole_file(folder, count)


if __name__ == "__main__":
    main()
