"""What the user has chosen for the next run on a flow video."""

from typing import Any

from psygnal import Signal

from napari_holotomo.gui.flow.cell_list import CellList
from napari_holotomo.gui.flow.run import input_file
from napari_holotomo.gui.holograms.state import HologramState
from napari_holotomo.learning.detector.files import Detector
from napari_holotomo.workflows.settings import DEFAULT_ALGORITHM, AnalysisSettings


class RunOptions:
    """The method, α and the reference are those of the Holograms dock."""

    changed = Signal()  # by the user
    detector_wanted = Signal(object)  # its file, or None for the built-in one

    def __init__(self, holograms: HologramState) -> None:
        self._holograms = holograms
        self.algorithm, self.device = DEFAULT_ALGORITHM, "auto"
        self.spheres = False
        self.detector: Detector | None = None

    def set_method(self, algorithm: str, device: str) -> None:
        self.algorithm, self.device = algorithm, device
        self.changed.emit()

    def set_spheres(self, spheres: bool) -> None:
        self.spheres = spheres
        self.changed.emit()

    def set_detector(self, detector: Detector | None) -> None:
        self.detector = detector
        self.changed.emit()

    def settings(self, tomograms: bool, flow: bool | None) -> AnalysisSettings:
        return AnalysisSettings(
            tomograms=tomograms,
            flow=flow,
            algorithm=self.algorithm,
            spheres=self.spheres and tomograms,
            alpha_ml_per_g=self._holograms.alpha_ml_per_g,
            detector=self.detector,
            device=self.device,
            reference=self._holograms.reference,
            **self._holograms.method.for_flow,
        )

    def take_from(self, cells: CellList, has_video: bool) -> None:
        """Take the settings of a run that can go on, as it does so only with the same ones."""
        holograms, record = self._holograms, cells.record
        analysis: dict[str, Any] = record["analysis"]
        self.spheres = analysis.get("spheres", False)
        if cells.finished and not record.get("followed"):
            return
        self.algorithm, self.device = analysis["algorithm"], analysis["device"]
        holograms.set_alpha(analysis["alpha_ml_per_g"])
        holograms.method.set_name(analysis["method"])
        if analysis.get("detector") != (self.detector and self.detector.title):
            self.detector_wanted.emit(input_file(record, "detector"))
        reference = input_file(record, "reference")
        if has_video and reference and holograms.reference is None and reference.exists():
            holograms.set_reference(reference)
