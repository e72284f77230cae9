"""Simulated demodulated fields of cells, with their true phase, made on the training device.

Lengths are map pixels, and a defocus is in the unit of `holography.propagate`. Real cells are not
sharp spheres, so rims, insides, bandwidth, focus and noise all vary widely.
"""

import math

import torch
from torch import Tensor

_CELLS = 6  # at most, in one field


class FieldSimulator:
    """With `crisp`, more of the fields are clean, in focus, sharp-rimmed and hollow."""

    def __init__(
        self, size_px: int, device: torch.device | str, seed: int, crisp: bool = False
    ) -> None:
        self._size, self._device, self._crisp = size_px, device, crisp
        self._random = torch.Generator(device).manual_seed(seed)
        self._padded = size_px + 32  # so that cells can be cut by the edge without wrapping around
        self._axis = torch.arange(self._padded, device=device) - (self._padded - 1) / 2
        frequency = torch.fft.fftfreq(self._padded, device=device)
        self._f2 = frequency[:, None] ** 2 + frequency**2

    def __call__(self, count: int) -> tuple[Tensor, Tensor, Tensor]:
        """Complex fields `(count, y, x)`, their phase in focus, and each pixel's weight."""
        one = (count, 1, 1)
        band = torch.where(self._chance(0.65, one), 0.5, self._uniform(0.17, 0.5, one))
        pupil = torch.cos(math.pi / 2 * ((self._f2.sqrt() / band - 0.85) / 0.15).clamp(0, 1)) ** 2
        radius = self._log_uniform(5, 0.45 * self._size, one).maximum(2.5 / band)
        cells = self._cells(radius, band)

        # Two groups of cells, each at its own depth. Most series arrive nearly in focus.
        depth_of_field = (0.5 / band) ** 2 * 5 + 0.03 * radius**2
        phase = torch.zeros_like(cells[:, 0])
        fields, weight = phase + 1, phase + 1
        for group, second in ((cells[:, :3].sum(1), False), (cells[:, 3:].sum(1), True)):
            defocus = depth_of_field * self._normal(one) * self._log_uniform(0.08, 1.3, one)
            defocus = defocus * self._lessened(one)
            far = self._chance(0.2, one) & second
            defocus = torch.where(far, depth_of_field * self._uniform(-8, 8, one), defocus)
            spectrum = torch.fft.fft2(self._exit_field(group)) * pupil
            smooth = self._filtered(group, pupil)
            phase = phase + smooth + (torch.fft.ifft2(spectrum) * _phasor(-smooth)).angle()
            fields = fields * torch.fft.ifft2(spectrum * _phasor(-math.pi * defocus * self._f2))
            weight = weight * (1 - 0.9 * far * (self._blurred(group, 3.0) > 0.02))

        background = self._background(one)
        fields = (fields + self._noise(pupil, one) * self._lessened(one)) * _phasor(background)
        fields = fields * (1 + 0.06 * self._normal(one) + 0.3 * self._background(one))
        inside = slice(None), slice(16, 16 + self._size), slice(16, 16 + self._size)
        return fields[inside], (phase + background)[inside], weight[inside]

    def _cells(self, typical: Tensor, band: Tensor) -> Tensor:
        """The phase `(count, cell, y, x)` of each cell."""
        each = (len(typical), _CELLS, 1, 1)
        radius = typical[:, None] * self._log_uniform(0.6, 1.15, each)
        first = torch.arange(_CELLS, device=self._device)[:, None, None] == 0
        spread = torch.where(first, self._log_uniform(0.03, 0.55, each), 0.55) * self._size
        y0, x0 = (spread * self._uniform(-1, 1, each) for _ in range(2))
        # Cells may touch, and now and then overlap.
        gaps = torch.hypot(y0 - y0.transpose(1, 2), x0 - x0.transpose(1, 2))
        clash = (gaps < 0.85 * (radius + radius.transpose(1, 2)))[..., 0].tril(-1).any(2)
        present = self._chance(self._uniform(-0.6, 1, (len(typical), 1, 1, 1)), each)
        present = present & (~clash[..., None, None] | self._chance(0.1, each))
        present = present | (first & self._chance(0.97, each))

        turn = self._uniform(0, 2 * math.pi, each)
        stretch = (
            1 + self._uniform(0, 1, each) ** 4 * (radius < 25) * 1.1 + self._uniform(0, 0.12, each)
        )
        dy, dx = (self._axis[:, None] - y0) / radius, (self._axis - x0) / radius
        u = (dx * turn.cos() + dy * turn.sin()) / stretch
        v = (dy * turn.cos() - dx * turn.sin()) * stretch
        v = v / (1 + self._uniform(0, 1, each) ** 3 * 0.6 * u.clamp(-1, 1))  # a teardrop
        around, wobble = torch.atan2(v, u), self._log_uniform(0.003, 0.09, each)
        rim = 1 + sum(
            wobble * self._normal(each) * (3 / k) * torch.cos(k * around + 9 * self._normal(each))
            for k in (3, 4, 5, 8)
        )
        r2 = (u**2 + v**2) / rim.clamp(min=0.4) ** 2  # type: ignore[union-attr]
        power = torch.where(self._chance(0.6, each), 0.5, self._log_uniform(0.25, 1.5, each))
        body = (1 - r2).clamp(min=0) ** power
        dimple = self._chance(0.2, each) * self._uniform(0.2, 0.75, each)  # red or dead cells
        shape = body * (1 - dimple * torch.exp(-r2 / self._uniform(0.15, 0.5, each)))
        if self._crisp:
            hollow = (self._uniform(0.1, 0.6, each) - r2).clamp(min=0).sqrt()
            shape = (shape - self._chance(0.15, each) * hollow).clamp(min=0)
        for size, height, share in [
            ((0.3, 0.65), (-0.2, 0.4), 0.6),
            *[((0.07, 0.22), (-0.08, 0.3), 0.4)] * 4,
        ]:
            part = self._uniform(*size, each)
            pu, pv = ((0.95 - part) * self._uniform(-0.7, 0.7, each) for _ in range(2))
            dome = (1 - ((u - pu) ** 2 + (v - pv) ** 2) / part**2).clamp(min=0).sqrt()
            shape = shape + self._chance(share, each) * self._uniform(*height, each) * dome * body
        # No taller than the band can follow at the rim.
        tallest = (0.9 * radius / stretch * band[:, None] + 1.2).clamp(max=12)
        phase = present * shape * tallest * self._uniform(0.02, 1, each) ** 0.8
        one = (len(typical), 1, 1)
        grain = self._smooth_noise(self._log_uniform(0.7, 5, one), one)
        phase = phase * (1 + self._log_uniform(0.002, 0.07, one) * grain)[:, None]
        softness = (typical * self._log_uniform(0.01, 0.13, one)).clamp(min=0.45)
        softness = (softness * self._lessened(one)).clamp(min=0.25)
        return self._blurred(phase, softness[:, None])

    def _exit_field(self, phase: Tensor) -> Tensor:
        """A thick cell is never quite a phase object: it absorbs a little, and has a faint ring."""
        one = (len(phase), 1, 1)
        ring = self._blurred(phase, 0.7) - self._blurred(phase, 1.6)
        fade = self._chance(0.5, one) * self._uniform(0, 0.04, one) * phase
        fade = fade + self._chance(0.6, one) * self._uniform(-0.05, 0.35, one) * ring.abs()
        grain = self._smooth_noise(self._log_uniform(0.6, 2, one), one) * phase.clamp(0, 1)
        return torch.polar(torch.exp(self._log_uniform(0.003, 0.08, one) * grain - fade), phase)

    def _background(self, one: tuple[int, ...]) -> Tensor:
        """What the reference leaves. The network passes it on, and a fit removes it afterwards."""
        y, x = self._axis[:, None] / self._size * 2, self._axis / self._size * 2
        terms = (2, y, x, y * y / 2, x * x / 2, x * y / 2)
        return self._log_uniform(0.005, 0.2, one) * sum(self._normal(one) * t for t in terms)

    def _noise(self, pupil: Tensor, one: tuple[int, ...]) -> Tensor:
        """Camera noise over the whole band, and coarser speckle."""
        total = 0
        for width, most in (
            (self._uniform(0, 0.3, one), 0.35),
            (self._log_uniform(0.5, 2.5, one), 0.2),
        ):
            gain = pupil * torch.exp(-2 * math.pi**2 * width**2 * self._f2)
            gain = gain / gain.square().mean((1, 2), keepdim=True).sqrt()
            shape = (one[0], self._padded, self._padded)
            white = torch.complex(self._normal(shape), self._normal(shape))
            strength = most * self._log_uniform(0.01, 1, one) * self._uniform(0.3, 1, one)
            total = total + strength * torch.fft.ifft2(white * gain, norm="ortho")
        return total  # type: ignore[return-value]

    def _lessened(self, one: tuple[int, ...]) -> Tensor | float:
        if not self._crisp:
            return 1.0
        return torch.where(self._chance(0.55, one), self._uniform(0, 0.3, one), 1.0)

    def _smooth_noise(self, width: Tensor, one: tuple[int, ...]) -> Tensor:
        noise = self._blurred(self._normal((one[0], self._padded, self._padded)), width)
        return noise / noise.std((1, 2), keepdim=True)

    def _blurred(self, images: Tensor, sigma: Tensor | float) -> Tensor:
        return self._filtered(images, torch.exp(-2 * math.pi**2 * sigma**2 * self._f2))

    def _filtered(self, images: Tensor, gain: Tensor) -> Tensor:
        return torch.fft.irfft2(torch.fft.rfft2(images) * gain[..., : self._padded // 2 + 1])

    def _uniform(self, low: float, high: float, shape: tuple[int, ...]) -> Tensor:
        return low + (high - low) * torch.rand(shape, generator=self._random, device=self._device)

    def _log_uniform(self, low: float, high: float, shape: tuple[int, ...]) -> Tensor:
        return self._uniform(math.log(low), math.log(high), shape).exp()

    def _normal(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randn(shape, generator=self._random, device=self._device)

    def _chance(self, share: Tensor | float, shape: tuple[int, ...]) -> Tensor:
        return self._uniform(0, 1, shape) < share


def _phasor(phase: Tensor) -> Tensor:
    return torch.polar(torch.ones_like(phase), phase)
