"""dclab's reader of .tdms measurements, with their video decoded in this process.

dclab would start an FFmpeg program for each jump in the video. The pipes to that program are not
closed if it has already reached the video's end.
"""

from pathlib import Path
from typing import Any

import numpy as np

from napari_holotomo.io.reading import reading
from napari_holotomo.io.recordings.frames import Source
from napari_holotomo.io.recordings.video import video_frames
from napari_holotomo.io.rtdc.library import RTDC_TDMS, ImageMap


class Local_TDMS(RTDC_TDMS):  # dclab takes the format's name from the end of the class's
    def __init__(self, path: Path) -> None:
        self._video: Source | None = None
        self._closed = False
        try:
            super().__init__(path)
        except BaseException:
            self._close_video()
            raise

    def __contains__(self, feature: str) -> bool:
        # dclab asks this before it first reads the video, which it does in its `__init__`.
        images = self._events.get("image")
        if isinstance(getattr(images, "_image_data", None), ImageMap):
            self._video = Source(images.video_file, watched=False)
            with reading(self._video.path):
                images._image_data = video_frames(self._video, _red_channel)
        return bool(super().__contains__(feature))

    def close(self) -> None:
        if not self._closed:  # dclab's fails the second time
            self._closed = True
            self._close_video()
            super().close()

    def _close_video(self) -> None:
        if self._video is not None:
            self._video.close()


def _red_channel(frame: Any) -> np.ndarray:
    """The grey levels that dclab itself gives."""
    return frame.to_ndarray(format="rgb24")[..., 0]
