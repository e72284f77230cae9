"""Store a tiny classifier of three classes, in today's version of the format.

python -m tests.stored.make_classifier
"""

from pathlib import Path

import numpy as np

from napari_holotomo.learning.classifier.files import FORMAT_VERSION, Classifier, Preprocessing

if __name__ == "__main__":
    weights = {
        "1.weight": np.full((1, 64), 1 / 64, np.float32),
        "1.bias": np.zeros(1, np.float32),
        "3.weight": np.array([[0], [1], [-1]], np.float32),
        "3.bias": np.zeros(3, np.float32),
    }
    patch, classes = Preprocessing("brightfield", 8, 0.68), ("red cell", "lymphocyte", "debris")
    model = Classifier(weights, "mlp-1", patch, {}, 2.0, 1.5, [0.0, -1.0, 0.5], classes=classes)
    path = Path(__file__).parent / f"classifiers/version_{FORMAT_VERSION}.safetensors"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.to_bytes())
