import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import cohen_kappa_score, confusion_matrix

import napari_holotomo as ht
from napari_holotomo import Label
from napari_holotomo.cytometry.kappa import kappa
from napari_holotomo.events.audit import audit_of, is_biased, start_audit
from napari_holotomo.events.summary import summarise

KINDS = ["red cell", "lymphocyte", "debris"]
NAN = np.nan


@pytest.fixture
def events(rtdc):
    with ht.open_events(rtdc) as opened:
        yield opened


@pytest.fixture
def kinds(events):
    labels = events.labels("type", classes=KINDS)
    labels.set([0, 1, 2, 3], ["red cell", "lymphocyte", 2, Label.UNSURE])
    return labels


def state(labels):
    return labels.legend, labels.indices.tolist(), labels.task


def test_classes_by_name_or_index(events, kinds, rtdc):
    kinds.set([4, 5, 6], np.array([2, NAN, 0]))
    kinds.set([7, 8], np.array(["Debris ", "red cell"]))
    assert_array_equal(kinds.values[:9], [0, 1, 2, NAN, 2, NAN, 0, 2, 0])
    assert kinds.indices[2:6].tolist() == [2, -2, 2, -1]
    assert [each.key for each in kinds.legend] == ["1", "2", "3"]
    with ht.open_events(rtdc, read_only=True) as again:
        assert state(again.labels("type", KINDS)) == state(again.labels("type")) == state(kinds)
    assert summarise(rtdc)["tasks"]["type"] == kinds.class_counts | {"unsure": 1}


def test_thirty_classes_have_their_own_colours_and_keys(events):
    legend = events.labels("many", [f"class {n}" for n in range(30)]).legend
    assert len({each.key for each in legend} - {""}) == len({each.colour for each in legend}) == 30


@pytest.mark.parametrize(
    "mistake",
    [
        lambda events, kinds: kinds.set(1, "platelet"),
        lambda events, kinds: kinds.set(1, True),
        lambda events, kinds: kinds.set(1, 3),
        lambda events, kinds: kinds.set(1, -1),
        lambda events, kinds: kinds.add_class("DEBRIS"),
        lambda events, kinds: kinds.add_class("new", key="1"),
        lambda events, kinds: kinds.edit_class("debris", colour="reddish"),
        lambda events, kinds: kinds.codes,
        lambda events, kinds: audit_of(events, "type").share,
        lambda events, kinds: events.labels("type", KINDS[::-1]),
        lambda events, kinds: events.labels("new", "a, b"),
        lambda events, kinds: events.labels("new", ["a"]),
        lambda events, kinds: ht.agreement(events, "type"),
    ],
)
def test_mistakes_change_nothing(events, kinds, mistake):
    before = state(kinds)
    with pytest.raises(ht.HolotomoError):
        mistake(events, kinds)
    assert state(kinds) == before and events.tasks == ["type"]


@pytest.mark.parametrize(
    ("change", "task", "classes", "indices"),
    [
        (lambda k: k.add_class("x"), "type", [*KINDS, "x"], [0, 1, 2]),
        (lambda k: k.edit_class("red cell", name="x"), "type", ["x", *KINDS[1:]], [0, 1, 2]),
        (lambda k: k.merge_classes("red cell", "debris"), "type", KINDS[1:], [1, 0, 1]),
        (lambda k: k.delete_class("red cell"), "type", KINDS[1:], [-1, 0, 1]),
        (lambda k: k.rename("kind"), "kind", KINDS, [0, 1, 2]),
        (lambda k: k.delete(), None, ["no", "yes"], [-1, -1, -1]),
    ],
)
def test_changes_are_undone_after_reopening(rtdc, kinds, change, task, classes, indices):
    before = state(kinds)
    change(kinds)
    assert (kinds.classes, kinds.indices[:3].tolist()) == (classes, indices)
    after = state(kinds)
    with ht.open_events(rtdc) as again:
        assert again.tasks == [task] * bool(task)
        labels = again.labels(task or "type")
        labels.undo()
        assert state(labels) == state(kinds) == before and again.tasks == ["type"]
        labels.redo()
        assert state(labels) == after


def test_a_yes_no_task_can_grow_and_keeps_unsure_apart(events):
    labels = events.labels("t")
    labels.set([0, 1, 2], [False, True, Label.UNSURE])
    labels.add_class("debris")
    labels.set(3, "debris")
    assert_array_equal(labels.values[:4], [0, 1, NAN, 2])
    labels.delete_class("debris")
    assert labels.codes[:4].tolist() == [0, 1, 2, -1]


def test_merged_tasks_and_names_used_again(events, kinds):
    order = start_audit(events, "type")
    other = events.labels("more", ["platelet", "debris"])
    other.set([0, 9], ["platelet", "debris"])
    other.merge_into("type")
    assert events.tasks == ["type"] and kinds.classes == [*KINDS, "platelet"]
    assert_array_equal(kinds.values[[0, 1, 9]], [3, 1, 2])
    kinds.undo()
    assert events.tasks == ["type", "more"] and other.values[9] == 1 and kinds.values[0] == 0
    kinds.rename("kind")
    assert_array_equal(audit_of(events, "kind").order, order)
    assert np.isnan(events.labels("type", ["a", "b"]).values).all()
    other.delete()
    assert np.isnan(events.labels("more", ["c", "d"]).values).all()
    assert sorted(events.tasks) == ["kind", "more", "type"] and other.classes == ["c", "d"]


def test_filled_labels_never_replace_or_pass_for_seen_ones(events, kinds):
    start_audit(events, "type")
    kinds.set(np.arange(50), "debris", filled=True)
    kinds.set([4, 5], ["red cell", None])
    assert_array_equal(kinds.values[:7], [0, 1, 2, NAN, 0, NAN, 2])
    assert np.flatnonzero(~kinds.filled).tolist() == list(range(6))
    assert events.title_of("label:type=debris") == "Is debris in type (partly by a model)"
    assert np.isnan(kinds.seen_values[6:]).all() and is_biased(events, "type")
    assert set(audit_of(events, "type").rows) <= set(range(5))
    assert np.isnan(events.labels("type", by=kinds.user).values[6:]).all()
    kinds.undo()
    assert kinds.filled[4:].all()


def test_a_second_opinion_is_blind_and_disputes_until_settled(events, kinds):
    second = events.labels("type", KINDS, by="B")
    assert np.isnan(second.values).all() and not second.can_undo
    assert sorted(ht.second_opinion_rows(events, "type", "B")) == [0, 1, 2, 3]
    second.set([0, 1, 2, 3, 4], [0, 2, Label.UNSURE, 1, 1])
    assert_array_equal(kinds.values[:5], [0, NAN, 2, 1, 1])
    before = ht.agreement(events, "type")
    assert before.disputed.tolist() == [1] and before.count == 2
    for user in (kinds.user, "C"):
        kinds.user = user
        kinds.set(1, "debris")
        after = ht.agreement(events, "type")
        assert kinds.values[1] == 2 and not len(after.disputed)
        assert (after.kappa, after.people) == (before.kappa, before.people)
        kinds.undo()
        assert np.isnan(kinds.values[1])


def test_ordinary_labels_of_two_people_are_kept_and_never_disputed(events, kinds):
    first, kinds.user = kinds.user, "B"
    kinds.set(0, "debris")
    assert kinds.values[0] == 2 and events.labels("type", by=first).values[0] == 0
    assert not len(ht.agreement(events, "type").disputed)


def test_kappa_equals_scikit_learns(events):
    rng = np.random.default_rng(0)
    a = rng.integers(0, 3, 50)
    b = np.where(rng.random(50) < 0.6, a, rng.integers(0, 3, 50))
    events.labels("type", KINDS, by="A").set(np.arange(50), a)
    events.labels("type", by="B").set(np.arange(40), b[:40])
    found = ht.agreement(events, "type")
    assert found.kappa == pytest.approx(cohen_kappa_score(a[:40], b[:40]), abs=1e-12)
    assert_array_equal(found.confusion, confusion_matrix(a[:40], b[:40]))
    assert_array_equal(found.disputed, np.flatnonzero(a[:40] != b[:40]))


def test_fleiss_kappa_equals_the_closed_form():
    # Agreement is (1 + 1 + 1/3 + 1/3) / 4, and chance is 1/2.
    assert kappa(np.array([[0, 1, 0, 1], [0, 1, 0, 1], [0, 1, 1, 0]]), 2)[0] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("people", "count", "care"), [(2, 40, 0.97), (2, 200, 0.7), (3, 99, 0.8)])
def test_kappas_interval_covers_the_truth(people, count, care):
    """Each person gives the true class, or else guesses by its share. Then kappa is care²."""
    rng, covered = np.random.default_rng(1), []
    for _ in range(500):
        truth, *guesses = rng.choice(3, (people + 1, count), p=[0.6, 0.3, 0.1])
        _, low, high = kappa(np.where(rng.random((people, count)) < care, truth, guesses), 3)
        covered.append(low <= care**2 <= high)
    assert 0.92 <= np.mean(covered) <= 0.98
