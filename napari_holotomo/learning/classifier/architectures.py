"""The classifiers' networks. Importing this loads torch.

Each takes `(n, 1, side, side)` and gives `(n,)`, the log odds of "yes".
"""

from itertools import pairwise

import torch
from torch import nn

from napari_holotomo.learning.autoencoder.network import Autoencoder
from napari_holotomo.learning.classifier.designs import design_of, hidden_layers


class LogOdds(nn.Module):
    """Turns one sigmoid output, or a softmax over "no" and "yes", into log odds."""

    def __init__(self, outputs: int) -> None:
        super().__init__()
        self.softmax = outputs == 2

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values[:, 1] - values[:, 0] if self.softmax else values[:, 0]


class CentrePool(nn.Module):
    """Each feature's mean, under a learnt weighting that starts on the cell, not its neighbours."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        bell = torch.exp(-2.5 * torch.linspace(-1, 1, side) ** 2)
        start = torch.outer(bell, bell)
        self.weight = nn.Parameter((start / start.mean()).repeat(channels, 1, 1))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return (values * self.weight).mean((2, 3))


def build(name: str, side_px: int | None = None) -> nn.Module:
    """An untrained network for patches of this side (default: the design's own, or 32)."""
    side = side_px or design_of(name).side_px or 32
    if name == "autoencoder":
        return Autoencoder(side)
    if hidden := hidden_layers(name):
        return nn.Sequential(*_dense([side**2, *hidden, 2]))
    makers = {"default": _default, "lenet": _lenet, "doublet": _doublet, "four-block": _four_block}
    return nn.Sequential(*makers[name](side))


def _dense(widths: list[int], dropout: float = 0.0) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    layers += [nn.Dropout(dropout)] if dropout else []
    return [*layers, nn.Linear(widths[-2], widths[-1]), LogOdds(widths[-1])]


def _normed(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _default(side: int) -> list[nn.Module]:
    return [
        *_normed(1, 24, 2, 6),
        *_normed(24, 32),
        nn.MaxPool2d(2),
        *_normed(32, 48),
        *_normed(48, 48),
        nn.MaxPool2d(2),
        *_normed(48, 96),
        CentrePool(96, side // 8),
        *_dense([96, 1], 0.2),
    ]


def _lenet(side: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([1, 6, 16]):
        layers += [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]
        side = (side - 4) // 2
    return [*layers, *_dense([16 * side**2, 120, 84, 2])]


def _doublet(side: int) -> list[nn.Module]:
    last = (side // 4 + 1) // 2
    return [
        *_normed(1, 16, 2, 4),
        *_normed(16, 16),
        nn.MaxPool2d(2),
        *_normed(16, 32),
        *_normed(32, 32),
        *_normed(32, 32, 2),
        *_dense([32 * last**2, 32, 2], 0.1),
    ]


def _four_block(side: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([1, 32, 64, 128, 128]):
        # Pooling before the ReLU gives the same values, for a quarter of its work.
        layers += [nn.Conv2d(inputs, outputs, 3), nn.MaxPool2d(2), nn.ReLU()]
        side = (side - 2) // 2
    layers += _dense([128 * side**2, 512, 1], 0.5)
    for layer in layers:  # torch's own start fades through five layers without normalisation
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight)
    return layers
