"""The current cell of a population: its readouts, and its volume while that is looked at."""

from dataclasses import dataclass, replace
from weakref import WeakKeyDictionary

import numpy as np
from psygnal import Signal

from napari_holotomo.core.imports import import_in_turn
from napari_holotomo.core.progress import Progress
from napari_holotomo.core.sampling import spread
from napari_holotomo.events.sources.results import ResultEvents
from napari_holotomo.figures.cut_away import CutAway, cut_away, middle_of
from napari_holotomo.figures.ri_colours import RiScale
from napari_holotomo.gui.events.pictures import Pictures
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.io.results.folder import Row
from napari_holotomo.io.results.tomograms import read_tomogram
from napari_holotomo.tomography.readout.segment import segment
from napari_holotomo.tomography.tomogram import Tomogram
from napari_holotomo.workflows.cells import PHASE, RI

_SCALE_CELLS = 64  # whose middle slices set a population's scale


@dataclass(frozen=True, eq=False)
class CellVolume:
    tomogram: Tomogram
    cut: CutAway
    own_scale: RiScale
    population_scale: RiScale


@dataclass(frozen=True, eq=False)
class CellPicture:
    """The phase of a cell that has no tomogram."""

    phase: np.ndarray
    pixel_size_um: float | None


class CellView:
    """`row` and `shown` change together, so no cell is shown under another's numbers."""

    changed = Signal()

    def __init__(self, jobs: Jobs, events: EventsState, pictures: Pictures) -> None:
        self.loading = jobs.new()
        self.row: Row | None = None
        self.shown: CellVolume | CellPicture | None = None
        self.one_scale, self.bands = True, False
        self._scales: WeakKeyDictionary[ResultEvents, RiScale] = WeakKeyDictionary()
        self._events, self._pictures = events, pictures
        self._wanted = False
        self._asked: tuple[ResultEvents, int] | None = None
        pictures.view_changed.connect(self.update)
        self.loading.changed.connect(self._report_failure)

    @property
    def has_volumes(self) -> bool:
        events = self._events.current
        return isinstance(events, ResultEvents) and "sphericity" in events

    def scale_of(self, volume: CellVolume) -> RiScale:
        scale = volume.population_scale if self.one_scale else volume.own_scale
        return replace(scale, bands=self.bands)

    def set_colours(self, one_scale: bool, bands: bool) -> None:
        self.one_scale, self.bands = one_scale, bands
        self.changed.emit()

    def follow_growth(self) -> None:
        """The cell on screen is the same one, so it is not read again."""
        if self._asked is not None and isinstance(events := self._events.current, ResultEvents):
            if not self.loading.doing:
                self._asked = events, self._asked[1]
            self.update()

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
        cells, event = asked
        row = cells.rows[event]
        if self.has_volumes:
            self.loading.start(
                "Opening", lambda tell: self._load(cells, event, tell), lambda v: self._take(row, v)
            )
        else:
            self._take(row, None)

    def _load(
        self, cells: ResultEvents, event: int, progress: Progress
    ) -> CellVolume | CellPicture | None:
        if (path := cells.tomogram_path(event)) is None:
            phase = cells.crop(event, PHASE) if PHASE in cells.channels else None
            return (
                None if phase is None else CellPicture(phase, cells.channels[PHASE].pixel_size_um)
            )
        tomogram = read_tomogram(path)
        import_in_turn("matplotlib")  # for its colours, which the window would wait for
        progress(0, 0)
        mask, medium = segment(tomogram).mask, tomogram.medium_index
        if cells not in self._scales:
            measured = np.flatnonzero(np.isfinite(cells["volume_fl"]))
            slices = [cells.crop(measured[n], RI) for n in spread(len(measured), _SCALE_CELLS)]
            self._scales[cells] = RiScale.of(np.array(slices), medium)
        cut = cut_away(tomogram, mask, middle_of(mask))
        return CellVolume(tomogram, cut, RiScale.of(tomogram.ri, medium), self._scales[cells])

    def _report_failure(self) -> None:
        if self.loading.error and self._asked is not None:
            self._take(self._asked[0].rows[self._asked[1]], None)

    def _take(self, row: Row | None, shown: CellVolume | CellPicture | None) -> None:
        self.row, self.shown = row, shown
        self.changed.emit()
