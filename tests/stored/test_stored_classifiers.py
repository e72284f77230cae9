"""Stored classifiers score as they did. See make_classifier.py."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.architectures import pixel_network
from napari_holotomo.learning.classifier.files import (
    FORMAT_VERSION,
    Classifier,
    Preprocessing,
    load_classifier,
)
from napari_holotomo.learning.optimisation import weights_of


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_classifier_keeps_its_classes_and_scores(version):
    model = load_classifier(Path(__file__).parent / f"classifiers/version_{version}.safetensors")
    assert model.classes == ("red cell", "lymphocyte", "debris")
    scores = run.score(model, np.ones((1, 8, 8), np.float32))
    assert scores[0] == pytest.approx(softmax([0, 3 - 1, -3 + 0.5]))


def test_the_default_network_of_version_1_scores_as_it_did():
    rng, weights = np.random.default_rng(0), weights_of(pixel_network(24))
    for name, values in sorted(weights.items()):
        if values.ndim > 1:
            weights[name] = rng.normal(0, 2 / values[0].size ** 0.5, values.shape).astype("f4")
        elif name == "20.bias":
            values[:] = 0
    model = Classifier(weights, "default", Preprocessing("brightfield", 24, 0.68), slope=0.2)
    scores = run.score(model, rng.normal(size=(2, 24, 24)).astype("f4"))
    assert scores == pytest.approx([0.489026, 0.536102], abs=1e-5)  # from release 0.1.0
