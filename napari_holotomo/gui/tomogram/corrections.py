"""Brush strokes, kept apart from the outline so that they outlast a new level or volume."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from skimage.transform import resize

ADDED, ERASED = 1, -1


@dataclass(frozen=True, eq=False)
class Corrections:
    """`strokes` is int8 `(z, y, x)`: ADDED, ERASED, or 0 where the level decides."""

    strokes: np.ndarray
    count: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", int(np.count_nonzero(self.strokes)))

    @classmethod
    def from_record(cls, record: dict[str, Any] | None, shape: tuple[int, ...]) -> Self:
        strokes = np.zeros(shape, np.int8)
        for name, value in (("added", ADDED), ("erased", ERASED)):
            for start, stop in (record or {}).get(name, ()):
                strokes.ravel()[start:stop] = value
        return cls(strokes)

    def record(self) -> dict[str, Any]:
        """The strokes as `[start, stop)` runs of the flattened volume, to save with a result."""
        return {
            name: np.flatnonzero(np.diff(self.strokes.ravel() == value, prepend=0, append=0))
            .reshape(-1, 2)
            .tolist()
            for name, value in (("added", ADDED), ("erased", ERASED))
        }

    def over(self, outline: np.ndarray) -> np.ndarray:
        return np.where(self.strokes == 0, outline, self.strokes == ADDED)

    def painted(self, outline: np.ndarray, mask: np.ndarray) -> "Corrections":
        """A copy with the further strokes that turn the corrected `outline` into `mask`."""
        touched = mask != self.over(outline)
        strokes = self.strokes.copy()
        strokes[touched] = mask[touched].astype(np.int8) - outline[touched]
        return Corrections(strokes)

    def resized(self, shape: tuple[int, ...]) -> "Corrections":
        """The strokes on the grid of another volume, which covers the same field."""
        if shape == self.strokes.shape:
            return self
        return Corrections(resize(self.strokes, shape, order=0, anti_aliasing=False))
