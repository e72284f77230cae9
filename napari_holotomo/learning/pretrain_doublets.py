"""The training loop of the bundled doublet model. `classify.pretrain_doublets` runs it."""

import numpy as np
import torch
from torch.nn import functional

from napari_holotomo.learning.classifier.architectures import build
from napari_holotomo.learning.classifier.files import Classifier
from napari_holotomo.learning.classifier.inference import channels_last, network_of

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
    momenta = [torch.zeros_like(values) for values in inner]
    images, wanted = torch.from_numpy(patches)[:, None], torch.from_numpy(targets)
    order, recent = torch.empty(0, dtype=torch.long), 0.0
    for number in range(1, steps + 1):
        share = min(number / 150, 1, (1.003 - number / steps) / 0.75)
        optimiser.param_groups[0]["lr"] = rate * share
        if len(order) < _BATCH:
            order = torch.randperm(len(images))
        rows, order = order[:_BATCH], order[_BATCH:]
        batch = images[rows].float().flip([axis for axis in (2, 3) if torch.rand(()) < 0.5])
        batch *= gain * torch.exp(0.25 * torch.randn(len(rows), 1, 1, 1))
        with torch.autocast("cpu", torch.bfloat16, enabled=number < 0.97 * steps):
            odds = network(batch)
        loss = functional.binary_cross_entropy_with_logits(odds.float(), wanted[rows])
        network.zero_grad()
        loss.backward()
        optimiser.step()
        for values, momentum in zip(inner, momenta, strict=True):
            _muon_step(values, momentum, rate * share)
        recent += loss.item() / 1000
        if number % 1000 == 0:
            print(f"step {number}: loss {recent:.4f}", flush=True)
            recent = 0.0
    return {name: values.numpy().copy() for name, values in network.state_dict().items()}


@torch.no_grad()
def _muon_step(values: torch.Tensor, momentum: torch.Tensor, rate: float) -> None:
    """A step along the orthogonalised gradient. torch's own Muon takes no convolutions."""
    assert values.grad is not None
    step = values.grad.lerp(momentum.lerp_(values.grad, 0.08), 0.92).flatten(1)
    step /= step.norm() + 1e-9
    for _ in range(4):  # Newton and Schulz's iteration, with Jordan's coefficients
        gram = step @ step.T
        step = 3.4445 * step + (-4.775 * gram + 2.0315 * gram @ gram) @ step
    values.mul_(1 - 0.04 * rate).sub_(
        step.view(values.shape), alpha=0.2 * rate * step.shape[1] ** 0.5
    )
