"""Check that a pixel size is plausible for the cells in a picture.

A pixel size that is 40 times too large makes a cell 40 times as wide. Its phase stays the same, so
its refractive index comes out almost equal to the medium's.
"""

import math
from collections.abc import Callable

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.maps import PhaseMaps
from napari_holotomo.holography.cells import measure_cells

SAMPLE_FRAMES = 3
_SMALLEST_CAMERA_PIXEL_UM = 1.5
_WIDEST_CELL_UM = 90.0
_MIN_INDEX_STEP = 0.003  # 1.5% of dry matter, where cells have 10 to 35%
# Flat organisms, and cells that have spread on glass, seem to have as little as 0.0014. They are
# seen with pixels of 1 or 2 µm, so the limit is lower for pixels below this size.
_COARSE_PIXEL_UM = 5.0
_MAX_ABSURD_SHARE = 0.8  # of the objects' summed phase


class PixelSizeError(HolotomoError):
    """The pixel size cannot belong to the picture."""


def check_scale(pixel_um: float | None, sample: Callable[[], PhaseMaps]) -> None:
    """Refuse a recording's pixel size that makes the objects in a `sample` of its maps absurd."""
    if pixel_um is None or pixel_um < _SMALLEST_CAMERA_PIXEL_UM:
        return
    try:
        maps = sample()
    except PixelSizeError:
        raise
    except HolotomoError:  # a bad frame is reported later, when it is used
        return
    if maps.optics.wavelength_nm is None:
        return
    tables = [measure_cells(maps, frame).table for frame in range(len(maps))]
    area_um2, phase_rad, at_edge = (
        np.concatenate([table[name] for table in tables])
        for name in ("area_um2", "mean_phase_rad", "at_edge")
    )
    whole = ~at_edge & (phase_rad > 0)
    area_um2, phase_rad = area_um2[whole], phase_rad[whole]
    width_um = 2 * np.sqrt(area_um2 / math.pi)
    path_um = phase_rad * maps.optics.wavelength_nm * 1e-3 / (2 * math.pi)
    index_step = path_um / (2 / 3 * width_um)  # over the mean thickness of a ball
    least_step = _MIN_INDEX_STEP * min(1, pixel_um / _COARSE_PIXEL_UM)
    absurd = (width_um > _WIDEST_CELL_UM) & (index_step < least_step)
    weight = area_um2 * phase_rad
    if weight[absurd].sum() > _MAX_ABSURD_SHARE * weight.sum():
        raise PixelSizeError(
            f"The pixel size does not fit the picture. At {pixel_um:g} µm, its cells would be "
            f"{np.median(width_um[absurd]):,.0f} µm wide and almost pure water. Is that the "
            "camera's pixel? Give the pixel size at the sample: the camera's pixel divided by "
            f"the magnification, such as {pixel_um / 40:.3g} µm at 40×."
        )
