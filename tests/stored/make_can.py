"""Store a tiny CAN with random weights, and its output, in today's version of the format.

python -m tests.stored.make_can
"""

from pathlib import Path

import numpy as np

from napari_holotomo.learning.can import inference
from napari_holotomo.learning.can.denoiser import DenoisingCAN
from napari_holotomo.learning.can.files import FORMAT_VERSION, Model

PHASE = np.sin(np.arange(16 * 16, dtype=np.float32) ** 2).reshape(1, 16, 16) / 10
IMAGES = (1 + 1j * PHASE).astype(np.complex64)  # the amplitude, and the phase as the imaginary part

if __name__ == "__main__":
    rng, tensors = np.random.default_rng(0), DenoisingCAN(2).state_dict()
    weights = {name: rng.normal(0, 0.3, each.shape).astype("f4") for name, each in tensors.items()}
    model, stem = (
        Model(weights, "phase", 2),
        Path(__file__).parent / f"cans/version_{FORMAT_VERSION}",
    )
    stem.with_suffix(".safetensors").write_bytes(model.to_bytes())
    np.save(stem.with_suffix(".npy"), inference.predict(model, IMAGES))
