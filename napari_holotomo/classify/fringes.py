"""What a cell does to the fringes of one small off-axis hologram.

The fringes' direction, spacing, position and contrast belong to the microscope and the day. Only
how far they are shifted belongs to the cell. Frequencies are in cycles per pixel, as (y, x).
"""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

_SLOWEST = 0.04  # slower "fringes" are shading
_FLAT_SHARE = 0.7  # of the band's radius; beyond it the filter fades out
_DARK = 0.03  # of the usual fringe power: below it, as beyond a frame's edge, phase is noise
_FEWEST_POINTS = 12


def fringe_shift(hologram: np.ndarray) -> np.ndarray:
    """The fringes' shift in radians, on the hologram's grid: 0 around a cell, and positive in it.

    It is the phase in the camera's plane, unwrapped by least squares. It needs no optics,
    reference or focus, and does not depend on brightness, shading, fringe contrast or carrier.
    Cut the hologram around its cell first: a channel's walls would count as background.
    """
    field = _band_field(hologram, find_carrier(hologram))
    shift = _without_background(_integrated(field))
    along_y, along_x = (np.hanning(size) ** 2 for size in shift.shape)
    if along_y @ shift**3 @ along_x < 0:  # the other sideband
        shift = -shift
    cosines = fft.dctn(shift.astype(np.float32), norm="forward")
    return fft.idctn(cosines, s=hologram.shape, norm="forward")


def find_carrier(hologram: np.ndarray) -> np.ndarray:
    """The strongest fringes, to the nearest step of the spectrum. It never refuses a crop."""
    height, width = hologram.shape
    values = np.asarray(hologram, np.float32)
    power = np.abs(fft.rfft2(values - values.mean())) ** 2
    # Curved fringes spread their peak.
    power = ndimage.uniform_filter(power, 3, mode=("wrap", "nearest")) + power / 9
    row, column = divmod(int(np.argmax(power * _plausible(height, width))), power.shape[1])
    return np.array([fft.fftfreq(height)[row], column / width])


def band_radius(carrier: np.ndarray) -> float:
    """Half the way to the spectrum's centre or to the other sideband."""
    twin = np.hypot(*((2 * carrier + 0.5) % 1 - 0.5))
    return max(float(min(np.hypot(*carrier), twin)) / 2, _SLOWEST / 2)


def band_filter(offset: np.ndarray, radius: float) -> np.ndarray:
    """The share that is kept at this distance from the carrier."""
    beyond = np.clip((offset / radius - _FLAT_SHARE) / (1 - _FLAT_SHARE), 0, 1)
    return (np.cos(np.pi / 2 * beyond) ** 2).astype(np.float32)


def _band_field(hologram: np.ndarray, carrier: np.ndarray) -> np.ndarray:
    """The complex fringes without their carrier, on a coarser grid that spans the hologram."""
    values = np.asarray(hologram, np.float32)
    spectrum = fft.fft2(values - values.mean())
    radius = band_radius(carrier)
    bins, offsets, centring = [], [], []
    for size, frequency in zip(values.shape, carrier, strict=True):
        points = min(size, fft.next_fast_len(max(_FEWEST_POINTS, round(2.4 * radius * size))))
        steps = np.rint(fft.fftfreq(points) * points).astype(int)
        bins.append((round(frequency * size) + steps) % size)
        offsets.append(steps / size)
        centring.append(np.exp(1j * np.pi * steps * (1 / points - 1 / size)).astype(np.complex64))
    band = spectrum[np.ix_(*bins)] * band_filter(np.hypot(offsets[0][:, None], offsets[1]), radius)
    return fft.ifft2(band * centring[0][:, None] * centring[1])


def _integrated(field: np.ndarray) -> np.ndarray:
    """The surface whose slopes best match the field's, less the slope that most of it has."""
    source = np.zeros(field.shape, np.float32)
    for turned, target in ((field, source), (field.T, source.T)):
        step = turned[1:] * turned[:-1].conj()
        power = np.abs(step)
        power /= np.mean(power) + 1e-30
        slope = np.angle(step * np.exp(-1j * np.angle(step.sum())))
        slope *= power**2 / (power**2 + _DARK**2)
        target[:-1] += slope
        target[1:] -= slope
    along_y, along_x = (2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in field.shape)
    laplace = along_y[:, None] + along_x
    laplace[0, 0] = 1
    return fft.idctn(fft.dctn(source) / laplace)


def _without_background(shift: np.ndarray) -> np.ndarray:
    """Subtract a quadratic fitted around the cells, which may fill the middle but not the rim."""
    terms, rim = _quadratics(*shift.shape)
    values, clear = shift.ravel(), rim
    # From a plane, which a neighbour at the rim cannot bend, to a bowl on all that agrees with it.
    for count, where in ((3, rim), (3, rim), (6, rim), (6, True), (6, True), (6, True)):
        design = terms[clear, :count]
        gram = design.T @ design + 1e-6 * np.eye(count)
        rest = values - terms[:, :count] @ np.linalg.solve(gram, design.T @ values[clear])
        stray = np.abs(rest)
        clear = where & (stray <= 3 * np.median(stray[clear]))
    return rest.reshape(shift.shape)


@lru_cache(8)
def _quadratics(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    y, x = (axis.ravel() for axis in np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j])
    terms = np.column_stack([np.ones_like(y), y, x, y * y, y * x, x * x])
    return terms, np.hypot(y, x) > 0.85


@lru_cache(8)
def _plausible(height: int, width: int) -> np.ndarray:
    """Weights that keep shading, walls and a colour mosaic from being taken for the carrier."""
    fy, fx = np.abs(fft.fftfreq(height))[:, None], fft.rfftfreq(width)
    from_mosaic = np.hypot(np.minimum(fy, 0.5 - fy), np.minimum(fx, 0.5 - fx))
    return (np.minimum(np.hypot(fy, fx), 0.15) ** 2 * (from_mosaic > _SLOWEST)).astype(np.float32)
