"""Scan a hologram for candidates: places and rough distances where something may be in focus.

Lengths are in pixels, and a distance is a `defocus`: wavelength × distance, which is the squared
radius of the first Fresnel zone. Each plane is filtered to the band of its own first rings. So a
far plane is a small picture, and the whole range costs about twenty transforms of the frame.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.threads import CORES, one_blas_thread, thread_pool
from napari_holotomo.inline.crop import quantile

MIN_DEFOCUS = 8.0  # any nearer, and the pixels are too coarse for a ring
SENSOR_DUST_DEFOCUS = 1.5 * MIN_DEFOCUS  # anything nearer is dust on the sensor
MIN_PROMINENCE = 28.0  # of a million samples of noise, the highest has 20 times their median energy
_RINGS = (1.0, 9.0)  # the band, as defocus × frequency²
_FINEST = 36.0  # nearer planes share this one's band
_PEAKS_PER_PLANE = 600
_RIM_PX = 6  # fades out, as a cut edge would ring
_MAX_PX_IN_PROGRESS = 2**25  # over all threads, to limit the memory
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
    size, found = [_padded(n) for n in contrast.shape], []
    spectrum = scipy.fft.fft2(tapered(contrast, _RIM_PX), size, norm="forward")
    threads = min(max(2, _MAX_PX_IN_PROGRESS // contrast.size), CORES)
    with one_blas_thread(), thread_pool(threads) as pool:
        for peaks in pool.map(lambda defocus: _peaks(spectrum, defocus, contrast.shape), planes):
            progress(0, 0)
            found.append(peaks)
        maxima = pool.map(partial(_local_maxima, found), range(len(planes)), planes)
        candidates = [
            Candidate(y, x, defocus, height, prominence)
            for defocus, peaks in zip(planes, maxima, strict=True)
            if defocus >= MIN_DEFOCUS  # the others lie on the sensor
            for y, x, height, prominence in peaks.tolist()
        ]
    return sorted(candidates, key=lambda candidate: -candidate.height * candidate.defocus**0.25)


def remeasure(contrast: np.ndarray, candidate: Candidate) -> Candidate:
    """Measure a candidate again after the hologram has changed.

    Its prominence is now relative to its surroundings, not to the whole plane.
    """
    zone = math.sqrt(max(candidate.defocus, _FINEST))
    half = round(4.5 * zone)
    top, left = max(0, round(candidate.y) - half), max(0, round(candidate.x) - half)
    part = contrast[top : round(candidate.y) + half + 1, left : round(candidate.x) + half + 1]
    # The filter splits into y and x, so two matrix products give the few pixels that are needed.
    (down, y, step_y), (across, x, step_x) = (
        _filter_near(at, length, candidate.defocus, 1.5 * zone)
        for at, length in zip((candidate.y - top, candidate.x - left), part.shape, strict=True)
    )
    rows = (tapered(part, _RIM_PX) @ across.view(np.float32)).view(np.complex64)
    narrow, wide = down.transpose(0, 2, 1) @ rows
    height, apart = np.abs(wide - narrow), np.hypot(y[:, None], x)
    peak = float(height[apart < 1.2 * max(step_y, step_x)].max(initial=0))
    around = quantile(height[apart < 1.5 * zone], 0.5) + 1e-9
    return replace(candidate, height=peak, prominence=(peak / around) ** 2)


def tapered(image: np.ndarray, rim_px: float) -> np.ndarray:
    """The image going smoothly to 0 at its edges."""
    return image * _taper(image.shape[0], rim_px)[:, None] * _taper(image.shape[1], rim_px)


@lru_cache(maxsize=64)
def _taper(length: int, rim_px: float) -> np.ndarray:
    inward = np.arange(length) + 0.5
    inward = np.minimum(inward, inward[::-1])
    return np.sin(np.pi / 2 * np.minimum(inward / rim_px, 1), dtype="f4") ** 2


def _padded(length: int) -> int:
    return scipy.fft.next_fast_len(length + 16, True)


@lru_cache(maxsize=256)  # a frame's candidates share a few planes
def _band(length: int, defocus: float) -> tuple[np.ndarray, np.ndarray]:
    """Along one axis of the spectrum: the band's bins, and the factors of its two filters.

    The band is a wide Gaussian minus a narrow one. Like Fresnel's kernel, each splits into y and x.
    """
    share = 2.6 * math.sqrt(_RINGS[1] / max(defocus, 1))
    size = min(length, scipy.fft.next_fast_len(math.ceil(length * share), True))
    bins = np.round(scipy.fft.fftfreq(size) * size).astype(int)
    rates = 1j * np.pi * defocus - max(defocus, _FINEST) / np.array(_RINGS)[:, None]
    return bins, np.exp(rates * (bins / length) ** 2).astype(np.complex64)


def _plane(
    spectrum: np.ndarray, defocus: float, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The height of the plane's band, and the step of its pixels in y and x."""
    (rows, along_y), (columns, along_x) = (_band(n, defocus) for n in spectrum.shape)
    kernel = (along_y.T * np.array([-1, 1], np.float32)) @ along_x
    kernel *= spectrum if kernel.shape == spectrum.shape else spectrum[rows].take(columns, 1)
    step = np.divide(spectrum.shape, kernel.shape)
    height, width = np.ceil(shape / step).astype(int)
    plane = scipy.fft.ifft2(kernel, norm="forward", overwrite_x=True)
    return np.abs(plane[:height, :width]), step


def _filter_near(
    place: float, length: int, defocus: float, reach: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Along one axis: the filters for the pixels near this place, their offsets and step."""
    matrices = _filter_matrices(_padded(length), defocus)
    step = _padded(length) / matrices.shape[2]
    first = max(0, math.ceil((place - reach) / step))
    end = math.ceil(min(place + reach, length) / step)
    return matrices[:, :length, first:end], np.arange(first, end) * step - place, step


@lru_cache(maxsize=128)
def _filter_matrices(length: int, defocus: float) -> np.ndarray:
    """The band's two filters along one axis, as `(filter, hologram's pixel, plane's pixel)`."""
    bins, factors = _band(length, defocus)
    spectra = phasor(np.outer(np.arange(length), bins) % length * (-2 * np.pi / length))
    return scipy.fft.ifft(spectra * (factors[:, None] / length), norm="forward")


def _peaks(spectrum: np.ndarray, defocus: float, shape: tuple[int, ...]) -> np.ndarray:
    """The plane's highest peaks, as rows of y, x, height and prominence."""
    height, step = _plane(spectrum, defocus, shape)
    rows, columns = height.shape
    stride = 1 + min(rows, columns) // 128
    typical = quantile(height[::stride, ::stride], 0.5) + 1e-9
    least = max(_MIN_HEIGHT, min(4 * typical, 0.9 * float(height.max())))
    y, x = np.divmod(np.flatnonzero(height > least), columns)
    values = height[y, x]
    for dy, dx in ((0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)):
        top = values >= height[np.clip(y + dy, 0, rows - 1), np.clip(x + dx, 0, columns - 1)]
        y, x, values = y[top], x[top], values[top]
    best = np.argsort(-values)[:_PEAKS_PER_PLANE]
    y, x, values = y[best] * step[0], x[best] * step[1], values[best]
    return np.column_stack([y, x, values, (values / typical) ** 2])


def _local_maxima(found: list[np.ndarray], number: int, defocus: float) -> np.ndarray:
    """This plane's peaks that have no higher one close by, in it or in the neighbouring planes."""
    from scipy.spatial import KDTree  # slow to load

    peaks, near = found[number], np.concatenate(found[max(0, number - 3) : number + 4])
    reach = max(2.5, 0.5 * math.sqrt(defocus))
    _, beside = KDTree(near[:, :2]).query(peaks[:, :2], 12, distance_upper_bound=reach)
    return peaks[np.append(near[:, 2], 0)[beside].max(axis=1) <= peaks[:, 2]]
