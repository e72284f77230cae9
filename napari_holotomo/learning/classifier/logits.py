"""The last layer of every classifier. Importing this loads torch."""

import torch
from torch import nn


def outputs_for(classes: int) -> int:
    """Two classes need only one output: the log odds of the second."""
    return 1 if classes == 2 else classes


class Logits(nn.Module):
    """Gives a logit for each class, also where the network has one output for two classes."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.cat([torch.zeros_like(values), values], 1) if values.shape[1] == 1 else values
