import getpass
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo import Label


def stored(path, task="t"):
    with ht.open_events(path) as events:
        return events.labels(task).codes


def test_set_clear_and_values(rtdc):
    with ht.open_events(rtdc) as events:
        labels = events.labels("doublet")
        labels.set([3, 7], True)
        labels.set(8, False)
        labels.set([9], Label.UNSURE)
        labels.set([7], None)
        expected = np.full(50, np.nan)
        expected[[3, 8]] = 1, 0
        np.testing.assert_array_equal(labels.values, expected)
        assert labels.counts == {Label.NONE: 47, Label.NO: 1, Label.YES: 1, Label.UNSURE: 1}
        assert np.isnan(events.labels("other").values).all()
        assert events.tasks == ["doublet"]


def test_a_mask_or_a_value_for_each_event_is_one_step(rtdc):
    with ht.open_events(rtdc) as events:
        labels = events.labels("t")
        labels.set(events["area_um"] > 70, True)
        before = labels.values
        labels.set([2, 1, 0], [True, None, False])
        np.testing.assert_array_equal(labels.values[:3], [0, np.nan, 1])
        assert labels.undo().tolist() == [2, 1, 0]
        np.testing.assert_array_equal(labels.values, before)


@pytest.mark.parametrize(
    ("events", "value"),
    [
        ([50], 1),
        ([3, -1], 1),
        ([1.5], 1),
        ([True], 1),
        ([1], 0.7),
        ([1], 2),
        ([1], "1"),
        ([1], [1, 0]),
    ],
)
def test_bad_labels_change_nothing(rtdc, events, value):
    with ht.open_events(rtdc) as opened, pytest.raises(ht.HolotomoError):
        opened.labels("t").set(events, value)
    assert list(rtdc.parent.iterdir()) == [rtdc]


def test_how_when_and_by_whom(rtdc):
    with ht.open_events(rtdc) as events:
        events.labels("t").set([1], True, how="key")
    with ht.open_events(rtdc) as events:
        how, when, user = events.labels("t").origin(1)
        assert (how, user) == ("key", getpass.getuser())
        assert datetime.now(UTC) - when < timedelta(minutes=5)
        assert events.labels("t").origin(2) is None


@pytest.mark.parametrize("name", ["=1+1", "<b>süß</b> 细胞", "a'; DROP TABLE entries; --", "../x"])
def test_any_task_name(rtdc, name):
    with ht.open_events(rtdc) as events:
        events.add_task(name)
    with ht.open_events(rtdc) as events:
        assert events.tasks == [name]


@pytest.mark.parametrize("seed", range(3))
def test_history_equals_a_plain_stack_across_reopening(rtdc, seed):
    rng = np.random.default_rng(seed)
    past, future = [np.full(50, -1)], []
    for _ in range(5):
        with ht.open_events(rtdc) as events:
            labels = events.labels("t")
            for action in rng.choice(["set", "undo", "redo"], 25):
                if action == "set":
                    rows, label = rng.integers(0, 8, 3), Label(rng.integers(-1, 3))
                    labels.set(rows, label)
                    past, future = [*past, past[-1].copy()], []
                    past[-1][rows] = label
                elif action == "undo":
                    assert labels.can_undo == (len(past) > 1) == (labels.undo() is not None)
                    future += [past.pop()] if len(past) > 1 else []
                else:
                    assert labels.can_redo == bool(future) == (labels.redo() is not None)
                    past += [future.pop()] if future else []
                np.testing.assert_array_equal(labels.codes, past[-1])


def test_undo_leaves_another_windows_labels(rtdc):
    with ht.open_events(rtdc) as first, ht.open_events(rtdc) as second:
        mine, theirs = first.labels("t"), second.labels("t")
        mine.set([1, 2], True)
        theirs.set([2, 3], False)
        mine.undo()
        assert mine.codes[:4].tolist() == theirs.codes[:4].tolist() == [-1, -1, 0, 0]
        assert mine.undo() is None
        mine.redo()
        theirs.undo()
        assert mine.codes[:4].tolist() == [-1, 1, 1, -1]
    assert stored(rtdc)[:4].tolist() == [-1, 1, 1, -1]
