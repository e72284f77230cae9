"""Mask R-CNN itself. Nothing here downloads: the COCO weights are a stand-in."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.flow.follow import FlowVideo
from napari_holotomo.io.recordings.recording import open_recording
from napari_holotomo.io.results import folder as results
from napari_holotomo.learning import run as networks
from napari_holotomo.learning.detector.examples import Example
from napari_holotomo.learning.detector.files import load_detector
from napari_holotomo.learning.detector.instances import agreement
from napari_holotomo.workflows.detector import VideoMasks
from napari_holotomo.workflows.training.detector import train_detector
from tests.flow.video import OPTICS, Cell, Video
from tests.maskrcnn.test_masks import discs

pytestmark = pytest.mark.usefixtures("extra")

OTHERS = [Cell(120, 30, 18, depth=3), Cell(290, 90, 16, radii=(4.5, 4.5, 5), contrast=0.024)]


@pytest.fixture(autouse=True)
def offline(extra, monkeypatch, tmp_path):
    def refuse(*_, **__):
        raise URLError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr("torch.hub.download_url_to_file", refuse)


@pytest.fixture(scope="module")
def model(extra, frames, tmp_path_factory):
    folder = tmp_path_factory.mktemp("detector")
    np.save(folder / "video.npy", frames)
    return train_detector(folder / "video.npy", folder / "model", OPTICS, start="none", steps=150)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """Other cells, which flow the other way under other fringes."""
    path = tmp_path_factory.mktemp("detector") / "other.npz"
    np.savez(path, holograms=np.asarray(Video(OTHERS, frames=22))[:, ::-1], **asdict(OPTICS))
    return path


def test_it_learns_to_find_cells_in_another_video(model, other):
    assert model.record["scores"]["masks"]["ap"] > 0.9
    assert model.record["training"]["started_from"] == "none"
    with open_recording(other) as recording, VideoMasks(recording) as masks:
        found = [masks.detect(model.path, frame, 0.05) for frame in range(0, 22, 3)]
    upright = [Cell(c.lane_px, 459 - c.start_px, -c.speed_px) for c in OTHERS]
    truth = [discs(upright, frame, radius=32) for frame in range(0, 22, 3)]
    assert agreement(found, truth, "boxes").ap > 0.9 and agreement(found, truth).ap > 0.9


def test_a_large_frame_gives_each_cell_once(model, frames):
    from napari_holotomo.flow.detection import Fringes
    from napari_holotomo.learning.detector import network as mask_rcnn

    sideband = FlowVideo(frames, OPTICS).sideband
    fringes = Fringes(frames.shape[1:], sideband, model.pixel_size_um / 0.16)(frames[7])
    network, (height, width) = mask_rcnn.network_of(model), fringes.shape
    count = len(mask_rcnn.cells_in(network, fringes, 0.5))
    mirrored = np.pad(fringes, ((0, 3 * height), (0, 3 * width)), "symmetric")
    assert count == 3 and len(mask_rcnn.cells_in(network, mirrored, 0.5)) == 16 * count


def test_the_command_measures_the_cells_that_it_finds(model, other, video, tmp_path):
    folder, detector = tmp_path / "cells", ["--2d", "--detector", str(model.path)]
    assert run(["tomogram", str(other), str(video), "-o", str(folder), *detector]) == 0
    masses = sorted(row["dry_mass_pg"] for row in results.read_rows(folder / "other"))
    assert masses == pytest.approx(sorted(cell.dry_mass_pg for cell in OTHERS), rel=0.02)
    for each in (folder, folder / "other"):
        assert results.read_record(each)["analysis"]["detector"] == model.title


def test_without_coco_it_says_so(video, tmp_path, capsys):
    command = ["train", "detector", str(video), "-o", str(tmp_path / "model"), "--minutes", "0.001"]
    assert run([*command, "--start", "COCO"]) == 2
    assert "could not be had" in capsys.readouterr().err and not (tmp_path / "model").exists()
    assert run(command) == 0
    out, err = capsys.readouterr()
    assert "AP at IoU 0.5" in out and "learnt from scratch" in err
    assert load_detector(tmp_path / "model").record["training"]["started_from"] == "none"


def test_it_starts_from_coco_or_a_file(model, tmp_path):
    import safetensors.torch
    import torch
    from torchvision.models.detection import maskrcnn_resnet50_fpn

    from napari_holotomo.learning.detector import network as mask_rcnn
    from napari_holotomo.learning.detector import training

    # torchvision's own network, under the older names that the published file has.
    theirs = maskrcnn_resnet50_fpn(weights=None, weights_backbone=None).state_dict()
    old = {"rpn.head.conv.0.0.": "rpn.head.conv.", "mask_head.0.0.": "mask_head.mask_fcn1."}
    weights = {}
    for name, values in theirs.items():
        for now, then in old.items():
            name = name.replace(now, then)
        weights[name] = 0.1 * values if name.endswith("bn3.weight") else values
    cache = Path(torch.hub.get_dir()) / "checkpoints" / Path(mask_rcnn.COCO.url).name
    cache.parent.mkdir(parents=True)
    torch.save(weights, cache)
    safetensors.torch.save_file(weights, local := tmp_path / "local.safetensors")

    def fit(start):
        examples = [Example(np.ones((48, 48), "c8"), discs([Cell(24, 24)], 0, (48, 48), 10))]
        return training.fit(examples, [], 0.5, start, 1, 1, lambda *_: None)

    coco = fit("auto")
    assert (coco.backbone, coco.record["training"]["started_from"]) == ("resnet50", "COCO")
    for name in ("backbone.body.layer4.2.conv3.weight", "roi_heads.mask_head.0.0.weight"):
        assert 0 < np.abs(coco.weights[name] - theirs[name].numpy()).max() < 1e-4
    coco.weights["roi_heads.mask_predictor.mask_fcn_logits.bias"][:] = 1e3  # masks fill their boxes
    found = mask_rcnn.cells_in(mask_rcnn.network_of(coco), np.ones((16, 24), "c8"), 0)
    assert found and all(cell.box[2] <= 16 and cell.box[3] <= 24 for cell in found)
    assert training._initial_network(local, [])[2].startswith("local.safetensors (")
    assert fit(model.path).record["training"]["started_from"] == model.title
    with pytest.raises(ht.HolotomoError, match="never opened"):
        fit(cache)
    safetensors.torch.save_file({"weight": torch.ones(1)}, local)
    with pytest.raises(ht.HolotomoError, match="not the weights"):
        fit(local)


def test_with_a_window_torch_stays_in_the_worker(model, other):
    code = (
        "import sys; from napari_holotomo.learning import run; run.apart = True\n"
        "from napari_holotomo.io.recordings.recording import open_recording\n"
        "from napari_holotomo.workflows.detector import VideoMasks\n"
        "masks = VideoMasks(open_recording(sys.argv[1]))\n"
        "print([len(masks.detect(sys.argv[2], 10)), int('torch' in sys.modules)])"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, other, model.path], text=True)
    assert json.loads(printed) == [2, 0]


def test_the_dock_trains_shows_and_uses_a_detector(window, model, other):
    window.open(other)
    dock = window.dock("Flow")
    panel = dock.detector
    assert networks.apart
    window.click(dock.detector_section.toggleButton())
    window.settle()
    window.answer(model.path)
    panel.start.activated.emit(panel.start.count() - 1)
    panel.minutes.value = 0.01  # it is trained already
    assert window.workspace.detector.start == model.path  # or the worker would download
    window.click(panel.train_button)
    assert not dock.status.message.said
    assert other.with_name("other_detector.safetensors").is_file()
    assert "AP at IoU 0.5" in panel.result.said and model.title in panel.result.said

    window.click(panel.use_button)
    window.viewer.dims.set_point(0, 10)
    window.click(panel.found_button)
    assert window.layers["Mask R-CNN masks"].data.max() == 2
    assert len(window.layers["Mask R-CNN boxes"].data) == 8
    window.click(panel.found_button)
    window.click(dock.run_buttons[False])
    assert dock.counts.said == "2 measured"
    assert "Mask R-CNN other_detector.safetensors" in dock.made_by.said
