"""Numbers that describe a cell's picture, however the cell is turned or mirrored.

They need no mask and no training. Pictures are square `(cell, y, x)`, with the background at 0 and
the cell's body above it. The outline is the closed path around the middle along which the picture
falls most steeply, so it passes between touching cells and around a pale centre.
"""

import numpy as np
from scipy.ndimage import gaussian_filter

COUNT = 83  # descriptors

_ANGLES, _RADII = 64, 30
_THETA = np.arange(_ANGLES, dtype=np.float32) * (2 * np.pi / _ANGLES)
_RAYS = np.exp(1j * _THETA).astype(np.complex64)
_RINGS = np.array([0.08, 0.2, 0.32, 0.44, 0.56, 0.68, 0.8, 0.9, 1, 1.1, 1.22, 1.4], np.float32)
_INSIDE = 7  # of these rings, in units of the outline's radius
_BANDS = np.array([1, 2, 3, 4, 6, 9, 14, 21])  # where each band of angular harmonics starts
_STEPS, _STEP_COST = np.arange(-3, 4), 0.06  # the outline's change from one ray to the next


def describe(pictures: np.ndarray) -> np.ndarray:
    """`(cell, descriptor)`, float32 and finite: outline, interior, texture and contrast."""
    pictures = np.nan_to_num(np.asarray(pictures, np.float32), nan=0, posinf=0, neginf=0)
    count, side = pictures.shape[:2]
    smooth = gaussian_filter(pictures, (0, side / 64, side / 64), mode="nearest")
    centre = np.full(count, (side - 1) / 2 * (1 + 1j), np.complex64)
    radius = _outline(smooth, centre, 2)
    centre += (radius**3 * _RAYS[::2]).mean(1) * 2 / 3 / (radius**2).mean(1)
    radius = _outline(smooth, centre, 1)
    rings = _sample(pictures, centre, radius[:, None] * _RINGS[:, None] * _RAYS)
    body = np.maximum(np.percentile(rings[:, :_INSIDE].reshape(count, -1), 85, axis=1), 0)
    body = np.maximum(body, rings.std((1, 2))) + 1e-6
    scaled = pictures / body[:, None, None]
    parts = (
        np.log(body)[:, None],
        _shape(radius, side),
        _interior(rings / body[:, None, None], radius),
        _rim(scaled, centre, radius),
        _texture(scaled, centre, radius),
    )
    return np.nan_to_num(np.hstack(parts).astype(np.float32), nan=0, posinf=0, neginf=0)


def _sample(pictures: np.ndarray, centre: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Bilinear values at `(cell, ring, ray)` offsets, which like `centre` are x + iy."""
    count, side = pictures.shape[:2]
    x, y = (
        np.clip(part(offsets) + part(centre)[:, None, None], 0, side - 1.001)
        for part in (np.real, np.imag)
    )
    left, top = np.floor(x), np.floor(y)
    index = (top * side + left).astype(np.intp) + np.arange(count)[:, None, None] * side**2
    flat, x, y = pictures.ravel(), x - left, y - top
    upper, lower = (
        flat[start:].take(index) * (1 - x) + flat[start + 1 :].take(index) * x
        for start in (0, side)
    )
    return np.asarray(upper + (lower - upper) * y)


def _outline(pictures: np.ndarray, centre: np.ndarray, every: int) -> np.ndarray:
    """The outline's distance from `centre` along every n-th ray, by dynamic programming."""
    count, side = pictures.shape[:2]
    rays, size = _RAYS[::every], _RADII // every
    spacing = 0.55 * side / size
    radii = (np.arange(size + 1, dtype=np.float32) * spacing + side / 32)[:, None]
    polar = _sample(pictures, centre, (radii * rays)[None])
    # A fall that ends at the background counts most: an inner ring's ends within the cell.
    height = np.percentile(polar[:, : size // 2 : 2, ::4].reshape(count, -1), 90, axis=1)
    level = np.clip(polar / np.maximum(height, 1e-6)[:, None, None], -0.5, 1.2)
    fall = (level[:, :-1] - level[:, 1:]) * (1.2 - 0.6 * level[:, 1:].clip(0, 1))
    fall /= np.maximum(fall.max(1).mean(1), 1e-6)[:, None, None]
    gain = np.ascontiguousarray(fall.transpose(2, 1, 0))  # ray, radius, cell

    lap, reach = len(rays) // 4, _STEPS.max()  # a lap's overlap at both ends closes the path
    turns = np.arange(-lap, len(rays) + lap) % len(rays)
    costs = (_STEP_COST * np.abs(_STEPS) ** 1.5).astype(np.float32)
    best = np.full((len(turns), size + 2 * reach, count), -np.inf, np.float32)
    best[0, reach:-reach] = gain[turns[0]]
    for n in range(1, len(turns)):
        before = np.lib.stride_tricks.sliding_window_view(best[n - 1], size, axis=0)
        best[n, reach:-reach] = (before - costs[:, None, None]).max(0).T + gain[turns[n]]
    cells, path = np.arange(count), np.empty((len(turns), count), np.intp)
    path[-1] = best[-1].argmax(0)
    for n in range(len(turns) - 2, lap - 1, -1):
        options = best[n][path[n + 1] + _STEPS[:, None], cells] - costs[:, None]
        path[n] = path[n + 1] + _STEPS[options.argmax(0)]
    at = path[lap:-lap] - reach
    near = np.clip(at + np.arange(-1, 2)[:, None, None], 0, size - 1)
    weight = np.maximum(gain[np.arange(len(rays))[:, None], near, cells], 0) ** 2 + 1e-6
    between = (near * weight).sum(0) / weight.sum(0)
    return np.asarray(radii[0] + (between.T + 0.5) * spacing, np.float32)


def _shape(radius: np.ndarray, side: int) -> np.ndarray:
    """Size, contour harmonics, how they line up (a tip, a waist), and the sharpest bends."""
    mean = radius.mean(1, keepdims=True)
    wave = radius / mean - 1
    c = np.fft.rfft(wave) / _ANGLES
    size = np.abs(c)
    bands = np.add.reduceat(size**2, [8, 10, 12, 15, 19], axis=1)
    axis = c[:, 2] / (size[:, 2] + 1e-9)  # twice the long axis's angle
    odd = c[:, 3] * np.conj(np.sqrt(axis) ** 3)
    fifth = c[:, 5] * np.conj(np.sqrt(axis) ** 5)
    aligned = [
        np.abs(odd.real),
        np.abs(odd.imag),
        fifth.real * np.sign(odd.real),
        (c[:, 4] * np.conj(axis**2)).real,
        (c[:, 6] * np.conj(axis**3)).real,
    ]
    columns = [
        np.log(mean / side),
        np.log(np.column_stack([radius.max(1), radius.min(1)]) / side),
        np.sqrt(size[:, 1:8]),
        bands**0.25,
        _root(np.column_stack(aligned)),
        np.sqrt(np.abs(wave - np.roll(wave, _ANGLES // 2, 1)).max(1, keepdims=True)),
    ]
    for reach in (2, 4, 8):
        bend = wave - (np.roll(wave, reach, 1) + np.roll(wave, -reach, 1)) / 2
        ranked = np.sort(bend, axis=1)
        typical = ranked[:, 3 * _ANGLES // 4] - ranked[:, _ANGLES // 4]
        columns.append(_root(np.column_stack([ranked[:, 0], typical, ranked[:, -1]])))
    return np.hstack(columns)


def _interior(rings: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """The profile from the middle outwards, and how it varies around each ring."""
    c = np.fft.rfft(rings) / _ANGLES
    bands = np.add.reduceat(np.abs(c) ** 2, _BANDS, axis=2)
    zones = np.add.reduceat(bands[:, :, :5], [0, 3, 5], axis=1)[:, :2]
    outer = bands[:, 5:_INSIDE, :7].sum(1)
    axis = np.fft.rfft(radius)[:, 2, None]
    along = (c[:, 1:_INSIDE:2, 2] * np.conj(axis) / (np.abs(axis) + 1e-9)).real
    inside = np.percentile(rings[:, :_INSIDE].reshape(len(rings), -1), [3, 25], axis=1).T
    beyond = np.percentile(rings[:, -2:], [50, 90], axis=2).mean(2).T
    parts = zones.reshape(len(rings), -1) ** 0.25, outer**0.25, _root(along), inside, beyond
    return np.hstack([c[:, :-2, 0].real, *parts])


def _rim(pictures: np.ndarray, centre: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Bumps too fine for the outline, seen along a smoothed copy of it, and the edge's slope."""
    c = np.fft.rfft(radius)
    c[:, 6:] = 0
    across = pictures.shape[1] / 32 * np.arange(-2, 3, dtype=np.float32)[:, None]
    rim = _sample(pictures, centre, (np.fft.irfft(c)[:, None] + across) * _RAYS)
    ripple = rim - (np.roll(rim, 3, 2) + np.roll(rim, -3, 2)) / 2
    power = np.add.reduceat(np.abs(np.fft.rfft(rim[:, 1:4].mean(1))) ** 2, _BANDS[4:], axis=1)
    slope = np.percentile(rim[:, 1] - rim[:, 3], [10, 50, 90], axis=1).T
    return np.hstack([np.sqrt(np.median(np.abs(ripple), axis=2)), power**0.25, slope])


def _texture(pictures: np.ndarray, centre: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Grain and spots inside the cell, at two scales."""
    offsets = radius[:, None, ::2] * _RINGS[1:_INSIDE, None] * _RAYS[::2]
    columns, finer = [], pictures
    for sigma in (pictures.shape[1] / 40, pictures.shape[1] / 20):
        coarser = gaussian_filter(pictures, (0, sigma, sigma), mode="nearest", truncate=2.5)
        detail = _sample(finer - coarser, centre, offsets)
        detail -= detail.mean(2, keepdims=True)
        ranked = np.sort(detail.reshape(len(detail), -1), axis=1)
        columns += [ranked[:, 1], np.median(np.abs(ranked), axis=1), ranked[:, -2]]
        finer = coarser
    return _root(np.column_stack(columns))


def _root(values: np.ndarray) -> np.ndarray:
    """Evens out values with long tails."""
    return np.asarray(np.sign(values) * np.sqrt(np.abs(values)))
