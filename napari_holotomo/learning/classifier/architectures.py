"""The classifiers' networks. Importing this loads torch.

Each takes `(n, 1, side, side)` and gives `(n, classes)` logits.
"""

from itertools import pairwise

import torch
from torch import nn

from napari_holotomo.learning.autoencoder.network import Autoencoder
from napari_holotomo.learning.classifier.designs import design_of, hidden_layers
from napari_holotomo.learning.classifier.logits import Logits, outputs_for
from napari_holotomo.learning.classifier.polar import PolarNetwork


class CentrePool(nn.Module):
    """Each feature's mean, under a learnt weighting that starts on the cell, not its neighbours."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        bell = torch.exp(-2.5 * torch.linspace(-1, 1, side) ** 2)
        start = torch.outer(bell, bell)
        self.weight = nn.Parameter((start / start.mean()).repeat(channels, 1, 1))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return (values * self.weight).mean((2, 3))


class NetworkPair(nn.Module):
    """One network reads the pixels, and one reads rays. They err on different cells.

    In training it gives the first one's logits and then the second's, so that each learns alone.
    Otherwise it gives their mean. Where `mirrored` is set, a cell is also scored upside down.
    """

    mirrored: torch.Tensor

    def __init__(self, side: int, classes: int) -> None:
        super().__init__()
        self.members = nn.ModuleList([pixel_network(side, classes), PolarNetwork(side, classes)])
        self.register_buffer("mirrored", torch.tensor(False))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        if self.training:
            return torch.cat([member(patches) for member in self.members])
        views = [patches, patches.flip(2)] if self.mirrored else [patches]
        return torch.stack([member(view) for member in self.members for view in views]).mean(0)


def build(name: str, side_px: int | None = None, classes: int = 2) -> nn.Module:
    """An untrained network for patches of this side (default: the design's own, or 32)."""
    side = side_px or design_of(name).side_px or 32
    if name == "autoencoder":
        return Autoencoder(side, classes)
    if hidden := hidden_layers(name):
        return nn.Sequential(*_dense([side**2, *hidden, classes]))
    if name == "default":
        return NetworkPair(side, classes)
    makers = {"lenet": _lenet, "doublet": _doublet, "four-block": _four_block}
    return nn.Sequential(*makers[name](side, classes))


def _dense(widths: list[int], dropout: float = 0.0) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    layers += [nn.Dropout(dropout)] if dropout else []
    return [*layers, nn.Linear(widths[-2], widths[-1]), Logits()]


def _normed(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def pixel_network(side: int, classes: int = 2) -> nn.Module:
    """One of the default's pair. In files of version 1, it is the whole of "default"."""
    return nn.Sequential(
        *_normed(1, 24, 2, 6),
        *_normed(24, 32),
        nn.MaxPool2d(2),
        *_normed(32, 48),
        *_normed(48, 48),
        nn.MaxPool2d(2),
        *_normed(48, 96),
        CentrePool(96, side // 8),
        *_dense([96, outputs_for(classes)], 0.2),
    )


def _lenet(side: int, classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([1, 6, 16]):
        layers += [nn.Conv2d(inputs, outputs, 5), nn.ReLU(), nn.MaxPool2d(2)]
        side = (side - 4) // 2
    return [*layers, *_dense([16 * side**2, 120, 84, classes])]


def _doublet(side: int, classes: int) -> list[nn.Module]:
    last = (side // 4 + 1) // 2
    return [
        *_normed(1, 16, 2, 4),
        *_normed(16, 16),
        nn.MaxPool2d(2),
        *_normed(16, 32),
        *_normed(32, 32),
        *_normed(32, 32, 2),
        *_dense([32 * last**2, 32, classes], 0.1),
    ]


def _four_block(side: int, classes: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise([1, 32, 64, 128, 128]):
        # Pooling before the ReLU gives the same values, for a quarter of its work.
        layers += [nn.Conv2d(inputs, outputs, 3), nn.MaxPool2d(2), nn.ReLU()]
        side = (side - 2) // 2
    layers += _dense([128 * side**2, 512, outputs_for(classes)], 0.5)
    for layer in layers:  # torch's own start fades through five layers without normalisation
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight)
    return layers
