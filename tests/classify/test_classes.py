import csv

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, confusion_matrix, roc_auc_score

import napari_holotomo as ht
from napari_holotomo.classify.prediction import held_out_cells, trained_on
from napari_holotomo.classify.samples import score_samples
from napari_holotomo.classify.verdict import verdict
from napari_holotomo.cli.main import run
from napari_holotomo.learning.classifier.data import calibration
from napari_holotomo.learning.classifier.metrics import classification_metrics
from tests.classify.blobs import QUICK, discs
from tests.classify.red_cells import write_pictures

CLASSES = ["small", "large", "=pale, Zelle ü"]
KINDS = np.arange(120) % 3


def measurement(path, kinds, seed=0):
    images = discs(kinds > 0, seed=seed)
    images[kinds == 2] = images[kinds == 2] // 3 + 80
    return write_pictures(path, images)


@pytest.fixture
def events(tmp_path):
    with ht.open_events(measurement(tmp_path / "a.rtdc", KINDS)) as opened:
        opened.labels("type", classes=CLASSES).set(range(120), KINDS)
        yield opened


def test_one_model_scores_every_class(events, tmp_path):
    model = ht.train_classifier(events, "type", tmp_path / "m", **QUICK)
    assert ht.load_classifier(tmp_path / "m").classes == tuple(CLASSES)
    scores = ht.predict(events, tmp_path / "m")
    assert np.array_equal(scores.argmax(1), KINDS) and scores.sum(1) == pytest.approx(1)
    box = held_out_cells(events, model, 1, 1)
    assert np.array_equal(box, np.flatnonzero((KINDS == 1) & ~trained_on(events, model)))

    limit = float(np.median(scores.max(1)))
    name = ht.add_scores(events, model, confidence=limit)
    called = np.where(scores.max(1) < limit, -1, KINDS)
    assert np.array_equal(events[name.replace("score", "class")], called)
    assert events[f"{name}_2"] == pytest.approx(scores[:, 2], abs=1e-6)

    line = ["predict", events.path, "--model", tmp_path / "m", "-o", tmp_path / "s.csv"]
    assert run([*map(str, line), "--confidence", repr(limit)]) == 0
    head, *rows = csv.reader((tmp_path / "s.csv").read_text("utf-8-sig").splitlines())
    assert head == ["event", "class", *(f"score_{name}" for name in CLASSES)]
    assert [row[1].lstrip("'") for row in rows] == [[*CLASSES, "unsure"][n] for n in called]


def test_the_reported_cells_change_nothing_in_the_model(events, tmp_path):
    model = ht.train_classifier(events, "type", **QUICK)
    images, held = np.array([events.images[n] for n in range(120)]), ~trained_on(events, model)
    images[held] = np.roll(images[held], 1, axis=0)
    with ht.open_events(write_pictures(tmp_path / "b.rtdc", images)) as other:
        other.labels("type", classes=CLASSES).set(range(120), KINDS)
        again = ht.train_classifier(other, "type", **QUICK)
    assert again.digest == model.digest
    assert again.record["validation"]["accuracy"] < 0.5 < model.record["validation"]["accuracy"]


def test_disputed_and_filled_labels_neither_train_nor_judge(events):
    labels = events.labels("type")
    events.labels("type", by="B").set(range(6), (KINDS[:6] + 1) % 3)
    labels.set(range(6, 30), None)
    labels.set(range(6, 30), KINDS[6:30], filled=True)
    model = ht.train_classifier(events, "type", **QUICK)
    judged = np.concatenate([held_out_cells(events, model, a, b) for a, b in np.ndindex(3, 3)])
    assert sorted([*np.flatnonzero(trained_on(events, model)), *judged]) == [*range(30, 120)]


def test_classes_are_matched_by_name_and_may_be_rare(events, tmp_path):
    with ht.open_events(measurement(tmp_path / "b.rtdc", KINDS, 1)) as other:
        labels = other.labels("type", classes=["rare", *CLASSES[::-1], "absent"])
        labels.set(range(120), [CLASSES[n] for n in KINDS])
        labels.set(0, "rare")
        model = ht.train_classifier([events, other], "type", **QUICK | {"steps": 300})
        assert model.classes == (*CLASSES, "rare", "absent")
        assert np.array_equal(ht.predict(other, model).argmax(1)[1:], KINDS[1:])
    assert "50 more “rare”" in " ".join(model.record["validation"]["notes"])


def test_robustness_matches_the_classes_by_name(events, tmp_path):
    model, kinds = ht.train_classifier(events, "type", **QUICK), KINDS[:24]
    with ht.open_events(measurement(tmp_path / "b.rtdc", kinds, 1)) as other:
        labels = other.labels("type", classes=["debris", *CLASSES[::-1]])
        labels.set(range(24), [CLASSES[n] for n in kinds])
        labels.set(range(4), "debris")
        labels.set([4, 5], "small")  # which they are not
        table = ht.robustness(other, None, model)
        other.labels("big").set(range(24), True)
        with pytest.raises(ht.HolotomoError, match="'big' has the classes no, yes, and the model"):
            ht.robustness(other, "big", model)
    recorded, darker = table.rows[:2]
    assert (recorded.events, recorded.accuracy, darker.change) == (20, 0.9, 0)
    assert "lacks are left out: 4." in table.notes[0]


def test_too_few_cells_give_advice_and_no_figure(events):
    events.labels("type").set(range(15, 120), None)
    validation = ht.train_classifier(events, "type", **QUICK).record["validation"]
    assert "%" not in verdict(validation) and "45 more “small”" in validation["notes"][0]


def test_figures_agree_with_scikit_learn_and_scores_are_calibrated():
    rng, shares = np.random.default_rng(0), np.array([0.7, 0.25, 0.05])
    labels = rng.choice(3, 4000, p=shares)
    cue = rng.normal(1.5 * np.eye(3)[labels])
    slope, offsets = calibration(4 * cue, labels, shares, np.full(3, 1 / 3))
    scores = softmax(slope * 4 * cue + offsets, axis=1)
    assert np.abs(scores - softmax(1.5 * cue + np.log(shares), axis=1)).mean() < 0.01
    figures, called = classification_metrics(scores, labels), scores.argmax(1)
    assert figures["auc"] == pytest.approx(roc_auc_score(labels, scores, multi_class="ovr"))
    assert figures["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, called))
    assert figures["confusion"] == confusion_matrix(labels, called).tolist()


def test_a_differential_count_feeds_the_comparison(events, tmp_path):
    model, large = ht.train_classifier(events, "type", **QUICK), [10, 12, 30, 34]
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        for n, count in enumerate(large):
            kinds = np.repeat([0, 1, 2], [40 - count, count, 10])
            path = measurement(tmp_path / f"{n}.rtdc", kinds, n + 1)
            study.add(path, condition=["control", "drug"][n // 2], replicate=str(n % 2))
        found = ht.differential_count(study, model)
        percents = [row["percent"] for row in found.rows if row["class"] == "large"]
        assert percents == pytest.approx(2 * np.array(large), abs=0.01)
        assert study.compare("percent large", "control").effect == pytest.approx(42, abs=0.01)
        score = found.details["score"]
        assert len(score_samples(study, model, confidence=0.9).kept) == 4
        for sample in study.samples:
            assert sample.events.added.about(score.replace("score", "class"))["confidence"] == 0.9
        score_samples(study, model, confidence=0.01)
        for feature in (score, f"{score}_1", score.replace("score", "class")):
            gate = study.gates.put(ht.Gate.above(feature, 0.5, feature))
            with pytest.raises(ht.HolotomoError, match="errors within it are not known"):
                study.compare("percent large", "control", gate=gate.id)
        for sample in study.samples:
            sample.events.labels("type", model.classes).set(range(50), "large", filled=True)
        gate = study.gates.put(ht.Gate.above("label:type=large", 0.5, "filled"))
        assert "a model filled in" in study.compare(score, "control", gate=gate.id).note
        with pytest.raises(ht.HolotomoError, match="No model with a class “huge”"):
            study.compare("percent huge", "control")
