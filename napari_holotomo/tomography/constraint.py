"""RI ≥ medium, where the data allow it, without adding dry mass."""

import numpy as np

from napari_holotomo.tomography.filters import blur, gaussian_matrix, robust_sd, separable

_REACH_PX = 3.0


def constrain(contrast: np.ndarray) -> str:
    """Lift `contrast` (RI − medium) to zero in place, unless it truly dips; say which it was."""
    coarse = blur(contrast, 2.0, step=2)
    highest, lowest = float(coarse.max()), float(coarse.min())
    typical = float(np.median(coarse[coarse >= highest / 4])) if highest > 0 else 0.0
    if -lowest > 0.2 * typical + 6 * robust_sd(coarse[::2, ::2, ::2]):
        return f"none: the phase shows a region {-lowest:.2g} below the medium's RI"

    # Plain clipping would turn noise and ringing into mass. Each dip is paid for instead by the
    # positive voxels around it, in proportion to their values.
    nearby = [gaussian_matrix(size, _REACH_PX, step=3) for size in contrast.shape]
    debt = -separable(np.minimum(contrast, 0), nearby)
    np.maximum(contrast, 0, out=contrast)
    share = np.minimum(debt / (separable(contrast, nearby) + 1e-12), 2)
    share = separable(share, [(matrix / matrix.sum(axis=0)).T for matrix in nearby])
    contrast *= np.maximum(1 - share, 0, out=share)
    return "RI >= medium"
