"""Simulated flow videos that are hard in one way each: `python -m tests.benchmarks.flow_cases`."""

import sys
from dataclasses import replace

import numpy as np

import napari_holotomo as ht
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.recorder import Recorder
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo
from tests.flow.scoring import follow


def cell(lane, start, speed=1.5, radius=5, contrast=0.018, **options):
    body = phantoms.cell(int(abs(lane + 3 * start)), radius, 3, contrast, 0.6 * contrast)
    body = replace(body, droplets=tuple((part, 2.5 * contrast) for part, _ in body.droplets))
    return FlowingCell(body, lane, start, speed, **options)


def video(cells, frames=70, size_um=(50, 85), pixel=0.16, recorder=None, **channel):
    shape = (frames, *(round(size / pixel) for size in size_um))
    optics = ht.Optics(532, pixel, 1.335)
    return SimulatedVideo(cells, optics, shape, Channel(**channel), recorder)


def two(**options):
    return [cell(-12, -50, depth_um=6, **options), cell(12, -58, 1.6, depth_um=-9, **options)]


def speck(lane, start, speed, radius=0.8, **options):
    return FlowingCell(phantoms.sphere(radius, 0.08), lane, start, speed, **options)


def spoilt(frames):
    frames = frames.astype(np.float32) / 255
    frames[[0, 35]], frames[[1, 20, 21, 22]], frames[40, 5, 5] = 0, np.nan, np.nan
    frames[45:] *= 1.8
    return frames


def lossy(frames):
    import imageio.v3 as iio

    jpegs = (iio.imwrite("<bytes>", frame, extension=".jpg", quality=60) for frame in frames)
    return np.stack([iio.imread(jpeg) for jpeg in jpegs])


WIDE = Recorder(carrier=(0.3, 0.33), aperture=0.145)
# name: (how many of the first cells should be measured, how many more should keep a row, video)
CASES = {
    "fine pixels": (1, 0, lambda: video([cell(0, -46, 2, 8, 0.015)], 48, (36, 75), 0.08)),
    "coarse pixels": (2, 0, lambda: video(two(radius=6), pixel=0.4, recorder=WIDE)),
    "small cells": (2, 0, lambda: video(two(radius=3), pixel=0.12, size_um=(40, 70))),
    "large cell": (1, 0, lambda: video([cell(0, -60, 1.8, 10, 0.015)], size_um=(45, 100))),
    "faint": (2, 0, lambda: video(two(contrast=0.005))),
    "faint and small": (2, 0, lambda: video(two(contrast=0.007, radius=3.2))),
    "dense": (2, 0, lambda: video(two(contrast=0.04))),
    "dense and large": (1, 0, lambda: video([cell(0, -55, 1.8, 9, 0.035, depth_um=-12)], 62)),
    "odd shapes": (
        4,
        0,
        lambda: video(
            [
                FlowingCell(phantoms.spheroid(7, 3, 0.018, 1), -12, -50, 2, 10),
                FlowingCell(phantoms.distorted_cell(2), 12, -52, 2, -14),
                FlowingCell(phantoms.dead_cell(1, 8), -11, -80, 2, 0),
                FlowingCell(phantoms.spheroid(1.5, 4, 0.04, 2), 12, -80, 2, -6),
            ]
        ),
    ),
    "far from focus": (
        2,
        0,
        lambda: video(
            [cell(-14, -52, depth_um=30), cell(14, -75, 1.9, depth_um=-30)], size_um=(64, 90)
        ),
    ),
    "no noise": (
        2,
        0,
        lambda: video(
            two(), recorder=Recorder(speckle=0, photons=None), flicker=0, piston_rad=0, debris=0
        ),
    ),
    "heavy speckle": (2, 0, lambda: video(two(), recorder=Recorder(speckle=0.3, photons=150))),
    "slow carrier": (
        2,
        0,
        lambda: video(two(), pixel=0.12, recorder=Recorder((0.02, 0.16), 0.06)),
    ),
    "narrow": (
        2,
        0,
        lambda: video([cell(0, -70, 2, depth_um=4), cell(0.5, -100, 2)], 90, (15, 130)),
    ),
    "tight walls": (1, 0, lambda: video([cell(0, -50, depth_um=5)], 70, (24, 85), walls_um=8)),
    "slow": (1, 0, lambda: video([cell(0, -11, 0.45, 6, um_a_turn=20)], 50, (30, 50))),
    "slower": (1, 0, lambda: video([cell(0, -9, 0.3, 6, um_a_turn=15)], 60, (26, 36))),
    "in view at both ends": (
        3,
        1,
        lambda: video([cell(-14, -30), cell(14, -10, 1), cell(0, -75), cell(-3, 33)], 65),
    ),
    "fast": (
        2,
        0,
        lambda: video([cell(-8, -130, 12, um_a_turn=200), cell(9, -160, 14, um_a_turn=180)], 24,
                      (40, 250), 0.2),
    ),
    "oblique": (2, 0, lambda: video(two(), size_um=(80, 80), direction_deg=215, walls_um=24)),
    "one lane": (
        3,
        0,
        lambda: video([cell(0, -48 - 14 * k, depth_um=8) for k in range(3)], 85, (30, 85)),
    ),
    "fringes meet": (
        2,
        0,
        lambda: video([cell(-7, -50, depth_um=18), cell(7, -52, 1.55, depth_um=-15)]),
    ),
    "passing close": (
        2,
        0,
        lambda: video([cell(-6.5, -48, 1.3, depth_um=8), cell(6.5, -75, 2.1, depth_um=-8)]),
    ),
    "overtaking": (1, 1, lambda: video([cell(0, -48, 1.3), cell(2, -85, 2.4, 4, depth_um=12)])),
    "doublet": (0, 2, lambda: video([cell(-4.6, -50), cell(4.6, -51, radius=4.5)])),
    "doublet in line": (0, 2, lambda: video([cell(0, -48), cell(1, -56, radius=4.5)], 75)),
    "one behind the other": (0, 1, lambda: video([cell(0, -50), cell(3, -51, depth_um=14)])),
    "debris": (2, 0, lambda: video(two(), debris=30, walls_um=19)),
    "sticking debris": (
        2,
        0,
        lambda: video([*two(), speck(-11, 5, 0, 1.6, appears=20), speck(14, -9, 0, 2, appears=45)]),
    ),
    "specks": (
        2,
        0,
        lambda: video([*two(), speck(0, -45, 2), speck(-11, -90, 2.6), speck(21, -60, 1.8, 1.2)]),
    ),
    "dropped frames": (2, 0, lambda: video(two(), 60, dropped=(9, 20, 21, 22, 23, 24, 40, 42, 44))),
    "barely rolls": (0, 2, lambda: video(two(um_a_turn=600))),
    "saturated": (2, 0, lambda: video(two()), lambda f: np.minimum(f * 1.75, 255).astype("u1")),
    "16 bits": (2, 0, lambda: video(two()), lambda f: f.astype("u2") * 200 + 9000),
    "bad frames and gain": (2, 0, lambda: video(two()), spoilt),
    "JPEG": (2, 0, lambda: video(two()), lossy),
}  # fmt: skip


def run(name, render=np.asarray):
    measured, others, make, *spoil = CASES[name]
    simulation = make()
    frames = render(simulation)
    flow, found = follow(simulation, spoil[0](frames) if spoil else frames)
    sound = flow.has_flow and len(found) == measured + others
    sound &= {f.cell for f in found if f.result.status == "ok"} == set(range(measured))
    print(f"{name}: {'as expected' if sound else 'NOT AS EXPECTED'}, flow {flow.has_flow}")
    for f in found:
        errors = "" if f.errors is None else "{:+.1%} {:+.1%} {:+.3f}".format(*f.errors)
        seen = f"frames {f.track.first_frame} to {f.track.last_frame}"
        print(f"    cell {f.cell}, {seen}: {f.result.status} {errors}")


if __name__ == "__main__":
    for name in sys.argv[1:] or CASES:
        run(name)
