"""The bundled CAN beside the published network: `python -m tests.benchmarks.can_speed`."""

import time

import numpy as np
import torch

import napari_holotomo as ht
from napari_holotomo.learning.can.network import CAN
from tests.holography.recorder import OPTICS, record, sphere_phase


def fastest_ms(work, *arguments, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return 1e3 * min(times)


@torch.inference_mode()
def main():
    table = {
        (width, size): fastest_ms(CAN(width=width).eval(), torch.randn(1, size, size))
        for width in (32, 64, 128)
        for size in (64, 128, 256, 512)
    }
    for size in (64, 128, 256, 512):
        print(f"| {size} px |", " | ".join(f"{table[w, size]:.0f}" for w in (32, 64, 128)), "|")
    folded = fastest_ms(CAN().folded(), torch.randn(1, 256, 256))
    field = np.exp(1j * sphere_phase((384, 384), radius=55))
    holograms = np.array([record(field, (0.3, 0.3), 10, 2, seed=seed) for seed in range(70)])
    maps = ht.reconstruct_phase(holograms, OPTICS, method="can")
    ours = fastest_ms(ht.reconstruct_phase, holograms, OPTICS, None, "can") / len(holograms)
    print(
        f"A 384 px hologram to checked phase: {ours:.1f} ms ({len(maps.classical_frames)} fell "
        f"back). The published network at 256 px: {table[64, 256]:.0f} ms, "
        f"{table[64, 256] / ours:.1f} times as long; folded, {folded:.0f} ms, {folded / ours:.1f}."
    )


if __name__ == "__main__":
    main()
