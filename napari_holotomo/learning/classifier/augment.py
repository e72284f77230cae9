"""Random changes that leave a patch's class as it is. Importing this loads torch."""

import math

import torch
from torch.nn import functional

from napari_holotomo.learning.classifier.ranges import Augmentation


def augment(patches: torch.Tensor, ranges: Augmentation) -> torch.Tensor:
    """Another view of each of `(n, 1, side, side)`, drawn from torch's own random numbers."""
    count, side = len(patches), patches.shape[-1]
    angle, dy, dx, up, left, contrast, offset, noise = torch.rand(8, count) * 2 - 1
    moves = ranges.rotation_degrees, ranges.shift_px, ranges.stretch, ranges.flip_x, ranges.flip_y
    if any(moves):
        angle = angle * math.radians(ranges.rotation_degrees)
        y = torch.where((up < 0) & ranges.flip_y, -1, 1)
        x = torch.where((left < 0) & ranges.flip_x, -1, 1)
        cos, sin, shift = angle.cos(), angle.sin(), 2 * ranges.shift_px / side
        matrix = torch.stack([x * cos, -y * sin, dx * shift, x * sin, y * cos, dy * shift], 1)
        matrix = matrix.view(-1, 2, 3)
        if ranges.stretch:
            matrix += ranges.stretch * torch.randn_like(matrix)
        grid = functional.affine_grid(matrix, list(patches.shape), False)
        # Bilinear would blur the fringes and rims that are sharp when the model is used.
        patches = functional.grid_sample(patches, grid, "bicubic", "zeros", False)
    each = (count, 1, 1, 1)
    patches = patches * (1 + ranges.contrast * contrast).view(each)
    patches += (ranges.offset * offset).view(each)
    return patches.addcmul_(torch.randn_like(patches), (ranges.noise * noise).view(each))
