"""Filtered back-projection and Rytov diffraction tomography, for a plain roll about y.

Both take views `(view, y, x)` and return the phase delay per voxel, float32 `(z, y, x)`, as deep
as the views are wide and centred on them.
"""

import numpy as np
from scipy import fft

from napari_holotomo.core.arrays import Array, fft_of, namespace, phasor, real_product
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.threads import CORES, on_all_cores, one_blas_thread
from napari_holotomo.learning.device import CPU, Device
from napari_holotomo.tomography.blocks import blocks
from napari_holotomo.tomography.poses.geometry import gaps
from napari_holotomo.tomography.prepare.views import shifted
from napari_holotomo.tomography.solve.gridding import hartley_matrix, sum_of_waves

_WIDEST_STEP = np.radians(4.1)
_TILE_PX = 8
_TILE_BINS = 12  # pixels of a view that a tile can touch, along its diagonal
_CARD_VALUES = 50_000_000  # that a graphics card is given at once


def back_project(
    phase: np.ndarray, angles: np.ndarray, progress: Progress, device: Device = CPU
) -> np.ndarray:
    """Straight rays: ramp-filter each row, then one dense product for each tile of (z, x).

    A tile sees only a few pixels of each view's row, and sees them alike at every y.
    """
    views, height, width = phase.shape
    length, side = fft.next_fast_len(2 * width, real=True), -(-width // _TILE_PX)
    corners = _along_views(np.arange(side) * _TILE_PX - (width - 1) / 2, angles) + (width - 1) / 2
    within = _along_views(np.arange(_TILE_PX), angles)
    first = np.floor(corners + within.min(axis=0))
    most = _CARD_VALUES // (views * _TILE_BINS * (height + 3 * _TILE_PX**2))
    size = 1 if device.is_numpy else max(1, most)  # one tile stays in the processor's cache

    with device.working(), one_blas_thread():
        rows = _ramp_filtered(phase, angles, length, device)
        xp, place = namespace(rows), rows.device
        bins = xp.arange(_TILE_BINS, dtype=xp.float32, device=place)
        starts = xp.arange(views, device=place)[:, None] * length
        inside = device.put(np.repeat(within, _TILE_BINS, axis=1).astype(np.float32))
        firsts, offsets = (device.put(v[..., None].astype("f4")) for v in (first, corners - first))
        tiles = xp.empty((side**2, _TILE_PX**2, height), dtype=xp.float32, device=place)

        def project(start: int) -> None:
            part = slice(start, start + size)
            pixels = xp.astype(firsts[part] + bins, xp.int64) % length + starts
            seen = xp.take(rows, xp.reshape(pixels, (-1,)), axis=0)
            away = xp.abs(inside + xp.reshape(offsets[part] - bins, (-1, 1, views * _TILE_BINS)))
            weights = 1 - xp.minimum(away, bins[1])  # linear interpolation
            tiles[part] = weights @ xp.reshape(seen, (-1, views * _TILE_BINS, height))

        on_all_cores(project, range(0, side**2, size), progress)
        grid = xp.reshape(tiles, (side, side, _TILE_PX, _TILE_PX, height))
        volume = xp.reshape(xp.permute_dims(grid, (0, 2, 4, 1, 3)), (side * _TILE_PX, height, -1))
        return np.ascontiguousarray(device.get(volume)[:width, :, :width])


def _along_views(steps: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Where each point of a square (z, x) grid falls in each view, as `(point, view)`."""
    places = steps[:, None, None] * np.sin(angles) + steps[:, None] * np.cos(angles)
    return places.reshape(-1, len(angles))


def _ramp_filtered(phase: np.ndarray, angles: np.ndarray, length: int, device: Device) -> Array:
    """The weighted, filtered views on the device, `(view and x, y)`, x padded to `length`."""
    views = device.put(phase.astype(np.float32, copy=False))
    xp, transforms = namespace(views), fft_of(views)
    gains = view_weights(angles)[:, None, None] * _ramp(length)[: length // 2 + 1]
    with fft.set_workers(CORES):
        spectrum = transforms.rfft(views, n=length)
        spectrum *= device.put(gains.astype(np.float32))
        rows = transforms.irfft(spectrum, n=length)
    return xp.reshape(xp.permute_dims(rows, (0, 2, 1)), (-1, phase.shape[1]))


def back_propagate(
    field: np.ndarray,
    angles: np.ndarray,
    by_px: np.ndarray,
    wavenumber_per_px: float,
    progress: Progress,
) -> np.ndarray:
    """Rytov: each view's spectrum lies on a cap of the Ewald sphere in the volume's spectrum.

    The roll leaves the frequency along y alone, so each such frequency is one small 2D sum of
    waves. `field` is phase + i log amplitude, and each view is first moved by its (x, y)
    in `by_px`. `wavenumber_per_px` is the light's in the medium; infinity flattens the caps.
    """
    _, height, width = field.shape
    period, length = (height + height // 8) | 1, fft.next_fast_len(2 * width)
    ky, ku = 2 * np.pi * fft.fftshift(fft.fftfreq(period)), 2 * np.pi * fft.fftfreq(length)
    passed = np.abs(ky) < wavenumber_per_px
    waves, ky = hartley_matrix(period, height)[passed], ky[passed]
    moves = phasor(by_px[:, 1, None, None] * ky[:, None])
    rows = np.empty((len(field), len(ky), width), np.complex64)

    def along_y(part: slice) -> None:
        moved = moves[part].real * waves + moves[part].imag * waves[::-1]
        rows[part] = real_product(moved, field[part])

    on_all_cores(along_y, blocks(field.shape))
    gains = phasor(((width - 1) / 2 - by_px[:, :1]) * ku)
    gains *= view_weights(angles)[:, None] * _ramp(length) / length
    cos, sin = (f(angles).astype(np.float32) for f in (np.cos, np.sin))
    to_zx = np.stack([np.c_[sin, cos], np.c_[cos, -sin]])
    planes = np.empty((width, len(ky), width), np.float32)

    def plane(row: int) -> None:
        sine = np.hypot(ky[row], ku) / wavenumber_per_px
        kept = np.flatnonzero(sine < 1)
        along = np.hypot(ky[row], ku[kept]) * np.tan(np.arcsin(sine[kept]) / 2)
        values = (fft.fft(rows[:, row], length) * gains).take(kept, axis=1)
        points = to_zx @ np.array([ku[kept], along], np.float32)
        planes[:, row] = sum_of_waves(points, values, width)

    on_all_cores(plane, range(len(ky)), progress)
    volume = np.empty((width, height, width), np.float32)
    on_all_cores(lambda part: np.matmul(waves.T, planes[part], volume[part]), blocks(volume.shape))
    return volume


def bridge_gaps(
    field: np.ndarray, angles: np.ndarray, by_px: np.ndarray, centre_px: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Add views where they are sparse, blending the two neighbours about the cell's centre.

    Without this, few views draw streaks across the rim. The first three arguments are as for
    `back_propagate`, and are returned with the new views.
    """
    order, widths = gaps(angles)
    if widths.max() <= _WIDEST_STEP:
        return field, angles, by_px
    wide = widths > _WIDEST_STEP
    ends = order[wide | np.roll(wide, 1)]
    in_place = dict(zip(ends, shifted(field[ends], by_px[ends]), strict=True))
    width = field.shape[2]
    x, _, z = centre_px
    length = fft.next_fast_len(2 * width)

    def shift(angle: float) -> np.ndarray:
        centre = x * np.cos(angle) + z * np.sin(angle)
        return np.exp(-2j * np.pi * fft.fftfreq(length) * centre).astype(np.complex64)

    def centred(view: int, angle: float) -> np.ndarray:
        # From behind, a view is mirrored and its defocus reversed.
        behind = np.cos(angles[view] - angle) < 0
        seen = in_place[view][:, ::-1].conj() if behind else in_place[view]
        return fft.fft(seen, length) / shift(angle)

    added, added_angles = [], []
    for first, second, gap in zip(order, np.roll(order, -1), widths, strict=True):
        steps = int(np.ceil(gap / _WIDEST_STEP))
        if steps > 1:
            start, end = centred(first, angles[first]), centred(second, angles[first] + gap)
            for part in (step / steps for step in range(1, steps)):
                added_angles.append(angles[first] + part * gap)
                blend = ((1 - part) * start + part * end) * shift(added_angles[-1])
                added.append(fft.ifft(blend)[:, :width])
    by_px = np.concatenate([by_px, np.zeros((len(added), 2))])
    return np.concatenate([field, np.stack(added)]), np.append(angles, added_angles), by_px


def view_weights(angles: np.ndarray) -> np.ndarray:
    """Each view's share of the half turn. Views of one direction share equally."""
    steps = 1 << 14
    ticks = np.rint(angles / np.pi * steps).astype(int) % steps
    directions, which, repeats = np.unique(ticks, return_inverse=True, return_counts=True)
    after = np.diff(directions, append=directions[0] + steps) * np.pi / steps
    return ((after + np.roll(after, 1)) / 2 / repeats)[which]


def _ramp(length: int) -> np.ndarray:
    """|frequency|, from its kernel in space: sampling it directly would lose the mean."""
    distance = np.minimum(np.arange(length), length - np.arange(length))
    kernel = np.where(distance % 2, -1 / (np.pi * np.maximum(distance, 1)) ** 2, 0.0)
    kernel[0] = 0.25
    return fft.fft(kernel).real.astype(np.float32)
