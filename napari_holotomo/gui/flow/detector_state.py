"""The Mask R-CNN that runs use, its training, and the masks that it learns from."""

from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.gui.flow.masks_state import MasksState
from napari_holotomo.gui.flow.state import FlowState
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.gui.shell.model_places import free_model_path
from napari_holotomo.io.output import bare_name
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.learning.detector import files as detector_files
from napari_holotomo.learning.detector.files import Detector, load_detector
from napari_holotomo.workflows.training.detector import train_detector


class DetectorState:
    """Runs use the options' detector, also for the next file. `trained` is the last one made here.

    Training takes the open video and `others`, and goes on when another file is opened.
    """

    changed = Signal()

    def __init__(self, jobs: Jobs, holograms: HologramState, flow: FlowState) -> None:
        self.choosing = jobs.new()
        self.training = jobs.new("A Mask R-CNN is still being trained.")
        self.masks = MasksState(jobs, holograms, flow)
        self.others: list[Path] = []
        self.start: str | Path = "auto"
        self.corrected_only = False
        self.minutes = 10.0
        self.trained: Detector | None = None
        self._holograms, self._options = holograms, flow.options
        holograms.closed.connect(lambda: self.set_options(others=[]))
        flow.options.detector_wanted.connect(self.choose)

    def obstacle(self) -> str:
        """Why there can be no Mask R-CNN."""
        return (
            "" if detector_files.has_extra() else f"{detector_files.NO_EXTRA}\nThen restart napari."
        )

    def choose(self, path: Path | None) -> None:
        """Load the model now, so that a later change to its file alters no result."""

        def work(_: Progress) -> Detector:
            detector_files.require_extra()
            assert path is not None
            return load_detector(path)

        if path is None:
            self.choosing.cancel()
            self._options.set_detector(None)
        else:
            self.choosing.start(f"Reading {path.name}", work, self._options.set_detector)

    def set_options(self, **options: object) -> None:
        vars(self).update(options)
        self.changed.emit()

    def train(self) -> None:
        recording, optics = self._holograms.recording, self._holograms.optics
        if recording is None:
            return
        if self.masks.save():  # else it would learn from masks other than those on screen
            self.trained = None
            work = self._work(recording, optics)
            self.training.start("Training", work, lambda made: self.set_options(trained=made))

    def use(self) -> None:
        self._options.set_detector(self.trained)

    def _work(self, recording: Recording, optics: Optics) -> Callable[[Progress], Detector]:
        others, start = list(self.others), self.start
        options: dict[str, Any] = {"corrected_only": self.corrected_only, "minutes": self.minutes}

        def work(progress: Progress) -> Detector:
            with ExitStack() as stack:
                # Its own handles, as the window closes its video when another is opened.
                own = copy(recording)
                if recording.files:
                    files = recording.files if recording.path.is_dir() else recording.path
                    own = stack.enter_context(open_recording(files))
                own.optics = optics
                return train_detector(
                    [own, *others],
                    _free_name(recording),
                    start=start,
                    microscope=optics,
                    progress=progress,
                    **options,
                )

        return work


def _free_name(recording: Recording) -> Path:
    video = recording.path.absolute()
    return free_model_path(video if recording.files else None, f"{bare_name(video)}_detector")
