"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional


def field_loss(predicted: Tensor, target: Tensor, weight: Tensor | None = None) -> Tensor:
    """The mean absolute error of the phase, of its gradients and of its local mean.

    Gradients keep the rims and droplets sharp, and the local mean keeps the dry mass unbiased.
    """
    error = predicted - target
    weight = torch.ones_like(error) if weight is None else weight
    loss = (error.abs() * weight).mean()
    loss = loss + 1.5 * (error.diff(dim=1).abs() * weight[:, 1:]).mean()
    loss = loss + 1.5 * (error.diff(dim=2).abs() * weight[:, :, 1:]).mean()
    return loss + functional.avg_pool2d(error * weight, 16).abs().mean()
