"""Cells built from ellipsoids, so that their volume, surface and dry mass are known.

Lengths are µm, vectors are (z, y, x), and the origin is the centre of the field. A contrast is
a refractive index minus the medium's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G

ORIGIN = (0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The columns of `axes_um` are the three semi-axes."""

    axes_um: np.ndarray
    centre_um: np.ndarray = field(default_factory=lambda: np.zeros(3))

    @property
    def volume_fl(self) -> float:
        return float(4 / 3 * np.pi * abs(np.linalg.det(self.axes_um)))

    def contains(self, points_um: np.ndarray) -> np.ndarray:
        unit = (points_um - self.centre_um) @ np.linalg.inv(self.axes_um).T
        return (unit**2).sum(axis=-1) < 1


@dataclass(frozen=True)
class Truth:
    """What a perfect measurement of a phantom would give."""

    dry_mass_pg: float
    sphericity: float
    volume_fl: float
    surface_um2: float
    equivalent_radius_um: float
    mean_ri: float
    droplet_volumes_fl: tuple[float, ...]
    nucleus_volume_fl: float | None  # of the first organelle that is denser than the cytoplasm


@dataclass(frozen=True)
class Phantom:
    """The union of `outline`, filled with `contrast`.

    Each organelle and droplet lies inside it, and adds its own excess to that contrast.
    """

    outline: tuple[Ellipsoid, ...]
    contrast: float
    organelles: tuple[tuple[Ellipsoid, float], ...] = ()
    droplets: tuple[tuple[Ellipsoid, float], ...] = ()

    @property
    def parts(self) -> tuple[tuple[Ellipsoid, float], ...]:
        return self.organelles + self.droplets

    @property
    def radius_um(self) -> float:
        """The radius of a ball about the origin that contains the phantom."""
        norm = np.linalg.norm
        return float(max(norm(b.centre_um) + norm(b.axes_um, 2) for b in self.outline))

    def moved(self, shift_um: ArrayLike) -> "Phantom":
        return self._transformed(lambda b: replace(b, centre_um=b.centre_um + np.asarray(shift_um)))

    def turned(self, rotation: np.ndarray) -> "Phantom":
        """Rotated about the origin by a 3 × 3 matrix."""
        return self._transformed(lambda b: Ellipsoid(rotation @ b.axes_um, rotation @ b.centre_um))

    def _transformed(self, move: Callable[[Ellipsoid], Ellipsoid]) -> "Phantom":
        return Phantom(
            tuple(map(move, self.outline)),
            self.contrast,
            tuple((move(body), excess) for body, excess in self.organelles),
            tuple((move(body), excess) for body, excess in self.droplets),
        )

    def truth(self, medium_index: float, alpha_ml_per_g: float = DEFAULT_ALPHA_ML_PER_G) -> Truth:
        volume, surface = _volume_and_surface(self.outline)
        path_fl = self.contrast * volume + sum(b.volume_fl * excess for b, excess in self.parts)
        return Truth(
            dry_mass_pg=path_fl / alpha_ml_per_g,
            sphericity=(36 * np.pi * volume**2) ** (1 / 3) / surface,
            volume_fl=volume,
            surface_um2=surface,
            equivalent_radius_um=(3 * volume / (4 * np.pi)) ** (1 / 3),
            mean_ri=medium_index + path_fl / volume,
            droplet_volumes_fl=tuple(body.volume_fl for body, _ in self.droplets),
            nucleus_volume_fl=next((b.volume_fl for b, more in self.organelles if more > 0), None),
        )


def ellipsoid(
    radii_um: ArrayLike, centre_um: ArrayLike = ORIGIN, seed: int | None = None
) -> Ellipsoid:
    """One radius or three (z, y, x); a `seed` turns it to a random orientation."""
    axes = np.diag(np.broadcast_to(np.asarray(radii_um, float), 3))
    if seed is not None:
        axes = Rotation.from_quat(np.random.default_rng(seed).normal(size=4)).as_matrix() @ axes
    return Ellipsoid(axes, np.asarray(centre_um, float))


def sphere(radius_um: float = 5.0, contrast: float = 0.025) -> Phantom:
    return Phantom((ellipsoid(radius_um),), contrast)


def spheroid(
    polar_um: float = 7.0,
    equatorial_um: float = 3.5,
    contrast: float = 0.025,
    seed: int | None = None,
) -> Phantom:
    """The poles lie along x, or anywhere given a `seed`."""
    return Phantom((ellipsoid((equatorial_um, equatorial_um, polar_um), seed=seed),), contrast)


def cell(
    seed: int = 0,
    radius_um: float = 6.0,
    droplets: int = 4,
    contrast: float = 0.02,
    nucleus_excess: float = 0.012,
) -> Phantom:
    """A slightly oval cell with an off-centre nucleus and lipid droplets in its cytoplasm."""
    rng = np.random.default_rng(seed)
    outline = ellipsoid(radius_um * np.array([0.93, 1.0, 1.08]), seed=seed)
    nucleus = ellipsoid(
        radius_um * np.array([0.42, 0.46, 0.52]), 0.22 * radius_um * _direction(rng), seed + 1
    )
    placed: list[Ellipsoid] = []
    for _ in range(10_000):
        if len(placed) == droplets:
            break
        centre = rng.uniform(0.5, 0.66) * radius_um * _direction(rng)
        apart = all(np.linalg.norm(centre - b.centre_um) > 0.42 * radius_um for b in placed)
        if apart and np.linalg.norm(centre - nucleus.centre_um) > 0.7 * radius_um:
            placed.append(ellipsoid(rng.uniform(0.11, 0.15) * radius_um, centre))
    if len(placed) < droplets:
        raise ValueError(f"Only {len(placed)} droplets fit in the cell, not {droplets}.")
    return Phantom(
        (outline,), contrast, ((nucleus, nucleus_excess),), tuple((b, 0.06) for b in placed)
    )


def distorted_cell(seed: int = 0, radius_um: float = 5.0) -> Phantom:
    """A cell with three large blebs."""
    rng = np.random.default_rng([seed, 1])
    round_cell = cell(seed, radius_um, droplets=2)
    blebs = tuple(
        ellipsoid(rng.uniform(0.45, 0.6) * radius_um, 0.9 * radius_um * _direction(rng))
        for _ in range(3)
    )
    return replace(round_cell, outline=round_cell.outline + blebs)


def dead_cell(seed: int = 0, radius_um: float = 6.5) -> Phantom:
    """A swollen, faint cell whose inside has filled with medium."""
    rng = np.random.default_rng(seed)
    outline = ellipsoid(radius_um * np.array([0.95, 1.0, 1.05]), seed=seed)
    hollow = ellipsoid(0.6 * radius_um, 0.1 * radius_um * _direction(rng))
    return Phantom((outline,), 0.014, ((hollow, -0.014),))


def _direction(rng: np.random.Generator) -> np.ndarray:
    vector = rng.normal(size=3)
    return vector / np.linalg.norm(vector)


def _volume_and_surface(bodies: tuple[Ellipsoid, ...], count: int = 20_000) -> tuple[float, float]:
    """Integrals over the exposed part of each ellipsoid, on a Fibonacci lattice."""
    height = 1 - (2 * np.arange(count) + 1) / count
    turn, ring = np.pi * (3 - np.sqrt(5)) * np.arange(count), np.sqrt(1 - height**2)
    unit = np.stack([height, ring * np.cos(turn), ring * np.sin(turn)], axis=1)
    volume = surface = 0.0
    for body in bodies:
        points = body.centre_um + unit @ body.axes_um.T
        areas = unit @ np.linalg.inv(body.axes_um) * (3 * body.volume_fl / count)
        for other in bodies:
            if other is not body:
                areas[other.contains(points)] = 0
        volume += float((points * areas).sum()) / 3
        surface += float(np.linalg.norm(areas, axis=1).sum())
    return volume, surface
