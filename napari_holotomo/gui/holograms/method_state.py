"""Which method makes the phase, for which frames, and where the CAN fell back."""

from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.learning.can.files import Model, load_model
from napari_holotomo.workflows.phase import PhaseSource
from napari_holotomo.workflows.selection import fallen_back, frames_text, parse_frames, with_method


class Method:
    """The method and the model stay from file to file. A selection of `frames` does not.

    A choice that is refused changes nothing, and `choosing.error` says why.
    """

    chosen = Signal()  # the phase is to be made another way
    changed = Signal()

    def __init__(self, jobs: Jobs) -> None:
        self.choosing, self.checking = jobs.new(), jobs.new()
        self.name = "classical"
        self.model_path: Path | None = None  # None for the bundled model
        self.model: Model | None = None
        self.frames: list[int] | None = None  # None for all
        self.fallen: list[int] | None = None  # among `frames`, once they have been checked

    @property
    def model_in_use(self) -> Model | None:
        return self.model if self.name == "can" else None

    @property
    def title(self) -> str:
        if self.name != "can":
            return "the classical method"
        return f"the CAN ({self.model_path.name if self.model_path else 'bundled'})"

    @property
    def words(self) -> str:
        """The `title`, with the frames that it is limited to."""
        where = "" if self.frames is None else f" in frames {frames_text(self.frames, 6)}"
        return self.title + where

    @property
    def for_flow(self) -> dict[str, Any]:
        """The method for a flow run. A cell's views need the same one, so it is for all frames."""
        return {"method": "can", "model": self.model} if self.name == "can" else {}

    @property
    def for_events(self) -> dict[str, Any]:
        """The method as the `choices` of `open_events`."""
        if self.name != "can":
            return {}
        model = str(self.model_path.absolute()) if self.model_path else True
        return {"can": model, "can_frames": self.frames}

    def covers(self, frame: int) -> bool:
        return self.name == "can" and (self.frames is None or frame in self.frames)

    def applied_to(self, source: PhaseSource) -> PhaseSource:
        return with_method(source, self.model_in_use, self.frames)

    def set_name(self, name: str) -> None:
        self._choose(name, self.model_path, self.model, self.frames)

    def set_model(self, path: Path | None, name: str | None = None) -> None:
        """Load the model now, so that a later change to its file alters no result."""
        try:
            model = load_model(path)
        except HolotomoError as error:
            self._refuse(error)
        else:
            self._choose(name or self.name, path, model, self.frames)

    def set_frames(self, text: str, count: int) -> None:
        try:
            frames = parse_frames(text, count)
        except HolotomoError as error:
            self._refuse(error)
        else:
            self._choose(self.name, self.model_path, self.model, frames)

    def check(self, source: PhaseSource) -> None:
        """Run the CAN on all chosen frames, to learn which fall back."""
        frames = self.frames

        def done(fallen: list[int]) -> None:
            self.fallen = fallen
            self.changed.emit()

        self.checking.start("Running the CAN", lambda tell: fallen_back(source, frames, tell), done)

    def forget_check(self) -> None:
        self.fallen = None
        self.checking.cancel()

    def forget_file(self) -> None:
        if self.frames is not None:
            self.name, self.frames = "classical", None
        self.choosing.cancel()
        self.forget_check()

    def _choose(
        self, name: str, path: Path | None, model: Model | None, frames: list[int] | None
    ) -> None:
        if name == "can" and model is None:
            self.set_model(path, name)
            return
        before = self.model_in_use, self.frames
        self.name, self.model_path, self.model = name, path, model
        self.frames = frames if name == "can" else None
        self.choosing.cancel()
        if (self.model_in_use, self.frames) != before:
            self.chosen.emit()
        self.changed.emit()

    def _refuse(self, error: HolotomoError) -> None:
        self.choosing.fail(str(error))
        self.changed.emit()
