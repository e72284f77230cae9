"""The bundled CAN beside the published network: `python -m tests.benchmarks.can_speed`.

Ours goes from 384 px holograms to checked phase, with the calibration. The published network only
makes its pass over each frame at 256 px, which is timed on a few frames.
"""

from functools import partial

import numpy as np
import torch

import napari_holotomo as ht
from napari_holotomo.learning.can.network import CAN
from tests.benchmarks.speed_table import fastest_s, report
from tests.holography.recorder import OPTICS, record, sphere_phase

FRAMES = (70, 700)


def main():
    field = np.exp(1j * sphere_phase((384, 384), radius=55))
    holograms = np.array([record(field, (0.3, 0.3), 10, 2, seed=seed) for seed in range(FRAMES[0])])
    assert not ht.reconstruct_phase(holograms, OPTICS, method="can").classical_frames
    with torch.inference_mode():
        published_s = fastest_s(partial(CAN().eval(), torch.randn(1, 256, 256)), repeats=5)
    for count in FRAMES:
        frames = np.resize(holograms, (count, *holograms.shape[1:]))
        seconds = fastest_s(partial(ht.reconstruct_phase, frames, OPTICS, method="can"), repeats=2)
        peer = "the published network", count * published_s
        report("Phase by the CAN", f"{count} holograms of 384 px", seconds, peer=peer)


if __name__ == "__main__":
    main()
