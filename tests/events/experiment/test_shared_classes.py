import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.events.experiment.file import ExperimentFile
from napari_holotomo.events.labels import Labels
from napari_holotomo.events.truths import own_class
from napari_holotomo.io.store.database import Store
from tests.events.files import write_rtdc


def test_a_sample_gets_the_classes_that_another_was_labelled_with(tmp_path):
    paths = [write_rtdc(tmp_path / f"{count}.rtdc", count) for count in (20, 30)]
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        study.add(paths)
        first, second = study.samples
        with first.opened() as events:
            events.labels("type", ["a", "b"]).add_class("c")
            legend = events.labels("type").legend
        with second.opened() as events:
            assert events.labels("type").legend == legend
            assert np.isnan(second.columns["label:type=c"]).all()
            events.labels("type").set(4, "c")
            assert second.columns["label:type=c"][4] == 1
    with ht.open_events(paths[1]) as events:
        assert events.labels("type").legend == legend and events.labels("type").values[4] == 2


@pytest.fixture
def tables(tmp_path):
    """Three samples. The first two have the labels a, b and c, and the third has none."""
    paths = [tmp_path / f"{name}.csv" for name in ("first", "second", "third")]
    for number, path in enumerate(paths):
        path.write_text("area\n" + "\n".join(str(10 * number + row + 0.5) for row in range(4)))
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        for sample in study.add(paths)[:2]:
            sample.events.labels("type", ["a", "b", "c"]).set([0, 1, 2], ["a", "b", "c"])
    return paths


def shown(events):
    """By task: its classes, and the first letter of each event's class."""
    return {
        task: ("".join(each.classes), "".join([*each.classes, "-"][n] for n in each.indices))
        for task in events.tasks
        if (each := events.labels(task))
    }


def alone(path):
    with ht.open_events(path) as events:
        return shown(events)


BEFORE = {"type": ("abc", "abc-")}
CHANGES = {
    "add": (lambda labels: labels.add_class("d"), {"type": ("abcd", "abc-")}),
    "rename": (lambda labels: labels.edit_class("a", name="x"), {"type": ("xbc", "xbc-")}),
    "merge": (lambda labels: labels.merge_classes("a", "c"), {"type": ("bc", "cbc-")}),
    "delete": (lambda labels: labels.delete_class("b"), {"type": ("ac", "a-c-")}),
    "rename task": (lambda labels: labels.rename("kind"), {"kind": ("abc", "abc-")}),
    "delete task": (lambda labels: labels.delete(), {}),
}


@pytest.mark.parametrize(("change", "after"), CHANGES.values(), ids=CHANGES)
def test_a_change_and_its_undo_reach_every_sample(tmp_path, tables, change, after):
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        labels = study["first"].events.labels("type")
        for act, expected in [(change, after), (Labels.undo, BEFORE), (Labels.redo, after)]:
            act(labels)
            assert shown(study["first"].events) == alone(tables[1]) == expected
            unlabelled = {task: (classes, "----") for task, (classes, _) in expected.items()}
            assert shown(study["third"].events) == unlabelled
            assert study.tasks == list(expected)
        study["second"].events.labels(next(iter(after), "type")).undo()
        assert shown(study["first"].events) == BEFORE
    assert alone(tables[2]) == {}


def test_a_missing_sample_follows_when_it_is_back_and_keeps_its_later_labels(tmp_path, tables):
    away = tables[1].rename(tmp_path / "away.csv")
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        labels = study["first"].events.labels("type")
        labels.edit_class("a", name="x")
        labels.add_class("a")
        labels.delete_class("b")
        labels.rename("kind")
    away.rename(tables[1])
    with ht.open_events(tables[1]) as events:
        events.labels("type").set(3, "b")
    for _ in range(2):
        with ht.open_experiment(tmp_path / "study.holotomo") as study:
            assert shown(study["second"].events) == {"kind": ("xcab", "x-cb")}


@pytest.mark.parametrize("writes", range(5))
def test_a_kill_during_a_change_leaves_all_samples_alike(tmp_path, tables, monkeypatch, writes):
    left = iter(range(writes))

    def dying(write):
        def attempt(*arguments):
            if next(left, None) is None:
                raise KeyboardInterrupt
            write(*arguments)

        return attempt

    with ht.open_experiment(tmp_path / "study.holotomo") as study, monkeypatch.context() as patch:
        labels = study["first"].events.labels("type")
        study["second"].open()
        patch.setattr(Store, "add", dying(Store.add))
        patch.setattr(ExperimentFile, "write", dying(ExperimentFile.write))
        with pytest.raises(KeyboardInterrupt):
            labels.merge_classes("a", "c")
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        expected = CHANGES["merge"][1] if writes else BEFORE
        assert shown(study["second"].events) == shown(study["first"].events) == expected
        if writes:
            study["first"].events.labels("type").undo()
            assert shown(study["second"].events) == BEFORE


def test_undo_reaches_a_sample_that_was_first_labelled_after_the_change(tmp_path, tables):
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        labels, third = study["first"].events.labels("type"), study["third"].events
        labels.edit_class("a", name="x")
        third.labels("type").set(0, "x")
        labels.undo()
        assert shown(third) == {"type": ("abc", "a---")}
        labels.redo()
        assert shown(third) == {"type": ("xbc", "x---")}


def test_tasks_merge_in_samples_that_have_only_one_of_them(tmp_path, tables):
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        first, third = study["first"].events, study["third"].events
        third.labels("more", ["c", "d"]).set(3, "d")
        first.labels("type").merge_into("more")
        assert alone(tables[1]) == shown(first) == {"more": ("abcd", "abc-")}
        assert shown(third) == {"more": ("cdab", "---d")}
        first.labels("more").undo()
        assert alone(tables[1]) == BEFORE and shown(third)["more"] == ("cd", "---d")


def test_a_gate_on_a_class_follows_its_new_name(tmp_path, tables):
    with ht.open_experiment(tmp_path / "study.holotomo") as study:
        gate = study.gates.put(ht.Gate.range("label:type=a", 0.5, 1.5))
        assert study["second"].count(gate.id) == 1
        labels = study["first"].events.labels("type")
        labels.merge_classes("a", "c")
        labels.rename("kind")
        assert study["second"].count(gate.id) == 2
        assert study["second"].events.is_labelled("kind")
        assert not study["third"].events.is_labelled("kind")


def test_a_score_follows_a_renamed_class_but_not_a_merged_one(tables):
    with ht.open_events(tables[0]) as events:
        for name in "abc":
            about = {"task": "type", "class": name, "model": "m"}
            events.added.put({f"score_{name}": np.zeros(4)}, about=about)
        labels = events.labels("type")
        labels.edit_class("a", name="x")
        labels.merge_classes("b", "c")
        labels.rename("kind")
        assert [own_class(events, f"score_{name}") for name in "abc"] == ["x", "b", "c"]
