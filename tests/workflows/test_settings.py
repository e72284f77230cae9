import pickle

import pytest
from pydantic import ValidationError

from napari_holotomo.core.errors import HolotomoError, OutputExistsError
from napari_holotomo.workflows.settings import DEFAULT_ALGORITHM, AnalysisSettings


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithm": "art"}, "no algorithm 'art'"),
        ({"alpha_ml_per_g": 200}, "not plausible"),
        ({"alpha_ml_per_g": "much"}, "alpha_ml_per_g cannot be 'much'"),
        ({"flow": True, "angles": [0, 1]}, "takes no angles"),
        ({"flow": False, "detector": "net.safetensors"}, "A detector is for a flow video"),
    ],
)
def test_bad_settings_are_refused_at_once(options, cause):
    with pytest.raises(HolotomoError, match=cause):
        AnalysisSettings().replace(**options)


def test_settings_are_frozen_and_know_their_options():
    with pytest.raises(ValidationError):
        AnalysisSettings().tomograms = False
    with pytest.raises(TypeError, match="tomogram"):
        AnalysisSettings(tomogram=False)


@pytest.mark.parametrize(
    ("stored", "options", "algorithm", "resumes"),
    [
        ({}, {}, "rytov", True),  # a batch of 0.1.0 stored only the options that it was given
        ({"algorithm": "fbp"}, {}, "fbp", True),
        ({"algorithm": "fbp"}, {"algorithm": "rytov"}, "rytov", False),
        ({"algorithm": "fbp"}, {"tomograms": False}, DEFAULT_ALGORITHM, False),
    ],
)
def test_only_the_same_job_supplies_its_algorithm(stored, options, algorithm, resumes):
    settings, job = AnalysisSettings(device="cpu", **options).resuming([stored], dict)
    assert settings.algorithm == algorithm and (job is stored) == resumes


def test_an_error_keeps_its_fields_between_processes():
    error = pickle.loads(pickle.dumps(OutputExistsError.of("It exists", "Replace it")))
    assert (str(error), error.conflict) == ("It exists. Replace it with --overwrite.", "It exists")
