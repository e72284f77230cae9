"""A 3D array in a file, and whether its values are refractive indices."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.io.recordings.frames import MIN_FRAME_SIDE, check_loadable
from napari_holotomo.io.recordings.stated import Sides

_FACTORS = (1, 1_000, 10_000, 100_000)  # by which instruments multiply the RI
_MEDIA = (1.28, 1.6)  # from just below water to immersion oil
_SAMPLE_SIZE = 100_000


@dataclass
class Stack:
    """One volume, or one for each time point.

    `read(time_point)` gives the stored values as `(z, y, x)`, and `sample()` gives a few planes.
    """

    name: str
    shape: tuple[int, ...]
    read: Callable[[int], np.ndarray]
    sample: Callable[[], np.ndarray]
    sides_um: Sides = (None, None, None)
    optics: Optics = field(default_factory=Optics)
    time_points: int = 1


def array_stack(name: str, array: Any, axes: str = "") -> Stack | None:
    """An array whose axes are `axes`, or else ([t,] z, y, x). None if it is no volume."""
    shape = tuple(array.shape or ())
    kept = [axis for axis, size in enumerate(shape) if size > 1]
    if len(kept) not in (3, 4) or array.dtype.kind not in "uifc":
        return None
    order = "".join(axes[axis] for axis in kept) if len(axes) == len(shape) else ""
    if sorted(order) != sorted(wanted := "tzyx"[-len(kept) :]):
        order = wanted
    sizes = {letter: shape[axis] for letter, axis in zip(order, kept, strict=True)}
    if min(sizes[letter] for letter in "zyx") < MIN_FRAME_SIDE:
        return None

    def part(index: int) -> np.ndarray:
        check_loadable(shape[kept[0] + 1 :], array.dtype)
        return np.asarray(array[(0,) * kept[0] + (index,)])

    def read(time_point: int) -> np.ndarray:
        if order[0] == "t":
            return part(time_point).squeeze().transpose([order[1:].index(a) for a in "zyx"])
        check_loadable(shape, np.float32)
        whole = np.asarray(array[()]).squeeze().transpose([order.index(a) for a in wanted])
        return whole[time_point] if "t" in order else whole

    def sample() -> np.ndarray:
        return np.stack([part(index) for index in (0, shape[kept[0]] // 2)])

    return Stack(name, tuple(sizes[a] for a in "zyx"), read, sample, time_points=sizes.get("t", 1))


def ri_factor(values: np.ndarray, most_spread: float) -> int | None:
    """What the RI was multiplied by to give these values, or None if they are something else.

    The lowest values of a tomogram are its medium, which is far more even than a camera's image.
    """
    values = np.real(values).ravel()
    values = values[:: 1 + values.size // _SAMPLE_SIZE].astype(float)
    values = values[np.isfinite(values) & (values != 0)]  # both stand for "no data"
    if not values.size:
        return None
    for factor in _FACTORS:
        low, medium, high = np.percentile(values, (5, 20, 99.9)) / factor
        if _MEDIA[0] < medium < _MEDIA[1] and medium - low < most_spread and high < 2:
            return factor
    return None
