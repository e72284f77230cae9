"""The current cell of a population: its readouts, and its volume while that is looked at."""

from pathlib import Path

from psygnal import Signal

from napari_holotomo.core.progress import Progress
from napari_holotomo.events.sources.results import ResultEvents
from napari_holotomo.gui.events.pictures import Pictures
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.gui.tomogram.state import Volume
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.tomograms import read_tomogram


class CellView:
    """`row` and `volume` change together, so no cell is shown under another's numbers."""

    changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState, pictures: Pictures) -> None:
        self.loading = jobs.new()
        self.row: Row | None = None
        self.volume: Volume | None = None
        self._events, self._pictures = events, pictures
        self._wanted = False
        self._asked: tuple[ResultEvents, int] | None = None
        pictures.view_changed.connect(self.update)
        self.loading.changed.connect(self._report_failure)

    @property
    def has_volumes(self) -> bool:
        events = self._events.current
        return isinstance(events, ResultEvents) and "sphericity" in events

    def want(self, wanted: bool) -> None:
        self._wanted = wanted
        self.update()

    def update(self) -> None:
        events, view = self._events.current, self._pictures.view
        asked = None
        if self._wanted and isinstance(events, ResultEvents):
            event = self._events.event if view is None else view.event  # a tile that is peeked at
            asked = events, min(event, len(events) - 1)
        if asked == self._asked:
            return
        self._asked = asked
        self.loading.cancel()
        if asked is None:
            self._take(None, None)
            return
        row, path = asked[0].rows[asked[1]], asked[0].tomogram_path(asked[1])

        def work(progress: Progress, path: Path) -> Volume:
            return Volume(read_tomogram(path), path, {})

        if path is None:
            self._take(row, None)
        else:
            self.loading.start(
                "Opening", lambda tell: work(tell, path), lambda v: self._take(row, v)
            )

    def _report_failure(self) -> None:
        if self.loading.error and self._asked is not None:
            self._take(self._asked[0].rows[self._asked[1]], None)

    def _take(self, row: Row | None, volume: Volume | None) -> None:
        self.row, self.volume = row, volume
        self.changed.emit()
