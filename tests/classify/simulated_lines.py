"""Two cell lines in raw off-axis holograms, recorded on days that differ as real days do.

A recording holds one line, with another cell in each frame. The light is propagated through each
cell slice by slice, and nothing here knows how a classifier will read it.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate.fields import diffracted_fields, propagator
from napari_holotomo.simulate.phantoms import Phantom, ellipsoid
from napari_holotomo.simulate.recorder import Recorder

OPTICS = Optics(wavelength_nm=532, pixel_size_um=0.23, medium_index=1.335)
SIDE_PX = 144
_COARSER, _SLICE_UM = 2, 1.0  # the grid on which light crosses a cell
_APERTURE = 0.12  # cycles a pixel
_PHOTONS_A_GREY = 30.0


@dataclass(frozen=True)
class Line:
    """Medians. From cell to cell, radius and contrast are log-normal and granules are Poisson."""

    radius_um: float = 6.3
    contrast: float = 0.019  # the cytoplasm's refractive index less the medium's
    nucleus: float = 0.55  # of the cell's radius
    granules: float = 8.0
    spread: float = 0.09


# Between the lines of "hard", size and dry mass are alike: only the inside tells them apart.
LEVELS = {
    "easy": (Line(5.7, 0.018, 0.5, 4), Line(7.0, 0.021, 0.6, 16)),
    "medium": (Line(6.0, 0.019, 0.52, 4), Line(6.6, 0.019, 0.58, 14)),
    "hard": (Line(6.3, 0.0192, 0.55, 5), Line(6.3, 0.0188, 0.55, 12)),
}


@dataclass(frozen=True)
class Day:
    """The state of the microscope during one recording."""

    grey: float = 80.0  # the background's mean, of 255
    shading: tuple[float, float] = (0.0, 0.0)  # change of brightness across the frame, in y and x
    visibility: float = 0.8  # the fringes' contrast
    fringe_deg: float = 45.0
    period_px: float = 2.7
    focus_um: float = 0.0  # cells lie within `depth_um` of this
    depth_um: float = 6.0
    aberration_rad: float = 1.0
    speckle: float = 0.03  # RMS of the stray field, which is the same in every frame


def random_day(seed: int) -> Day:
    rng = np.random.default_rng([seed, 1])
    return Day(
        grey=rng.uniform(50, 100),
        shading=(rng.uniform(-0.2, 0.2), rng.uniform(-0.2, 0.2)),
        visibility=rng.uniform(0.5, 0.9),
        fringe_deg=rng.uniform(35, 55),
        period_px=rng.uniform(2.5, 2.9),
        focus_um=rng.uniform(-3, 3),
        aberration_rad=rng.uniform(-1.5, 1.5),
        speckle=rng.uniform(0.02, 0.04),
    )


def relit(day: Day, bright: bool) -> Day:
    """The same day under one of two lamps: a difference that no classifier should learn."""
    if bright:
        return replace(day, grey=100.0, shading=(0.0, 0.0), visibility=0.9)
    return replace(day, grey=45.0, shading=(0.2, 0.35), visibility=0.5)


def draw_cell(line: Line, rng: np.random.Generator) -> Phantom:
    radius, contrast = np.multiply(
        (line.radius_um, line.contrast), rng.lognormal(0, line.spread, 2)
    )
    body = ellipsoid(radius * rng.lognormal(0, 0.04, 3), seed=_seed(rng))
    share = line.nucleus * rng.lognormal(0, 0.07, 3)
    nucleus = ellipsoid(radius * share, _within(0.25 * radius, rng), _seed(rng))
    granules = tuple(
        (ellipsoid(rng.uniform(0.5, 0.9), _within(0.78 * radius, rng)), 0.05)
        for _ in range(rng.poisson(line.granules))
    )
    return Phantom((body,), contrast, ((nucleus, 0.006),), granules)


def draw_debris(rng: np.random.Generator) -> Phantom:
    """A ragged clump of fragments, from far smaller than a cell to nearly as wide."""
    reach = rng.uniform(1.5, 4.5)
    pieces = tuple(
        ellipsoid(rng.uniform(1.0, 2.8, 3), _within(reach, rng), _seed(rng))
        for _ in range(rng.integers(3, 9))
    )
    return Phantom(pieces, rng.uniform(0.015, 0.035))


def record_line(
    line: Line, day: Day, count: int, seed: int = 0, debris: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Uint8 holograms `(frame, y, x)`, and which of them show debris: about that share."""
    rng, camera = np.random.default_rng([seed, 2]), np.random.default_rng([seed, 3])
    shape, coarse = (SIDE_PX, SIDE_PX), SIDE_PX // _COARSER
    frequencies = fft.fftfreq(SIDE_PX)
    pupil = np.hypot(frequencies[:, None], frequencies) <= _APERTURE
    beam = Recorder(aberration_rad=day.aberration_rad, speckle=day.speckle).beam(pupil, camera)
    y, x = np.indices(shape) - (SIDE_PX - 1) / 2
    turn = np.radians(day.fringe_deg)
    beam = beam * phasor(2 * np.pi * (y * np.sin(turn) + x * np.cos(turn)) / day.period_px)
    lamp = day.grey * (1 + (day.shading[0] * y + day.shading[1] * x) / SIDE_PX)
    # The ratio of the two beams' amplitudes that gives this contrast.
    ratio = (1 - np.sqrt(1 - day.visibility**2)) / day.visibility
    grid = replace(OPTICS, pixel_size_um=_COARSER * OPTICS.require("A simulation")[1])

    is_debris = rng.random(count) < debris
    frames = np.empty((count, *shape), np.uint8)
    for frame in range(count):
        body = draw_debris(rng) if is_debris[frame] else draw_cell(line, rng)
        body = body.moved([0, *rng.uniform(-2, 2, 2)])
        field = diffracted_fields(body, grid, (coarse, coarse), slice_um=_SLICE_UM)[0]
        spectrum = np.pad(fft.fftshift(fft.fft2(field, norm="forward")), (SIDE_PX - coarse) // 2)
        depth_um = day.focus_um + rng.uniform(-day.depth_um, day.depth_um)
        spectrum = fft.ifftshift(spectrum) * pupil * propagator(shape, OPTICS, depth_um)
        piston = np.exp(2j * np.pi * camera.random())  # the fringes never stand still
        light = np.abs(ratio * fft.ifft2(spectrum, norm="forward") * beam + piston) ** 2
        light *= lamp * camera.lognormal(0, 0.03) / (1 + ratio**2)
        light += np.sqrt(light / _PHOTONS_A_GREY + 0.5) * camera.standard_normal(shape, np.float32)
        frames[frame] = np.clip(np.rint(light), 0, 255)
    return frames, is_debris


def _within(radius_um: float, rng: np.random.Generator) -> np.ndarray:
    """A point anywhere in a ball."""
    direction = rng.normal(size=3)
    return direction / np.linalg.norm(direction) * radius_um * rng.random() ** (1 / 3)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
