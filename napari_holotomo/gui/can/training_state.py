"""Training a CAN on the user's recordings, in a process of its own."""

import threading
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from psygnal import Signal

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.units import parse_optics
from napari_holotomo.gui.shell.model_places import free_model_path
from napari_holotomo.gui.shell.workspace import Workspace
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import Model
from napari_holotomo.workflows.training.can import train_can
from napari_holotomo.workflows.training.checkpoint import checkpoint_of


@dataclass(frozen=True)
class Plan:
    """Arguments of `train_can`."""

    architecture: str = "bundled"
    minutes: float = 10
    width: int = 64
    size_px: int | None = None


class TrainingState:
    """It learns from the `chosen` files, or else from the open recording.

    A run goes on when another file is opened. `trained` is the last finished model and its file.
    """

    changed = Signal()

    def __init__(self, workspace: Workspace) -> None:
        jobs, holograms = workspace.jobs, workspace.holograms
        self.running = jobs.new("A CAN is still being trained. It can be resumed.")
        self.chosen: list[Path] = []
        self.plan = Plan()
        self.paths: list[Path] = []
        self.output: Path | None = None
        self.epochs: list[dict[str, Any]] = []
        self.trained: tuple[Model, Path] | None = None
        self._post, self._holograms = jobs.post, holograms
        self._may_replace = False
        self._one_run = threading.Lock()  # a cancelled one is gone before the next begins
        holograms.changed.connect(self._follow_files)
        self.running.changed.connect(self._follow_files)
        self._follow_files()

    @property
    def can_resume(self) -> bool:
        return self.output is not None and checkpoint_of(self.output).is_file()

    def obstacle(self) -> str:
        recording = self._holograms.recording
        if self.paths:
            return ""
        if recording is None:
            return "Open or choose holograms of cells from your microscope."
        if recording.kind != "holograms":
            return "The open file holds phase maps. Choose recordings of holograms."
        return "This sample is no file. Choose recordings from your microscope."

    def choose(self, paths: list[Path]) -> None:
        self.chosen = paths
        self._follow_files()

    def set_plan(self, **changes: Any) -> None:
        self.plan = replace(self.plan, **changes)
        self.changed.emit()

    def set_output(self, path: Path) -> None:
        """The user has agreed to replace a file of this name, if there is one."""
        self.output, self._may_replace = path, path.exists()
        self.changed.emit()

    def train(self, anew: bool = False) -> None:
        """Start a run, or resume an interrupted one. With `anew`, discard the interrupted run."""
        if (output := self.output) is None or not self.paths:
            return
        try:
            options = self._typed_inputs() | vars(self.plan)
        except HolotomoError as error:
            self.running.fail(str(error))
            return
        task = partial(train_can, self.paths, output, overwrite=self._may_replace, **options)
        epochs: list[dict[str, Any]] = []

        def on_epoch(epoch: dict[str, Any]) -> None:
            self._post(partial(self._add, epochs, epoch))

        def work(progress: Progress) -> Model:
            with self._one_run:
                if anew:
                    checkpoint_of(output).unlink(missing_ok=True)
                try:
                    return run.call(task, progress=progress, callbacks={"on_epoch": on_epoch})
                except OutputExistsError as error:
                    raise HolotomoError(f"{error.conflict}. {error.advice}.") from None

        def done(model: Model) -> None:
            self.trained = model, output
            self._name_output()
            self.changed.emit()

        self.epochs, self.trained = epochs, None
        self.running.start("Training", work, done)

    def use(self) -> None:
        if self.trained is not None:
            self._holograms.method.set_model(self.trained[1], "can")

    def _typed_inputs(self) -> dict[str, Any]:
        """The typed optics and the reference. They apply only if the open recording is used."""
        holograms, recording = self._holograms, self._holograms.recording
        if not self.chosen:
            return {"optics": parse_optics(**holograms.typed), "reference": holograms.reference}
        among = recording is not None and set(recording.files) & set(self.chosen)
        return {"microscope": parse_optics(**holograms.typed)} if among else {}

    def _add(self, epochs: list[dict[str, Any]], epoch: dict[str, Any]) -> None:
        epochs.append(epoch)
        self.changed.emit()

    def _follow_files(self) -> None:
        recording = self._holograms.recording
        opened = recording.files if recording is not None and recording.kind == "holograms" else []
        if not self.running.doing and (paths := self.chosen or opened) != self.paths:
            self.paths = paths
            self._name_output()
            if self.running.error:
                self.running.cancel()
        self.changed.emit()

    def _name_output(self) -> None:
        self.output, self._may_replace = None, False
        if self.paths:
            first = self.paths[0].absolute()
            stem = first.stem.removesuffix(".ome") if len(self.paths) == 1 else first.parent.name
            self.output = free_model_path(first, f"{stem}_can")
