"""The outlines of the frame on screen, and the user's corrections to them."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.core.progress import Progress
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.workflows.outlines import CorrectedOutlines, GivenOutlines
from napari_holotomo.workflows.phase import PhaseSource


@dataclass(frozen=True, eq=False)
class FrameOutlines:
    """A frame's outlines as they were found or read. Editing them does not make a new one."""

    path: Path
    corrections: CorrectedOutlines
    frame: int
    labels: np.ndarray


class OutlinesState:
    """`tool` is what the mouse does on the outlines, such as "paint", or "" for nothing."""

    changed = Signal()
    stored = Signal(Path)  # the outlines of this recording have changed
    edited = Signal()  # on the canvas, which therefore has them already
    replaced = Signal()
    undo_wanted = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.reading, self.saving = jobs.new(), jobs.new()
        self.shown: FrameOutlines | None = None
        self.tool = ""
        self._unsaved: set[CorrectedOutlines] = set()
        jobs.add_unsaved_check(
            lambda: "Some corrected outlines could not be saved." if self._unsaved else ""
        )

    @property
    def is_corrected(self) -> bool:
        return self.shown is not None and self.shown.frame in self.shown.corrections.frames

    def set_tool(self, tool: str) -> None:
        if tool != self.tool:
            self.tool = tool
            self.changed.emit()

    def edit(self, outlines: FrameOutlines, labels: np.ndarray) -> None:
        """Store what the user has made of these outlines, whichever frame is on screen by now."""
        self._store(outlines, {outlines.frame: labels})
        self.edited.emit()

    def revert(self) -> None:
        """Go back to the automatic outlines in the frame on screen."""
        if (shown := self.shown) is not None:
            try:
                shown.corrections.remove(shown.frame)
            except HolotomoError as error:
                self.saving.fail(str(error))
            else:
                self.stored.emit(shown.path)
                self.replaced.emit()

    def take(self, masks: Any, source: PhaseSource) -> None:
        """Use a mask file or an array. A single mask is for the frame on screen."""
        if (shown := self.shown) is None:
            return

        def work(progress: Progress) -> dict[int, np.ndarray]:
            given = GivenOutlines(masks, source)
            by_frame: dict[int, np.ndarray] = {}
            for frame in range(len(given)) if len(given) > 1 else [shown.frame]:
                progress(len(by_frame), len(given))
                labels = given.get(frame, source.map_shape)
                by_frame[frame] = labels.astype(np.min_scalar_type(labels.max()))
            return by_frame

        def done(by_frame: dict[int, np.ndarray]) -> None:
            self._store(shown, by_frame)
            self.replaced.emit()

        self.reading.start("Reading the outlines", work, done)

    def _store(self, outlines: FrameOutlines, by_frame: Mapping[int, np.ndarray]) -> None:
        self._unsaved.add(outlines.corrections)
        try:
            outlines.corrections.put(by_frame)
            self._unsaved.discard(outlines.corrections)
            self.saving.cancel()
        except HolotomoError as error:
            self.saving.fail(f"Your outlines are not saved yet. {error}")
        self.stored.emit(outlines.path)
