"""The masks of the frame on screen: those to correct, or those that a Mask R-CNN finds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress, no_progress
from napari_holotomo.gui.flow.state import FlowState
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.learning.detector.instances import Instance, labels_of
from napari_holotomo.workflows.detector import VideoMasks

Mode = Literal["", "correct", "found"]


@dataclass(eq=False)
class FrameMasks:
    """`found` is None for masks that can be corrected."""

    video: VideoMasks
    frame: int
    labels: np.ndarray
    found: list[Instance] | None = None


class MasksState:
    """`shown` is of the frame on screen, or None while that is being read.

    `unsaved` keeps corrections that could not be stored. They are tried again with each new one.
    """

    changed = Signal()

    def __init__(self, jobs: Jobs, holograms: HologramState, flow: FlowState) -> None:
        self.loading, self.saving = jobs.new(), jobs.new()
        jobs.add_unsaved_check(self._unsaved_work)
        self.mode: Mode = ""
        self.video: VideoMasks | None = None
        self.shown: FrameMasks | None = None
        self.unsaved: dict[tuple[VideoMasks, int], np.ndarray] = {}
        self._holograms, self._flow = holograms, flow
        self._opened: object = None
        self._asked: object = None
        flow.changed.connect(self.update)
        self.loading.changed.connect(self._follow_cancel)

    @property
    def corrected(self) -> list[int]:
        return self.video.corrections.frames if self.video else []

    def set_mode(self, mode: Mode) -> None:
        self.mode = mode
        if mode and self._flow.shows_cell:
            self._flow.show_video()
        self.update()

    def paint(self, masks: FrameMasks, labels: np.ndarray) -> None:
        """Store what the user has made of these masks, whichever frame is on screen by now."""
        masks.labels = self.unsaved[masks.video, masks.frame] = labels.copy()
        self.save()

    def accept(self) -> None:
        """Count the frame as corrected, as it is."""
        if self.shown is not None:
            self.paint(self.shown, self.shown.labels)

    def save(self) -> bool:
        try:
            for (video, frame), labels in list(self.unsaved.items()):
                video.corrections.put(frame, labels)
                del self.unsaved[video, frame]
            self.saving.cancel()
        except HolotomoError as error:
            self.saving.fail(f"Your corrections are not saved yet. {error}")
        self.changed.emit()
        return not self.unsaved

    def revert(self) -> None:
        if (shown := self.shown) is not None:
            try:
                shown.video.corrections.remove(shown.frame)
            except HolotomoError as error:
                self.saving.fail(str(error))
                return
            self.unsaved.pop((shown.video, shown.frame), None)
            self._asked = None
            self.update()

    def go_to_corrected(self) -> None:
        """Go to the next corrected frame. After the last one, go to the first."""
        if frames := self.corrected:
            later = (frame for frame in frames if frame > self._holograms.frame)
            self._flow.frame_wanted.emit(next(later, frames[0]))

    def _unsaved_work(self) -> str:
        return "Some of your corrections to the masks could not be saved." if self.unsaved else ""

    def _follow_cancel(self) -> None:
        if self.mode and self.shown is None and not (self.loading.doing or self.loading.error):
            self.set_mode("")

    def update(self) -> None:
        recording, optics = opened = self._holograms.recording, self._holograms.optics
        if opened != self._opened:
            self._opened, self.video, self.mode = opened, None, ""
        detector = self._flow.options.detector if self.mode == "found" else None
        if self.mode == "found" and detector is None:
            self.mode = ""
        frame, video = self._holograms.frame, self.video
        if (asked := self.mode and (self.mode, frame, detector)) == self._asked:
            return
        self._asked = asked

        def work(progress: Progress) -> FrameMasks:
            assert recording is not None
            own = video or VideoMasks(recording, optics)
            if detector is not None:
                found = own.detect(detector, frame)
                return FrameMasks(own, frame, labels_of(found, own.shape), found)
            unsaved = self.unsaved.get((own, frame))
            return FrameMasks(own, frame, own.labels(frame) if unsaved is None else unsaved)

        def done(shown: FrameMasks) -> None:
            self.video, self.shown = shown.video, shown
            self.changed.emit()

        if self.mode == "correct" and video is not None and video.video.masks_are_quick(frame):
            done(work(no_progress))  # at once, so that the brush never meets another frame's masks
            self.loading.cancel()
            return
        self.shown = None
        if self.mode:
            self.loading.start("Finding the cells", work, done)
        else:
            self.loading.cancel()
        self.changed.emit()
