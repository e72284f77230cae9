"""Where in a hologram, and roughly how far away, something may come into focus.

Lengths are in pixels, and a distance is a `defocus`: wavelength × distance, which is the squared
radius of the first Fresnel zone. Each plane is seen in the band of its own first rings. So a far
plane is a small picture, and the whole range costs about twenty transforms of the frame.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft

from napari_holotomo.core.progress import Progress

NEAREST = 8.0  # any nearer, and the pixels are too coarse for a ring
ON_SENSOR = 1.5 * NEAREST  # up to here it is dust
CLEAR = 28.0  # of a million samples of noise, the highest has 20 times their median energy
_RINGS = (1.0, 9.0)  # the band, as defocus × frequency²
_FINEST = 36.0  # nearer planes share this one's band
_PEAKS_PER_PLANE = 600
_LEAST_HEIGHT = 0.012  # a step of one grey level in a JPEG is about half of this


@dataclass(frozen=True)
class Lead:
    """A peak of `height` (a contrast), whose energy is `clearness` times its plane's median."""

    y: float
    x: float
    defocus: float
    height: float
    clearness: float


def farthest(shape: tuple[int, ...]) -> float:
    """Beyond this defocus the frame cannot hold two rings."""
    return shape[0] * shape[1] / 12


def scan(contrast: np.ndarray, progress: Progress) -> list[Lead]:
    """The peaks in the volume of a hologram whose background is 0, the weightiest first."""
    planes = [0.0, NEAREST / 2]
    while planes[-1] < farthest(contrast.shape):
        planes.append(planes[-1] + max(NEAREST / 2, planes[-1] / 7))
    spectrum, found = _spectrum(contrast), []
    for number, defocus in enumerate(planes):
        progress(0, 0)
        found.append(_peaks(spectrum, defocus, contrast.shape, number))
    peaks = _highest_of_their_line(found, planes)
    leads = [Lead(y, x, planes[int(n)], height, clear) for n, y, x, height, clear in peaks.tolist()]
    leads = [lead for lead in leads if lead.defocus >= NEAREST]  # the others lie on the sensor
    return sorted(leads, key=lambda lead: -lead.height * lead.defocus**0.25)


def seen_again(contrast: np.ndarray, lead: Lead) -> Lead:
    """The same peak in a hologram that has changed, with its clearness of the nearest rings."""
    zone = math.sqrt(max(lead.defocus, _FINEST))
    half = round(4.5 * zone)
    top, left = max(0, round(lead.y) - half), max(0, round(lead.x) - half)
    part = contrast[top : round(lead.y) + half + 1, left : round(lead.x) + half + 1]
    height, step = _plane(_spectrum(part), lead.defocus, part.shape)
    y, x = np.ogrid[: len(height), : height.shape[1]]
    apart = np.hypot(y * step[0] + top - lead.y, x * step[1] + left - lead.x)
    peak = float(height[apart < 1.2 * step.max()].max(initial=0))
    around = float(np.median(height[apart < 1.5 * zone])) + 1e-9
    return replace(lead, height=peak, clearness=(peak / around) ** 2)


def faded(image: np.ndarray, rim_px: float) -> np.ndarray:
    """The image going smoothly to 0 at its edges."""
    y, x = (
        np.sin(np.pi / 2 * np.minimum(np.minimum(t, t[::-1]) / rim_px, 1), dtype="f4") ** 2
        for t in (np.arange(n) + 0.5 for n in image.shape)
    )
    return image * y[:, None] * x


def _spectrum(contrast: np.ndarray) -> np.ndarray:
    size = [scipy.fft.next_fast_len(n + 16, True) for n in contrast.shape]
    return scipy.fft.fft2(faded(contrast, 6), size, norm="forward", workers=_workers(contrast))


def _workers(image: np.ndarray) -> int:
    return -1 if image.size > 2**20 else 1


def _plane(
    spectrum: np.ndarray, defocus: float, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The height of the plane's band, and the step of its pixels in y and x."""
    share = 2.6 * math.sqrt(_RINGS[1] / max(defocus, 1))
    size = [min(n, scipy.fft.next_fast_len(math.ceil(n * share), True)) for n in spectrum.shape]
    bins = [np.round(scipy.fft.fftfreq(n) * n).astype(int) for n in size]
    squares = [(b / n) ** 2 for b, n in zip(bins, spectrum.shape, strict=True)]
    # The band is the difference of two Gaussians, which like Fresnel's kernel split into y and x.
    narrow, kernel = (
        np.outer(*(np.exp(rate * f).astype(np.complex64) for f in squares))
        for rate in (1j * np.pi * defocus - max(defocus, _FINEST) / rings for rings in _RINGS)
    )
    kernel -= narrow
    kernel *= spectrum if kernel.shape == spectrum.shape else spectrum[bins[0]][:, bins[1]]
    step = np.divide(spectrum.shape, size)
    rows, columns = np.ceil(shape / step).astype(int)
    plane = scipy.fft.ifft2(kernel, norm="forward", overwrite_x=True, workers=_workers(kernel))
    return np.abs(plane[:rows, :columns]), step


def _peaks(spectrum: np.ndarray, defocus: float, shape: tuple[int, ...], number: int) -> np.ndarray:
    """Rows of the plane's number, y, x, height and clearness."""
    height, step = _plane(spectrum, defocus, shape)
    rows, columns = height.shape
    stride = 1 + min(rows, columns) // 128
    typical = float(np.median(height[::stride, ::stride])) + 1e-9
    least = max(_LEAST_HEIGHT, min(4 * typical, 0.9 * float(height.max())))
    y, x = np.nonzero(height > least)
    values = height[y, x]
    for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        top = values >= height[np.clip(y + dy, 0, rows - 1), np.clip(x + dx, 0, columns - 1)]
        y, x, values = y[top], x[top], values[top]
    best = np.argsort(-values)[:_PEAKS_PER_PLANE]
    y, x, values = y[best] * step[0], x[best] * step[1], values[best]
    return np.column_stack([np.full(len(y), number), y, x, values, (values / typical) ** 2])


def _highest_of_their_line(found: list[np.ndarray], planes: list[float]) -> np.ndarray:
    """The peaks with no higher one close by in the next few planes."""
    from scipy.spatial import KDTree  # slow to load

    kept = []
    for number, peaks in enumerate(found):
        near = np.concatenate(found[max(0, number - 3) : number + 4])
        reach = max(2.5, 0.5 * math.sqrt(planes[number]))
        _, beside = KDTree(near[:, 1:3]).query(peaks[:, 1:3], 12, distance_upper_bound=reach)
        kept.append(peaks[np.append(near[:, 3], 0)[beside].max(axis=1) <= peaks[:, 3]])
    return np.concatenate(kept)
