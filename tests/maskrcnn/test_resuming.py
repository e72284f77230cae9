"""An interrupted training goes on. A network of one weight stands in for torchvision's."""

import importlib.util
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from napari_holotomo import Optics
from napari_holotomo.learning import detector as package
from napari_holotomo.learning.detector import files
from napari_holotomo.learning.detector.files import load_detector
from napari_holotomo.workflows.training.checkpoint import checkpoint_of
from napari_holotomo.workflows.training.detector import train_detector


class Counter(torch.nn.Module):
    """Counts its steps among its weights, and is interrupted when it has made `stop_at`."""

    stop_at = None

    def __init__(self, steps=0.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.register_buffer("steps", torch.tensor([steps]))

    def forward(self, images, targets):
        if self.steps.item() == self.stop_at:
            raise KeyboardInterrupt
        self.steps += 1
        return {"loss": self.weight.sum()}


@pytest.fixture
def starts(monkeypatch):
    """The steps that each training's network had made before."""
    made = []

    def network(steps):
        made.append(steps)
        return Counter(steps)

    stand_in = SimpleNamespace(
        small_network=lambda: network(0.0),
        network_of=lambda detector: network(detector.weights["steps"].item()),
        cells_in=lambda *_: [],
    )
    name = f"{package.__name__}.training"
    monkeypatch.setattr(package, "network", stand_in, raising=False)
    spec = importlib.util.find_spec(name)
    spec.loader.exec_module(training := importlib.util.module_from_spec(spec))
    training._CHECKPOINT_EVERY_S = 0
    monkeypatch.setitem(sys.modules, name, training)
    monkeypatch.setattr(package, "training", training, raising=False)
    monkeypatch.setattr(files, "has_extra", lambda: True)
    return made


def test_it_goes_on_with_the_same_job_only(video, starts, monkeypatch):
    def interrupted(step, **options):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(Counter, "stop_at", step)
            train_detector(video, model, start="none", steps=5, **options)

    model = video.with_name("model")
    interrupted(2, optics=Optics(pixel_size_um=0.2))
    interrupted(3)
    assert not model.exists()
    train_detector(video, model, start="none", steps=5)
    assert starts == [0, 0, 3] and not checkpoint_of(model).exists()
    detector = load_detector(model)
    assert detector.weights["steps"] == detector.record["training"]["steps"] == 5
    assert detector.record["training"]["started_from"] == "none"


def test_a_checkpoint_of_the_first_release_resumes(video, starts, monkeypatch):
    job = "napari_holotomo.workflows.training.detector._job"
    monkeypatch.setattr(job, lambda *_: {"frames": "job"})
    shutil.copy(Path(__file__).parents[1] / "stored/checkpoints/detector.checkpoint", video.parent)
    detector = train_detector(video, video.with_name("detector"), start="none", steps=5)
    assert starts == [3] and detector.weights["steps"] == 5
