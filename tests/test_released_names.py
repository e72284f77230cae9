"""The names in the manual of version 0.1.0 still exist, so programs that follow it still run."""

from pkgutil import resolve_name

import pytest

import napari_holotomo as ht

TOP_LEVEL = """
    Assistant Gate HolotomoError InlineVolume Label Library Optics PhaseMaps PhaseSource
    SectionSource SortPlan add_doublet_scores add_map add_scores analyse_recording
    analyse_recordings export_classes export_events export_labels export_onnx import_labels
    load_classifier make_tomogram measure measure_cells open_events open_recording parse_optics
    predict read_angles read_poly read_specimens read_tomogram recognize reconstruct_phase
    reconstruct_tomogram robustness save_cells save_microscope save_phase save_sections
    save_tomogram saved_microscopes threshold_curve train_can train_classifier train_detector
    write_poly
"""
DEEPER = {
    "classify.patches": "prepare",
    "events.audit": "start_audit",
    "simulate.fields": "diffracted_fields projected_phase",
    "simulate.phantoms": "cell dead_cell distorted_cell sphere spheroid",
    "simulate.recorder": "Recorder",
    "simulate.rtdc_scenes": "scenes",
    "simulate.video": "Channel FlowingCell SimulatedVideo",
    "workflows.compare": "compare_phase compare_tomograms",
    "workflows.simulated_rtdc": "write_simulated_rtdc",
}


def test_the_top_level_names_exist():
    for name in TOP_LEVEL.split():
        assert callable(getattr(ht, name)), name


@pytest.mark.parametrize("module", DEEPER)
def test_the_deeper_names_exist(module):
    for name in DEEPER[module].split():
        assert callable(resolve_name(f"napari_holotomo.{module}:{name}")), name
