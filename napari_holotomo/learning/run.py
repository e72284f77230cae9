"""How the rest of the product runs a network, without importing torch itself."""

from functools import partial

import numpy as np

from napari_holotomo.learning.model_files import Model
from napari_holotomo.learning.worker import Worker

worker = Worker()
apart = False  # stays True once a window has opened, as Qt stays loaded
_windows: set[object] = set()


def keep_apart(window: object) -> None:
    """Run networks in the worker process from now on."""
    global apart
    apart = True
    _windows.add(window)


def release(window: object) -> None:
    """The worker ends with the last window."""
    _windows.discard(window)
    if not _windows:
        worker.stop()


def predict(model: Model, images: np.ndarray) -> np.ndarray:
    """The phase of `(frame, y, x)` fields or holograms, whichever the model reads."""
    if apart:
        return worker.call(partial(_predict, model, images))
    return _predict(model, images)


def _predict(model: Model, images: np.ndarray) -> np.ndarray:
    from napari_holotomo.learning import inference

    return inference.predict(model, images)
