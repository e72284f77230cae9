"""How fast classifiers score, and the memory that a long file takes.

python -m tests.benchmarks.classifier_speed [EVENTS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import psutil
import torch
from threadpoolctl import threadpool_limits

import napari_holotomo as ht
from napari_holotomo.classify.prediction import predict
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.architectures import build
from napari_holotomo.learning.classifier.designs import DESIGNS
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing
from napari_holotomo.learning.classifier.mlp import Mlp
from napari_holotomo.learning.classifier.onnx_export import to_onnx
from napari_holotomo.learning.optimisation import weights_of
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc


def untrained(name):
    side = DESIGNS[name].side_px or 48
    return Classifier(weights_of(build(name, side)), name, Preprocessing("brightfield", side, 0.68))


def noise(count, side):
    return np.random.default_rng(0).normal(size=(count, side, side)).astype(np.float32)


def each_us(score, inputs):
    """As the sorting paper: one event to warm up, then ten rounds of 500, one at a time."""
    score(inputs[0])
    began = time.process_time()
    for _ in range(10):
        for patch in inputs:
            score(patch)
    return 1e6 * (time.process_time() - began) / (10 * len(inputs))


@torch.inference_mode()
def one_at_a_time(name):
    model, patches, options = untrained(name), noise(500, 18), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(to_onnx(model), options)
    ours = each_us(Mlp(model), patches)
    onnx = each_us(lambda patch: session.run(None, {"patches": patch}), patches[:, None, None])
    plain = each_us(build(name).eval(), torch.tensor(patches[:, None, None]))
    print(f"{name}, one event: {ours:.1f} µs; ONNX Runtime {onnx:.1f}; PyTorch {plain:.1f}")


def in_batches(name, clock=time.process_time):
    model = untrained(name)
    patches = noise(10_000 if name == "doublet" else 2000, model.preprocessing.side_px)
    run.score(model, patches[:500])
    began = clock()
    run.score(model, patches)
    print(f"{name}, in batches: {len(patches) / (clock() - began):,.0f} events a second")


def whole_file(count):
    model, process, used = untrained("doublet"), psutil.Process(), []
    with (
        tempfile.TemporaryDirectory() as folder,
        ht.open_events(write_simulated_rtdc(Path(folder, "a.rtdc"), count, distinct=500)) as events,
    ):
        before, began = process.memory_info().rss, time.process_time()
        predict(events, model, progress=lambda *_: used.append(process.memory_info().rss))
        rate = count / (time.process_time() - began)
    tenth, peak = ((max(part) - before) / 2**20 for part in (used[: len(used) // 10], used))
    print(
        f"doublet, a simulated file of {count:,}: {rate:,.0f} events a second; "
        f"{tenth:.0f} MB more memory after a tenth, and {peak:.0f} MB at most"
    )


def main():
    print("By the clock, on all cores, as the product scores")
    in_batches("doublet", time.perf_counter)
    torch.set_num_threads(1)
    threadpool_limits(1)  # or a waiting thread would count as work
    print("In processor time, on one core")
    for name in DESIGNS:
        if name.startswith("mlp"):
            one_at_a_time(name)
    for name in ("doublet", "default"):
        in_batches(name)
    whole_file(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)


if __name__ == "__main__":
    main()
