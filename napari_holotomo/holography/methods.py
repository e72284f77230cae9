"""Choosing how holograms become phase, and recording that choice."""

import os
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.can.files import Model, load_model

METHODS = ("classical", "can")
ModelChoice = Model | str | os.PathLike[str] | None


def chosen_model(method: str, model: ModelChoice) -> Model | None:
    """Loaded once, so that a whole run uses one model whatever happens to its file."""
    if method not in METHODS:
        raise HolotomoError(f"There is no method {method!r}. Choose {' or '.join(METHODS)}.")
    if method == "classical" and model is not None:
        raise HolotomoError("A model is for the method 'can'. Choose that, or leave the model out.")
    return load_model(model) if method == "can" else None


def model_record(model: Model | None) -> dict[str, Any]:
    return {"model": f"{model.name} ({model.digest})"} if model else {}


def model_input(model: ModelChoice) -> dict[str, str | os.PathLike[str]]:
    return {"model": model} if isinstance(model, str | os.PathLike) else {}
