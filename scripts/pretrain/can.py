"""Trains the bundled CAN further, on simulated fields alone.

python -m scripts.pretrain.can OUTPUT [--start MODEL] [--steps N]

Without `--start` it begins from nothing, and needs ten times the steps or more.
"""

import argparse
import itertools
import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from napari_holotomo.learning.can.files import Model, load_model
from napari_holotomo.learning.can.inference import network_of
from napari_holotomo.learning.can.network import CAN
from napari_holotomo.learning.can.training import field_loss
from napari_holotomo.learning.optimisation import (
    WeightAverage,
    channels_last,
    train_steps,
    weights_of,
)
from scripts.pretrain.fields import FieldSimulator

WIDTH, STEPS, RATE, SEED = 32, 3_250, 6e-4, 0
_BATCHES = ((48, 6), (64, 4), (88, 2), (64, 4), (48, 6), (112, 2))  # size in pixels, and frames
_REUSE = 4  # a field returns, turned over, which saves time in the simulator
_SAVE_EVERY = 250  # steps
_UNSEEN = 32  # fields that score the progress


def pretrain(start: Model | None, steps: int, output: Path) -> None:
    """Train, and write the averaged weights to `output` from time to time."""
    torch.manual_seed(SEED)
    network = channels_last(network_of(start) if start else CAN("field", WIDTH, dropout=0.0))
    initial = weights_of(network)
    # Batches this small have no statistics to normalise by, so the normalisations stay at λ = 1.
    network.norms = nn.ModuleList(nn.Identity() for _ in network.norms)
    average = WeightAverage(network)
    optimiser = torch.optim.AdamW(network.parameters(), RATE, (0.9, 0.99), 1e-8, 0.01, fused=True)
    streams = {size: _batches(size, frames) for size, frames in _BATCHES}
    sizes = itertools.cycle(size for size, _ in _BATCHES)
    rates = (RATE * min(n / 100, 1, (1.02 - n / steps) / 0.8) for n in range(1, steps + 1))
    simulate = FieldSimulator(96, SEED + 1000)
    unseen = [torch.stack(part) for part in zip(*_fields(simulate, _UNSEEN), strict=True)]
    earlier = start.record["training"]["steps"] if start else []

    def batch_loss() -> Tensor:
        return _loss(network, *next(streams[next(sizes)]))

    for number, _ in enumerate(train_steps([optimiser], batch_loss, rates, max_gradient_norm=1), 1):
        average.update(max(0.01, 1 / number))
        if number % _SAVE_EVERY == 0 or number in (1, steps):
            with torch.no_grad():
                errors = ((average.network(unseen[0]) - unseen[1]).abs() * unseen[2]).mean((1, 2))
            print(
                f"step {number}, {time.process_time():.0f} s: mean {errors.mean():.4f} rad, "
                f"median {errors.median():.4f}, least {errors.min():.4f}",
                flush=True,
            )
            record = {
                "trained_on": "simulated fields only",
                "optics": None,  # it suits any
                "training": {"seed": SEED, "steps": [*earlier, number]},
                "scores": {"simulated_error_rad": round(float(errors.mean()), 4)},
            }
            weights = initial | weights_of(average.network)
            output.write_bytes(Model(weights, "field", WIDTH, record=record).to_bytes())


def _loss(network: CAN, fields: Tensor, phase: Tensor, weight: Tensor) -> Tensor:
    """The logarithm makes a tenth less error worth as much on a clean field as on a noisy one."""
    weight = weight * (1 + 2 * (phase > 0.4))
    losses = []
    for predicted, true, own in zip(
        *(t.split(1) for t in (network(fields), phase, weight)), strict=True
    ):
        rms = ((predicted - true).square() * own).mean().sqrt()
        losses.append((field_loss(predicted, true, own) + 2 * rms + 0.08).log())
    return torch.stack(losses).mean()


def _fields(simulate: FieldSimulator, count: int) -> list[tuple[Tensor, ...]]:
    return [tuple(map(torch.from_numpy, simulate())) for _ in range(count)]


def _batches(size_px: int, frames: int) -> Iterator[list[Tensor]]:
    simulate, chance = FieldSimulator(size_px, SEED + size_px), random.Random(size_px)
    pool = _fields(simulate, 20 * frames)
    for number in itertools.count():
        if number % _REUSE == 0:
            pool = pool[-60 * frames :] + _fields(simulate, frames)
        flips, turned = [axis for axis in (1, 2) if chance.random() < 0.5], chance.random() < 0.5
        parts = (
            torch.stack(part).flip(flips) for part in zip(*chance.sample(pool, frames), strict=True)
        )
        yield [part.mT if turned else part for part in parts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--start", type=load_model)
    parser.add_argument("--steps", type=int, default=STEPS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the same sums in the same order on every run
    torch.set_flush_denormal(True)
    pretrain(arguments.start, arguments.steps, arguments.output)


if __name__ == "__main__":
    main()
