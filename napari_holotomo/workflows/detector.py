"""A flow video's masks: the built-in detector's, the user's corrections, and a Mask R-CNN's."""

from typing import Any, Self

import numpy as np

from napari_holotomo.core.errors import HolotomoError, about
from napari_holotomo.core.optics import Optics
from napari_holotomo.flow.detection import finder
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.io.recordings.recording import Recording
from napari_holotomo.io.store.masks import Corrections
from napari_holotomo.io.store.places import data_folder
from napari_holotomo.learning.detector.files import Detector, DetectorChoice, load_detector
from napari_holotomo.learning.detector.instances import SURE, Instance, instances_of, labels_of
from napari_holotomo.workflows.kinds.flow import may_flow

_CRUMB_UM2 = 2  # what an eraser leaves behind is no cell


class VideoMasks:
    """Everything is in camera pixels. Use it in `with`, or call `close()`."""

    def __init__(
        self, recording: Recording, optics: Optics | None = None, read_only: bool = False
    ) -> None:
        optics = recording.optics_with(optics)
        with about(recording.path):
            if not may_flow(recording):
                raise HolotomoError(
                    "This is no flow video. Choose holograms in which cells cross the frame."
                )
            (self.pixel_size_um,) = optics.require("Finding cells", "pixel_size_um")
            self.video = FlowVideo(recording.frames, optics)
        self.recording = recording
        self.shape = recording.frames.shape[1], recording.frames.shape[2]
        place = recording.path if recording.files else data_folder() / recording.path.name
        self.corrections = Corrections(place, recording, read_only)
        self._finder: tuple[Any, Any] = None, None

    def labels(self, frame: int) -> np.ndarray:
        """The frame's masks as an image to paint on; `corrections.put` stores it."""
        if (labels := self.corrections.get(frame)) is not None:
            return labels
        return labels_of(self.video.masks(frame) or [], self.shape)

    def cells(self, frame: int) -> list[Instance] | None:
        """The frame's cell masks for training, or None for a bad frame."""
        if (labels := self.corrections.get(frame)) is None:
            return self.video.masks(frame)
        return instances_of(labels, _CRUMB_UM2 / self.pixel_size_um**2)

    def detect(
        self, detector: DetectorChoice, frame: int, least_score: float = SURE
    ) -> list[Instance]:
        """What a Mask R-CNN finds in this frame alone, the surest first."""
        wanted, find = self._finder
        if wanted != (detector, least_score):
            loaded: Detector = load_detector(detector)
            find = finder(loaded, self.shape, self.video.sideband, self.pixel_size_um, least_score)
            self._finder = (detector, least_score), find
        return list(find(np.asarray(self.recording.frames[frame])))

    def close(self) -> None:
        self.corrections.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()


def summary(detector: Detector) -> dict[str, str]:
    """How it was trained and what it scored, in words."""
    training, held, scores = (detector.record[key] for key in ("training", "validation", "scores"))

    def amount(counts: dict[str, int]) -> str:
        return "{cells:,} masks in {frames:,} frames, {corrected_frames:,} corrected".format(
            **counts
        )

    start, steps = training["started_from"], training["steps"]
    where = ", ".join(map(str, held["held_out"]))
    if held["by"] == "frames":
        where = "frames {} to {}".format(*held["held_out"])
    ap = ", ".join(f"{of} {each['ap'] or 0:.3f}" for of, each in scores.items())
    truth = "your corrected" if held["corrected_frames"] == held["frames"] else "the built-in"
    return {
        "Started from": "no weights, with the small network" if start == "none" else start,
        "Trained on": f"{amount(training)}; {steps:,} step{'s' * (steps > 1)}",
        "Held out": f"{where}: {amount(held)}",
        "AP at IoU 0.5": f"{ap}, against {truth} masks",
    }
