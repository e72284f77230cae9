"""All that the docks of one viewer share. They talk to this, and never to each other."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_holotomo.errors import HolotomoError
from napari_holotomo.events.base import Events
from napari_holotomo.events.opening import MEASUREMENT_SUFFIXES, open_events
from napari_holotomo.gui.state.events import EventsState
from napari_holotomo.gui.state.gates import GatesState
from napari_holotomo.gui.state.holograms import HologramState
from napari_holotomo.gui.state.jobs import Jobs, Post
from napari_holotomo.gui.state.samples import sample_recording
from napari_holotomo.gui.state.threshold import ThresholdState
from napari_holotomo.gui.state.tomogram import TomogramState
from napari_holotomo.io.recording import open_recording
from napari_holotomo.io.tomograms import is_tomogram
from napari_holotomo.progress import Progress

ANGLE_SUFFIXES = (".txt", ".csv", ".tsv")


class Workspace:
    """`front` names the dock that the user is working in, whose layers the canvas shows."""

    front_changed = Signal()

    def __init__(self, post: Post) -> None:
        self.jobs = Jobs(post)
        self.holograms = HologramState(self.jobs)
        self.tomogram = TomogramState(self.jobs, self.holograms)
        self.events = EventsState(self.jobs)
        self.gates = GatesState(self.jobs, self.events)
        self.threshold = ThresholdState(self.jobs, self.events)
        self.front = "Holograms"
        tomogram = self.tomogram
        for signal in (tomogram.arrived, tomogram.rendering_wanted, tomogram.brush_wanted):
            signal.connect(self._show_tomogram)

    @property
    def on_canvas(self) -> str:
        """The front dock, unless it has nothing to show yet."""
        has_volume = self.tomogram.volume is not None
        if has_volume and (self.front == "Tomogram" or self.holograms.recording is None):
            return "Tomogram"
        return "Holograms"

    def show(self, dock: str) -> None:
        if dock != self.front:
            self.front = dock
            self.front_changed.emit()

    def open(self, paths: Sequence[Path]) -> None:
        """Open a recording, its angles, a saved tomogram or a results folder, or one of each."""
        if measurements := [p for p in paths if p.suffix.lower() in MEASUREMENT_SUFFIXES]:
            self.events.open([partial(_open_events, path) for path in measurements])
            return
        angles = [path for path in paths if path.suffix.lower() in ANGLE_SUFFIXES]
        others = [path for path in paths if path not in angles]
        if not others:
            if angles:
                self.tomogram.set_angles(angles[0])
                self._show_tomogram()
            return

        def work(progress: Progress) -> tuple[list[Path], list[Path]]:
            # More paths than these are the images of a series.
            saved = {path: _saved_tomogram(path) for path in others} if len(others) < 5 else {}
            volumes = [volume for volume in saved.values() if volume]
            if len(volumes) > 1:
                raise HolotomoError("These are several tomograms. Open one at a time.")
            return [path for path in others if not saved.get(path)], volumes

        def done(result: tuple[list[Path], list[Path]]) -> None:
            frames, volumes = result
            if frames:
                self.holograms.open(partial(open_recording, frames))
            if angles:
                self.tomogram.set_angles(angles[0])
            if volumes:
                self.tomogram.load(volumes[0])
                self._show_tomogram()

        self.holograms.close()
        self.holograms.opening.start("Opening", work, done)
        self.show("Holograms")

    def open_sample(self, name: str) -> None:
        self.holograms.open(partial(sample_recording, name), "Simulating the sample")
        self.show("Holograms")

    def at_stake(self) -> str:
        """What closing the window would lose, if anything."""
        if self.holograms.saving.doing or self.tomogram.saving.doing:
            return "A save is still under way."
        names = ", ".join(path.name for path in self.tomogram.unsaved_strokes())
        return names and f"Your brush strokes on {names} are not saved."

    def close(self) -> None:
        """Stop all work, once nothing shows the workspace any more."""
        self.jobs.close()
        self.events.close()
        if self.holograms.recording is not None:
            self.holograms.recording.close()

    def _show_tomogram(self) -> None:
        self.show("Tomogram")


def _open_events(path: Path, progress: Progress) -> Events:
    return open_events(path, progress=progress)


def _saved_tomogram(path: Path) -> Path | None:
    file = min(path.glob("cell_*.ome.tif"), default=path) if path.is_dir() else path
    return file if is_tomogram(file) else None
