"""Trains the bundled CAN from nothing, on simulated fields alone.

python -m scripts.pretrain.can OUTPUT [--steps N]
"""

import argparse
import itertools
import random
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from napari_holotomo.learning.can.denoiser import DenoisingCAN
from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.optimisation import channels_last, train_steps, weights_of
from scripts.pretrain.fields import FieldSimulator
from scripts.pretrain.soap import Soap

WIDTH, STEPS, RATE, SEED = 40, 9_000, 2e-3, 0
# Simulating a field costs as much as learning from it, so each returns many times, turned over.
_POOLS = ((64, 2500, 4), (56, 2000, 5), (104, 500, 2))  # size in pixels, fields, and batch size
_SAVE_EVERY = 500  # steps
_UNSEEN = 48  # fields that score the progress
_GOOD_ENOUGH_RAD = 0.015


def pretrain(steps: int, output: Path) -> None:
    """Train, and write the weights to `output` from time to time."""
    torch.manual_seed(SEED)
    network = channels_last(DenoisingCAN(WIDTH))
    streams = [
        _batches(_fields(size_px, count, seed), frames, seed)
        for seed, (size_px, count, frames) in enumerate(_POOLS, SEED + 1)
    ]
    turns = itertools.cycle([stream for other in streams[1:] for stream in (streams[0], other)])
    unseen = _fields(64, _UNSEEN, SEED + 1000)
    rates = (RATE * min(n / 50, 1, (1.005 - n / steps) / 0.8) for n in range(1, steps + 1))
    losses = train_steps(
        [Soap(network.parameters())],
        lambda: _loss(network, *next(next(turns))),
        rates,
        max_gradient_norm=1,
    )
    for number, _ in enumerate(losses, 1):
        if number % _SAVE_EVERY == 0 or number == steps:
            with torch.no_grad():
                error_rad = float(_loss(network, *unseen).exp())
            print(f"step {number}, {time.process_time():.0f} s: {error_rad:.4f} rad", flush=True)
            record = {
                "trained_on": "simulated fields only",
                "optics": None,  # it suits any
                "training": {"seed": SEED, "steps": number},
                "scores": {"simulated_error_rad": round(error_rad, 4)},
            }
            output.write_bytes(Model(weights_of(network), "phase", WIDTH, record=record).to_bytes())


def _loss(network: DenoisingCAN, images: Tensor, phase: Tensor, weight: Tensor) -> Tensor:
    """The logarithm makes a tenth less error worth as much on a clean field as on a noisy one."""
    error = network(images) - phase
    squared = (error.square() * weight * (1 + 2 * (phase > 0.4))).mean((1, 2))
    bias = functional.avg_pool2d(error * weight, 8).square().mean((1, 2))  # keeps the dry mass
    return (squared + bias + _GOOD_ENOUGH_RAD**2).log().mean() / 2


def _fields(size_px: int, count: int, seed: int) -> list[Tensor]:
    simulate = FieldSimulator(size_px, seed)
    fields = [simulate() for _ in range(count)]
    return [torch.from_numpy(np.stack(part)) for part in zip(*fields, strict=True)]


def _batches(pool: list[Tensor], frames: int, seed: int) -> Iterator[list[Tensor]]:
    chance = random.Random(seed)
    while True:
        chosen = chance.sample(range(len(pool[0])), frames)
        flips, turned = [axis for axis in (1, 2) if chance.random() < 0.5], chance.random() < 0.5
        yield [(part[chosen].mT if turned else part[chosen]).flip(flips) for part in pool]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the same sums in the same order on every run
    torch.set_flush_denormal(True)
    pretrain(arguments.steps, arguments.output)


if __name__ == "__main__":
    main()
