"""Work on a stack of images in parts that fit in the processor's cache."""

from collections.abc import Callable

from napari_holotomo.core.arrays import Array, namespace
from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.learning.device import CPU, Device

_BLOCK_VALUES = 80_000  # stay in a core's own cache, with the arrays that are made from them


def blocks(shape: tuple[int, ...], device: Device = CPU) -> list[slice]:
    """Split a stack of images into parts that fit in the cache. A graphics card takes it whole."""
    count, height, width = shape
    size = max(1, _BLOCK_VALUES // (height * width)) if device.is_numpy else count
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_blocks(work: Callable[[slice], Array], stack: Array, device: Device = CPU) -> Array:
    """Call `work` for each of the stack's `blocks`, on all cores, and join the results."""
    results = on_all_cores(work, blocks(stack.shape, device))
    return results[0] if len(results) == 1 else namespace(results[0]).concat(results)
