"""Classifier files: safetensors, with a record of what they are. Reading them needs no torch."""

import hashlib
import json
import math
from dataclasses import asdict, dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.learning.classifier.designs import DESIGNS, hidden_layers
from napari_holotomo.learning.weight_files import NEWER, ModelKind

FORMAT, FORMAT_VERSION = ModelKind("classifier", "classifier"), 2
YES_NO = "no", "yes"
KINDS = {
    "brightfield": "bright-field images",
    "hologram": "raw off-axis holograms",
    "in-line hologram": "raw in-line holograms",
    "in-line amplitude": "focused in-line amplitudes",
    "phase": "phase maps",
    "refractive index": "refractive-index slices",
}
BUNDLED = {"doublets": Path(__file__).with_name("bundled_doublets.safetensors")}


@dataclass(frozen=True)
class Preprocessing:
    """How an event becomes the square patch that a network reads.

    `pixel_size_um` is the patch's. Where the training files stated none, it is None, and a patch's
    pixel is `step_px` of the camera's. `channel` is preferred among several of one `kind`. A
    hologram that is `demodulated` is read as the shift of its fringes, in radians.
    """

    kind: str
    side_px: int
    pixel_size_um: float | None
    masked: bool = False
    step_px: float = 1.0
    channel: str | None = None
    demodulated: bool = False

    @property
    def is_intensity(self) -> bool:
        """Light is divided by its background. Phase and refractive index are never rescaled."""
        return self.kind not in ("phase", "refractive index") and not self.demodulated

    @property
    def has_fringes(self) -> bool:
        return self.kind == "hologram" and not self.demodulated


@dataclass(frozen=True, eq=False)
class Classifier:
    """The scores of the `classes` are the softmax of `slope * network(gain * patch) + offsets`.

    `offset` has a number for each class, or one number for the second of two classes.
    `record` says how it was made: its task, training, validation and the events it learnt from.
    """

    weights: dict[str, np.ndarray]
    architecture: str
    preprocessing: Preprocessing
    record: dict[str, Any] = field(default_factory=dict)
    gain: float = 1.0
    slope: float = 1.0
    offset: float | list[float] = 0.0
    name: str = ""
    classes: tuple[str, ...] = YES_NO

    @property
    def is_yes_no(self) -> bool:
        return self.classes == YES_NO

    @property
    def offsets(self) -> np.ndarray:
        return np.array(self.offset if isinstance(self.offset, list) else [0, self.offset], float)

    @cached_property
    def digest(self) -> str:
        """Identifies all that decides a score."""
        p = self.preprocessing
        scaling = [self.gain, self.slope, *np.ravel(self.offset)]
        numbers = [*scaling, p.side_px, p.pixel_size_um or 0, p.step_px]
        digest = hashlib.sha256(f"{self.architecture} {p.kind}".encode())
        digest.update(np.array([*numbers, p.masked, p.demodulated], "<f8").tobytes())
        if not self.is_yes_no:
            digest.update(json.dumps(self.classes).encode())
        for name in sorted(self.weights):
            values = self.weights[name]
            digest.update(f"{name} {values.shape}".encode() + values.tobytes())
        return digest.hexdigest()[:16]

    def to_bytes(self) -> bytes:
        header = {
            "digest": self.digest,
            "architecture": self.architecture,
            "classes": self.classes,
            "preprocessing": asdict(self.preprocessing),
            "scaling": {"gain": self.gain, "slope": self.slope, "offset": self.offset},
            "record": self.record,
        }
        return FORMAT.to_bytes(FORMAT_VERSION, self.weights, header)


ClassifierLike = Classifier | str | PathLike[str]


def load_classifier(model: ClassifierLike) -> Classifier:
    """Read a classifier from its file. Nothing in the file is ever run.

    Parameters
    ----------
    model : Classifier, str or path
        The file. "doublets" names the bundled model, unless a file has that name. A `Classifier` is
        returned as it is.

    Returns
    -------
    Classifier
        It has its `classes`, and a `record` of its task, training and validation figures.

    Raises
    ------
    HolotomoError
        If the file is missing, damaged, of another kind, or from a newer version of the plugin.
    """
    if isinstance(model, Classifier):
        return model
    path = Path(model) if Path(model).is_file() else BUNDLED.get(str(model), Path(model))
    with FORMAT.reading(path, FORMAT_VERSION) as (weights, header):
        architecture, patch = header["architecture"], Preprocessing(**header["preprocessing"])
        if not (architecture in DESIGNS or hidden_layers(architecture)):
            raise HolotomoError(NEWER)
        record, scaling = dict(header["record"]), header["scaling"]
        classes = tuple(map(str, header.get("classes", YES_NO)))  # version 1 had only these
        read = Classifier(
            weights, architecture, patch, record, name=path.name, classes=classes, **scaling
        )
        if not _is_sound(read) or header["digest"] != read.digest:
            raise HolotomoError(FORMAT.damaged)
    return read


def _is_sound(model: Classifier) -> bool:
    patch = model.preprocessing
    return (
        patch.kind in KINDS
        and patch.side_px in range(8, 513)
        and all(0 < size < math.inf for size in (patch.pixel_size_um or 1, patch.step_px))
        and all(map(math.isfinite, (model.gain, model.slope, *model.offsets)))
        and len(model.offsets) == len(model.classes) > 1
        and all(np.isfinite(values).all() for values in model.weights.values())
    )
