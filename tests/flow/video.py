"""Flow videos for tests: straight-ray spheres and ellipsoids, sharing no code with the product."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

import napari_holotomo as ht

OPTICS = ht.Optics(532, 0.16, 1.335)
PATCH = 192


@dataclass
class Cell:
    """Flows along +y from `start_px`, and rolls about x. Lengths are µm unless named otherwise."""

    lane_px: float
    start_px: float = -60
    speed_px: float = 8
    px_a_turn: float = 330
    radii: tuple = (4.5, 5.0, 5.6)  # x, y, z
    contrast: float = 0.02
    depth: float = 0
    droplets: tuple = ((1.5, 2.0, 1.0), (-2.0, -1.0, 1.8))
    unevenness: float = 0.0
    nucleus: float = 0.0  # the radius of a ball in the middle, which is denser by 0.012

    @property
    def volume_fl(self):
        return 4 / 3 * np.pi * np.prod(self.radii)

    @property
    def dry_mass_pg(self):
        inside = (len(self.droplets) * 0.04 + 0.012 * self.nucleus**3) * 4 / 3 * np.pi
        return (self.contrast * self.volume_fl + inside) / 0.2

    def field(self, frame, offset_y, offset_x):
        turn = 2 * np.pi * frame * self.speed_px / self.px_a_turn
        turn += self.unevenness * np.sin(1.3 * turn)
        cos, sin = np.cos(turn), np.sin(turn)
        y = (np.arange(PATCH)[:, None] - offset_y) * 0.16
        x = (np.arange(PATCH) - offset_x) * 0.16
        a, b, c = self.radii
        height = np.hypot(b * cos, c * sin)
        path = (
            self.contrast
            * 2
            * b
            * c
            / height
            * np.sqrt((1 - (x / a) ** 2 - (y / height) ** 2).clip(0))
        )
        path += 0.024 * np.sqrt((self.nucleus**2 - x**2 - y**2).clip(0))
        for dx, dy, dz in self.droplets:
            path += 0.08 * np.sqrt((1 - (x - dx) ** 2 - (y - dy * cos - dz * sin) ** 2).clip(0))
        return np.exp(2j * np.pi / 0.532 * path)


class Video:
    """Lazy frames with walls, stuck debris, speckle, flicker and a drifting piston."""

    dtype = np.dtype(np.uint8)

    def __init__(self, cells, frames=70, shape=(460, 400), turn=0, dropped=(), bad=()):
        self.cells, self.turn, self.bad, self._size = cells, turn, bad, shape
        self.times = [t for t in range(frames) if t not in dropped]
        self.shape = (len(self.times), *(shape[::-1] if turn % 2 else shape))
        rng = np.random.default_rng(0)
        y, x = np.indices(shape, np.float32)
        scene = np.exp(1j * (3 * (y / shape[0] - 0.5) ** 2 + 2 * (x / shape[1] - 0.4) ** 2))
        scene *= 1 + 0.05 * (rng.normal(size=shape) + 1j * rng.normal(size=shape))
        scene[:, 6:12] *= 0.2
        scene[:, :6] *= np.exp(2j)
        for cy, cx, r in ((90, 60, 9), (300, 215, 6), (380, 330, 20)):
            scene *= np.exp(
                (1.5j - 0.4) * np.sqrt((1 - ((y - cy) ** 2 + (x - cx) ** 2) / r**2).clip(0))
            )
        self._scene = fft.ifft2(fft.fft2(scene) * (self._frequency(shape) < 0.14)).astype("c8")
        self._beam = np.exp(2j * np.pi * (0.27 * y - 0.24 * x)).astype("c8")

    @staticmethod
    def _frequency(shape):
        return np.hypot(fft.fftfreq(shape[0])[:, None], fft.fftfreq(shape[1]))

    def __len__(self):
        return len(self.times)

    def __getitem__(self, index):
        rng, time = np.random.default_rng(index), self.times[index]
        if index in self.bad:
            return np.zeros(self.shape[1:], np.uint8)
        field = np.pad(self._scene, PATCH)
        f = self._frequency((PATCH, PATCH))
        axial = np.sqrt(((1.335 / 0.532) ** 2 - (f / 0.16) ** 2).clip(0)) - 1.335 / 0.532
        for cell in self.cells:
            y, x = cell.start_px + cell.speed_px * time + PATCH, cell.lane_px + PATCH
            top, left = int(y) - PATCH // 2, int(x) - PATCH // 2
            if 0 <= top <= self._size[0] + PATCH:
                transfer = np.exp(2j * np.pi * axial * cell.depth) * (f < 0.14)
                patch = fft.ifft2(fft.fft2(cell.field(time, y - top, x - left)) * transfer)
                field[top : top + PATCH, left : left + PATCH] *= patch
        beam = self._beam * np.complex64(np.exp(1j * rng.uniform(0, 6)))
        light = rng.uniform(34, 42) * np.abs(field[PATCH:-PATCH, PATCH:-PATCH] + beam) ** 2 + 10
        light += 2.5 * rng.standard_normal(light.shape, np.float32)
        return np.rot90(light.clip(0, 255).astype(np.uint8), self.turn)

    def __array__(self, dtype=None, copy=None):
        return np.stack([self[i] for i in range(len(self))])
