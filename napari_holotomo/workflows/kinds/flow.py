"""Detect whether a recording is a flow video."""

import numpy as np

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.workflows.kinds.frames import OFF_AXIS, kind_of

_SHORT_SERIES_FRAMES, _SMALL_FIELD_UM = 400, 50
_LARGEST_FIELD_UM = 120  # no series of one cell is as wide as this both ways
_LARGEST_CELL_UM = 35


def may_flow(recording: Recording) -> bool:
    """Phase maps, and frames with angles, are of one cell; an .rtdc file has an event a frame."""
    video = recording.kind == "holograms" and recording.path.suffix.lower() != ".rtdc"
    return video and recording.angles is None and len(recording) > 2


def is_flow_video(
    recording: Recording, optics: Optics | None = None, progress: Progress = no_progress
) -> bool:
    """Whether cells cross these frames, which must be off-axis holograms."""
    optics = recording.optics_with(optics)
    if not may_flow(recording):
        return False
    (pixel_um,) = optics.require("Following cells", "pixel_size_um")
    field_um = np.array(recording.frames.shape[1:]) * pixel_um
    if field_um.min() > _LARGEST_FIELD_UM:
        return kind_of(recording) == OFF_AXIS
    try:
        video = FlowVideo(recording.frames, optics)
        if video.has_flow:
            return True
    except HolotomoError:  # no fringes, or no steady background, as when a crop follows its cell
        return False
    if len(recording) <= _SHORT_SERIES_FRAMES and field_um.max() <= _SMALL_FIELD_UM:
        return False
    # The quick look can miss cells that are rare or fast.
    far_um = min(_LARGEST_CELL_UM, 0.7 * field_um.min())
    return any(np.hypot(*track.travel_px) * pixel_um > far_um for track in video.cells(progress))
