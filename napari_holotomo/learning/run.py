"""How the rest of the product runs a network, without importing torch itself."""

import numpy as np

from napari_holotomo.learning.model_files import Model


def predict(model: Model, images: np.ndarray) -> np.ndarray:
    """The phase of `(frame, y, x)` fields or holograms, whichever the model reads."""
    from napari_holotomo.learning import inference

    return inference.predict(model, images)
