"""The label stores of recordings open whole, in each version. See make_labels.py."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import napari_holotomo as ht
from napari_holotomo.events.audit import audit_of
from napari_holotomo.io.recordings import frame_list
from napari_holotomo.io.store.masks import Corrections
from napari_holotomo.io.store.schema import FORMAT_VERSION
from napari_holotomo.io.user import save_user_name
from tests.stored.make_labels import RECORDINGS, cells_of, picture


@pytest.fixture(autouse=True, params=range(1, FORMAT_VERSION + 1))
def examples(request, tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parent / f"labels/version_{request.param}.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
    save_user_name("Zoë")


def check(path, read_only=False):
    drawn = json.loads(Path("audits.json").read_text())[path]
    with ht.open_events(path, read_only=read_only) as events:
        cells = cells_of(events.images)
        known = np.isin(cells, drawn)
        codes = np.where(known, cells % 3 == 0, ht.Label.NONE)
        labels = events.labels("alive")
        assert np.array_equal(labels.codes, np.where(cells == max(drawn), ht.Label.UNSURE, codes))
        np.testing.assert_array_equal(events["score"], np.where(known, cells / 64, np.nan))
        assert np.array_equal(events.added.trained("score"), codes == 1)
        assert cells[audit_of(events, "alive").order].tolist() == [c for c in drawn if c in cells]
        if not read_only and known.sum() == len(drawn):  # a table of a missing cell is refused
            ht.import_labels(events, "again", f"{path}.csv")
            np.testing.assert_array_equal(events.labels("again").values, labels.values)
        if not read_only:
            assert cells[labels.undo()].tolist() == [max(drawn)]
            assert np.array_equal(labels.codes, codes)
            labels.redo()
    with ht.open_recording(path) as recording:
        with closing(Corrections(Path(path), recording, read_only)) as masks:
            corrected = {frame: masks.get(frame)[0, 1] for frame in masks.frames}
        assert corrected == {frame: cells[frame] for frame in np.flatnonzero(known)}


@pytest.mark.parametrize("read_only", [False, True])
@pytest.mark.parametrize("path", RECORDINGS)
def test_labels_history_scores_audits_tables_and_masks(path, read_only):
    store = Path(f"{path}.holotomo.sqlite")
    before = store.read_bytes()
    check(path, read_only)
    if read_only:
        assert store.read_bytes() == before
    else:
        with closing(sqlite3.connect(store)) as connection:
            assert connection.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)


@pytest.mark.parametrize("is_large", [False, True])
def test_opening_once_is_enough_for_all_to_follow_later_changes(is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(frame_list, "_QUICK_FRAMES", 0)
        monkeypatch.setattr("napari_holotomo.io.store.recording_search._SAMPLE", 2)
    ht.open_events("angles").close()
    with ht.open_recording("angles") as recording:
        Corrections(Path("angles"), recording).close()
    Path("angles/view_-20.png").rename("angles/view_7.png")
    Image.fromarray(picture(99)).save("angles/view_-30.png")
    check("angles")
    Path("angles/view_0.25.png").unlink()
    check("angles")


def test_a_table_without_its_record_is_imported_only_while_the_numbering_holds():
    Path("plain.csv.json").unlink()
    with ht.open_events("plain") as events:
        ht.import_labels(events, "again", "plain.csv")
        np.testing.assert_array_equal(events.labels("again").values, events.labels("alive").values)
    Path("plain/0.png").rename("plain/9.png")
    with ht.open_events("plain") as events, pytest.raises(ht.HolotomoError, match="numbered"):
        ht.import_labels(events, "once more", "plain.csv")


def test_classes_people_and_disputes(request):
    with ht.open_events("plain") as events:
        if request.node.callspec.params["examples"] == 1:
            assert events.tasks == ["alive"] and events.labels("alive").people == ["Zoë"]
            return
        kinds = events.labels("kind")
        assert events.tasks == ["alive", "kind"] and kinds.people == ["B", "Zoë"]
        assert kinds.legend[2:] == [("debris", "#123456", "D")]
        assert kinds.indices.tolist() == [-3, 1, 2, -1, -2, 0]
        assert np.flatnonzero(kinds.filled).tolist() == [5]
