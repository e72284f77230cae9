"""The autoencoder route, its map and the robustness table, from files on."""

import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import tifffile

import napari_holotomo as ht
from napari_holotomo.classify import feature_map
from napari_holotomo.classify.embedding import Embedding
from napari_holotomo.classify.feature_map import add_map
from napari_holotomo.classify.fringes import find_carrier
from napari_holotomo.classify.patches import read_patches
from napari_holotomo.classify.prediction import export_onnx, predict, trained_on
from napari_holotomo.classify.robustness import robustness
from napari_holotomo.classify.robustness_table import paired_change, row_of
from napari_holotomo.classify.training import train_classifier
from napari_holotomo.cli.main import run
from napari_holotomo.learning import run as networks
from napari_holotomo.learning.autoencoder import training
from napari_holotomo.learning.classifier.data import Examples
from napari_holotomo.learning.classifier.files import Preprocessing, load_classifier
from napari_holotomo.learning.run import features
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc
from tests.classify.cell_lines import gate_around, write_holograms
from tests.classify.simulated_lines import OPTICS, Line, random_day, record_line

LINES = Line(4.5, spread=0.04), Line(7.0, spread=0.04)


def holograms(count, seed):
    parts = [record_line(line, random_day(seed), count, seed)[0] for line in LINES]
    return np.concatenate(parts)


def label(events, yes, task="line"):
    for value in (False, True):
        events.labels(task).set(np.flatnonzero(yes == value), value)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two days, and a model from the first."""
    folder = tmp_path_factory.mktemp("lines")
    for name, count, seed in (("monday", 20, 1), ("tuesday", 8, 2)):
        path = write_holograms(folder / f"{name}.rtdc", holograms(count, seed)[:, 16:-16, 16:-16])
        with ht.open_events(path) as events:
            label(events, np.arange(2 * count) >= count)
    train_classifier(
        folder / "monday.rtdc", "line", folder / "model", architecture="autoencoder", steps=36
    )
    return folder


def test_it_tells_the_lines_apart_on_another_day_and_as_onnx(folder, tmp_path):
    model = load_classifier(folder / "model")
    with ht.open_events(folder / "tuesday.rtdc") as events:
        scores = predict(events, model)
        patches = read_patches(events, np.arange(16), model.preprocessing)
    assert (scores > 0.5).tolist() == [False] * 8 + [True] * 8
    assert features(model, patches).shape == (16, 512)
    export_onnx(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {"patches": patches[:, None]})[0] == pytest.approx(scores, abs=1e-4)


def test_labels_never_reach_the_features():
    patches = np.random.default_rng(0).random((12, 64, 64), np.float32)
    labels, patch = np.arange(12) % 2, Preprocessing("phase", 64, 0.4, masked=True)
    one, other = (
        training.fit(Examples(patches, y), Examples(patches, y), "autoencoder", patch, steps=2)
        for y in (labels, 1 - labels)
    )
    assert np.array_equal(features(one, patches), features(other, patches))
    assert not np.array_equal(one.weights["head.1.weight"], other.weights["head.1.weight"])


def test_training_further_starts_from_the_model(folder):
    model = train_classifier(folder / "tuesday.rtdc", "line", start_from=folder / "model", steps=2)
    first = model.record["validation"]["history"][0]
    assert (first["epoch"], first["validation_auc"]) == (0, 1)


def test_the_command_prints_and_saves_the_table(folder, tmp_path, capsys):
    output = tmp_path / "table.csv"
    line = ["robustness", folder / "tuesday.rtdc", "--model", folder / "model", "-o", output]
    assert run(list(map(str, line))) == 0
    assert "Speckle 0.05, fringes rotated within ±10°  100.0 (80.6 to" in capsys.readouterr().out
    rows = list(csv.DictReader(output.read_text("utf-8").splitlines()))
    assert [(row["accuracy"], row["events"]) for row in rows] == [("1.0", "16")] * 10
    assert json.loads((tmp_path / "table.csv.json").read_text())["task"] == "line"
    for mistake, message in (([], "exists"), (["--overwrite", "--task", "x"], "no labels for 'x'")):
        assert run([*map(str, line), *mistake]) == 2
        assert message in capsys.readouterr().err


def test_events_that_were_trained_on_are_left_out(folder):
    with ht.open_events(folder / "monday.rtdc") as events:
        table = robustness(events, "line", folder / "model")
        assert table.rows[0].events == (~trained_on(events, folder / "model")).sum() == 8


def test_a_model_that_reads_the_fringes_is_found_out(folder, monkeypatch):
    """Its stand-in is right only while the fringes run as they were recorded."""

    def score(model, patches):
        carriers = np.array([find_carrier(patch) for patch in patches])
        return (carriers == carriers[0]).all(1).astype(float)

    monkeypatch.setattr(networks, "score", score)
    raw = Preprocessing("hologram", 100, OPTICS.pixel_size_um)
    with ht.open_events(folder / "tuesday.rtdc") as events:
        events.labels("all").set(np.arange(16), True)
        table = robustness(
            events, "all", replace(load_classifier(folder / "model"), preprocessing=raw)
        )
    assert [row.accuracy for row in table.rows[:6]] == [1] * 6
    assert table.rows[8].change_high < -0.3
    assert np.isnan(table.rows[0].auc)


def test_bright_field_has_every_row_and_refuses_a_hologram_model(folder, tmp_path):
    with ht.open_events(write_simulated_rtdc(tmp_path / "a.rtdc", 60)) as events:
        label(events, events["area_um"] > np.median(events["area_um"]))
        model = train_classifier(events, "line", architecture="mlp-96-80", steps=200)
        table = robustness(events, None, model)
        new = ~trained_on(events, model)
        right = (predict(events, model) > 0.5) == events.labels("line").values
        with pytest.raises(ht.HolotomoError, match="The model is for raw off-axis holograms"):
            robustness(events, "line", folder / "model")
    assert table.rows[0].accuracy == pytest.approx(right[new].mean())
    assert table.rows[8].condition == "Cell rotated within ±10°"
    assert {row.events for row in table.rows} == {new.sum()}


def test_phase_is_disturbed_through_its_hologram_if_it_has_one(tmp_path):
    frames = holograms(8, 3)[np.arange(16).reshape(2, 8).T.ravel()]  # the lines take turns
    tifffile.imwrite(tmp_path / "raw.tif", frames)
    maps = ht.reconstruct_phase(frames, OPTICS)
    tifffile.imwrite(tmp_path / "maps.tif", maps.phase, photometric="minisblack")
    with (
        ht.open_events(tmp_path / "raw.tif", OPTICS) as raw,
        ht.open_events(tmp_path / "maps.tif", maps.optics) as stored,
    ):
        for events in (raw, stored):
            label(events, events["frame"] % 2 == 1)
        model = train_classifier(raw, "line", architecture="mlp-96-80", channel="phase", steps=100)
        model.record.pop("trained_on")
        through, without = (robustness(events, "line", model) for events in (raw, stored))
    assert all(row.events == 16 and row.accuracy == 1 for row in through.rows)
    assert [row.events for row in without.rows] == [16, 0, 0, 0, 0, 0, 16, 16, 16, 0]
    assert without.rows[1].texts()[1] == "does not apply"


def test_intervals_count_cells_and_a_lost_image_is_an_error():
    labels, scores = np.ones(100, int), np.r_[np.ones(90), np.full(10, np.nan)]
    single, repeated = (row_of("", scores, np.ones(100), labels, cells) for cells in (100, 10))
    assert (single.accuracy, single.change) == pytest.approx((0.9, -0.1))
    assert (single.accuracy_low, single.accuracy_high) == pytest.approx((0.8256, 0.9448), abs=1e-4)
    assert repeated.accuracy_low < 0.6
    before, after = np.random.default_rng(0).random((2, 400, 150)) < [[[0.95]], [[0.9]]]
    _, low, high = np.array(
        [paired_change(*pair, 150) for pair in zip(before, after, strict=True)]
    ).T
    assert 0.93 < np.mean((low < -0.05) & (high > -0.05)) < 0.99


def test_a_gate_on_the_map_removes_debris_and_outlasts_another_map(tmp_path):
    frames, debris = record_line(LINES[1], random_day(4), 70, debris=0.3)
    frames[-1], debris[-1] = 0, False
    path = write_holograms(tmp_path / "a.rtdc", frames[:, 16:-16, 16:-16])
    with ht.open_events(path) as events:
        names = add_map(events, sample=50, steps=20)
        assert np.isnan(events[names[0]]).tolist() == [False] * 69 + [True]
    with ht.open_events(path) as events:
        inside = gate_around(events, names, debris)
        assert inside[debris].mean() > 0.9
        assert inside[~debris].mean() < 0.05
        assert add_map(events, sample=50, steps=20) == names
        assert not set(add_map(events, sample=50, steps=1, seed=1)) & set(names)
        assert np.array_equal(events.gates.mask(next(iter(events.gates)).id), inside)


def test_others_are_placed_in_their_own_cluster():
    rng = np.random.default_rng(0)
    centres, kinds = 3 * rng.normal(size=(3, 60)), rng.choice(3, 5100, p=[0.6, 0.3, 0.1])
    points = (centres[kinds] + rng.normal(size=(5100, 60))).astype(np.float32)
    embedding = Embedding(points[:100])
    middles = np.array([embedding.places[kinds[:100] == kind].mean(0) for kind in range(3)])
    apart = np.linalg.norm(embedding.place(points[100:])[:, None] - middles, axis=2)
    assert np.array_equal(apart.argmin(1), kinds[100:])
    assert np.isfinite(Embedding(np.ones((5, 60), np.float32)).place(points[:2])).all()


@pytest.mark.parametrize("name", ["blood_2021", "red_cells_holograms"])
def test_a_few_real_events_get_a_map(real_data, tmp_path, name):
    with ht.open_events(shutil.copy(real_data / f"rtdc/{name}.rtdc", tmp_path)) as events:
        places = np.array([events[axis] for axis in add_map(events, steps=2)])
        assert np.isfinite(places).all()
        assert np.unique(places, axis=1).shape == (2, len(events))


def test_too_few_events_get_a_message(tmp_path):
    with (
        ht.open_events(write_simulated_rtdc(tmp_path / "a.rtdc", 4)) as events,
        pytest.raises(ht.HolotomoError, match="at least 5 events with an image"),
    ):
        add_map(events)


def test_a_large_file_is_mapped_without_masks_and_apart_from_the_window(tmp_path, monkeypatch):
    monkeypatch.setattr(feature_map, "_MOST_MASKED", 50)
    monkeypatch.setattr("napari_holotomo.classify.patches._BLOCK_PX", 10 * 64**2)
    monkeypatch.setattr(networks, "apart", True)
    with ht.open_events(write_simulated_rtdc(tmp_path / "a.rtdc", 120, distinct=40)) as events:
        try:
            places = np.column_stack([events[n] for n in add_map(events, sample=40, steps=2)])
        finally:
            networks.worker.stop()
    # Events 40 apart have the same picture, whether they were embedded or placed.
    assert np.median(np.hypot(*(places[40:] - places[:-40]).T)) < 0.1 * places.std()
