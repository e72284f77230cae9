"""A stored experiment opens whole, in each version. See make_experiments.py."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.events.experiment.file import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_experiment_keeps_its_samples_gates_and_settings(version, tmp_path):
    shutil.unpack_archive(Path(__file__).parent / f"experiments/version_{version}.zip", tmp_path)
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        assert [(s.name, s.condition, s.replicate, s.ticked) for s in study.samples] == [
            ("donor1_control", "control", "donor 1", True),
            ("second", "drug", "donor 2", False),
        ]
        assert (study.tasks, study.view["example"]) == (["doublet"], {"x": "area_um"})
        [gate] = study.gates
        for sample, low, temperature_c in zip(study.samples, (60, 25), (24, 26), strict=True):
            area, deform = sample.values("area_um"), sample.values("deform")
            ratios = (deform / area)[(area >= low) & (area <= 120)]
            assert np.array_equal(sample.values("ratio", gate.id), ratios)
            assert sample.events.elasticity["temperature_c"] == temperature_c
