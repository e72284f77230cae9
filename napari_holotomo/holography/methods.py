"""Choose the method that turns holograms into phase, and record that choice."""

import os
from typing import Any

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.can.files import Model, load_model

METHODS = ("classical", "can")
ModelChoice = Model | str | os.PathLike[str] | None


def chosen_model(method: str, model: ModelChoice) -> Model | None:
    """Load the method's model, if it has one.

    A run loads it once, so that a change to the model's file cannot affect the run.
    """
    if method not in METHODS:
        raise HolotomoError(f"There is no method {method!r}. Choose {' or '.join(METHODS)}.")
    if method == "classical" and model is not None:
        raise HolotomoError("A model is for the method 'can'. Choose that, or leave the model out.")
    return load_model(model) if method == "can" else None


def model_record(model: Model | None) -> dict[str, Any]:
    """The model's entry in a result's settings."""
    return {"model": f"{model.name} ({model.digest})"} if model else {}


def model_input(model: ModelChoice) -> dict[str, str | os.PathLike[str]]:
    """The model's entry in a result's input files, if it was given as a file."""
    return {"model": model} if isinstance(model, str | os.PathLike) else {}
