"""A refractive-index volume."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.tomography.poses.geometry import ROLL_AXES, rolls


@dataclass(eq=False)
class Tomogram:
    """A cell's refractive index, and how it was reconstructed.

    The readouts need only `ri`, the voxel size and the medium index, so a saved volume measures
    as a fresh one does.

    Attributes
    ----------
    ri
        The refractive index, float32 `(z, y, x)`, on cubic voxels.
    voxel_size_um
        The side of a voxel.
    angles
        Each view's roll about the main axis, in radians. NaN for a declared sphere.
    optics
        Those of the views.
    settings
        A record of how the volume was made and how far it can be trusted, ready for JSON.
    poses
        `(view, 3, 3)` rotations, each from the lab's (x, y, z) to the axes of `ri`. If none are
        given, they are those of a plain roll by `angles`.
    """

    ri: np.ndarray
    voxel_size_um: float
    angles: np.ndarray
    optics: Optics
    settings: dict[str, Any] = field(default_factory=dict)
    poses: np.ndarray = field(default_factory=lambda: np.empty((0, 3, 3)))

    def __post_init__(self) -> None:
        self.ri = np.asarray(self.ri, np.float32)
        self.angles = np.asarray([] if self.angles is None else self.angles, float)
        self.poses = np.asarray(self.poses, float).reshape(-1, 3, 3)
        if not len(self.poses):
            self.poses = rolls(self.angles, ROLL_AXES[self.settings.get("axis", "y")])
        if self.ri.ndim != 3 or min(self.ri.shape) < 2:
            raise HolotomoError(f"The tomogram has the shape {self.ri.shape}, not (z, y, x).")
        if not np.isfinite(self.ri).all():
            raise HolotomoError("The tomogram holds NaN or infinite values. Reconstruct it again.")
        (self.voxel_size_um,) = Optics(pixel_size_um=self.voxel_size_um).require(
            "A tomogram", "pixel_size_um"
        )

    @property
    def resolution_um(self) -> float:
        """The finest period on which two halves of the views agree. NaN if it is not known."""
        return self.settings.get("resolution_um", np.nan)

    @property
    def medium_index(self) -> float:
        return self.optics.require("Measuring a tomogram", "medium_index")[0]
