import json

import dclab
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.cli.main import run
from napari_holotomo.events.audit import start_audit
from napari_holotomo.events.thresholds import Question, assess
from napari_holotomo.figures.plots import pictures_of
from tests.events.files import write_rtdc

SCORE = "ml_score_rod"
ROWS = np.arange(400)
TRUTH = ROWS % 4 == 0
SCORES = np.clip(np.random.default_rng(0).normal(0.3 + 0.3 * TRUTH, 0.15), 0, 1).astype("f4")
HELD_OUT = {"scores": [0.9, 0.7, 0.4, 0.5, 0.1], "labels": [1, 1, 1, 0, 0], "biased": False}


@pytest.fixture
def events(tmp_path):
    with ht.open_events(write_rtdc(tmp_path / "a.rtdc", 400, images=False)) as events:
        about = {"task": "rod", "validation": HELD_OUT}
        events.added.put({SCORE: SCORES}, {SCORE: "Score"}, about, trained=ROWS < 200)
        yield events


def test_a_gate_on_a_score_holds_the_same_events_after_reopening(events):
    gate = events.gates.put(ht.Gate.above(SCORE, 0.5, "high"))
    with ht.open_events(events.path) as again:
        assert np.array_equal(again.gates.mask(gate.id), SCORES > 0.5)
        assert again.title_of(SCORE) == "Score" and again.added.trained(SCORE).sum() == 200
        assert again.values_at(3)[SCORE] == SCORES[3] and again.tasks == []
    with pytest.raises(ht.HolotomoError, match="“high” is drawn on"):
        events.added.remove(SCORE)
    events.gates.remove(gate.id)
    events.added.put({SCORE: 1 - SCORES})
    assert np.array_equal(events[SCORE], 1 - SCORES)
    events.added.remove(SCORE)
    with ht.open_events(events.path) as again:
        assert SCORE not in again and SCORE not in events
    with pytest.raises(ht.HolotomoError, match="its own 'area_um'"):
        events.added.put({"area_um": SCORES})


def test_scores_reach_dcscope_but_not_dctag_which_would_round_them(events, tmp_path):
    events.labels("rod").set(ROWS, TRUTH)
    ht.export_events(events, TRUTH, tmp_path / "cells.rtdc")
    ht.export_events(events, TRUTH, tmp_path / "cells.csv")
    ht.export_labels(events, "rod", tmp_path / "labels.rtdc")
    with dclab.new_dataset(tmp_path / "cells.rtdc") as cells:
        assert np.array_equal(cells[SCORE], SCORES[TRUTH])
    with dclab.new_dataset(tmp_path / "labels.rtdc") as labels:
        assert SCORE not in labels
    table = np.genfromtxt(tmp_path / "cells.csv", delimiter=",", names=True)
    assert np.array_equal(table[f"{SCORE}_trained"], ROWS[TRUTH] < 200)


def test_events_that_the_model_trained_on_do_not_judge_it(events):
    events.labels("rod").set(ROWS, TRUTH)
    fair = assess(events, Question(SCORE, "rod"))
    assert (fair.curve.targets, fair.curve.others) == (50, 150)
    assert fair.left_out == {"that the model trained on": 200}
    assert fair.curve.at(0.5).true_positives == np.sum((SCORES > 0.5) & TRUTH & (ROWS >= 200))
    assert assess(events, Question(SCORE, "rod", count_all=True)).curve.targets == 100
    assert assess(events, Question("area_um", "rod")).curve.targets == 100


def test_nor_are_they_plotted_by_its_score(events, tmp_path):
    def picture(*plot, **options):
        return pictures_of(events, ht.Plot(*plot), **options)[0]

    shown = picture("box", SCORE)
    assert shown.cloud.total == shown.series[0].box.count == 200
    assert "200 that the model trained on" in shown.unseen
    assert picture("histogram", SCORE, with_trained=True).cloud.total == 400
    assert np.array_equal(picture("density", "area_um", SCORE).parts[0].shown, ROWS >= 200)
    assert picture("density", "area_um", "deform").cloud.total == 400
    ht.save_plots(tmp_path / "plot.svg", events, ht.Plot("density", "area_um", SCORE))
    assert np.array_equal(np.genfromtxt(tmp_path / "plot.csv", delimiter=",")[1:, 0], ROWS[200:])


def test_an_exported_measurement_keeps_their_marks(events, tmp_path):
    ht.export_events(events, TRUTH, tmp_path / "cells.rtdc")
    with ht.open_events(tmp_path / "cells.rtdc") as cells:
        assert np.array_equal(cells.added.trained(SCORE), ROWS[TRUTH] < 200)


def test_nor_do_they_judge_it_in_an_exported_table(events, tmp_path, capsys):
    def threshold(rows):
        ht.export_events(events, rows, tmp_path / "t.csv", overwrite=True)
        columns = ["--score", SCORE, "--truth", "truth", "--overwrite"]
        return run(["threshold", str(tmp_path / "t.csv"), *columns, "-o", str(tmp_path / "c.csv")])

    events.added.put({"truth": np.where(ROWS % 10 == 1, np.nan, TRUTH)})
    assert threshold(ROWS >= 0) == 0
    said = "50 targets and 130 others; 40 unlabelled and 180 that the model trained on left out"
    assert said in capsys.readouterr().out
    assert json.loads((tmp_path / "c.csv.json").read_text())["trained_on"] == 180
    assert threshold(ROWS < 200) == 2
    assert "t.csv: The model has trained on these cells" in capsys.readouterr().err


def test_the_models_held_out_cells_judge_where_the_file_cannot(events):
    answer = assess(events, Question(SCORE))
    assert answer.question.held_out and (answer.curve.targets, answer.curve.others) == (3, 2)
    assert answer.rounded(answer.curve.purest(0.4).threshold) == 0.6
    events.labels("rod").set(ROWS[:200], TRUTH[:200])
    assert assess(events, Question(SCORE, "rod")).question.held_out
    with pytest.raises(ht.HolotomoError, match="has trained on these cells"):
        assess(events, Question(SCORE, "rod", held_out=False))


def test_labels_in_a_models_order_give_way_to_the_audit(events):
    labels, top = events.labels("rod"), np.argsort(-SCORES)[:80]
    labels.set(top, TRUTH[top], how="key, likeliest first")
    with pytest.raises(ht.HolotomoError, match="random audit"):
        assess(events, Question("area_um", "rod"))
    sample = start_audit(events, "rod", seed=0)[:120]
    labels.set(sample, TRUTH[sample])
    curve = assess(events, Question("area_um", "rod")).curve
    assert 120 <= curve.targets + curve.others < 125  # the next in order may have had labels
    assert TRUTH[top].mean() > 0.7 and abs(curve.counted_share - 0.25) < 0.08
    with pytest.raises(ht.HolotomoError, match="Train it again"):
        assess(events, Question(SCORE, "rod", held_out=False))
