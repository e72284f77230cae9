"""The state that the docks of one viewer share. Docks talk to it, and never to each other."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from weakref import WeakSet

from psygnal import Signal

from napari_holotomo.core.imports import import_in_turn
from napari_holotomo.core.optics import DEFAULT_ALPHA_ML_PER_G
from napari_holotomo.core.units import parse_optics
from napari_holotomo.events.base import Events
from napari_holotomo.events.opening import open_events
from napari_holotomo.events.sources.kinds import is_population, is_results
from napari_holotomo.gui.classify.state import ClassifyState
from napari_holotomo.gui.events.details_state import Details
from napari_holotomo.gui.events.pictures import Pictures
from napari_holotomo.gui.events.queue import Queue
from napari_holotomo.gui.events.state import EventsState, Opener
from napari_holotomo.gui.gates.state import GatesState
from napari_holotomo.gui.label.assist_state import AssistState
from napari_holotomo.gui.label.state import Labelling
from napari_holotomo.gui.shell.dock_table import DOCKS, IMAGING_STATES, Subject, titles_of
from napari_holotomo.gui.shell.jobs import Jobs, Post
from napari_holotomo.gui.threshold.state import ThresholdState
from napari_holotomo.io.listing import images_in
from napari_holotomo.learning import run
from napari_holotomo.workflows.kinds import IN_LINE, PICTURES

if TYPE_CHECKING:
    from napari_holotomo.gui.flow.cell_view import CellView
    from napari_holotomo.gui.flow.detector_state import DetectorState
    from napari_holotomo.gui.flow.state import FlowState
    from napari_holotomo.gui.holograms.sections_state import SectionsState
    from napari_holotomo.gui.holograms.state import HologramState
    from napari_holotomo.gui.shell.imaging import Imaging
    from napari_holotomo.gui.tomogram.state import TomogramState
    from napari_holotomo.io.recordings.recording import Recording

_PHASE_DOCKS = titles_of(Subject.RECORDING)
_VIDEO_DOCKS = titles_of(Subject.RECORDING, Subject.FLOW)
_READOUT_DOCKS = {dock.title for dock in DOCKS if dock.shows_readouts}

State = TypeVar("State")


class Workspace:
    """The shared states, and the order in which they follow a change.

    Where one state depends on another, an `_on_...` method calls them in turn. The canvas and the
    docks are built later, so they hear of a change after all of these states have followed it.
    `front` is the title of the dock that the user is working in.

    `imaging` is None until one of its states is first used, so that a measurement opens sooner.
    """

    front_changed = Signal()  # or `on_canvas`
    docks_wanted = Signal()  # other kinds of file are open
    comparison_wanted = Signal()
    imaging_added = Signal()
    polled = Signal()  # time to look for changes on disk

    def __init__(self, post: Post) -> None:
        run.keep_apart(self)
        self.jobs = Jobs(post)
        self.events = EventsState(self.jobs)
        self.queue = Queue(self.jobs, self.events)
        self.pictures = Pictures(self.jobs, post, self.events, self.queue)
        self.details = Details(self.jobs, self.events)
        self.labelling = Labelling(self.jobs, self.events, self.queue, self.pictures)
        self.gates = GatesState(self.jobs, self.events)
        self.threshold = ThresholdState(self.jobs, self.events)
        self.assist = AssistState(self.jobs, post, self.events, self.queue, self.labelling)
        self.classify = ClassifyState(self.jobs, post, self.events)
        self.imaging: Imaging | None = None
        self.front = "Holograms"
        self._dock_before, self._contents = "Events", (False, False, False)
        self._own_states: dict[object, Any] = {}
        self._outdated: WeakSet[Events] = WeakSet()  # their outlines have been corrected since
        self._measured: tuple[Recording, dict[str, Any]] | None = None  # last, and with what
        self.events.arrived.connect(self._on_measurements_opened)
        self.events.measurement_changed.connect(self._on_measurement_changed)
        self.events.grew.connect(self._on_measurement_grew)
        self.events.samples_changed.connect(self._follow_contents)
        self.events.event_changed.connect(self._on_event_changed)
        self.events.labels_changed.connect(self._on_labels_changed)
        self.queue.changed.connect(self._on_queue_changed)

    def add_imaging(self) -> "Imaging":
        """The states for holograms, flow videos and tomograms. The first call builds them."""
        if self.imaging is None:
            build = import_in_turn(IMAGING_STATES).Imaging
            self.imaging = build(self.jobs, self.events, self.pictures, self._needs_fixed_rows)
            self.flow.view_changed.connect(self._announce_front)
            self.flow.recognised.connect(self._offer_flow)
            self.holograms.opened.connect(self._follow_kind)
            self.holograms.outlines.stored.connect(self._on_outlines_stored)
            tomogram = self.tomogram
            for signal in (tomogram.arrived, tomogram.rendering_wanted, tomogram.brush_wanted):
                signal.connect(self._show_tomogram)
            self.imaging_added.emit()
        return cast("Imaging", self.imaging)

    @property
    def holograms(self) -> "HologramState":
        return self.add_imaging().holograms

    @property
    def sections(self) -> "SectionsState":
        return self.add_imaging().sections

    @property
    def tomogram(self) -> "TomogramState":
        return self.add_imaging().tomogram

    @property
    def flow(self) -> "FlowState":
        return self.add_imaging().flow

    @property
    def detector(self) -> "DetectorState":
        return self.add_imaging().detector

    @property
    def cell(self) -> "CellView":
        return self.add_imaging().cell

    def state_of(self, kind: Callable[["Workspace"], State]) -> State:
        """A state that only one dock uses. It is built on first use, and outlives the dock."""
        if kind not in self._own_states:
            self._own_states[kind] = kind(self)
        return cast(State, self._own_states[kind])

    @property
    def on_canvas(self) -> str:
        """The front dock, unless it has nothing to show yet."""
        if self.imaging is None:
            has_events = self.events.current is not None and self.front not in _PHASE_DOCKS
            return "Events" if has_events else "Holograms"
        has_recording = self.holograms.recording is not None
        if self.front == "Flow" and has_recording and not self.flow.shows_cell:
            return "Flow"
        if self.events.current is not None and self.front not in _PHASE_DOCKS:
            return "Events"
        has_volume = self.tomogram.volume is not None
        if has_volume and (self.front == "Tomogram" or not has_recording):
            return "Tomogram"
        return "Holograms"

    @property
    def shown_name(self) -> str:
        """What the canvas shows: a sample and its cell, or a recording."""
        if self.on_canvas == "Events":
            if self.labelling.opinion is not None:  # a name may tell the class or the condition
                return f"Cell {self.events.event}"
            if (events := self.events.current) is not None and events.names:
                return f"{self.events.name}, {events.names[self.events.event]}"
            return f"{self.events.name}, cell {self.events.event}"
        if self.imaging is None:
            return ""
        recording, volume = self.holograms.recording, self.tomogram.volume
        is_other = volume is not None and (recording is None or volume.path != recording.path)
        if self.on_canvas == "Tomogram" and volume is not None and is_other:
            return f"{volume.path.parent.name}, {volume.path.name}"
        return "" if recording is None else recording.path.name

    @property
    def in_3d(self) -> bool:
        """Whether the current event is on the canvas as a volume, and not as an image."""
        return self._shows_readouts and is_results(self.events.current) and self.cell.has_volumes

    @property
    def _shows_readouts(self) -> bool:
        return self.on_canvas == "Events" and self.front in _READOUT_DOCKS

    def open_dock(self, dock: str) -> None:
        """Show a dock that may not be there yet."""
        self.show(dock)
        self.docks_wanted.emit()

    def show(self, dock: str) -> None:
        if dock != self.front:
            self.front = dock
            if dock not in _VIDEO_DOCKS and not self.events.opening.doing:
                self.events.remember("dock", dock)
            self._announce_front()

    def show_comparison(self) -> None:
        self.open_dock("CAN")
        self.comparison_wanted.emit()

    def open_measurement(self, opener: Opener, doing: str = "Opening") -> None:
        self.events.open(opener, doing)
        self._await_samples("Events")

    def add_samples(self, paths: Sequence[Path]) -> None:
        self.events.add(paths)
        self._await_samples("Gates")

    def open_experiment(self, path: Path | None = None, template: Path | None = None) -> None:
        self.events.open_experiment(path, template)
        self._await_samples("Gates")

    def _await_samples(self, first_dock: str) -> None:
        """The Events dock reports on the opening. Then the user is back where they were."""
        is_idle = self.front == "Events" and not self.events.samples
        self._dock_before = first_dock if is_idle or self.front in _VIDEO_DOCKS else self.front
        self.open_dock("Events")

    def browse_obstacle(self) -> str:
        """Why the recording's cells cannot be opened as events."""
        recording = self.holograms.recording
        if self.holograms.kind == IN_LINE and self.sections.source is None:
            return self.sections.obstacle()
        has_cells = self.holograms.source is not None or self.holograms.kind in (IN_LINE, PICTURES)
        if recording is None or not has_cells:
            return "There is no phase yet."
        if not recording.files:
            return "Labels are kept beside a file, and this sample has none."
        if recording.path.is_dir() and len(recording.files) != len(images_in(recording.path)):
            return "These are some of a folder's images. Open the whole folder to label them."
        return ""

    def browse_recording(self) -> None:
        state = self.holograms
        if state.recording is not None and not self.browse_obstacle():
            self._measure_recording(state.recording)
            self._await_samples("Events" if state.source is None else "Gates")

    def _recording_settings(self) -> dict[str, Any]:
        """What the Holograms dock says about the recording, as arguments of `open_events`."""
        state = self.holograms
        choices = {"sideband": state.sideband, "focus": state.focus} | self.sections.changes
        choices |= state.method.for_events
        if state.alpha_ml_per_g != DEFAULT_ALPHA_ML_PER_G:
            choices["alpha_ml_per_g"] = state.alpha_ml_per_g
        return {
            "optics": parse_optics(**state.typed),
            "reference": state.reference,
            "kind": state.kind if state.kind_set_by_user else None,
            "choices": choices,
        }

    def _measure_recording(self, recording: "Recording") -> None:
        self._measured = recording, (settings := self._recording_settings())
        opener = partial(open_events, recording.path, **settings)
        self.events.open(lambda tell: opener(progress=tell), "Finding cells")

    def set_kind(self, kind: str) -> None:
        self.holograms.set_kind(kind)
        self.docks_wanted.emit()

    def poll(self) -> None:
        """Take in what a camera, a command or another window has written."""
        for state in (self.labelling, self.events, self.imaging):
            if state is not None:
                state.poll()
        self.polled.emit()

    def unsaved_work(self) -> str:
        """What closing the window would lose, if anything."""
        return self.jobs.unsaved_work()

    def close(self) -> None:
        """Stop all work, once nothing shows the workspace any more."""
        self.jobs.close()
        run.release(self)
        self.events.close()
        if self.imaging and self.holograms.recording is not None:
            self.holograms.recording.close()

    def _on_outlines_stored(self, path: Path) -> None:
        recordings = (events for events in self.events.measurements if events.kind == "crops")
        self._outdated.update(events for events in recordings if events.path == path)

    def _reopen_if_outdated(self) -> None:
        """Plots and gates follow what the user has changed in the Holograms dock meanwhile."""
        events = self.events.current
        if events is None or self.front in _VIDEO_DOCKS or self.events.opening.doing:
            return
        recording, settings = self._measured or (None, None)
        if (
            recording is not None
            and recording is self.holograms.recording
            and events.kind in ("crops", "organisms")
            and events.path == recording.path
            and not self.browse_obstacle()
            and settings != self._recording_settings()
        ):
            self._outdated.discard(events)
            self._measure_recording(recording)
        elif events in self._outdated:
            self._outdated.discard(events)
            self.events.open(
                lambda tell: open_events(events.path, progress=tell),
                "Measuring the corrected outlines",
            )

    def _on_event_changed(self) -> None:
        self.assist.pause_briefly()
        self.labelling.leave_end()
        self.queue.follow_event()
        if self.imaging:
            self.cell.update()

    def _on_labels_changed(self) -> None:
        self.labelling.reload()
        self.queue.follow_task()
        self.assist.follow_labels()

    def _on_queue_changed(self) -> None:
        self.labelling.follow_queue()
        self.assist.follow_queue()

    def _on_measurements_opened(self) -> None:
        if self.imaging:
            self.flow.finish_opening()
        if self.front == "Events" and self.events.current is not None:
            first = "Gates" if is_population(self.events.current) else self._dock_before
            self.show(self.events.recall("dock", first))
        self.docks_wanted.emit()

    def _on_measurement_changed(self) -> None:
        # The queue makes the docks redraw, so the labels must be the new file's by then.
        self.labelling.follow_measurement()
        if self.imaging or is_results(self.events.current):
            self.flow.follow_measurement()
        self.assist.leave_measurement()
        self.queue.follow_measurement()
        self.gates.restore_view()
        self.threshold.follow_measurement()
        self.assist.restore_order()
        self.classify.follow_measurement()
        self._announce_front()
        self._follow_contents()

    def _needs_fixed_rows(self) -> bool:
        """Whether the user is in the middle of something that further cells would disturb."""
        classify = self.classify
        jobs = [self.events.opening, self.assist.preparing, self.labelling.import_export]
        jobs += [classify.training, classify.scoring, classify.doublet_scoring]
        return any(job.doing for job in jobs) or bool(self.queue.custom_order or self.gates.dragged)

    def _on_measurement_grew(self, earlier: Events) -> None:
        self.assist.leave_measurement()
        self.queue.follow_growth()
        self.labelling.follow_growth(earlier)
        self.pictures.follow_growth()
        self.cell.follow_growth()
        self.gates.follow_growth()
        self.flow.follow_measurement()
        self.threshold.follow_measurement()

    def _follow_contents(self) -> None:
        """Offer other stages when the first sample comes or the last goes."""
        events = self.events
        contents = bool(events.samples), events.current is not None, is_population(events.current)
        if contents != self._contents:
            self._contents = contents
            self.docks_wanted.emit()

    def _follow_kind(self) -> None:
        if self.holograms.kind == PICTURES:
            self.browse_recording()
        self.docks_wanted.emit()

    def _offer_flow(self) -> None:
        if self.holograms.kind in (IN_LINE, PICTURES):
            return
        # Whoever has chosen the kind must see what came of it, and may want to choose again.
        turns = self.front == "Holograms" and not self.holograms.kind_set_by_user
        self.open_dock("Flow" if turns else self.front)
        self._announce_front()

    def _announce_front(self) -> None:
        if self.imaging:
            self.cell.want(self._shows_readouts)
        self.front_changed.emit()
        self._reopen_if_outdated()

    def _show_tomogram(self) -> None:
        self.show("Tomogram")
