"""Accuracy on simulated flow videos and of recovered angles.

python -m tests.benchmarks.flow_accuracy [population] [contrast] [angles] [hl60]
"""

import sys
from dataclasses import replace

import numpy as np

import napari_holotomo as ht
from napari_holotomo.flow.cell import analyse_cell
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps
from napari_holotomo.simulate.video import Channel, FlowingCell, SimulatedVideo
from tests.benchmarks.flow_cases import cell, video
from tests.conftest import REAL_DATA
from tests.flow.hl60 import flown
from tests.flow.scoring import follow
from tests.tomography.real import hl60


def crowd(seed, direction_deg):
    """27 cells in three lanes, none of which touch."""
    rng, cells = np.random.default_rng(seed), []
    for lane in (-19, 0, 19):
        start, speed = -rng.uniform(52, 70), rng.uniform(1.7, 2.3)
        for _ in range(9):
            radius, contrast = rng.uniform(3.5, 7), rng.uniform(0.012, 0.03)
            body = phantoms.cell(int(rng.integers(1e6)), radius, int(rng.integers(1, 5)), contrast)
            if rng.random() < 0.3:
                body = replace(body, droplets=())
            cells.append(
                FlowingCell(
                    body, lane + rng.uniform(-1.5, 1.5), start, speed * rng.uniform(0.99, 1.01),
                    rng.uniform(-20, 20), rng.uniform(45, 75), rng.choice([0, 0.15, 0.3]),
                    rng.uniform(-6, 6),
                )
            )  # fmt: skip
            start -= rng.uniform(22, 32)
    frames = int(max((52 - c.start_um) / c.speed_um for c in cells))
    shape = (400, 560)[:: 1 if direction_deg % 180 == 0 else -1]
    channel = Channel(direction_deg, 30, 6, dropped=tuple(rng.integers(frames, size=5)))
    return SimulatedVideo(cells, ht.Optics(532, 0.16, 1.335), (frames, *shape), channel, seed=seed)


def population(render=np.asarray):
    count, once, stray, found = 0, 0, 0, []
    for seed, direction_deg in enumerate((0, 90, 180, 270)):
        simulation = crowd(seed, direction_deg)
        tracks = follow(simulation, render(simulation))[1]
        cells = [f.cell for f in tracks]
        count += len(simulation.cells)
        once += sum(cells.count(i) == 1 for i in range(len(simulation.cells)))
        stray += cells.count(None)
        found += tracks
        for f in (f for f in tracks if not f.is_right):
            print(f"  video {seed}, cell {f.cell}: {f.result.status}, errors {f.errors}")
    right = sum(f.is_right for f in found)
    print(f"{count} cells, {once} found once, {stray} other tracks, {right} within the limits")
    errors = np.array([f.errors for f in found if f.errors is not None])
    for name, values in zip(("dry mass", "volume", "sphericity"), errors.T, strict=True):
        print(
            f"  {name}: median {np.median(values):+.4f}, {values.min():+.4f} to {values.max():+.4f}"
        )


def contrast():
    for value in (0.005, 0.01, 0.02, 0.03, 0.04, 0.06):
        cells = [cell(-14, -50, 2, 4, value, depth_um=6), cell(9, -54, 2, 7, value, depth_um=-6)]
        for f in follow(video(cells, 52, pixel=0.14))[1]:
            errors = "" if f.errors is None else "{:+.1%} {:+.1%} {:+.3f}".format(*f.errors)
            print(f"contrast {value}, radius {(4, 7)[f.cell]} µm: {f.result.status} {errors}")


def error_deg(found, true):
    """Up to the start and the sense."""
    return min(np.degrees(np.std(sense * found - true)) for sense in (1, -1))


def rolls(rng):
    def from_speeds(speeds, turns):
        return np.cumsum(speeds) / np.sum(speeds) * 2 * np.pi * turns

    time = np.linspace(0, 1, 90)
    stall = np.exp(-(((time - 0.4) / 0.07) ** 4))
    return {
        "even, 90 frames, 1.2 turns": from_speeds(np.ones(90), 1.2),
        "even, 60 frames, 0.6 turns": from_speeds(np.ones(60), 0.6),
        "even, 1000 frames, 12 turns": from_speeds(np.ones(1000), 12.3),
        "even, 11 frames a turn": from_speeds(np.ones(34), 3.05),
        "speed ±50%": from_speeds(1 + 0.5 * np.sin(11 * time), 1.5),
        "speed ±40%, 1000 frames, 12 turns": from_speeds(
            1 + 0.4 * np.sin(np.arange(1000) / 23) * np.cos(np.arange(1000) / 170), 12
        ),
        "speed ±30%, 14 frames a turn": from_speeds(1 + 0.3 * np.sin(np.arange(40) / 3), 2.9),
        "random speed in each frame": from_speeds(rng.uniform(0, 2, 90), 1.5),
        "random speed, 25 frames a turn": from_speeds(rng.uniform(0.3, 1.7, 50), 2),
        "a stall": from_speeds(1 - stall, 1.3),
        "a reversal": from_speeds(1 - 1.8 * stall, 1.3),
    }


def series(phantom, angles, seed):
    """Diffracted and noisy. Long series reuse the nearest of 720 views, and return its angle."""
    if len(angles) > 720:
        angles = np.round(angles / np.pi * 360) * np.pi / 360
    unique, which = np.unique(np.round(angles % (2 * np.pi), 6), return_inverse=True)
    maps = diffracted_maps(phantom, ht.Optics(532, 0.3, 1.335), (56, 56), unique + seed)
    noise = np.random.default_rng(seed).normal(0, 0.03, (len(angles), 56, 56))
    return ht.PhaseMaps(maps.phase[which] + noise, maps.optics, maps.amplitude[which]), angles


def angles(make=series):
    bodies = [phantoms.cell(1), phantoms.cell(5, 5, 2), phantoms.cell(3, 5, 0, 0.02, 0.004)]
    print("RMS error in degrees: four droplets, two droplets, only a faint nucleus")
    for name, true in rolls(np.random.default_rng(0)).items():
        errors = []
        for seed, body in enumerate(bodies):
            maps, used = make(body, true, seed)
            try:
                errors.append(f"{error_deg(ht.reconstruct_tomogram(maps).angles, used):.2f}")
            except ht.HolotomoError as error:
                errors.append(error.status)
        print(f"  {name}: {', '.join(errors)}")


def real_cell():
    maps, published = hl60(REAL_DATA)
    given = ht.measure(ht.reconstruct_tomogram(maps, published))
    tomogram = ht.reconstruct_tomogram(maps)
    found = ht.measure(tomogram)
    print(f"HL60, published angles: {given.dry_mass_pg:.1f} pg, {given.volume_fl:.0f} fL")
    print(
        f"  recovered: {error_deg(tomogram.angles, published):.1f}° RMS, "
        f"{found.dry_mass_pg:.1f} pg, {found.volume_fl:.0f} fL"
    )
    for depth_um in (0, 8, -20):
        simulation = flown(maps, depth_um=depth_um)
        for track in FlowVideo(np.asarray(simulation), simulation.optics).cells():
            result = analyse_cell(track, simulation.optics)
            mass, volume = (result.values.get(k, np.nan) for k in ("dry_mass_pg", "volume_fl"))
            print(
                f"  flown {depth_um} µm from focus: {result.status}, {mass:.1f} pg, {volume:.0f} fL"
            )


PARTS = {"population": population, "contrast": contrast, "angles": angles, "hl60": real_cell}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
