"""Phase, tomograms, labels and gates for label-free flow cytometry.

Names load on first use, so that napari can find the plugin without importing SciPy.
"""

from importlib import import_module
from importlib.metadata import version
from typing import Any

__version__ = version("napari-holotomo")

_HOMES = {
    "AnalysisSettings": "workflows.settings",
    "Assistant": "classify.assist.assistant",
    "Axis": "cytometry.axes",
    "Gate": "cytometry.gates",
    "Groups": "classify.groups.groups",
    "HolotomoError": "core.errors",
    "InlineVolume": "inline.sections",
    "Label": "events.labels",
    "Library": "io.references",
    "Optics": "core.optics",
    "PhaseMaps": "core.maps",
    "PhaseSource": "workflows.phase",
    "Plot": "events.plotting.spec",
    "SectionSource": "workflows.inline.sections",
    "SortPlan": "cytometry.plan",
    "add_doublet_scores": "classify.doublets",
    "add_map": "classify.feature_map",
    "add_scores": "classify.prediction",
    "agreement": "events.agreement",
    "analyse_recording": "workflows.population",
    "analyse_recordings": "workflows.batch",
    "compare_conditions": "cytometry.statistics.comparison",
    "export_classes": "events.exchange.labels",
    "export_events": "events.exchange.export",
    "export_labels": "events.exchange.labels",
    "differential_count": "classify.samples",
    "export_onnx": "classify.prediction",
    "export_pictures": "events.exchange.pictures",
    "find_dctag_labels": "events.exchange.importing",
    "import_labels": "events.exchange.importing",
    "load_classifier": "learning.classifier.files",
    "make_tomogram": "workflows.tomogram",
    "find_compartments": "tomography.readout.compartments",
    "measure": "tomography.readout.measure",
    "measure_cells": "holography.cells",
    "measure_volumes": "workflows.volumes",
    "merge_labels": "events.exchange.importing",
    "open_acquisition": "io.recordings.acquisition",
    "open_events": "events.opening",
    "open_experiment": "events.experiment.study",
    "open_recording": "io.recordings.recording",
    "open_tomogram": "workflows.volumes",
    "parse_optics": "core.units",
    "predict": "classify.prediction",
    "read_angles": "io.tables.angles",
    "read_poly": "io.rtdc.poly",
    "read_specimens": "workflows.inline.recognition",
    "read_tomogram": "io.results.tomograms",
    "recent_experiments": "events.experiment.recent",
    "recognize": "workflows.inline.recognition",
    "reconstruct_phase": "holography.reconstruct",
    "reconstruct_tomogram": "tomography.reconstruct",
    "robustness": "classify.robustness",
    "save_cells": "workflows.phase_saving",
    "save_masks": "figures.compartments",
    "save_meshes": "figures.compartments",
    "save_microscope": "io.microscopes",
    "save_phase": "workflows.phase_saving",
    "save_plots": "figures.plots",
    "save_profile": "figures.tomogram",
    "save_sections": "workflows.inline.sections_saving",
    "save_tomogram": "workflows.tomogram",
    "save_tomogram_figure": "figures.tomogram",
    "save_tomogram_movie": "figures.tomogram",
    "saved_microscopes": "io.microscopes",
    "second_opinion_rows": "events.agreement",
    "score_samples": "classify.samples",
    "threshold_curve": "cytometry.threshold",
    "train_can": "workflows.training.can",
    "train_classifier": "classify.training",
    "train_detector": "workflows.training.detector",
    "write_poly": "io.rtdc.poly",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
