"""The optimiser SOAP (Vyas et al., 2024), which needs far fewer steps than Adam on a small network.

It is Adam along the principal axes of each weight's gradients.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _MEMORY = 0.93, 0.98
_REFRESH = 25  # steps between two searches for the axes


class Soap(torch.optim.Optimizer):
    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                change = _direction(weight.grad.reshape(len(weight), -1), self.state[weight])
                weight.sub_(change.reshape(weight.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(steps=0, mean=torch.zeros_like(gradient), power=torch.zeros_like(gradient))
        state["covariances"] = gradient @ gradient.T, gradient.T @ gradient
    for covariance, side in zip(state["covariances"], (gradient, gradient.T), strict=True):
        covariance.addmm_(side, side.T, beta=_MEMORY, alpha=1 - _MEMORY)
    if state["steps"] % _REFRESH == 0:
        state["axes"] = [torch.linalg.eigh(c.double())[1].float() for c in state["covariances"]]
    state["steps"] += 1
    left, right = state["axes"]
    mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM) / (1 - _MOMENTUM ** state["steps"])
    power = state["power"].lerp_((left.T @ gradient @ right) ** 2, 1 - _MEMORY)
    spread = (power / (1 - _MEMORY ** state["steps"])).sqrt() + 1e-8
    return left @ (left.T @ mean @ right / spread).clamp(-3, 3) @ right.T
