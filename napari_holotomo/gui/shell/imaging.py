"""The states for holograms, flow videos and tomograms.

They need most of SciPy and scikit-image, so the workspace adds them only on first use.
"""

from collections.abc import Callable

from napari_holotomo.gui.events.pictures import Pictures
from napari_holotomo.gui.events.state import EventsState
from napari_holotomo.gui.flow.cell_view import CellView
from napari_holotomo.gui.flow.detector_state import DetectorState
from napari_holotomo.gui.flow.growth import GrowingResults
from napari_holotomo.gui.flow.state import FlowState
from napari_holotomo.gui.holograms.sections_state import SectionsState
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.gui.shell.jobs import Jobs
from napari_holotomo.gui.tomogram.state import TomogramState


class Imaging:
    def __init__(
        self,
        jobs: Jobs,
        events: EventsState,
        pictures: Pictures,
        needs_fixed_rows: Callable[[], bool],
    ) -> None:
        self.holograms = HologramState(jobs)
        self.tomogram = TomogramState(jobs, self.holograms)
        self.flow = FlowState(jobs, jobs.post, self.holograms, events)
        self.cell = CellView(jobs, events, pictures)
        self.detector = DetectorState(jobs, self.holograms, self.flow)
        self.sections = SectionsState(jobs, self.holograms)
        self.growing_results = GrowingResults(jobs, events, needs_fixed_rows)
        self.flow.results_changed.connect(self.growing_results.poll)
        self.holograms.changed.connect(self._on_holograms_changed)

    def poll(self) -> None:
        self.flow.poll()
        self.growing_results.poll()

    def _on_holograms_changed(self) -> None:
        self.sections.follow_recording()  # first, as the others make the canvas draw the sections
        self.flow.follow_recording()
        self.detector.masks.update()
