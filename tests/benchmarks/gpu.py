"""A device's results and times beside the CPU's, on simulated data.

Run with `python -m tests.benchmarks.gpu cuda`, or with `torch:cpu` where there is no card.
Times are the best of a few runs after a first one, from main memory to main memory.
"""

import argparse
import os
import time
from functools import partial

import numpy as np
import torch

import napari_holotomo as ht
from napari_holotomo.core.progress import no_progress
from napari_holotomo.holography.reconstruct import PhaseReconstructor
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.learning.can.inference import predict
from napari_holotomo.learning.can.training import new_model
from napari_holotomo.learning.device import Device
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps
from napari_holotomo.tomography.solve.roll import back_project
from tests.holography.recorder import OPTICS, record, sphere_phase

_TIMING_S = 0.8  # for each case and device


def timed(run):
    """The result, the first run's seconds, and the fastest later run's."""
    times = []
    while len(times) < 2 or (sum(times[1:]) < _TIMING_S and len(times) < 6):
        start = time.perf_counter()
        result = run()
        times.append(time.perf_counter() - start)
    return result, times[0], min(times[1:])


def compare(name, prepare, device, limit):
    """Print one line. Returns whether the results agree within `limit`."""
    expected, _, cpu_s = timed(prepare("cpu"))
    result, first_s, device_s = timed(prepare(device))
    difference = np.abs(result - expected).max()
    print(
        f"{name:<52} cpu {cpu_s:6.3f} s  {device} {device_s:6.3f} s (first {first_s:6.3f} s)  "
        f"{cpu_s / device_s:5.1f}x  largest difference {difference:.0e}"
        f"{'' if difference < limit else '  DIFFERENT'}",
        flush=True,
    )
    return difference < limit


def whole_phase(holograms, device):
    return lambda: ht.reconstruct_phase(holograms, OPTICS, device=device).phase


def calibrated_phase(holograms, device):
    reconstructor = PhaseReconstructor(holograms, OPTICS, device=device)
    return lambda: reconstructor.reconstruct().phase


def can_phase(holograms, device):
    """By default, only the network runs on a card."""
    device = "auto" if device == "cuda" else device
    return lambda: ht.reconstruct_phase(holograms, OPTICS, method="can", device=device).phase


def network_alone(model, images, device):
    return lambda: predict(model, images, device)


def fbp(views, device):
    angles = np.linspace(0, 2 * np.pi, len(views), endpoint=False)
    return lambda: back_project(views, angles, no_progress, Device(device))


def tomogram(maps, angles, device):
    return lambda: ht.reconstruct_tomogram(maps, angles, device=device).ri


def cases(scale):
    """Names, functions that prepare a run for a device, and the differences allowed."""
    for size, frames, noise, dtype in (
        (384, 234, 2, "u1"),
        (384, 234, 8, "u1"),
        (2048, 36, 2, "u2"),
    ):
        field = 0.8 * np.exp(1j * sphere_phase((size, size), radius=55))
        hologram = record(field, (0.3, 0.3), 10, 2, noise).astype(dtype)
        hologram *= 257 if dtype == "u2" else 1
        holograms = np.repeat(hologram[None], max(2, round(scale * frames)), axis=0)
        name = f"phase, {len(holograms)} frames of {size} px{', noisy' * (noise > 2)}"
        yield name, partial(whole_phase, holograms), 1e-2
        yield f"{name}, once calibrated", partial(calibrated_phase, holograms), 1e-2
        if noise > 2:
            yield f"{name}, by the CAN", partial(can_phase, holograms), 1e-2
    noise = np.random.default_rng(0).normal(0, 0.1, (2, round(scale * 20), 512, 512)).astype("f4")
    for name, model, images in (
        ("bundled", load_model(None), 1 + noise[0] + 1j * noise[1]),
        ("published", new_model(64, 256), 10 * noise[0, :, :256, :256]),
    ):
        name = f"{name} network alone, {len(images)} images of {images.shape[1]} px"
        yield name, partial(network_alone, model, images), 1e-4
    for size, count in ((140, 140), (256, 360)):
        view = sphere_phase((size, size), (size / 2, size / 3), size / 4).astype("f4")
        views = np.repeat(view[None], round(scale * count), axis=0)
        yield f"back-projection, {len(views)} views of {size} px", partial(fbp, views), 1e-4
    for size, count in ((64, 120), (130, 234))[: 2 if scale == 1 else 1]:
        angles = np.linspace(0, 2 * np.pi, max(24, round(scale * count)), endpoint=False)
        cell = phantoms.cell(0, 0.06 * size)
        maps = diffracted_maps(cell, ht.Optics(532, 0.2, 1.335), (size, size), angles)
        name = f"tomogram with refraction, {len(angles)} views of {size} px"
        yield name, partial(tomogram, maps, angles), 1e-4


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", help="cuda, cuda:1 or torch:cpu")
    device = parser.parse_args().device
    try:
        Device(device)
    except ht.HolotomoError as error:
        parser.error(str(error))
    card = device.startswith("cuda")
    hardware = torch.cuda.get_device_name(device) if card else "no card"
    print(f"{os.cpu_count()} cores, {hardware}, torch {torch.__version__}")
    agreed = [compare(name, run, device, limit) for name, run, limit in cases(1 if card else 0.1)]
    if card:
        print(
            f"Most memory used on the card: {torch.cuda.max_memory_allocated(device) / 1e9:.1f} GB"
        )
    raise SystemExit(0 if all(agreed) else 1)


if __name__ == "__main__":
    main()
