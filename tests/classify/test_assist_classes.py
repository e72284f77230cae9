"""The quick model and thresholds, for tasks of several classes."""

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.classify.assist.assistant import Assistant
from napari_holotomo.events.audit import start_audit
from napari_holotomo.events.thresholds import Question, assess
from napari_holotomo.gui.label.task_names import typed_task
from napari_holotomo.workflows.curves import read_curve
from tests.events.files import write_rtdc

CLASSES, COUNT = ["small", "medium", "large"], 600
KIND = np.random.default_rng(0).choice(3, COUNT, p=[0.6, 0.3, 0.1])


@pytest.fixture
def events(tmp_path):
    noise = np.random.default_rng(1).normal(0, 0.08, (2, COUNT))
    features = {"area_um": 10 + KIND + noise[0], "deform": 0.5 + (KIND == 1) + noise[1]}
    path = write_rtdc(tmp_path / "cells.rtdc", COUNT, images=False, **features)
    with ht.open_events(path) as events:
        yield events


def test_the_orders_disputes_and_audit_follow_the_classes(events):
    labels, assistant = events.labels("kind", CLASSES), Assistant(events)
    rows = start_audit(events, "kind", seed=0)[:200]
    labels.set(rows, KIND[rows])
    assert (KIND[assistant.likeliest("kind", of="large")[:25]] == 2).all()
    assert len(assistant.uncertain("kind")) == COUNT - 200
    slip = rows[KIND[rows] == 1][0]
    labels.set([slip], "large")
    assert assistant.disputed("kind").tolist() == [slip]
    report = assistant.report("kind")
    assert (report.accuracy.count, report.accuracy.total, report.yield_) == (199, 200, None)


def test_a_sort_for_any_set_of_classes(events):
    labels = events.labels("kind", CLASSES)
    labels.set(np.arange(COUNT), KIND)
    labels.set([0], ht.Label.UNSURE)
    for classes, wanted, low in ((("small",), KIND == 0, True), (CLASSES[1:], KIND > 0, False)):
        curve = assess(events, Question("area_um", "kind", classes=classes)).curve
        sort = curve.at(10.5)
        assert (curve.low, sort.true_positives, sort.concentration) == (low, wanted[1:].sum(), 1)
        assert (
            ht.threshold_curve(events["area_um"], labels.truth(classes), low=low).at(10.5) == sort
        )
    with pytest.raises(ht.HolotomoError, match="no others"):
        assess(events, Question("area_um", "kind", classes=CLASSES))


@pytest.mark.parametrize(
    ("cells", "targets"),
    [
        (["0", "0", "1", "0", ""], ["no"]),
        (["No", "no", "yes", "no", "unsure"], ["NO"]),
        (["T", "B", "debris", "t ", "NA"], ["t", "B"]),
        (["2", "0", "1", "2", ""], ["0", "2"]),
    ],
)
def test_a_table_is_sorted_for_its_classes(tmp_path, cells, targets):
    lines = [f"{score},{cell}" for score, cell in enumerate(cells)]
    (path := tmp_path / "scores.csv").write_text("\n".join(["score,class", *lines]))
    sort = read_curve(path, "score", "class", None, targets, low=True)[0].at(2.5)
    assert (sort.concentration, sort.yield_) == pytest.approx((2 / 3, 2 / 3))
    with pytest.raises(ht.HolotomoError):
        read_curve(path, "score", "class", None, ["platelet"])


def test_what_is_typed_names_a_task_or_its_classes(events):
    events.labels("kind", CLASSES)
    assert typed_task("doublet, ", events) == ("doublet", None)
    assert typed_task("cell (big, round)", events) == ("cell (big, round)", None)
    assert typed_task("a; b,c", events) == ("cell type", ["a", "b", "c"])
    assert typed_task("shape: round, long", events) == ("shape", ["round", "long"])
    assert typed_task("Large, small, medium", events) == ("kind", None)
