"""The bundled CAN, which takes the noise out of the measured phase."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_holotomo.learning.can.files import DILATIONS, INPUT_CHANNELS, SCALES
from napari_holotomo.learning.can.network import SLOPE

BLOCK_PX = 2  # the layers work on blocks of 2 × 2 pixels, which is four times as fast
_GAINS = (12, 8, 4, 2)  # these bring each scale's detail to about 1


class DenoisingCAN(nn.Module):
    """`(batch, y, x)` of amplitude + i · unwrapped phase in, phase in radians out.

    It splits the phase's detail into scales. For each pixel, the layers say what share of each
    scale is noise, and what else to correct. So they need not learn to carry the phase itself.
    """

    reads = "phase"

    def __init__(self, width: int) -> None:
        super().__init__()
        dilations = DILATIONS[self.reads]
        widths = [INPUT_CHANNELS[self.reads], *[width] * (len(dilations) - 1)]
        self.layers = nn.ModuleList(
            nn.Conv2d(before, width, 3, padding=dilation, dilation=dilation)
            for before, dilation in zip(widths, dilations, strict=True)
        )
        self.last = nn.Conv2d(width, (1 + SCALES) * BLOCK_PX**2, 1)
        with torch.no_grad():  # each layer starts by passing its input on, as in Yu and Koltun
            for layer in list(self.layers)[1:]:
                layer.get_parameter("weight").mul_(0.5)[:, :, 1, 1].add_(torch.eye(width))
                layer.get_parameter("bias").zero_()
            self.last.weight.mul_(0.1)
            self.last.get_parameter("bias").zero_()

    def forward(self, images: Tensor) -> Tensor:
        amplitude, phase = images.real, images.imag.contiguous()
        height, width = phase.shape[1:]
        details = _details(phase)
        # All are 0 for an empty field, so that the convolutions' zero padding continues it.
        channels = [
            *(gain * detail for gain, detail in zip(_GAINS, details, strict=True)),
            4 * (amplitude - 1),
            2 * phase.tanh(),
            2 * functional.pad(phase[:, 2:] - phase[:, :-2], (0, 0, 1, 1)),
            2 * functional.pad(phase[:, :, 2:] - phase[:, :, :-2], (1, 1)),
        ]
        x = functional.pad(torch.stack(channels, 1), (0, width % BLOCK_PX, 0, height % BLOCK_PX))
        x = functional.pixel_unshuffle(x, BLOCK_PX).contiguous(memory_format=torch.channels_last)
        for layer in self.layers:
            x = functional.leaky_relu(layer(x), SLOPE, inplace=True)
        x = functional.pixel_shuffle(self.last(x).float().contiguous(), BLOCK_PX)
        correction, shares = x[:, 0, :height, :width], (x[:, 1:, :height, :width] - 1).sigmoid()
        return phase + 0.1 * correction - (shares * torch.stack(details, 1)).sum(1)


def _details(phase: Tensor) -> list[Tensor]:
    """What each of several ever wider blurs takes away."""
    details = []
    for step in (2**scale for scale in range(SCALES)):
        wide = functional.pad(phase, (step,) * 4, mode="replicate")
        wide = (wide[:, 2 * step :] + wide[:, : -2 * step]).add_(wide[:, step:-step], alpha=2)
        blurred = (wide[..., 2 * step :] + wide[..., : -2 * step]).add_(
            wide[..., step:-step], alpha=2
        )
        details.append(phase - blurred.div_(16))
        phase = blurred
    return details
