"""The context aggregation network (CAN): dilated convolutions at full resolution."""

import torch
from torch import nn
from torch.nn import functional

from napari_holotomo.learning.can.files import DILATIONS, INPUT_CHANNELS
from napari_holotomo.learning.optimisation import channels_last

SLOPE = 0.2  # of the leaky ReLU


class AdaptiveNorm(nn.Module):
    """λ·x + μ·BN(x), with two learnt scalars."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.plain = nn.Parameter(torch.tensor(1.0))
        self.normed = nn.Parameter(torch.tensor(0.0))
        self.norm = nn.BatchNorm2d(width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.addcmul(x * self.plain, self.norm(x), self.normed)


class CAN(nn.Module):
    """`(batch, y, x)` in, phase in radians out.

    With the defaults it is the published network, of 223,183 parameters, which reads a real
    hologram. With `reads="field"` it takes a complex demodulated field, as the models that were
    fine-tuned with release 0.1.0 do.
    """

    def __init__(self, reads: str = "hologram", width: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.reads, self.width = reads, width
        dilations = DILATIONS[reads]
        widths = [INPUT_CHANNELS[reads], *[width] * (len(dilations) - 1)]
        self.layers = nn.ModuleList(
            nn.Conv2d(before, width, 3, padding=dilation, dilation=dilation)
            for before, dilation in zip(widths, dilations, strict=True)
        )
        self.norms = nn.ModuleList(AdaptiveNorm(width) for _ in dilations)
        self.dropout = nn.Dropout(dropout)
        self.last = nn.Conv2d(width, 1, 1)
        if reads == "field":
            self.gate = nn.Conv2d(width, 1, 3, padding=1)
            for parameter in self.gate.parameters():
                nn.init.zeros_(parameter)
        with torch.no_grad():  # each layer starts by passing its input on, as in Yu and Koltun
            for layer in list(self.layers)[1:]:
                weight = layer.get_parameter("weight")
                weight.mul_(0.3)
                weight[:, :, 1, 1] += torch.eye(width)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        x = field_channels(images) if self.reads == "field" else images[:, None]
        x = x.contiguous(memory_format=torch.channels_last)
        for layer, norm in zip(self.layers, self.norms, strict=True):
            x = functional.leaky_relu(norm(layer(x)), SLOPE, inplace=True)
        with torch.autocast(x.device.type, enabled=False):
            x = self.dropout(x).float()
            phase = self.last(x)[:, 0]
            if self.reads != "field":
                return phase
            # So few channels blur fine detail. Where the field is clean and sharp, a learnt gate
            # lets through what it holds beyond the network's estimate.
            detail = images.imag * phase.cos() - images.real * phase.sin()
            return phase + self.gate(x)[:, 0].clamp(-0.2, 1) * detail / images.abs().clamp(min=0.5)

    @torch.no_grad()
    def folded(self) -> "CAN":
        """A copy for inference only, with each normalisation folded into its convolution."""
        copy = CAN(self.reads, self.width, 0.0)
        copy.load_state_dict(self.state_dict())
        for layer, adaptive in zip(copy.layers, copy.norms, strict=True):
            state = adaptive.state_dict()
            gain = (
                state["normed"] * state["norm.weight"] / (state["norm.running_var"] + 1e-5).sqrt()
            )
            shift = state["normed"] * state["norm.bias"] - gain * state["norm.running_mean"]
            layer.get_parameter("weight").mul_((state["plain"] + gain)[:, None, None, None])
            layer.get_parameter("bias").mul_(state["plain"] + gain).add_(shift)
        copy.norms = nn.ModuleList(nn.Identity() for _ in copy.layers)
        return channels_last(copy.eval().requires_grad_(False))


def field_channels(fields: torch.Tensor) -> torch.Tensor:
    """Real part, imaginary part, amplitude, and the phase's step along y and along x.

    All are 0 for an empty field, so that the convolutions' zero padding continues it.
    """
    down = functional.pad((fields[:, 1:] * fields[:, :-1].conj()).angle(), (0, 0, 0, 1))
    across = functional.pad((fields[:, :, 1:] * fields[:, :, :-1].conj()).angle(), (0, 1))
    return torch.stack(
        [fields.real - 1, fields.imag, 2 * (fields.abs() - 1), 2 * down, 2 * across], 1
    )
