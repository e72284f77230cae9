"""Propagate scattered light over any distance, without wrap-around. Lengths are in pixels.

The light is assumed to be 0 outside its frame, so callers subtract the unscattered beam first. The
phase is relative to that beam. A positive distance is in the direction of the light.
"""

import math
import threading
from collections.abc import Callable, Sequence

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.holography.propagate import phase_rate

METHODS = ("angular", "fresnel")
_STEEPEST_SINE = 0.95  # pixels finer than half a wavelength would hold rays that graze the frame
_TAIL_PX = 16  # a wave's edge is not as sharp as a ray's
_STAGED_PX = 400_000  # larger frames go by stages
_STAGE_MARGIN = 1 / 16  # of the frame, on each side
_FADE = np.sin(np.linspace(0, np.pi / 2, 10, dtype=np.float32)[1:-1]) ** 2
_PHASOR_TABLE = np.exp(2j * np.pi * np.arange(2**15) / 2**15).astype(np.complex64)
_CACHE_LINE = 8  # the values in a line of the processor's cache
_ROWS, _BLOCK_PX = 32, 2**15  # as many as stay in the processor's cache


def check_method(method: str) -> str:
    if method not in METHODS:
        raise HolotomoError(f"There is no propagation {method!r}. Choose {' or '.join(METHODS)}.")
    return method


def propagate(
    light: np.ndarray, distance_px: float, wavelength_px: float, method: str = "angular"
) -> np.ndarray:
    """The `(y, x)` light after this distance. The wavelength is the one in the medium."""
    return Propagation(light, wavelength_px, method).direct(distance_px)


class Propagation:
    """Propagates one frame of light to many distances. It is thread-safe.

    Padding grows with the distance, up to four times the frame. So a large frame is propagated with
    full padding only to evenly spaced stages, and from the nearest stage with a narrow margin.
    """

    def __init__(self, light: np.ndarray, wavelength_px: float, method: str = "angular") -> None:
        self._light = np.asarray(light, np.complex64)
        self._wavelength = wavelength_px
        self._exact_wavelength = wavelength_px if check_method(method) == "angular" else 0.0
        cosine = math.sqrt(1 - min(self._exact_wavelength / 2, _STEEPEST_SINE) ** 2)
        sine = (
            min(wavelength_px / 2, _STEEPEST_SINE) if self._exact_wavelength else wavelength_px / 2
        )
        self._slope = sine / cosine  # of the steepest ray that the pixels resolve
        self._margin = round(math.sqrt(self._light.size) * _STAGE_MARGIN)
        self._stage: tuple[int, _Transfer] | None = None
        self._lock = threading.Lock()

    def at(self, distance_px: float, beam: float = 0.0) -> np.ndarray:
        """The light at this distance, with an unscattered `beam` added."""
        if self._light.size < _STAGED_PX or distance_px == 0:
            return self.direct(distance_px) + np.float32(beam)
        reach = (self._margin - _TAIL_PX) / self._slope
        # The first stage's margins are dark, so its light may cross both of them.
        number = int(math.copysign(abs(distance_px) // (2 * reach), distance_px))
        stage_px = (2 * number + np.sign(number).item()) * reach
        with self._lock:
            if self._stage is None or self._stage[0] != number:
                self._stage = None  # frees its memory first
                light = self.direct(stage_px, self._margin)
                for side in (light, light[::-1], light.T, light.T[::-1]):  # a cut edge would ring
                    side[: len(_FADE)] *= _FADE[:, None]
                shape = tuple(map(_fast_even_length, light.shape))
                self._stage = (
                    number,
                    _Transfer(light, 0, shape, self._exact_wavelength, reach, self._margin),
                )
            transfer = self._stage[1]
        defocus = (distance_px - stage_px) * self._wavelength
        return transfer.apply(defocus, self._margin, self._light.shape, beam)

    def direct(self, distance_px: float, margin: int = 0) -> np.ndarray:
        """The light in the frame and a `margin` around it, in one step."""
        if distance_px == 0:
            return np.pad(self._light, margin)
        size, spread = [n + 2 * margin for n in self._light.shape], abs(distance_px) * self._slope
        if spread > max(size) - margin:
            return self._convolved(np.pad(self._light, margin), distance_px, margin)
        room = math.ceil(1.1 * spread) + _TAIL_PX
        shape = tuple(_fast_even_length(n + max(0, room - margin)) for n in size)
        transfer = _Transfer(
            self._light, margin, shape, self._exact_wavelength, abs(distance_px), room
        )
        return transfer.apply(distance_px * self._wavelength, 0, size, out=transfer.spectrum)

    def _convolved(self, light: np.ndarray, distance_px: float, margin: int) -> np.ndarray:
        """Convolve with the wave of a point, which at long distances samples better."""
        shape = [_fast_even_length(2 * (n - margin)) for n in light.shape]
        y, x = (np.arange(n // 2 + 1.0) for n in shape)
        squared, z, k = y[:, None] ** 2 + x**2, abs(distance_px), 2 * np.pi / self._wavelength
        if self._exact_wavelength:  # Rayleigh and Sommerfeld's first solution
            r = np.sqrt(squared + z**2)
            wave = phasor(k * squared / (r + z) % (2 * np.pi)) * (1 / r - 1j * k) * (z / r**2)
        else:
            wave = phasor(k * squared / (2 * z) % (2 * np.pi)) * (-1j * k / z)
        wave = ((wave if distance_px > 0 else wave.conj()) / (2 * np.pi)).astype(np.complex64)
        quarter = scipy.fft.dctn(wave, 1)  # the wave is even in y and in x
        spectrum = scipy.fft.fft2(light, shape)
        spectrum *= quarter[np.ix_(*map(_mirrored, shape))]
        return scipy.fft.ifft2(spectrum, overwrite_x=True)[: len(light), : light.shape[1]].copy()


class _Transfer:
    """A padded spectrum, without the rays that move more than `room` within `distance_px`.

    The light begins at index `start`. `exact_wavelength` is the wavelength in pixels, or 0 for
    Fresnel's approximation. All transforms are in place, and skip what is empty or not needed.
    """

    def __init__(
        self,
        light: np.ndarray,
        start: int,
        shape: tuple[int, ...],
        exact_wavelength: float,
        distance_px: float,
        room: int,
    ) -> None:
        fy, fx = (scipy.fft.rfftfreq(n).astype(np.float32) for n in shape)
        self._rate = np.empty((len(fy), len(fx)), np.float32)
        for top in range(0, len(fy), 4 * _ROWS):
            rows = slice(top, top + 4 * _ROWS)
            self._rate[rows] = phase_rate(fy[rows, None] ** 2 + fx**2, exact_wavelength)
        self.spectrum = _aligned_array(shape)
        lit = self.spectrum[:, start : start + light.shape[1]]
        lit[start : start + len(light)] = light
        _in_place(scipy.fft.fft, lit, 0)
        _in_place(scipy.fft.fft, self.spectrum, 1)
        steepest = exact_wavelength / 2 / math.sqrt(max(1 - exact_wavelength**2 / 2, 1e-12))
        if distance_px * steepest > room - _TAIL_PX / 2:
            cosine = np.sqrt(
                np.maximum(1 - exact_wavelength**2 * (fy[:, None] ** 2 + fx**2), 1e-12)
            )
            stray = distance_px * exact_wavelength * np.maximum(fy[:, None], fx) / cosine
            kept = np.clip((room - stray) / (_TAIL_PX / 2), 0, 1) * (cosine > 1e-5)
            self.spectrum *= kept[np.ix_(*map(_mirrored, shape))]

    def apply(
        self,
        defocus: float,
        start: int,
        size: Sequence[int],
        beam: float = 0.0,
        out: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the area of `size` from index `start`, at this defocus.

        The kernel is symmetric, so only a quarter of it is computed.
        """
        (height, width), (half, middle) = self.spectrum.shape, self._rate.shape
        rows = _aligned_array((height, width), np.empty) if out is None else out
        step = max(_ROWS, _BLOCK_PX // width)
        kernel = np.empty((step, width), np.complex64)
        make_phasor = _table_phasor if height * width > _STAGED_PX else _exact_phasor
        for top in range(0, half, step):
            end = min(top + step, half)
            left = make_phasor(self._rate[top:end], defocus)
            kernel[: end - top, :middle], kernel[: end - top, middle:] = left, left[:, -2:0:-1]
            first, last = max(top, 1), min(end, half - 1)
            mirror = slice(height - last + 1, height - first + 1)
            for part, factor in (
                (slice(top, end), kernel[: end - top]),
                (mirror, kernel[first - top : last - top][::-1]),
            ):
                _in_place(scipy.fft.ifft, np.multiply(self.spectrum[part], factor, rows[part]), 1)
        wanted = rows[:, start : start + size[1]]
        wanted[0] += beam
        _in_place(scipy.fft.ifft, wanted, 0)
        return wanted[start : start + size[0]]


def _exact_phasor(rate: np.ndarray, defocus: float) -> np.ndarray:
    return phasor(rate * np.float32(defocus))


def _table_phasor(rate: np.ndarray, defocus: float) -> np.ndarray:
    """Look the phasor up in a table: twice as fast, and as exact as float32 at 1,000 rad."""
    steps = rate * np.float32(defocus * len(_PHASOR_TABLE) / (2 * np.pi))
    places = np.rint(steps, out=steps).astype(np.intp)
    places &= len(_PHASOR_TABLE) - 1
    return _PHASOR_TABLE.take(places, mode="wrap")


def _aligned_array(
    shape: tuple[int, ...], make: Callable[..., np.ndarray] = np.zeros
) -> np.ndarray:
    """Allocate an array whose rows each start a cache line.

    The stride is an odd number of lines, because rows a power of two apart evict each other.
    """
    height, stride = shape[0], (-(-shape[1] // _CACHE_LINE) | 1) * _CACHE_LINE
    memory = make(height * stride + _CACHE_LINE, np.complex64)
    start = -memory.ctypes.data // memory.itemsize % _CACHE_LINE
    return memory[start : start + height * stride].reshape(height, stride)[:, : shape[1]]


def _in_place(transform: Callable[..., np.ndarray], values: np.ndarray, axis: int) -> None:
    done = transform(values, axis=axis, norm="forward", overwrite_x=True)
    if not np.may_share_memory(done, values):  # SciPy may overwrite them, but need not
        values[:] = done


def _fast_even_length(size: int) -> int:
    """An even length that transforms quickly."""
    return 2 * scipy.fft.next_fast_len(-(-size // 2), real=True)


def _mirrored(size: int) -> np.ndarray:
    return np.minimum(np.arange(size), size - np.arange(size))
