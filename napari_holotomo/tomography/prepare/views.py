"""Phase maps made ready for tomography."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import phasor
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.tomography.blocks import blocks, in_blocks
from napari_holotomo.tomography.filters import gaussian_matrix, separable
from napari_holotomo.tomography.prepare import cleaning

_SMALL_PX = 44


@dataclass(frozen=True, eq=False)
class Views:
    """One cell on an empty background. `field` is phase + i log amplitude, `(view, y, x)`.

    `centres_px` is each view's centre of mass (x, y), measured from the middle of its map. It is
    the projection of the cell's own, so views that are centred on it turn about one point.
    """

    field: np.ndarray
    centres_px: np.ndarray
    radius_px: float  # how far the cell reaches from its centre
    is_whole: bool  # false if the edge of the maps cuts through the cell
    has_amplitude: bool
    is_autofocused: bool  # on the plane of the flattest amplitude, which is not quite the centre's
    is_diffracted: bool  # false for plain projections, such as a simulation along straight rays

    def __len__(self) -> int:
        return len(self.field)

    @property
    def window_px(self) -> int:
        """The side of a square that holds the cell and the light that it bends."""
        longest = max(self.field.shape[1:])
        wanted = min(int(2.5 * self.radius_px) + 8, max(longest, int(2 * self.radius_px) + 4))
        return fft.next_fast_len(wanted)

    def windows(self, centres_px: np.ndarray, views: np.ndarray, size: int) -> np.ndarray:
        """Squares of `window_px` around each (x, y) in these views, on a grid of `size` pixels."""
        side = self.window_px
        exact = centres_px[views, ::-1] + (np.array(self.field.shape[1:]) - side) / 2
        corners = np.rint(exact).astype(int)
        windows = np.zeros((len(views), side, side), np.complex64)
        for window, view, (top, left) in zip(windows, views, corners, strict=True):
            part = self.field[view, max(top, 0) : top + side, max(left, 0) : left + side]
            window[max(-top, 0) :, max(-left, 0) :][: len(part), : part.shape[1]] = part
        return shifted(windows, (corners - exact)[:, ::-1], size)

    @cached_property
    def small(self) -> tuple[np.ndarray, np.ndarray]:
        """Small, smooth, centred phase maps, and the place in pixels of their rows and columns."""
        step = max(1.0, self.window_px / _SMALL_PX)
        places = np.arange(-self.window_px / 2, self.window_px / 2, step)
        places -= places.mean()

        def weights(axis: int, views: slice) -> np.ndarray:
            size = self.field.shape[2 - axis]
            pixels = np.arange(size) - (size - 1) / 2 - self.centres_px[views, axis, None, None]
            distance = pixels.astype(np.float32) - places[:, None].astype(np.float32)
            return np.exp(-np.minimum((distance / max(0.8 * step, 1.0)) ** 2 / 2, 30))

        def of_views(views: slice) -> np.ndarray:
            phase = np.ascontiguousarray(self.field.real[views])
            return weights(1, views) @ phase @ weights(0, views).mT

        return in_blocks(of_views, self.field), places


def prepare_views(maps: PhaseMaps) -> Views:
    """Raises `HolotomoError` for maps that are wrapped, or that show no cell."""
    has_amplitude = bool(np.ptp(maps.amplitude[0]) or np.ptp(maps.amplitude))
    phase, field = np.empty(maps.phase.shape, np.float32), np.empty(maps.phase.shape, np.complex64)
    (down, across), beam = cleaning.background(maps.phase), cleaning.beam_levels(maps.amplitude)

    def level(part: slice) -> None:
        cleaning.check_unwrapped(maps.phase[part], part.start)
        field.real[part] = np.subtract(maps.phase[part] - down[part], across[part], phase[part])
        # The floor keeps dark pixels from dominating.
        relative = np.maximum(maps.amplitude[part] / beam[part], 0.05) if has_amplitude else 1
        field.imag[part] = np.log(relative)

    on_all_cores(level, blocks(field.shape))
    is_diffracted = has_amplitude or cleaning.has_fringes(phase)
    if (erased := cleaning.beside_the_cell(phase)) is not None:
        phase[erased], field[erased] = 0, 0
    centres_px, radius_px = find_centres(phase)
    is_whole = not cleaning.reaches_the_edge(phase)
    is_autofocused = bool(np.nan_to_num(maps.focus_um).any())
    return Views(
        field, centres_px, radius_px, is_whole, has_amplitude, is_autofocused, is_diffracted
    )


def find_centres(phase: np.ndarray) -> tuple[np.ndarray, float]:
    """Each map's centre of mass (x, y) from the map's middle, and the cell's reach from there."""
    step = max(1, round(min(phase.shape[1:]) / _SMALL_PX))
    matrices = [gaussian_matrix(size, max(0.8 * step, 1.0), step) for size in phase.shape[1:]]
    y, x = (np.linspace(-1, 1, len(m)) * (m.shape[1] - 1) / 2 for m in matrices)
    small = separable(phase, matrices)
    small *= np.sign(small.sum())
    peak = np.median(small.max(axis=(1, 2)))
    # A soft window well outside the rim keeps out the background without cutting into the cell.
    small *= np.minimum(6 * cleaning.box_mean(small > 0.15 * peak, 7), 1)
    rows, columns = (maps @ np.ones(maps.shape[2], np.float32) for maps in (small, small.mT))
    centres = np.column_stack([columns @ x, rows @ y]) / rows.sum(axis=1, dtype=float)[:, None]
    return centres, float(reaches_px(small > 0.1 * peak, centres, phase.shape[1:]).max())


def reaches_px(masks: np.ndarray, centres_px: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """How far each mask reaches from its (x, y). The masks span maps of this `shape`."""
    dy, dx = (
        (np.linspace(-1, 1, points) * (size - 1) / 2 - centre[:, None]).astype(np.float32) ** 2
        for points, size, centre in zip(masks.shape[1:], shape, centres_px.T[::-1], strict=True)
    )
    return np.sqrt(((dy[..., None] + dx[:, None]) * masks).max(axis=(1, 2)))


def shifted(field: np.ndarray, by_px: np.ndarray, size: int | None = None) -> np.ndarray:
    """Complex maps, each moved by its own (x, y). What leaves at one edge enters at the other.

    With `size`, they are also put on a coarser grid of that many pixels a side.
    """
    waves = [fft.fftfreq(size or old, 1 / (size or old)) for old in field.shape[1:]]
    along_y, along_x = (
        phasor(-2 * np.pi * k * ((by[:, None] + 0.5) / old - 0.5 / len(k)))  # the middle stays
        * ((2 * np.abs(k) < len(k) - 0.5) | (len(k) == old))
        for k, old, by in zip(waves, field.shape[1:], by_px.T[::-1], strict=True)
    )

    def of_views(part: slice) -> np.ndarray:
        spectra = fft.fft2(field[part], norm="forward")
        if size and size < field.shape[1]:
            kept = np.rint(waves[0]).astype(int)
            spectra = spectra.take(kept, axis=1).take(kept, axis=2)
        spectra *= along_y[part, :, None]
        spectra *= along_x[part, None]
        return fft.ifft2(spectra, norm="forward", overwrite_x=True)

    return in_blocks(of_views, field)
