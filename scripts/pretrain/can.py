"""Trains the bundled CAN, on simulated fields alone.

python -m scripts.pretrain.can napari_holotomo/learning/can/bundled_can.safetensors
"""

import argparse
import itertools
import random
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.can.network import CAN
from napari_holotomo.learning.can.training import field_loss
from napari_holotomo.learning.optimisation import channels_last, train_steps, weights_of
from scripts.pretrain.fields import FieldSimulator

WIDTH, STEPS, SEED = 32, (30_000, 8_000), 0
_BATCHES = ((48, 8), (64, 5), (48, 8), (80, 3), (64, 5), (128, 2))  # size in pixels, and frames
_REUSE = 6  # a field takes longer to simulate than to learn from, so it returns, turned over


def pretrain(steps: tuple[int, int], output: Path) -> None:
    """First learn to focus, denoise and unwrap; then open the gate, and learn fine detail."""
    torch.manual_seed(SEED)
    network = channels_last(CAN("field", WIDTH, dropout=0.0))
    train(network, steps[0], 2e-3, crisp=False)
    error = train(network, steps[1], 7e-4, crisp=True)
    save(network, steps, error, output)


def train(network: CAN, steps: int, rate: float, crisp: bool) -> float:
    """Returns the mean absolute error, in radians, on fields that it has not seen."""
    # Batches this small have no statistics to normalise by, so the normalisations stay at λ = 1.
    norms, network.norms = network.norms, nn.ModuleList(nn.Identity() for _ in network.norms)
    network.gate.requires_grad_(crisp)
    optimiser = torch.optim.AdamW(network.parameters(), rate, (0.9, 0.99), 1e-8, 0.01, fused=True)
    unseen = FieldSimulator(128, "cpu", SEED + 100)(24)
    streams = {size: _batches(size, frames, crisp) for size, frames in _BATCHES}
    numbers = range(1, steps + 1)
    rates = (rate * min(number / 200, 1, (1.005 - number / steps) / 0.7) for number in numbers)
    schedule = zip(numbers, itertools.cycle(_BATCHES))

    def batch_loss() -> Tensor:
        number, (size, _) = next(schedule)
        fields, phase, weight = next(streams[size])
        with torch.autocast("cpu", torch.bfloat16, enabled=number < 0.95 * steps):
            predicted = network(fields)
        return field_loss(predicted, phase, weight * (1 + 2 * (phase > 0.5)))

    start = time.monotonic()
    for number, _ in enumerate(train_steps([optimiser], batch_loss, rates, max_gradient_norm=1), 1):
        if number % 500 == 0 or number == steps:
            with torch.no_grad():
                error = float(((network(unseen[0]) - unseen[1]).abs() * unseen[2]).mean())
            print(f"step {number}, {time.monotonic() - start:.0f} s: {error:.4f} rad", flush=True)
    network.norms = norms
    return error


def save(network: CAN, steps: tuple[int, int], error_rad: float, output: Path) -> None:
    record = {
        "trained_on": "simulated fields only",
        "optics": None,  # it suits any
        "training": {"seed": SEED, "steps": list(steps)},
        "scores": {"simulated_error_rad": round(error_rad, 4)},
    }
    output.write_bytes(Model(weights_of(network), "field", WIDTH, record=record).to_bytes())


def _batches(size_px: int, frames: int, crisp: bool) -> Iterator[list[Tensor]]:
    simulate, chance = (
        FieldSimulator(size_px, "cpu", SEED + size_px + 1000 * crisp, crisp),
        random.Random(size_px),
    )
    pool: list[tuple[Tensor, ...]] = []
    for number in itertools.count():
        if number % _REUSE == 0 or len(pool) < 20 * frames:
            pool = [*pool[-200 * frames :], *zip(*simulate(frames), strict=True)]
        flips, turned = [axis for axis in (1, 2) if chance.random() < 0.5], chance.random() < 0.5
        parts = (
            torch.stack(part).flip(flips) for part in zip(*chance.sample(pool, frames), strict=True)
        )
        yield [part.mT if turned else part for part in parts]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, nargs=2, default=STEPS)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the same sums in the same order on every run
    pretrain(tuple(arguments.steps), arguments.output)


if __name__ == "__main__":
    main()
