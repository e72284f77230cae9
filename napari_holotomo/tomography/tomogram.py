"""A refractive-index volume."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics


@dataclass(eq=False)
class Tomogram:
    """`ri` is float32 `(z, y, x)` on cubic voxels; `angles` are the views', in radians.

    `settings` is a JSON-ready record of how the volume was made. The readouts need only `ri`,
    the voxel size and the medium index, so a saved volume measures as a fresh one does.
    """

    ri: np.ndarray
    voxel_size_um: float
    angles: np.ndarray
    optics: Optics
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.ri = np.asarray(self.ri, np.float32)
        self.angles = np.asarray([] if self.angles is None else self.angles, float)
        if self.ri.ndim != 3 or min(self.ri.shape) < 2:
            raise HolotomoError(f"The tomogram has the shape {self.ri.shape}, not (z, y, x).")
        if not np.isfinite(self.ri).all():
            raise HolotomoError("The tomogram holds NaN or infinite values. Reconstruct it again.")
        (self.voxel_size_um,) = Optics(pixel_size_um=self.voxel_size_um).require(
            "A tomogram", "pixel_size_um"
        )

    @property
    def medium_index(self) -> float:
        return self.optics.require("Measuring a tomogram", "medium_index")[0]
