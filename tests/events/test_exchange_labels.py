import shutil

import dclab
import h5py
import numpy as np
import pytest

import napari_holotomo as ht
from napari_holotomo.events.sources import crops
from napari_holotomo.holography.cells import PhaseCells, measure_cells
from tests.events.files import write_rtdc
from tests.holography.recorder import OPTICS, record, sphere_phase


@pytest.fixture
def events(rtdc):
    with ht.open_events(rtdc) as events:
        yield events


def labelled(events, task="t"):
    return {event: int(code) for event, code in enumerate(events.labels(task).codes) if code >= 0}


def scores(values):
    column = np.full(50, np.nan)
    column[list(values)] = list(values.values())
    return column


def test_a_table_has_the_yes_and_no_events_and_comes_back_as_one_step(events, tmp_path):
    events.labels("t").set([7, 3], [True, False])
    events.labels("t").set([9], ht.Label.UNSURE)
    assert "1 unsure" in str(ht.export_labels(events, "t", tmp_path / "l.csv"))
    assert (tmp_path / "l.csv").read_text() == "event,label\n3,0\n7,1\n"
    events.labels("u").set([3, 4], True)
    assert "changed: 1" in str(ht.import_labels(events, "u", tmp_path / "l.csv"))
    assert labelled(events, "u") == {3: 0, 4: 1, 7: 1}
    events.labels("u").undo()
    assert labelled(events, "u") == {3: 1, 4: 1}
    with pytest.raises(ht.HolotomoError, match=r'no task "v"\. Its tasks are t, u'):
        ht.export_labels(events, "v", tmp_path / "v.csv")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "event,label\n3,0\n7,1\n8,\n7,1\n",
        "Größe, Lauf 2\r\n\r\nLabel;Notiz;Event\r\nFALSCH;a,b;3\r\nWAHR;;7\r\n;;\r\n",
        'index\tevent\tt\tnote\n4\t3.0\t0.0\t"two\nlines"\n8\t7.0\t1.0\n9\t8.0\tNaN\n',
        "sep=;\nevent;label\n3,0;no\n7,0;Yes\n",
        "# event label\n3.0e+00 0.0e+00\n7.0e+00 1.0e+00\n",
    ],
)
def test_tables_as_spreadsheets_save_them(events, tmp_path, text, encoding):
    (tmp_path / "l.csv").write_bytes(text.encode(encoding))
    ht.import_labels(events, "t", tmp_path / "l.csv")
    assert labelled(events) == {3: 0, 7: 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("event,label\n0,1\n70,0", "Line 3.*0 to 49.*another file"),
        ("event,label\n1,1\n50,0", "counts from 1"),
        ("event,label\n1,1\n-1,0", "Line 3"),
        ("event,label\n1,1\n2.5,0", "whole number"),
        ("event,label\n1,1\n,0", "empty cell"),
        ("event;label\n2;1\n1.000;0", "0 to 49"),
        ("event,label\n1,1\n2,0\n1,0", "Line 4.*otherwise"),
        ("event,label\n1,1\n2,0.93", "probability"),
        ("event,label\n1,1\n2,2", "Line 3.*1 or 0"),
        ("event,label\n1,1\n2,doublet", '"doublet"'),
        ("event,label\n1,1\n2,#REF!", "#REF!"),
        ("index,label\n1,1\n2,0", "counts from 1"),
        ("event,score\n1,1\n2,0", 'no column "label"'),
        ("event,label,label\n1,1,0", "Two columns"),
        ("event,label,t\n1,1,0", "Both"),
        ('event,label,note\n1,1,"open\n2,0,\n3,1,', "quotation mark"),
        ("1,1\n2,0", "Add a header"),
        ("event,label\n1,\n", "No event is labelled"),
        ("event,label\n", "no rows"),
        ("", "empty"),
    ],
)
def test_a_bad_table_changes_nothing(events, tmp_path, text, cause):
    (tmp_path / "l.csv").write_text(text)
    with pytest.raises(ht.HolotomoError, match=f"l.csv: .*{cause}"):
        ht.import_labels(events, "t", tmp_path / "l.csv")
    assert not events.store.path.exists()


def test_labels_for_another_file_are_refused(events, tmp_path):
    with ht.open_events(write_rtdc(tmp_path / "other.rtdc", seed=1)) as other:
        other.labels("t").set([1, 2], [True, False])
        paths = [
            *ht.export_labels(other, "t", tmp_path / "l.csv").paths,
            *ht.export_labels(other, "t", tmp_path / "l.rtdc").paths,
            *ht.export_classes(other, "t", tmp_path, youlabel=True).paths,
        ]
    for path in paths:
        with pytest.raises(ht.HolotomoError, match="for another file"):
            ht.import_labels(events, "t", path)
    assert not events.tasks


def test_dctags_feature_is_found_or_asked_for(events, tmp_path):
    one = write_rtdc(tmp_path / "1.rtdc", userdef2=scores({1: 1}), ml_score_net=np.full(50, 0.9))
    ht.import_labels(events, "t", one)
    assert labelled(events) == {1: 1}
    with pytest.raises(ht.HolotomoError, match="never rounded"):
        ht.import_labels(events, "net", one)
    two = write_rtdc(tmp_path / "2.rtdc", ml_score_abc=scores({2: 0}), userdef1=scores({3: 1}))
    with pytest.raises(ht.HolotomoError, match=r"ml_score_abc, userdef1.*--feature"):
        ht.import_labels(events, "u", two)
    with ht.open_events(two) as itself:
        ht.import_labels(itself, "abc", two)
        ht.import_labels(itself, "u", two, "userdef1")
        assert (labelled(itself, "abc"), labelled(itself, "u")) == ({2: 0}, {3: 1})


def test_dctags_form_holds_all_events_and_spares_predictions(tmp_path):
    with ht.open_events(write_rtdc(tmp_path / "a.rtdc", ml_score_net=np.full(50, 0.9))) as events:
        events.labels("t").set([1, 2, 3], np.int8([1, 0, ht.Label.UNSURE]))
        for feature, cause in [("ml_score_net", "predictions"), ("ml_score_long", "would not see")]:
            with pytest.raises(ht.HolotomoError, match=cause):
                ht.export_labels(events, "t", tmp_path / "l.rtdc", feature, overwrite=True)
        ht.export_labels(events, "t", tmp_path / "l.rtdc", "ml_score_dbl")
    with dclab.new_dataset(tmp_path / "l.rtdc") as copy:
        assert len(copy) == len(copy["image"]) == 50
        np.testing.assert_array_equal(copy["ml_score_dbl"][:], scores({1: 1, 2: 0}), strict=True)


def save_as_youlabel(source, path, rows, mask):
    with h5py.File(source, locking=False) as original, h5py.File(path, "w") as file:
        for name, values in original["events"].items():
            file[f"events/{name}"] = values[()][rows]
        file["events/label"] = mask
        file.attrs["experiment:event count"] = int(rows.sum())
    return path


def test_a_youlabel_files_class_is_known_or_asked_for(events, rtdc, tmp_path):
    mask = np.arange(50) % 2 == 0  # equal halves, so that only the events tell them apart
    unnamed = save_as_youlabel(rtdc, tmp_path / "blood_2.rtdc", mask, mask)
    with pytest.raises(ht.HolotomoError, match="which class"):
        ht.import_labels(events, "t", unnamed)
    ht.import_labels(events, "t", unnamed, as_class=False)
    assert labelled(events) == dict.fromkeys(range(0, 50, 2), 0)
    true = shutil.copy(unnamed, tmp_path / "blood_True.rtdc")
    false = save_as_youlabel(rtdc, tmp_path / "rest.rtdc", ~mask, mask)  # as YouLabel 0.1 does
    ht.import_labels(events, "u", [true, false])
    np.testing.assert_array_equal(events.labels("u").values, mask)


def test_class_files_hold_their_class_and_come_back_under_any_name(events, tmp_path):
    events.labels("a/b").set([4, 9, 11], [True, True, False])
    yes, no = ht.export_classes(events, "a/b", tmp_path / "out", youlabel=True).paths
    assert (yes.name, no.name) == ("blood_a_b_True.rtdc", "blood_a_b_False.rtdc")
    with h5py.File(yes) as file:
        assert np.flatnonzero(file["events/label"]).tolist() == [4, 9]
        np.testing.assert_array_equal(file["events/image"][1], events.images[9])
    ht.import_labels(events, "t", [shutil.copy(yes, tmp_path / "x.rtdc"), no])
    assert labelled(events) == {4: 1, 9: 1, 11: 0}
    events.labels("a/b").set([11], True)
    ht.export_classes(events, "a/b", tmp_path / "out", youlabel=True, overwrite=True)
    with dclab.new_dataset(no) as emptied:
        assert len(emptied) == 0


def test_an_old_table_follows_its_cells_into_another_analysis(tmp_path, monkeypatch):
    cells = sum(sphere_phase((190, 250), *cell) for cell in [((50, 60), 25), ((130, 180), 32)])
    np.save(
        recording := tmp_path / "cells.npy", [record(np.exp(1j * cells), seed=k) for k in (0, 1)]
    )
    with ht.open_events(recording, OPTICS) as events:
        events.labels("big").set([1], True)
        for name in ("big", "small"):
            ht.export_labels(events, "big", tmp_path / f"{name}.csv")
        (tmp_path / "small.csv").write_text("event,label\n0,1\n")  # a stored label keeps its event
        ht.export_labels(events, "big", tmp_path / "big.rtdc")
        ht.import_labels(events, "copy", tmp_path / "big.rtdc")
        assert labelled(events, "copy") == {1: 1}
        with dclab.new_dataset(tmp_path / "big.rtdc") as copy:
            np.testing.assert_array_equal(copy["qpi_dm"][:], events["dry_mass_pg"])
            np.testing.assert_array_equal(copy["qpi_pha"][3], events.images[3])

    def without_small_cells(*arguments):
        found = measure_cells(*arguments)
        return PhaseCells(found.labels, {name: v[1:] for name, v in found.table.items()})

    monkeypatch.setattr(crops, "measure_cells", without_small_cells)
    with ht.open_events(recording, ht.Optics(wavelength_nm=633)) as events:
        ht.import_labels(events, "t", tmp_path / "big.csv")
        assert labelled(events) == {0: 1}
        shutil.copy(tmp_path / "big.csv", tmp_path / "bare.csv")
        for name, cause in [
            ("small.csv", "no longer finds"),
            ("bare.csv", "numbered these cells differently"),
            ("big.rtdc", "another file"),
        ]:
            with pytest.raises(ht.HolotomoError, match=cause):
                ht.import_labels(events, "u", tmp_path / name)
