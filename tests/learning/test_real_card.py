"""A real graphics card against the processor. Without a card, these tests are skipped."""

import numpy as np
import pytest
import torch

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.learning import run as networks
from napari_holotomo.learning.can import inference
from napari_holotomo.learning.can.files import load_model
from napari_holotomo.learning.can.training import new_model
from napari_holotomo.learning.detector.files import has_extra
from napari_holotomo.workflows.detector import VideoMasks
from napari_holotomo.workflows.training.detector import train_detector
from tests.flow import video as flow
from tests.holography.recorder import OPTICS
from tests.learning.microscopes import SMALL
from tests.learning.test_device import ANGLES, CASES, CELL, rolling_maps
from tests.learning.test_training import Cancel, cancel_after
from tests.workflows.runs import CELLS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no graphics card")


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return SMALL.save(tmp_path_factory.mktemp("cells"), 3, 4)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    path = tmp_path_factory.mktemp("flow") / "video.npz"
    np.savez(path, holograms=np.asarray(flow.Video(CELLS)), **vars(flow.OPTICS))
    return path


@pytest.fixture
def full_card():
    """This process may take no more of the card's memory."""
    ht.reconstruct_phase(CELL, OPTICS, method="can")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(0.0)
    yield
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.parametrize("case", CASES)
def test_phase(case):
    holograms, reference = CASES[case]()
    ours, plain = (
        ht.reconstruct_phase(holograms, OPTICS, reference, device=d) for d in ("cuda", "cpu")
    )
    assert np.abs(ours.phase - plain.phase).max() < 1e-3
    assert np.abs(ours.amplitude - plain.amplitude).max() < 1e-3
    assert ours.settings == plain.settings | {"device": "cuda"}


@pytest.mark.parametrize("algorithm", ["multislice", "fbp"])
def test_tomogram(algorithm):
    maps = rolling_maps()
    maps = ht.PhaseMaps(maps.phase, OPTICS, 1 + 0.01 * maps.phase)
    ours, plain = (
        ht.reconstruct_tomogram(maps, ANGLES, algorithm, device=d) for d in ("cuda", "cpu")
    )
    assert np.abs(ours.ri - plain.ri).max() < 1e-6


@pytest.mark.parametrize("device", ["auto", "cuda"])
@pytest.mark.parametrize("apart", [False, True], ids=["here", "in the worker"])
def test_the_can(device, apart, monkeypatch):
    holograms = CASES["some noisy"]()[0]
    plain = ht.reconstruct_phase(holograms, OPTICS, method="can", device="cpu")
    monkeypatch.setattr(networks, "apart", apart)
    ours = ht.reconstruct_phase(holograms, OPTICS, method="can", device=device)
    networks.worker.stop()
    assert np.abs(ours.phase - plain.phase).max() < 1e-3
    assert apart or [place for _, place in inference._networks] == ["cuda"]


@pytest.mark.parametrize("options", [{}, {"architecture": "published", "width": 24, "size_px": 80}])
def test_a_can_trains_resumes_and_runs_on_the_processor(options, recordings, tmp_path):
    arguments = recordings, tmp_path / "model", SMALL.optics
    with pytest.raises(Cancel):
        ht.train_can(*arguments, on_epoch=cancel_after(2, []), **options)
    model = ht.train_can(*arguments, minutes=0.1, **options)
    assert model.record["training"]["device"] == "cuda"
    assert model.record["training"]["resumed_at_step"] > 0
    images = np.random.default_rng(0).normal(size=(2, 80, 80)).astype("f4")
    images = images if options else 1 + 0.1j * images
    ours, plain = (inference.predict(model, images, device) for device in ("cuda", "cpu"))
    assert np.abs(ours - plain).max() < 1e-4


@pytest.mark.skipif(not has_extra(), reason="no torchvision")
def test_a_detector_trains_and_finds_the_processors_cells(video, tmp_path):
    from napari_holotomo.flow.detection import Fringes

    model = train_detector(video, tmp_path / "model", start="none", steps=150)
    assert model.record["training"]["device"] == "cuda"
    assert model.record["scores"]["masks"]["ap"] > 0.9
    with open_recording(video) as recording, VideoMasks(recording) as masks:
        read = Fringes(masks.shape, masks.video.sideband, model.pixel_size_um / masks.pixel_size_um)
        fringes = read(np.asarray(recording.frames[30]))
    ours, plain = (networks.detect(model, fringes, 0.5, device) for device in ("auto", "cpu"))
    assert plain
    assert [cell.box for cell in ours] == [cell.box for cell in plain]
    assert [cell.score for cell in ours] == pytest.approx([cell.score for cell in plain], abs=1e-4)


def test_the_command_measures_the_same_cells(video, tmp_path):
    import pandas as pd

    for device in ("cuda", "cpu"):
        assert run(["tomogram", str(video), "-o", str(tmp_path / device), "--device", device]) == 0
    ours, plain = (pd.read_csv(tmp_path / device / "cells.csv") for device in ("cuda", "cpu"))
    assert ours["status"].tolist() == plain["status"].tolist()
    assert plain["volume_fl"].notna().any()
    for name in ("dry_mass_pg", "volume_fl"):
        np.testing.assert_allclose(ours[name], plain[name], rtol=2e-3)


def test_a_full_card_leaves_the_network_to_the_processor(full_card):
    images = np.full((1, 900, 900), 1 + 0.1j, np.complex64)
    ours, plain = (inference.predict(load_model(None), images, d) for d in ("auto", "cpu"))
    np.testing.assert_array_equal(ours, plain)
    with pytest.raises(ht.HolotomoError, match="run out of memory"):
        inference.predict(new_model(8, 900), images.real, "cuda")


def test_a_full_card_stops_other_work_with_a_message(full_card, recordings, tmp_path):
    with pytest.raises(ht.HolotomoError, match="run out of memory"):
        ht.reconstruct_phase(np.tile(CELL, (400, 1, 1)), OPTICS, device="cuda")
    with pytest.raises(ht.HolotomoError, match="and train again"):
        ht.train_can(recordings, tmp_path / "model", SMALL.optics, architecture="published")
