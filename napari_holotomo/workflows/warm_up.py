"""Compile the loops of tomography before the user asks for a tomogram."""

import numpy as np

from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.simulate import phantoms
from napari_holotomo.simulate.fields import diffracted_maps
from napari_holotomo.tomography.reconstruct import reconstruct_tomogram

_is_warm = False


def warm_up_tomography(progress: Progress = no_progress) -> None:
    """Reconstruct a tiny cell, once in a process. After an installation this takes seconds."""
    global _is_warm
    if not _is_warm:
        angles = np.linspace(0, 2 * np.pi, 20, endpoint=False)
        maps = diffracted_maps(phantoms.distorted_cell(), Optics(532, 0.6, 1.335), (32, 32), angles)
        reconstruct_tomogram(maps, travel=angles, device="cpu", progress=progress)
        _is_warm = True
