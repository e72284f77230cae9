"""What a Mask R-CNN reads, and the crops that it learns from. No torch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_holotomo.learning.detector.files import CELL_PX
from napari_holotomo.learning.detector.instances import Instance

CROP_PX = 4 * CELL_PX
_SURROUNDINGS_PX = 3 * CELL_PX + 1
_LEAST_PX = 12  # of a cell that a crop cuts


@dataclass(frozen=True, eq=False)
class Example:
    """A frame's `fringes`, as complex numbers, and its `cells`, both on the detector's grid."""

    fringes: np.ndarray
    cells: list[Instance]
    corrected: bool = False


def channels(fringes: np.ndarray) -> np.ndarray:
    """The fringes' contrast and their bending along y and x, each against its surroundings.

    So brightness, piston and the carrier, which differ between recordings, do not show.
    """
    strength = np.abs(fringes)
    usual = ndimage.uniform_filter(strength, _SURROUNDINGS_PX)
    layers = [np.minimum(strength / (usual + 0.05 * usual.mean() + 1e-30), 3) - 1]
    for field, back in ((fringes, np.asarray), (fringes.T, np.transpose)):
        steps = np.pad(field[1:] * field[:-1].conj(), ((1, 1), (0, 0)), "edge")
        steps = steps[1:] + steps[:-1]
        layers.append(
            back(np.angle(steps * ndimage.uniform_filter(steps, _SURROUNDINGS_PX).conj()))
        )
    return 2 * np.array(layers, np.float32)


class Crops:
    """Endless training crops, as `(channels, masks)`."""

    def __init__(self, examples: Sequence[Example], seed: int) -> None:
        self._examples, self._rng = examples, np.random.default_rng(seed)
        # Corrected frames are few and worth most: they make up at least half of what is seen.
        corrected = np.array([each.corrected for each in examples])
        weight = max(1.0, int((~corrected).sum()) / max(int(corrected.sum()), 1))
        self._chances = np.where(corrected, weight, 1) / np.where(corrected, weight, 1).sum()

    def __call__(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        fringes, masks = self._crop()
        if rng.random() < 0.5:
            # Light that has passed two cells is the product of their fields. So lone cells, whose
            # masks are right, teach crowds, in which the built-in detector's are not.
            more, others = self._crop()
            fringes, masks = fringes * more, np.concatenate([masks, others])
        noise = rng.standard_normal((*fringes.shape, 2), np.float32).view(np.complex64)[..., 0]
        return channels(fringes + float(rng.uniform(0, 0.04)) * noise), masks

    def _crop(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self._rng
        example = self._examples[rng.choice(len(self._examples), p=self._chances)]
        shape = np.array(example.fringes.shape)
        corner = rng.integers(np.maximum(shape - CROP_PX, 0) + 1)
        if example.cells and rng.random() < 0.75:
            cell = example.cells[rng.integers(len(example.cells))]
            corner = np.array([cell.top, cell.left]) - rng.integers(CROP_PX - CELL_PX, size=2)
            corner = corner.clip(0, np.maximum(shape - CROP_PX, 0))
        top, left = corner.tolist()
        fringes = example.fringes[top : top + CROP_PX, left : left + CROP_PX]
        near = [
            Instance.within(cell.mask, (cell.top - top, cell.left - left), fringes.shape)
            for cell in example.cells
            if abs(cell.top - top) < 2 * CROP_PX and abs(cell.left - left) < 2 * CROP_PX
        ]
        cells = [cell for cell in near if cell and np.count_nonzero(cell.mask) >= _LEAST_PX]
        masks = np.zeros((len(cells), CROP_PX, CROP_PX), bool)
        for mask, cell in zip(masks, cells, strict=True):
            mask[cell.window] = cell.mask
        fringes = fringes / (np.median(np.abs(fringes)) + 1e-30)
        fringes = np.pad(fringes, [(0, CROP_PX - n) for n in fringes.shape], constant_values=1)
        turns, mirrored, twin = rng.integers((4, 2, 2))
        fringes, masks = (np.rot90(each, turns, (-2, -1)) for each in (fringes, masks))
        if mirrored:
            fringes, masks = fringes[..., ::-1], masks[..., ::-1]
        return fringes.conj() if twin else fringes, masks.copy()  # either sideband may be taken
