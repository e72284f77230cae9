"""Training on simulated microscopes, scored on other cells, by the network's own output.

python -m tests.benchmarks.can_training narrow|absorbing|published [MINUTES]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from skimage.transform import resize

from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.workflows.training.can import train_can
from tests.holography.recorder import compare
from tests.learning.microscopes import ABSORBING, NARROW, SMALL

CASES = {
    "narrow": (NARROW, 20, 8, {}),
    "absorbing": (ABSORBING, 20, 8, {}),
    "published": (SMALL, 60, 12, {"architecture": "published", "width": 32, "size_px": 80}),
}
UNSEEN = range(1000, 1012)


def report(name, microscope, model):
    rows = []
    for seed in UNSEEN:
        holograms, truths = microscope.recording(seed, 4)
        reconstructor = PhaseReconstructor(holograms, microscope.optics)
        own = reconstructor.with_method("can", model).network_maps(list(range(len(truths))))
        plain = reconstructor.reconstruct().phase
        for can, agrees, classical, truth in zip(own.phase, own.agrees, plain, truths, strict=True):
            target = resize(classical, truth.shape, order=3, mode="edge", clip=False)
            rows.append([*compare(can, truth), *compare(can, target), *compare(classical, truth)])
            rows[-1].append(agrees)
    rows = np.array(rows)
    titles = f"{name} against the truth", "against the classical result", "classical against truth"
    for title, ssim, mass in zip(titles, rows.T[0:6:2], rows.T[1:6:2], strict=True):
        print(
            f"{title:>40}: SSIM {ssim.mean():.3f} (worst {ssim.min():.3f}), "
            f"dry mass off by {abs(mass - 1).mean():.1%} (worst {abs(mass - 1).max():.1%})"
        )
    print(f"{'fall back':>40}: {(rows[:, 6] == 0).sum()} of {len(rows)}", flush=True)


def show(epoch):
    print(*(f"{name} {value:.4g}" for name, value in epoch.items()), file=sys.stderr, flush=True)


def main(case, minutes=10):
    microscope, cells, frames, options = CASES[case]
    with tempfile.TemporaryDirectory() as folder:
        paths = microscope.save(Path(folder), cells, frames)
        start = time.monotonic()
        model = train_can(
            paths,
            Path(folder) / "model.safetensors",
            microscope.optics,
            minutes=float(minutes),
            on_epoch=show,
            **options,
        )
    print(f"{time.monotonic() - start:.0f} s in all", model.record["training"])
    print("validation", model.record["scores"], *model.record["notes"])
    if case != "published":
        report("bundled", microscope, None)
    report("trained", microscope, model)


if __name__ == "__main__":
    main(*sys.argv[1:])
