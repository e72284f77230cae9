import json
import pickle
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import napari_holotomo as ht
from napari_holotomo.classify.prediction import export_onnx
from napari_holotomo.learning import run
from napari_holotomo.learning.can.files import BUNDLED
from napari_holotomo.learning.classifier import files
from napari_holotomo.learning.classifier.architectures import build
from napari_holotomo.learning.classifier.augment import augment
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.designs import DESIGNS
from napari_holotomo.learning.classifier.files import Classifier, Preprocessing, load_classifier
from napari_holotomo.learning.classifier.history import EarlyStopping
from napari_holotomo.learning.classifier.metrics import auc
from napari_holotomo.learning.classifier.mlp import Mlp
from napari_holotomo.learning.classifier.polar import PolarNetwork, find_middles
from napari_holotomo.learning.classifier.ranges import Augmentation, estimate, stretch_for
from napari_holotomo.learning.classifier.training import fit
from napari_holotomo.learning.optimisation import weights_of

PATCH = Preprocessing("brightfield", 18, 0.68)


def parameters(name):
    return sum(values.numel() for values in build(name).parameters())


def untrained(name):
    torch.manual_seed(0)
    side = DESIGNS[name].side_px or 32
    patch = replace(PATCH, side_px=side)
    return Classifier(weights_of(build(name, side)), name, patch, {}, 3.0, 1.5, -0.4)


def logits(odds):
    return np.column_stack([0 * odds, odds])


def ellipses(angles, x0=0.0, noise=0.02):
    y, x = np.mgrid[-1:1:24j, -1:1:24j]
    cos, sin = (f(np.radians(angles))[:, None, None] for f in (np.cos, np.sin))
    body = np.exp(
        -((((x - x0) * cos + y * sin) / 0.5) ** 2) - ((y * cos - (x - x0) * sin) / 0.25) ** 2
    )
    return np.float32(body + np.random.default_rng(0).normal(0, noise, body.shape))


def ranges(no, yes, kind="brightfield", **known):
    examples = Examples(np.concatenate([no, yes]), np.repeat([0, 1], [len(no), len(yes)]))
    return estimate(examples, Preprocessing(kind, 24, 0.5), **known)


def test_the_papers_sizes():
    nawaz = parameters("mlp-24-16-24")
    ratios = [parameters(name) / nawaz for name in ("mlp-24-88-144", "mlp-96-80", "mlp-240")]
    assert np.round(ratios, 1).tolist() == [2.7, 4.5, 9.1]  # the paper: "2.7 to 9.1 times"
    assert parameters("mlp-240") <= 80_000 < parameters("mlp-248")  # the limit of its screening
    convolutions = sum((9 * i + 1) * o for i, o in ((1, 32), (32, 64), (64, 128), (128, 128)))
    assert parameters("four-block") == convolutions + (5 * 5 * 128 + 1) * 512 + 513


@pytest.mark.parametrize("name", DESIGNS)
def test_file_and_onnx_give_the_same_scores(name, tmp_path):
    model = untrained(name)
    side = model.preprocessing.side_px
    patches = np.random.default_rng(0).normal(0, 0.3, (3, side, side)).astype(np.float32)
    (tmp_path / "m").write_bytes(model.to_bytes())
    scores = run.score(load_classifier(tmp_path / "m"), patches)
    export_onnx(tmp_path / "m", tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    np.testing.assert_allclose(session.run(None, {"patches": patches[:, None]})[0], scores, 1e-4)
    stated = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
    assert Preprocessing(**stated) == model.preprocessing
    if name.startswith("mlp"):
        assert Mlp(model)(patches[0]) == pytest.approx(scores[0], 1e-5)


@pytest.mark.parametrize("name", ["default", "mlp-240", "lenet", "autoencoder"])
def test_onnx_gives_each_class_its_score(name, tmp_path):
    weights, patch = weights_of(build(name, 32, 3)), replace(PATCH, side_px=32)
    if name == "default":
        weights["mirrored"] = np.array(True)
    model = Classifier(weights, name, patch, {}, 3.0, 1.5, [0.1, -0.4, 1], classes=("a", "b", "c"))
    patches = np.random.default_rng(0).normal(0, 0.3, (4, 32, 32)).astype(np.float32)
    export_onnx(model, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    scores = session.run(None, {"patches": patches[:, None]})[0]
    np.testing.assert_allclose(scores, run.score(model, patches), 1e-4)
    assert session.get_modelmeta().custom_metadata_map["classes"] == '["a", "b", "c"]'


def test_the_middle_of_a_cell_is_found_beside_a_neighbour():
    y, x = np.indices((32, 32)) - 15.5
    cell, neighbour = (
        (r - np.hypot(y - b, x - a)).clip(0, 1) for a, b, r in ((-3, 2, 8), (15, 0, 7))
    )
    patches = torch.tensor(np.float32([cell + neighbour, -0.1 * (cell + neighbour), 0 * cell]))
    middles_px = 16 * find_middles(patches[:, None]).numpy()
    np.testing.assert_allclose(middles_px, [(-3, 2), (-3, 2), (0, 0)], atol=0.25)


def test_the_polar_network_starts_blind_to_a_turn():
    network, cells = PolarNetwork(24, 3).eval(), torch.tensor(ellipses([10, 50], 0.1))[:, None]
    torch.testing.assert_close(network(cells.rot90(1, (2, 3))), network(cells))
    assert (network(cells[:1]) - network(cells[1:] * cells[:1])).abs().max() > 1e-4


def test_files_that_are_no_sound_classifier(tmp_path, monkeypatch):
    whole = untrained("mlp-96-80").to_bytes()
    with monkeypatch.context() as later:
        later.setattr(files, "FORMAT_VERSION", files.FORMAT_VERSION + 1)
        newer = untrained("mlp-96-80").to_bytes()
    for content, message in (
        (whole[:-9], "damaged"),
        (whole[:-4] + bytes(4), "damaged"),
        (whole.replace(b"0.68", b"0.34"), "damaged"),
        (pickle.dumps({}), "never opened"),
        (BUNDLED.read_bytes(), "not a classifier"),
        (newer, "Update the plugin"),
    ):
        (tmp_path / "m").write_bytes(content)
        with pytest.raises(ht.HolotomoError, match=message):
            load_classifier(tmp_path / "m")


def test_each_measurement_is_drawn_alike():
    measurement = np.repeat([0, 0, 1, 1], [2000, 100, 50, 20])
    labels = np.repeat([0, 1, 0, 1], [2000, 100, 50, 20])
    chances = Examples(np.empty(0), labels, measurement).chances()
    np.testing.assert_allclose(np.bincount(measurement, chances), [0.5, 0.5])
    assert chances @ labels == pytest.approx(0.25)


def test_turns_are_used_only_where_they_keep_the_class():
    rng = np.random.default_rng(1)
    anyhow, aligned = ellipses(rng.uniform(0, 180, 200)), ellipses(rng.normal(0, 16, 200))
    assert ranges(anyhow, anyhow[:12]).rotation_degrees == 180
    flowing = ranges(aligned, aligned[:50], in_channel=True)
    assert flowing.rotation_degrees == pytest.approx(0.674 * 16, rel=0.2)  # the median tilt
    assert flowing.flip_y and not flowing.flip_x
    assert ranges(anyhow, aligned[:30]).rotation_degrees < 20
    assert not ranges(*(ellipses(np.zeros(30), x0) for x0 in (-0.15, 0.15))).flip_x
    assert not ranges(*(ellipses(np.full(30, a)) for a in (-30, 30)), in_channel=True).flip_y


def test_noise_and_brightness_come_from_the_data():
    cells, greys = ellipses(np.zeros(50), noise=0.07), np.linspace(90, 110, 100)
    found = ranges(cells, cells, backgrounds=greys)
    assert found.noise == pytest.approx(0.07, rel=0.1)
    assert found.contrast == pytest.approx(0.1, rel=0.1)
    assert ranges(cells, cells, "phase", backgrounds=greys).contrast == 0


def test_cells_are_stretched_no_more_than_they_vary_and_less_if_they_are_many():
    def stretch(count, spread):
        labels, (y, x) = np.arange(count) % 2, np.mgrid[-1:1:24j, -1:1:24j]
        widths = 0.2 * np.exp(0.5 * labels + spread * np.resize([1, 1, -1, -1], count))
        return stretch_for(Examples(np.exp(-(y**2 + x**2) / widths[:, None, None] ** 2), labels))

    found = stretch(100, 0.01), stretch(100, 0.2), stretch(2000, 0.2)
    assert found == pytest.approx((0.01, 0.05, 0.025), rel=0.01)


def test_augmentation_keeps_to_its_ranges():
    torch.manual_seed(0)
    dots = torch.zeros(200, 1, 17, 17)
    dots[..., 4, 12] = 1
    views = augment(dots, Augmentation(shift_px=1, flip_y=True)).flatten(1).argmax(1).numpy()
    assert set(views // 17) == {3, 4, 5, 11, 12, 13} and set(views % 17) == {11, 12, 13}


def test_scores_are_probabilities_when_yes_is_rare():
    rng = np.random.default_rng(0)
    labels = (rng.random(9000) < 0.05).astype(int)
    cue = rng.normal(2 * labels)
    patches = np.float32(cue[:, None, None] * np.ones((18, 18)))
    training, validation = (Examples(patches[s], labels[s]) for s in np.s_[:3000, 3000:4000])
    model = fit(training, validation, "mlp-8", PATCH, augmentation=Augmentation(), steps=200)
    scores, bayes = (
        run.score(model, patches[4000:]),
        expit(2 * cue[4000:] - 2 + np.log(0.05 / 0.95)),
    )
    assert np.abs(scores - bayes).mean() < 0.015
    rounded = scores.round(2)
    assert auc(rounded, labels[4000:]) == pytest.approx(roc_auc_score(labels[4000:], rounded))


@pytest.mark.parametrize(("yes", "stops"), [(200, True), (3, False)])
def test_only_a_clear_loss_stops_training(yes, stops):
    labels, rng = np.repeat([0, 1], [200, yes]), np.random.default_rng(0)
    stopping = EarlyStopping(labels)
    assert stopping.keeps(logits(rng.normal(2 * labels)), 0.3)
    worse = rng.normal(1.2 * labels)
    assert [stopping.keeps(logits(worse), 0.3) for _ in range(5)] == [not stops] * 5
    assert (stopping.reason is not None) == stops


def test_one_held_out_cell_cannot_stop_training():
    labels, odds = np.repeat([0, 1], [200, 1]), np.arange(201.0)
    stopping = EarlyStopping(labels)
    assert stopping.keeps(logits(odds), 0.3)
    odds[-1] = 100
    assert all(stopping.keeps(logits(odds), 0.3) for _ in range(9)) and stopping.reason is None
