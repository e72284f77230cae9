"""Why a cell gets no tomogram."""

from napari_holotomo.core.errors import HolotomoError

TOO_FEW_FRAMES = "too few frames"
BARELY_ROLLS = "barely rolls"
NOT_RIGID = "fits no rigid body"
TOO_FAINT = "too faint to measure"
CUT_OFF = "cut by the edge of the frame"


class RollError(HolotomoError):
    """The views give no volume, though the cell can still be measured in 2D."""
