"""The classifiers' networks. Importing this loads torch.

Each takes `(n, 1, side, side)` and gives `(n, classes)` logits.
"""

from itertools import pairwise

import torch
from torch import nn

from napari_holotomo.learning.autoencoder.network import Autoencoder
from napari_holotomo.learning.classifier.designs import design_of, hidden_layers
from napari_holotomo.learning.classifier.logits import Logits, outputs_for


class CentrePool(nn.Module):
    """Each feature's mean, under a learnt weighting that starts on the cell, not its neighbours."""

    def __init__(self, channels: int, side: int) -> None:
        super().__init__()
        bell = torch.exp(-2.5 * torch.linspace(-1, 1, side) ** 2)
        start = torch.outer(bell, bell)
        self.weight = nn.Parameter((start / start.mean()).repeat(channels, 1, 1))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return (values * self.weight).mean((2, 3))


class ViewAverage(nn.Sequential):
    """Where `any_way` is set, a cell is scored in four turned and mirrored views."""

    any_way: torch.Tensor

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__(*layers)
        self.register_buffer("any_way", torch.tensor(False))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        views, score = [patches], super().forward
        if self.any_way and not self.training:
            views.append(patches.transpose(2, 3).contiguous())
            views += [view.flip(2, 3) for view in views]
        return torch.stack([score(view) for view in views]).mean(0)


def build(name: str, side_px: int | None = None, classes: int = 2) -> nn.Module:
    """An untrained network for patches of this side (default: the design's own, or 32)."""
    side = side_px or design_of(name).side_px or 32
    if name == "autoencoder":
        return Autoencoder(side, classes)
    if hidden := hidden_layers(name):
        return nn.Sequential(*_dense([side**2, *hidden, classes]))
    makers = {"default": _default, "lenet": _lenet, "doublet": _doublet, "four-block": _four_block}
    # A yes/no model scores once, as a sorter has no time for more.
    chain = ViewAverage if name == "default" and classes > 2 else nn.Sequential
    return chain(*makers[name](side, classes))


def _dense(widths: list[int], dropout: float = 0.0) -> list[nn.Module]:
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise(widths[:-1]):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    layers += [nn.Dropout(dropout)] if dropout else []
    return [*layers, nn.Linear(widths[-2], widths[-1]), Logits()]


def _normed(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _default(side: int, classes: int) -> list[nn.Module]:
    return [
        *_normed(1, 24, 2, 6),
        *_normed(24, 32),
        nn.MaxPool2d(2),
        *_normed(32, 48),
        *_normed(48, 48),
        nn.MaxPool2d(2),
        *_normed(48, 96),
        CentrePool(96, side // 8),
        *_dense([96, outputs_for(classes)], 0.2),
    ]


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
