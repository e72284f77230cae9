"""Read and validate holograms, in memory or on disk."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.holography.camera import as_recorded, without_stamps
from napari_holotomo.holography.carrier import MIN_SIZE_PX
from napari_holotomo.holography.mosaic import Mosaic, find_mosaic
from napari_holotomo.holography.torn import TornFrames

_NEIGHBOUR_OFFSETS = (0, 1, -1, 2, -2, 3, -3)


class Frames:
    """One image or a stack of them. Anything with a `shape` is read a frame at a time.

    `screened` means that bad frames have been left out already, as in a flow video's crops.
    """

    def __init__(self, source: Any, name: str, screened: bool = False) -> None:
        self.name, self._screened = name, screened
        try:
            source = source if hasattr(source, "shape") else np.asarray(source)
        except ValueError:
            raise HolotomoError(f"The {name}s differ in size. Give frames of one size.") from None
        if np.dtype(source.dtype).kind not in "fiu":
            raise HolotomoError(f"A {name} is a camera image of real numbers, not {source.dtype}.")
        shape = tuple(source.shape)
        if len(shape) not in (2, 3) or 0 in shape or min(shape[-2:]) < MIN_SIZE_PX:
            raise HolotomoError(
                f"The {name} has the shape {shape}. Give grey frames as (y, x) or (frame, y, x), "
                f"at least {MIN_SIZE_PX} pixels a side."
            )
        self._source = source if len(shape) == 3 else np.asarray(source)[None]
        self.shape: tuple[int, int] = shape[-2:]
        self._whole: dict[int, int] = {}
        self._mosaics: list[Mosaic | None] = []  # looked for in the first frame that is read

    def __len__(self) -> int:
        return int(self._source.shape[0])

    def whole_near(self, index: int) -> int:
        """Return `index` or, if that frame is torn, the index of an intact neighbour."""
        if self._screened:
            return index
        if index not in self._whole:
            near = (index + step for step in _NEIGHBOUR_OFFSETS if 0 <= index + step < len(self))
            whole = (i for i in near if not self._torn.is_torn(np.asarray(self._source[i])))
            self._whole[index] = next(whole, index)
        return self._whole[index]

    @cached_property
    def _torn(self) -> TornFrames:
        return TornFrames(self._source)

    def read(self, indices: Sequence[int]) -> np.ndarray:
        """These frames, as `(frame, y, x)`."""
        stack = np.stack([np.asarray(self._source[i]) for i in indices])
        if stack.dtype.kind == "f" and not (finite := np.isfinite(stack).all(axis=(1, 2))).all():
            raise HolotomoError(
                f"Frame {indices[int(np.argmin(finite))]} of the {self.name} holds NaN or "
                "infinite values. Repair that frame or leave it out.",
                status="a frame holds NaN or infinite values",
            )
        stack = as_recorded(stack) if self._screened else without_stamps(as_recorded(stack))
        if not self._mosaics:
            self._mosaics = [find_mosaic(stack[0])]
        mosaic = self._mosaics[0]
        return stack if mosaic is None else np.stack([mosaic.evened(frame) for frame in stack])


def reference_frames(reference: Any, shape: tuple[int, ...]) -> Frames:
    """The frames of a reference for holograms of this `(y, x)` shape."""
    empty = Frames(reference, "reference")
    if empty.shape != tuple(shape):
        raise HolotomoError(
            "The reference is {} × {} pixels and the holograms are {} × {}. Use a reference "
            "from the same camera area.".format(*empty.shape[::-1], *shape[::-1])
        )
    return empty
