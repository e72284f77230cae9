"""RT-DC events with known truth: cells in a 20 µm channel, in bright field.

The pictures are drawn, not propagated: a dark, grainy body with a darker rim and a bright halo.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.special import expit

PIXEL_SIZE_UM = 0.34
SHAPE = (80, 250)
CHANNEL_WIDTH_UM = 20.0
FRAME_RATE_HZ = 3000.0
BACKGROUND = 120.0  # grey levels
_EVENTS_PER_S = 200.0


class Population(NamedTuple):
    """Medians. Sizes and deformations are log-normal around them."""

    share: float
    radius_um: float
    deform: float
    darkness: float  # the share of the light that the cell's body takes
    grain: float
    target: bool = False  # targets fluoresce


POPULATIONS = (
    Population(0.35, 3.5, 0.016, 0.27, 0.03, True),  # small, stiff and dark
    Population(0.40, 4.0, 0.028, 0.20, 0.05, False),  # much like them
    Population(0.25, 5.6, 0.060, 0.22, 0.10, False),  # large, soft and granular
)


@dataclass(frozen=True)
class Cells:
    """One value for each event. A doublet is two like cells, `spacing` radii apart (else 0)."""

    population: np.ndarray  # its place among the populations
    target: np.ndarray
    radius_um: np.ndarray
    deform: np.ndarray
    darkness: np.ndarray
    grain: np.ndarray
    spacing: np.ndarray
    angle: np.ndarray
    x_um: np.ndarray
    y_um: np.ndarray

    def __len__(self) -> int:
        return len(self.target)


def draw_cells(
    count: int,
    rng: np.random.Generator,
    populations: tuple[Population, ...] = POPULATIONS,
    doublets: float = 0.06,
) -> Cells:
    shares, *medians, target = np.array(populations, np.float32).T
    kind = rng.choice(len(populations), count, p=shares / shares.sum(dtype=float))
    radius, deform, darkness, grain = (
        median[kind] * _lognormal(rng, count, spread)
        for median, spread in zip(medians, (0.09, 0.33, 0.14, 0.2), strict=True)
    )
    height_um, width_um = np.multiply(SHAPE, PIXEL_SIZE_UM)
    return Cells(
        kind,
        target[kind] > 0,
        radius,
        deform,
        darkness,
        grain,
        spacing=rng.uniform(1.5, 1.9, count) * (rng.random(count) < doublets),
        angle=rng.normal(0, 0.25, count),
        x_um=rng.uniform(0.2, 0.8, count) * width_um,
        y_um=rng.normal(height_um / 2, 0.35, count),
    )


def repeated(cells: Cells, count: int, rng: np.random.Generator) -> Cells:
    """Repeat the cells up to `count`, with changes too small to need new pictures."""
    many = Cells(*(np.resize(getattr(cells, field.name), count) for field in fields(cells)))
    changed = {}
    for name, spread in (("radius_um", 0.025), ("deform", 0.1), ("darkness", 0.04)):
        changed[name] = getattr(many, name).copy()
        changed[name][len(cells) :] *= _lognormal(rng, count - len(cells), spread)
    return replace(many, **changed)


def features_of(cells: Cells, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """dclab's features, from the shapes' geometry.

    `fl1_max` is bright for targets, and `ml_score_sim` is a fallible score for them. `userdef1`
    (a target) and `userdef2` (a doublet) are the truth.
    """
    count, radius, apart = len(cells), cells.radius_um, cells.spacing
    doublet = apart > 0
    long, _ = _harmonics(cells.deform)
    # Two overlapping circles of unit radius: their hull, and what they cover.
    hull, hull_perimeter = np.pi + 2 * apart, 2 * np.pi + 2 * apart
    covered = 2 * np.pi - 2 * np.arccos(apart / 2) + apart / 2 * np.sqrt(4 - apart**2)
    deform = np.where(doublet, 1 - 2 * np.sqrt(np.pi * hull) / hull_perimeter, cells.deform)
    size_x = radius * np.where(doublet, 2 + apart * np.cos(cells.angle), 2 + 2 * long)
    size_y = radius * np.where(doublet, 2 + apart * np.abs(np.sin(cells.angle)), 2 - 2 * long)
    area_um = hull * radius**2
    area_ratio = hull / covered + 0.012 * _lognormal(rng, count, 0.5)  # a pixel outline is ragged
    frame = np.cumsum(rng.geometric(_EVENTS_PER_S / FRAME_RATE_HZ, count))
    evidence = -9 * np.log(radius / 3.75) + 4 * np.log(cells.darkness / 0.235)
    evidence += -1.5 * np.log(cells.deform / 0.021) + rng.normal(0, 1.3, count)
    features = {
        "area_um": area_um,
        "area_cvx": area_um / PIXEL_SIZE_UM**2,
        "area_msd": area_um / area_ratio / PIXEL_SIZE_UM**2,
        "area_ratio": area_ratio,
        "aspect": size_x / size_y,
        "bright_avg": BACKGROUND * (1 - 1.12 * cells.darkness) + rng.normal(0, 1, count),
        "circ": 1 - deform,
        "deform": deform,
        "fl1_max": np.rint(np.where(cells.target, 1500, 40) * _lognormal(rng, count, 0.45)) + 1,
        "ml_score_sim": expit(0.6 * evidence),
        "pos_x": cells.x_um,
        "pos_y": cells.y_um,
        "size_x": size_x,
        "size_y": size_y,
        "userdef1": cells.target,
        "userdef2": doublet,
        "volume": np.pi / 6 * np.where(doublet, 16 * radius**3, size_x * size_y**2),
    }
    features = {name: values.astype(np.float32) for name, values in features.items()}
    features["fl1_max"] = features["fl1_max"].astype(np.uint32)
    return features | {"frame": frame.astype(np.uint64), "time": frame / FRAME_RATE_HZ}


def picture(cells: Cells, event: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An event's 8-bit image and its mask."""
    radius, apart = cells.radius_um[event], cells.spacing[event]
    middle, reach = cells.x_um[event] / PIXEL_SIZE_UM, (2 * radius + 4) / PIXEL_SIZE_UM
    window = slice(max(0, int(middle - reach)), int(middle + reach))
    y = np.arange(SHAPE[0], dtype=np.float32)[:, None] * PIXEL_SIZE_UM
    x = np.arange(SHAPE[1], dtype=np.float32)[window] * PIXEL_SIZE_UM
    place = ((x - cells.x_um[event]) + 1j * (y - cells.y_um[event])).astype(np.complex64)

    # The distance beyond each cell's outline, in µm.
    if apart:
        shift = radius * apart / 2 * np.exp(1j * cells.angle[event])
        outside_um = np.minimum(np.abs(place - shift), np.abs(place + shift)) - radius
    else:
        long, pointed = _harmonics(cells.deform[event])
        theta = np.angle(place)
        ellipse = 1 + long * np.cos(2 * theta) + 0.75 * long**2 * np.cos(4 * theta)
        outline = radius * (ellipse - long**2 / 4 - pointed * np.cos(3 * theta))
        outside_um = np.abs(place) - outline
    grain = gaussian_filter(rng.standard_normal(outside_um.shape, np.float32), 1.1) * 3.9
    body = expit(-outside_um / 0.18) * (cells.darkness[event] + cells.grain[event] * grain)
    rim = 0.6 * cells.darkness[event] * np.exp(-(((outside_um + 0.5) / 0.5) ** 2))
    halo = 0.45 * cells.darkness[event] * np.exp(-(((outside_um - 0.8) / 0.7) ** 2))

    wall = np.abs(y - SHAPE[0] * PIXEL_SIZE_UM / 2) - CHANNEL_WIDTH_UM / 2
    light = 1 - 0.25 * expit(wall / 0.3) - 0.3 * np.exp(-(((wall - 0.7) / 0.9) ** 2))
    light = light + 0.12 * np.exp(-(((wall + 0.6) / 0.7) ** 2))
    image = np.repeat(BACKGROUND * light, SHAPE[1], axis=1)
    image[:, window] *= 1 - body - rim + halo
    image += 1.6 * rng.standard_normal(SHAPE, np.float32)
    mask = np.zeros(SHAPE, bool)
    mask[:, window] = outside_um < 0
    return np.clip(np.rint(image), 0, 255).astype(np.uint8), mask


def _harmonics(deform: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A bullet's second and third harmonics. Harmonic n adds (n² - 1) a² / 4 to the deformation."""
    long = np.sqrt(deform / (3 / 4 + 2 * 0.22**2))
    return long, 0.22 * long


def _lognormal(rng: np.random.Generator, count: int, spread: float) -> np.ndarray:
    return np.exp(spread * rng.standard_normal(count, np.float32))
