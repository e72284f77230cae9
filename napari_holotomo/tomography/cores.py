"""Share independent parts of the work among the processor's cores."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

from napari_holotomo.core.arrays import Array, namespace
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.learning.device import CPU, Device

CORES = min(os.cpu_count() or 1, 8)
_HELPERS = ThreadPoolExecutor(max(CORES - 1, 1))  # they stay, as starting threads takes long
_BLOCK_VALUES = 80_000  # stay in a core's own cache, with the arrays that are made from them
Item = TypeVar("Item")
Result = TypeVar("Result")


def on_all_cores(
    work: Callable[[Item], Result], items: Sequence[Item], progress: Progress = no_progress
) -> list[Result]:
    """This thread takes one item after another, and so do the helper threads that are free.

    It never waits for a busy one, so several cells can be in work at once, and `work` may itself
    call this function. If items fail, the error of the first is raised.
    """
    waiting = deque(enumerate(items))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def take_items(report: Progress) -> None:
        while not errors:
            try:
                index, item = waiting.popleft()
            except IndexError:
                return
            try:
                results[index] = work(item)
                report(len(results), len(items))
            except BaseException as error:
                errors[index] = error

    asked = [_HELPERS.submit(take_items, no_progress) for _ in range(min(CORES, len(items)) - 1)]
    take_items(progress)
    wait([helper for helper in asked if not helper.cancel()])
    if errors:
        raise errors[min(errors)]
    return [results.pop(index) for index in range(len(items))]


def blocks(shape: tuple[int, ...], device: Device = CPU) -> list[slice]:
    """Split a stack of images into parts that fit in the cache. A graphics card takes it whole."""
    count, height, width = shape
    size = max(1, _BLOCK_VALUES // (height * width)) if device.is_numpy else count
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_blocks(work: Callable[[slice], Array], stack: Array, device: Device = CPU) -> Array:
    """Call `work` for each of the stack's `blocks`, on all cores, and join the results."""
    results = on_all_cores(work, blocks(stack.shape, device))
    return results[0] if len(results) == 1 else namespace(results[0]).concat(results)
