"""How far patches may be altered in training, estimated from the patches. This needs no torch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.files import Preprocessing

_SAMPLE = 400  # patches of each class
_SYSTEMATIC = 0.08  # of a class's asymmetry, above which a mirror image is another phenotype
_TILT_DEGREES = 5, 15
_FRINGE_DEGREES = 10.0
_MOST_CONTRAST = 0.15  # a cell's brightness is a cue, which more would erase
_MOST_STRETCH, _FEW_EXAMPLES = 0.05, 500


@dataclass(frozen=True)
class Augmentation:
    """Each range is ±, in the patch's own units. `noise` is the largest standard deviation.

    `stretch` is the standard deviation of stretch, shear and more shift, as parts of the radius.
    """

    rotation_degrees: float = 0.0
    shift_px: float = 0.0
    flip_y: bool = False
    flip_x: bool = False
    contrast: float = 0.0
    offset: float = 0.0
    noise: float = 0.0
    stretch: float = 0.0


def estimate(
    examples: Examples,
    preprocessing: Preprocessing,
    backgrounds: np.ndarray | None = None,
    in_channel: bool = False,
) -> Augmentation:
    """Estimate the augmentation ranges that suit these examples.

    `backgrounds` are the images' grey levels. Their spread gives the range of contrast, since an
    offset in brightness changes a patch's contrast. Cells `in_channel` have a front and a back.
    """
    rng = np.random.default_rng(0)
    classes = [
        examples.patches[rng.permutation(np.flatnonzero(examples.labels == label))[:_SAMPLE]]
        for label in np.unique(examples.labels)
    ]
    patches = np.concatenate(classes)

    def allows(turn: Callable[[np.ndarray], np.ndarray], shared: bool = False) -> bool:
        return not preprocessing.has_fringes and _is_alike(classes, turn, shared)

    # Flow is symmetric about its axis. What is not, in all classes alike, comes from the chip.
    flip_y = allows(lambda p: p[:, ::-1], shared=in_channel)
    flip_x = not in_channel and allows(lambda p: p[:, :, ::-1])
    if preprocessing.has_fringes:  # fringes have one direction, give or take a drift
        rotation = _FRINGE_DEGREES
    elif flip_x and flip_y and allows(lambda p: p.swapaxes(1, 2)):
        rotation = 180.0
    else:
        rotation = float(np.clip(min(map(_tilt_degrees, classes)), *_TILT_DEGREES))
    contrast = 0.0
    if preprocessing.is_intensity and backgrounds is not None:
        low, middle, high = np.percentile(backgrounds, [2, 50, 98])
        contrast = float(min((high - low) / (2 * middle), _MOST_CONTRAST))
    noise = _noise(patches)
    shift = max(1.0, preprocessing.side_px / 32)
    return Augmentation(rotation, shift, flip_y, flip_x, contrast, noise / 2, noise)


def stretch_for(examples: Examples) -> float:
    """Stretched cells fill the gaps between few examples. With many, they only blur the classes.

    Size is a cue, so it stays within the spread of sizes in a class.
    """
    sample = slice(None, None, max(1, len(examples) // 2000))
    strength, labels = np.square(examples.patches[sample], dtype=float), examples.labels[sample]
    squares = np.linspace(-1, 1, strength.shape[1]) ** 2
    moment = (strength.sum(1) + strength.sum(2)) @ squares
    sizes = np.log((moment + 1e-20) / (strength.sum((1, 2)) + 1e-20)) / 2
    within = sizes - (np.bincount(labels, sizes) / np.bincount(labels).clip(1))[labels]
    return float(min(_MOST_STRETCH, within.std()) * min(1, (_FEW_EXAMPLES / len(examples)) ** 0.5))


def _is_alike(
    classes: list[np.ndarray], turn: Callable[[np.ndarray], np.ndarray], shared: bool
) -> bool:
    """Whether turning changes each class by little but chance, apart from a `shared` change."""
    before = [_traits(patches) for patches in classes]
    after = [_traits(turn(patches)) for patches in classes]
    for trait in range(len(before[0])):
        changes = [old[trait] - new[trait] for old, new in zip(before, after, strict=True)]
        common = np.mean([change.mean(0) for change in changes], 0) if shared else 0
        for change, old in zip(changes, before, strict=True):
            count, total = len(change), float((change**2).sum(1).mean())
            if count < 2 or total <= 1e-4 * float((old[trait] ** 2).sum(1).mean()):
                continue
            energy = float(((change.mean(0) - common) ** 2).sum())
            # What chance gives once in a thousand times, as for a chi-square of this freedom.
            freedom = (count * total) ** 2 / float(((change.T.astype(float) @ change) ** 2).sum())
            chance = min((3 * np.sqrt(2 / freedom) + 6 / freedom) / count, 0.6)
            if (count * energy / total - 1) / (count - 1) > _SYSTEMATIC + chance:
                return False
    return True


def _traits(patches: np.ndarray) -> list[np.ndarray]:
    """Coarse maps of brightness and of edges, and the edges' overall direction."""
    side = patches.shape[1]
    bands = np.exp(-(((np.linspace(0, 6, side) - np.arange(0.5, 6)[:, None]) / 0.6) ** 2))
    dy, dx = np.gradient(patches, axis=(1, 2))
    coarse = [(bands @ m @ bands.T).reshape(len(patches), -1) for m in (patches, np.hypot(dy, dx))]
    direction = _direction(patches)
    return [*coarse, np.column_stack([direction.real, direction.imag])]


def _direction(patches: np.ndarray) -> np.ndarray:
    """Twice the angle of the central edges, as a complex number of length 0 (round) to 1."""
    bell = np.exp(-2 * np.linspace(-1, 1, patches.shape[1]) ** 2)
    dy, dx = np.gradient(patches, axis=(1, 2))
    edges = dx + 1j * dy
    return (edges**2 @ bell @ bell) / (np.abs(edges) ** 2 @ bell @ bell + 1e-20)


def _tilt_degrees(patches: np.ndarray) -> float:
    """The median angle between a cell and the cells' common axis."""
    direction = _direction(patches)
    return float(np.degrees(np.median(np.abs(np.angle(direction * direction.mean().conj())))) / 2)


def _noise(patches: np.ndarray) -> float:
    """From the floor of the spectrum, which neither cells nor fringes reach."""
    window = np.outer(*[np.hanning(patches.shape[1])] * 2)
    power = np.abs(np.fft.rfft2(patches[:: max(1, len(patches) // 100)] * window)) ** 2
    return float(np.sqrt(np.percentile(power, 30) / -np.log(0.7) / (window**2).sum()))
