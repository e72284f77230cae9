"""Brush strokes, kept apart from the outlines so that they outlast a new level or volume."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from skimage.transform import resize

ADDED, ERASED = 1, -1
PARTS = CELL, NUCLEUS, INCLUSIONS = "cell", "nucleus", "inclusions"
_KINDS = {"added": ADDED, "erased": ERASED}


@dataclass(frozen=True, eq=False)
class Corrections:
    """`strokes` holds an int8 `(z, y, x)` array for each part: ADDED, ERASED, or 0 if untouched."""

    strokes: dict[str, np.ndarray]
    count: int = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "count", int(sum(map(np.count_nonzero, self.strokes.values()))))

    @classmethod
    def from_record(cls, record: dict[str, Any] | None, shape: tuple[int, ...]) -> Self:
        record, strokes = record or {}, {part: np.zeros(shape, np.int8) for part in PARTS}
        for part, values in strokes.items():
            runs = record if part == CELL else record.get(part, {})
            for name, value in _KINDS.items():
                for start, stop in runs.get(name, ()):
                    values.ravel()[start:stop] = value
        return cls(strokes)

    def record(self) -> dict[str, Any]:
        """The strokes as `[start, stop)` runs of the flattened volume, to save with a result.

        The cell's runs are at the top level, and those of another part are under its name.
        """
        runs = {
            part: {
                name: np.flatnonzero(np.diff(values.ravel() == value, prepend=False, append=False))
                .reshape(-1, 2)
                .tolist()
                for name, value in _KINDS.items()
            }
            for part, values in self.strokes.items()
        }
        return {**runs.pop(CELL), **runs}

    def over(self, outline: np.ndarray, part: str = CELL) -> np.ndarray:
        return np.where(self.strokes[part] == 0, outline, self.strokes[part] == ADDED)

    def painted(self, outline: np.ndarray, mask: np.ndarray, part: str = CELL) -> "Corrections":
        """A copy with the further strokes that turn the corrected `outline` into `mask`."""
        touched = mask != self.over(outline, part)
        strokes = self.strokes[part].copy()
        strokes[touched] = mask[touched].astype(np.int8) - outline[touched]
        return Corrections(self.strokes | {part: strokes})

    def resized(self, shape: tuple[int, ...]) -> "Corrections":
        """The strokes on the grid of another volume, which covers the same field."""
        if shape == self.strokes[CELL].shape:
            return self
        return Corrections(
            {
                part: resize(values, shape, order=0, anti_aliasing=False)
                for part, values in self.strokes.items()
            }
        )
