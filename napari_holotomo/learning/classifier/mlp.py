"""An MLP in NumPy alone: for one event, a call into torch costs more than the arithmetic."""

import math

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.classifier.designs import hidden_layers
from napari_holotomo.learning.classifier.files import FORMAT, Classifier


class Mlp:
    """Call it with one `(side, side)` patch for the last class's score: that of yes."""

    def __init__(self, model: Classifier) -> None:
        widths = [
            model.preprocessing.side_px**2,
            *hidden_layers(model.architecture),
            len(model.classes),
        ]
        layers = []
        for i, shape in enumerate(zip(widths[1:], widths, strict=False)):
            weight, bias = (model.weights.get(f"{2 * i + 1}.{part}") for part in ("weight", "bias"))
            if weight is None or bias is None or (weight.shape, bias.shape) != (shape, shape[:1]):
                raise HolotomoError(f"{model.name}: {FORMAT.damaged}")
            gain = 1 if i else model.gain
            layers.append((np.array(weight.T * gain, np.float32, order="C"), bias))
        *self._hidden, (weight, bias) = layers
        self._last, self._bias = weight * model.slope, bias * model.slope + model.offsets

    def __call__(self, patch: np.ndarray) -> float:
        logits = self._through(patch.ravel())
        return math.exp(logits[-1] - np.logaddexp.reduce(logits))

    def logits(self, patches: np.ndarray) -> np.ndarray:
        return self._through(patches.reshape(len(patches), -1))

    def _through(self, values: np.ndarray) -> np.ndarray:
        for weight, bias in self._hidden:
            values = values @ weight
            values += bias
            np.maximum(values, 0, out=values)
        return values @ self._last + self._bias
