"""How the rest of the product trains and runs a Mask R-CNN, without importing torch itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress
from napari_holotomo.learning import run
from napari_holotomo.learning.detector.files import Detector, require_extra
from napari_holotomo.learning.detector.instances import Instance
from napari_holotomo.learning.worker import call_once


def detect(
    detector: Detector, fringes: np.ndarray, least_score: float, device: str = "auto"
) -> list[Instance]:
    """The cells on the detector's grid, the surest first."""
    require_extra()
    # The weights may be 170 MB, so the worker gets them only when it lacks them.
    for sent in (None, detector):
        task = partial(_detect, detector.digest, sent, fringes, least_score, device)
        if (found := run.worker.call(task) if run.apart else task()) is not None:
            break
    assert found is not None
    return found


def fit(*arguments: Any, progress: Progress, keep: Callable[[Detector], None]) -> Detector:
    """As `mask_rcnn_training.fit`."""
    task = partial(_fit, *arguments)
    if not run.apart:
        return task(progress=progress, keep=keep)
    last = [0, 1]

    def report(done: int, total: int) -> None:
        last[:] = done, total

    return call_once(task, {"progress": report, "keep": keep}, lambda: progress(*last))


def _detect(*arguments: Any) -> list[Instance] | None:
    from napari_holotomo.learning.detector import network

    return network.detect(*arguments)


def _fit(*arguments: Any, **callbacks: Any) -> Detector:
    from napari_holotomo.learning.detector import training

    return training.fit(*arguments, **callbacks)
