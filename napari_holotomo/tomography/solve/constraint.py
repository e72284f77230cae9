"""RI ≥ medium, where the data allow it, without adding dry mass."""

import numpy as np

from napari_holotomo.core.threads import on_all_cores
from napari_holotomo.tomography.blocks import blocks
from napari_holotomo.tomography.filters import blur, gaussian_matrix, robust_sd, separable

_REACH_PX = 3.0


def typical_contrast(contrast: np.ndarray) -> float:
    """The median over the cell, or 0 if nothing lies above the medium."""
    return _typical(_coarse(contrast))


def dip_below_medium(contrast: np.ndarray) -> float:
    """How far a region truly lies below the medium, as a bubble does; 0 for noise and ringing."""
    return _dip(_coarse(contrast))


def constrain(contrast: np.ndarray) -> str:
    """Lift `contrast` (RI − medium) to zero in place, unless it truly dips; say which it was."""
    coarse = _coarse(contrast)
    if dip := _dip(coarse):
        return f"none: the phase shows a region {dip:.2g} below the medium's RI"
    typical = _typical(coarse)

    # Plain clipping would turn noise and ringing into mass. Each dip is paid for instead by the
    # faint voxels around it, which spares the cell's own RI.
    nearby = [gaussian_matrix(size, _REACH_PX, step=3) for size in contrast.shape]
    payers, parts = np.empty_like(contrast), blocks(contrast.shape)
    on_all_cores(lambda part: np.minimum(contrast[part], 0, out=payers[part]), parts)
    debt = -separable(payers, nearby)
    spared = typical + 100 * float(np.quantile(debt, 0.6))  # in noise, no voxel can be spared

    def find_payers(part: slice) -> None:
        lifted = np.maximum(contrast[part], 0, out=contrast[part])
        faintness = 1 - lifted * np.float32(1 / max(spared, 1e-9))
        np.multiply(np.maximum(faintness, 0.05, out=faintness), lifted, out=payers[part])

    def pay(part: slice) -> None:
        contrast[part] -= np.minimum(payers[part] * shares[part], contrast[part])

    on_all_cores(find_payers, parts)
    shares = np.minimum(debt / (separable(payers, nearby) + 1e-12), 2)
    shares = separable(shares, [(matrix / matrix.sum(axis=0)).T for matrix in nearby])
    on_all_cores(pay, parts)
    return "RI >= medium"


def _coarse(contrast: np.ndarray) -> np.ndarray:
    return blur(contrast, 2.0, step=2)


def _typical(coarse: np.ndarray) -> float:
    highest = float(coarse.max())
    return float(np.median(coarse[coarse >= highest / 4])) if highest > 0 else 0.0


def _dip(coarse: np.ndarray) -> float:
    doubt = 0.2 * _typical(coarse) + 6 * robust_sd(coarse[::2, ::2, ::2])
    return -float(coarse.min()) if -coarse.min() > doubt else 0.0
