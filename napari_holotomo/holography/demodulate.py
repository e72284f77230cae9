"""Extract the complex field from a hologram's sideband, on the coarsest grid that holds it."""

import copy
import math
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import scipy.fft

from napari_holotomo.core.arrays import (
    Array,
    batches,
    constant,
    fft_in_place,
    fft_of,
    namespace,
    real_product,
    transposed,
)
from napari_holotomo.holography.carrier import Sideband

_MARGIN = 1.5  # padding, in periods of the band's edge, so that opposite edges do not bleed
_MIN_MAP_PX = 64  # small frames are sampled more finely than they need: it costs little
_BATCH_PX = 600_000  # camera pixels that are transformed at once
_FLAT_SHARE = 0.85  # of the radius; beyond it the filter fades out, which keeps edges from ringing


class Demodulator:
    """Cuts one sideband out of holograms of one shape.

    The forward transforms are FFTs of a fast, padded length. The small inverse transforms are
    matrix products: they put the samples exactly at the map pixels' centres for any frame size,
    and take out the carrier to a fraction of a frequency bin.
    """

    def __init__(self, shape: tuple[int, int], sideband: Sideband) -> None:
        self.map_shape = _map_shape(shape, sideband.radius)
        self.binning = math.sqrt(math.prod(shape) / math.prod(self.map_shape))
        # A real FFT keeps one half of the spectrum. Take whichever sideband lies in that half.
        kept = sideband.twin() if sideband.fx < 0 else sideband
        self._padded, self._waves, bins, offsets, shifts, plain = [], [], [], [], [], []
        for size, samples, carrier in zip(shape, self.map_shape, (kept.fy, kept.fx), strict=True):
            padded = scipy.fft.next_fast_len(size + math.ceil(_MARGIN / sideband.radius), True)
            low, high = ((carrier + side * sideband.radius) * padded for side in (-1, 1))
            band = np.arange(math.ceil(low), math.floor(high) + 1)
            offset = band / padded - carrier
            centres = (np.arange(samples) + 0.5) * size / samples - size / 2
            fringes = np.exp(2j * np.pi * carrier * np.arange(size))
            patterns = [fringes, fringes.conj(), np.ones(size)]
            plain.append(scipy.fft.fft(patterns, padded)[:, band % padded].astype(np.complex64))
            self._padded.append(padded)
            bins.append(band % padded)
            offsets.append(offset / sideband.radius)
            shifts.append(np.exp(1j * np.pi * (size - 1) * offset))  # to the frame's middle
            self._waves.append(_half_waves(centres, offset - offset.mean()))
        self._pieces = _pieces(bins[0], bins[1], self._padded)
        self._columns = slice(
            min(p.columns.start for p in self._pieces), max(p.columns.stop for p in self._pieces)
        )
        passed = taper(np.sqrt(np.add.outer(*(np.square(each, dtype="f4") for each in offsets))))
        self._filter = passed * np.outer(*(each.astype(np.complex64) for each in shifts))
        # Near the frame's edges the filter loses part of the sideband and lets in part of its
        # twin. Plain fringes show how much of each, and that mixture can be undone.
        bands = plain[0][:2, :, None] * plain[1][:2, None] * self._filter
        own, twin = self._inverse(bands)
        scale = np.abs(own) ** 2 - np.abs(twin) ** 2
        self._unmix = own.conj() * (1 / scale), twin * (-1 / scale)
        if kept is not sideband:
            self._unmix = self.twin()._unmix
        # What a frame of ones puts into the band, so that each frame's mean can be taken out.
        self._of_ones = np.outer(plain[0][2] / math.prod(shape), plain[1][2])

    def twin(self) -> "Demodulator":
        """The demodulator of the opposite sideband, whose fields are the conjugates of these."""
        twin = copy.copy(self)
        twin._unmix = self._unmix[1].conj(), self._unmix[0].conj()
        return twin

    def __call__(self, holograms: Array) -> Array:
        """Real `(frame, y, x)` to complex64 `(frame, *map_shape)`, in the camera's counts."""
        xp = namespace(holograms)
        count, height, width = holograms.shape
        parts, device = batches(holograms, _BATCH_PX), holograms.device
        fields = xp.empty((count, *self.map_shape), dtype=xp.complex64, device=device)
        padded = xp.empty((parts[0].stop, *self._padded), dtype=xp.float32, device=device)
        padded[:, height:, :], padded[:, :, width:] = 0, 0
        own, twin = (constant(share, fields) for share in self._unmix)
        for part in parts:
            frames = padded[: part.stop - part.start, ...]
            frames[:, :height, :width] = holograms[part, ...]
            mixed = self._inverse(self._bands(frames))
            fields[part, ...] = xp.conj(mixed) * twin
            mixed *= own
            fields[part, ...] += mixed
        return fields

    def _inverse(self, bands: Array) -> Array:
        """The inverse Fourier transform, up to a factor that the unmixing takes out.

        Cosines are even and sines are odd, so half of the frequencies and half of the samples are
        enough. With real matrices, that takes an eighth of the work of a plain product.
        """
        xp = namespace(bands)
        for axis in (1, 0):
            (cosines, sines), bands = self._waves[axis], transposed(bands)
            half, samples = cosines.shape[1], self.map_shape[axis]
            low, high = bands[:, :half, :], xp.flip(bands[:, -half:, :], axis=1)
            even, odd = real_product(cosines, low + high), real_product(sines, low - high)
            odd *= 1j
            far_half = xp.flip((even - odd)[:, : samples // 2, :], axis=1)
            even += odd
            bands = xp.concat([even, far_half], axis=1)
        return bands

    def _bands(self, frames: Array) -> Array:
        """The filtered sideband of each padded frame."""
        xp, rows = namespace(frames), fft_of(frames).rfft(frames, axis=2)
        totals = xp.sum(rows[:, :, 0], axis=1)[:, None, None]
        rows[:, :, self._columns] = fft_in_place(rows[:, :, self._columns], (1,))
        pieces = [piece.cut_from(rows) for piece in self._pieces]
        bands = xp.concat(pieces, axis=2) if pieces[1:] else pieces[0]
        bands -= totals * constant(self._of_ones, rows)
        bands *= constant(self._filter, rows)
        return bands


@dataclass(frozen=True)
class _Piece:
    """A part of the sideband in a real FFT. Its rows may wrap around the spectrum's edge."""

    rows: list[slice]
    columns: slice
    is_mirrored: bool  # the part is in the half that is left out, and this is its conjugate

    def cut_from(self, spectra: Array) -> Array:
        xp = namespace(spectra)
        values = xp.concat([spectra[:, rows, self.columns] for rows in self.rows], axis=1)
        return xp.conj(xp.flip(values, axis=(1, 2))) if self.is_mirrored else values


def _pieces(rows: np.ndarray, columns: np.ndarray, shape: list[int]) -> list[_Piece]:
    """Where a real FFT of this `shape` has these successive rows and columns of the spectrum."""
    (height, width), pieces = shape, []
    for is_mirrored, run in groupby(columns.tolist(), lambda column: column > width // 2):
        kept = [width - column if is_mirrored else column for column in run]
        top = int(-rows[-1] % height if is_mirrored else rows[0])
        end = top + rows.size
        spans = [slice(top, min(end, height)), slice(0, max(end - height, 0))]
        pieces.append(_Piece(spans, slice(min(kept), max(kept) + 1), is_mirrored))
    return pieces


def _half_waves(places: np.ndarray, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cosines and sines for the first halves of places and frequencies that are centred on 0."""
    turns = np.outer(places[: (places.size + 1) // 2], frequencies[: (frequencies.size + 1) // 2])
    phase = 2 * np.pi * (turns - turns.round()).astype(np.float32)
    cosines = np.cos(phase)
    if frequencies.size % 2:  # the middle frequency is in both halves
        cosines[:, -1] /= 2
    return cosines, np.sin(phase)


def taper(share: np.ndarray) -> np.ndarray:
    """How much of the light passes, at this share of the sideband's radius."""
    return np.cos(np.pi / 2 * np.clip((abs(share) - _FLAT_SHARE) / (1 - _FLAT_SHARE), 0, 1)) ** 2


def _map_shape(shape: tuple[int, int], radius: float) -> tuple[int, int]:
    """The smallest grid that holds the band and spans the frame with nearly square pixels."""
    short, long = sorted(shape)
    least = min(short, max(_MIN_MAP_PX, math.ceil(2 * radius * short)))
    samples = np.arange(least, min(short, least + max(6, least // 6)) + 1)
    stretch = np.abs(np.round(samples * long / short) / (samples * long / short) - 1)
    chosen = int(samples[np.argmin(np.maximum(stretch, 5e-4))])
    return round(chosen * shape[0] / short), round(chosen * shape[1] / short)
