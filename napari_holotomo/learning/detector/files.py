"""Mask R-CNN model files, and whether the extra that runs them is there. No torch."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.weight_files import ModelKind

FORMAT, FORMAT_VERSION = ModelKind("detector", "detector"), 1
BACKBONES = ("small", "resnet50")
CELL_PX = 24  # across a typical cell, on the grid that a detector is trained on
INSTALL = 'pip install "napari-holotomo[maskrcnn]"'
NO_EXTRA = f"Mask R-CNN needs torchvision, which is not installed. Install it with: {INSTALL}"


def has_extra() -> bool:
    return find_spec("torchvision") is not None


def require_extra() -> None:
    if not has_extra():
        raise HolotomoError(NO_EXTRA)


@dataclass(frozen=True, eq=False)
class Detector:
    """A Mask R-CNN that reads holograms on a grid of `pixel_size_um`.

    `record` says how it was made: its start, its training and its AP.
    """

    weights: dict[str, np.ndarray]
    backbone: str
    pixel_size_um: float
    record: dict[str, Any] = field(default_factory=dict)
    path: Path | None = None

    @cached_property
    def digest(self) -> str:
        """Identifies it in a result's provenance."""
        digest = hashlib.sha256(f"{self.backbone} {self.pixel_size_um!r}".encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].tobytes())
        return digest.hexdigest()[:16]

    @property
    def title(self) -> str:
        return f"{self.path.name if self.path else 'Mask R-CNN'} ({self.digest})"

    def to_bytes(self) -> bytes:
        architecture = {"backbone": self.backbone, "pixel_size_um": self.pixel_size_um}
        record = self.record | {"digest": self.digest, "architecture": architecture}
        return FORMAT.to_bytes(FORMAT_VERSION, self.weights, record)


DetectorChoice = Detector | str | PathLike[str]


def load_detector(detector: DetectorChoice) -> Detector:
    if isinstance(detector, Detector):
        return detector
    if isinstance(found := load_weights(detector), Detector):
        return found
    raise HolotomoError(f"{detector}: {FORMAT.foreign}")


def load_weights(path: str | PathLike[str]) -> Detector | dict[str, np.ndarray]:
    """Our detector, or the bare weights in another program's safetensors file."""
    with FORMAT.reading(path := Path(path), FORMAT_VERSION, bare=True) as (weights, record):
        if not record:
            return weights
        found = Detector(weights, record=record, path=path.absolute(), **record["architecture"])
        if found.backbone not in BACKBONES or record["digest"] != found.digest:
            raise HolotomoError(FORMAT.damaged)
    return found
