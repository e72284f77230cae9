import shutil

import dclab
import h5py
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.classify.doublets import doublet_model_for
from napari_holotomo.classify.patches import preprocessing_for
from napari_holotomo.classify.prediction import add_scores, predict, trained_on
from napari_holotomo.classify.training import train_classifier
from napari_holotomo.classify.verdict import verdict
from napari_holotomo.events import audit
from napari_holotomo.learning import run
from napari_holotomo.learning.classifier.files import load_classifier
from tests.classify.blobs import QUICK, alternating, discs, labelled
from tests.classify.red_cells import write_pictures
from tests.events.files import write_rtdc

YES = alternating(60)


@pytest.fixture
def events(tmp_path):
    with ht.open_events(labelled(tmp_path / "a.rtdc", YES)) as opened:
        yield opened


def test_the_default_learns_and_serves_another_camera(events, tmp_path):
    heard = []
    model = train_classifier(events, "big", tmp_path / "m", steps=50, on_epoch=heard.append)
    assert heard == model.record["validation"]["history"]
    assert model.record["validation"]["auc"] == 1
    assert load_classifier(tmp_path / "m").record == model.record
    with ht.open_events(labelled(tmp_path / "b.rtdc", YES, 1, pixel_um=0.2, grey=60)) as other:
        assert np.array_equal(predict(other, tmp_path / "m") > 0.5, YES)
        assert not trained_on(other, model).any()


def test_training_is_repeatable_also_in_the_worker(events, monkeypatch):
    first, reseeded = (train_classifier(events, "big", seed=seed, **QUICK) for seed in (0, 1))
    monkeypatch.setattr(run, "apart", True)
    assert train_classifier(events, "big", **QUICK).digest == first.digest != reseeded.digest


def test_whole_measurements_validate(tmp_path):
    files = [labelled(tmp_path / f"{n}.rtdc", [n % 2] * 20, n) for n in range(4)]
    model = train_classifier(files, "big", **QUICK)
    validation = model.record["validation"]
    assert validation["by"] == "measurement" and validation["confusion"] == [[20, 0], [0, 20]]
    for file in files:
        with ht.open_events(file) as events:
            assert set(trained_on(events, model)) == {file.name not in validation["held_out"]}
    notes = train_classifier(files[:2], "big", **QUICK).record["validation"]["notes"]
    assert "learnt the measurement" in notes[0]


def test_events_of_one_frame_stay_together(tmp_path):
    path = write_pictures(tmp_path / "a.rtdc", discs(YES))
    with h5py.File(path, "r+") as file:
        file["events/frame"][:] = np.arange(60) // 4
    with ht.open_events(path) as events:
        events.labels("big").set(np.arange(60), YES)
        model = train_classifier(events, "big", **QUICK)
        training = model.record["training"]
        assert trained_on(events, model).sum() == 48
        assert training["examples"] + training["steering_examples"] == 48


def test_biased_labels_are_judged_by_the_audit(tmp_path):
    yes = np.arange(300) % 5 == 0
    with ht.open_events(write_pictures(tmp_path / "a.rtdc", discs(yes))) as events:
        chosen = np.r_[np.flatnonzero(yes)[:30], np.flatnonzero(~yes)[:15]]
        events.labels("big").set(chosen, yes[chosen], how="key, likeliest first")
        assert train_classifier(events, "big", **QUICK).record["validation"]["biased"]
        order = audit.start_audit(events, "big", 0)[:50]
        events.labels("big").set(order, yes[order])
        model, audited = train_classifier(events, "big", **QUICK), audit.audited(events, "big")
        assert not (trained_on(events, model) & audited).any()
    validation = model.record["validation"]
    assert (validation["by"], validation["biased"]) == ("audit", False)
    assert validation["labels"] == yes[audited].tolist()


def test_training_further_remembers_what_was_seen(events, tmp_path):
    first = train_classifier(events, "big", tmp_path / "m", **QUICK)
    other = labelled(tmp_path / "b.rtdc", YES, 1, pixel_um=0.5)
    second = train_classifier(other, "big", start_from=tmp_path / "m", steps=2)
    assert (second.architecture, second.preprocessing) == (first.architecture, first.preprocessing)
    assert second.record["validation"]["history"][0]["validation_auc"] == 1
    assert np.array_equal(trained_on(events, second), trained_on(events, first))
    again = train_classifier(events, "big", start_from=first, steps=2, seed=5)
    assert np.array_equal(trained_on(events, again), trained_on(events, first))
    with pytest.raises(ht.HolotomoError, match="Its architecture is mlp-24-16-24"):
        train_classifier(events, "big", start_from=first, architecture="lenet")


def test_scores_become_a_feature_that_no_other_model_takes(events):
    first, second = (train_classifier(events, "big", seed=seed, **QUICK) for seed in (0, 1))
    names = [add_scores(events, model) for model in (first, second, first)]
    assert names[0] == names[2] != names[1]
    with ht.open_events(labelled(events.path.with_name("next.rtdc"), YES[:10], seed=1)) as other:
        assert add_scores(other, second) == names[1]  # or a shared gate would cut the wrong one
    assert all(map(dclab.definitions.scalar_feature_exists, names))
    np.testing.assert_allclose(events[names[0]], predict(events, first), rtol=1e-6)
    assert events.added.trained(names[0]).sum() == 48
    assert len(events.added.about(names[0])["validation"]["scores"]) == 12


def test_an_event_without_an_image_has_no_score(tmp_path):
    images = discs(YES)
    images[0] = 0  # as some instruments begin a file
    path = write_pictures(tmp_path / "a.rtdc", images)
    with h5py.File(path, "r+") as file:
        file["events/image"].resize(57, 0)
    with ht.open_events(path) as events:
        events.labels("big").set(np.arange(60), YES)
        scores = predict(events, train_classifier(events, "big", **QUICK))
    assert np.flatnonzero(np.isnan(scores)).tolist() == [0, 57, 58, 59]


@pytest.mark.parametrize(
    ("task", "yes", "message"),
    [
        ("big", [1] * 20, "one class only: 20 yes and 0 no"),
        ("big", [1] * 3 + [0] * 20, "too few labels: 3 yes and 20 no"),
        ("bug", YES, "no labels for 'bug'. There are the tasks 'big'"),
    ],
)
def test_labels_that_cannot_train(tmp_path, task, yes, message):
    with pytest.raises(ht.HolotomoError, match=f"a.rtdc: .*{message}"):
        train_classifier(labelled(tmp_path / "a.rtdc", yes), task, tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_file_without_labels_is_left_out(events, tmp_path):
    bare = write_rtdc(tmp_path / "b.rtdc", images=False)
    notes = train_classifier([bare, events], "big", **QUICK).record["validation"]["notes"]
    assert "b.rtdc has no labels for 'big', and was left out." in notes


def test_files_that_cannot_train(events, tmp_path):
    with pytest.raises(ht.HolotomoError, match="holds no images"):
        train_classifier(write_rtdc(tmp_path / "b.rtdc", images=False), "big")
    with pytest.raises(ht.HolotomoError, match="same measurement"):
        train_classifier([events, shutil.copy(events.path, tmp_path / "copy.rtdc")], "big")
    with pytest.raises(ht.HolotomoError, match="no channel 'phase'"):
        train_classifier(events, "big", channel="phase")


def test_a_model_for_another_kind_of_image(events, real_data):
    model = train_classifier(events, "big", **QUICK)
    holograms = real_data / "rtdc/red_cells_holograms.rtdc"
    with (
        ht.open_events(holograms, read_only=True) as other,
        pytest.raises(ht.HolotomoError, match="for bright-field images, and this holds phase"),
    ):
        predict(other, model)
    with (
        ht.open_events(holograms, read_only=True) as other,
        pytest.raises(ht.HolotomoError, match=r"no bright-field images, as a\.rtdc has"),
    ):
        preprocessing_for([events, other])


@pytest.mark.parametrize("positions", [True, False])
def test_an_exported_part_does_not_validate_its_source(tmp_path, positions):
    images = discs(YES)
    files = [write_pictures(tmp_path / f"{step}.rtdc", images[::step]) for step in (1, 3)]
    for file, step in zip(files, (1, 3), strict=True):
        with h5py.File(file, "r+") as stored:
            stored["events"].pop("pos_x", None)
            if positions:
                stored["events/pos_x"] = np.linspace(5.2, 5.4, 60)[::step]
        with ht.open_events(file) as events:
            events.labels("big").set(np.arange(len(events)), YES[::step])
    model = train_classifier(files, "big", **QUICK)
    validation = model.record["validation"]
    assert validation["by"] == "cell" and validation["notes"][0].startswith("20 labelled events")
    with ht.open_events(files[0]) as whole, ht.open_events(files[1]) as part:
        assert np.array_equal(trained_on(whole, model)[::3], trained_on(part, model))


def test_in_line_amplitudes_are_no_bright_field(events, real_data):
    model = train_classifier(events, "big", **QUICK)
    optics = ht.Optics(wavelength_nm=532, pixel_size_um=0.5, medium_index=1.344)
    with ht.open_events(real_data / "inline/Isotonic_RBC.tif", optics, read_only=True) as other:
        with pytest.raises(ht.HolotomoError, match="holds focused in-line amplitudes, phase"):
            predict(other, model)
        assert np.isfinite(predict(other, doublet_model_for(other))).all()


def test_training_events_are_known_in_an_export_and_in_its_source(events, tmp_path):
    kept = np.arange(60) >= 20
    ht.export_events(events, kept, tmp_path / "part.rtdc")
    with ht.open_events(tmp_path / "part.rtdc") as part:
        model = train_classifier(events, "big", **QUICK)
        assert 0 < trained_on(part, model).sum() < 40
        assert np.array_equal(trained_on(part, model), trained_on(events, model)[kept])
        part.labels("big").set(range(40), YES[kept])
        model = train_classifier(part, "big", **QUICK)
        assert np.array_equal(
            trained_on(events, model), np.r_[[False] * 20, trained_on(part, model)]
        )


def test_labels_that_a_model_had_doubted_bound_the_accuracy(events):
    events.labels("big").set(np.arange(60), YES, how=f"key, {audit.DISPUTED}")
    validation = train_classifier(events, "big", **QUICK).record["validation"]
    assert "12 of the held-out cells again" in validation["notes"][0]
    assert "up to 100.0 points too high" in validation["notes"][0]
    assert "of the measurements that it trained on" in verdict(validation)
