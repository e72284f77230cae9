"""CAN model files: safetensors, with a record of what they are. Reading them needs no torch."""

import hashlib
from dataclasses import dataclass, field
from functools import cache, cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.weight_files import ModelKind

FORMAT, FORMAT_VERSION = ModelKind("can", "CAN model"), 2
BUNDLED = Path(__file__).with_name("bundled_can.safetensors")
_PUBLISHED = (1, 2, 4, 8, 16, 32, 1)
DILATIONS = {"hologram": _PUBLISHED, "field": _PUBLISHED, "phase": (1, 2, 4, 8, 1, 2, 1)}
INPUT_CHANNELS = {"hologram": 1, "field": 5, "phase": 32}
SCALES = 4  # of the detail in which a network that reads the phase looks for noise
SIZES_PX = range(32, 2049)


@dataclass(frozen=True, eq=False)
class Model:
    """A network's weights.

    The bundled one `reads` the measured "phase", and that of release 0.1.0 the complex "field".
    One that reads the raw "hologram" takes it resized to `size_px`.
    `record` says how it was made: its optics, its training and its scores.
    """

    weights: dict[str, np.ndarray]
    reads: str
    width: int
    size_px: int | None = None
    record: dict[str, Any] = field(default_factory=dict)
    name: str = ""

    @cached_property
    def digest(self) -> str:
        """Identifies the weights in a result's provenance."""
        parts = (self.weights[name].tobytes() for name in sorted(self.weights))
        return hashlib.sha256(b"".join(parts)).hexdigest()[:16]

    def to_bytes(self) -> bytes:
        architecture = {"reads": self.reads, "width": self.width, "size_px": self.size_px}
        record = self.record | {"digest": self.digest, "architecture": architecture}
        return FORMAT.to_bytes(FORMAT_VERSION, self.weights, record)


def load_model(model: "Model | str | PathLike[str] | None") -> Model:
    """The model in a file; with None, the bundled one."""
    if isinstance(model, Model):
        return model
    return _bundled() if model is None else _read(Path(model))


@cache
def _bundled() -> Model:
    return _read(BUNDLED)


def _read(path: Path) -> Model:
    with FORMAT.reading(path, FORMAT_VERSION) as (weights, record):
        model = Model(weights, record=record, name=path.name, **record["architecture"])
        if not _is_sound(model) or record["digest"] != model.digest:
            raise HolotomoError(FORMAT.damaged)
    return model


def _is_sound(model: Model) -> bool:
    return (
        {name: values.shape for name, values in model.weights.items()} == _shapes(model)
        and all(np.isfinite(values).all() for values in model.weights.values())
        and (model.size_px in SIZES_PX if model.reads == "hologram" else model.size_px is None)
    )


def _shapes(model: Model) -> dict[str, tuple[int, ...]]:
    width, outputs = model.width, 4 * (1 + SCALES) if model.reads == "phase" else 1
    shapes = {"last.weight": (outputs, width, 1, 1), "last.bias": (outputs,)}
    if model.reads == "field":
        shapes |= {"gate.weight": (1, width, 3, 3), "gate.bias": (1,)}
    for i in range(len(DILATIONS[model.reads])):
        shapes[f"layers.{i}.weight"] = (width, width if i else INPUT_CHANNELS[model.reads], 3, 3)
        shapes[f"layers.{i}.bias"] = (width,)
        if model.reads != "phase":
            for name in ("weight", "bias", "running_mean", "running_var"):
                shapes[f"norms.{i}.norm.{name}"] = (width,)
            for name in ("plain", "normed", "norm.num_batches_tracked"):
                shapes[f"norms.{i}.{name}"] = ()
    return shapes
