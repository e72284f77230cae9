"""How the rest of the product runs a network, without importing torch itself."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from napari_holotomo.core.progress import Progress
from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.classifier.designs import hidden_layers
from napari_holotomo.learning.classifier.files import Classifier
from napari_holotomo.learning.classifier.mlp import Mlp
from napari_holotomo.learning.detector.files import Detector, require_extra
from napari_holotomo.learning.detector.instances import Instance
from napari_holotomo.learning.worker import Worker

worker = Worker()
# Whether torch runs in the worker. On macOS it can crash beside another library that brings its own
# OpenMP. Elsewhere this turns True once a window has opened, and stays so, as Qt stays loaded.
apart = sys.platform == "darwin"
_windows: set[object] = set()


def keep_apart(window: object) -> None:
    """Run networks in the worker process from now on."""
    global apart
    apart = True
    _windows.add(window)


def release(window: object) -> None:
    """Forget a closed window. The worker stops when the last one has closed."""
    _windows.discard(window)
    if not _windows:
        worker.stop()


def call(
    function: str | Callable[..., Any],
    /,
    *arguments: Any,
    progress: Progress | None = None,
    callbacks: Mapping[str, Callable[..., None]] | None = None,
    **options: Any,
) -> Any:
    """Call a function where torch may run: in a worker process if `apart`, and otherwise here.

    A function whose module imports torch is given by its name below `learning`, such as
    "classifier.training.fit". `progress` and `callbacks` are passed to it as keyword arguments,
    and always run on the caller's thread. Raising from one of them cancels the call.

    A call with `progress` is a long one. It gets a process of its own, so that it does not block
    short calls, and its latest progress is repeated many times a second as a chance to cancel.
    """
    target = partial(_import_and_call, function) if isinstance(function, str) else function
    task = partial(target, *arguments, **options)
    callbacks = dict(callbacks or {})
    if progress is None:
        return worker.call(task, callbacks) if apart else task(**callbacks)
    if not apart:
        return task(progress=progress, **callbacks)
    latest = [0, 0]

    def report(done: int, total: int) -> None:
        latest[:] = done, total
        progress(done, total)

    own_worker = Worker()
    try:
        return own_worker.call(task, callbacks | {"progress": report}, lambda: progress(*latest))
    finally:
        own_worker.stop()


def predict(model: Model, images: np.ndarray, device: str = "auto") -> np.ndarray:
    """The phase of `(frame, y, x)` images, of the kind that the model reads."""
    return call("can.inference.predict", model, images, device)


def score(model: Classifier, patches: np.ndarray) -> np.ndarray:
    """Score `(n, side, side)` patches from 0 to 1. A patch of NaN gets the score NaN.

    The result is `(n, classes)`, or for a yes/no model `(n,)`: the score of yes.
    """
    from scipy.special import softmax

    scores = np.full((len(patches), len(model.classes)), np.nan)
    if (has_image := np.isfinite(patches[:, 0, 0])).any():
        patches = patches if has_image.all() else patches[has_image]
        if hidden_layers(model.architecture):
            logits = Mlp(model).logits(patches)
        else:
            logits = call("classifier.inference.logits", model, patches)
        scores[has_image] = softmax(logits, axis=1)
    return scores[:, 1] if model.is_yes_no else scores


def features(model: Classifier, patches: np.ndarray) -> np.ndarray:
    """An autoencoder's features of `(n, side, side)` patches, as float32 `(n, 512)`."""
    return call("classifier.inference.features", model, patches)


def detect(
    detector: Detector, fringes: np.ndarray, least_score: float, device: str = "auto"
) -> list[Instance]:
    """Find the cells in a frame on the detector's grid, sorted by falling score."""
    require_extra()
    # The weights may be 170 MB, so they are sent only if the worker does not have them yet.
    name = "detector.network.detect"
    found = call(name, detector.digest, None, fringes, least_score, device)
    if found is None:
        found = call(name, detector.digest, detector, fringes, least_score, device)
    return found


def _import_and_call(name: str, /, *arguments: Any, **options: Any) -> Any:
    module, function = name.rsplit(".", 1)
    return getattr(import_module(f"{__package__}.{module}"), function)(*arguments, **options)
