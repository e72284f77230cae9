"""What a CAN learns from: examples, their split by cell, their batches and their scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from skimage.metrics import structural_similarity

from napari_holotomo.core.errors import HolotomoError

FEWEST_FRAMES = 3
_HELD_OUT = 0.2
_MOST_VALIDATED = 40
_BATCH_PX = 24_000
_WIDEST_PX = 256  # of a window, which bounds the memory for the gradients


@dataclass(frozen=True, eq=False)
class Example:
    """What the network reads, and the classical `phase` of the same pixels.

    `box` is around a cell, `clear` is True away from all cells, and `lit` wherever there is light.
    `track` is 0 outside a flow video.
    """

    image: np.ndarray
    phase: np.ndarray
    clear: np.ndarray
    lit: np.ndarray
    box: tuple[slice, slice]
    recording: int = 0
    track: int = 0
    frame: int = 0


@dataclass(frozen=True)
class Split:
    """`by` is "recording", "track" or "stretch"; `held_out` has the numbers of those, or frames."""

    training: list[Example]
    validation: list[Example]
    by: str
    held_out: list[int]


def split_by_cell(examples: Sequence[Example]) -> Split:
    """Neighbouring frames of a cell are nearly alike, so a cell is kept to one side."""
    if (count := len({(e.recording, e.track, e.frame) for e in examples})) < FEWEST_FRAMES:
        raise HolotomoError(
            f"Training needs at least {FEWEST_FRAMES} frames with a cell, and there "
            f"{'is' if count == 1 else 'are'} only {count}. Give more recordings, or longer ones."
        )
    for by in ("recording", "track", "frame"):
        if len(groups := sorted({getattr(e, by) for e in examples})) > 1:
            break
    share = max(1, round(_HELD_OUT * len(groups)))
    if by == "frame":  # the end of the series, after a gap
        held, kept = groups[-share:], groups[: -share - len(groups) // 20]
    else:
        held = [groups[(i + 1) * len(groups) // share - 1] for i in range(share)]
        kept = [group for group in groups if group not in held]
    training, validation = (
        [e for e in examples if getattr(e, by) in side] for side in (kept, held)
    )
    if by != "frame" and len(groups) == 2 and len(validation) > len(training):
        training, validation, held = validation, training, kept
    validation = validation[:: -(-len(validation) // _MOST_VALIDATED)]
    return Split(training, validation, "stretch" if by == "frame" else by, held)


class Batches:
    """Random windows around the cells, as `(images, targets, weights)`."""

    def __init__(self, examples: Sequence[Example], reads: str) -> None:
        self._examples, self._reads = examples, reads
        smallest = int(np.median([min(e.image.shape) for e in examples]))
        if reads == "phase":  # a window shows a whole cell
            sides = [part.stop - part.start for e in examples for part in e.box]
            self._side = min(smallest, max(56, int(np.percentile(sides, 90)) + 8))
        else:  # whole frames, but for a shift that moves the fringes, as drift does
            self._side = smallest - 4
        self._side = min(self._side, _WIDEST_PX)
        self.size = max(2, _BATCH_PX // self._side**2)

    def __call__(self, rng: np.random.Generator) -> list[np.ndarray]:
        chosen = rng.integers(len(self._examples), size=self.size)
        windows = [self._window(self._examples[i], rng) for i in chosen]
        return [np.stack(part) for part in zip(*windows, strict=True)]

    def _window(self, example: Example, rng: np.random.Generator) -> list[np.ndarray]:
        side, window = self._side, []
        for box, size in zip(example.box, example.image.shape, strict=True):
            first, last = sorted((box.start, box.stop - side))
            first, last = np.clip([first - 4, last + 4], 0, max(0, size - side))
            start = rng.integers(first, last + 1)
            window.append(slice(start, start + side))
        image, phase, lit = (
            values[*window] for values in (example.image, example.phase, example.lit)
        )
        lacking = [(0, side - size) for size in image.shape]
        parts = [np.pad(image, lacking, constant_values=1)]
        parts += [np.pad(part, lacking) for part in (phase, lit.astype(np.float32))]
        if self._reads == "hologram":  # turning a hologram over would turn its carrier too
            return parts
        flips, turned = tuple(axis for axis in (0, 1) if rng.random() < 0.5), rng.random() < 0.5
        return [np.flip(part.T if turned else part, flips) for part in parts]


def score(example: Example, predicted: np.ndarray) -> tuple[float, float, float]:
    """In the box around the cell: mean absolute error, SSIM, and the dry mass's relative error.

    A smooth background counts for nothing, as each cell is measured against its surroundings.
    """
    error = predicted - example.phase
    y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in error.shape), indexing="ij")
    terms = np.stack([np.ones_like(y), y, x, y * y, y * x, x * x], axis=-1)
    error = error - terms @ np.linalg.lstsq(terms[example.clear], error[example.clear], 1e-2)[0]
    phase, error = example.phase[example.box].astype(float), (error * example.lit)[example.box]
    ssim = structural_similarity(phase + error, phase, data_range=np.ptp(phase))
    return float(np.abs(error).mean()), float(ssim), float(abs(error.sum()) / np.abs(phase).sum())
