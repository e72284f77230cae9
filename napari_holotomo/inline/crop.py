"""Parts of a hologram, with pixels no finer than an object's rings need."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft
from scipy import ndimage


@dataclass(frozen=True)
class Crop:
    """`contrast` has its background at 0, and each of its pixels spans `zoom` of the frame's."""

    contrast: np.ndarray
    window: tuple[slice, slice]
    zoom: float

    @classmethod
    def around(
        cls, contrast: np.ndarray, y: float, x: float, half: float, zoom: float, max_px: int
    ) -> "Crop":
        """`zoom` grows until the crop has at most `max_px` on a side."""
        spans = [
            (max(0, round(at - half)), min(n, round(at + half) + 1))
            for at, n in zip((y, x), contrast.shape, strict=True)
        ]
        sides = [stop - start for start, stop in spans]
        zoom = min(max(zoom, math.sqrt(sides[0] * sides[1]) / max_px), min(sides) / 8)
        zoom = math.ceil(zoom * 4) / 4 if zoom > 1.2 else 1.0
        # Both sides must be whole numbers of both kinds of pixel.
        unit = zoom.as_integer_ratio()[0]
        rows, columns = (slice(a, b - (b - a) % unit) for a, b in spans)
        part = contrast[rows, columns]
        part = resized(part, [round(n / zoom) for n in part.shape])
        return cls(part - quantile(part, 0.5), (rows, columns), zoom)

    def within(self, y: float, x: float) -> tuple[float, float]:
        """A place in the frame as a place in the crop."""
        rows, columns = self.window
        return (y - rows.start + 0.5) / self.zoom - 0.5, (x - columns.start + 0.5) / self.zoom - 0.5

    def in_frame(self, y: float, x: float) -> tuple[float, float]:
        """A place in the crop as a place in the frame."""
        top, left = (part.start - 0.5 for part in self.window)
        return float((y + 0.5) * self.zoom + top), float((x + 0.5) * self.zoom + left)

    def enlarged(self, image: np.ndarray) -> np.ndarray:
        """One of the crop's images in the frame's pixels."""
        return resized(image, [part.stop - part.start for part in self.window])


def quantile(values: np.ndarray, share: float) -> float:
    """As `np.quantile`, which takes several times as long as this sort on an array of a crop."""
    ordered = np.sort(values, axis=None)
    below, rest = divmod(share * (len(ordered) - 1), 1)
    low, high = float(ordered[int(below)]), float(ordered[int(below) + (rest > 0)])
    return low + rest * (high - low)


def filled(mask: np.ndarray) -> np.ndarray:
    """As `ndimage.binary_fill_holes`, in a fraction of its time."""
    gaps = np.ones(np.add(mask.shape, 2), bool)
    gaps[1:-1, 1:-1] = ~mask
    labels = ndimage.label(gaps)[0]
    return labels[1:-1, 1:-1] != labels[0, 0]


def resized(image: np.ndarray, shape: list[int]) -> np.ndarray:
    """By cosine transform, which neither aliases fine rings nor joins opposite edges."""
    if list(image.shape) == shape:
        return image
    return scipy.fft.idctn(scipy.fft.dctn(image, norm="forward"), s=shape, norm="forward")
