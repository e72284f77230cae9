"""A crop of a hologram as phase retrieval and the body fit compare it with their models."""

import math

import numpy as np
import scipy.fft

from napari_holotomo.holography.propagate import phase_rate
from napari_holotomo.inline.crop import quantile


class MeasuredCrop:
    """The measured amplitude, on a grid with an unmeasured margin after its last row and column.

    `contrast` has its background at 0. `floor` is added to the intensity. `scale` is the height of
    the strongest fringes, and `rate` is each frequency's phase at a defocus of 1.
    """

    def __init__(self, contrast: np.ndarray, wavelength_px: float, floor: float = 0.0) -> None:
        shape = [scipy.fft.next_fast_len(n + max(10, n // 6), True) for n in contrast.shape]
        self.window, self.count = np.s_[: len(contrast), : contrast.shape[1]], contrast.size
        fy, fx = self.frequencies = [scipy.fft.fftfreq(n).astype(np.float32) for n in shape]
        self.rate = phase_rate(fy[:, None] ** 2 + fx**2, wavelength_px)

        measured = np.sqrt(np.maximum(contrast + 1, 0) + floor, dtype=np.float32)
        self.scale = quantile(np.abs(measured - math.sqrt(1 + floor)), 0.995) + 1e-6
        self.amplitude, self.seen = np.ones(shape, np.float32), np.zeros(shape, np.float32)
        self.amplitude[self.window], self.seen[self.window] = measured, 1
        # The brightest pixels may be clipped, so a model's light may exceed them at no cost.
        self.max_excess = np.full(shape, np.inf, np.float32)
        self.max_excess[self.amplitude > 1 + 0.9 * (self.amplitude.max() - 1)] = 0
