"""Labelling a group at a time: what is seen, what is filled in, and what undo takes back."""

import dclab
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.classify.groups.growth import Growth
from napari_holotomo.events.audit import is_biased
from tests.classify.group_replay import replay

NAMES, COUNT, PAGE = np.array(["small", "large", "long"]), 900, 20


@pytest.fixture
def cells(tmp_path):
    """Three classes that lie well apart, in a file of features."""
    rng = np.random.default_rng(0)
    truth = rng.choice(3, COUNT, p=[0.6, 0.3, 0.1])
    with dclab.RTDCWriter(tmp_path / "cells.rtdc", mode="reset") as writer:
        writer.store_metadata({"experiment": {"sample": "cells", "run index": 1}})
        writer.store_feature("area_um", rng.normal(np.array([30, 90, 60])[truth], 3))
        writer.store_feature("deform", rng.normal(np.array([0.05, 0.05, 0.3])[truth], 0.01))
    with ht.open_events(tmp_path / "cells.rtdc") as events:
        yield events, events.add_task("kind", NAMES.tolist()), truth


def test_all_cells_get_their_class_and_only_shown_ones_count_as_seen(cells):
    events, labels, truth = cells
    cost = replay(ht.Groups(events, "kind"), NAMES[truth], PAGE)
    assert np.array_equal(labels.indices, truth)
    assert np.count_nonzero(~labels.filled) == cost["shown"] < 0.6 * COUNT
    assert cost["keys"] + cost["clicks"] < COUNT / 5


def test_a_group_of_several_pages_is_one_step_of_undo(cells):
    events, labels, truth = cells
    labels.set(np.arange(300), truth[:300])
    groups, before = ht.Groups(events, "kind"), labels.indices
    for _ in range(2):
        page = groups.next_page(PAGE)
        filled = groups.accept(page, page.suggestion)
    assert filled == page.between == labels.filled.sum() > 0
    assert not labels.filled[page.rows].any() and is_biased(events, "kind")
    after = labels.indices
    assert len(labels.undo()) == 2 * PAGE + filled
    assert np.array_equal(labels.indices, before)
    assert groups.next_page(PAGE).between == 0  # the undone group does not go on growing
    labels.redo()
    assert np.array_equal(labels.indices, after) and labels.filled.sum() == filled


def test_a_stray_stays_unlabelled_and_is_never_filled_in_as_that_class(cells):
    events, labels, truth = cells
    labels.set(np.arange(300), truth[:300])
    groups = ht.Groups(events, "kind")
    page = groups.next_page(PAGE)
    stray, named, other = page.rows[:3].tolist()
    wrong = next(name for name in NAMES.tolist() if name != page.suggestion)
    labels.set(other, wrong)  # as from another window
    with pytest.raises(ht.HolotomoError, match="not on this page"):
        groups.accept(page, page.suggestion, {0: None})
    groups.accept(page, page.suggestion, {stray: None, named: wrong})
    assert labels.indices[stray] == -1
    assert NAMES[labels.indices[[named, other]]].tolist() == [wrong, wrong]
    assert groups.fill_rest() == COUNT - 300 - PAGE + 1
    assert labels.filled[stray] and NAMES[labels.indices[stray]] != page.suggestion


def test_groups_keep_to_the_gate_and_skipped_cells_do_not_come_again(cells):
    events, labels, truth = cells
    within = np.arange(COUNT) < 200
    groups = ht.Groups(events, "kind", within)
    with pytest.raises(ht.HolotomoError, match="two classes"):
        groups.fill_rest()
    groups.skip(skipped := groups.next_page(PAGE))
    replay(groups, NAMES[truth], PAGE)
    within[skipped.rows] = False
    assert np.array_equal(labels.indices >= 0, within)


@pytest.mark.parametrize("end", [0, 10, 370, 990, 1000])
def test_the_end_of_a_hundred_pages_is_found_in_eight_looks(end):
    growth, accepted, looks = Growth(np.arange(1000)), [], 0
    while not growth.is_over:
        span, looks = growth.next_span(10), looks + 1
        accepted += growth.judge(span, float(span.start >= end)).tolist()
    assert growth.good == end and looks <= 8 and max(accepted, default=-1) < end


def test_a_group_with_many_strays_throughout_does_not_grow():
    growth = Growth(np.arange(1000))
    growth.judge(growth.next_span(10), 0.3)
    assert growth.is_over and growth.good == 0
