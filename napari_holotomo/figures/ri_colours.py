"""The colours of the refractive index, which the window and the saved figures share."""

from dataclasses import dataclass

import numpy as np

BANDS = 6


@dataclass(frozen=True)
class RiScale:
    """Colours from the RI `low` to `high`: smooth, or in `bands` of equal width.

    The medium is always darkest, so the colours run backwards for an object that `is_faint`: a
    bubble, or a cell in a dense medium.
    """

    low: float
    high: float
    is_faint: bool = False
    bands: bool = False

    @classmethod
    def of(cls, ri: np.ndarray, medium: float, bands: bool = False) -> "RiScale":
        """A scale for these values, on which a few bright droplets do not darken all the rest."""
        contrast = ri.ravel()[:: 1 + 2 * (ri.size // 10**6)] - medium
        low, high = np.percentile(contrast, (0.005, 99.995))
        is_faint = bool(-low > high)
        contrast, top = (-contrast, -low) if is_faint else (contrast, high)
        in_cell = contrast[contrast > 0.1 * top]
        if len(in_cell):
            top = min(top, 1.2 * np.percentile(in_cell, 98))
        span = max(float(top), 1e-4)
        low, high = (medium - span, medium) if is_faint else (medium, medium + span)
        return cls(low, high, is_faint, bands)

    @property
    def limits(self) -> tuple[float, float]:
        return self.low, self.high

    def table(self) -> np.ndarray:
        """256 opaque RGBA colours in 0 to 1, from `low` to `high`."""
        from matplotlib import colormaps

        ramp = np.linspace(0, 1, 256)
        if self.bands:
            ramp = np.minimum(np.floor(ramp * BANDS), BANDS - 1) / (BANDS - 1)
        colours = colormaps["inferno"](0.04 + 0.94 * ramp)
        return colours[::-1] if self.is_faint else colours

    def colours(self, ri: np.ndarray) -> np.ndarray:
        """The RGB colour of each value."""
        share = np.clip((ri - self.low) / (self.high - self.low), 0, 1)
        return self.table()[np.rint(255 * share).astype(int), :3]
