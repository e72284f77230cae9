"""The random audit is a fair sample, whatever was labelled before and wherever it stops."""

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.events.audit import Share, audit_of, audited, is_biased, start_audit
from napari_holotomo.workflows.simulated_rtdc import write_simulated_rtdc

COUNT = 2000


@pytest.fixture
def events(tmp_path):
    with ht.open_events(write_simulated_rtdc(tmp_path / "cells.rtdc", COUNT, False)) as events:
        yield events


def test_it_is_drawn_once_and_stored(events):
    assert not audited(events, "a").any()
    order = start_audit(events, "a")
    assert sorted(order) == list(range(COUNT)) != order.tolist()
    with ht.open_events(events.path) as again:
        assert start_audit(again, "a", seed=5).tolist() == order.tolist()


def test_it_ends_at_the_first_gap_and_leaves_out_the_unsure(events):
    order, labels = start_audit(events, "a"), events.labels("a")
    labels.set(order[[0, 1, 2, 4, 5]], [1, 0, 0, 1, 1])
    assert set(np.flatnonzero(audited(events, "a"))) == set(order[:3])
    labels.set(order[3], ht.Label.UNSURE)
    assert audit_of(events, "a").share == Share(3, 5)
    labels.undo()
    assert str(audit_of(events, "a").share) == "33.3% (6.1 to 79.2)"


def test_a_gate_is_audited_on_its_own(events):
    order, gate = start_audit(events, "a", seed=0), np.arange(COUNT) % 4 == 0
    inside = order[gate[order]][:50]
    events.labels("a").set(inside, False)
    assert set(np.flatnonzero(audited(events, "a", gate))) == set(inside)
    assert audited(events, "a").sum() < 5


def test_the_share_is_fair_after_a_model_found_most_yes(events):
    truth, shares = np.arange(COUNT) < 400, []
    for seed in range(40):
        labels = events.labels(task := f"task {seed}")
        labels.set(np.arange(380), True, "grid, likeliest first")
        order = start_audit(events, task, seed)
        assert not audited(events, task).any()
        asked = order[order >= 380][:100]
        labels.set(asked, truth[asked], "key, audit")
        shares.append(audit_of(events, task).share)
    assert np.mean([share.value for share in shares]) == pytest.approx(0.2, abs=0.015)
    assert sum(share.interval[0] < 0.2 < share.interval[1] for share in shares) >= 35


def test_labels_are_biased_while_a_models_choice_stands(events):
    labels = events.labels("a")
    labels.set([0], True, "key")
    labels.set([0], False, "gate sorted by score")  # a gate's name, and no order
    labels.set([1], True, "key, audit")
    assert not is_biased(events, "a")
    labels.set([2], True, "key, more like this")
    assert is_biased(events, "a")
    labels.undo()
    assert not is_biased(events, "a")
    labels.redo()
    labels.set([2], False, "key")  # corrected, but still the model's choice
    assert is_biased(events, "a")
    labels.set(np.arange(3, COUNT), False)
    assert not is_biased(events, "a")
