"""A seeded sweep of simulated cells that tumble, slide and deform: is any volume wrong?

python -m tests.benchmarks.awkward_cells [COUNT] [FIRST]
"""

import sys
import time

import numpy as np
from scipy.spatial.transform import Rotation

import napari_holotomo as ht
from tests.tomography import tumbling

SHAPES = ["cell", "plain", "blebbed", "hollow", "long", "red"]
TURNING = ["rolls", "wanders", "tumbles", "leans", "reverses", "jerks"]
OTHER = ["slides", "rocks", "spins", "stretches", "squeezed"]


def awkward_cell(seed):
    """The shape's name, its motion's, its true volume and its views."""
    rng = np.random.default_rng(seed)
    kind, moves = SHAPES[seed % len(SHAPES)], (TURNING + OTHER)[seed % 11]
    views, turns = int(rng.integers(40, 80)), rng.uniform(0.7, 2)
    options = {
        "wanders": {"wander_deg": 25},
        "tumbles": {"wander_deg": 45},
        "leans": {"lean_deg": rng.uniform(15, 35)},
        "reverses": {"speeds": tumbling.reversal(views)},
        "jerks": {"speeds": rng.uniform(0.3, 1.7, views - 1)},
        "spins": {"lean_deg": rng.uniform(70, 90)},
    }.get(moves, {})
    turns = {"slides": 0, "rocks": rng.uniform(0.03, 0.3), "squeezed": 0}.get(moves, turns)
    poses = tumbling.motion(views, turns, seed=seed, **options)
    if moves in ("stretches", "squeezed"):  # at a constant volume
        wave = np.sin(np.linspace(0, rng.uniform(2, 12), views) + rng.uniform(0, 6))
        strain = np.exp(rng.uniform(0.08, 0.25) * np.outer(wave, rng.permutation([1, -0.5, -0.5])))
        frame = Rotation.random(random_state=seed).as_matrix() if seed % 2 else np.eye(3)
        poses = poses @ frame @ (strain[:, :, None] * frame.T)
    body = tumbling.shape(kind, seed)
    maps = tumbling.views_of(body, poses, rng.choice([0.02, 0.05, 0.12]), size=56, seed=seed)
    return kind, moves, tumbling.volume_fl(body), maps


def main(count=200, first=0):
    errors, turned = [], []
    for seed in range(first, first + count):
        kind, moves, true_fl, maps = awkward_cell(seed)
        start, outcome, error = time.process_time(), "", np.nan
        try:
            tomogram = ht.reconstruct_tomogram(maps, travel=np.arange(len(maps)))
            error = ht.measure(tomogram).volume_fl / true_fl - 1
            shown = {name: tomogram.settings[name] for name in ("coverage", "change_explained")}
            outcome = f"{error:+.1%} {shown} {tomogram.settings['misfit']}"
        except ht.HolotomoError as refusal:
            outcome = str(refusal)[:40]
        print(
            f"{seed:3} {kind:8}{moves:10}{time.process_time() - start:4.1f} s  {outcome}",
            flush=True,
        )
        errors.append(error)
        turned.append(moves in TURNING)
    errors, turned = np.abs(errors), np.array(turned)
    print(f"With a volume over 10% off: {np.sum(errors > 0.1)} of {count}")
    print(f"Rigid cells that turn and get a volume: {np.isfinite(errors[turned]).mean():.1%}")
    print(
        f"Their error: median {np.nanmedian(errors[turned]):.1%}, "
        f"worst {np.nanmax(errors[turned]):.1%}"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
