"""A convolutional autoencoder of 512 features, with a 32-32 head. Importing this loads torch."""

from itertools import pairwise

import torch
from torch import nn
from torch.nn import functional

from napari_holotomo.learning.classifier.logits import Logits, outputs_for

SIDE_PX, FEATURES = 64, 512
_WIDTHS = (16, 24, 32, 32)  # each layer halves the side: 4 × 4 × 32 features are left
_DETAIL_PX = 0.55, 1.3  # detail is the difference of these two Gaussian blurs
_EDGE_SHARE = 0.1  # of the wider blur: where more of it is beyond a mask, there is no detail


class Autoencoder(nn.Module):
    """Takes `(n, 1, side, side)` and gives `(n,)`, the log odds of "yes".

    Labels train the head alone. The encoder learns by having its features decoded into `picture`.
    """

    fine: torch.Tensor
    coarse: torch.Tensor
    halve: torch.Tensor
    nearby: torch.Tensor
    masked: torch.Tensor
    detail_gain: torch.Tensor
    feature_mean: torch.Tensor
    feature_scale: torch.Tensor

    def __init__(self, side_px: int = SIDE_PX, classes: int = 2) -> None:
        super().__init__()
        self.side_px = side_px
        self.encoder = nn.Sequential(
            *_normed(nn.Conv2d(2, _WIDTHS[0], 4, 2, 1, bias=False)),
            *(
                layer
                for inputs, outputs in pairwise(_WIDTHS)
                for layer in _normed(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False))
            ),
        )
        self.decoder = nn.Sequential(
            *_normed(nn.ConvTranspose2d(32, 32, 4, 2, 1, bias=False)),
            *_normed(nn.ConvTranspose2d(32, 16, 4, 2, 1, bias=False)),
            nn.ConvTranspose2d(16, 3, 4, 2, 1),
        )
        self.head = nn.Sequential(
            nn.Dropout(0.2),
            nn.Linear(FEATURES, 32),
            nn.ReLU(),
            nn.Linear(32, 32),
            nn.ReLU(),
            nn.Linear(32, outputs_for(classes)),
            Logits(),
        )
        for name, weights in (
            ("fine", _blur(_DETAIL_PX[0])),
            ("coarse", _blur(_DETAIL_PX[1])),
            ("halve", _blur(0.6, SIDE_PX // 2)),
            ("nearby", _blur(2.0, SIDE_PX // 2)),
        ):
            self.register_buffer(name, weights, persistent=False)
        self.register_buffer("masked", torch.zeros(()))
        # Each is one number for all cells, so that no cell is normalised by itself.
        self.register_buffer("detail_gain", torch.ones(()))
        self.register_buffer("feature_mean", torch.zeros(FEATURES))
        self.register_buffer("feature_scale", torch.ones(FEATURES))

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        return self.logits(self.features(patches))

    def features(self, patches: torch.Tensor) -> torch.Tensor:
        """`(n, 512)`."""
        return self._encode(patches).flatten(1)

    def logits(self, features: torch.Tensor) -> torch.Tensor:
        return self.head((features - self.feature_mean) / self.feature_scale)

    def reconstruct(self, patches: torch.Tensor) -> torch.Tensor:
        """The decoder's attempt at `picture`."""
        return self.decoder(self._encode(patches))

    def picture(self, patches: torch.Tensor) -> torch.Tensor:
        """`(n, 3, 32, 32)`: the cell, its fine detail, and how strong that detail is nearby.

        The error of the cell alone is nearly all in its outline. Features that are trained on that
        say little of what is inside.
        """
        cell, detail = self._layers(patches)
        layers = (cell, self.halve), (detail, self.halve), (detail.abs(), self.nearby)
        return torch.cat([_filtered(*layer) for layer in layers], 1)

    def adapt(self, patches: torch.Tensor, masked: bool) -> None:
        """Before training: make the detail of patches like these weigh as much as the cells."""
        self.masked.fill_(masked)
        self.detail_gain /= self._layers(patches)[1].std().clamp(min=0.01)

    def _layers(self, patches: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self.side_px != SIDE_PX:
            patches = functional.interpolate(patches, (SIDE_PX, SIDE_PX), mode="bilinear")
        detail = _filtered(patches, self.fine) - _filtered(patches, self.coarse)
        # A mask's edge is a step, which would outweigh all the detail within it.
        outside = _filtered((patches == 0).float(), self.coarse) * self.masked
        return patches, detail * (1 - outside / _EDGE_SHARE).clamp(min=0) * self.detail_gain

    def _encode(self, patches: torch.Tensor) -> torch.Tensor:
        return self.encoder(torch.cat(self._layers(patches), 1))


def _normed(convolution: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]


def _blur(sigma_px: float, side: int = SIDE_PX) -> torch.Tensor:
    """`(side, SIDE_PX)`: a Gaussian along one axis. As a product, it is quicker than a pooling."""
    centres = (torch.arange(side) + 0.5) * SIDE_PX / side - 0.5
    distance = (torch.arange(SIDE_PX) - centres[:, None]) / sigma_px
    weights = torch.exp(-(distance.clamp(-4, 4) ** 2) / 2) * (distance.abs() < 4)
    return weights / weights.sum(1, keepdim=True)


def _filtered(images: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return weights @ images @ weights.T
