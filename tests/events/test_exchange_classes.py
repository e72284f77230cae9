import shutil

import dclab
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.io.output import file_names

NAMES = ["=1+1", "../süß, 细胞", "2", "None"]


@pytest.fixture
def events(rtdc):
    with ht.open_events(rtdc) as opened:
        labels = opened.labels("type", NAMES)
        labels.set(np.arange(8), np.arange(8) % 4)
        labels.set([20, 21], NAMES[1], filled=True)
        yield opened


def assert_same(events, with_filled=True):
    first, second = events.labels("type"), events.labels("again")
    assert second.classes == NAMES
    assert_array_equal(second.values, first.values if with_filled else first.seen_values)
    assert_array_equal(second.filled, first.filled & with_filled)


def test_a_table_keeps_names_and_what_was_filled_in(events, tmp_path):
    ht.export_labels(events, "type", tmp_path / "l.csv")
    assert (tmp_path / "l.csv").read_text("utf-8-sig").startswith("event,label,filled\n0,'=1+1,0\n")
    ht.import_labels(events, "again", tmp_path / "l.csv")
    assert_same(events)


def test_a_typed_table_starts_a_task_and_then_must_keep_to_its_classes(events, tmp_path):
    (table := tmp_path / "l.csv").write_text("event;label\n0;T\n1;B\n2; b \n3;\n4;unsure\n5;NA\n")
    ht.import_labels(events, "cells", table)
    labels = events.labels("cells")
    assert labels.classes == ["B", "T"] and labels.indices[:6].tolist() == [1, 0, 0, -1, -2, -1]
    for cell in ("NK", "1"):
        table.write_text(f"event,label\n7,T\n8,{cell}\n")
        with pytest.raises(ht.HolotomoError, match=r"Line 3.*one of B, T"):
            ht.import_labels(events, "cells", table)
    table.write_text("event,label\n0,B\n1,B\n")
    ht.import_labels(events, "cells", table, by="second")
    assert ht.agreement(events, "cells").disputed.tolist() == [0]


def test_dctag_gets_a_feature_for_each_class_and_is_found_on_opening(events, tmp_path, monkeypatch):
    ht.export_labels(events, "type", copy := tmp_path / "l.rtdc")
    with dclab.new_dataset(copy) as dataset:
        assert_array_equal(dataset["ml_score_non"][:9], [0, 0, 0, 1, 0, 0, 0, 1, np.nan])
    ht.import_labels(events, "again", copy)
    assert_same(events, with_filled=False)
    with ht.open_events(copy) as opened:
        found = ht.find_dctag_labels(opened)
        assert [(each.yes, each.no) for each in found] == [(2, 6)] * 4
        ht.import_labels(opened, found[0].task, opened.path, found[0].feature)
        assert opened.labels(found[0].task).counts[ht.Label.YES] == 2
        assert ht.find_dctag_labels(opened) == found[1:]


def test_youlabel_and_aideveloper_get_a_file_for_each_class(events, tmp_path):
    report = ht.export_classes(events, "type", tmp_path / "out", youlabel=True)
    assert sorted(report.paths) == sorted((tmp_path / "out").iterdir()) and len(report.paths) == 5
    ht.import_labels(events, "again", report.paths)
    assert_same(events)


def test_pictures_can_be_sorted_anew_and_imported(events, tmp_path):
    out = tmp_path / "out"
    assert ht.export_pictures(events, "type", out).count == 10
    assert_array_equal(Image.open(out / "seen/2/blood_event_6.png"), events.crop(6))
    ht.import_labels(events, "again", out)
    assert_same(events)
    shutil.move(out / "seen/2/blood_event_6.png", out / "seen/None")
    ht.import_labels(events, "type", out)
    assert events.labels("type").values[6] == 3
    with pytest.raises(ht.HolotomoError, match="not an empty folder"):
        ht.export_pictures(events, "type", out)


def test_names_become_safe_and_different_file_names():
    names = ["a/b", "A:b", "..", "con", "CD4+ T", "x."]
    assert file_names(names) == ["a_b", "A_b_2", "__", "_con", "CD4+ T", "x_"]


def test_a_gate_on_a_label_follows_the_labels(events):
    labels, feature = events.labels("type"), "label:type=2"
    gates = [ht.Gate.range(feature, 0.5, 1.5)]
    assert np.flatnonzero(events.gates.select(gates)).tolist() == [2, 6]
    labels.set(9, "2")
    labels.delete_class("=1+1")
    assert np.flatnonzero(events.gates.select(gates)).tolist() == [2, 6, 9]
    assert_array_equal(events["label:type"], labels.values)
    assert feature not in events.features


def test_labels_made_on_an_export_on_another_computer_are_merged(events, tmp_path, monkeypatch):
    (away := tmp_path / "away").mkdir()
    ht.export_events(events, np.arange(50) % 2 == 1, away / "odd.rtdc")
    with monkeypatch.context() as patch:
        patch.setenv("HOLOTOMO_DATA_DIR", str(away / "data"))
        with ht.open_events(away / "odd.rtdc") as odd:
            odd.labels("type", NAMES, by="B").set([0, 1, 5], [NAMES[1], "2", "2"])
    assert ht.merge_labels(events, odd.store.path).count == 2
    assert ht.merge_labels(events, odd.store.path).count == 0
    shutil.rmtree(away)
    with ht.open_events(events.path) as again:
        assert again.labels("type").classes == NAMES
        assert again.labels("type").indices[[1, 3, 11]].tolist() == [1, -3, 2]
    with pytest.raises(ht.HolotomoError, match="no such"):
        ht.merge_labels(events, odd.store.path)
