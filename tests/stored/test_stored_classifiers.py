"""Stored classifiers score as they did, in each version after the first. See make_classifier.py."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import FORMAT_VERSION, load_classifier


@pytest.mark.parametrize("version", range(2, FORMAT_VERSION + 1))
def test_a_classifier_keeps_its_classes_and_scores(version):
    model = load_classifier(Path(__file__).parent / f"classifiers/version_{version}.safetensors")
    assert model.classes == ("red cell", "lymphocyte", "debris")
    scores = run.score(model, np.ones((1, 8, 8), np.float32))
    assert scores[0] == pytest.approx(softmax([0, 3 - 1, -3 + 0.5]))
