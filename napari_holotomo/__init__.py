"""Phase, tomograms, labels and gates for label-free flow cytometry.

Names load on first use, so that napari can find the plugin without importing SciPy.
"""

from importlib import import_module
from importlib.metadata import version
from typing import Any

__version__ = version("napari-holotomo")

_HOMES = {
    "Gate": "cytometry.gates",
    "HolotomoError": "errors",
    "Label": "events.labels",
    "Optics": "optics",
    "PhaseMaps": "maps",
    "PhaseSource": "workflows.phase",
    "analyse_recording": "workflows.population",
    "analyse_recordings": "workflows.batch",
    "export_classes": "events.exchange",
    "export_events": "events.exchange",
    "export_labels": "events.exchange",
    "import_labels": "events.exchange",
    "make_tomogram": "workflows.tomogram",
    "measure": "tomography.readouts",
    "measure_cells": "holography.cells",
    "open_recording": "io.recording",
    "parse_optics": "units",
    "read_angles": "io.angles",
    "read_poly": "io.poly",
    "read_tomogram": "io.tomograms",
    "open_events": "events.opening",
    "reconstruct_phase": "holography.reconstruct",
    "reconstruct_tomogram": "tomography.reconstruct",
    "save_cells": "workflows.phase",
    "save_microscope": "io.microscopes",
    "save_phase": "workflows.phase",
    "save_tomogram": "workflows.tomogram",
    "saved_microscopes": "io.microscopes",
    "threshold_curve": "cytometry.threshold",
    "train_can": "workflows.train_can",
    "write_poly": "io.poly",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
