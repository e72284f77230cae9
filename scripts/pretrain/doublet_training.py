"""The training loop of the bundled doublet model. `doublets.py` runs it."""

import numpy as np
import torch
from torch.nn import functional

from napari_holotomo.learning.classifier.architectures import build
from napari_holotomo.learning.classifier.files import Classifier
from napari_holotomo.learning.classifier.inference import network_of
from napari_holotomo.learning.optimisation import channels_last, train_steps, weights_of

_BATCH = 128


def fit(
    patches: np.ndarray,
    targets: np.ndarray,
    gain: float,
    steps: int,
    rate: float,
    seed: int,
    start: Classifier | None,
) -> dict[str, np.ndarray]:
    """The weights, from `(n, side, side)` and each one's chance of being a doublet."""
    torch.set_num_threads(1)  # the same sums in the same order on every run
    torch.manual_seed(seed)
    network = channels_last(network_of(start) if start else build("doublet", patches.shape[-1]))
    _, *inner, _ = (values for values in network.parameters() if values.dim() > 1)
    rest = [values for values in network.parameters() if all(values is not own for own in inner)]
    optimiser = torch.optim.AdamW(rest, rate, (0.9, 0.99), 1e-8, 0.01, fused=True)
    images, wanted = torch.from_numpy(patches)[:, None], torch.from_numpy(targets)
    rates = (rate * min(n / 150, 1, (1.003 - n / steps) / 0.75) for n in range(1, steps + 1))
    numbers = iter(range(1, steps + 1))
    order = torch.empty(0, dtype=torch.long)

    def batch_loss() -> torch.Tensor:
        nonlocal order
        if len(order) < _BATCH:
            order = torch.randperm(len(images))
        rows, order = order[:_BATCH], order[_BATCH:]
        batch = images[rows].float().flip([axis for axis in (2, 3) if torch.rand(()) < 0.5])
        batch *= gain * torch.exp(0.25 * torch.randn(len(rows), 1, 1, 1))
        with torch.autocast("cpu", torch.bfloat16, enabled=next(numbers) < 0.97 * steps):
            odds = network(batch).diff()[:, 0]
        return functional.binary_cross_entropy_with_logits(odds.float(), wanted[rows])

    recent = 0.0
    for number, loss in enumerate(train_steps([optimiser, Muon(inner)], batch_loss, rates), 1):
        recent += loss / 1000
        if number % 1000 == 0:
            print(f"step {number}: loss {recent:.4f}", flush=True)
            recent = 0.0
    return weights_of(network)


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised gradient. torch's own Muon takes no convolutions."""

    def __init__(self, parameters: list[torch.nn.Parameter]) -> None:
        super().__init__(parameters, {"lr": 0.0})
        self._momenta = [torch.zeros_like(values) for values in parameters]

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        rate = group["lr"]
        for values, momentum in zip(group["params"], self._momenta, strict=True):
            step = values.grad.lerp(momentum.lerp_(values.grad, 0.08), 0.92).flatten(1)
            step /= step.norm() + 1e-9
            for _ in range(4):  # Newton and Schulz's iteration, with Jordan's coefficients
                gram = step @ step.T
                step = 3.4445 * step + (-4.775 * gram + 2.0315 * gram @ gram) @ step
            values.mul_(1 - 0.04 * rate).sub_(
                step.view(values.shape), alpha=0.2 * rate * step.shape[1] ** 0.5
            )
