"""Holographic videos of cells that roll down a channel. Frames are made on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import fft
from scipy.spatial.transform import Rotation

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.optics import Optics
from napari_holotomo.simulate.fields import diffracted_fields, propagator
from napari_holotomo.simulate.phantoms import Phantom
from napari_holotomo.simulate.recorder import Recorder

_GRID_UM, _SLICE_UM = 0.28, 0.6
_MEAN_GREY = 80

Light = Callable[[int], tuple[np.ndarray, float]]  # time -> (square field, pixel size in µm)


@dataclass(frozen=True, eq=False)
class FlowingCell:
    """Lengths are µm from the frame's centre: `lane_um` across the flow, `start_um` along it.

    `body` is a phantom, or a function that gives measured light for each time.
    """

    body: Phantom | Light
    lane_um: float = 0.0
    start_um: float = 0.0
    speed_um: float = 1.0  # per frame
    depth_um: float = 0.0
    um_a_turn: float = 55.0  # the distance travelled during one full roll
    unevenness_rad: float = 0.0
    tilt_deg: float = 0.0  # of the roll axis, in the image's plane
    appears: int = 0  # the time before which it is absent
    tumble_deg: float = 0.0  # how far it swings about the flow's direction while it rolls

    def angle(self, time: Any) -> Any:
        even = 2 * np.pi * (self.start_um + self.speed_um * time) / self.um_a_turn
        return even + self.unevenness_rad * (np.sin(1.3 * even) + 0.2 * np.sin(3.1 * even))


@dataclass(frozen=True)
class Channel:
    """The channel and the recording's flaws. The flow's direction is measured from x to y."""

    direction_deg: float = 0.0
    walls_um: float | None = None  # their distance from the middle
    debris: int = 3
    flicker: float = 0.04  # RMS, of the brightness
    piston_rad: float = 0.5  # RMS step of the fringes' phase, per frame
    dropped: tuple[int, ...] = ()  # times with no frame


class SimulatedVideo:
    """Lazy uint8 holograms `(frame, y, x)`. `times` holds each frame's time, in frame periods."""

    dtype, ndim = np.dtype(np.uint8), 3

    def __init__(
        self,
        cells: Sequence[FlowingCell],
        optics: Optics,
        shape: tuple[int, int, int],
        channel: Channel | None = None,
        recorder: Recorder | None = None,
        seed: int = 0,
    ) -> None:
        self.cells, self.optics, self.shape, self._seed = tuple(cells), optics, shape, seed
        self.channel, self.recorder = channel or Channel(), recorder or Recorder()
        self._pixel_um = optics.require("A simulation")[1]
        dropped = self.channel.dropped
        self.times = np.setdiff1d(np.arange(shape[0] + len(dropped)), dropped)[: shape[0]]
        self._heading = np.radians(self.channel.direction_deg)
        rng = np.random.default_rng(seed)
        self._pistons = np.cumsum(rng.normal(0, self.channel.piston_rad, shape[0]))
        self._scene = self._empty_channel(rng)
        # Each frame takes another window of this, which is far quicker than new numbers.
        self._noise = rng.standard_normal((shape[1] + 64, shape[2] + 64), np.float32)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.stack([self[index] for index in range(len(self))], dtype=dtype)

    def __getitem__(self, index: int) -> np.ndarray:
        index = range(len(self))[index]
        field = self._scene * np.complex64(np.exp(1j * self._pistons[index]))
        for cell in self.cells:
            if self.times[index] >= cell.appears:
                self._draw(field, cell, int(self.times[index]))
        return self._expose(field, index)

    @property
    def reference(self) -> np.ndarray:
        """A hologram of the channel with no cells."""
        return self._expose(self._scene.copy(), len(self))

    def place_px(self, cell: FlowingCell, time: Any) -> np.ndarray:
        """The cell's centre `(..., 2)` as (y, x)."""
        along = cell.start_um + cell.speed_um * np.asarray(time)
        offset = (along + 1j * cell.lane_um) * np.exp(1j * self._heading) / self._pixel_um
        return np.stack([offset.imag, offset.real], axis=-1) + (np.array(self.shape[1:]) - 1) / 2

    def _expose(self, field: np.ndarray, index: int) -> np.ndarray:
        rng = np.random.default_rng([self._seed, index])
        field += 1
        light = np.abs(field)
        light *= light
        light *= _MEAN_GREY / 2 * (1 + self.channel.flicker * rng.normal())
        if self.recorder.photons is not None:
            top, left = rng.integers(64, size=2)
            noise = self._noise[top : top + self.shape[1], left : left + self.shape[2]]
            light += np.sqrt(light * (_MEAN_GREY / self.recorder.photons)) * noise
        return np.rint(light.clip(0, 255, out=light), out=light).astype(np.uint8)

    def _empty_channel(self, rng: np.random.Generator) -> np.ndarray:
        """The object beam with no cells, relative to the tilted reference beam."""
        height, width = shape = self.shape[1:]
        y, x = ((np.arange(n, dtype="f4") - (n - 1) / 2) * self._pixel_um for n in shape)
        scene = np.ones(shape, np.complex64)
        if self.channel.walls_um is not None:
            cos, sin = float(np.cos(self._heading)), float(np.sin(self._heading))
            beyond = np.abs(y[:, None] * cos - x * sin) - self.channel.walls_um
            scene[beyond > 0] = np.exp(2j)
            scene[(beyond > 0) & (beyond < 1)] = 0.2
        for _ in range(self.channel.debris):
            radius = rng.uniform(0.6, 2.5)
            dy, dx = ((axis - rng.choice(axis)) / radius for axis in (y, x))
            depth = np.sqrt((1 - dy[abs(dy) < 1, None] ** 2 - dx[abs(dx) < 1] ** 2).clip(0))
            scene[np.ix_(abs(dy) < 1, abs(dx) < 1)] *= np.exp((1.5j - 0.4) * depth)
        pupil = self._pupil(shape)
        scene = fft.ifft2(fft.fft2(scene) * pupil) * self.recorder.beam(pupil, rng)
        fy, fx = self.recorder.carrier
        scene *= phasor(2 * np.pi * (fy * np.arange(height) % 1))[:, None]
        return (scene * phasor(2 * np.pi * (fx * np.arange(width) % 1))).astype(np.complex64)

    def _pupil(self, shape: tuple[int, int]) -> np.ndarray:
        fy, fx = (fft.fftfreq(n).astype(np.float32) for n in shape)
        return np.hypot(fy[:, None], fx) <= self.recorder.aperture

    def _draw(self, field: np.ndarray, cell: FlowingCell, time: int) -> None:
        """Multiply the field by the light behind this cell, as the camera sees it."""
        place = self.place_px(cell, time)
        reach_um = (cell.body.radius_um if isinstance(cell.body, Phantom) else 10) + 5
        reach_um += 0.4 * abs(cell.depth_um)
        size = fft.next_fast_len(int(2 * reach_um / self._pixel_um))
        corner = np.floor(place).astype(int) - size // 2
        first, last = np.maximum(corner, 0), np.minimum(corner + size, field.shape)
        if (first >= last).any():
            return
        light, grid_um = self._light(cell, time)
        # The spectrum at the patch's own frequencies, so that any two pixel sizes go together.
        frequencies = fft.fftfreq(size, self._pixel_um)
        kept = np.abs(frequencies) <= min(self.recorder.aperture / self._pixel_um, 0.5 / grid_um)
        points = (np.arange(len(light)) - (len(light) - 1) / 2) * grid_um
        rows, columns = (
            phasor(-2 * np.pi * np.outer(frequencies[kept], points + offset * self._pixel_um))
            for offset in place - corner
        )
        spectrum = np.zeros((size, size), np.complex64)
        spectrum[np.ix_(kept, kept)] = rows @ (light - 1) @ columns.T
        spectrum *= self._pupil((size, size)) * propagator((size, size), self.optics, cell.depth_um)
        fade = np.sin(np.pi / 2 * np.minimum(8 - np.abs(np.linspace(-8, 8, size)), 1)) ** 2
        patch = fft.ifft2(spectrum) * np.outer(fade, fade * (grid_um / self._pixel_um) ** 2)
        seen = tuple(map(slice, first - corner, last - corner))
        field[tuple(map(slice, first, last))] *= 1 + patch[seen]

    def _light(self, cell: FlowingCell, time: int) -> tuple[np.ndarray, float]:
        if not isinstance(cell.body, Phantom):
            return cell.body(time)
        across = self._heading + np.radians(90 + cell.tilt_deg)
        roll = Rotation.from_rotvec(
            cell.angle(time) * np.array([0, np.sin(across), np.cos(across)])
        )
        swing = np.radians(cell.tumble_deg) * np.sin(0.8 * cell.angle(time))
        tumble = Rotation.from_rotvec(
            swing * np.array([0, np.sin(self._heading), np.cos(self._heading)])
        )
        size = fft.next_fast_len(int(2 * (cell.body.radius_um + 2.5) / _GRID_UM))
        optics = replace(self.optics, pixel_size_um=_GRID_UM)
        phantom = cell.body.turned(tumble.as_matrix() @ roll.as_matrix())
        return diffracted_fields(phantom, optics, (size, size), slice_um=_SLICE_UM)[0], _GRID_UM
