"""A network that reads a cell along rays from its middle. Importing this loads torch.

A turn of the cell only shifts the rays, so what is learnt in one direction holds in all. Places are
`(x, y)`, from -1 to 1 across the patch.
"""

import math

import torch
from torch import nn
from torch.nn import functional

from napari_holotomo.learning.classifier.logits import Logits, outputs_for

_RAYS, _REACH = 64, 0.95
_SEARCH_RAYS, _SEARCH_ROUNDS, _MOST_OFF_CENTRE = 16, 3, 0.4
_JITTER = 0.015  # of the middle, in training
_DROPOUT = 0.1


class PolarNetwork(nn.Module):
    def __init__(self, side: int, classes: int) -> None:
        super().__init__()
        self.rays = Rays(side * 9 // 16)
        self.first = _Around(self.rays.values, 64, _RAYS, 2, 2)
        # Through this it can learn directions, where they matter, as along a channel.
        self.direction = nn.Parameter(torch.zeros(_RAYS // 2, 64))
        self.fine = _Around(64, 96, _RAYS // 2, 3)
        self.coarse = nn.Sequential(
            _Around(96, 96, _RAYS // 2, 4, 2), _Around(96, 128, _RAYS // 4, 4, 2)
        )
        pooled = 2 * (96 + 128)
        self.head = nn.Sequential(
            nn.BatchNorm1d(pooled),
            nn.Dropout(_DROPOUT),
            nn.Linear(pooled, 256, bias=False),
            nn.BatchNorm1d(256),
            nn.ReLU(),
            nn.Dropout(_DROPOUT),
            nn.Linear(256, outputs_for(classes)),
            Logits(),
        )

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        fine = self.fine(self.first(self.rays(patches)) + self.direction)
        coarse = self.coarse(fine)
        return self.head(torch.cat([fine.mean(1), fine.amax(1), coarse.mean(1), coarse.amax(1)], 1))


class Rays(nn.Module):
    """Patches to `(n, ray, value)`: each ray's profile, its slopes, and the cell's contrast."""

    def __init__(self, radii: int) -> None:
        super().__init__()
        self.values, self._inner = 3 * radii, radii * 5 // 8
        self._grid = _directions(_RAYS)[:, None] * _midpoints(radii)[:, None]

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        middles = find_middles(patches)
        if self.training:
            middles = middles + _JITTER * torch.randn_like(middles)
        rays = _sample(patches, self._grid, middles, "zeros")
        # Shape and contrast come apart, so a pale cell's shape need not be learnt again.
        contrast = (rays[..., : self._inner].square().mean((1, 2), keepdim=True) + 0.01).sqrt()
        rays = rays / contrast
        outwards, around = rays[..., 1:] - rays[..., :-1], rays - rays.roll(1, 1)
        return torch.cat([rays, 3 * outwards, 4 * around, contrast.log().expand(-1, _RAYS, 1)], 2)


def find_middles(patches: torch.Tensor) -> torch.Tensor:
    """The middle of each cell's rim, which is where its rays fall most steeply to the background.

    Unlike a centre of mass, this is not drawn towards a neighbour.
    """
    directions, strength = _directions(_SEARCH_RAYS), patches.abs()
    grid = directions[:, None] * torch.linspace(0, _REACH, 17)[:, None]
    middles, radii = torch.zeros_like(patches[:, 0, 0, :2]), _midpoints(16)
    for _ in range(_SEARCH_ROUNDS):
        rays = _sample(strength, grid, middles, "border")
        falls = (rays[..., :-1] - rays[..., 1:]).relu()
        weights = (falls / (falls.amax((1, 2), keepdim=True) + 1e-6)).square().square() + 1e-6
        rim = (weights * radii).sum(2) / weights.sum(2)
        middles = middles + 2 * rim @ directions / _SEARCH_RAYS
        middles = middles.clamp(-_MOST_OFF_CENTRE, _MOST_OFF_CENTRE)
    return middles


class _Around(nn.Module):
    """A convolution around the circle of rays. As one matrix product it is fastest."""

    def __init__(self, inputs: int, outputs: int, rays: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        starts = torch.arange(0, rays, stride) - (kernel - 1) // 2
        self._taken = (starts[:, None] + torch.arange(kernel)).flatten() % rays
        self._shape = rays // stride, outputs
        self.linear = nn.Linear(inputs * kernel, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        windows = values.index_select(1, self._taken).view(-1, self.linear.in_features)
        return self.norm(self.linear(windows)).relu().view(-1, *self._shape)


def _directions(count: int) -> torch.Tensor:
    angles = torch.arange(count) * (2 * math.pi / count)
    return torch.stack([angles.cos(), angles.sin()], 1)


def _midpoints(count: int) -> torch.Tensor:
    return (torch.arange(count) + 0.5) * (_REACH / count)


def _sample(
    patches: torch.Tensor, grid: torch.Tensor, middles: torch.Tensor, beyond: str
) -> torch.Tensor:
    places = grid + middles[:, None, None]
    return functional.grid_sample(patches, places, "bilinear", beyond, False)[:, 0]
