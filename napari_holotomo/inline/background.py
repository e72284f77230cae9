"""Estimate the background of an in-line hologram, and divide the hologram by it."""

from typing import Any

import numpy as np
from scipy import ndimage

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import no_progress
from napari_holotomo.inline.focus.scan import scan
from napari_holotomo.inline.glass_fringes import without_fringes
from napari_holotomo.inline.invalid import invalid_pixels

_TILES = 24  # along the frame's longer side
_MEDIAN_FRAMES = (5, 25)  # the fewest that make a median, and the most that are read
_MEDIAN_PX = 150_000_000
_CROP_PX = 256
_MIN_CONTRAST = 0.04  # passing organisms leave less than this in a median
_MIN_LIGHT = 0.1  # of the typical light. Beyond the beam, a ratio would be all noise.
_MAX_RATIO = 100.0  # no cell focuses so much, and the search's squares would overflow
_STEEP_FALLOFF = 0.3  # the dimmest light over the brightest
_FADE_PX = 15


def normalised(frame: np.ndarray, background: np.ndarray | None = None) -> np.ndarray:
    """Return the hologram as float32, with the background and invalid pixels at 1."""
    frame = np.asarray(frame)
    if frame.ndim != 2 or frame.dtype.kind not in "uif":
        raise HolotomoError("An in-line hologram is one (y, x) picture of grey levels.")
    frame = frame.astype(np.float32)
    if np.isfinite(frame).mean() < 0.5:
        raise HolotomoError(
            "The hologram holds NaN or infinite values. Repair it, or leave it out."
        )
    invalid = invalid_pixels(frame)
    if invalid.all():
        return np.ones_like(frame)
    if invalid.any():
        frame[invalid] = np.median(frame[~invalid][::7])
    if background is not None:
        frame = _divide(frame, np.asarray(background, np.float32))
    elif (lowest := float(frame.min())) < -0.25 * abs(float(frame.mean())):
        # Negative values: either 1 was subtracted from a ratio, or a background from the frame.
        frame += 1 if -1 <= lowest < -0.05 else -2 * lowest
    # Also after a reference, as lamps drift.
    hologram = np.clip(_divide(frame, smooth_background(frame, invalid)), 0, _MAX_RATIO)
    if invalid.any():  # fade into them, because a sharp edge would diffract
        hologram[invalid] = 1
        seen = 1 - 2 * ndimage.uniform_filter(invalid.astype(np.float32), _FADE_PX)
        hologram = 1 + (hologram - 1) * np.maximum(seen, 0)
    return without_fringes(hologram)


def smooth_background(frame: np.ndarray, invalid: np.ndarray) -> np.ndarray:
    """A surface that follows uneven light, and is too stiff to follow an organism's shadow."""
    side = min(max(2, max(frame.shape) // _TILES), *frame.shape)
    seen = 1 - binned(invalid, side)
    if invalid.any():  # a tile on the rim of the beam must not count its dark part
        frame = np.where(invalid, np.float32(0), frame)
    tiles, squares = (binned(v, side) / np.maximum(seen, 1e-9) for v in (frame, frame * frame))
    variance, lit = np.maximum(squares - tiles**2, 0), seen >= min(0.7, seen.max())
    degree = int(np.clip(max(frame.shape) // 256 + 1, 2, 6))
    surface = _surface(tiles, variance, lit, frame.shape, side, degree)
    levels = binned(surface, side)[lit]
    if levels.min() > _STEEP_FALLOFF * levels.max() or tiles[lit].min() <= 0:
        return surface
    # A steep falloff is bell-shaped, which a low-order polynomial fits only in the logarithm.
    tiles, degree = np.where(lit, tiles, 1), min(2 * degree - 2, 6)
    logs = _surface(np.log(tiles), variance / tiles**2, lit, frame.shape, side, degree)
    bell = np.exp(np.minimum(logs, np.log(2 * tiles[lit].max(), dtype=np.float32)))
    plain, steep = (np.median(np.abs(binned(s, side) / tiles - 1)[lit]) for s in (surface, bell))
    return bell if steep < 0.7 * plain else surface


def _surface(
    tiles: np.ndarray,
    variance: np.ndarray,
    lit: np.ndarray,
    shape: tuple[int, ...],
    side: int,
    degree: int,
) -> np.ndarray:
    """Fit a robust polynomial through the `lit` tiles, given the `variance` within each."""
    variance = variance[lit]
    # Tiles with rings count for less, because a shadow lies among them.
    quiet_weight = 1 / (1 + variance / (4 * np.percentile(variance, 25) + 1e-30))
    degrees = [min(degree, max(0, n // 3 - 1)) for n in tiles.shape]

    def bases(axis: int, places: np.ndarray) -> np.ndarray:
        return np.polynomial.legendre.legvander(2 * places / shape[axis] - 1, degrees[axis])

    rows, columns = (bases(axis, (np.arange(n) + 0.5) * side) for axis, n in enumerate(tiles.shape))
    terms, values = np.kron(rows, columns)[lit.ravel()], tiles[lit].astype(float)
    orders = np.add.outer(*(np.arange(n + 1) for n in degrees)).ravel()
    residuals, factors = values - np.median(values), np.zeros(len(orders))
    for order in (1, 2, 2, 2, degree, degree, degree):  # low orders first, to find the outliers
        weights = np.sqrt(quiet_weight) / (
            1 + (residuals / (5 * np.median(np.abs(residuals)) + 1e-15)) ** 2
        )
        used = orders <= order
        factors[used] = np.linalg.lstsq(terms[:, used] * weights[:, None], values * weights)[0]
        residuals = values - terms @ factors
    along_y, along_x = (bases(axis, np.arange(n) + 0.5) for axis, n in enumerate(shape))
    rows = along_y @ factors.reshape(degrees[0] + 1, -1)
    return rows.astype(np.float32) @ along_x.T.astype(np.float32)


def median_background(frames: Any) -> np.ndarray | None:
    """The median of frames from all over a video, if it has enough of them."""
    return None if len(frames) < _MEDIAN_FRAMES[0] else _median_frame(_sample_frames(frames))


def video_background(frames: Any) -> np.ndarray | None:
    """A video's median, unless dividing by it would take the organisms away.

    That is so where nothing moves, and in a crop that follows one organism.
    """
    if len(frames) < _MEDIAN_FRAMES[0]:
        return None
    sample = _sample_frames(frames)
    median = _median_frame(sample)
    static = normalised(median)
    if _is_centred(_fringe_energy(static)) or _is_tracked(static):
        return None
    moving = [_stands_out(normalised(frame, median)) for frame in sample[:: len(sample) // 5]]
    return median if np.mean(moving) > 0.3 else None


def binned(image: np.ndarray, side: int) -> np.ndarray:
    """Means over squares. What is left over at the far edges is dropped."""
    if side == 1:
        return image
    rows, columns = (n // side for n in image.shape)
    strips = image[: rows * side, : columns * side].reshape(rows, side, -1).mean(1)
    return strips.reshape(rows, columns, side).mean(2)


def _divide(frame: np.ndarray, background: np.ndarray) -> np.ndarray:
    floor = _MIN_LIGHT * float(np.percentile(background[::4, ::4], 90))
    if floor <= 0:
        return np.ones_like(frame)
    return 1 + (frame - background) / np.maximum(background, floor)


def _sample_frames(frames: Any) -> np.ndarray:
    count = int(np.clip(_MEDIAN_PX // np.prod(frames.shape[1:]), *_MEDIAN_FRAMES))
    return np.asarray(frames[np.unique(np.linspace(0, len(frames) - 1, count).astype(int))])


def _median_frame(sample: np.ndarray) -> np.ndarray:
    """The median of the frames at equal brightness, computed in strips to save memory."""
    levels = np.nan_to_num(sample[:, ::4, ::4]).mean((1, 2), dtype=np.float32)
    gains = np.divide(np.median(levels), levels, out=np.ones_like(levels), where=levels > 0)
    strips = np.array_split(sample, max(1, sample.size // 4_000_000), axis=1)
    return np.concatenate(
        [np.median(np.nan_to_num(strip) * gains[:, None, None], axis=0) for strip in strips]
    )


def _fringe_energy(hologram: np.ndarray) -> np.ndarray:
    small = binned(hologram, max(1, min(hologram.shape) // 64))
    return (ndimage.gaussian_filter(small, 0.7) - ndimage.gaussian_filter(small, 6)) ** 2


def _is_tracked(static: np.ndarray) -> bool:
    """Whether it is a tracker's crop: even a faint object comes into focus in its middle."""
    if max(static.shape) > _CROP_PX:
        return False
    middle, reach = (np.array(static.shape) - 1) / 2, 0.06 * min(static.shape)
    return any(
        np.hypot(*(middle - (candidate.y, candidate.x))) < reach
        and candidate.height > _MIN_CONTRAST
        for candidate in scan(static - 1, no_progress)
    )


def _is_centred(energy: np.ndarray) -> bool:
    """Whether one pattern, in the middle of the frame, holds most of the fringes."""
    y, x = np.meshgrid(*((np.arange(n) + 0.5) / n - 0.5 for n in energy.shape), indexing="ij")
    apart = np.hypot(y, x)
    energy = np.maximum(energy - 2 * np.median(energy), 0)
    total = energy.sum() + 1e-30
    offset = np.hypot((energy * y).sum(), (energy * x).sum()) / total
    return bool(offset < 0.1 and energy[apart < 0.3].sum() > 0.6 * total)


def _stands_out(hologram: np.ndarray) -> bool:
    """Whether there is more than noise, at any scale."""
    while min(hologram.shape) >= 16:
        hologram = binned(hologram, 2)
        energy = ndimage.uniform_filter((hologram - ndimage.uniform_filter(hologram, 7)) ** 2, 7)
        if energy.max() > 6 * np.median(energy) + 1e-10:
            return True
    return False
