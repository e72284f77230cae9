"""Scan a hologram for candidates: places and rough distances where something may be in focus.

Lengths are in pixels, and a distance is a `defocus`: wavelength × distance, which is the squared
radius of the first Fresnel zone. Each plane is filtered to the band of its own first rings. So a
far plane is a small picture, and the whole range costs about twenty transforms of the frame.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import scipy.fft

from napari_holotomo.core.progress import Progress
from napari_holotomo.core.threads import one_blas_thread

MIN_DEFOCUS = 8.0  # any nearer, and the pixels are too coarse for a ring
SENSOR_DUST_DEFOCUS = 1.5 * MIN_DEFOCUS  # anything nearer is dust on the sensor
MIN_PROMINENCE = 28.0  # of a million samples of noise, the highest has 20 times their median energy
_RINGS = (1.0, 9.0)  # the band, as defocus × frequency²
_FINEST = 36.0  # nearer planes share this one's band
_PEAKS_PER_PLANE = 600
_MIN_HEIGHT = 0.012  # a step of one grey level in a JPEG is about half of this


@dataclass(frozen=True)
class Candidate:
    """A peak of `height` (a contrast), whose energy is `prominence` times its plane's median."""

    y: float
    x: float
    defocus: float
    height: float
    prominence: float


def max_defocus(shape: tuple[int, ...]) -> float:
    """Beyond this defocus the frame cannot hold two rings."""
    return shape[0] * shape[1] / 12


def scan(contrast: np.ndarray, progress: Progress) -> list[Candidate]:
    """Find the candidates in a hologram whose background is 0, the strongest first."""
    planes = [0.0, MIN_DEFOCUS / 2]
    while planes[-1] < max_defocus(contrast.shape):
        planes.append(planes[-1] + max(MIN_DEFOCUS / 2, planes[-1] / 7))
    spectrum, found = _spectrum(contrast), []
    with one_blas_thread():
        for number, defocus in enumerate(planes):
            progress(0, 0)
            found.append(_peaks(spectrum, defocus, contrast.shape, number))
    peaks = _suppress_non_maxima(found, planes)
    candidates = [
        Candidate(y, x, planes[int(n)], height, clear) for n, y, x, height, clear in peaks.tolist()
    ]
    candidates = [
        candidate for candidate in candidates if candidate.defocus >= MIN_DEFOCUS
    ]  # the others lie on the sensor
    return sorted(candidates, key=lambda candidate: -candidate.height * candidate.defocus**0.25)


def remeasure(contrast: np.ndarray, candidate: Candidate) -> Candidate:
    """Measure a candidate again after the hologram has changed.

    Its prominence is now relative to its surroundings, not to the whole plane.
    """
    zone = math.sqrt(max(candidate.defocus, _FINEST))
    half = round(4.5 * zone)
    top, left = max(0, round(candidate.y) - half), max(0, round(candidate.x) - half)
    part = contrast[top : round(candidate.y) + half + 1, left : round(candidate.x) + half + 1]
    height, step = _plane(_spectrum(part), candidate.defocus, part.shape)
    y, x = np.ogrid[: len(height), : height.shape[1]]
    apart = np.hypot(y * step[0] + top - candidate.y, x * step[1] + left - candidate.x)
    peak = float(height[apart < 1.2 * step.max()].max(initial=0))
    around = float(np.median(height[apart < 1.5 * zone])) + 1e-9
    return replace(candidate, height=peak, prominence=(peak / around) ** 2)


def tapered(image: np.ndarray, rim_px: float) -> np.ndarray:
    """The image going smoothly to 0 at its edges."""
    return image * _taper(image.shape[0], rim_px)[:, None] * _taper(image.shape[1], rim_px)


@lru_cache(maxsize=64)
def _taper(length: int, rim_px: float) -> np.ndarray:
    inward = np.arange(length) + 0.5
    inward = np.minimum(inward, inward[::-1])
    return np.sin(np.pi / 2 * np.minimum(inward / rim_px, 1), dtype="f4") ** 2


def _spectrum(contrast: np.ndarray) -> np.ndarray:
    size = [scipy.fft.next_fast_len(n + 16, True) for n in contrast.shape]
    return scipy.fft.fft2(tapered(contrast, 6), size, norm="forward", workers=_workers(contrast))


def _workers(image: np.ndarray) -> int:
    return -1 if image.size > 2**20 else 1


def _plane(
    spectrum: np.ndarray, defocus: float, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The height of the plane's band, and the step of its pixels in y and x."""
    rows, columns, along_y, along_x = _band(spectrum.shape, defocus)
    kernel = along_y.T @ along_x
    kernel *= spectrum if kernel.shape == spectrum.shape else spectrum[rows].take(columns, 1)
    step = np.divide(spectrum.shape, kernel.shape)
    height, width = np.ceil(shape / step).astype(int)
    plane = scipy.fft.ifft2(kernel, norm="forward", overwrite_x=True, workers=_workers(kernel))
    return np.abs(plane[:height, :width]), step


@lru_cache(maxsize=256)  # a frame's candidates share a few planes
def _band(shape: tuple[int, ...], defocus: float) -> tuple[np.ndarray, ...]:
    """The band's rows and columns in the spectrum, and its kernel's factors along y and x.

    The band is the difference of two Gaussians, which like Fresnel's kernel split into y and x.
    """
    share = 2.6 * math.sqrt(_RINGS[1] / max(defocus, 1))
    size = [min(n, scipy.fft.next_fast_len(math.ceil(n * share), True)) for n in shape]
    bins = [np.round(scipy.fft.fftfreq(n) * n).astype(int) for n in size]
    rates = 1j * np.pi * defocus - max(defocus, _FINEST) / np.array(_RINGS)[:, None]
    along_y, along_x = (
        np.exp(rates * (b / n) ** 2).astype(np.complex64) for b, n in zip(bins, shape, strict=True)
    )
    along_y[0] *= -1
    return *bins, along_y, along_x


def _peaks(spectrum: np.ndarray, defocus: float, shape: tuple[int, ...], number: int) -> np.ndarray:
    """Rows of the plane's number, y, x, height and clearness."""
    height, step = _plane(spectrum, defocus, shape)
    rows, columns = height.shape
    stride = 1 + min(rows, columns) // 128
    typical = float(np.median(height[::stride, ::stride])) + 1e-9
    least = max(_MIN_HEIGHT, min(4 * typical, 0.9 * float(height.max())))
    y, x = np.divmod(np.flatnonzero(height > least), columns)
    values = height[y, x]
    for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        top = values >= height[np.clip(y + dy, 0, rows - 1), np.clip(x + dx, 0, columns - 1)]
        y, x, values = y[top], x[top], values[top]
    best = np.argsort(-values)[:_PEAKS_PER_PLANE]
    y, x, values = y[best] * step[0], x[best] * step[1], values[best]
    return np.column_stack([np.full(len(y), number), y, x, values, (values / typical) ** 2])


def _suppress_non_maxima(found: list[np.ndarray], planes: list[float]) -> np.ndarray:
    """The peaks with no higher one close by in the next few planes."""
    from scipy.spatial import KDTree  # slow to load

    kept = []
    for number, peaks in enumerate(found):
        near = np.concatenate(found[max(0, number - 3) : number + 4])
        reach = max(2.5, 0.5 * math.sqrt(planes[number]))
        _, beside = KDTree(near[:, 1:3]).query(peaks[:, 1:3], 12, distance_upper_bound=reach)
        kept.append(peaks[np.append(near[:, 3], 0)[beside].max(axis=1) <= peaks[:, 3]])
    return np.concatenate(kept)
