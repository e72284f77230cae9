"""The training loop, and what else all networks share. Importing this loads torch."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Generic, TypeVar

import torch
from torch import nn

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.weight_files import Weights

Network = TypeVar("Network", bound=nn.Module)


def train_steps(
    optimisers: Sequence[torch.optim.Optimizer],
    batch_loss: Callable[[], torch.Tensor],
    learning_rates: Iterable[float],
    *,
    max_gradient_norm: float | None = None,
    divergence_message: str = "Training broke down.",
) -> Iterator[float]:
    """Make one optimiser step for each learning rate, and yield its loss.

    `batch_loss` draws a new batch and returns its loss. A rate is taken only when its step begins,
    so a generator can choose it by the clock. Leave the loop to stop early.

    With `max_gradient_norm`, gradients are clipped to it, and a loss or gradient that is not finite
    raises `divergence_message` before it can spoil the weights.
    """
    groups = [group for optimiser in optimisers for group in optimiser.param_groups]
    parameters = [parameter for group in groups for parameter in group["params"]]
    for rate in learning_rates:
        for group in groups:
            group["lr"] = rate
        for optimiser in optimisers:
            optimiser.zero_grad()
        loss = batch_loss()
        loss.backward()
        if max_gradient_norm is not None:
            norm = nn.utils.clip_grad_norm_(parameters, max_gradient_norm)
            if not (loss.isfinite() and norm.isfinite()):
                raise HolotomoError(divergence_message)
        for optimiser in optimisers:
            optimiser.step()
        yield loss.item()


def cosine_decay(done: float, total: float) -> float:
    """A factor for the learning rate, which falls from 1 at the start to 0 at the end."""
    return (1 + math.cos(math.pi * done / total)) / 2


class WeightAverage(Generic[Network]):
    """`network` has a moving average of the trained weights, which is steadier than the last."""

    def __init__(self, trained: Network) -> None:
        self.network = copy.deepcopy(trained).eval()
        states = self.network.state_dict().values(), trained.state_dict().values()
        self._pairs = [
            (average, current)
            for average, current in zip(*states, strict=True)
            if average.is_floating_point()
        ]

    def update(self, share: float) -> None:
        """Move the average by this share of the way to the current weights."""
        for average, current in self._pairs:
            average.lerp_(current, share)


def weights_of(network: nn.Module) -> Weights:
    """A copy of the network's weights, as NumPy arrays."""
    return {name: value.numpy(force=True).copy() for name, value in network.state_dict().items()}


def channels_last(network: Network) -> Network:
    """Switch the network to the memory layout in which convolutions are fastest."""
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]
