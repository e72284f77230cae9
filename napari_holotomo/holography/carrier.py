"""Find the sideband of an off-axis hologram. Frequencies are in cycles per camera pixel."""

from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError

MIN_SIZE_PX = 32
_SEARCH_GRID = 96  # cells per side; summing into them finds a plateau as well as a peak
_MIN_FREQUENCY = 0.035  # slower "fringes" are the shading of the image itself
_NYQUIST = np.array([[0.5, 0.0], [0.0, 0.5], [0.5, 0.5]])


@dataclass(frozen=True)
class Sideband:
    """The disc of the spectrum that holds the object's field."""

    fy: float
    fx: float
    radius: float

    def twin(self) -> "Sideband":
        """The mirror image, which negates both phase and focus."""
        return replace(self, fy=-self.fy, fx=-self.fx)


def log_spectrum(frame: np.ndarray) -> np.ndarray:
    """The spectrum for display, from -0.5 to 0.5 on both axes."""
    return np.log10(scipy.fft.fftshift(_Spectrum(frame).power) + 1e-12)


def camera_noise_rad(frame: np.ndarray, sideband: Sideband) -> float:
    """The phase noise that the camera's white noise alone puts into this sideband."""
    spectrum = _Spectrum(frame)
    band = spectrum.power[spectrum.around(np.array([sideband.fy, sideband.fx]), sideband.radius)[0]]
    bins = np.pi * (0.9 * sideband.radius) ** 2 * frame.size
    return float(np.sqrt(spectrum.noise() * bins / band.sum() / 2))


def has_fringes(frame: np.ndarray) -> bool:
    """Whether this image is an off-axis hologram."""
    if min(frame.shape) < MIN_SIZE_PX or not np.isfinite(frame).all():
        return False
    return _find_carrier(_Spectrum(frame)) is not None


class NoSidebandError(HolotomoError):
    """No fringes were found, or none at the chosen sideband."""


def find_sideband(frame: np.ndarray, centre: tuple[float, float] | None = None) -> Sideband:
    """One of the two sidebands, or the one at `centre`, with the radius that it fills."""
    spectrum = _Spectrum(frame)
    carrier = _find_carrier(spectrum) if centre is None else np.array(centre, float)
    if carrier is None:
        raise NoSidebandError(
            "No interference fringes were found, so this is not an off-axis hologram. "
            "Use the raw camera frames, neither binned nor resized."
        )
    if centre is not None:
        clearance = min(
            _periodic_distance(carrier, np.zeros(2)), _periodic_distance(carrier, -carrier)
        )
        if clearance < _MIN_FREQUENCY or _fringe_strength(spectrum, carrier, clearance / 3) == 0:
            raise NoSidebandError(
                "There are no fringes at the chosen sideband. Move it onto one of the two "
                "bright spots beside the spectrum's centre."
            )
    return Sideband(float(carrier[0]), float(carrier[1]), _sideband_radius(spectrum, carrier))


class _Spectrum:
    """A frame's spectrum, tapered so that the frame's edges draw no lines through it."""

    def __init__(self, frame: np.ndarray) -> None:
        frame = np.asarray(frame, np.float32)
        self.mean = float(frame.mean())
        frame = frame - self.mean
        self.sd = float(np.sqrt(np.vecdot(frame, frame).sum() / frame.size))
        taper_y, taper_x = (
            np.sin(np.pi / 2 * np.minimum(1, 8 * np.minimum(t, 1 - t))).astype(np.float32) ** 2
            for t in ((np.arange(n) + 0.5) / n for n in frame.shape)
        )
        frame *= taper_y[:, None]
        frame *= taper_x
        self.values = scipy.fft.fft2(frame, norm="forward")
        self.power = np.abs(self.values) ** 2

    def noise(self) -> float:
        """The white noise's power in one bin. Most of a spectrum holds nothing else."""
        return float(np.median(self.power[::5, ::5]) / np.log(2))

    def around(
        self, centre: np.ndarray, radius: float
    ) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
        """The index of a square about `centre`, and its offsets in y (a column) and in x."""
        indices, offsets = [], []
        for f, n in zip(centre, self.power.shape, strict=True):
            reach = max(1, round(radius * n))
            bins = round(f * n) + np.arange(-reach, reach + 1)
            indices.append(bins % n)
            offsets.append(bins / n - f)
        return np.ix_(*indices), offsets[0][:, None], offsets[1]

    def typical_amplitude(self, centre: np.ndarray, radius: float) -> float:
        """The median over the frame of the amplitude in this band."""
        band = self.values[self.around(centre, radius)[0]]
        amplitudes = np.abs(scipy.fft.ifft2(band, norm="forward")).ravel()
        return float(np.sort(amplitudes)[amplitudes.size // 2])  # faster than np.median


def _periodic_distance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The distance between two frequencies, allowing for the spectrum's wrap-around."""
    return np.linalg.norm((a - b + 0.5) % 1 - 0.5, axis=-1)


def _find_carrier(spectrum: _Spectrum) -> np.ndarray | None:
    found = []
    for peak in _peaks(spectrum.power):
        carrier = _centre_of(spectrum, peak)
        if (
            np.hypot(*carrier) >= _MIN_FREQUENCY
            and _periodic_distance(carrier, -carrier) >= _MIN_FREQUENCY
        ):
            radius = min(float(np.hypot(*carrier)) / 4, 0.06)
            found.append((_fringe_strength(spectrum, carrier, radius), carrier))
    best = max((strength for strength, _ in found), default=0.0)
    if best == 0:
        return None
    # A Bayer mosaic repeats the sideband, up to equally strong, at higher frequencies.
    return min((c for s, c in found if s > 0.9 * best), key=lambda c: float(np.hypot(*c)))


def _peaks(power: np.ndarray, most: int = 6) -> list[np.ndarray]:
    """The strongest local maxima of one half of the spectrum, without centre and Nyquist."""
    axes: list[np.ndarray] = []
    for n in power.shape[::-1]:  # summing along the rows is much faster than across them
        starts = np.unique(np.arange(_SEARCH_GRID) * n // _SEARCH_GRID)
        power = np.add.reduceat(power, starts, axis=1).T.copy()
        axes.insert(0, ((starts + np.append(starts[1:], n) - 1) / (2 * n) + 0.5) % 1 - 0.5)
    power = ndimage.gaussian_filter(power, 0.7, mode="wrap", truncate=2)
    rows, columns = np.nonzero(power == ndimage.maximum_filter(power, 3, mode="wrap"))
    strongest = np.argsort(-power[rows, columns])[: 4 * most]
    peaks: list[np.ndarray] = []
    for row, column in zip(rows[strongest], columns[strongest], strict=True):
        peak = np.array([axes[0][row], axes[1][column]])
        if power[row, column] < 1e-3 * (power[rows, columns].max()) and len(peaks) >= 2:
            break
        taken = np.array([np.zeros(2), *_NYQUIST, *(-p for p in peaks)])
        if _periodic_distance(peak, taken).min() > 0.8 * _MIN_FREQUENCY:
            peaks.append(peak)
    return peaks[:most]


def _centre_of(spectrum: _Spectrum, peak: np.ndarray) -> np.ndarray:
    """The centre of the power near a peak: curved fringes make a plateau, not a point."""
    for _ in range(8):
        radius = float(min(np.hypot(*peak) / 3, _periodic_distance(peak, -peak) / 2, 0.1))
        index, dy, dx = spectrum.around(peak, radius)
        power = spectrum.power[index]
        total = float(power.sum()) + 1e-30
        shift = np.array([power.sum(1) @ dy[:, 0], power.sum(0) @ dx]) / total
        peak = peak + shift
        if np.hypot(*shift) < 1e-3:
            break
    return (peak + 0.5) % 1 - 0.5


def _fringe_strength(spectrum: _Spectrum, carrier: np.ndarray, radius: float) -> float:
    """The fringes' amplitude, or 0 unless they fill the frame and run in one direction.

    Channel walls fill too little of the frame; the rings of an in-line hologram, and noise, are
    as strong in any direction.
    """
    strength = spectrum.typical_amplitude(carrier, radius)
    if strength <= max(0.04 * spectrum.sd, 0.003 * abs(spectrum.mean)):
        return 0.0
    turned = (complex(*carrier) * np.exp(1j * turn) for turn in (0.9, 1.9))
    beside = min(spectrum.typical_amplitude(np.array([f.real, f.imag]), radius) for f in turned)
    # An edge draws a line from the centre; a sideband has a valley before it.
    before = spectrum.typical_amplitude(0.55 * carrier, radius / 2)
    return strength if strength > 2 * max(beside, 1.5 * before) else 0.0


def _sideband_radius(spectrum: _Spectrum, carrier: np.ndarray) -> float:
    """The radius up to which the sideband exceeds the noise.

    It is between a third and 60% of the sideband's distance from the centre.
    """
    reach = float(np.hypot(*carrier))
    index, dy, dx = spectrum.around(carrier, 0.6 * reach)
    offset = np.sqrt(dy**2 + dx**2)
    power = spectrum.power[index]
    energy = power[offset < reach / 3].sum()

    limit = min(0.6 * reach, float(_periodic_distance(carrier, -carrier)) / 2)
    for corner in _NYQUIST:
        if spectrum.power[spectrum.around(corner, 0.004)[0]].sum() > 0.02 * energy:  # a mosaic
            copies = np.array([corner, corner + carrier, corner - carrier])
            apart = _periodic_distance(carrier, copies)
            # Saturated fringes of four pixels look the same, with a copy on the sideband itself.
            limit = min(limit, float(apart[apart > reach / 4].min()) * 0.6)

    noise = spectrum.noise()
    away = dy * carrier[0] + dx * carrier[1] >= 0  # the central peak leaks into the near side
    radius = reach / 3
    step = max(reach / 20, 1.5 / min(spectrum.power.shape))
    while radius < limit:
        ring = power[away & (offset > 0.85 * radius) & (offset <= 0.85 * radius + step)]
        # A few clipped pixels put sparse, faint peaks all over the spectrum.
        sparse = ring.size and np.median(ring) < 0.9 * noise
        if ring.size and ring.mean() < (3 if sparse else 1.5) * noise:
            break
        radius += step
    return max(min(radius, limit), 2.0 / min(spectrum.power.shape))
