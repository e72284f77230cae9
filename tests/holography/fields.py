"""Simulated fields of many cells, from a forward model that shares no code with the product."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

import napari_holotomo as ht

OPTICS = ht.Optics(wavelength_nm=633, pixel_size_um=0.14, medium_index=1.335)
PG_PER_RAD_PX = 0.14**2 * 0.633 / (2 * np.pi * 0.2)


@dataclass
class Field:
    """`cells` has a row of y, x, radius (pixels), peak (rad) and mass (pg) for each cell."""

    hologram: np.ndarray
    phase: np.ndarray
    cells: np.ndarray


def profile(kind, squared):
    """A cell's phase over its squared radius, with a peak of 1."""
    dome = np.sqrt(np.clip(1 - squared, 0, None))
    if kind == "red":  # Evans and Fung (1972)
        squared = np.minimum(squared, 1)
        return dome * (0.81 + 7.83 * squared - 4.39 * squared**2) / 2.566
    return dome if kind == "sphere" else dome**2.4


def places(rng, size, radius, cover):
    """Centres on a shaken hexagonal grid, some cut by the frame, that cover this share of it."""
    pitch = radius * np.sqrt(2 * np.pi / np.sqrt(3) / cover)
    i, j = np.indices((2 * int(size / pitch) + 5,) * 2).reshape(2, -1) - int(size / pitch) - 2
    grid = pitch * (i + j * np.exp(1j * np.pi / 3)) * np.exp(1j * rng.uniform(0, np.pi))
    shake = min(pitch / 2 - radius, size / 2 - 1.5 * radius) * np.sqrt(rng.random(grid.size))
    grid += shake * np.exp(2j * np.pi * rng.random(grid.size))
    grid = grid[np.maximum(abs(grid.real), abs(grid.imag)) < size / 2 + radius]
    return np.c_[grid.real, grid.imag] + size / 2


def simulate(seed, kind, cover, peak, defocus_um=0.0, gain=45, size=320, radius=30):
    """An 8-bit hologram with a curved background. A `gain` over 62 clips the fringes."""
    rng, margin = np.random.default_rng(seed), 64
    y, x = np.indices((size + 2 * margin,) * 2, dtype="f4") - margin
    phase, cells = np.zeros(y.shape, "f4"), []
    for cy, cx in places(rng, size, radius, cover):
        r, height = radius * rng.uniform(0.95, 1.05), peak * rng.uniform(0.8, 1)
        box = tuple(slice(max(0, int(c - r) + margin), int(c + r) + margin + 2) for c in (cy, cx))
        cell = height * profile(kind, ((y[box] - cy) ** 2 + (x[box] - cx) ** 2) / r**2)
        phase[box] += cell
        cells.append((cy, cx, r, height, cell.sum() * PG_PER_RAD_PX))
    f = scipy.fft.fftfreq(len(y), 0.14)
    squared, f0 = f[:, None] ** 2 + f**2, 1.335 / 0.633
    pupil = squared < (0.75 / 0.633) ** 2
    kernel = pupil * np.exp(2j * np.pi * defocus_um * (np.sqrt((f0**2 - squared).clip(0)) - f0))
    inner = (slice(margin, -margin),) * 2
    field = scipy.fft.ifft2(scipy.fft.fft2(np.exp(1j * phase)) * kernel)[inner]
    y, x = y[inner], x[inner]
    v, u = 2 * y / size - 1, 2 * x / size - 1
    curve = np.tensordot(rng.uniform(-1, 1, 4), [4 * u**2, 4 * v**2, 2 * u * v, 0.5 * u**3], 1)
    turn = np.pi / 4 + np.pi / 2 * rng.integers(4) + rng.uniform(-0.3, 0.3)
    carrier = rng.uniform(0.3, 0.38) * (np.sin(turn) * y + np.cos(turn) * x)
    light = gain * np.abs(field * np.exp(1j * (2 * np.pi * carrier + curve)) + 1) ** 2 + 5
    hologram = np.rint(light + rng.normal(0, 2, light.shape)).clip(0, 255).astype(np.uint8)
    return Field(hologram, phase[inner], np.array(cells))
