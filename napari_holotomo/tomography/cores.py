"""Share independent parts of the work among the processor's cores."""

import os
from collections.abc import Callable, Sequence
from typing import TypeVar

from napari_holotomo.core.arrays import Array, namespace
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.core.threads import thread_pool
from napari_holotomo.learning.device import CPU, Device

CORES = min(os.cpu_count() or 1, 8)
_BLOCK_VALUES = 80_000  # stay in a core's own cache, with the arrays that are made from them
Item = TypeVar("Item")
Result = TypeVar("Result")


def on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress = no_progress
) -> list[Result]:
    if len(items) == 1:
        return [work(items[0])]
    results = []
    with thread_pool(CORES) as pool:
        for result in pool.map(work, items):
            results.append(result)
            progress(len(results), len(items))
    return results


def blocks(shape: tuple[int, ...], device: Device = CPU) -> list[slice]:
    """Split a stack of images into parts that fit in the cache. A graphics card takes it whole."""
    count, height, width = shape
    size = max(1, _BLOCK_VALUES // (height * width)) if device.is_numpy else count
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_blocks(work: Callable[[slice], Array], stack: Array, device: Device = CPU) -> Array:
    """Call `work` for each of the stack's `blocks`, on all cores, and join the results."""
    results = on_all_cores(work, blocks(stack.shape, device))
    return results[0] if len(results) == 1 else namespace(results[0]).concat(results)
