"""The open flow video, its analysis, and the cells that are done."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from psygnal import Signal

from napari_holotomo.core.optics import Optics
from napari_holotomo.core.progress import Progress
from napari_holotomo.events.opening import open_events
from napari_holotomo.events.sources.results import ResultEvents
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.flow import run
from napari_holotomo.gui.flow.cell_list import CellList, save_table, usual_folder
from napari_holotomo.gui.flow.options import RunOptions
from napari_holotomo.gui.flow.video import Video
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.shell.jobs import Jobs, Post
from napari_holotomo.io.recordings.recording import Recording, open_recording
from napari_holotomo.io.results.folder import Row
from napari_holotomo.workflows.kinds.flow import is_flow_video, may_flow
from napari_holotomo.workflows.kinds.frames import IN_LINE


class FlowState:
    """`cells` are those of the open video; with none open, those of the current results.

    `is_flow` is None until the video has been looked at, which needs its optics.
    `overwrite_conflict` says what a run would have replaced, had the user agreed.
    A folder that `is_growing` is followed. Then `following` says how that goes, and
    `live_frame` is the camera's newest.
    """

    changed = Signal()
    recognised = Signal()
    results_changed = Signal()  # a run has added a cell, or has ended
    view_changed = Signal()  # `shows_cell`
    frame_wanted = Signal(int)

    def __init__(
        self, jobs: Jobs, post: Post, holograms: HologramState, events: EventsState
    ) -> None:
        self.looking, self.saving = jobs.new(), jobs.new_save()
        self.running = jobs.new("A flow video is still being analysed. The run can be resumed.")
        self._polling = jobs.new()
        events.unrelated_jobs.append(self.running)
        self._post, self._holograms, self._events = post, holograms, events
        self.options = RunOptions(holograms)
        self.options.changed.connect(self._drop_conflict)
        self.video: Video | None = None
        self.is_flow: bool | None = None
        self.cells: CellList | None = None
        self.tomograms = True
        self.shows_cell = False  # on the canvas, in place of the video
        self.is_watched = False  # its dock is in front
        self.overwrite_conflict = self.message = ""
        self.is_growing, self.following = False, ""
        self._stop: threading.Event | None = None  # of the run that follows a folder
        self._newest_frame: np.ndarray | None = None
        self._chosen: Path | None = None
        self._seen: tuple[Recording | None, Optics] = (None, Optics())
        self._in_line = False
        self._after_opening: Callable[[], None] | None = None
        self._one_run = threading.Lock()  # a cancelled run takes a moment to let go of its folder
        self.running.changed.connect(self._follow_run)

    @property
    def has_video(self) -> bool:
        """Whether `cells` belong to the open recording."""
        return self.video is not None

    @property
    def is_outdated(self) -> bool:
        """Whether the results folder holds cells from before the video's frames changed."""
        return bool(self.video and self.cells and self.cells.folder in self.video.outdated)

    @property
    def is_following(self) -> bool:
        return self._stop is not None and bool(self.running.doing)

    @property
    def is_stopping(self) -> bool:
        return self.is_following and self._stop is not None and self._stop.is_set()

    @property
    def live_frame(self) -> np.ndarray | None:
        return self._newest_frame if self.is_following else None

    @property
    def results(self) -> ResultEvents | None:
        """The open measurement that `cells` are of."""
        folder = self.cells and self.cells.folder.absolute()
        found = (e for e in self._events.measurements if e.path.absolute() == folder)
        return next((events for events in found if isinstance(events, ResultEvents)), None)

    @property
    def current_cell(self) -> int | None:
        events = self.results
        if events is None or events is not self._events.current:
            return None
        return int(events.rows[self._events.event]["cell"])

    def obstacle(self) -> str:
        """Why there is nothing to analyse."""
        recording = self._holograms.recording
        if recording is None:
            return "Drop a video of cells that flow through a channel on napari, or its results."
        if not may_flow(recording):
            return "This file is no flow video, in which holograms show cells crossing the frame."
        if self._in_line:
            return "These holograms are in-line. Following cells needs off-axis ones."
        if missing := self._holograms.optics.missing():
            return f"Give the {' and the '.join(missing)} in the Holograms dock."
        if self.looking.doing and not self.has_video:
            return "Looking for cells that flow…"
        return "" if self.has_video else "The search for cells has stopped. Open the video again."

    def set_folder(self, folder: Path) -> None:
        self._chosen = folder
        self._look(self.is_flow)

    def poll(self) -> None:
        """See whether the camera is writing into the open folder."""
        recording = self._seen[0]
        if recording is None or self.is_growing or self._polling.doing:
            return

        def done(has_grown: bool) -> None:
            if not has_grown or recording is not self._seen[0]:
                return
            if recording.kind == "holograms" and not may_flow(recording):  # too few frames yet
                self._open_video(recording.path, self._seen[1])
            elif self.has_video:
                self.is_growing = True
                if not self.is_flow:
                    self._look(None)
                self.changed.emit()

        if recording.path.is_dir():
            self._polling.start("Looking for new frames", lambda _: recording.has_grown(), done)

    def stop_following(self) -> None:
        """Take no more frames, and finish those that have been written."""
        if self._stop is not None:
            self._stop.set()
            self.changed.emit()

    def analyse(self, tomograms: bool, overwrite: bool = False) -> None:
        """Start a run, or go on with an interrupted one."""
        recording, optics = self._seen
        if recording is None or (before := self.cells) is None:
            return
        same_route = tomograms == self.tomograms
        folder = before.folder if same_route else self._chosen
        cells = CellList(folder or usual_folder(recording.path, tomograms), replacing=overwrite)
        # As the command has it, so that either can go on with the other's run.
        flow = before.record.get("job", {}).get("flow") if self.is_flow else True
        settings = self.options.settings(tomograms, flow)

        def on_cell(row: Row, track: np.ndarray) -> None:
            self._post(partial(self._add, cells, row, track))

        def on_state(text: str, frame: np.ndarray | None) -> None:
            self._post(partial(self._say_following, cells, text, frame))

        stop = threading.Event() if self.is_growing or recording.has_grown() else None

        def work(progress: Progress) -> CellList | str:
            with self._one_run:
                conflict = run.analyse(
                    recording,
                    cells.folder,
                    optics,
                    settings,
                    overwrite,
                    progress,
                    on_cell,
                    stop,
                    on_state,
                )
            return conflict or CellList.read(cells.folder)

        def done(result: CellList | str) -> None:
            if isinstance(result, str):
                self.overwrite_conflict = result
                self.cells = before if before.folder == cells.folder else cells
            else:
                self.cells, self.message = result, ""
                if self.video is not None:
                    self.video.outdated.discard(result.folder)
                self._offer_results()
                if stop is not None:
                    self._open_video(recording.path, optics)  # with all of its frames
            self.changed.emit()

        self.cells, self.tomograms, self.overwrite_conflict, self.message = cells, tomograms, "", ""
        self._stop, self.following, self._newest_frame = stop, "", None
        outdated = self.results
        if outdated is not None and (overwrite or (stop is not None and outdated.finished)):
            self._events.release(outdated)
        self.running.start("Following the cells", work, done)
        self._show(cell=False)

    def open_results(self, then: Callable[[], None] = lambda: None) -> None:
        """Make the cells so far the current measurement."""
        cells, events = self.cells, self.results
        if cells is None:
            return
        if cells.replacing:
            self.message = "The new cells can be opened when the run has finished."
            self.changed.emit()
        elif events is None or not cells.same_as(events):
            self._after_opening = then
            self._events.open(lambda _: open_events(cells.folder))
        else:
            self._events.choose(events)
            then()

    def show_cell(self, number: int) -> None:
        def show() -> None:
            rows = self.results.rows if self.results is not None else []
            self._events.go_to(next((n for n, row in enumerate(rows) if row["cell"] == number), -1))
            self._show(cell=True)

        self.open_results(show)

    def show_video(self) -> None:
        """Show the video at the current cell. If only results are open, open their video."""
        if self.has_video or self.cells is None:
            self._show(cell=False)
            self._find_frame()
        elif (video := self.cells.video()) is None:
            self.message = "The video has been moved. Drop it on napari to see the tracks on it."
            self.changed.emit()
        else:
            self._open_video(video, Optics(**self.cells.record["optics"]))
            self._show(cell=False)

    def save_table(self, path: Path) -> None:
        def done(_: None) -> None:
            self.message = f"Saved {path.name}."
            self.changed.emit()

        if (cells := self.cells) is not None:
            self.saving.save(path, lambda _: save_table(path, cells.folder), done)

    def _drop_conflict(self) -> None:
        self.overwrite_conflict = ""
        self.changed.emit()

    def _open_video(self, path: Path, optics: Optics) -> None:
        self._holograms.open(partial(open_recording, path), optics=optics)

    def _offer_results(self) -> None:
        """Bring the cells to the other docks, but not while the user works on another sample."""
        current = self._events.current
        is_wanted = current is None or (self.is_watched and current is not self.results)
        if is_wanted and not self._events.opening.doing:
            self.open_results()
        self.results_changed.emit()

    def _say_following(self, cells: CellList, text: str, frame: np.ndarray | None) -> None:
        if cells is self.cells and (text != self.following or frame is not None):
            self.following = text
            if frame is not None:
                self._newest_frame = frame
            self.changed.emit()

    def _show(self, cell: bool) -> None:
        self.shows_cell = cell
        self.view_changed.emit()
        self.changed.emit()

    def _find_frame(self) -> None:
        if (cells := self.cells) is not None and cells.rows:
            numbers, current = [row["cell"] for row in cells.rows], self.current_cell
            track = cells.tracks[numbers.index(current) if current in numbers else 0]
            recording, frame = self._seen[0], int(track[len(track) // 2, 0])
            if recording is not None and frame < len(recording) and not self.is_following:
                self.frame_wanted.emit(frame)

    def _add(self, cells: CellList, row: Row, track: np.ndarray) -> None:
        cells.rows.append(row)
        cells.tracks.append(track)
        if cells is self.cells:
            if len(cells.rows) == 1:
                self._find_frame()
            if self.is_following and not cells.replacing:
                self._offer_results()
            else:
                self.results_changed.emit()
            self.changed.emit()

    def finish_opening(self) -> None:
        then, self._after_opening = self._after_opening, None
        if then is not None and self.results is self._events.current:
            then()

    def _follow_run(self) -> None:
        """A run that stops before its first cell, or while replacing, leaves the earlier cells."""
        cells, video = self.cells, self.video
        stopped = not self.running.doing and not self.overwrite_conflict
        if stopped and video and cells is not None and (cells.replacing or not cells.rows):
            self.message = ""
            self.looking.start("Reading", lambda _: video.cells_in(cells.folder), self._take)

    def follow_recording(self) -> None:
        now = self._holograms.recording, self._holograms.optics
        in_line = self._holograms.kind == IN_LINE
        if now == self._seen and in_line == self._in_line:
            return
        self._in_line = in_line
        if now[0] is not self._seen[0]:
            self._chosen, self.options.spheres = None, False  # the next video may show cells
        self._seen, self.is_flow, self.video, self.is_growing = now, None, None, False
        self.overwrite_conflict = self.message = ""
        self.running.cancel()
        self.looking.cancel()
        self.follow_measurement()
        if now[0] is not None and may_flow(now[0]) and not (in_line or now[1].missing()):
            self._look(None)
        if self.cells is not None:
            self.view_changed.emit()

    def follow_measurement(self) -> None:
        found = CellList.of(self._events.current)
        if not self.is_flow and not self.running.doing and (found or not self.has_video):
            self.video, self.cells = None, found
            self.shows_cell = found is not None and not self._holograms.opening.doing
        elif found and self.video and not self.running.doing and self.video.owns(found):
            self._take(found)
        self.changed.emit()

    def _look(self, known: bool | None) -> None:
        """Detect whether the recording is a flow video, and find its earlier results."""
        (recording, optics), chosen = self._seen, self._chosen
        if recording is None:
            return
        opened = [CellList.of(e) for e in (self._events.current, *self._events.measurements)]

        def work(progress: Progress) -> tuple[bool, bool, Video, CellList]:
            video = Video.of(recording)
            if chosen is not None:
                return bool(known), recording.has_grown(), video, video.cells_in(chosen)
            cells = video.find_cells(opened)
            # A growing folder may not have shown a cell yet.
            flows = bool(cells.record) or recording.has_grown()
            flows = flows or is_flow_video(recording, optics, progress)
            return flows, recording.has_grown(), video, cells

        def done(result: tuple[bool, bool, Video, CellList]) -> None:
            self.is_flow, self.is_growing, self.video, cells = result
            self.overwrite_conflict, self.tomograms, self.shows_cell = "", True, False
            self._take(cells)
            if not self.is_flow:
                self.follow_measurement()
            elif known is None:
                self.recognised.emit()
                self._find_frame()

        self.looking.start("Looking for cells that flow", work, done)

    def _take(self, cells: CellList) -> None:
        if self.running.doing:
            return
        self.cells = cells
        if analysis := cells.record.get("analysis"):
            self.tomograms = analysis["tomograms"]
            self.options.take_from(cells, self.has_video)
        self.changed.emit()
