"""How the rest of the product runs a network, without importing torch itself."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from napari_holotomo.learning.can.files import Model
from napari_holotomo.learning.classifier.designs import hidden_layers
from napari_holotomo.learning.classifier.files import Classifier
from napari_holotomo.learning.classifier.mlp import Mlp
from napari_holotomo.learning.worker import Worker, call_once

worker = Worker()
# Whether torch runs in the worker. On macOS it crashes beside finufft, as each brings its own
# OpenMP. Elsewhere this turns True once a window has opened, and stays so, as Qt stays loaded.
apart = sys.platform == "darwin"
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


def predict(model: Model, images: np.ndarray, device: str = "auto") -> np.ndarray:
    """The phase of `(frame, y, x)` fields or holograms, whichever the model reads."""
    return _call("can.inference.predict", model, images, device)


def score(model: Classifier, patches: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each of `(n, side, side)`, and NaN for a patch that is NaN."""
    from scipy.special import expit

    scores = np.full(len(patches), np.nan)
    if (there := np.isfinite(patches[:, 0, 0])).any():
        patches = patches if there.all() else patches[there]
        if hidden_layers(model.architecture):
            odds = Mlp(model).log_odds(patches)
        else:
            odds = _call("classifier.inference.log_odds", model, patches)
        scores[there] = expit(odds)
    return scores


def features(model: Classifier, patches: np.ndarray) -> np.ndarray:
    """An autoencoder's, float32 `(n, 512)`, for `(n, side, side)`."""
    return _call("classifier.inference.features", model, patches)


def long_call(
    name: str,
    *arguments: Any,
    callbacks: Mapping[str, Callable[..., None]] | None = None,
    waiting: Callable[[], None] = lambda: None,
    **options: Any,
) -> Any:
    """Call a function of this package, such as "classifier.training.fit", wherever torch may run.

    `callbacks` are further keyword arguments. Raising from one, or from `waiting`, cancels it.
    """
    call = partial(_named, name, *arguments, **options)
    return call_once(call, callbacks or {}, waiting) if apart else call(**(callbacks or {}))


def _call(name: str, *arguments: Any) -> np.ndarray:
    call = partial(_named, name, *arguments)
    return worker.call(call) if apart else call()


def _named(name: str, /, *arguments: Any, **options: Any) -> Any:
    module, function = name.rsplit(".", 1)
    return getattr(import_module(f"{__package__}.{module}"), function)(*arguments, **options)
