"""Which device the networks run on. torch claims a card here that cannot do any work."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.learning import device
from napari_holotomo.learning.can import inference
from napari_holotomo.learning.detector import files
from napari_holotomo.workflows import settings
from tests.holography.recorder import OPTICS, record, sphere_phase

CELL = record(np.exp(1j * sphere_phase((161, 190), (75, 100), 32)))


@pytest.fixture
def claimed_card(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    attempts = []

    def start_card():
        attempts.append(1)
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "_lazy_init", start_card)
    device._card_works.cache_clear()
    yield attempts
    device._card_works.cache_clear()


@pytest.mark.parametrize("options", [{"method": "can"}, {"device": "cuda"}])
def test_a_card_without_kernels_falls_back(options, claimed_card, caplog):
    maps = ht.reconstruct_phase(CELL, OPTICS, **options)
    expected = ht.reconstruct_phase(CELL, OPTICS, **options | {"device": "cpu"})
    np.testing.assert_array_equal(maps.phase, expected.phase)
    assert maps.settings["device"] == "cpu" and claimed_card == [1]
    assert caplog.text.count("no kernel image") == 1


def driver_error(code):
    error = torch.AcceleratorError("CUDA error")
    error.error_code = code
    return error


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), driver_error(2)])
def test_a_full_card_stops_a_network_only_if_it_was_asked_for(error, claimed_card, monkeypatch):
    def predict(model, images, name):
        if name == "cuda":
            raise error
        return name

    monkeypatch.setattr(inference, "_predict", predict)
    with monkeypatch.context() as patch:
        patch.setattr(device, "_card_works", lambda name: True)
        assert inference.predict(None, None, "auto") == "cpu"
        with pytest.raises(ht.HolotomoError, match="run out of memory"):
            inference.predict(None, None, "cuda")


@pytest.mark.parametrize("error", [RuntimeError("out of memory"), driver_error(710)])
def test_other_faults_are_not_taken_for_a_full_card(error):
    with pytest.raises(type(error)), device.Device("torch:cpu").working():
        raise error


def test_the_can_obeys_device_cpu(claimed_card, tmp_path):
    np.save(tmp_path / "cell.npy", CELL)
    command = ["phase", str(tmp_path / "cell.npy"), "-o", str(tmp_path / "phase.tif")]
    assert run([*command, "--method", "can", "--device", "cpu"]) == 0
    assert not claimed_card


@pytest.mark.parametrize(("choice", "attempts"), [("cpu", []), ("auto", [1])])
def test_the_detector_obeys_the_device(choice, attempts, claimed_card, monkeypatch, tmp_path):
    class Stub(files.Detector):
        digest, title, path, pixel_size_um = "stub", "stub", None, 0.5

        def __init__(self):
            pass

    def detect(digest, detector, fringes, least_score, name):  # the real one needs torchvision
        device.network_device(name)
        raise KeyboardInterrupt

    monkeypatch.setattr(settings, "load_detector", lambda detector: detector)
    monkeypatch.setattr(files, "has_extra", lambda: True)
    network = SimpleNamespace(detect=detect)
    monkeypatch.setitem(sys.modules, "napari_holotomo.learning.detector.network", network)
    np.save(tmp_path / "flow.npy", [CELL] * 12)
    with ht.open_recording(tmp_path / "flow.npy") as video, pytest.raises(KeyboardInterrupt):
        ht.analyse_recording(video, tmp_path / "out", OPTICS, detector=Stub(), device=choice)
    assert claimed_card == attempts
