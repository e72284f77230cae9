"""Put back the detail that a network smoothed away. Importing this loads numba."""

import numpy as np

from napari_holotomo.core.arrays import angle, phasor
from napari_holotomo.core.compiled import compiler

_POWER_PASSES = (2, 3, 3, 4)  # for each scale, the blur over which its power is measured
_THRESHOLD = 2.0  # of the noise's power at that scale
_PRECISION_RAD = 0.02  # in a cell, the network is not trusted to be better than this
_CONTOUR_PX = 12  # to each side


def lost_detail(
    field: np.ndarray, phase: np.ndarray, kept: np.ndarray, clear: np.ndarray, is_noisy: bool
) -> np.ndarray:
    """What the field holds beyond the network's `phase`, where that stands out from the noise.

    The network smooths small things away with the noise. This Wiener filter puts them back, so a
    clean frame loses nothing. It learns the noise at each scale from the `clear` background.
    """
    difference = field * phasor(-phase)
    finer = angle(difference) * np.minimum(np.abs(difference), 1) * kept
    quiet = np.flatnonzero(clear & kept if (clear & kept).any() else kept)[::3]
    doubt = _PRECISION_RAD**2 * blurred((~clear).astype(np.float32), 2) + 1e-12

    def above_noise(part: np.ndarray, passes: int, threshold: float) -> np.ndarray:
        power = part**2
        # 0.455 is the median of χ² with one degree of freedom.
        noise = np.sort(power.ravel()[quiet])[len(quiet) // 2] / 0.455
        return part * np.maximum(1 - threshold * noise / (blurred(power, passes) + doubt), 0)

    detail = np.zeros_like(phase)
    if is_noisy:  # thin rings along a rim show only once the noise is averaged along them
        rings = _mean_along(finer, *_contour_directions(phase))
        detail += above_noise(rings - blurred(rings, 2), 3, 1.0)
        finer -= detail
    for number, passes in enumerate(_POWER_PASSES):
        is_last = number == len(_POWER_PASSES) - 1
        coarser = np.zeros_like(finer) if is_last else _spread(finer, 2**number)
        detail += above_noise(finer - coarser, passes, _THRESHOLD)
        finer = coarser
    return detail * kept


def blurred(image: np.ndarray, passes: int) -> np.ndarray:
    """Nearly a Gaussian blur, of 0.7, 1.6, 3.2 or 6.5 pixels for one to four `passes`."""
    for number in range(passes):
        image = _spread(image, 2**number)
    return image


@compiler()
def _spread(image: np.ndarray, step: int) -> np.ndarray:
    """Average each pixel with those a `step` away, as 1 : 2 : 1 along both axes."""
    height, width = image.shape
    result, row = np.empty((height, width), np.float32), np.empty(width + 2 * step, np.float32)
    middle, right = row[step:], row[2 * step :]
    for y in range(height):
        above, own, below = image[max(y - step, 0)], image[y], image[min(y + step, height - 1)]
        for x in range(width):
            middle[x] = above[x] + own[x] + own[x] + below[x]
        for x in range(step):
            row[x], middle[width + x] = middle[0], middle[width - 1]
        for x in range(width):
            result[y, x] = (row[x] + middle[x] + middle[x] + right[x]) * np.float32(1 / 16)
    return result


def _contour_directions(phase: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The y and x of unit steps along the phase's contour lines, from its structure tensor."""
    down, across = np.gradient(phase)
    turn = np.arctan2(blurred(2 * down * across, 3), blurred(across**2 - down**2, 3)) / 2
    return np.cos(turn), -np.sin(turn)


@compiler()
def _mean_along(image: np.ndarray, down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """Average each pixel with those on the line that follows these directions, both ways."""
    height, width = image.shape
    result = np.empty_like(image)
    for row, column in np.ndindex(height, width):
        total, weights = float(image[row, column]), 1.0
        for way in (-1.0, 1.0):
            y, x = float(row), float(column)
            dy, dx = way * down[row, column], way * across[row, column]
            for step in range(1, _CONTOUR_PX + 1):
                i, j = int(y + dy / 2 + 0.5), int(x + dx / 2 + 0.5)
                i, j = min(i, height - 1), min(j, width - 1)
                onward = 1.0 if down[i, j] * dy + across[i, j] * dx > 0 else -1.0
                dy, dx = onward * down[i, j], onward * across[i, j]
                y, x = y + dy, x + dx
                if not (0 <= y < height - 1 and 0 <= x < width - 1):
                    break
                i, j = int(y), int(x)
                upper = image[i, j] + (x - j) * (image[i, j + 1] - image[i, j])
                lower = image[i + 1, j] + (x - j) * (image[i + 1, j + 1] - image[i + 1, j])
                weight = 1 - step / (_CONTOUR_PX + 1)
                total += weight * (upper + (y - i) * (lower - upper))
                weights += weight
        result[row, column] = total / weights
    return result
